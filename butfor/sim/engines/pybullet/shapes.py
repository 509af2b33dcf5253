"""Collision shapes, and what follows from a body's size."""

import ctypes
import math
from collections.abc import Sequence

import numpy as np

from butfor.arrays import Floats
from butfor.model.world import Part, Solid
from butfor.sim.engines.pybullet.native import Command, call

HULL_MARGIN = 1e-3
"""Bullet grows a convex hull by this much on every side, in metres."""

SLAB = Part("box", (2e4, 2e4, 20.0), (0.0, 0.0, -10.0))
"""What boxes meet in place of a plane. Bullet finds four contacts a step between boxes, but only one with a plane."""


def pieces(solid: Solid, size: Sequence[float]) -> list[Part]:
    """A body's convex parts. A plane's is its slab."""
    if solid.kind == "compound":
        return [part for part in solid.parts if part.collides]
    return [SLAB if solid.kind == "plane" else Part(solid.kind, (size[0], size[1], size[2]))]


def half_size(part: Part) -> tuple[float, ...]:
    """Half the lengths of a box around a part, in its own frame."""
    radius, height, _ = part.size
    if part.mesh is not None:
        return tuple(np.ptp(part.mesh.vertices, axis=0) / 2)
    if part.kind == "box":
        return tuple(length / 2 for length in part.size)
    ends = {"sphere": radius, "cylinder": height / 2, "capsule": height / 2 + radius}
    return radius, radius, ends[part.kind]


def reach(part: Part) -> float:
    """How far a part extends from its body's origin, at most."""
    if part.mesh is not None:
        own = float(np.linalg.norm(part.mesh.vertices, axis=1).max())
    else:
        own = max(half_size(part)) if part.kind in ("sphere", "capsule") else math.hypot(*half_size(part))
    return own + math.hypot(*part.position)


def moments(part: Part) -> tuple[float, float, float]:
    """A uniform primitive's moments of inertia per kilogram."""
    if part.kind == "box":
        x, y, z = (length * length / 12 for length in part.size)
        return y + z, x + z, x + y
    radius, height = part.size[0], 0.0 if part.kind == "sphere" else part.size[1]
    caps = 0.0 if part.kind == "cylinder" else 4 * radius / (3 * height + 4 * radius)
    square = radius * radius
    across = (1 - caps) * (square / 4 + height * height / 12) + caps * (
        0.4 * square + height * (2 * height + 3 * radius) / 8
    )
    return across, across, (0.5 - 0.1 * caps) * square


def xyzw(quaternion: Sequence[float]) -> tuple[float, ...]:
    return *quaternion[1:], quaternion[0]


def _shrunk(vertices: Floats) -> Floats:
    """A hull's vertices, drawn in so that Bullet's margin restores its size."""
    centre, half = (vertices.max(0) + vertices.min(0)) / 2, np.ptp(vertices, axis=0) / 2
    return np.ascontiguousarray(centre + (vertices - centre) * (1 - HULL_MARGIN / np.maximum(half, HULL_MARGIN)))


def create_shape(client: int, part: Part, offset: Sequence[float] = (0.0, 0.0, 0.0)) -> int:
    """Give Bullet a part, in a frame in which its body's origin is at `offset`. Shapes are numbered in order."""
    command, size = Command(client, "b3CreateCollisionShapeCommandInit"), [float(length) for length in part.size]
    if part.mesh is not None:
        vertices = _shrunk(part.mesh.vertices)
        arguments = (1.0, 1.0, 1.0), vertices, len(vertices)
        call("b3CreateCollisionShapeAddConvexMesh", ctypes.c_void_p(client), command.handle, *arguments)
    elif part.kind == "box":
        command.set("b3CreateCollisionShapeAddBox", half_size(part))
    elif part.kind == "sphere":
        command.set("b3CreateCollisionShapeAddSphere", size[0])
    else:
        command.set(f"b3CreateCollisionShapeAdd{part.kind.title()}", size[0], size[1])
    position = [own + shift for own, shift in zip(part.position, offset, strict=True)]
    command.set("b3CreateCollisionShapeSetChildTransform", 0, position, xyzw(part.orientation))
    return command.submit("b3GetStatusCollisionShapeUniqueId")


def create_plane(client: int) -> int:
    command = Command(client, "b3CreateCollisionShapeCommandInit")
    return command.set("b3CreateCollisionShapeAddPlane", (0.0, 0.0, 1.0), 0.0).submit(
        "b3GetStatusCollisionShapeUniqueId"
    )
