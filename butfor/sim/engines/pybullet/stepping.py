"""Advance worlds. `take_step` gives the order of a step."""

import math

from butfor.arrays import Floats, Indices
from butfor.compiled.kernels import kernel, routine
from butfor.compiled.vectors import ZERO, length, scale, turned
from butfor.sim.engines.protocol import TOP_SPEED
from butfor.sim.engines.pybullet import history
from butfor.sim.engines.pybullet.bounces import correct_bounce
from butfor.sim.engines.pybullet.c_interface import POINTER, c_function, submit
from butfor.sim.engines.pybullet.contacts import (
    bodies_of,
    is_contact,
    last_contacts,
    manifold_size,
    measure_overlaps,
    record_contacts,
)
from butfor.sim.engines.pybullet.coriolis import correct_coriolis_terms
from butfor.sim.engines.pybullet.energy import limit_energy
from butfor.sim.engines.pybullet.friction import correct_friction
from butfor.sim.engines.pybullet.impacts import check_impacts
from butfor.sim.engines.pybullet.islands import find_islands
from butfor.sim.engines.pybullet.joint_limits import enforce_limits
from butfor.sim.engines.pybullet.loads import apply_body_loads, apply_joint_loads
from butfor.sim.engines.pybullet.momentum import keep_momenta
from butfor.sim.engines.pybullet.motors import add_motor_work, drive_rotors
from butfor.sim.engines.pybullet.rolling import correct_rolling
from butfor.sim.engines.pybullet.settings import FIRST_STEP_ITERATIONS, ITERATIONS, set_iterations
from butfor.sim.engines.pybullet.sleep import put_settled_to_sleep, wake_if_load_changed, wake_touched
from butfor.sim.engines.pybullet.state_transfer import read_links, read_state, write_state
from butfor.sim.engines.pybullet.tunnelling import has_tunnelled, is_half_way_through
from butfor.sim.engines.pybullet.world_records import (
    NO_JOINT,
    BulletContactPoint,
    BulletContacts,
    BulletWorldRecord,
    is_dynamic,
    worlds_at,
)
from butfor.sim.engines.records import CArray
from butfor.sim.engines.reporting import DIVERGED, TUNNELLED, fail, has_failed

ANGULAR_MOTION_THRESHOLD = math.pi / 4
"""Bullet turns a body by no more than this in a step, whatever its angular velocity."""

begin_step = c_function("b3InitStepSimulationCommand", [POINTER], returns=POINTER)


@kernel
def advance(address: int, indices: Indices, steps: int, loads: Floats, joint_loads: Floats) -> int:
    """Step some of the worlds whose records are at `address`, and return the length of their longest history."""
    longest = 0
    for index in indices:
        world = worlds_at(address)[index]
        if steps > 0 and not has_failed(world):
            row = history.append(world, index, steps, loads, joint_loads)
            _take_steps(world, row, steps)
            longest = max(longest, world.history_length)
    return longest


@kernel
def replay(address: int, first_row: int, end_row: int) -> None:
    """Take one world through rows of its history again, up to but not including `end_row`."""
    world = worlds_at(address)[0]
    for row in range(first_row, end_row):
        _take_steps(world, row, history.steps_in(world, row))


@routine
def _take_steps(world: BulletWorldRecord, row: int, steps: int) -> None:
    """Take steps under the loads of one row of the history."""
    loads = history.body_loads_in(world, row)
    for index in range(world.body_count):
        world.bodies[index].force = loads[index].force
        world.bodies[index].torque = loads[index].torque
        wake_if_load_changed(world, index)

    for steps_left in range(steps, 0, -1):
        if has_failed(world):
            return
        is_first_step = not world.has_stepped
        world.has_stepped = True
        if not _any_dynamic(world):
            # Nothing can wake under a constant load, so the last step's contacts stand for all the rest.
            contacts = last_contacts(world)
            record_contacts(world, contacts, steps_left)
            measure_overlaps(world, contacts)
            return
        set_iterations(world, FIRST_STEP_ITERATIONS if is_first_step else ITERATIONS)
        take_step(world, history.joint_loads_in(world, row))


