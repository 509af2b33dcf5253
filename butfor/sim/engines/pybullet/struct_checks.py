"""Refuse a PyBullet whose structs are not laid out as the engine reads and writes them.

Compiled code uses the numbers in these structs as indices and checks no bounds, so another layout could crash it before
the engine's self-check had an answer to compare. These checks call Bullet from Python alone.
"""

import ctypes
import functools
import math

import numpy as np

from butfor.model.world import Part
from butfor.sim.engines.pybullet import settings
from butfor.sim.engines.pybullet.bullet_bodies import BulletLink, create_rigid_body
from butfor.sim.engines.pybullet.c_interface import PYBULLET, Command, call, give_back_client, take_client
from butfor.sim.engines.pybullet.client_memory import find_state_reply
from butfor.sim.engines.pybullet.motor_constraints import create_gear_constraint, create_rotors
from butfor.sim.engines.pybullet.shapes import create_shape
from butfor.sim.engines.pybullet.world_records import BASE_LINK, CONTACT_POINT, CONTACTS, RecordArray

CORNERS_OF_A_FACE = 4


@functools.cache
def require_known_structs() -> None:
    """Raise `RunError`, with advice, if a struct is laid out differently. A process that passes is not tried again."""
    client = take_client()
    try:
        find_state_reply(client)
        settings.reset_simulation(client, step=0.01, residual_threshold=0.0)
        _check_contact_points(client)
        _check_joint_info(client)
    finally:
        give_back_client(client)


def _check_contact_points(client: int) -> None:
    """Rest a cube of 1 m on another, and expect its weight to be borne at its four lower corners."""
    gravity = 10.0
    mass = 3.0
    depth = 1e-3
    settings.set_gravity(client, (0.0, 0.0, -gravity), restitution_threshold=0.0, split_depth=0.0)
    table = BulletLink(shape=create_shape(client, Part("box", (2.0, 2.0, 1.0))), position=(0.0, 0.0, -0.5))
    cube = BulletLink(
        shape=create_shape(client, Part("box", (1.0, 1.0, 1.0))),
        position=(0.0, 0.0, 0.5 - depth),
        mass=mass,
        inertia=(mass / 6, mass / 6, mass / 6),
    )
    uids = {create_rigid_body(client, table), create_rigid_body(client, cube)}
    Command(client, "b3InitStepSimulationCommand").submit()

    points = _contact_points(client, expected_count=CORNERS_OF_A_FACE)
    as_expected = math.isclose(points["normal_force"].sum(), mass * gravity, rel_tol=1e-3) and all(
        {point["first_uid"], point["second_uid"]} == uids
        and point["first_link"] == point["second_link"] == BASE_LINK
        and np.allclose(abs(point["on_first"]), (0.5, 0.5, 0.0), atol=2 * depth)
        and np.allclose(point["on_first"] - point["on_second"], -depth * point["normal"])
        and math.isclose(point["distance"], -depth, rel_tol=1e-3)
        for point in points
    )
    if not as_expected:
        raise PYBULLET.refusal("its struct b3ContactPointData is laid out differently")


def _contact_points(client: int, *, expected_count: int) -> RecordArray:
    Command(client, "b3InitRequestContactPointInformation").submit()
    # The spare records take what a larger struct would write past the end of the first.
    with_room_to_spare = np.zeros(16, CONTACTS.dtype)
    call("b3GetContactPointInformation", ctypes.c_void_p(client), with_room_to_spare)
    contacts = with_room_to_spare[0]
    if contacts["count"] != expected_count or with_room_to_spare[1:].view(np.uint8).any():
        raise PYBULLET.refusal("its struct b3ContactInformation is laid out differently")
    data = ctypes.string_at(int(contacts["points"]), expected_count * CONTACT_POINT.dtype.itemsize)
    return np.frombuffer(data, CONTACT_POINT.dtype)


def _check_joint_info(client: int) -> None:
    """Bullet creates no constraint if it looks elsewhere for the type, since it finds zero there."""
    uid = create_rotors(client, 2)
    if create_gear_constraint(client, uid=uid, link=0, rotors_uid=uid, rotor=1) < 0:
        raise PYBULLET.refusal("its struct b3JointInfo is laid out differently")
