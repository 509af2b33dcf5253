"""Enters each body's kinetic energy against the work of gravity, loads and motors. What is left is its `gain`.

Velocities lag poses by half a step. A semi-implicit Euler step changes the kinetic energy by the force times the step
times the mean of the two velocities, and that is the force times the change of the *lagged position*, x - v step / 2.
So work is entered along the lagged position, and only when a load changes or a frame ends. That is exact for a free
body, and does not depend on how many steps the engine takes in one call.

A conservative load's work stands for its potential energy. The two differ by the error of the trapezoid rule, which
`enter_spring` adds for a `Spring`.
"""

from butfor.compiled.kernels import inlined, routine
from butfor.compiled.vectors import add, add_scaled, dot, inverse, length, multiply, rotate, subtract
from butfor.sim.audit.tables import BodyAccount, Ledger
from butfor.sim.engines.pairs import NO_BODY


@routine
def kinetic_energy(ledger: Ledger, index: int) -> float:
    body = ledger.bodies[index]
    state = ledger.state[index]
    in_body = rotate(inverse(state.orientation), state.angular_velocity)
    spin = rotate(inverse(ledger.body_facts[index].principal_axes), in_body)
    return body.mass * (dot(state.velocity, state.velocity) + dot(spin, multiply(body.unit_moments, spin))) / 2


@inlined
def enter_work(body: BodyAccount, work: float) -> None:
    body.gain -= work
    body.work += work
    body.most_energy = max(body.most_energy, abs(body.work))


@inlined
def enter_loads(ledger: Ledger, index: int) -> None:
    """Enter the work of gravity and the loads on a body since it was last entered. A torque's is for one step."""
    body = ledger.bodies[index]
    state = ledger.state[index]
    lagged_position = add_scaled(state.position, state.velocity, -ledger.step / 2)
    force = add_scaled(body.force, body.gravity, body.mass)
    of_force = dot(force, subtract(lagged_position, body.lagged_position))
    of_torque = dot(body.torque, add(body.angular_velocity, state.angular_velocity)) * ledger.step / 2
    enter_work(body, of_force + of_torque)
    body.lagged_position = lagged_position
    body.angular_velocity = state.angular_velocity


@routine
def enter_joint_load(ledger: Ledger, index: int) -> None:
    """Enter the work of a joint's load since it was last entered, in the account of the joint's child."""
    joint = ledger.joints[index]
    state = ledger.joint_state[index]
    lagged_angle = state.angle - state.velocity * ledger.step / 2
    if joint.load != 0:
        enter_work(ledger.bodies[ledger.joint_facts[index].child], joint.load * (lagged_angle - joint.lagged_angle))
    joint.lagged_angle = lagged_angle


@routine
def enter_spring(ledger: Ledger, index: int) -> None:
    """Enter the energy that a spring has stored in the last step, beyond the work that was done against it.

    With ends at a distance d, it stores k (d - L)² / 2. The trapezoid rule is exact for all of that but -k L d, and
    for that too unless the spring turns.
    """
    place = ledger.world * ledger.spring_count + index
    spring = ledger.all_spring_settings[place]
    ends = ledger.spring_facts[index]
    body = ledger.bodies[ends.first]
    far_end = spring.anchor
    edited = body.edited
    if ends.second != NO_BODY:
        far_end = ledger.state[ends.second].position
        edited |= ledger.bodies[ends.second].edited
    before = ledger.all_separations[place]
    now = subtract(far_end, ledger.state[ends.first].position)
    ledger.all_separations[place] = now

    lengths = length(before) * length(now)
    if lengths > 0 and spring.stiffness > 0 and not edited:
        cosine = dot(before, now) / lengths
        body.gain -= spring.stiffness * spring.length * (length(now) - length(before)) * (1 - cosine) / 2


@routine
def close_accounts(ledger: Ledger) -> None:
    """Bring the accounts of the selected world up to its present state."""
    for index in range(ledger.body_count):
        body = ledger.bodies[index]
        if ledger.body_facts[index].fixed or not body.present:
            continue
        body.is_stepped = False
        state = ledger.state[index]
        speeds_squared = dot(state.velocity, state.velocity) + dot(state.angular_velocity, state.angular_velocity)
        shift = subtract(state.position, body.lagged_position)
        if speeds_squared + dot(shift, shift) + body.kinetic == 0:
            continue
        enter_loads(ledger, index)
        kinetic = kinetic_energy(ledger, index)
        body.gain += kinetic - body.kinetic
        body.kinetic = kinetic
        body.most_energy = max(body.most_energy, kinetic)
        body.moved = True

    for index in range(ledger.joint_count):
        enter_joint_load(ledger, index)
        joint = ledger.joints[index]
        motor_work = ledger.all_motor_work[ledger.world * ledger.joint_count + index]
        ledger.bodies[ledger.joint_facts[index].child].gain -= motor_work - joint.motor_work
        if joint.damping > 0:
            # A servo gives and takes energy without end, and the steps' errors grow with all that passes through it.
            joint.energy_in_play += abs(motor_work - joint.motor_work)
        else:
            joint.energy_in_play = max(joint.energy_in_play, abs(motor_work))
        joint.motor_work = motor_work


@routine
def open_accounts(ledger: Ledger) -> None:
    """Take the selected world's state and parameters as given. So whatever an edit has changed counts as supplied."""
    for index in range(ledger.body_count):
        body = ledger.bodies[index]
        state = ledger.state[index]
        body.lagged_position = add_scaled(state.position, state.velocity, -ledger.step / 2)
        body.angular_velocity = state.angular_velocity
        body.kinetic = kinetic_energy(ledger, index) if body.present else 0.0
        body.most_energy = max(body.most_energy, body.kinetic)
    for index in range(ledger.joint_count):
        joint_state = ledger.joint_state[index]
        ledger.joints[index].lagged_angle = joint_state.angle - joint_state.velocity * ledger.step / 2
