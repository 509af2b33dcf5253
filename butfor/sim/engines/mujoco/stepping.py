"""Advance worlds: find the contacts of what is awake, group it into islands, and step each."""

from numba.cpython.unsafe.numbers import trailing_zeros

from butfor.compiled.kernels import kernel, routine
from butfor.compiled.structs import Record
from butfor.compiled.vectors import ZERO
from butfor.model.failures import Failure
from butfor.model.world import STATE_WIDTH
from butfor.sim.engines.mujoco.islands import step_island
from butfor.sim.engines.mujoco.neighbours import WORD, enlist, neighbours
from butfor.sim.engines.mujoco.rest import HELD, record_supports, wake
from butfor.sim.engines.mujoco.shapes import collide, may_collide
from butfor.sim.engines.mujoco.tables import fail, select, work_at
from butfor.sim.engines.mujoco.tunnelling import fast, tunnelled

DROPPED_CONTACTS, TUNNELLED = int(Failure.DROPPED_CONTACTS), int(Failure.TUNNELLED)


@routine
def find_contacts(work: Record) -> bool:
    """Fill `work.touches` in the order of the pairs. Says whether that woke anything, whose contacts are missing."""
    work.touch_count = 0
    bodies, stirring = work.bodies, False
    for second in range(work.body_count):
        b = bodies[second]
        enlist(work, second, b.low, b.high)
        active = b.awake | b.restless
        stirring |= active
        for start in range(0, second if stirring else 0, WORD):
            found = neighbours(work, second, start)
            while found:
                first, found = start + trailing_zeros(found), found & (found - 1)
                a = bodies[first]
                if (active | a.awake | a.restless) and may_collide(work, first, second):
                    collide(work, first, second, a, b)
    woken = False
    for index in range(min(work.touch_count, work.touch_room)):
        for side in (work.touches[index].first, work.touches[index].second):
            if not (bodies[side].awake or bodies[side].fixed):
                wake(work, side)
                woken = True
    return woken


@routine
def leader_of(work: Record, index: int) -> int:
    leader: int = work.bodies[index].root
    while work.bodies[leader].island != leader:
        leader = work.bodies[leader].island
    return leader


@routine
def group(work: Record) -> None:
    """Chain each island's roots and touches, in order, from its first root."""
    bodies = work.bodies
    for index in range(work.body_count):
        body = bodies[index]
        body.restless = False
        if body.awake:
            body.island, body.next_root, body.first_touch = index, -1, -1
    for index in range(work.touch_count):
        touch = work.touches[index]
        if not (bodies[touch.first].fixed or bodies[touch.second].fixed):
            one, other = leader_of(work, touch.first), leader_of(work, touch.second)
            bodies[max(one, other)].island = min(one, other)
    for index in range(work.body_count - 1, -1, -1):
        body = bodies[index]
        if body.awake:
            body.island = leader_of(work, index)
            if body.root == index and body.island != index:
                body.next_root, bodies[body.island].next_root = bodies[body.island].next_root, index
    for index in range(work.touch_count - 1, -1, -1):
        touch = work.touches[index]
        leader = bodies[bodies[touch.second if bodies[touch.first].fixed else touch.first].island]
        touch.next, leader.first_touch = leader.first_touch, index


@routine
def step(work: Record) -> bool:
    """Take one step. Says whether anything is still awake."""
    while find_contacts(work):
        pass
    if work.touch_count > work.touch_room:
        fail(work, DROPPED_CONTACTS)
        return False
    record_supports(work)
    group(work)
    for index in range(work.body_count):
        if work.bodies[index].awake and work.bodies[index].island == index:
            step_island(work, index)
    awake, hurried = False, False
    for index in range(work.body_count):
        awake, hurried = awake | work.bodies[index].awake, hurried | fast(work, index)
    if hurried and work.failure[work.world] == 0 and tunnelled(work):
        fail(work, TUNNELLED)
    return awake and work.failure[work.world] == 0


@routine
def take_loads(work: Record) -> bool:
    """Take up the call's loads, and wake what they are new to. Says whether the world needs stepping."""
    for index in range(work.joint_count):
        joint, load = work.joints[index], work.call_joints[work.world * work.joint_count + index]
        if joint.live and joint.load != load:
            joint.load = load
            wake(work, work.links[index].child)
    active = False
    for index in range(work.body_count):
        body, loads = work.bodies[index], work.call_bodies + (work.world * work.body_count + index) * 6
        if not body.fixed:
            force, torque = (loads[0], loads[1], loads[2]), (loads[3], loads[4], loads[5])
            if force != body.force or torque != body.torque:
                body.force, body.torque = force, torque
                wake(work, index)
        active |= body.awake | body.restless
    return active


@routine
def publish(work: Record) -> None:
    """Write the selected world into `state` and `joint_state`."""
    for index in range(work.body_count):
        body, state = work.bodies[index], work.state + (work.world * work.body_count + index) * STATE_WIDTH
        held = body.calm >= HELD
        state[0], state[1], state[2] = body.position
        state[3], state[4], state[5], state[6] = body.orientation
        state[7], state[8], state[9] = ZERO if held else body.velocity
        state[10], state[11], state[12] = ZERO if held else body.spin
    for index in range(work.joint_count):
        joint, state = work.joints[index], work.joint_state + (work.world * work.joint_count + index) * 2
        if joint.live:
            state[0], state[1] = joint.angle, 0.0 if work.bodies[work.links[index].child].calm >= HELD else joint.rate


@kernel
def advance(address: int) -> None:
    work = work_at(address)[0]
    for rank in range(work.call_count):
        select(work, work.call_worlds[rank])
        if work.failure[work.world]:
            continue
        stirring = stepped = take_loads(work)
        for _ in range(work.steps):
            if stirring:
                stirring = step(work)
            elif work.failure[work.world] == 0:
                record_supports(work)
        if stepped:
            publish(work)
