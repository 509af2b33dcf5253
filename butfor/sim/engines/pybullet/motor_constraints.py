"""Create the joints' motor constraints and limits, in an order that no bystander can change.

A motor constraint is a gear constraint between a joint and its rotor; `motors` says why. All the rotors are links of
one multibody, so all the constraints are in one of Bullet's islands.

Bullet sorts its constraints by island with a quicksort that is not stable, and the order in which they are solved
changes the last bits of the motion. With one island the sort is a known permutation, which is undone in advance.
"""

import math
from typing import Literal, NamedTuple

import numpy as np

from butfor.sim.engines.motors import UNLIMITED_FORCE
from butfor.sim.engines.pybullet.bullet_bodies import BulletLink, create_multibody, set_collision_filter
from butfor.sim.engines.pybullet.c_interface import Command
from butfor.sim.engines.pybullet.world_records import BASE_LINK, NO_ROTOR, RecordArray

LIMIT_INSET = 1e-6
"""Bullet holds a joint only once it is at or past a limit, so its limits lie this far inside the true ones."""

SAME_VELOCITY = -1.0
"""The gear ratio at which two joints move alike. Bullet's gears, like real ones, reverse the direction."""

GEAR_TYPE = 6

JOINT_INFO = np.dtype([("link_name", "S1024"), ("joint_name", "S1024"), ("joint_type", "i4"), ("unused", "V1024")])
"""Bullet's `b3JointInfo`, with room to spare. A gear constraint needs only its type."""


class JointConstraint(NamedTuple):
    joint: int
    kind: Literal["motor", "limit"]


def create_rotors(client: int, count: int) -> int:
    """Create a static base with `count` hinged links that collide with nothing, and return its uid."""
    base = BulletLink()
    rotor = BulletLink(mass=1.0, inertia=(1.0, 1.0, 1.0), joint_kind="hinge")
    uid = create_multibody(client, [base] + [rotor] * count, self_collision=False)
    for link in range(BASE_LINK, count):
        set_collision_filter(client, uid, link, group=0, mask=0)
    return uid


def create_gear_constraint(client: int, *, uid: int, link: int, rotors_uid: int, rotor: int) -> int:
    """Couple a link's joint to a rotor, and return Bullet's number for the constraint, which is negative on failure."""
    info = np.zeros(1, JOINT_INFO)
    info["joint_type"] = GEAR_TYPE
    command = Command(client, "b3InitCreateUserConstraintCommand", uid, link, rotors_uid, rotor, info)
    return command.submit_and_read("b3GetStatusUserConstraintUniqueId")


def add_constraints(client: int, rotors_uid: int, bodies: RecordArray, joints: RecordArray) -> None:
    """Give each hinge and slider that holds its motor constraint, with no force yet, and its limits."""
    for constraint in _in_creation_order(joints):
        joint = joints[constraint.joint]
        child = bodies[joint["child"]]
        if constraint.kind == "motor":
            _add_motor_constraint(client, rotors_uid, joint, child)
        else:
            lower = float(joint["lower"])
            upper = float(joint["upper"])
            inset = min(LIMIT_INSET, (upper - lower) / 4)
            _set_limits(client, child, lower=lower + inset, upper=upper - inset)


def remove_constraints(client: int, bodies: RecordArray, joints: RecordArray) -> None:
    """Undo `add_constraints`."""
    for index in _movable_joints(joints):
        joint = joints[index]
        Command(client, "b3InitRemoveUserConstraintCommand", int(joint["motor_constraint"])).submit()
        # Bullet removes a limit constraint whose range is empty.
        _set_limits(client, bodies[joint["child"]], lower=1.0, upper=-1.0)


def quicksort_of_equals(items: list[int]) -> list[int]:
    """The order in which Bullet's quicksort leaves items that all compare equal.

    Its partition swaps every pair from the two ends inwards. It then sorts each half, without an odd middle item.
    """
    if len(items) < 2:
        return items
    swapped = items[::-1]
    half = len(items) // 2
    return quicksort_of_equals(swapped[:half]) + swapped[half:-half] + quicksort_of_equals(swapped[-half:])


def _movable_joints(joints: RecordArray) -> list[int]:
    """The hinges and sliders that hold."""
    return np.flatnonzero(joints["holding"] & (joints["rotor"] != NO_ROTOR)).tolist()


def _in_creation_order(joints: RecordArray) -> list[JointConstraint]:
    """The constraints, in the order that Bullet's sort turns into all the motors and then all the limits."""
    movable = _movable_joints(joints)
    if not movable:
        return []
    limited = [index for index in movable if joints["lower"][index] > -math.inf or joints["upper"][index] < math.inf]
    solving_order = [JointConstraint(index, "motor") for index in movable]
    solving_order += [JointConstraint(index, "limit") for index in limited]

    # Bullet's list already starts with the idle default motors of these joints and of all the rotors.
    idle_count = len(movable) + int(np.count_nonzero(joints["rotor"] != NO_ROTOR))
    sorted_places = quicksort_of_equals(list(range(idle_count + len(solving_order))))
    own_places = [place for place in sorted_places if place >= idle_count]
    return [solving_order[rank] for rank in np.argsort(own_places)]


def _add_motor_constraint(client: int, rotors_uid: int, joint: np.void, child: np.void) -> None:
    constraint = create_gear_constraint(
        client, uid=int(child["uid"]), link=int(child["link"]), rotors_uid=rotors_uid, rotor=int(joint["rotor"])
    )
    command = Command(client, "b3InitChangeUserConstraintCommand", constraint)
    command.set("b3InitChangeUserConstraintSetGearRatio", SAME_VELOCITY)
    command.set("b3InitChangeUserConstraintSetMaxForce", 0.0)
    command.submit()
    joint["motor_constraint"] = constraint
    joint["motor_force_limit"] = 0.0


def _set_limits(client: int, child: np.void, *, lower: float, upper: float) -> None:
    uid = int(child["uid"])
    link = int(child["link"])
    command = Command(client, "b3InitChangeDynamicsInfo")
    command.set("b3ChangeDynamicsInfoSetJointLimit", uid, link, lower, upper)
    command.set("b3ChangeDynamicsInfoSetJointLimitForce", uid, link, UNLIMITED_FORCE)
    command.submit()
