"""Triangle meshes as trees in which a node holds sixteen boxes and a leaf holds sixteen triangles."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from butfor.arrays import Floats
from butfor.compiled.lane_vectors import Vector, along, cross, dot, scale
from butfor.compiled.lanes import (
    WIDTH,
    Lanes,
    absolute,
    bits,
    first_bit,
    inlined,
    lane,
    load,
    lowest,
    maximum,
    minimum,
    where,
)

# A node's rows are its boxes' low and high corners, then its children: a node's index, or -1 - a leaf's, or NaN.
# A leaf's rows are its triangles' first corners and two edges, then the normals at their three corners.
NODE_ROWS, LEAF_ROWS, CHILD, NORMALS = 7, 18, 6, 9
STACK = 8 * WIDTH

# Triangles overlap by this share of their size, so that rounding lets no ray slip between two of them.
_OVERLAP = 2e-4


@dataclass(frozen=True)
class Forest:
    """The trees of a world's meshes, as they are built."""

    nodes: list[Floats] = field(default_factory=list)
    leaves: list[Floats] = field(default_factory=list)

    def add(self, triangles: Floats, margin: float) -> int:
        """Add triangles [N, 6, 3] (corners, then normals) with boxes grown by `margin`, and return their root."""
        if len(triangles) <= WIDTH:
            leaf = np.zeros((LEAF_ROWS, WIDTH))
            leaf[:, : len(triangles)] = triangles.reshape(-1, LEAF_ROWS).T
            leaf[3:NORMALS] -= np.tile(leaf[:3], (2, 1))
            self.leaves.append(leaf)
            return -len(self.leaves)
        node = np.full((NODE_ROWS, WIDTH), np.nan)
        capacity = WIDTH
        while capacity * WIDTH < len(triangles):
            capacity *= WIDTH
        for slot, group in enumerate(_split(triangles, capacity)):
            low, high = group[:, :3].min(axis=(0, 1)) - margin, group[:, :3].max(axis=(0, 1)) + margin
            node[:, slot] = *low, *high, self.add(group, margin)
        self.nodes.append(node)
        return len(self.nodes) - 1


def _split(triangles: Floats, capacity: int) -> list[Floats]:
    """Halve the triangles across their longest extent until each group fits `capacity`."""
    if len(triangles) <= capacity:
        return [triangles]
    centres = triangles[:, 0] + triangles[:, 1] + triangles[:, 2]
    ordered = triangles[np.argsort(centres[:, np.ptp(centres, axis=0).argmax()], kind="stable")]
    middle = -(-len(triangles) // capacity) // 2 * capacity
    return _split(ordered[:middle], capacity) + _split(ordered[middle:], capacity)


@inlined
def reciprocal(value: Lanes) -> Lanes:
    """Finite for zero too, so that a ray along a face gives no NaN."""
    return 1 / where(absolute(value) < 1e-12, 1e-12, value)


@inlined
def slabs(low: Vector, high: Vector, origin: Vector, inverse: Vector) -> tuple[Vector, Lanes, Lanes]:
    """Where rays enter a box's three slabs, where they have entered all, and where they first leave one."""
    a = (low[0] - origin[0]) * inverse[0], (low[1] - origin[1]) * inverse[1], (low[2] - origin[2]) * inverse[2]
    b = (high[0] - origin[0]) * inverse[0], (high[1] - origin[1]) * inverse[1], (high[2] - origin[2]) * inverse[2]
    near = minimum(a[0], b[0]), minimum(a[1], b[1]), minimum(a[2], b[2])
    leave = minimum(minimum(maximum(a[0], b[0]), maximum(a[1], b[1])), maximum(a[2], b[2]))
    return near, maximum(maximum(near[0], near[1]), near[2]), leave


@inlined
def _rows(table: Any, block: int, row: int) -> Vector:
    return load(table, block, row), load(table, block, row + 1), load(table, block, row + 2)


@inlined
def search(
    trees: Any, root: float, origin: Vector, direction: Vector, inverse: Vector, limit: Any, nearest: bool
) -> tuple[Any, Vector]:
    """One ray, copied to every lane, against a tree: its nearest hit (or any hit) before `limit`, or else `limit`.

    Also gives the smoothed normal on the ray's side of the triangle, of any length.
    """
    nodes, leaves, stack = trees
    normal = limit, limit, limit
    stack[0, 0], stack[0, 1] = root, 0
    height = 1
    while height:
        height -= 1
        if stack[height, 1] >= limit:
            continue
        index = int(stack[height, 0])
        if index >= 0:
            _, enter, leave = slabs(_rows(nodes, index, 0), _rows(nodes, index, 3), origin, inverse)
            crossed = bits((enter <= leave) & (leave > 0) & (enter < limit))
            bottom = height
            while crossed:
                slot = first_bit(crossed)
                crossed &= crossed - 1
                entry, place = lane(enter, slot), height
                while nearest and place > bottom and stack[place - 1, 1] < entry:
                    stack[place, 0], stack[place, 1] = stack[place - 1, 0], stack[place - 1, 1]
                    place -= 1
                stack[place, 0], stack[place, 1] = nodes[index, CHILD, slot], entry
                height += 1
            continue
        leaf = -1 - index
        first, second = _rows(leaves, leaf, 3), _rows(leaves, leaf, 6)
        offset = along(origin, _rows(leaves, leaf, 0), -1)
        facing = cross(first, second)
        share = -1 / dot(direction, facing)
        swept = scale(cross(offset, direction), share)
        u, v, distance = dot(second, swept), 0 - dot(first, swept), dot(offset, facing) * share
        hit = (u >= -_OVERLAP) & (v >= -_OVERLAP) & (u + v <= 1 + _OVERLAP) & (distance > 0) & (distance < limit)
        if bits(hit):
            limit = lowest(where(hit, distance, np.inf))
            if not nearest:
                break
            slot = first_bit(bits(hit & (distance == limit)))
            blend = scale(_rows(leaves, leaf, NORMALS), 1 - u - v)
            blend = along(along(blend, _rows(leaves, leaf, NORMALS + 3), u), _rows(leaves, leaf, NORMALS + 6), v)
            blend = scale(blend, where(share > 0, 1, -1))
            normal = lane(blend[0], slot), lane(blend[1], slot), lane(blend[2], slot)
    return limit, normal
