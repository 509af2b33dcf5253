"""Start worlds and change them. The engine has already written the call's parameters, and marked those that are new.

A *fresh* world is one that is being started. It holds nothing but its parameters, and all of it counts as new.
"""

from butfor.compiled.kernels import kernel, routine
from butfor.compiled.vectors import ZERO, Quaternion, length, scale, unit
from butfor.sim.engines.mujoco.broad_phase import boxes_meet, update_box
from butfor.sim.engines.mujoco.kinematics import build_trees, mount_joint, place_child
from butfor.sim.engines.mujoco.narrow_phase import overlap_depth
from butfor.sim.engines.mujoco.publishing import publish, publish_overlap
from butfor.sim.engines.mujoco.rest import is_held, wake, wake_sleepers_on
from butfor.sim.engines.mujoco.tables import NO_JOINT, WELD, BodyShape, PublishedBody, PublishedJoint, RigidBody
from butfor.sim.engines.mujoco.workspace import Workspace, select_world, workspace_at
from butfor.sim.engines.pairs import NO_BODY, may_collide
from butfor.sim.engines.primitives import COMPOUND, PLANE, half_size, unit_moments
from butfor.sim.engines.protocol import OVERLAP_TOLERANCE
from butfor.sim.engines.records import CArray
from butfor.sim.engines.reporting import DIVERGED, OVERLAP, REJOINED, fail, record

UNIT_TOLERANCE = 1e-12
"""A quaternion whose squared length is this near to 1 is taken bit for bit, and any other is normalised."""

FARTHEST = 1e12
"""A world whose positions and sizes add up to more, in metres, has diverged, and is kept from collision detection."""


@kernel
def edit(address: int, fresh: bool) -> None:
    """Take up the parameters and the state of the current call. `address` is the workspace's."""
    work: Workspace = workspace_at(address)[0]
    for rank in range(work.call_count):
        select_world(work, work.call_worlds[rank])
        state = work.call_state + rank * work.body_count
        joint_state = work.call_joint_state + rank * work.joint_count
        _edit_world(work, state, joint_state, fresh)


@routine
def _edit_world(
    work: Workspace, state: CArray[PublishedBody], joint_state: CArray[PublishedJoint], fresh: bool
) -> None:
    if fresh:
        _set_up_bodies(work)

    for index in range(work.body_count):
        body = work.bodies[index]
        body.moved = False
        work.earlier_bodies[index] = body
        if body.joint == NO_JOINT or not _should_hold(work, body.joint):
            _take_body_state(work, index, state[index], fresh)

    if fresh:
        for index in range(work.joint_count):
            mount_joint(work, index)
        trees_changed = True
    else:
        trees_changed = _break_joints(work)

    for index in range(work.body_count):
        if fresh or work.bodies[index].changed:
            _take_body_parameters(work, index)

    for rank in range(work.joint_count):
        index = work.joint_order[rank]
        joint = work.joints[index]
        if joint.live:
            _take_joint(work, index, joint_state[index], fresh)
            # A joint that is off from the start has now placed its child, and lets go.
            joint.live = _should_hold(work, index)
        joint.changed = False

    if trees_changed:
        build_trees(work)
    _check_moved_bodies(work, fresh)
    publish(work)


@routine
def _set_up_bodies(work: Workspace) -> None:
    """Make each body of a fresh world a tree of its own."""
    for index in range(work.body_count):
        work.bodies[index].fixed = work.shapes[index].fixed
        work.bodies[index].assembly = work.shapes[index].assembly
        work.bodies[index].wanted_parts = 1
        work.bodies[index].parts = 1
    build_trees(work)


@routine
def _take_body_state(work: Workspace, index: int, given: PublishedBody, fresh: bool) -> None:
    """Set the state of a body that no joint holds, unless it is the one that the body already shows."""
    shown = work.state[index]
    same_pose = given.position == shown.position and given.orientation == shown.orientation
    same_motion = given.velocity == shown.velocity and given.angular_velocity == shown.angular_velocity
    if same_pose and same_motion and not fresh:
        return
    _end_rest(work, index)
    body = work.bodies[index]
    body.moved |= given.position != body.position or given.orientation != body.orientation
    if fresh or given.orientation != body.orientation:
        body.orientation = _normalised(given.orientation)
    body.position = given.position
    body.velocity = given.velocity
    body.angular_velocity = given.angular_velocity


@routine
def _normalised(orientation: Quaternion) -> Quaternion:
    w, x, y, z = orientation
    if abs(w * w + x * x + y * y + z * z - 1) < UNIT_TOLERANCE:
        return orientation
    return unit(orientation)


@routine
def _take_body_parameters(work: Workspace, index: int) -> None:
    body = work.bodies[index]
    _disturb(work, index)
    half_size_before = body.half_size
    derive_properties(body, work.shapes[index])
    body.moved |= body.half_size != half_size_before

    solid = body.present != 0
    if solid != body.solid:
        _end_rest(work, index)
        body.moved = True
    body.solid = solid
    body.awake = solid and not body.fixed
    body.changed = False


