"""Create Bullet's bodies.

A free body of one piece is a rigid body, and so is each piece of a fixed one. Anything else is a tree with a link for
each piece, since Bullet solves the contacts of a compound shape in an order that depends on the rest of the world.
"""

import ctypes
import functools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from butfor.arrays import Floats
from butfor.sim.engines.pybullet.native import Command, call
from butfor.sim.engines.pybullet.rest import SLEEP
from butfor.sim.engines.pybullet.shapes import xyzw
from butfor.sim.engines.pybullet.tables import CONTACT_MARGIN

JOINT_TYPES = {"hinge": 0, "slider": 1, "fixed": 4}
GIVEN_INERTIA, SELF_COLLISION = 2, 8
VELOCITY_CONTROL = 0

MARK = 0.123456789
"""A number to look for in a client's memory, whose layout is thus never assumed."""

Numbers = Sequence[float]
ORIGIN, UNTURNED = (0.0, 0.0, 0.0), (1.0, 0.0, 0.0, 0.0)


@dataclass(frozen=True)
class Segment:
    """A base or a link. `position` and `orientation` place its frame in that of the segment numbered `parent`.

    Its centre of mass is at `centre` and its joint turns about its origin. A base's parent is the world.
    """

    shape: int = -1
    mass: float = 0.0
    inertia: Numbers = ORIGIN
    centre: Numbers = ORIGIN
    axes: Numbers = UNTURNED
    position: Numbers = ORIGIN
    orientation: Numbers = UNTURNED
    parent: int = 0
    kind: str = "fixed"
    direction: Numbers = (0.0, 0.0, 1.0)


def _frames(segment: Segment) -> tuple[Numbers, ...]:
    return segment.position, xyzw(segment.orientation), segment.centre, xyzw(segment.axes)


def _add_link(command: Command, link: Segment) -> None:
    joint = link.parent, JOINT_TYPES[link.kind], link.direction
    command.set("b3CreateMultiBodyLink", link.mass, float(link.shape), -1.0, *_frames(link), *joint)


def _doubles(command: Command, start: int, count: int) -> Floats:
    return np.ctypeslib.as_array((ctypes.c_double * count).from_address((command.handle.value or 0) + 8 * start))


@functools.cache
def _inertia_offset(client: int) -> int:
    """Where the command keeps the inertias, which it fills with the masses and has no setter for.

    Changing a rigid body's inertia afterwards would come one step late.
    """
    command = Command(client, "b3CreateMultiBodyCommandInit")
    _add_link(command, Segment(mass=MARK))
    marked = _doubles(command, 0, 2048) == MARK
    return int(np.flatnonzero(marked[:-2] & marked[1:-1] & marked[2:])[0])


def create_unit(client: int, segments: Sequence[Segment], rigid: bool, self_collision: bool = False) -> int:
    """Create a body from segments in depth-first order, without Bullet's damping, speed limit and joint brakes."""
    offset, base = _inertia_offset(client), segments[0]
    command = Command(client, "b3CreateMultiBodyCommandInit")
    command.set("b3CreateMultiBodyBase", base.mass, base.shape, -1, *_frames(base))
    for link in segments[1:]:
        _add_link(command, link)
    _doubles(command, offset, 3 * len(segments))[:] = [moment for link in segments for moment in link.inertia]
    if rigid:
        command.set("b3CreateMultiBodyUseMaximalCoordinates")
    command.set("b3CreateMultiBodySetFlags", GIVEN_INERTIA | SELF_COLLISION * self_collision)
    uid = command.submit("b3GetStatusBodyIndex")
    command = Command(client, "b3InitChangeDynamicsInfo")
    command.set("b3ChangeDynamicsInfoSetLinearDamping", uid, 0.0).set("b3ChangeDynamicsInfoSetAngularDamping", uid, 0.0)
    if rigid and not base.mass:
        command.set("b3ChangeDynamicsInfoSetActivationState", uid, SLEEP)
    command.set("b3ChangeDynamicsInfoSetMaxJointVelocity", uid, 1e100).submit()
    if freedoms := sum(link.kind != "fixed" for link in segments):
        command = Command(client, "b3JointControlCommandInit2", uid, VELOCITY_CONTROL)
        for freedom in range(6, 6 + freedoms):
            command.set("b3JointControlSetDesiredVelocity", freedom, 0.0)
            command.set("b3JointControlSetMaximumForce", freedom, 0.0)
        command.submit()
    return uid


@functools.cache
def state_reply(client: int) -> tuple[int, ...]:
    """The addresses at which Bullet writes the parts of `STATE_REPLY`. Finding them leaves a body in the world.

    The client would copy the whole 30 kB for each body and step. The original lies between its command and that copy.
    """
    uid = create_unit(client, [Segment()], rigid=True)
    Command(client, "b3CreatePoseCommandInit", uid).set("b3CreatePoseCommandSetBasePosition", MARK, 0.0, 0.0).submit()
    command, copies = Command(client, "b3RequestActualStateCommandInit", uid), np.zeros((4, 1), np.int64)
    call("b3GetStatusActualState2", command.answer(), *[None] * 5, *copies[:2], None, None, None, *copies[2:])
    count = (int(copies[0, 0]) - (command.handle.value or 0)) // 8
    shift = 8 * (count - np.flatnonzero(_doubles(command, 0, count) == MARK)[-1])
    return tuple((copies[:, 0] - shift).tolist())


def set_filter(client: int, uid: int, link: int, group: int, mask: int) -> None:
    Command(client, "b3CollisionFilterCommandInit").set(
        "b3SetCollisionFilterGroupMask", uid, link, group, mask
    ).submit()


def set_surface(client: int, uid: int, link: int, friction: float, restitution: float) -> None:
    """Bullet multiplies two bodies' values, so each gets the square root of its own."""
    command = Command(client, "b3InitChangeDynamicsInfo")
    command.set("b3ChangeDynamicsInfoSetLateralFriction", uid, link, float(np.sqrt(friction)))
    command.set("b3ChangeDynamicsInfoSetRestitution", uid, link, float(np.sqrt(restitution)))
    command.set("b3ChangeDynamicsInfoSetContactProcessingThreshold", uid, link, CONTACT_MARGIN).submit()
