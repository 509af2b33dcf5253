"""The audit's passes over the worlds of the present call. `address` is that of the `Ledger`."""

from butfor.compiled.kernels import inlined, kernel, routine
from butfor.compiled.vectors import Vector, dot, length, subtract
from butfor.model.failures import Failure
from butfor.sim.audit.feedback import NEGLIGIBLE_CHANGE, WATCHED_STEPS, step_error
from butfor.sim.audit.overlaps import is_overlapping, judge_crossing, judge_overlap
from butfor.sim.audit.systems import (
    MOST_GAIN,
    SLOWEST_SPEED,
    add_to_system,
    connect,
    judge_system,
    note_contact,
    note_joint,
)
from butfor.sim.audit.tables import Ledger, Wrench, convict, ledger_at, select_world
from butfor.sim.audit.work import close_accounts, enter_joint_load, enter_loads, enter_spring, open_accounts
from butfor.sim.engines.pairs import NO_BODY
from butfor.sim.engines.protocol import OVERLAP_TOLERANCE

TOO_STIFF = int(Failure.TOO_STIFF)


@kernel
def before_steps(address: int) -> None:
    """Take up the loads under which the engine is about to step."""
    ledger: Ledger = ledger_at(address)[0]
    for rank in range(ledger.call_count):
        select_world(ledger, ledger.call_worlds[rank])
        for index in range(ledger.body_count):
            if not ledger.body_facts[index].fixed:
                _take_body_loads(ledger, index)
        for index in range(ledger.joint_count):
            _take_joint_load(ledger, index)
        for index in range(ledger.spring_count):
            enter_spring(ledger, index)


@kernel
def after_steps(address: int) -> None:
    """Enter what the steps have done, and judge the frame if they have ended it."""
    ledger: Ledger = ledger_at(address)[0]
    for rank in range(ledger.call_count):
        select_world(ledger, ledger.call_worlds[rank])
        close_accounts(ledger)
        if ledger.substep == 0 and not _is_at_rest(ledger):
            _judge_frame(ledger)


@kernel
def after_edit(address: int) -> None:
    """Take up the state and the parameters that the engine has just been given."""
    ledger: Ledger = ledger_at(address)[0]
    for rank in range(ledger.call_count):
        select_world(ledger, ledger.call_worlds[rank])
        open_accounts(ledger)
        if ledger.substep != 0:
            continue
        for index in range(ledger.body_count):
            body = ledger.bodies[index]
            depth = ledger.overlap[index]
            if depth > body.depth:
                body.placed_depth = min(max(body.placed_depth, depth), OVERLAP_TOLERANCE)
                body.explained_depth = max(body.explained_depth, depth)
                body.depth = depth
        _begin_frame(ledger)


@inlined
def _take_body_loads(ledger: Ledger, index: int) -> None:
    body = ledger.bodies[index]
    load = ledger.all_loads[ledger.world * ledger.body_count + index]
    if not body.present:
        return
    force_change = subtract(load.force, body.force)
    is_turned = _any(load.torque) or _any(body.torque)
    if ledger.body_facts[index].follows_state:
        impulse_change_squared = dot(force_change, force_change) * ledger.step * ledger.step
        if is_turned or impulse_change_squared > NEGLIGIBLE_CHANGE * body.mass * body.most_energy:
            body.watched_steps = WATCHED_STEPS
        if body.watched_steps > 0:
            _watch_feedback(ledger, index, load)
        body.velocity = ledger.state[index].velocity
    if is_turned or _any(force_change):
        # At a frame, and after an edit, the work is already entered.
        if body.is_stepped:
            enter_loads(ledger, index)
        body.force = load.force
        body.torque = load.torque
    body.is_stepped = True


@routine
def _watch_feedback(ledger: Ledger, index: int, load: Wrench) -> None:
    body = ledger.bodies[index]
    facts = ledger.body_facts[index]
    state = ledger.state[index]
    past = ledger.all_feedback + ledger.world * ledger.feedback_count + facts.first_feedback
    # The last step may not have been watched.
    past[0].load = body.force
    past[0].velocity = body.velocity
    # At a frame, noise and interventions change loads too.
    is_smooth = ledger.substep != 0 and not facts.follows_clock
    moments = body.unit_moments
    moment = body.mass * max(moments[0], moments[1], moments[2])
    of_force = step_error(past[0], load.force, state.velocity, body.mass, ledger.step, is_smooth)
    of_torque = step_error(past[1], load.torque, state.angular_velocity, moment, ledger.step, is_smooth)
    body.stiff_energy = max(body.stiff_energy, of_force, of_torque)
    body.watched_steps -= 1
    if body.watched_steps == 0:
        past[0].flips = 0


