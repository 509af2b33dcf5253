"""Triangle meshes as bounding volume hierarchies (BVHs), with sixteen boxes in a node and sixteen triangles in a leaf.

Traversal takes one ray at a time, and uses the SIMD lanes for those sixteen. A *reference* is a node's index, or the
complement `~index` of a leaf's, which is negative.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from butfor.arrays import Floats, Indices, ceil_div
from butfor.compiled.bits import first_bit, without_first_bit
from butfor.compiled.kernels import inlined
from butfor.compiled.lane_vectors import Vectors, lane_vector, load_vectors
from butfor.compiled.lanes import WIDTH, Lanes, Mask, bits, lane, lowest, where
from butfor.compiled.structs import Record
from butfor.compiled.vectors import Vector, add_scaled, cross, dot, scale, subtract
from butfor.render.geometry.slabs import slab_test

_VECTORS = (np.float32, (3, WIDTH))

NODE = np.dtype([("low", *_VECTORS), ("high", *_VECTORS), ("child", np.int32, WIDTH)])
"""The corners of each child's box, and its reference. An unused slot's corners are NaN, which no ray meets."""

LEAF = np.dtype([(name, *_VECTORS) for name in ("a", "edge_ab", "edge_ac", "normal_a", "normal_b", "normal_c")])
"""Triangles with the corners a, b and c. An unused slot is all zeros, which no ray meets."""

_STACK_ENTRY = np.dtype([("reference", np.int32), ("enter", np.float32)])
_MOST_LEVELS = 8

_OVERLAP = 2e-4
"""Triangles overlap by this share of their size, so that rounding lets no ray slip between two of them."""


class Bvh(NamedTuple):
    """The `NODE` and `LEAF` records of all of a world's meshes."""

    nodes: NDArray[np.void]
    leaves: NDArray[np.void]


class BvhBuilder:
    def __init__(self) -> None:
        self._nodes: list[NDArray[np.void]] = []
        self._leaves: list[NDArray[np.void]] = []

    def add(self, corners: Floats, normals: Floats, margin: float) -> int:
        """Add triangles [N, 3, 3] with their corners' normals, and return the reference of their root.

        Every box is grown by `margin` on each side.
        """
        if len(corners) <= WIDTH:
            return self._add_leaf(corners, normals)
        child_capacity = WIDTH
        while child_capacity * WIDTH < len(corners):
            child_capacity *= WIDTH
        node = np.zeros((), NODE)
        node["low"] = np.nan
        node["high"] = np.nan
        centres = corners[:, 0] + corners[:, 1] + corners[:, 2]
        for slot, members in enumerate(_split(centres, np.arange(len(corners)), child_capacity)):
            child = corners[members]
            node["low"][:, slot] = child.min(axis=(0, 1)) - margin
            node["high"][:, slot] = child.max(axis=(0, 1)) + margin
            node["child"][slot] = self.add(child, normals[members], margin)
        self._nodes.append(node)
        return len(self._nodes) - 1

    def _add_leaf(self, corners: Floats, normals: Floats) -> int:
        # From [triangle, corner, axis] to the leaf's [corner, axis, triangle].
        a, b, c = corners.transpose(1, 2, 0)
        leaf = np.zeros((), LEAF)
        for name, vectors in zip(LEAF.names or (), (a, b - a, c - a, *normals.transpose(1, 2, 0)), strict=True):
            leaf[name][:, : len(corners)] = vectors
        self._leaves.append(leaf)
        return ~(len(self._leaves) - 1)

    def finish(self) -> Bvh:
        return Bvh(np.array(self._nodes, NODE), np.array(self._leaves, LEAF))


def _split(centres: Floats, members: Indices, capacity: int) -> list[Indices]:
    """Halve the members across their centres' longest extent until each group fits `capacity`. All but one are full."""
    if len(members) <= capacity:
        return [members]
    own_centres = centres[members]
    longest_axis = np.ptp(own_centres, axis=0).argmax()
    ordered = members[np.argsort(own_centres[:, longest_axis], kind="stable")]
    groups = ceil_div(len(members), capacity)
    middle = groups // 2 * capacity
    return _split(centres, ordered[:middle], capacity) + _split(centres, ordered[middle:], capacity)


