"""Find the places in a client's memory that the C interface gives no quick access to.

No offset is assumed. Each is found by giving Bullet a marked number and looking for where it turns up.
"""

import ctypes
import functools
from typing import NamedTuple

import numpy as np

from butfor.arrays import Floats
from butfor.compiled.vectors import ZERO
from butfor.sim.engines.pybullet.c_interface import PYBULLET, Command, call
from butfor.sim.engines.pybullet.world_records import BASE_COORDINATES, BASE_DOFS, NO_SHAPE

MARK = 0.123456789

ANY_FRAMES = (ZERO, (0.0, 0.0, 0.0, 1.0)) * 2
"""A position and an x-y-z-w quaternion for a link's own frame, and again for its inertial frame."""

DOUBLE_SIZE = ctypes.sizeof(ctypes.c_double)

DOUBLES_BEFORE_INERTIAS = 2048
"""The inertias are looked for within this many doubles of the start of the command."""

MOST_BYTES_TO_COPY = 2**26
"""A client's copy of a reply that lies further from its command than this cannot be in the same block of memory."""


class StateReply(NamedTuple):
    """The addresses at which Bullet writes the state of the Bullet body that was last asked about."""

    base_pose: int
    base_velocity: int
    joint_angles: int
    joint_velocities: int
    link_poses: int
    link_velocities: int


def doubles_at(address: int, count: int) -> Floats:
    """A view of memory, which may be written to."""
    return np.ctypeslib.as_array((ctypes.c_double * count).from_address(address))


@functools.cache
def inertias_offset(client: int) -> int:
    """The offset, in bytes, of the links' moments of inertia in the command that creates a Bullet body.

    Bullet fills all three moments with the link's mass, and has no setter for them. Changing them after creation will
    not do, since a rigid body's new inertia takes effect one step late.
    """
    command = Command(client, "b3CreateMultiBodyCommandInit")
    shapes = (float(NO_SHAPE), float(NO_SHAPE))
    parent = 0
    joint_type = 0
    joint_axis = ZERO
    command.set("b3CreateMultiBodyLink", MARK, *shapes, *ANY_FRAMES, parent, joint_type, joint_axis)
    marked = doubles_at(command.address, DOUBLES_BEFORE_INERTIAS) == MARK
    starts_of_three = np.flatnonzero(marked[:-2] & marked[1:-1] & marked[2:])
    if len(starts_of_three) == 0:
        raise PYBULLET.refusal("its command to create a body is laid out differently")
    return DOUBLE_SIZE * int(starts_of_three[0])


@functools.cache
def find_state_reply(client: int) -> StateReply:
    """Where Bullet's server writes a Bullet body's state. Finding out leaves a body in the client's world.

    The official getter first copies the whole 30 kB reply, which is too slow for each body and step. The original lies
    between the client's command and that copy.
    """
    mass = 1.0
    command = Command(client, "b3CreateMultiBodyCommandInit")
    command.set("b3CreateMultiBodyBase", mass, NO_SHAPE, NO_SHAPE, *ANY_FRAMES)
    uid = command.set("b3CreateMultiBodyUseMaximalCoordinates").submit_and_read("b3GetStatusBodyIndex")
    Command(client, "b3CreatePoseCommandInit", uid).set("b3CreatePoseCommandSetBasePosition", MARK, 0.0, 0.0).submit()
    command = Command(client, "b3RequestActualStateCommandInit", uid)
    copy = _copied_reply(command.submit())

    bytes_to_copy = copy.base_pose - command.address
    if 0 < bytes_to_copy < MOST_BYTES_TO_COPY:
        marks = np.flatnonzero(doubles_at(command.address, bytes_to_copy // DOUBLE_SIZE) == MARK)
        if len(marks):
            original_base_pose = command.address + DOUBLE_SIZE * int(marks[-1])
            shift = original_base_pose - copy.base_pose
            return StateReply(*(address + shift for address in copy))
    raise PYBULLET.refusal("its reply about a body's state is laid out differently")


def _copied_reply(status: ctypes.c_void_p) -> StateReply:
    """The addresses in the client's copy, from the official getter."""
    coordinates = np.zeros(1, np.int64)
    velocities = np.zeros(1, np.int64)
    link_poses = np.zeros(1, np.int64)
    link_velocities = np.zeros(1, np.int64)
    outputs = {
        "bodyUniqueId": None,
        "numLinks": None,
        "numDegreeOfFreedomQ": None,
        "numDegreeOfFreedomU": None,
        "rootLocalInertialFrame": None,
        "actualStateQ": coordinates,
        "actualStateQdot": velocities,
        "jointReactionForces": None,
        "linkLocalInertialFrames": None,
        "jointMotorForces": None,
        "linkStates": link_poses,
        "linkWorldVelocities": link_velocities,
    }
    call("b3GetStatusActualState2", status, *outputs.values())
    return StateReply(
        base_pose=coordinates.item(),
        base_velocity=velocities.item(),
        joint_angles=coordinates.item() + DOUBLE_SIZE * BASE_COORDINATES,
        joint_velocities=velocities.item() + DOUBLE_SIZE * BASE_DOFS,
        link_poses=link_poses.item(),
        link_velocities=link_velocities.item(),
    )
