"""Drawing frames tile by tile, and only the tiles that can differ from the frame before.

A tile is computed from the view and from the shapes whose rectangles meet its own two: one on the screen, and one in
the light. If none of these differ, in this frame or the one before, drawing it again would repeat the same arithmetic
on the same numbers. So reuse is exact, and does not rest on how tight any rectangle is.
"""

from typing import Any

import numpy as np

from butfor.compiled.lane_vectors import along, scale
from butfor.compiled.lanes import (
    TILE,
    WIDTH,
    absolute,
    bits,
    copy_entry,
    floor,
    inlined,
    lane,
    minimum,
    numbered,
    spread,
    sqrt,
    store_tile,
)
from butfor.render.cameras import PIXEL
from butfor.render.shapes import IN_LIGHT, ON_SCREEN, bound, place
from butfor.render.tracing import Rectangle, colors, overlapping, see, sunlight

DEPTH_SCALE = 0.001
FAR = 65535
"""In `depth_mm`, the sky and everything beyond 65.534 m."""

# A tile's samples, as a stretch and a shift of its pixels' centres. The probe reaches the tile's border and only looks
# for edges. With the centre, the last four form a lattice in which no two samples share a row or a column.
_SAMPLES = np.array([(1, 0, 0), (4 / 3, 0, 0), (1, 0.2, 0.4), (1, -0.4, 0.2), (1, -0.2, -0.4), (1, 0.4, -0.2)], "f4")
_CENTRE, _PROBE, _LATTICE = 0, 1, 2
_SMOOTH = 0.06


@inlined
def _differ(first: Any, second: Any) -> bool:
    """Whether two float32 rows differ in any bit."""
    different = False
    for i in range(len(first)):
        different |= np.float32(first[i]).view(np.int32) != np.float32(second[i]).view(np.int32)
    return different


@inlined
def _touched(bounds: Any, changed: Any, tile: Rectangle, lit: Any) -> bool:
    rectangle = lit[0], lit[1], lit[2], lit[3]
    for group in range(len(changed)):
        if changed[group]:
            for age in range(2):
                near = overlapping(bounds[age], group, ON_SCREEN, tile)
                if (near | overlapping(bounds[age], group, IN_LIGHT, rectangle)) & changed[group]:
                    return True
    return False


@inlined
def _draw_tile(
    placements: Any,
    bounds: Any,
    trees: Any,
    view: Any,
    tile: Rectangle,
    lit: Any,
    images: Any,
    at: tuple[int, int, int],
) -> None:
    rgb, depth, depth_mm, mask, wide_mask = images
    frame, top, left = at
    row = floor(numbered() * (1 / TILE))
    across, down = numbered() - row * TILE - (TILE - 1) / 2, row - (TILE - 1) / 2
    total, expected, count, sample = (spread(0), spread(0), spread(0)), spread(0), 0, _CENTRE
    lit[0], lit[1], lit[2], lit[3] = np.inf, -np.inf, np.inf, -np.inf
    while sample < len(_SAMPLES):
        x = across * _SAMPLES[sample, 0] + (tile[0] + TILE / 2 + _SAMPLES[sample, 1])
        y = down * _SAMPLES[sample, 0] + (tile[2] + TILE / 2 + _SAMPLES[sample, 2])
        ray = x * view[PIXEL], y * view[PIXEL], spread(1)
        seen = see(placements, bounds, trees, view, tile, ray)
        if sample == _CENTRE:
            if len(depth):
                store_tile(depth, frame, top, left, (seen[0],))
            if len(depth_mm):
                store_tile(depth_mm, frame, top, left, (minimum(seen[0] * (1 / DEPTH_SCALE) + 0.5, FAR),))
            if len(mask):
                store_tile(mask, frame, top, left, (seen[1],))
            if len(wide_mask):
                store_tile(wide_mask, frame, top, left, (seen[1],))
            if not len(rgb):
                return
        sun, asked, shaded = sunlight(placements, bounds, trees, view, ray, seen)
        for side in range(0, 4, 2):
            lit[side] = asked[side] if asked[side] < lit[side] else lit[side]
            lit[side + 1] = asked[side + 1] if asked[side + 1] > lit[side + 1] else lit[side + 1]
        color, signature = colors(view, ray, seen, sun)
        if sample != _PROBE:
            total, count = along(total, color, 1), count + 1
        if sample == _CENTRE:
            expected = spread(lane(signature, TILE + 1))
        if sample < _LATTICE and not bits(absolute(signature - expected) > _SMOOTH):
            if sample == _PROBE or not (shaded or seen[7] or seen[6] > 1):
                break
            sample = _PROBE
        else:
            sample = max(sample + 1, _LATTICE)
    red, green, blue = scale(total, 1 / count)
    store_tile(rgb, frame, top, left, (sqrt(red) * 255 + 0.5, sqrt(green) * 255 + 0.5, sqrt(blue) * 255 + 0.5))


@inlined
def draw_frames(
    descriptions: Any, trees: Any, bodies: Any, poses: Any, views: Any, size: tuple[int, int], scratch: Any, images: Any
) -> None:
    """Fill `images`, which are padded to whole tiles and have no frames where a channel is not wanted.

    `scratch` holds placements and bounds, each for this frame and the one before, a bit for each changed shape, and
    each tile's rectangle in the light.
    """
    placements, bounds, changed, lit = scratch
    rgb, depth, depth_mm, mask, wide_mask = images
    for frame in range(len(views)):
        view = views[frame]
        fresh = frame == 0 or _differ(view, views[frame - 1])
        copy_entry(placements, 0, 1)
        copy_entry(bounds, 0, 1)
        moved = fresh
        for index in range(len(descriptions)):
            group, slot = index // WIDTH, index % WIDTH
            if slot == 0:
                changed[group] = 0
            place(descriptions[index], bodies, frame, poses[frame], placements[0, index])
            if fresh or _differ(placements[0, index], placements[1, index]):
                bound(placements[0, index], view, bounds[0, group, :, slot])
                changed[group] |= 1 << slot
                moved = True
        if not fresh:
            _repeat(rgb, frame)
            _repeat(depth, frame)
            _repeat(depth_mm, frame)
            _repeat(mask, frame)
            _repeat(wide_mask, frame)
        for row in range(lit.shape[0] if moved else 0):
            for column in range(lit.shape[1]):
                left, top = np.float32(column * TILE - size[0] / 2), np.float32(row * TILE - size[1] / 2)
                tile = left, left + np.float32(TILE), top, top + np.float32(TILE)
                if fresh or _touched(bounds, changed, tile, lit[row, column]):
                    at = frame, row * TILE, column * TILE
                    _draw_tile(placements[0], bounds[0], trees, view, tile, lit[row, column], images, at)


@inlined
def _repeat(images: Any, frame: int) -> None:
    if len(images):
        copy_entry(images, frame - 1, frame)
