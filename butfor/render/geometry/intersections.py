"""Where a packet of rays first meets one shape, in that shape's own frame."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from butfor.compiled.bits import first_bit, without_first_bit
from butfor.compiled.kernels import inlined
from butfor.compiled.lane_vectors import Vectors, choose, lane_vector, splat_vector
from butfor.compiled.lanes import Lanes, bits, lane, lane_indices, maximum, minimum, splat, sqrt, where
from butfor.compiled.structs import Record
from butfor.compiled.vectors import add_scaled, dot, scale
from butfor.render.geometry.bvh import Bvh, SingleRay, traverse
from butfor.render.geometry.shapes import BOX, CAPSULE, CYLINDER, SPHERE
from butfor.render.geometry.slabs import SlabCrossing, reciprocal, reciprocals, slab_test

_SMALLEST_SQUARED_LENGTH = 1e-24


class Packet(NamedTuple):
    """Sixteen rays. Distances along them are in lengths of `direction`."""

    origin: Vectors
    direction: Vectors


class Intersection(NamedTuple):
    """Each ray's distance to a shape, which is +inf or NaN if it misses, and the unit normal there."""

    distance: Lanes
    normal: Vectors


@inlined
def point_at(rays: Packet, distance: Lanes) -> Vectors:
    return add_scaled(rays.origin, rays.direction, distance)


@inlined
def intersect_plane(rays: Packet) -> Lanes:
    """Return the distance to the plane z = 0."""
    return -(rays.origin[2] * (1 / rays.direction[2]))


@inlined
def intersect_solid(
    placement: Record, bvh: Bvh, stack: NDArray[np.void], rays: Packet, limit: Lanes, closest: bool
) -> Intersection:
    """Return where rays meet any shape but a plane. Only a distance between 0 and `limit` is a hit.

    Without `closest`, any hit on a mesh will do, and its normal means nothing.
    """
    half_size = splat_vector(placement.half_size)
    radius, _, half_height = half_size
    if placement.kind == SPHERE:
        return _intersect_sphere(rays, radius)
    if placement.kind == CAPSULE:
        return _intersect_capsule(rays, radius, half_height)
    if placement.kind == CYLINDER:
        return _intersect_cylinder(rays, radius, half_height)
    inverse_direction = reciprocals(rays.direction)
    box = slab_test(scale(half_size, -1), half_size, rays.origin, inverse_direction)
    if placement.kind == BOX:
        return _intersect_box(rays, box)
    return _intersect_mesh(bvh, stack, placement.bvh_root, rays, inverse_direction, box, limit, closest)


@inlined
def _cross_ball(rays: Packet, radius: Lanes) -> tuple[Lanes, Lanes]:
    """Return where rays enter and leave a ball, or NaN.

    Working from the closest approach, and not the quadratic formula, keeps a far, small ball exact.
    """
    inverse_squared_length = 1 / (dot(rays.direction, rays.direction) + _SMALLEST_SQUARED_LENGTH)
    middle = -(dot(rays.origin, rays.direction) * inverse_squared_length)
    closest = point_at(rays, middle)
    half_chord = sqrt((radius * radius - dot(closest, closest)) * inverse_squared_length)
    return middle - half_chord, middle + half_chord


@inlined
def _cross_tube(rays: Packet, radius: Lanes) -> tuple[Lanes, Lanes]:
    """Return where rays enter and leave an endless cylinder around z, or NaN."""
    return _cross_ball(Packet(_without_z(rays.origin), _without_z(rays.direction)), radius)


@inlined
def _without_z(vectors: Vectors) -> Vectors:
    return vectors[0], vectors[1], splat(0)


@inlined
def _against(component: Lanes) -> Lanes:
    """Return the sign of the normal of the face that a ray with this component of its direction enters by."""
    return where(component > 0, -1, 1)


@inlined
def _intersect_sphere(rays: Packet, radius: Lanes) -> Intersection:
    distance, _ = _cross_ball(rays, radius)
    return Intersection(distance, scale(point_at(rays, distance), 1 / radius))


@inlined
def _intersect_capsule(rays: Packet, radius: Lanes, half_height: Lanes) -> Intersection:
    """A ray meets a capsule on the ball along its axis that is nearest to where the ray enters its endless cylinder."""
    enter, _ = _cross_tube(rays, radius)
    _, _, entry_height = point_at(rays, enter)
    ball_height = minimum(maximum(entry_height, -half_height), half_height)
    x, y, z = rays.origin
    return _intersect_sphere(Packet((x, y, z - ball_height), rays.direction), radius)


@inlined
def _intersect_cylinder(rays: Packet, radius: Lanes, half_height: Lanes) -> Intersection:
    """A cylinder is what an endless one has in common with the slab between its caps."""
    enter_tube, leave_tube = _cross_tube(rays, radius)
    _, _, height = rays.origin
    _, _, climb = rays.direction
    inverse_climb = reciprocal(climb)
    to_bottom = (-half_height - height) * inverse_climb
    to_top = (half_height - height) * inverse_climb
    enter_slab = minimum(to_bottom, to_top)
    enter = maximum(enter_slab, enter_tube)
    leave = minimum(maximum(to_bottom, to_top), leave_tube)
    cap_normal = (splat(0), splat(0), _against(climb))
    side_normal = _without_z(scale(point_at(rays, enter), 1 / radius))
    normal = choose(enter_slab > enter_tube, cap_normal, side_normal)
    return Intersection(where(enter <= leave, enter, np.inf), normal)


@inlined
def _intersect_box(rays: Packet, box: SlabCrossing) -> Intersection:
    """A ray enters a box by a face of the slab that it enters last."""
    x, y, z = rays.direction
    _, enter_y, enter_z = box.enter_by_axis
    zero = splat(0)
    normal = (_against(x), zero, zero)
    normal = choose(enter_y == box.enter, (zero, _against(y), zero), normal)
    normal = choose(enter_z == box.enter, (zero, zero, _against(z)), normal)
    return Intersection(where(box.enter <= box.leave, box.enter, np.inf), normal)


@inlined
def _intersect_mesh(
    bvh: Bvh,
    stack: NDArray[np.void],
    root: int,
    rays: Packet,
    inverse_direction: Vectors,
    box: SlabCrossing,
    limit: Lanes,
    closest: bool,
) -> Intersection:
    """Traverse the BVH with each ray that crosses the mesh's bounding `box`."""
    # Rays start again at the box, where float32 has more digits left for small triangles.
    start = maximum(box.enter, 0)
    origin = point_at(rays, start)
    distance = splat(np.inf)
    normal = rays.direction
    waiting = bits((start <= box.leave) & (start < limit))
    while waiting:
        index = first_bit(waiting)
        waiting = without_first_bit(waiting)
        ray = SingleRay(
            splat_vector(lane_vector(origin, index)),
            splat_vector(lane_vector(rays.direction, index)),
            splat_vector(lane_vector(inverse_direction, index)),
        )
        own_limit = lane(limit - start, index)
        own_distance, own_normal = traverse(bvh, stack, root, ray, own_limit, closest)
        if own_distance < own_limit:
            own_lane = lane_indices() == index
            distance = where(own_lane, start + own_distance, distance)
            normal = choose(own_lane, splat_vector(own_normal), normal)
    return Intersection(distance, scale(normal, 1 / sqrt(dot(normal, normal))))
