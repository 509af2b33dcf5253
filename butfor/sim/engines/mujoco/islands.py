"""Step one island: the trees that contacts connect. Nothing outside it enters the arithmetic, so locality is exact."""

import math

from butfor.compiled.kernels import routine
from butfor.compiled.structs import Record, Rows
from butfor.compiled.vectors import ZERO, add_scaled, length, scale, turned
from butfor.model.failures import Failure
from butfor.sim.engines.mujoco.constraints import add_contact, add_joints
from butfor.sim.engines.mujoco.law import lateness
from butfor.sim.engines.mujoco.rest import ASLEEP, HELD, STILL_ACCELERATION, STILL_GAIN, STILL_SPEED, keep_supports
from butfor.sim.engines.mujoco.rows import clear_rows
from butfor.sim.engines.mujoco.shapes import bound
from butfor.sim.engines.mujoco.solving import limit_energy, solve
from butfor.sim.engines.mujoco.tables import fail, record
from butfor.sim.engines.mujoco.trees import follow, prepare_body, prepare_tree, reorient
from butfor.sim.engines.protocol import TOP_SPEED

DIVERGED = int(Failure.DIVERGED)


@routine
def gather(work: Record, leader: int) -> int:
    """List an island's bodies in `work.members`, parents first, and give the solver their unconstrained motion."""
    problem, count, width, root = work.problem[0], 0, 0, leader
    while root >= 0:
        first = work.bodies[root]
        first.offset = width
        if first.joint < 0 and first.next_member < 0:
            prepare_body(work, root, problem.qacc_smooth + width)
        else:
            prepare_tree(work, root, problem.qacc_smooth + width)
        index = root
        while index >= 0:
            body = work.bodies[index]
            work.members[count] = index
            if body.joint < 0:
                for freedom in range(6):
                    problem.qacc_warmstart[width + freedom] = body.warm[freedom]
            elif body.column >= 0:
                problem.qacc_warmstart[width + body.column] = body.warm[0]
            count, index = count + 1, body.next_member
        width, root = width + first.freedoms, first.next_root
    work.solver[0].nv, work.solver[0].nC = width, width
    return count


@routine
def accelerate(work: Record, index: int, acceleration: Rows, remember: bool, late: float) -> bool:
    """Update a body's velocity, or its joint's, as from `late` before the step. Says whether it is nearly still."""
    body, step = work.bodies[index], work.step
    root, columns = work.bodies[body.root], work.columns + index * work.tree_width
    own, linear, angular, rate = acceleration + root.offset, ZERO, ZERO, 0.0
    for freedom in range(root.freedoms):
        linear = add_scaled(linear, columns[freedom].linear, own[freedom])
        angular = add_scaled(angular, columns[freedom].angular, own[freedom])
        rate += columns[freedom].rate * own[freedom]
    velocity, spin = body.velocity, body.spin
    body.velocity, body.spin = add_scaled(velocity, linear, step), add_scaled(spin, angular, step)
    body.warm, body.spin_gain = (0.0, 0.0, 0.0, 0.0, 0.0, 0.0), scale(angular, step * remember)
    if body.column >= 0:
        joint = work.joints[body.joint]
        joint.rate += rate * step
        joint.angle += rate * step * late
        joint.rate_gain = rate * step * remember
        body.warm = own[body.column] if remember else 0.0, 0.0, 0.0, 0.0, 0.0, 0.0
    elif body.joint < 0 and late > 0:
        body.position = add_scaled(body.position, linear, step * late)
        reorient(work, index, scale(angular, step * late))
    elif body.joint < 0 and remember:
        body.warm = own[0], own[1], own[2], own[3], own[4], own[5]
    speed, turning = length(body.velocity), length(body.spin)
    if not speed + turning < TOP_SPEED:
        fail(work, DIVERGED)
    if speed > STILL_SPEED:
        return False
    reach = length(body.half_size)
    speed += reach * turning
    gain = speed - length(velocity) - reach * length(spin)
    steady = length(linear) + reach * length(angular) < STILL_ACCELERATION
    return speed < STILL_SPEED and gain < STILL_GAIN * step and steady


@routine
def move(work: Record, index: int, time: float) -> None:
    body = work.bodies[index]
    if body.joint >= 0:
        work.joints[body.joint].angle += work.joints[body.joint].rate * time
        follow(work, body.joint)
    elif time > 0:
        body.position = add_scaled(body.position, body.velocity, time)
        if body.spin != ZERO:
            body.orientation = turned(body.orientation, scale(body.spin, time))
    bound(work, index)


@routine
def step_island(work: Record, leader: int) -> None:
    problem, member_count = work.problem[0], gather(work, leader)
    clear_rows(work)
    if work.joint_count:
        add_joints(work, member_count)
    lightest, heaviest, calm, effort = math.inf, 0.0, ASLEEP, 0.0
    for rank in range(member_count):
        body = work.bodies[work.members[rank]]
        lightest, heaviest, calm = min(lightest, body.mass), max(heaviest, body.mass), min(calm, body.calm + 1)
    contact_count, struck, index = 0, False, work.bodies[leader].first_touch
    while index >= 0:
        struck |= add_contact(work, work.touches[index], contact_count, heaviest)
        contact_count, index = contact_count + 1, work.touches[index].next

    for freedom in range(work.solver[0].nv):
        effort += abs(problem.qacc_smooth[freedom])
    if not effort < 1e30:
        fail(work, DIVERGED)
        return
    constrained = problem.nefc > 0 and work.solver[0].nv > 0
    if constrained:
        solve(work, contact_count, lightest)
    late = 0.0
    if constrained and struck:
        late = lateness(problem, work.impacts, contact_count, work.response, work.step)
        limit_energy(work)
    index = work.bodies[leader].first_touch
    for rank in range(contact_count):
        touch, row = work.touches[index], work.impacts[rank].row
        if not constrained:
            problem.efc_force[row] = 0.0
        record(work, touch.first, touch.second, problem.efc_force[row] * work.step)
        index = touch.next

    acceleration = problem.qacc if constrained else problem.qacc_smooth
    for rank in range(member_count):
        body = work.bodies[work.members[rank]]
        still = accelerate(work, work.members[rank], acceleration, not struck, late)
        # Nothing slows a body that touches nothing, so it is not at rest until it has stopped altogether.
        if not still or not (constrained or (body.velocity == ZERO and body.spin == ZERO)):
            calm = 0
    awake = calm < ASLEEP or not keep_supports(work, leader, contact_count, member_count * work.supports_per_body)
    for rank in range(member_count):
        body = work.bodies[work.members[rank]]
        body.calm, body.awake = calm, awake
        move(work, work.members[rank], work.step if calm < HELD else 0.0)
