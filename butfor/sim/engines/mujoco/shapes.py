"""What follows from a body's size and pose: its inertia, its bounds, and where it meets another."""

import math

import numpy as np

from butfor.compiled.kernels import routine
from butfor.compiled.structs import Record, call
from butfor.compiled.vectors import add, compose, length, matrix, rotate, scale, subtract
from butfor.sim.engines.mujoco.law import MARGIN
from butfor.sim.engines.mujoco.native import BOX, CAPSULE, CYLINDER, GEOM_TYPES, SPHERE

EVERYWHERE = (math.inf, math.inf, math.inf)


@routine
def refit(work: Record, index: int) -> None:
    """Take up a body's mass and size."""
    body, kind = work.bodies[index], work.kinds[index]
    body.half_size, moments = kind.half_size, kind.moments
    shape = work.geoms[kind.first_geom].type if kind.primitive else -1
    radius, height, _ = body.size
    if shape == BOX:
        body.half_size = x, y, z = scale(body.size, 0.5)
        moments = (y * y + z * z) / 3, (x * x + z * z) / 3, (x * x + y * y) / 3
    elif shape == SPHERE:
        body.half_size = radius, radius, radius
        moments = scale(body.half_size, 0.4 * radius)
    elif shape == CYLINDER or shape == CAPSULE:  # noqa: SIM109
        cap = radius if shape == CAPSULE else 0.0
        body.half_size = radius, radius, height / 2 + cap
        tube = height / (height + 4 / 3 * cap)
        ends = 0.4 * radius * radius + height * (height / 4 + 3 / 8 * radius)
        across = tube * (3 * radius * radius + height * height) / 12 + (1 - tube) * ends
        moments = across, across, (tube / 2 + (1 - tube) * 0.4) * radius * radius
    body.inertia = scale(moments, body.mass)


@routine
def bound(work: Record, index: int) -> None:
    """Put a box around a body, in the world frame."""
    body, kind = work.bodies[index], work.kinds[index]
    reach = x, y, z = body.half_size
    if kind.plane:
        reach = EVERYWHERE
    elif not (kind.primitive and work.geoms[kind.first_geom].type == SPHERE):
        axes = matrix(body.orientation)
        reach = (
            abs(axes[0]) * x + abs(axes[1]) * y + abs(axes[2]) * z,
            abs(axes[3]) * x + abs(axes[4]) * y + abs(axes[5]) * z,
            abs(axes[6]) * x + abs(axes[7]) * y + abs(axes[8]) * z,
        )
    reach = add(reach, (MARGIN, MARGIN, MARGIN))
    body.low, body.high = subtract(body.position, reach), add(body.position, reach)


@routine
def near(a: Record, b: Record) -> bool:
    (ax, ay, az), (bx, by, bz) = subtract(a.high, b.low), subtract(b.high, a.low)
    return (ax > 0) & (bx > 0) & (ay > 0) & (by > 0) & (az > 0) & (bz > 0)


@routine
def may_collide(work: Record, first: int, second: int) -> bool:
    a, b = work.bodies[first], work.bodies[second]
    if not (a.solid and b.solid) or (a.fixed and b.fixed):
        return False
    if (a.joint >= 0 and work.links[a.joint].parent == second) or (
        b.joint >= 0 and work.links[b.joint].parent == first
    ):
        return False
    return bool(work.kinds[first].assembly < 0 or work.kinds[first].assembly != work.kinds[second].assembly)


@routine
def place(work: Record, body: Record, kind: Record, geom: int) -> None:
    """Show MuJoCo one of a body's geoms."""
    shapes, poses, part = work.shapes[0], work.poses[0], work.geoms[geom]
    position, orientation = body.position, body.orientation
    if not kind.primitive:
        position, orientation = (
            add(position, rotate(orientation, part.position)),
            compose(orientation, part.orientation),
        )
    elif not kind.plane:
        x, _, z = body.half_size
        tube = x, z - x if part.type == CAPSULE else z, 0.0
        shapes.geom_size[geom] = tube if part.type == CAPSULE or part.type == CYLINDER else body.half_size
        shapes.geom_rbound[geom] = x if part.type == SPHERE else length(body.half_size)
    poses.geom_xpos[geom], poses.geom_xquat[geom], poses.geom_xmat[geom] = position, orientation, matrix(orientation)


@routine
def meet(work: Record, first: int, second: int) -> int:
    """Fill `work.points` with the contacts of two placed geoms, and count them. Normals point to the second geom."""
    swap = work.geoms[first].type > work.geoms[second].type
    low, high = (second, first) if swap else (first, second)
    shapes, poses = work.shapes[0], work.poses[0]
    if shapes.geom_rbound[low] > 0:
        apart = length(subtract(poses.geom_xpos[low], poses.geom_xpos[high]))
        if apart > shapes.geom_rbound[low] + shapes.geom_rbound[high] + MARGIN:
            return 0
    collider = work.colliders[work.geoms[low].type * GEOM_TYPES + work.geoms[high].type]
    count: int = call(collider, (work.shapes, work.poses, work.points, np.int32(low), np.int32(high), MARGIN))
    if swap:
        for index in range(count):
            work.points[index].normal = scale(work.points[index].normal, -1.0)
    return count


@routine
def collide(work: Record, first: int, second: int, a: Record, b: Record) -> None:
    """Add the contacts of two bodies, posed as `a` and `b`, to `work.touches`. Those with no room are only counted."""
    kind, other_kind = work.kinds[first], work.kinds[second]
    for other in range(other_kind.first_geom, other_kind.last_geom):
        place(work, b, other_kind, other)
    for geom in range(kind.first_geom, kind.last_geom):
        place(work, a, kind, geom)
        for other in range(other_kind.first_geom, other_kind.last_geom):
            for index in range(meet(work, geom, other)):
                point, touch = work.points[index], work.touches[min(work.touch_count, work.touch_room)]
                touch.first, touch.second = first, second
                touch.gap, touch.point, touch.normal = point.dist, point.pos, point.normal
                work.touch_count += 1


@routine
def depth(work: Record, first: int, second: int, a: Record, b: Record) -> float:
    """How far two bodies are inside each other. The deepest contact, if any, is left first in `work.touches`."""
    work.touch_count = 0
    collide(work, first, second, a, b)
    for index in range(1, min(work.touch_count, work.touch_room)):
        if work.touches[index].gap < work.touches[0].gap:
            work.touches[0] = work.touches[index]
    return max(-work.touches[0].gap, 0.0) if work.touch_count else 0.0