@routine
def _take_joint_load(ledger: Ledger, index: int) -> None:
    joint = ledger.joints[index]
    facts = ledger.joint_facts[index]
    load = ledger.all_joint_loads[ledger.world * ledger.joint_count + index]
    if load != joint.load:
        enter_joint_load(ledger, index)
        joint.load = load
    if facts.follows_state and joint.attached:
        child = ledger.bodies[facts.child]
        moments = child.unit_moments
        inertia = child.mass * (min(moments[0], moments[1], moments[2]) if facts.is_hinge else 1.0)
        past = ledger.all_feedback[ledger.world * ledger.feedback_count + facts.feedback]
        velocity = ledger.joint_state[index].velocity
        # A joint may move far more than its child's inertia, and then one step cannot tell damping from an impact.
        error = step_error(past, (load, 0.0, 0.0), (velocity, 0.0, 0.0), inertia, ledger.step, False)
        child.stiff_energy = max(child.stiff_energy, error)


@inlined
def _any(vector: Vector) -> bool:
    return vector[0] != 0 or vector[1] != 0 or vector[2] != 0


@routine
def _is_at_rest(ledger: Ledger) -> bool:
    """Whether nothing has happened in this frame, and no overlap is left to watch."""
    for index in range(ledger.body_count):
        body = ledger.bodies[index]
        if body.moved or body.edited or is_overlapping(ledger, index):
            return False
    return True


@routine
def _judge_frame(ledger: Ledger) -> None:
    _note_connections(ledger)
    frame_time = ledger.step * ledger.substeps
    for index in range(ledger.body_count):
        body = ledger.bodies[index]
        if ledger.body_facts[index].fixed:
            continue
        speed = 0.0
        if body.moved:
            # A body that falls from rest and lands within the frame reaches twice its mean speed.
            mean_speed = length(subtract(ledger.state[index].position, body.start_position)) / frame_time
            speed = max(body.start_speed, _surface_speed(ledger, index), 2 * mean_speed)
        add_to_system(ledger, index, speed)
        if body.stiff_energy > MOST_GAIN * body.most_energy + body.mass * SLOWEST_SPEED * SLOWEST_SPEED:
            convict(ledger, TOO_STIFF, index)

    for index in range(ledger.body_count):
        body = ledger.bodies[index]
        if body.moved or is_overlapping(ledger, index):
            judge_overlap(ledger, index, ledger.sums[body.system].speed)
    for index in range(ledger.body_count):
        body = ledger.bodies[index]
        if ledger.sums[index].moved:
            judge_system(ledger, index)
        body.gain = 0.0
        body.moved = False
        body.edited = False
    _begin_frame(ledger)


@routine
def _note_connections(ledger: Ledger) -> None:
    """Go through this frame's contacts, joints and springs."""
    for index in range(ledger.body_count):
        # The record after the last body's stays blank.
        ledger.sums[index] = ledger.sums[ledger.body_count]

    pair = ledger.world * (ledger.body_count * (ledger.body_count - 1) // 2)
    for second in range(ledger.body_count):
        for first in range(second):
            if ledger.all_touched[pair] and (ledger.bodies[first].moved or ledger.bodies[second].moved):
                connect(ledger, first, second)
                movable = second if ledger.body_facts[first].fixed else first
                other = first + second - movable
                note_contact(ledger, movable, other, ledger.all_impulse[pair])
                judge_crossing(ledger, movable, other)
                if not ledger.body_facts[other].fixed:
                    judge_crossing(ledger, other, movable)
            pair += 1

    for index in range(ledger.joint_count):
        joint = ledger.joint_facts[index]
        has_parent = joint.parent == NO_BODY or ledger.bodies[joint.parent].present
        if ledger.joints[index].attached and ledger.bodies[joint.child].present and has_parent:
            connect(ledger, joint.child, joint.parent)
            note_joint(ledger, index)

    for index in range(ledger.spring_count):
        if ledger.all_spring_settings[ledger.world * ledger.spring_count + index].stiffness > 0:
            connect(ledger, ledger.spring_facts[index].first, ledger.spring_facts[index].second)


@routine
def _begin_frame(ledger: Ledger) -> None:
    for index in range(ledger.body_count):
        body = ledger.bodies[index]
        body.start_position = ledger.state[index].position
        body.start_orientation = ledger.state[index].orientation
        body.start_speed = _surface_speed(ledger, index)
        body.start_kinetic = body.kinetic
    for index in range(ledger.joint_count):
        ledger.joints[index].start_angle = ledger.joint_state[index].angle
        ledger.joints[index].start_velocity = ledger.joint_state[index].velocity


@routine
def _surface_speed(ledger: Ledger, index: int) -> float:
    """The most that any point of a body's outline moves in a second."""
    if ledger.bodies[index].kinetic == 0:
        return 0.0
    state = ledger.state[index]
    if ledger.body_facts[index].is_round:
        return length(state.velocity)
    return length(state.velocity) + length(state.angular_velocity) * ledger.bodies[index].reach
