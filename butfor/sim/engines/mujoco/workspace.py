"""The one record that compiled code is handed, as `work`. It points to everything else, which `allocation` owns."""

from butfor.compiled.kernels import routine
from butfor.compiled.structs import pointer_to
from butfor.sim.engines.mujoco.contact_scratch import ContactScratch
from butfor.sim.engines.mujoco.law import ContactTarget
from butfor.sim.engines.mujoco.native import DataPointer, ModelPointer, OptionPointer, PreContactPointer
from butfor.sim.engines.mujoco.tables import (
    BiasAcceleration,
    BodyShape,
    Geom,
    JacobianColumn,
    JointWiring,
    MountedJoint,
    PointContact,
    PublishedBody,
    PublishedJoint,
    RigidBody,
    RowBlock,
    SleepingPair,
    TreeTotals,
    Wrench,
)
from butfor.sim.engines.records import Byte, CArray, struct_of


class Workspace:
    """N is the number of worlds, B of bodies and J of joints. An array with several axes is flat, in C order."""

    # Settings. `allocation` explains the limits.
    whole_step: float  # in seconds
    step: float  # the same, or one part of it while an island that has split it is stepped
    resuming: bool  # whether only such islands are being stepped, past their first part
    recording: bool  # whether contacts are reported
    closed_form: bool
    widest_dense: int
    sleeping_pairs_per_body: int
    contact_room: int
    most_tree_dofs: int

    # The scene.
    body_count: int
    joint_count: int
    pair_count: int
    shapes: CArray[BodyShape]  # [B]
    geoms: CArray[Geom]
    wiring: CArray[JointWiring]  # [J]
    joint_order: CArray[int]  # [J]: each joint comes after the one that holds its parent

    # The current call, which names n worlds.
    call_count: int
    call_worlds: CArray[int]  # [n]
    call_state: CArray[PublishedBody]  # [n, B], for `start` and `change`
    call_joint_state: CArray[PublishedJoint]  # [n, J]
    call_loads: CArray[Wrench]  # [N, B], for `advance`
    call_joint_loads: CArray[float]  # [N, J]

    # Every world, with a leading axis of N.
    all_bodies: CArray[RigidBody]
    all_joints: CArray[MountedJoint]
    all_sleeping_pairs: CArray[SleepingPair]
    sleeping_pair_counts: CArray[int]
    all_state: CArray[PublishedBody]
    all_joint_state: CArray[PublishedJoint]
    all_touched: CArray[bool]
    all_impulse: CArray[float]
    all_overlap: CArray[float]
    all_motor_work: CArray[float]
    all_failure: CArray[Byte]

    # The selected world's rows of those.
    world: int
    bodies: CArray[RigidBody]
    joints: CArray[MountedJoint]
    sleeping_pairs: CArray[SleepingPair]
    state: CArray[PublishedBody]
    joint_state: CArray[PublishedJoint]
    touched: CArray[bool]
    impulse: CArray[float]
    overlap: CArray[float]
    motor_work: CArray[float]
    failure: CArray[Byte]

    # Scratch for finding contacts.
    earlier_bodies: CArray[RigidBody]  # [B]: as they were before an edit, or earlier in a step
    box_lows: CArray[float]  # [3, B]
    box_highs: CArray[float]  # [3, B]
    neighbours: CArray[int]  # [B]
    geom_contacts: PreContactPointer  # of one pair of geoms
    contacts: CArray[PointContact]  # [contact_room + 1]; the last takes any that have no room
    contact_count: int  # it may exceed `contact_room`
    contact_scratch: CArray[ContactScratch]  # [1]

    # Scratch for one island.
    island_function: int  # the address of what `step_island` calls
    members: CArray[int]  # its bodies, parents first
    body_jacobians: CArray[JacobianColumn]  # [B, most_tree_dofs]
    biases: CArray[BiasAcceleration]  # [B]
    mass_matrix: CArray[float]  # [DOFs, DOFs] of one tree, and then its Cholesky factor
    totals: CArray[TreeTotals]  # [B]: for each root, what its tree should have after the step
    resistance: CArray[float]  # [DOFs, DOFs] of the island; see `equilibrium`
    free_motion: CArray[float]  # [2, DOFs]
    targets: CArray[ContactTarget]  # for each of its contacts
    first_blocks: CArray[RowBlock]  # for each row
    second_blocks: CArray[RowBlock]
    row_accelerations: CArray[float]

    # MuJoCo. One model and its data hold the geoms, and another pair holds the constraint problem of one island.
    colliders: CArray[int]  # the address of the collision function for each pair of geom types
    geom_model: ModelPointer
    geom_data: DataPointer
    solve_function: int  # the address of `mj_fwdConstraint`
    solver_model: ModelPointer
    solver_options: OptionPointer
    problem: DataPointer


workspace_at = pointer_to(struct_of(Workspace))


@routine
def select_world(work: Workspace, world: int) -> None:
    work.world = world
    work.bodies = work.all_bodies + world * work.body_count
    work.joints = work.all_joints + world * work.joint_count
    work.sleeping_pairs = work.all_sleeping_pairs + world * work.body_count * work.sleeping_pairs_per_body
    work.state = work.all_state + world * work.body_count
    work.joint_state = work.all_joint_state + world * work.joint_count
    work.touched = work.all_touched + world * work.pair_count
    work.impulse = work.all_impulse + world * work.pair_count
    work.overlap = work.all_overlap + world * work.body_count
    work.motor_work = work.all_motor_work + world * work.joint_count
    work.failure = work.all_failure + world


@routine
def body_jacobian(work: Workspace, index: int) -> CArray[JacobianColumn]:
    """A body's Jacobian, with a column for each DOF of its tree."""
    return work.body_jacobians + index * work.most_tree_dofs
