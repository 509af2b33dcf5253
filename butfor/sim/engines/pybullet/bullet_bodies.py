"""Create and remove Bullet's rigid bodies and multibodies."""

from collections.abc import Sequence
from typing import NamedTuple

from butfor.compiled.vectors import IDENTITY, ZERO
from butfor.model.world import JointKind
from butfor.sim.engines.pybullet.c_interface import Command
from butfor.sim.engines.pybullet.client_memory import doubles_at, inertias_offset
from butfor.sim.engines.pybullet.shapes import xyzw
from butfor.sim.engines.pybullet.world_records import BASE_DOFS, NO_SHAPE

# Bullet's own constants.
JOINT_TYPES = {"hinge": 0, "slider": 1, "fixed": 4}
URDF_USE_INERTIA_FROM_FILE = 2
URDF_USE_SELF_COLLISION = 8
CONTROL_MODE_VELOCITY = 0
ACTIVATION_STATE_DISABLE_SLEEPING = 2
ACTIVATION_STATE_SLEEP = 8

UNLIMITED_VELOCITY = 1e100


class BulletLink(NamedTuple):
    """A rigid body, or the base or a link of a multibody. Its joint acts at the origin of its frame."""

    shape: int = NO_SHAPE
    mass: float = 0.0
    """A rigid body or a base without mass is static."""
    inertia: Sequence[float] = ZERO
    centre_of_mass: Sequence[float] = ZERO
    principal_axes: Sequence[float] = IDENTITY
    parent: int = 0
    """The parent's place in the list of links, which starts with the base."""
    position: Sequence[float] = ZERO
    """The origin of its frame in its parent's frame, or in the world for a base."""
    orientation: Sequence[float] = IDENTITY
    joint_kind: JointKind = "fixed"
    joint_axis: Sequence[float] = (0.0, 0.0, 1.0)


def create_rigid_body(client: int, body: BulletLink) -> int:
    """Create a body in maximal coordinates, and return its uid."""
    command = _begin_creation(client, [body])
    command.set("b3CreateMultiBodyUseMaximalCoordinates")
    command.set("b3CreateMultiBodySetFlags", URDF_USE_INERTIA_FROM_FILE)
    uid = command.submit_and_read("b3GetStatusBodyIndex")

    command = _begin_undamping(client, uid)
    if body.mass == 0:
        # Bullet looks for no contacts between two bodies that both sleep.
        command.set("b3ChangeDynamicsInfoSetActivationState", uid, ACTIVATION_STATE_SLEEP)
    command.submit()
    return uid


def create_multibody(client: int, links: Sequence[BulletLink], *, self_collision: bool) -> int:
    """Create a multibody from its base and links in depth-first order, and return its uid."""
    flags = URDF_USE_INERTIA_FROM_FILE
    if self_collision:
        flags |= URDF_USE_SELF_COLLISION
    command = _begin_creation(client, links)
    command.set("b3CreateMultiBodySetFlags", flags)
    uid = command.submit_and_read("b3GetStatusBodyIndex")

    _begin_undamping(client, uid).submit()
    _release_default_motors(client, uid, dof_count=sum(link.joint_kind != "fixed" for link in links))
    return uid


def remove_bullet_body(client: int, uid: int) -> None:
    Command(client, "b3InitRemoveBodyCommand", uid).submit()


def set_collision_filter(client: int, uid: int, link: int, *, group: int, mask: int) -> None:
    command = Command(client, "b3CollisionFilterCommandInit")
    command.set("b3SetCollisionFilterGroupMask", uid, link, group, mask)
    command.submit()


def _frames(link: BulletLink) -> tuple[Sequence[float], ...]:
    """A link's own frame and its inertial frame, as Bullet's functions take them."""
    return link.position, xyzw(link.orientation), link.centre_of_mass, xyzw(link.principal_axes)


def _begin_creation(client: int, links: Sequence[BulletLink]) -> Command:
    # The first look for the offset uses the client's one command, so it comes before this one is begun.
    offset = inertias_offset(client)
    visual_shape = NO_SHAPE
    base, *others = links
    command = Command(client, "b3CreateMultiBodyCommandInit")
    command.set("b3CreateMultiBodyBase", base.mass, base.shape, visual_shape, *_frames(base))
    for link in others:
        # Unlike the base's, a link's shape numbers are declared as doubles.
        shapes = (float(link.shape), float(visual_shape))
        joint = (link.parent, JOINT_TYPES[link.joint_kind], link.joint_axis)
        command.set("b3CreateMultiBodyLink", link.mass, *shapes, *_frames(link), *joint)
    moments = [moment for link in links for moment in link.inertia]
    doubles_at(command.address + offset, len(moments))[:] = moments
    return command


def _begin_undamping(client: int, uid: int) -> Command:
    """Bullet damps every body, and clamps a multibody's velocities to 100, unless it is told not to.

    https://github.com/bulletphysics/bullet3/issues/1890
    """
    command = Command(client, "b3InitChangeDynamicsInfo")
    command.set("b3ChangeDynamicsInfoSetLinearDamping", uid, 0.0)
    command.set("b3ChangeDynamicsInfoSetAngularDamping", uid, 0.0)
    return command.set("b3ChangeDynamicsInfoSetMaxJointVelocity", uid, UNLIMITED_VELOCITY)


def _release_default_motors(client: int, uid: int, *, dof_count: int) -> None:
    """Bullet gives each hinge and slider a motor that holds it still. It cannot be removed, so it gets no force."""
    if dof_count == 0:
        return
    command = Command(client, "b3JointControlCommandInit2", uid, CONTROL_MODE_VELOCITY)
    for dof in range(BASE_DOFS, BASE_DOFS + dof_count):
        command.set("b3JointControlSetDesiredVelocity", dof, 0.0)
        command.set("b3JointControlSetMaximumForce", dof, 0.0)
    command.submit()
