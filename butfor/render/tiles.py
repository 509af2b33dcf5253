"""Draws frames tile by tile, and only the tiles that can differ from the frame before.

A tile is computed from the view, and from the shapes whose rectangles meet its own two: one on the screen, and one in
the light. If none of these differ, in this frame or the one before, drawing it again would repeat the same arithmetic
on the same numbers. So reuse is exact, and does not rest on how tight any rectangle is.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from butfor.arrays import Floats, Indices
from butfor.compiled.kernels import inlined, kernel
from butfor.compiled.lanes import TILE, WIDTH
from butfor.compiled.memory import copy_array, records_differ
from butfor.compiled.structs import Record
from butfor.render.frames import Frames, Numbers
from butfor.render.geometry.bvh import Bvh, new_stack
from butfor.render.geometry.culling import (
    RECTANGLE,
    Bounds,
    Rectangle,
    bound_shape,
    new_bounds,
    overlapping,
    read_rectangle,
    write_rectangle,
)
from butfor.render.geometry.placements import PLACEMENT, place_shape
from butfor.render.geometry.shapes import Geometry
from butfor.render.geometry.tracing import Stage
from butfor.render.images import Images, TileCorner, repeat_previous_frame
from butfor.render.plain_look.materials import PAINT, mix_paint
from butfor.render.plain_look.sampling import draw_tile


class FrameInputs(NamedTuple):
    """The bodies' arrays of `Frames`, with each frame's extrinsics and `VIEW`."""

    position: Numbers
    orientation: Numbers
    size: Numbers
    color: Numbers
    extrinsics: Floats
    views: NDArray[np.void]


class ShapeStates(NamedTuple):
    """Each shape's `PLACEMENT`, `PAINT` and bounds in one frame."""

    placements: NDArray[np.void]
    paints: NDArray[np.void]
    bounds: Bounds


class FrameHistory(NamedTuple):
    """What tells which tiles of the current frame to draw again."""

    current: ShapeStates
    previous: ShapeStates
    changed: Indices
    """For each group of sixteen shapes, a bit for each shape whose two states differ."""
    tiles_in_light: NDArray[np.void]
    """For each tile [rows, columns], the `RECTANGLE` in the light in which it last looked for shadows."""


def draw_frames(
    geometry: Geometry,
    frames: Frames,
    extrinsics: Floats,
    views: NDArray[np.void],
    width: int,
    height: int,
    images: Images,
) -> None:
    """Fill in `images`. `width` and `height` are their size before they were padded to whole tiles."""
    inputs = FrameInputs(frames.position, frames.orientation, frames.size, frames.color, extrinsics, views)
    current = _new_states(len(geometry.shapes))
    _, padded_height, padded_width = images.depth.shape
    history = FrameHistory(
        current=current,
        previous=_new_states(len(geometry.shapes)),
        changed=np.zeros(len(current.bounds.on_screen), np.int64),
        tiles_in_light=np.empty((padded_height // TILE, padded_width // TILE), RECTANGLE),
    )
    _draw_frames(geometry.shapes, geometry.bvh, new_stack(), inputs, history, width, height, images)


def _new_states(shapes: int) -> ShapeStates:
    return ShapeStates(np.zeros(shapes, PLACEMENT), np.zeros(shapes, PAINT), new_bounds(shapes))


@kernel
def _draw_frames(
    shapes: NDArray[np.void],
    bvh: Bvh,
    stack: NDArray[np.void],
    inputs: FrameInputs,
    history: FrameHistory,
    width: int,
    height: int,
    images: Images,
) -> None:
    stage = Stage(history.current.placements, history.current.bounds, bvh, stack)
    for frame in range(len(inputs.views)):
        view = inputs.views[frame]
        new_view = frame == 0 or records_differ(view, inputs.views[frame - 1])
        any_shape_changed = _update_shapes(shapes, inputs, frame, history, new_view)
        if not new_view:
            repeat_previous_frame(images, frame)
        if new_view or any_shape_changed:
            _draw_changed_tiles(stage, view, history, new_view, frame, width, height, images)


@inlined
def _update_shapes(
    shapes: NDArray[np.void], inputs: FrameInputs, frame: int, history: FrameHistory, new_view: bool
) -> bool:
    """Advance the history to this frame, and return whether any shape has changed."""
    current = history.current
    previous = history.previous
    copy_array(current.placements, previous.placements)
    copy_array(current.paints, previous.paints)
    copy_array(current.bounds.on_screen, previous.bounds.on_screen)
    copy_array(current.bounds.in_light, previous.bounds.in_light)
    for group in range(len(history.changed)):
        history.changed[group] = 0

    any_changed = False
    for index in range(len(shapes)):
        shape = shapes[index]
        placement = current.placements[index]
        paint = current.paints[index]
        position = inputs.position[frame, shape.body]
        orientation = inputs.orientation[frame, shape.body]
        place_shape(shape, position, orientation, inputs.size[frame, shape.body], inputs.extrinsics[frame], placement)
        mix_paint(shape, inputs.color[frame, shape.body], paint)
        moved = records_differ(placement, previous.placements[index])
        if new_view or moved or records_differ(paint, previous.paints[index]):
            bound_shape(placement, inputs.views[frame], current.bounds, index)
            history.changed[index // WIDTH] |= 1 << (index % WIDTH)
            any_changed = True
    return any_changed


@inlined
def _draw_changed_tiles(
    stage: Stage,
    view: Record,
    history: FrameHistory,
    new_view: bool,
    frame: int,
    width: int,
    height: int,
    images: Images,
) -> None:
    rows, columns = history.tiles_in_light.shape
    for row in range(rows):
        for column in range(columns):
            corner = TileCorner(frame, row * TILE, column * TILE)
            left = np.float32(corner.column - width / 2)
            top = np.float32(corner.row - height / 2)
            on_screen = Rectangle(left, left + np.float32(TILE), top, top + np.float32(TILE))
            in_light = history.tiles_in_light[row, column]
            if new_view or _meets_a_change(history, on_screen, read_rectangle(in_light)):
                write_rectangle(in_light, draw_tile(stage, history.current.paints, view, on_screen, images, corner))


@inlined
def _meets_a_change(history: FrameHistory, on_screen: Rectangle, in_light: Rectangle) -> bool:
    """Return whether a changed shape can show in a tile or shade it, in this frame or the one before."""
    for group in range(len(history.changed)):
        changed = history.changed[group]
        if not changed:
            continue
        if changed & _shapes_near(history.current.bounds, group, on_screen, in_light):
            return True
        if changed & _shapes_near(history.previous.bounds, group, on_screen, in_light):
            return True
    return False


@inlined
def _shapes_near(bounds: Bounds, group: int, on_screen: Rectangle, in_light: Rectangle) -> int:
    return overlapping(bounds.on_screen[group], on_screen) | overlapping(bounds.in_light[group], in_light)
