"""The records that compiled code works on. `butfor.sim.engines.records` says how a class becomes a layout."""

from butfor.compiled.vectors import Quaternion, Vector
from butfor.sim.engines.mujoco.parameters import BodyParameters, JointParameters

NO_JOINT = -1
NO_DOF = -1
NO_CONTACT = -1

FREE_DOFS = 6
"""A free body's DOFs: three of translation and then three of rotation."""

HINGE = 0
SLIDER = 1
WELD = 2

SixNumbers = tuple[float, float, float, float, float, float]


# Each world has its own rows of these, and a fork copies them.


class RigidBody(BodyParameters):
    position: Vector
    orientation: Quaternion
    velocity: Vector
    angular_velocity: Vector

    # The caller's load.
    force: Vector
    torque: Vector

    # By how much that, and the load on its joint, differ from the last step's.
    force_change: Vector
    torque_change: Vector
    joint_load_change: float
    changing_steps: int  # in how many split steps in a row, before this one, any of them changed

    # What follows from the parameters and the pose.
    inertia: Vector  # the principal moments, on `BodyShape.principal_axes`
    half_size: Vector  # of a box around the body, in its own frame
    low: Vector  # the corners of a box around the body, along the world's axes
    high: Vector

    # What the last step leaves to the next. Both are zero after an impact.
    warm_start: SixNumbers  # the acceleration of the body's own DOFs: six if it is free, or the one of its joint
    angular_velocity_gain: Vector

    gyroscopic_change: Vector  # on a lone body: what tumbling adds to its angular velocity, on its principal axes
    wanted_parts: int  # into how many it wants a step split
    recent_need: float  # the most that it has needed, fading with time
    has_touched: bool  # its island has had a contact since it began to want parts

    fixed: bool
    solid: bool  # `present`, as of the last call that took it up
    awake: bool  # solid, movable and not asleep
    disturbing: bool  # a fixed body that has changed since the last step, and must look for sleepers
    changed: bool  # the current call gave a parameter a new value
    moved: bool  # the current call placed it, resized it or brought it back
    still_steps: int  # for how many steps in a row its island has been nearly still
    balanced: bool  # its island was found in equilibrium, and nothing has disturbed it since
    assembly: int

    # Its tree. A tree's bodies are linked from its root, parents first.
    joint: int  # the live joint that holds it, or `NO_JOINT`
    parent: int  # that joint's parent, or `NO_BODY`
    root: int
    next_in_tree: int  # or `NO_BODY`
    joint_dof: int  # which of the tree's DOFs is its joint's, or `NO_DOF` if it is free or welded
    dof_count: int  # on a root: how many DOFs the tree has

    # Its island. An island's roots are linked from its leader, which is the root with the lowest index.
    island: int  # the leader; it is kept during sleep
    next_root: int  # on a root: the island's next one, or `NO_BODY`
    first_dof: int  # on a root: where the tree's DOFs start among the island's
    first_contact: int  # on a leader: the start of the island's list of contacts, or `NO_CONTACT`
    parts: int  # on a leader: into how many the island's step is split
    parts_done: int  # on a leader: how many of them have been taken, or zero once all have


class MountedJoint(JointParameters):
    angle: float  # rad for a hinge, m for a slider
    velocity: float
    velocity_gain: float  # in the last step, or zero after an impact
    load: float  # the caller's torque or force

    # Fixed when the world starts.
    anchor_in_parent: Vector
    axis_in_parent: Vector
    orientation_in_parent: Quaternion  # the child's, at angle zero
    anchor_to_child: Vector  # in the child's frame

    live: bool  # attached, with both bodies present; once false, it stays so
    changed: bool  # the current call gave a parameter a new value


class SleepingPair:
    """Two bodies that touch while they sleep. Their contact is still reported at each step."""

    first: int
    second: int
    island: int
    impulse: float  # for each step, in N s


# The scene, which all worlds share.


class BodyShape:
    shape: int  # one of `primitives.SHAPES`
    fixed: bool
    assembly: int
    first_geom: int
    end_geom: int  # one past the last
    principal_axes: Quaternion  # in the body's frame

    # Only a compound has these. A primitive's follow from its size.
    unit_moments: Vector  # the principal moments per kilogram
    half_size: Vector


class Geom:
    """One convex shape of MuJoCo's: a primitive body, or a part of a compound, placed in that body's frame."""

    type: int  # an `mjtGeom`
    position: Vector
    orientation: Quaternion
    half_thickness: float  # of a compound's part, where it is thinnest


class JointWiring:
    kind: int  # `HINGE`, `SLIDER` or `WELD`
    parent: int  # `NO_BODY` for the world
    child: int


# Scratch, which lasts for one step or one island.


class PointContact:
    first: int
    second: int
    next_in_island: int  # or `NO_CONTACT`
    gap: float  # negative when the bodies overlap
    point: Vector
    normal: Vector  # from the first body to the second
    inert: bool  # it is reported, but has no force


class JacobianColumn:
    """The velocities of a body and of its joint, when one DOF of its tree has unit velocity and the others none."""

    linear: Vector
    angular: Vector
    joint: float


class BiasAcceleration:
    """A body's acceleration when no DOF of its tree has any: the centrifugal and Coriolis terms."""

    linear: Vector
    angular: Vector
    angular_velocity: Vector  # the one that they were computed for


class TreeTotals:
    mass: float
    kinetic_energy: float
    centre: Vector  # of mass
    linear: Vector  # momentum
    angular: Vector  # momentum about that centre


class RowBlock:
    """The entries that one tree has in one row of the constraint Jacobian."""

    start: int  # in `efc_J`
    first_dof: int  # among the island's
    dof_count: int


# The rows of the protocol's arrays.


class PublishedBody:
    position: Vector
    orientation: Quaternion
    velocity: Vector
    angular_velocity: Vector


class PublishedJoint:
    angle: float
    velocity: float


class Wrench:
    force: Vector
    torque: Vector
