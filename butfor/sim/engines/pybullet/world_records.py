"""The records that Python and compiled code share. Each world has one `BulletWorldRecord`, which points to the rest.

Compiled code reads a field as an attribute. Python sees the same memory as NumPy structured arrays.
"""

from collections.abc import Callable
from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from butfor.compiled.kernels import routine
from butfor.compiled.structs import pointer_to
from butfor.compiled.vectors import Quaternion, Vector, add
from butfor.sim.engines.records import Byte, CArray, Int32, struct_of

RecordArray = NDArray[np.void]
Int16 = Annotated[int, "i2"]

NO_JOINT = -1
NO_ROTOR = -1
NO_SHAPE = -1

BASE_LINK = -1
"""Bullet's link index for a rigid body, and for the base of a multibody."""

BASE_COORDINATES = 7
"""A Bullet body's generalised coordinates start with its base's position and quaternion. Its joints' follow."""

BASE_DOFS = 6
"""Its degrees of freedom start with its base's linear and angular velocity."""

MOST_COORDINATES = 128
"""The room in Bullet's commands."""

MOST_LINKS = MOST_COORDINATES - BASE_COORDINATES - 1

LINK_SLOTS = MOST_LINKS + 1
"""The length of a row of `body_of_link`, which has the base first."""

CORRECTION_LOADS = ("correction_force", "correction_torque", "coriolis_force", "coriolis_torque")
"""The fields of a body's record by which one step makes up for the step before."""


class StateRecord:
    """A row of the engine's `state`. All of it is in the world frame, at the centre of mass."""

    position: Vector
    orientation: Quaternion
    velocity: Vector
    angular_velocity: Vector


class JointStateRecord:
    """A row of the engine's `joint_state`. A slider's angle is in metres."""

    angle: float
    velocity: float


class PartRecord:
    """One convex part of a body, in the body's frame."""

    is_box: bool
    has_axis: bool
    """It is a cylinder or a capsule, whose axis is its z."""
    position: Vector
    orientation: Quaternion
    half_size: Vector
    """Only for the parts of compounds and planes. A primitive's size varies, so it is in the body's record."""


class BodyRecord:
    """One of the scene's bodies, in one world."""

    # Its kind, which never changes.
    fixed: bool
    is_primitive: bool
    is_sphere: bool
    is_plane: bool
    assembly: int
    """The first body of its robot, or `NO_ASSEMBLY`."""
    first_part: int
    part_count: int
    principal_axes: Quaternion
    """The orientation of its axes of inertia, in its own frame."""

    # Its properties, and what follows from them. See `body_properties`.
    solid: bool
    """Whether it is present."""
    mass: float
    friction: float
    restitution: float
    inertia: Vector
    """The principal moments, in kg m²."""
    half_size: Vector
    bounding_radius: float
    half_thickness: float
    """Half the least width of its thinnest part."""
    first_shape: int
    """Bullet's number for the collision shape of its first part. Those of the other parts follow."""

    # Where it is in Bullet. A fixed body, which is a rigid body for each part, has no `uid` or `link`.
    is_rigid_body: bool
    uid: int
    link: int
    root: int
    """The first body of its multibody, itself if it is a rigid body, or `NO_BODY` while it is absent."""
    next_in_multibody: int
    """The next body in depth-first order, or `NO_BODY`."""
    joint: int
    """The joint that holds it, or `NO_JOINT`."""
    parent: int
    """The body that this joint holds it to, or `NO_BODY`."""

    # Loads, in the world frame, at the centre of mass.
    force: Vector
    torque: Vector
    correction_force: Vector
    """What `corrections` adds to the caller's load in the next step."""
    correction_torque: Vector
    coriolis_force: Vector
    """What `coriolis` adds. It mends how Bullet integrates, and is no push from outside."""
    coriolis_torque: Vector

    # Contacts and sleep.
    in_contact: bool
    island: int
    """The first body of its island."""
    asleep: bool
    settled: bool
    """It has been still for long enough to sleep, once the rest of its island has too."""
    still_steps: int
    sampled_velocity: Vector
    """Its velocity when `sleep` last looked at whether it was gaining any."""
    sampled_angular_velocity: Vector
    gain: Vector
    """By how much its velocity had changed then, since the look before."""
    angular_gain: Vector
    waking_force: Vector
    """The load that last woke it."""
    waking_torque: Vector

    # True of a whole island, and kept in its first body.
    unsettled: bool
    energy_loss: float
    energy_gain: float
    impulse_scale: float
    """The factor by which `energy` weakened the island's contact impulses in the last step."""

    # Marks that `changes` sets for the compiled function that it calls next.
    edited: bool
    moved: bool

    # Intermediate results of `coriolis`.
    bias_angular_velocity: Vector
    bias_acceleration: Vector
    bias_angular_acceleration: Vector


