"""Give Bullet the collision shapes of convex parts."""

import ctypes
from collections.abc import Sequence

import numpy as np

from butfor.arrays import Floats
from butfor.compiled.vectors import ZERO
from butfor.model.geometry import part_half_size
from butfor.model.world import Part, Solid
from butfor.sim.engines.pybullet.c_interface import Command, call

HULL_MARGIN = 1e-3
"""Bullet grows a convex hull by this much on every side, in metres."""

SLAB = Part("box", size=(2e4, 2e4, 20.0), position=(0.0, 0.0, -10.0))
"""What boxes meet in place of a plane.

Bullet finds four contact points a step between boxes, but only one with a plane, so a box that lands flat starts to
spin: https://github.com/bulletphysics/bullet3/issues/1514
"""

BOX_GROWTH = 1e-9
"""Boxes get contact points only once they overlap. Grown by this much, in metres, those that are placed flush do."""

OFF_CENTRE = (0.0, 0.0, 1e-15)
"""A box is put here in its body's frame, since Bullet keeps a shape that is not at the origin in a compound.

A compound drops its outdated contact points before it finds new ones. A bare box does so afterwards, when they have
crowded out some of the new, so that a box which slides on it rocks, sinks and trips on the next seam.
"""


def collision_parts(solid: Solid, size: Sequence[float]) -> list[Part]:
    """The convex parts with which a body of this `size` collides. A plane's is its slab."""
    if solid.kind == "compound":
        return solid.collision_parts
    if solid.kind == "plane":
        return [SLAB]
    return [Part(solid.kind, (size[0], size[1], size[2]))]


def xyzw(quaternion: Sequence[float]) -> tuple[float, float, float, float]:
    """A w-x-y-z quaternion in Bullet's order."""
    w, x, y, z = quaternion
    return x, y, z, w


def create_shape(client: int, part: Part, *, offset: Sequence[float] = ZERO) -> int:
    """Create a part's shape, in a frame in which its body's origin is at `offset`. Bullet numbers shapes in order."""
    command = Command(client, "b3CreateCollisionShapeCommandInit")
    if part.mesh is not None:
        vertices = _inside_margin(part.mesh.vertices)
        unscaled = (1.0, 1.0, 1.0)
        client_handle = ctypes.c_void_p(client)
        call("b3CreateCollisionShapeAddConvexMesh", client_handle, command.handle, unscaled, vertices, len(vertices))
    elif part.kind == "box":
        command.set("b3CreateCollisionShapeAddBox", [half + BOX_GROWTH for half in part_half_size(part)])
    else:
        radius, height, _ = map(float, part.size)
        if part.kind == "sphere":
            command.set("b3CreateCollisionShapeAddSphere", radius)
        elif part.kind == "cylinder":
            command.set("b3CreateCollisionShapeAddCylinder", radius, height)
        else:
            command.set("b3CreateCollisionShapeAddCapsule", radius, height)

    only_child = 0
    position = [own + shift for own, shift in zip(part.position, offset, strict=True)]
    if part.kind == "box" and not any(position):
        position = list(OFF_CENTRE)
    command.set("b3CreateCollisionShapeSetChildTransform", only_child, position, xyzw(part.orientation))
    return command.submit_and_read("b3GetStatusCollisionShapeUniqueId")


def create_plane(client: int) -> int:
    """Create the unbounded plane z = 0, and return the shape's number."""
    normal = (0.0, 0.0, 1.0)
    height = 0.0
    command = Command(client, "b3CreateCollisionShapeCommandInit")
    command.set("b3CreateCollisionShapeAddPlane", normal, height)
    return command.submit_and_read("b3GetStatusCollisionShapeUniqueId")


def _inside_margin(vertices: Floats) -> Floats:
    """A hull's vertices [V, 3], drawn in so that Bullet's margin restores its size."""
    centre = (vertices.max(axis=0) + vertices.min(axis=0)) / 2
    half_size = np.ptp(vertices, axis=0) / 2
    shrinkage = 1 - HULL_MARGIN / np.maximum(half_size, HULL_MARGIN)
    return np.ascontiguousarray(centre + (vertices - centre) * shrinkage)
