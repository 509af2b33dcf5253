"""The inertia and the bounds of primitives and of parts, in plain Python.

Simulation takes these numbers, so the order of the arithmetic is part of every trajectory.
"""

import math
from collections.abc import Sequence
from typing import TypeVar

import numpy as np

from butfor.arrays import Floats
from butfor.model.world import Part

Length = TypeVar("Length", float, Floats)
"""Metres: one number, or an array of them for as many primitives of one kind."""


def primitive_moments(kind: str, size: Sequence[Length]) -> tuple[Length, Length, Length]:
    """Return a uniform primitive's moments of inertia per kilogram, in m^2, about its own x, y and z.

    `size` has the primitive's lengths, as `Solid` describes them. Padding is ignored.
    """
    if kind == "box":
        x, y, z = (length * length / 12 for length in size)
        return y + z, x + z, x + y

    # A sphere is a capsule of no height, and a cylinder is one whose caps weigh nothing.
    radius = size[0]
    height = 0.0 if kind == "sphere" else size[1]
    share_of_caps = 0.0 if kind == "cylinder" else 4 * radius / (3 * height + 4 * radius)
    radius_squared = radius * radius
    tube_across = radius_squared / 4 + height * height / 12
    caps_across = 0.4 * radius_squared + height * (2 * height + 3 * radius) / 8
    across = (1 - share_of_caps) * tube_across + share_of_caps * caps_across
    along = (0.5 - 0.1 * share_of_caps) * radius_squared
    return across, across, along


def primitive_half_size(kind: str, size: Sequence[Length]) -> tuple[Length, Length, Length]:
    """Return half the lengths of the box around a primitive, in its own frame."""
    if kind == "box":
        x, y, z = size
        return x / 2, y / 2, z / 2
    radius = size[0]
    if kind == "sphere":
        return radius, radius, radius
    height = size[1]
    if kind == "cylinder":
        return radius, radius, height / 2
    return radius, radius, height / 2 + radius


def part_half_size(part: Part) -> tuple[float, float, float]:
    """Return half the lengths of the box around a part, in its own frame."""
    if part.mesh is None:
        return primitive_half_size(part.kind, part.size)
    x, y, z = np.ptp(part.mesh.vertices, axis=0) / 2
    return x, y, z


def part_reach(part: Part) -> float:
    """Return the radius of a sphere about its body's origin that holds a part."""
    if part.mesh is not None:
        own_radius = float(np.linalg.norm(part.mesh.vertices, axis=1).max())
    elif part.kind in ("sphere", "capsule"):
        own_radius = max(part_half_size(part))
    else:
        own_radius = math.hypot(*part_half_size(part))
    return own_radius + math.hypot(*part.position)
