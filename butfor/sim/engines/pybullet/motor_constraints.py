"""Create the rotors, gears and limits that `motors` works with, in an order that no bystander can change.

Bullet sorts its constraints by island with a sort that is not stable, and the order changes the last bits of the
motion. Gears to one bank of rotors put all of them in one island. The sort is then a known shuffle, undone in advance.
"""

import math
from typing import Any

import numpy as np

from butfor.sim.engines.pybullet.bullet_bodies import Segment, create_unit, set_filter
from butfor.sim.engines.pybullet.native import Command

LIMIT_INSET = 1e-6
"""Bullet holds a joint only once it is at or past a limit, so its limits lie this far inside the true ones."""

GEAR = np.zeros(1, [("names", "S2048"), ("type", "i4"), ("rest", "V1024")])
"""Bullet's `b3JointInfo`, of which a gear uses only the type."""
GEAR["type"] = 6


def create_rotors(client: int, count: int) -> int:
    uid = create_unit(client, [Segment(), *[Segment(mass=1.0, inertia=(1.0, 1.0, 1.0), kind="hinge")] * count], False)
    for link in range(-1, count):
        set_filter(client, uid, link, 0, 0)
    return uid


def shuffled(items: list[int]) -> list[int]:
    """What Bullet's quicksort makes of items that are all equal."""
    if len(items) < 2:
        return items
    items, half = items[::-1], len(items) // 2
    return shuffled(items[:half]) + items[half:-half] + shuffled(items[-half:])


def _set_limits(client: int, child: Any, lower: float, upper: float) -> None:
    uid, link, command = int(child["uid"]), int(child["link"]), Command(client, "b3InitChangeDynamicsInfo")
    command.set("b3ChangeDynamicsInfoSetJointLimit", uid, link, lower, upper)
    command.set("b3ChangeDynamicsInfoSetJointLimitForce", uid, link, 1e20).submit()


def _geared(joints: Any) -> list[Any]:
    return [joints[index] for index in np.flatnonzero(joints["live"] & (joints["rotor"] >= 0))]


def disconnect(client: int, bodies: Any, joints: Any) -> None:
    for joint in _geared(joints):
        Command(client, "b3InitRemoveUserConstraintCommand", int(joint["gear"])).submit()
        _set_limits(client, bodies[joint["child"]], 1.0, -1.0)


def connect(client: int, rotors: int, bodies: Any, joints: Any) -> None:
    """Give each live joint its gear and limits. Bullet's list already holds an idle motor for each, and each rotor."""
    geared = _geared(joints)
    limited = [joint for joint in geared if joint["lower"] > -math.inf or joint["upper"] < math.inf]
    wanted = [(joint, False) for joint in geared] + [(joint, True) for joint in limited]
    idle = len(geared) + int((joints["rotor"] >= 0).sum())
    places = [place for place in shuffled(list(range(idle + len(wanted)))) if place >= idle]
    for rank in np.argsort(places):
        joint, is_limit = wanted[rank]
        child = bodies[joint["child"]]
        if is_limit:
            lower, upper = float(joint["lower"]), float(joint["upper"])
            inset = min(LIMIT_INSET, (upper - lower) / 4)
            _set_limits(client, child, lower + inset, upper - inset)
            continue
        ends = int(child["uid"]), int(child["link"]), rotors, int(joint["rotor"])
        gear = Command(client, "b3InitCreateUserConstraintCommand", *ends, GEAR).submit(
            "b3GetStatusUserConstraintUniqueId"
        )
        command = Command(client, "b3InitChangeUserConstraintCommand", gear)
        command.set("b3InitChangeUserConstraintSetGearRatio", -1.0).set(
            "b3InitChangeUserConstraintSetMaxForce", 0.0
        ).submit()
        joint["gear"], joint["gear_force"] = gear, 0.0
