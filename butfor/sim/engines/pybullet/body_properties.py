"""How each property of a body reaches Bullet. To add one, add its line to `BODY_PROPERTIES`.

The engine then checks that its values are finite and not negative, builds a body anew when its value changes, and gives
it to each of the body's links through its `setter`. If compiled code needs it, a `BodyRecord` field of the same name is
kept up to date too.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from butfor.model.geometry import part_half_size, part_reach, primitive_moments
from butfor.sim.engines.pairs import CONTACT_MARGIN
from butfor.sim.engines.protocol import Parameters
from butfor.sim.engines.pybullet import shapes
from butfor.sim.engines.pybullet.c_interface import Command
from butfor.sim.engines.pybullet.topology import BulletTopology
from butfor.sim.engines.pybullet.world_records import BODY, NO_SHAPE


@dataclass(frozen=True)
class BulletProperty:
    setter: str | None = None
    """The `b3ChangeDynamicsInfo` function that takes a uid, a link and a number, if there is one."""

    to_bullet: Callable[[float], float] = float
    """The number that the setter is given for a value."""


BODY_PROPERTIES = {
    # These decide how a body is created.
    "present": BulletProperty(),
    "size": BulletProperty(),
    "mass": BulletProperty(),
    # Bullet multiplies two bodies' values, so their square roots give the geometric mean.
    "friction": BulletProperty("b3ChangeDynamicsInfoSetLateralFriction", math.sqrt),
    "restitution": BulletProperty("b3ChangeDynamicsInfoSetRestitution", math.sqrt),
}

RADIUS_WITHOUT_PARTS = 1.0
"""A body that collides with nothing still needs a length, in metres, by which `sleep` judges its turning."""


def set_link_properties(client: int, uid: int, link: int, parameters: Parameters, index: int) -> None:
    """Give a link, or a rigid body, the values that body `index` has."""
    command = Command(client, "b3InitChangeDynamicsInfo")
    for name, entry in BODY_PROPERTIES.items():
        if entry.setter is not None:
            command.set(entry.setter, uid, link, entry.to_bullet(parameters[name][index]))
    # By default Bullet solves contacts that are still some way off, which slows a body before it can bounce:
    # https://github.com/bulletphysics/bullet3/issues/3094
    command.set("b3ChangeDynamicsInfoSetContactProcessingThreshold", uid, link, CONTACT_MARGIN)
    command.submit()


def update_record(body: np.void, topology: BulletTopology, parameters: Parameters, index: int) -> None:
    """Copy the properties of body `index` into its record, with the extent and the inertia that follow from them."""
    for name in BODY_PROPERTIES.keys() & BODY.dtype.names:
        body[name] = parameters[name][index]

    solid = topology.world.bodies[index]
    if body["is_primitive"]:
        (part,) = shapes.collision_parts(solid, parameters["size"][index].tolist())
        body["half_size"] = part_half_size(part)
        if not solid.fixed:
            body["inertia"] = [body["mass"] * moment for moment in primitive_moments(part.kind, part.size)]
    elif not solid.fixed:
        body["inertia"] = body["mass"] * topology.compound_moments[index]


def create_shapes(client: int, body: np.void, topology: BulletTopology, parameters: Parameters, index: int) -> None:
    """Give Bullet the collision shapes of body `index`, at its present size, and note their bounds in its record."""
    solid = topology.world.bodies[index]
    if solid.kind == "plane":
        body["first_shape"] = shapes.create_plane(client)
        shapes.create_shape(client, shapes.SLAB)
        body["bounding_radius"] = math.inf
        return
    parts = shapes.collision_parts(solid, parameters["size"][index].tolist())
    numbers = [shapes.create_shape(client, part) for part in parts]
    body["first_shape"] = min(numbers, default=NO_SHAPE)
    body["bounding_radius"] = max(map(part_reach, parts), default=RADIUS_WITHOUT_PARTS)
    body["half_thickness"] = min((min(part_half_size(part)) for part in parts), default=math.inf)