@routine
def derive_properties(body: RigidBody, shape: BodyShape) -> None:
    """Compute what follows from a body's parameters. It is called whenever one of them changes."""
    if shape.shape == COMPOUND or shape.shape == PLANE:
        body.half_size = shape.half_size
        body.inertia = scale(shape.unit_moments, body.mass)
    else:
        body.half_size = half_size(shape.shape, body.size)
        body.inertia = scale(unit_moments(shape.shape, body.size), body.mass)


@routine
def _should_hold(work: Workspace, joint_index: int) -> bool:
    """Whether the parameters say that a joint is attached, and that both its bodies are present."""
    wiring = work.wiring[joint_index]
    if work.joints[joint_index].attached == 0 or work.bodies[wiring.child].present == 0:
        return False
    return wiring.parent == NO_BODY or work.bodies[wiring.parent].present != 0


@routine
def _break_joints(work: Workspace) -> bool:
    """Let go of the joints that no longer hold, and say whether any changed. One that would come back is a failure."""
    any_changed = False
    for index in range(work.joint_count):
        joint = work.joints[index]
        if _should_hold(work, index) != joint.live:
            if not joint.live:
                fail(work, REJOINED)
            _end_rest(work, work.wiring[index].child)
            joint.live = False
            any_changed = True
    return any_changed


@routine
def _take_joint(work: Workspace, index: int, given: PublishedJoint, fresh: bool) -> None:
    """Set a live joint's state, and carry its child along with that and with its parent."""
    joint = work.joints[index]
    wiring = work.wiring[index]
    if joint.changed:
        wake(work, wiring.child)

    shown = work.joint_state[index]
    is_set = wiring.kind != WELD and (fresh or given.angle != shown.angle or given.velocity != shown.velocity)
    carried = wiring.parent != NO_BODY and _has_new_state(work, wiring.parent)
    if not (fresh or is_set or carried):
        return
    _end_rest(work, wiring.child)
    if is_set:
        joint.angle = given.angle
        joint.velocity = given.velocity
    child = work.bodies[wiring.child]
    position_before = child.position
    orientation_before = child.orientation
    place_child(work, index)
    child.moved |= child.position != position_before or child.orientation != orientation_before


@routine
def _has_new_state(work: Workspace, index: int) -> bool:
    """Whether this call has changed a body's pose, or a movable body's velocities."""
    body = work.bodies[index]
    before = work.earlier_bodies[index]
    if body.position != before.position or body.orientation != before.orientation:
        return True
    return not body.fixed and (body.velocity != before.velocity or body.angular_velocity != before.angular_velocity)


@routine
def _disturb(work: Workspace, index: int) -> None:
    """Wake a body that is about to change, with whatever rests on it or hangs from it."""
    wake(work, index)
    if work.bodies[index].fixed:
        work.bodies[index].disturbing = True
        wake_sleepers_on(work, index)


@routine
def _end_rest(work: Workspace, index: int) -> None:
    """Disturb a body and stop holding its tree, which starts again from the velocities that it shows."""
    _disturb(work, index)
    member = work.bodies[index].root
    while member != NO_BODY:
        body = work.bodies[member]
        if is_held(body):
            body.velocity = ZERO
            body.angular_velocity = ZERO
            if body.joint != NO_JOINT:
                work.joints[body.joint].velocity = 0.0
        body.still_steps = 0
        member = body.next_in_tree


@routine
def _check_moved_bodies(work: Workspace, fresh: bool) -> None:
    """Update the boxes of the bodies that this call has moved, and fail the world if one is somewhere impossible."""
    any_moved = False
    magnitude = 0.0  # it is not a number if any of its terms is not
    for index in range(work.body_count):
        body = work.bodies[index]
        if body.moved:
            update_box(work, index)
            work.overlap[index] = 0.0
            any_moved = True
            magnitude = magnitude + length(body.position) + abs(body.orientation[0]) + length(body.half_size)
    if not magnitude < FARTHEST:
        fail(work, DIVERGED)
    elif any_moved:
        for second in range(work.body_count):
            for first in range(second):
                _check_pair(work, first, second, fresh)


@routine
def _check_pair(work: Workspace, first: int, second: int, fresh: bool) -> None:
    """Fail the world if this call has pushed two bodies into each other, and report a contact that it starts with."""
    a = work.bodies[first]
    b = work.bodies[second]
    if not ((a.moved or b.moved) and boxes_meet(a, b) and may_collide(first, second, a, b)):
        return
    new_depth = overlap_depth(work, first, second, a, b)
    publish_overlap(work, first, second, new_depth)
    if fresh and work.contact_count > 0:
        record(work, first, second, 0.0)

    a_before = work.earlier_bodies[first]
    b_before = work.earlier_bodies[second]
    if new_depth > OVERLAP_TOLERANCE and a_before.solid and b_before.solid:
        new_depth -= overlap_depth(work, first, second, a_before, b_before)
    if new_depth > OVERLAP_TOLERANCE:
        fail(work, OVERLAP)
