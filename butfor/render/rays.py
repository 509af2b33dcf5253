"""Where sixteen rays first meet a shape, in that shape's own frame."""

from typing import Any

import numpy as np

from butfor.compiled.lane_vectors import Vector, along, choose, dot, read_wide, scale, widen
from butfor.compiled.lanes import (
    Lanes,
    bits,
    first_bit,
    inlined,
    lane,
    maximum,
    minimum,
    numbered,
    spread,
    sqrt,
    where,
)
from butfor.render.meshes import reciprocal, search, slabs
from butfor.render.shapes import BOX, CAPSULE, CYLINDER, HALF, KIND, ROOT


@inlined
def meet(
    placement: Any, trees: Any, origin: Vector, direction: Vector, limit: Lanes, nearest: bool
) -> tuple[Lanes, Vector]:
    """Each ray's distance to a bounded shape, in lengths of `direction`, and the unit normal there.

    Only a distance between 0 and `limit` is a hit. Unless `nearest`, any hit on a mesh will do.
    """
    kind, half = placement[KIND], read_wide(placement, HALF)
    if kind <= CYLINDER:
        return _round(kind, half, origin, direction)
    inverse = reciprocal(direction[0]), reciprocal(direction[1]), reciprocal(direction[2])
    near, enter, leave = slabs(scale(half, -1), half, origin, inverse)
    if kind == BOX:
        x, y, z = _against(direction[0]), _against(direction[1]), _against(direction[2])
        zero = spread(0)
        normal = choose(near[2] == enter, (zero, zero, z), choose(near[1] == enter, (zero, y, zero), (x, zero, zero)))
        return where(enter <= leave, enter, np.inf), normal
    # Rays start again at the mesh's box, where float32 has more digits left for small triangles.
    start = maximum(enter, 0)
    origin = along(origin, direction, start)
    distance, normal = spread(np.inf), direction
    waiting = bits((start <= leave) & (start < limit))
    while waiting:
        ray = first_bit(waiting)
        waiting &= waiting - 1
        rest = lane(limit - start, ray)
        found, facing = search(
            trees, placement[ROOT], _one(origin, ray), _one(direction, ray), _one(inverse, ray), rest, nearest
        )
        if found < rest:
            distance = where(numbered() == ray, start + found, distance)
            normal = choose(numbered() == ray, widen(facing), normal)
    return distance, scale(normal, 1 / sqrt(dot(normal, normal)))


@inlined
def _one(vector: Vector, ray: int) -> Vector:
    return spread(lane(vector[0], ray)), spread(lane(vector[1], ray)), spread(lane(vector[2], ray))


@inlined
def _against(value: Lanes) -> Lanes:
    return where(value > 0, -1, 1)


@inlined
def _ball(origin: Vector, direction: Vector, radius: Lanes) -> tuple[Lanes, Lanes]:
    """Where rays enter and leave a ball, or NaN. Working from the closest approach keeps a far, small ball exact."""
    share = 1 / (dot(direction, direction) + 1e-24)
    middle = 0 - dot(origin, direction) * share
    closest = along(origin, direction, middle)
    half_chord = sqrt((radius * radius - dot(closest, closest)) * share)
    return middle - half_chord, middle + half_chord


@inlined
def _round(kind: Any, half: Vector, origin: Vector, direction: Vector) -> tuple[Lanes, Vector]:
    zero, radius, height = spread(0), half[0], half[2]
    if kind >= CAPSULE:
        enter, leave = _ball((origin[0], origin[1], zero), (direction[0], direction[1], zero), radius)
        if kind == CYLINDER:
            inverse = reciprocal(direction[2])
            bottom, top = (0 - height - origin[2]) * inverse, (height - origin[2]) * inverse
            lid = minimum(bottom, top)
            distance = maximum(lid, enter)
            point = scale(along(origin, direction, distance), 1 / radius)
            normal = choose(lid > enter, (zero, zero, _against(direction[2])), (point[0], point[1], zero))
            return where(distance <= minimum(maximum(bottom, top), leave), distance, np.inf), normal
        # A capsule is the ball on its axis that is nearest to where the ray enters its endless cylinder.
        level = minimum(maximum(origin[2] + direction[2] * enter, 0 - height), height)
        origin = origin[0], origin[1], origin[2] - level
    distance, _ = _ball(origin, direction, radius)
    return distance, scale(along(origin, direction, distance), 1 / radius)
