"""Bounding rectangles, which spare a packet of rays the shapes that it cannot hit.

Each shape has two. The one *on the screen* is in pixels from the image's centre, and culls for the camera's rays. The
one *in the light* is in metres along the view's `light_x` and `light_y`, and culls for shadow rays, which are parallel.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from butfor.arrays import ceil_div
from butfor.compiled.kernels import inlined
from butfor.compiled.lane_vectors import Vectors, splat_vector
from butfor.compiled.lanes import WIDTH, Lanes, Mask, bits, floor, highest, lane_indices, load, lowest, sqrt
from butfor.compiled.structs import Record
from butfor.compiled.vectors import ZERO, add_scaled, dot
from butfor.render.geometry.placements import radius_of
from butfor.render.geometry.shapes import ABSENT, CAPSULE, PLANE, SPHERE


class Rectangle(NamedTuple):
    """The least and greatest x, and the least and greatest y, in float32."""

    left: Any
    right: Any
    top: Any
    bottom: Any


_INFINITY = np.float32(np.inf)
NOWHERE = Rectangle(_INFINITY, -_INFINITY, _INFINITY, -_INFINITY)
_EVERYWHERE = Rectangle(-_INFINITY, _INFINITY, -_INFINITY, _INFINITY)

RECTANGLE = np.dtype([(side, np.float32) for side in Rectangle._fields])
_RECTANGLE_GROUP = np.dtype([(side, np.float32, WIDTH) for side in Rectangle._fields])


class Bounds(NamedTuple):
    """The shapes' rectangles, in groups of sixteen that are tested at once. Shape `i` is in group `i // 16`."""

    on_screen: NDArray[np.void]
    in_light: NDArray[np.void]


def new_bounds(shapes: int) -> Bounds:
    """Return bounds for this many shapes, filled with NaN, which overlaps nothing."""
    groups = ceil_div(shapes, WIDTH)
    numbers = np.full((len(Bounds._fields), groups * len(Rectangle._fields) * WIDTH), np.nan, np.float32)
    on_screen, in_light = numbers.view(_RECTANGLE_GROUP)
    return Bounds(on_screen, in_light)


@inlined
def overlapping(group: Record, rectangle: Rectangle) -> int:
    """Return a bit for each rectangle of a group that meets this one."""
    in_x = (load(group.left) <= rectangle.right) & (load(group.right) >= rectangle.left)
    in_y = (load(group.top) <= rectangle.bottom) & (load(group.bottom) >= rectangle.top)
    members: int = bits(in_x & in_y)
    return members


@inlined
def contains(group: Record, slot: int, x: Lanes, y: Lanes) -> Mask:
    """Return which points lie in one rectangle of a group."""
    return (x >= group.left[slot]) & (x <= group.right[slot]) & (y >= group.top[slot]) & (y <= group.bottom[slot])


@inlined
def union(rectangle: Rectangle, other: Rectangle) -> Rectangle:
    """Return the smallest rectangle around both. A side of `other` that is NaN is ignored."""
    return Rectangle(
        other.left if other.left < rectangle.left else rectangle.left,
        other.right if other.right > rectangle.right else rectangle.right,
        other.top if other.top < rectangle.top else rectangle.top,
        other.bottom if other.bottom > rectangle.bottom else rectangle.bottom,
    )


@inlined
def read_rectangle(record: Record) -> Rectangle:
    return Rectangle(record.left, record.right, record.top, record.bottom)


@inlined
def write_rectangle(record: Record, rectangle: Rectangle) -> None:
    record.left = rectangle.left
    record.right = rectangle.right
    record.top = rectangle.top
    record.bottom = rectangle.bottom


@inlined
def bound_shape(placement: Record, view: Record, bounds: Bounds, index: int) -> None:
    """Fill in the two rectangles of the shape at `index`."""
    on_screen = NOWHERE
    in_light = NOWHERE
    if placement.kind == PLANE:
        # A plane is invisible from behind, and casts no shadow.
        if placement.eye[2] > 0:
            on_screen = _EVERYWHERE
    elif placement.kind != ABSENT:
        # A sphere or a capsule is a point or a line, grown by a radius. Anything else lies within its box's corners.
        is_grown = placement.kind == SPHERE or placement.kind == CAPSULE
        radius: Any = radius_of(placement) if is_grown else np.float32(0)
        corners = _corners(placement, radius)
        on_screen = _on_screen(corners, radius, view)
        in_light = _in_light(corners, radius, view)
    _store(bounds.on_screen[index // WIDTH], index % WIDTH, on_screen)
    _store(bounds.in_light[index // WIDTH], index % WIDTH, in_light)


@inlined
def _store(group: Record, slot: int, rectangle: Rectangle) -> None:
    group.left[slot] = rectangle.left
    group.right[slot] = rectangle.right
    group.top[slot] = rectangle.top
    group.bottom[slot] = rectangle.bottom


@inlined
def _corners(placement: Record, radius: float) -> Vectors:
    """Return the eight corners, each twice, of a shape's box in the camera's frame, less `radius` along its x and y."""
    corners = splat_vector(ZERO)
    # The binary digits of a lane's index choose its side along each axis.
    digits = lane_indices()
    for axis in range(3):
        higher_digits = floor(digits * 0.5)
        side = (digits - higher_digits * 2) * 2 - 1
        digits = higher_digits
        reach = placement.half_size[axis]
        if axis < 2:
            reach -= radius
        corners = add_scaled(corners, splat_vector(placement.axes[axis]), side * reach - placement.eye[axis])
    return corners


@inlined
def _in_light(centres: Vectors, radius: float, view: Record) -> Rectangle:
    """Return the rectangle in the light around balls with these centres."""
    x = dot(centres, splat_vector(view.light_x))
    y = dot(centres, splat_vector(view.light_y))
    return Rectangle(lowest(x) - radius, highest(x) + radius, lowest(y) - radius, highest(y) + radius)


@inlined
def _on_screen(centres: Vectors, radius: float, view: Record) -> Rectangle:
    """Return the rectangle on the screen around balls with these centres."""
    x, y, depth = centres
    if lowest(depth) > radius:
        left, right = _tangent_slopes(x, depth, radius)
        top, bottom = _tangent_slopes(y, depth, radius)
        pixel = view.pixel_size
        return Rectangle(left / pixel, right / pixel, top / pixel, bottom / pixel)
    partly_in_front = highest(depth) > -radius
    return _EVERYWHERE if partly_in_front else NOWHERE


@inlined
def _tangent_slopes(side: Lanes, depth: Lanes, radius: float) -> tuple[float, float]:
    """Return the least and greatest slope of a line from the camera that touches one of these circles."""
    clearance = depth * depth - radius * radius
    reach = radius * sqrt(side * side + clearance)
    return lowest((side * depth - reach) / clearance), highest((side * depth + reach) / clearance)
