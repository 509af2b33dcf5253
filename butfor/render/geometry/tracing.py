"""Traces a packet through all the shapes: from the camera to the closest hits, and from those towards the sun.

Vectors are in the camera's frame. A camera ray's direction has a z of 1, so the distance along it is the depth.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from butfor.compiled.bits import first_bit, without_first_bit
from butfor.compiled.kernels import inlined
from butfor.compiled.lane_vectors import Vectors, choose, splat_vector, transform, transform_back
from butfor.compiled.lanes import WIDTH, Lanes, Mask, bits, highest, lowest, maximum, splat, where
from butfor.compiled.structs import Record
from butfor.compiled.vectors import ZERO, add, add_scaled, dot, scale
from butfor.render.geometry.bvh import Bvh
from butfor.render.geometry.culling import NOWHERE, Bounds, Rectangle, contains, overlapping
from butfor.render.geometry.intersections import Packet, intersect_plane, intersect_solid
from butfor.render.geometry.placements import axes_of
from butfor.render.geometry.shapes import MESH, PLANE

NO_SHAPE = -1

_CLEARLY_NEARER = 1 - 4e-6
"""Of two surfaces that coincide up to rounding, that of the earlier shape shows."""

_SHADOW_BIAS = 2e-5
"""A shadow ray starts this share of its depth off the surface, clear of rounding."""

_PIXEL_MARGIN = np.float32(0.2)
"""The share of their extent by which a tile's samples are widened, to take in the rest of their pixels."""


class Stage(NamedTuple):
    """All that rays can hit in one frame: each shape's `PLACEMENT` and bounds, and the meshes' BVH with its stack."""

    placements: NDArray[np.void]
    bounds: Bounds
    bvh: Bvh
    stack: NDArray[np.void]


class Hits(NamedTuple):
    """The closest surface on each ray of a packet. A ray that hits none has infinite depth and a zero normal."""

    depth: Lanes
    normal: Vectors
    shape: Lanes
    """The shape's index, or `NO_SHAPE`."""
    body_number: Lanes
    """The body's index + 1, or 0."""
    planes_tested: int
    """With `solids_tested`, how many shapes may show somewhere in the tile, whether or not a ray hit them."""
    solids_tested: int


class Sunlight(NamedTuple):
    cosine: Lanes
    """Of the angle between each hit's normal and the sun, or 0 in shadow."""
    searched: Rectangle
    """The rectangle in the light in which shapes could cast a shadow on the tile."""
    any_tested: bool
    """Whether any shape was in that rectangle."""


@inlined
def camera_rays(view: Record, x: Lanes, y: Lanes) -> Vectors:
    """Return the directions through points on the screen, which are in pixels from its centre."""
    return x * view.pixel_size, y * view.pixel_size, splat(1)


@inlined
def rays_in_shape(placement: Record, directions: Vectors) -> Packet:
    """Return the camera's rays in a shape's own frame."""
    return Packet(splat_vector(placement.eye), transform(axes_of(placement), directions))


@inlined
def closest_hits(stage: Stage, tile: Rectangle, directions: Vectors) -> Hits:
    """Return what the camera's rays hit. They all pass through `tile` on the screen."""
    depth = splat(np.inf)
    normal = splat_vector(ZERO)
    shape = splat(NO_SHAPE)
    body_number = splat(0)
    planes_tested = 0
    solids_tested = 0
    for group in range(len(stage.bounds.on_screen)):
        candidates = overlapping(stage.bounds.on_screen[group], tile)
        while candidates:
            index = group * WIDTH + first_bit(candidates)
            candidates = without_first_bit(candidates)
            placement = stage.placements[index]
            rays = rays_in_shape(placement, directions)
            if placement.kind == PLANE:
                planes_tested += 1
                distance = intersect_plane(rays)
                own_normal = splat_vector(placement.axes[2])
            else:
                solids_tested += 1
                distance, normal_in_shape = intersect_solid(
                    placement, stage.bvh, stage.stack, rays, depth, closest=True
                )
                own_normal = transform_back(axes_of(placement), normal_in_shape)
            is_closest = (distance > 0) & (distance < depth * _CLEARLY_NEARER)
            depth = where(is_closest, distance, depth)
            normal = choose(is_closest, own_normal, normal)
            shape = where(is_closest, index, shape)
            body_number = where(is_closest, placement.body + 1, body_number)
    return Hits(depth, normal, shape, body_number, planes_tested, solids_tested)


@inlined
def sunlight(stage: Stage, view: Record, directions: Vectors, hits: Hits) -> Sunlight:
    """Return the direct light on the hits of the camera's rays, by tracing a shadow ray from each."""
    to_light = splat_vector(view.to_light)
    cosine = maximum(dot(hits.normal, to_light), 0)
    if not bits(cosine > 0):
        return Sunlight(cosine, NOWHERE, any_tested=False)

    points = scale(add_scaled(directions, hits.normal, _SHADOW_BIAS), hits.depth)
    light_x = dot(points, splat_vector(view.light_x))
    light_y = dot(points, splat_vector(view.light_y))
    left, right = _widened_range(light_x, cosine > 0)
    top, bottom = _widened_range(light_y, cosine > 0)
    searched = Rectangle(left, right, top, bottom)

    any_tested = False
    for group in range(len(stage.bounds.in_light)):
        candidates = overlapping(stage.bounds.in_light[group], searched)
        while candidates:
            slot = first_bit(candidates)
            candidates = without_first_bit(candidates)
            any_tested = True
            index = group * WIDTH + slot
            # Only a mesh can shade itself: the other shapes are convex.
            exempt_shape = NO_SHAPE if stage.placements[index].kind == MESH else index
            behind_shape = contains(stage.bounds.in_light[group], slot, light_x, light_y)
            active = (cosine > 0) & (hits.shape != exempt_shape) & behind_shape
            if bits(active):
                cosine = where(_is_occluded(stage, index, points, to_light, hits, active), 0, cosine)
    return Sunlight(cosine, searched, any_tested)


@inlined
def _is_occluded(stage: Stage, index: int, points: Vectors, to_light: Vectors, hits: Hits, active: Mask) -> Mask:
    """Return which of the `active` points have the shape at `index` between them and the sun."""
    placement = stage.placements[index]
    # A mesh is lit as if it were smooth, so its own flat triangles must not shade their neighbours.
    starts = add_scaled(points, hits.normal, where(hits.shape == index, placement.bulge, 0))
    axes = axes_of(placement)
    rays = Packet(add(splat_vector(placement.eye), transform(axes, starts)), transform(axes, to_light))
    limit = where(active, np.inf, 0)
    distance, _ = intersect_solid(placement, stage.bvh, stage.stack, rays, limit, closest=False)
    return (distance > 0) & (distance < limit)


@inlined
def _widened_range(values: Lanes, counted: Mask) -> tuple[Any, Any]:
    low = lowest(where(counted, values, np.inf))
    high = highest(where(counted, values, -np.inf))
    margin = (high - low) * _PIXEL_MARGIN
    return low - margin, high + margin
