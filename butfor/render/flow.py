"""Forward optical flow, from a frame's depth and mask and the poses in the frame that follows it."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from butfor.arrays import Floats
from butfor.compiled.kernels import inlined, kernel
from butfor.compiled.lane_vectors import (
    read_matrix,
    read_vector,
    rotation_matrix,
    transform,
    transform_back,
    write_vector,
)
from butfor.compiled.structs import Record
from butfor.compiled.vectors import ZERO, Vector, add, add_scaled, subtract
from butfor.render.cameras import pinholes_of
from butfor.render.frames import Frames, Numbers

_STEPS_PER_PIXEL = 1024
"""Flow is rounded to these, so that what stands still has exactly none."""

_MOTION = np.dtype([(name, np.float64, 3) for name in ("x_axis", "y_axis", "z_axis", "origin")])
"""Where the camera's axes and origin would be in the following camera's frame, if they moved with one body."""

_SKY = 0
"""The sky's number in a mask. It moves with no body, and is too far away for the camera's travel to show."""


class FlowPoses(NamedTuple):
    """The bodies' and the camera's poses in each frame, as in `Frames` and `Pinholes`."""

    position: Numbers
    orientation: Numbers
    focal_length: Floats
    extrinsics: Floats


def optical_flow(
    frames: Frames, following: Frames, depth: NDArray[np.float32], mask: NDArray[np.unsignedinteger[Any]]
) -> NDArray[np.float32]:
    """Return the pixels right and down [F, H, W, 2] from each pixel to its surface point in the following frame."""
    # Flow follows rigid motion, so a body that changes its size has none.
    resized = (np.abs(following.size - frames.size) > 0).any(axis=2, keepdims=True)
    following = replace(following, position=np.where(resized, np.nan, following.position))
    _, height, _ = depth.shape
    _, bodies, _ = frames.position.shape
    flow = np.empty((*depth.shape, 2), np.float32)
    _fill_flow(_poses(frames, height), _poses(following, height), depth, mask, np.empty(bodies + 1, _MOTION), flow)
    return flow


def _poses(frames: Frames, height: int) -> FlowPoses:
    cameras = pinholes_of(frames, height)
    return FlowPoses(frames.position, frames.orientation, cameras.focal_length, cameras.extrinsics)


@kernel
def _fill_flow(
    now: FlowPoses,
    then: FlowPoses,
    depth: NDArray[np.float32],
    mask: NDArray[np.unsignedinteger[Any]],
    motions: NDArray[np.void],
    flow: NDArray[np.float32],
) -> None:
    """Fill in `flow`. `motions` is scratch space, with a `_MOTION` for each number in the mask."""
    for frame in range(len(flow)):
        for number in range(len(motions)):
            _find_motion(now, then, frame, number, motions[number])
        pixel_size = 1 / now.focal_length[frame]
        _project(motions, pixel_size, then.focal_length[frame], depth[frame], mask[frame], flow[frame])


@inlined
def _project(
    motions: NDArray[np.void],
    pixel_size: float,
    following_focal_length: float,
    depth: NDArray[np.float32],
    mask: NDArray[np.unsignedinteger[Any]],
    flow: NDArray[np.float32],
) -> None:
    """Fill in one frame's flow."""
    height, width = depth.shape
    for row in range(height):
        for column in range(width):
            x = column - (width - 1) / 2
            y = row - (height - 1) / 2
            motion = motions[mask[row, column]]
            # The moved point is divided by its old depth, which keeps the sky finite.
            point = add_scaled(read_vector(motion.z_axis), read_vector(motion.x_axis), x * pixel_size)
            point = add_scaled(point, read_vector(motion.y_axis), y * pixel_size)
            point = add_scaled(point, read_vector(motion.origin), 1 / np.float64(depth[row, column]))
            moved_x, moved_y, moved_z = point
            zoom = following_focal_length / moved_z
            in_front = zoom > 0
            flow[row, column, 0] = _rounded(moved_x * zoom - x) if in_front else np.nan
            flow[row, column, 1] = _rounded(moved_y * zoom - y) if in_front else np.nan


@inlined
def _rounded(shift: float) -> float:
    return float(np.floor(shift * _STEPS_PER_PIXEL + 0.5) / _STEPS_PER_PIXEL)


@inlined
def _find_motion(now: FlowPoses, then: FlowPoses, frame: int, number: int, motion: Record) -> None:
    """Fill in the `_MOTION` of the body with this number in the mask."""
    write_vector(motion.x_axis, _carry_direction(now, then, frame, number, (1.0, 0.0, 0.0)))
    write_vector(motion.y_axis, _carry_direction(now, then, frame, number, (0.0, 1.0, 0.0)))
    write_vector(motion.z_axis, _carry_direction(now, then, frame, number, (0.0, 0.0, 1.0)))
    write_vector(motion.origin, ZERO if number == _SKY else _carry_origin(now, then, frame, number - 1))


@inlined
def _carry_direction(now: FlowPoses, then: FlowPoses, frame: int, number: int, direction: Vector) -> Vector:
    in_world = transform_back(read_matrix(now.extrinsics[frame]), direction)
    if number != _SKY:
        in_world = _turn_with_body(now, then, frame, number - 1, in_world)
    return transform(read_matrix(then.extrinsics[frame]), in_world)


@inlined
def _carry_origin(now: FlowPoses, then: FlowPoses, frame: int, body: int) -> Vector:
    camera = now.extrinsics[frame]
    in_world = transform_back(read_matrix(camera), subtract(ZERO, read_vector(camera[:, 3])))
    from_body = subtract(in_world, read_vector(now.position[frame, body]))
    in_world = add(_turn_with_body(now, then, frame, body, from_body), read_vector(then.position[frame, body]))
    camera = then.extrinsics[frame]
    return add(transform(read_matrix(camera), in_world), read_vector(camera[:, 3]))


@inlined
def _turn_with_body(now: FlowPoses, then: FlowPoses, frame: int, body: int, vector: Vector) -> Vector:
    in_body = transform_back(rotation_matrix(now.orientation[frame, body]), vector)
    return transform(rotation_matrix(then.orientation[frame, body]), in_body)