@routine
def take_step(world: BulletWorldRecord, joint_loads: CArray[float]) -> None:
    _prepare_step(world)
    apply_body_loads(world)
    apply_joint_loads(world, joint_loads)
    drive_rotors(world)

    submit(world.client, begin_step(world.client))

    # A contact can wake a body, so islands are found before the states of dynamic bodies are read.
    contacts = last_contacts(world)
    find_islands(world, contacts)
    for index in range(world.body_count):
        if is_dynamic(world.bodies[index]) and world.bodies[index].root == index:
            _read_and_repair(world, index)
    limit_energy(world)
    keep_momenta(world, contacts)
    record_contacts(world, contacts, steps=1)
    measure_overlaps(world, contacts)
    add_motor_work(world)

    _find_next_corrections(world, contacts)
    _detect_failures(world, contacts)
    put_settled_to_sleep(world)


@routine
def _any_dynamic(world: BulletWorldRecord) -> bool:
    found = False
    for index in range(world.body_count):
        found |= is_dynamic(world.bodies[index])
    return found


@routine
def _prepare_step(world: BulletWorldRecord) -> None:
    """Keep the state from before the step, and wake the sleepers that a dynamic body touches."""
    for index in range(world.body_count):
        world.previous_state[index] = world.state[index]
        if is_dynamic(world.bodies[index]):
            wake_touched(world, index)
    for index in range(world.joint_count):
        world.joints[index].previous_velocity = world.joint_state[index].velocity


@routine
def _read_and_repair(world: BulletWorldRecord, root: int) -> None:
    """Read a Bullet body's state after a step. Finish a turn that Bullet cut short, and keep joints to their limits."""
    body = world.bodies[root]
    state = world.state[root]
    read_state(world, root)

    fastest_turn = ANGULAR_MOTION_THRESHOLD / world.step
    cut_short = body.joint == NO_JOINT and fastest_turn < length(state.angular_velocity) < TOP_SPEED
    if cut_short:
        state.orientation = turned(world.previous_state[root].orientation, scale(state.angular_velocity, world.step))
    passed_a_limit = enforce_limits(world, root)
    if cut_short or passed_a_limit:
        write_state(world, root, body.uid)
        read_links(world, root)


@routine
def _find_next_corrections(world: BulletWorldRecord, contacts: BulletContacts) -> None:
    """Work out the loads by which the next step makes up for Bullet's errors."""
    for index in range(world.body_count):
        body = world.bodies[index]
        body.correction_force = ZERO
        body.correction_torque = ZERO
        body.coriolis_force = ZERO
        body.coriolis_torque = ZERO
    start = 0
    while start < contacts.count:
        count = manifold_size(contacts, start)
        _correct_manifold(world, contacts.points + start, count)
        start += count
    for index in range(world.body_count):
        if world.bodies[index].root == index and not world.bodies[index].is_rigid_body:
            correct_coriolis_terms(world, index)


@routine
def _correct_manifold(world: BulletWorldRecord, points: CArray[BulletContactPoint], count: int) -> None:
    first, second = bodies_of(world, points[0])
    body = world.bodies[first]
    other = world.bodies[second]
    if not (is_dynamic(body) or is_dynamic(other)):
        return
    both_rigid = body.is_rigid_body and other.is_rigid_body
    if both_rigid:
        correct_friction(world, points, count)
    for rank in range(count):
        if is_contact(world, points[rank]):
            correct_rolling(world, points[rank])
            if not both_rigid:
                correct_bounce(world, points[rank])


@routine
def _detect_failures(world: BulletWorldRecord, contacts: BulletContacts) -> None:
    for index in range(world.body_count):
        state = world.state[index]
        # The comparison is negated so that it catches NaN too.
        if is_dynamic(world.bodies[index]) and not length(state.velocity) + length(state.angular_velocity) < TOP_SPEED:
            fail(world, DIVERGED)
    for rank in range(contacts.count):
        if is_half_way_through(world, contacts.points[rank]):
            fail(world, TUNNELLED)
    check_impacts(world, contacts)

    # This comes last, since its queries overwrite the contacts.
    for index in range(world.body_count):
        if is_dynamic(world.bodies[index]) and not has_failed(world) and has_tunnelled(world, index):
            fail(world, TUNNELLED)