class JointRecord:
    """One of the scene's joints, in one world."""

    # Its wiring, which never changes.
    parent: int
    child: int
    is_hinge: bool
    rotor: int
    """The link of the rotor multibody that serves as its motor. A weld has `NO_ROTOR`."""

    # The engine's parameters of these names.
    anchor: Vector
    axis: Vector
    lower: float
    upper: float
    target: float
    stiffness: float
    speed: float
    damping: float
    strength: float

    # Its place in its two bodies, at angle zero.
    anchor_in_parent: Vector
    child_orientation_in_parent: Quaternion
    anchor_to_child: Vector
    """From the anchor to the child's centre of mass, in the child's frame."""
    axis_in_child: Vector

    # What Bullet has been told. See `motors`.
    holding: bool
    """It is attached, and both its bodies are present."""
    dof: int
    """Its number among the hinges and sliders of its multibody."""
    motor_constraint: int
    motor_force_limit: float
    rotor_inertia: float
    rotor_velocity: float
    """What the rotor was given before the last step."""

    previous_velocity: float


class BulletPose:
    """Bullet's pose of a base or link: its centre of mass, and the quaternion of its principal axes."""

    position: Vector
    x: float
    y: float
    z: float
    w: float


class BulletVelocity:
    """Bullet's velocity of a base or link, in the world frame."""

    linear: Vector
    angular: Vector


class BulletContactPoint:
    """Bullet's `b3ContactPointData`. The normal points from the second body to the first."""

    flags: Int32
    first_uid: Int32
    second_uid: Int32
    first_link: Int32
    second_link: Int32
    on_first: Vector
    on_second: Vector
    normal: Vector
    distance: float
    normal_force: float
    first_friction_force: float
    second_friction_force: float
    first_friction_direction: Vector
    second_friction_direction: Vector


class BulletContacts:
    """Bullet's `b3ContactInformation`. It is overwritten by the next query for contacts or distances."""

    count: Int32
    points: CArray[BulletContactPoint]


class BulletWorldRecord:
    """One world. Fields named `previous_...` are from before the last step, or before the change in hand."""

    client: int
    step: float
    gravity: Vector
    restitution_threshold: float
    """Slower impacts, in m/s, do not bounce."""
    iterations: int
    """The number that Bullet's solver has been given, or zero."""
    has_stepped: bool

    body_count: int
    bodies: CArray[BodyRecord]
    previous_bodies: CArray[BodyRecord]
    parts: CArray[PartRecord]
    body_of_link: CArray[Int16]
    """[uids, LINK_SLOTS]: the scene's body behind each of Bullet's links."""

    joint_count: int
    joints: CArray[JointRecord]
    rotor_count: int
    rotors_uid: int

    # This world's rows of the engine's arrays. `failure` has one element.
    state: CArray[StateRecord]
    previous_state: CArray[StateRecord]
    joint_state: CArray[JointStateRecord]
    recording: bool
    touched: CArray[bool]
    impulse: CArray[float]
    overlap: CArray[float]
    motor_work: CArray[float]
    failure: CArray[Byte]

    # See `history`.
    history: CArray[float]
    history_width: int
    history_length: int
    history_sealed: int
    """The rows before this one were followed by a change, so no more steps may be added to them."""

    # Where Bullet leaves its answers. See `client_memory.StateReply`.
    contacts: CArray[BulletContacts]
    base_pose: CArray[BulletPose]
    base_velocity: CArray[BulletVelocity]
    joint_angles: CArray[float]
    joint_velocities: CArray[float]
    link_poses: CArray[BulletPose]
    link_velocities: CArray[BulletVelocity]

    # Room for the arrays that Bullet's functions take.
    vector_argument: CArray[float]
    coordinates_argument: CArray[float]
    velocities_argument: CArray[float]
    all_given: CArray[Int32]
    """Ones, which tell Bullet that every coordinate is given."""


PART = struct_of(PartRecord)
BODY = struct_of(BodyRecord)
JOINT = struct_of(JointRecord)
CONTACT_POINT = struct_of(BulletContactPoint)
CONTACTS = struct_of(BulletContacts)
WORLD = struct_of(BulletWorldRecord)

worlds_at: Callable[[int], CArray[BulletWorldRecord]] = pointer_to(WORLD)


@routine
def is_dynamic(body: BodyRecord) -> bool:
    """Whether a step can move a body: it is present, movable and awake."""
    return body.solid and not (body.fixed or body.asleep)


@routine
def applied_force(body: BodyRecord) -> Vector:
    """The caller's force, with all that is added to it."""
    return add(body.force, add(body.correction_force, body.coriolis_force))


@routine
def applied_torque(body: BodyRecord) -> Vector:
    """The caller's torque, with all that is added to it."""
    return add(body.torque, add(body.correction_torque, body.coriolis_torque))


@routine
def c_vector(world: BulletWorldRecord, vector: Vector) -> int:
    """The address of a copy of a vector. It lasts until the next copy, so hand it to Bullet at once."""
    for axis in range(3):
        world.vector_argument[axis] = vector[axis]
    return int(world.vector_argument)


@routine
def c_quaternion(world: BulletWorldRecord, quaternion: Quaternion) -> int:
    """As `c_vector`, for a quaternion, which is put in Bullet's order: x-y-z-w."""
    w, x, y, z = quaternion
    world.vector_argument[3] = w
    return c_vector(world, (x, y, z))
