"""Advance worlds, and keep the loads that they were given, so that a fork can be replayed.

A row of a world's history is a number of steps, then the loads on the bodies, then those on the joints.
"""

import math

from butfor.arrays import Floats, Indices
from butfor.compiled.kernels import kernel, routine
from butfor.compiled.structs import Record, Rows
from butfor.compiled.vectors import ZERO, add, length, scale, turned
from butfor.model.failures import Failure
from butfor.sim.engines.protocol import TOP_SPEED
from butfor.sim.engines.pybullet.bounces import correct_bounces
from butfor.sim.engines.pybullet.contacts import find_islands, last_contacts, record_contacts
from butfor.sim.engines.pybullet.coriolis import correct_whirl
from butfor.sim.engines.pybullet.energy import limit_energy
from butfor.sim.engines.pybullet.motors import confine, drive
from butfor.sim.engines.pybullet.native import external, submit
from butfor.sim.engines.pybullet.poses import read, write
from butfor.sim.engines.pybullet.rest import settle, take_load, wake_touched
from butfor.sim.engines.pybullet.tables import fail, loads_at, moving, work_at
from butfor.sim.engines.pybullet.tunnelling import tunnelled

DIVERGED, TUNNELLED = int(Failure.DIVERGED), int(Failure.TUNNELLED)
WORLD_FRAME, TORQUE_CONTROL = 2, 1

LARGEST_TURN = math.pi / 4
"""Bullet turns a body by no more than this in a step."""

step_command = external("b3InitStepSimulationCommand", "p p")
load_command = external("b3ApplyExternalForceCommandInit", "p p")
add_force = external("b3ApplyExternalForce", "v piippi")
add_torque = external("b3ApplyExternalTorque", "v piipi")
control_command = external("b3JointControlCommandInit2", "p pii")
add_joint_load = external("b3JointControlSetDesiredForceTorque", "i pid")


@routine
def apply_loads(work: Record, loads: Rows) -> None:
    """Bullet forgets loads after each step, and garbles a command that holds more than one."""
    for index in range(work.body_count):
        body, numbers = work.bodies[index], work.numbers
        force, torque = add(body.force, body.owed_force), add(body.torque, body.owed_torque)
        (numbers[0], numbers[1], numbers[2]), (numbers[3], numbers[4], numbers[5]) = force, torque
        if moving(body) and force != ZERO:
            command = load_command(work.client)
            add_force(command, body.uid, body.link, int(numbers), int(work.state + index), WORLD_FRAME)
            submit(work.client, command)
        if moving(body) and torque != ZERO:
            command = load_command(work.client)
            add_torque(command, body.uid, body.link, int(numbers + 3), WORLD_FRAME)
            submit(work.client, command)
    for index in range(work.joint_count):
        joint, load = work.joints[index], loads[6 * work.body_count + index]
        if joint.live and joint.rotor >= 0 and load != 0:
            command = control_command(work.client, work.bodies[joint.child].uid, TORQUE_CONTROL)
            add_joint_load(command, 6 + joint.freedom, load)
            submit(work.client, command)


@routine
def take_motion(work: Record, leader: int) -> None:
    """Read a unit after a step, and put right what Bullet leaves undone."""
    body, state = work.bodies[leader], work.state[leader]
    read(work, leader, True)
    fast = body.joint < 0 and LARGEST_TURN / work.step < length(state.spin) < TOP_SPEED
    if fast:
        state.orientation = turned(work.earlier_state[leader].orientation, scale(state.spin, work.step))
    if fast | confine(work, leader):
        write(work, leader, body.uid)
        read(work, leader, False)


@routine
def step(work: Record, loads: Rows) -> None:
    for index in range(work.body_count):
        work.earlier_state[index] = work.state[index]
        if moving(work.bodies[index]):
            wake_touched(work, index)
    for index in range(work.joint_count):
        work.joints[index].earlier_rate = work.joint_state[index].rate
    apply_loads(work, loads)
    drive(work)
    submit(work.client, step_command(work.client))
    points, count = last_contacts(work)
    find_islands(work, points, count)
    for index in range(work.body_count):
        if moving(work.bodies[index]) and work.bodies[index].leader == index:
            take_motion(work, index)
    limit_energy(work)
    record_contacts(work, points, count, 1)
    correct_bounces(work, points, count)
    for index in range(work.body_count):
        if work.bodies[index].leader == index and not work.bodies[index].rigid:
            correct_whirl(work, index)
    for index in range(work.body_count):
        state = work.state[index]
        if moving(work.bodies[index]) and not length(state.velocity) + length(state.spin) < TOP_SPEED:
            fail(work, DIVERGED)
    for index in range(work.body_count):
        if moving(work.bodies[index]) and work.failure[0] == 0 and tunnelled(work, index):
            fail(work, TUNNELLED)
    settle(work)


@routine
def run(work: Record, row: int, steps: int) -> None:
    """Take steps under the loads of one row of the history."""
    loads = work.history + row * work.history_width + 1
    for index in range(work.body_count):
        take_load(work, index, loads_at(int(loads))[index])
    for left in range(steps, 0, -1):
        stirring = False
        for index in range(work.body_count):
            stirring |= moving(work.bodies[index])
        if work.failure[0]:
            return
        if not stirring:
            points, count = last_contacts(work)
            record_contacts(work, points, count, left)
            return
        step(work, loads)


@routine
def remember(work: Record) -> int:
    """Keep the row that lies just past the history's end, or add its steps to an equal last one. Returns the row."""
    row = work.history + work.history_length * work.history_width
    last, same = row + -work.history_width, work.history_length > work.history_sealed
    for column in range(1, work.history_width):
        same = same and row[column] == last[column]
    if same:
        last[0] += row[0]
    else:
        work.history_length += 1
    return int(work.history_length - 1)


@kernel
def replay(address: int, first: int, last: int) -> None:
    """Run rows of one world's history again."""
    work = work_at(address)[0]
    for row in range(first, last):
        run(work, row, int(work.history[row * work.history_width]))


@kernel
def advance(address: int, worlds: Indices, steps: int, loads: Floats, joint_loads: Floats) -> int:
    """Step worlds, and return the length of their longest history."""
    longest = 0
    for world in worlds:
        work = work_at(address)[world]
        if work.failure[0] == 0 and steps > 0:
            row = work.history + work.history_length * work.history_width
            row[0] = steps
            for column in range(6 * work.body_count):
                row[1 + column] = loads[world, column // 6, column % 6]
            for column in range(work.joint_count):
                row[1 + 6 * work.body_count + column] = joint_loads[world, column]
            run(work, remember(work), steps)
            longest = max(longest, work.history_length)
    return longest
