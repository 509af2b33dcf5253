"""What sixteen rays from the camera see. Everything here is in the camera's frame, where distance is planar depth."""

from typing import Any, TypeAlias

import numpy as np

from butfor.compiled.lane_vectors import (
    Vector,
    along,
    apply,
    apply_transposed,
    choose,
    dot,
    mix,
    read_wide,
    saturate,
    scale,
)
from butfor.compiled.lanes import (
    WIDTH,
    Lanes,
    bits,
    first_bit,
    highest,
    inlined,
    load,
    lowest,
    maximum,
    spread,
    where,
)
from butfor.render import plain_look
from butfor.render.cameras import ACROSS, ALONG, TO_LIGHT
from butfor.render.rays import meet
from butfor.render.shapes import BODY, BULGE, COLOR, EYE, IN_LIGHT, KIND, MARK, MARKED, MESH, ON_SCREEN, PLANE, axes_of

Rectangle: TypeAlias = tuple[Any, Any, Any, Any]
"""Left, right, top and bottom, in float32."""

# Of two surfaces that coincide up to rounding, the one that comes first in the catalogue shows.
_CLEARLY_NEARER = 1 - 4e-6
# A shadow ray starts this share of its depth off the surface, clear of rounding.
_LIFT = 2e-5


@inlined
def overlapping(bounds: Any, group: int, start: int, rectangle: Rectangle) -> Any:
    """One bit for each shape of a group whose rectangle meets this one."""
    left, right, top, bottom = rectangle
    return bits(
        (load(bounds, group, start) <= right)
        & (load(bounds, group, start + 1) >= left)
        & (load(bounds, group, start + 2) <= bottom)
        & (load(bounds, group, start + 3) >= top)
    )


@inlined
def see(placements: Any, bounds: Any, trees: Any, view: Any, tile: Rectangle, ray: Vector) -> Any:
    """The nearest surface on each ray through a tile.

    Gives its depth, body number (0 for none), shape index, normal, colour and haze (-1 unless a plane or the sky),
    then the number of planes and of other shapes that may show in the tile.
    """
    zero = spread(0)
    depth, body, shape, haze = spread(np.inf), zero, spread(-1), spread(1)
    normal = color = (zero, zero, zero)
    planes = solids = 0
    for group in range(len(bounds)):
        waiting = overlapping(bounds, group, ON_SCREEN, tile)
        while waiting:
            index = group * WIDTH + first_bit(waiting)
            waiting &= waiting - 1
            placement = placements[index]
            axes, eye = axes_of(placement), read_wide(placement, EYE)
            direction = apply(axes, ray)
            if placement[KIND] == PLANE:
                planes += 1
                steepness = 1 / direction[2]
                distance = 0 - eye[2] * steepness
                hit = (distance > 0) & (distance < depth * _CLEARLY_NEARER)
                if not bits(hit):
                    continue
                facing, paint = axes[2], plain_look.chequer(placement, view, direction, distance, steepness)
                haze = where(hit, plain_look.haze(direction[2]), haze)
            else:
                solids += 1
                distance, facing = meet(placement, trees, eye, direction, depth, True)
                hit = (distance > 0) & (distance < depth * _CLEARLY_NEARER)
                if not bits(hit):
                    continue
                facing, paint = apply_transposed(axes, facing), read_wide(placement, COLOR)
                if placement[MARKED]:
                    marked = plain_look.on_mark(placement, along(eye, direction, distance))
                    paint = choose(marked, read_wide(placement, MARK), paint)
                haze = where(hit, -1, haze)
            depth, body, shape = (
                where(hit, distance, depth),
                where(hit, placement[BODY] + 1, body),
                where(hit, index, shape),
            )
            normal, color = choose(hit, facing, normal), choose(hit, paint, color)
    return depth, body, shape, normal, color, haze, planes, solids


@inlined
def _extent(values: Lanes, sun: Lanes) -> tuple[Any, Any]:
    """The range of the lit lanes, widened to take in the rest of their pixels."""
    low, high = lowest(where(sun > 0, values, np.inf)), highest(where(sun > 0, values, -np.inf))
    margin = (high - low) * np.float32(0.2)
    return low - margin, high + margin


@inlined
def sunlight(placements: Any, bounds: Any, trees: Any, view: Any, ray: Vector, seen: Any) -> Any:
    """The direct light on each surface, the rectangle in which shapes were asked for shadows, and whether any were."""
    depth, shape, normal = seen[0], seen[2], seen[3]
    to_light = read_wide(view, TO_LIGHT)
    sun = maximum(dot(normal, to_light), 0)
    if not bits(sun > 0):
        return sun, (np.float32(np.inf), np.float32(-np.inf), np.float32(np.inf), np.float32(-np.inf)), False
    point = scale(along(ray, normal, _LIFT), depth)
    u, v = dot(point, read_wide(view, ACROSS)), dot(point, read_wide(view, ALONG))
    rectangle = _extent(u, sun) + _extent(v, sun)
    shaded = False
    for group in range(len(bounds)):
        waiting = overlapping(bounds, group, IN_LIGHT, rectangle)
        while waiting:
            index = group * WIDTH + first_bit(waiting)
            waiting &= waiting - 1
            shaded = True
            placement = placements[index]
            # Only a mesh can shade itself: the other shapes are convex.
            exposed = (sun > 0) & (shape != (-1 if placement[KIND] == MESH else index))
            sides = bounds[group, IN_LIGHT:, index - group * WIDTH]
            exposed = exposed & (u >= sides[0]) & (u <= sides[1]) & (v >= sides[2]) & (v <= sides[3])
            if bits(exposed):
                axes, limit = axes_of(placement), where(exposed, np.inf, 0)
                # A mesh is lit as if it were smooth, so its own flat triangles must not shade their neighbours.
                start = along(point, normal, where(shape == index, placement[BULGE], 0))
                origin = along(read_wide(placement, EYE), apply(axes, start), 1)
                distance, _ = meet(placement, trees, origin, apply(axes, to_light), limit, False)
                sun = where((distance > 0) & (distance < limit), 0, sun)
    return sun, rectangle, shaded


@inlined
def colors(view: Any, ray: Vector, seen: Any, sun: Lanes) -> tuple[Vector, Lanes]:
    """Each ray's colour from 0 to 1, and a number that jumps at every edge: of a shape, a face, a mark or a shadow."""
    _, _, shape, normal, color, haze, _, solids = seen
    # Light and colour add less than 4, so they cannot hide a change of shape.
    ambient, shine, signature = plain_look.fill(view, normal), spread(0), shape * 4 + sun * 0.5
    if solids:
        solid = haze < 0
        shine = where(solid, plain_look.gloss(view, ray, normal, sun), 0)
        signature = signature + where(solid, ambient + color[0] + color[1] + color[2], 0) * 0.5
    lit = plain_look.shade(view, color, ambient, sun, shine)
    if bits(haze > 0):
        lit = mix(lit, plain_look.sky(view, ray), maximum(haze, 0))
    return (saturate(lit[0]), saturate(lit[1]), saturate(lit[2])), signature
