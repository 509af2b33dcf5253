"""Forward optical flow, from a frame's depth and mask and the poses that follow it."""

from typing import Any

import numpy as np

from butfor.compiled.lane_vectors import Vector, along, apply, apply_transposed, read, rotation, write
from butfor.compiled.lanes import inlined

# Flow is rounded to this many steps a pixel, so that what stands still has exactly none.
_STEPS = 1024


@inlined
def _carry(now: Any, then: Any, frame: int, number: int, point: Vector, weight: float) -> Vector:
    """Carry a point (weight 1) or a direction (weight 0) with body `number` into the following camera's frame."""
    camera = now[3][frame]
    point = along(point, (camera[0, 3], camera[1, 3], camera[2, 3]), -weight)
    point = apply_transposed((read(camera[0], 0), read(camera[1], 0), read(camera[2], 0)), point)
    if number:
        point = along(point, read(now[0][frame, number - 1], 0), -weight)
        point = apply_transposed(rotation(now[1][frame, number - 1]), point)
        point = apply(rotation(then[1][frame, number - 1]), point)
        point = along(point, read(then[0][frame, number - 1], 0), weight)
    camera = then[3][frame]
    point = apply((read(camera[0], 0), read(camera[1], 0), read(camera[2], 0)), point)
    return along(point, (camera[0, 3], camera[1, 3], camera[2, 3]), weight)


@inlined
def fill_flow(now: Any, then: Any, depth: Any, mask: Any, motions: Any, flow: Any) -> None:
    """`now` and `then` are positions, orientations, focal lengths and extrinsics. `motions` [B+1, 4, 3] is scratch."""
    height, width = flow.shape[1], flow.shape[2]
    for frame in range(len(flow)):
        for number in range(len(motions)):
            for i in range(4):
                basis = 1.0 * (i == 0), 1.0 * (i == 1), 1.0 * (i == 2)
                write(motions[number, i], 0, _carry(now, then, frame, number, basis, 1.0 * (i == 3 and number > 0)))
        pixel, focal = 1 / now[2][frame], then[2][frame]
        for row in range(height):
            for column in range(width):
                x, y = column - (width - 1) / 2, row - (height - 1) / 2
                motion = motions[mask[frame, row, column]]
                ray = along(along(read(motion[2], 0), read(motion[0], 0), x * pixel), read(motion[1], 0), y * pixel)
                ray = along(ray, read(motion[3], 0), 1 / np.float64(depth[frame, row, column]))
                zoom = focal / ray[2]
                for i, shift in enumerate((ray[0] * zoom - x, ray[1] * zoom - y)):
                    flow[frame, row, column, i] = np.floor(shift * _STEPS + 0.5) / _STEPS if zoom > 0 else np.nan
