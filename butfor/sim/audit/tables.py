"""The records that the audit's compiled code works on. Energies are in joules, and vectors in the world frame."""

from butfor.compiled.kernels import inlined
from butfor.compiled.structs import pointer_to
from butfor.compiled.vectors import Quaternion, Vector
from butfor.sim.engines.records import Byte, CArray, Int32, struct_of


class BodyState:
    """A row of the engine's `state`."""

    position: Vector
    orientation: Quaternion
    velocity: Vector
    angular_velocity: Vector


class JointState:
    """A row of the engine's `joint_state`."""

    angle: float
    velocity: float


class Wrench:
    force: Vector
    torque: Vector


class BodyFacts:
    """What is the same about a body in every world."""

    fixed: bool
    is_round: bool  # turning does not move its surface
    is_convex: bool  # so its centre of mass lies inside it
    follows_state: bool  # one of its loads reads the state at each step
    follows_clock: bool  # one of its loads reads the time at each step
    principal_axes: Quaternion
    first_feedback: int  # its force's place among a world's `Feedback`, which its torque's follows


class JointFacts:
    parent: int
    child: int
    is_hinge: bool
    follows_state: bool
    feedback: int


class SpringFacts:
    first: int
    second: int  # or `NO_BODY` for a spring to a point


class SpringSettings:
    """A row of the array that `Springs` keeps. The stiffness of a spring that is not attached is zero."""

    stiffness: float
    length: float
    anchor: Vector


class BodyAccount:
    """One body in one world."""

    # The work done on it
    force: Vector  # the loads that act now, without gravity
    torque: Vector
    lagged_position: Vector  # when work was last entered
    angular_velocity: Vector  # at that time
    is_stepped: bool  # whether a step has been taken since then
    work: float  # of gravity and the loads on it and on its joint, since time zero
    gain: float  # the energy that nothing has supplied, during this frame
    most_energy: float  # the most kinetic energy that it has had, or net work that it has been given
    velocity: Vector  # before the latest step, if its loads follow the state
    watched_steps: int  # for how many more steps `feedback` looks at its loads

    # Parameters
    mass: float
    gravity: Vector
    present: bool
    friction: float
    restitution: float
    locked_axes: tuple[float, float, float, float, float, float]
    unit_moments: Vector
    thickness: float  # its least extent, in metres
    reach: float  # the radius of a sphere that holds it
    inner_box: Vector  # half the lengths of a box inside it, or zeros

    # This frame
    kinetic: float  # when it was last entered
    moved: bool
    edited: bool  # whether an intervention has changed its pose, its size or its presence
    start_position: Vector
    start_orientation: Quaternion
    start_speed: float  # of the fastest point of its surface
    start_kinetic: float

    # Overlap, in metres
    depth: float  # at the end of the last frame, or after a later edit
    placed_depth: float  # what the scene or an edit gave it
    explained_depth: float
    lasting_depth: float  # what it was when `lasting_steps` began to count
    lasting_steps: int

    stiff_energy: float  # the largest error that `feedback` has found
    system: int  # the lowest index in its system, at which the `System` is kept


class System:
    """Bodies that contacts, joints and springs have connected at any time."""

    drift: float  # the energy that nothing has supplied, since it last lost some by right
    most_lag_work: float
    most_kinetic: float
    most_work: float
    resolution: float  # the energy below which a step cannot be exact


class SystemFrame:
    """A system's sums over one frame. They are scratch, and belong to no world."""

    moved: bool
    dissipates: bool
    excused: bool  # whether an edit, a lock or a joint's limit may have done work that nothing reports
    gain: float
    recovery_work: float
    lag_work: float  # the work of its loads in half a step, where that lag is uncertain
    start_kinetic: float
    kinetic: float
    most_work: float
    resolution: float
    speed: float
    suspect: int  # the body with the most kinetic energy


class JointAccount:
    load: float
    lagged_angle: float
    motor_work: float  # when it was last entered
    energy_in_play: float  # the motor's share of its system's
    start_angle: float
    start_velocity: float
    attached: bool
    lower: float
    upper: float
    locked: float
    damping: float


class Feedback:
    """The last steps of one force, torque or joint load, and of the velocity that it acts along."""

    load: Vector
    change: Vector
    velocity: Vector
    flips: int  # for how many steps in a row the change has reversed
    errors: tuple[float, float, float, float, float]  # the latest first


class Ledger:
    """All that a pass needs. Each `all_` array has a row for every world, and `select_world` points to one."""

    step: float
    substeps: int
    body_count: int
    joint_count: int
    spring_count: int
    feedback_count: int
    body_facts: CArray[BodyFacts]
    joint_facts: CArray[JointFacts]
    spring_facts: CArray[SpringFacts]
    sums: CArray[SystemFrame]

    # The present call
    call_worlds: CArray[int]
    call_count: int
    substep: int  # how many of the frame's steps have been taken

    all_state: CArray[BodyState]
    all_joint_state: CArray[JointState]
    all_touched: CArray[bool]
    all_impulse: CArray[float]
    all_overlap: CArray[float]
    all_motor_work: CArray[float]
    all_loads: CArray[Wrench]
    all_joint_loads: CArray[float]
    all_spring_settings: CArray[SpringSettings]
    all_bodies: CArray[BodyAccount]
    all_systems: CArray[System]
    all_joints: CArray[JointAccount]
    all_separations: CArray[Vector]  # of each spring's ends, before the latest step
    all_feedback: CArray[Feedback]
    failure: CArray[Byte]
    failed_body: CArray[Int32]

    world: int
    state: CArray[BodyState]
    joint_state: CArray[JointState]
    overlap: CArray[float]
    bodies: CArray[BodyAccount]
    systems: CArray[System]
    joints: CArray[JointAccount]


ledger_at = pointer_to(struct_of(Ledger))


@inlined
def select_world(ledger: Ledger, world: int) -> None:
    first_body = world * ledger.body_count
    first_joint = world * ledger.joint_count
    ledger.world = world
    ledger.state = ledger.all_state + first_body
    ledger.overlap = ledger.all_overlap + first_body
    ledger.bodies = ledger.all_bodies + first_body
    ledger.systems = ledger.all_systems + first_body
    ledger.joint_state = ledger.all_joint_state + first_joint
    ledger.joints = ledger.all_joints + first_joint


@inlined
def convict(ledger: Ledger, failure: int, body: int) -> None:
    """Fail the selected world on account of a body. The first verdict is the one that is kept."""
    if ledger.failure[ledger.world] == 0:
        ledger.failure[ledger.world] = failure
        ledger.failed_body[ledger.world] = body