def new_stack() -> NDArray[np.void]:
    """Return scratch space for `traverse`."""
    return np.empty(_MOST_LEVELS * WIDTH, _STACK_ENTRY)


class SingleRay(NamedTuple):
    """One ray, copied to every lane."""

    origin: Vectors
    direction: Vectors
    inverse_direction: Vectors


class TriangleHits(NamedTuple):
    """Where a ray meets the planes of a leaf's triangles: at `a + u * edge_ab + v * edge_ac`."""

    is_hit: Mask
    distance: Lanes
    u: Lanes
    v: Lanes
    from_front: Mask


@inlined
def traverse(
    bvh: Bvh, stack: NDArray[np.void], root: int, ray: SingleRay, limit: float, closest: bool
) -> tuple[float, Vector]:
    """Return the distance to a ray's hit before `limit`, or else `limit`, and the normal there.

    With `closest` that is the closest hit, and the normal is smoothed, on the ray's side, and of any length. Otherwise
    any hit will do, and the normal means nothing.
    """
    normal = (limit, limit, limit)
    stack[0].reference = root
    stack[0].enter = 0
    height = 1
    while height:
        height -= 1
        if stack[height].enter >= limit:
            continue
        reference = stack[height].reference
        if reference >= 0:
            height = _push_children(bvh.nodes[reference], ray, limit, stack, height, closest)
            continue
        leaf = bvh.leaves[~reference]
        hits = _intersect_triangles(leaf, ray, limit)
        if bits(hits.is_hit):
            limit = lowest(where(hits.is_hit, hits.distance, np.inf))
            if not closest:
                break
            slot = first_bit(bits(hits.is_hit & (hits.distance == limit)))
            normal = lane_vector(_smoothed_normals(leaf, hits), slot)
    return limit, normal


@inlined
def _push_children(
    node: Record, ray: SingleRay, limit: float, stack: NDArray[np.void], height: int, nearest_on_top: bool
) -> int:
    """Push the children whose boxes the ray crosses before `limit`, and return the stack's new height."""
    boxes = slab_test(load_vectors(node.low), load_vectors(node.high), ray.origin, ray.inverse_direction)
    crossed = bits((boxes.enter <= boxes.leave) & (boxes.leave > 0) & (boxes.enter < limit))
    bottom = height
    while crossed:
        slot = first_bit(crossed)
        crossed = without_first_bit(crossed)
        enter = lane(boxes.enter, slot)
        place = height
        while nearest_on_top and place > bottom and stack[place - 1].enter < enter:
            stack[place] = stack[place - 1]
            place -= 1
        stack[place].reference = node.child[slot]
        stack[place].enter = enter
        height += 1
    return height


@inlined
def _intersect_triangles(leaf: Record, ray: SingleRay, limit: float) -> TriangleHits:
    """Solve for the distance and the barycentric coordinates by Cramer's rule, as Möller and Trumbore do."""
    edge_ab = load_vectors(leaf.edge_ab)
    edge_ac = load_vectors(leaf.edge_ac)
    offset = subtract(ray.origin, load_vectors(leaf.a))
    face_normal = cross(edge_ab, edge_ac)
    inverse_determinant = -1 / dot(ray.direction, face_normal)
    swept = scale(cross(offset, ray.direction), inverse_determinant)
    u = dot(edge_ac, swept)
    v = -dot(edge_ab, swept)
    distance = dot(offset, face_normal) * inverse_determinant
    inside = (u >= -_OVERLAP) & (v >= -_OVERLAP) & (u + v <= 1 + _OVERLAP)
    is_hit = inside & (distance > 0) & (distance < limit)
    return TriangleHits(is_hit, distance, u, v, from_front=inverse_determinant > 0)


@inlined
def _smoothed_normals(leaf: Record, hits: TriangleHits) -> Vectors:
    normal = scale(load_vectors(leaf.normal_a), 1 - hits.u - hits.v)
    normal = add_scaled(normal, load_vectors(leaf.normal_b), hits.u)
    normal = add_scaled(normal, load_vectors(leaf.normal_c), hits.v)
    return scale(normal, where(hits.from_front, 1, -1))
