"""Rest. An island that has been nearly still for a while, and is in `equilibrium`, is *held*. Later it *sleeps*.

A held island is still solved at each step, but its poses stay and its velocities read zero. A sleeping one is not
stepped. Both keep their last velocities out of sight, so an island that is woken to no effect stays just where it is.
"""

from butfor.compiled.kernels import routine
from butfor.compiled.vectors import ZERO, Vector, length
from butfor.sim.engines.mujoco.tables import RigidBody
from butfor.sim.engines.mujoco.workspace import Workspace
from butfor.sim.engines.pairs import NO_BODY
from butfor.sim.engines.reporting import record
from butfor.sim.engines.rest import STILL_GAIN, STILL_SPEED, STILL_STEPS

STILL_ACCELERATION = 2e-3
"""No point of a nearly still body accelerates faster than this, in m/s²."""

STEPS_TO_HOLD = 8
STEPS_TO_SLEEP = STILL_STEPS
"""After how many nearly still steps in a row an island is held, and sleeps."""


@routine
def is_nearly_still(
    body: RigidBody,
    velocity_before: Vector,
    angular_velocity_before: Vector,
    linear_acceleration: Vector,
    angular_acceleration: Vector,
    step: float,
) -> bool:
    """Whether the speed, its growth and the acceleration of the body's farthest point were all slight in this step."""
    speed = length(body.velocity)
    if speed > STILL_SPEED:
        return False
    radius = length(body.half_size)
    speed += radius * length(body.angular_velocity)
    gain = speed - length(velocity_before) - radius * length(angular_velocity_before)
    acceleration = length(linear_acceleration) + radius * length(angular_acceleration)
    return speed < STILL_SPEED and gain < STILL_GAIN * step and acceleration < STILL_ACCELERATION


@routine
def has_stopped(body: RigidBody) -> bool:
    return body.velocity == ZERO and body.angular_velocity == ZERO


@routine
def is_held(body: RigidBody) -> bool:
    """Whether a body is held or asleep."""
    return body.still_steps >= STEPS_TO_HOLD


@routine
def is_asleep(body: RigidBody) -> bool:
    return body.solid and not body.fixed and not body.awake


@routine
def wake(work: Workspace, index: int) -> None:
    """Step a body's island again, if it sleeps. It stays held for as long as it stays nearly still."""
    body = work.bodies[index]
    if body.fixed or not body.solid:
        return
    body.balanced = False
    if body.awake:
        body.still_steps = min(body.still_steps, STEPS_TO_HOLD)
        return
    island = work.bodies[body.root].island
    for other in range(work.body_count):
        member = work.bodies[other]
        if is_asleep(member) and work.bodies[member.root].island == island:
            member.awake = True
            member.still_steps = STEPS_TO_HOLD
    _forget_sleeping_pairs(work, island)


@routine
def wake_sleepers_on(work: Workspace, index: int) -> None:
    """Wake whatever sleeps against a body."""
    slot = 0
    while slot < work.sleeping_pair_counts[work.world]:
        first = work.sleeping_pairs[slot].first
        second = work.sleeping_pairs[slot].second
        if first == index or second == index:
            wake(work, first)
            wake(work, second)
            slot = 0  # waking has removed pairs from the list
        else:
            slot += 1


@routine
def keep_sleeping_pairs(work: Workspace, leader: int, contact_count: int, member_count: int) -> bool:
    """Keep the impulse of each touching pair in an island that has just been solved. Says whether they had room.

    An island has room in proportion to its own bodies, so that whether it sleeps does not depend on other islands.
    """
    pair_count = work.sleeping_pair_counts[work.world]
    end = pair_count + member_count * work.sleeping_pairs_per_body
    first = NO_BODY
    second = NO_BODY
    index = work.bodies[leader].first_contact
    for rank in range(contact_count):
        contact = work.contacts[index]
        # A pair's contacts follow each other.
        if contact.first != first or contact.second != second:
            if pair_count == end:
                return False
            first = contact.first
            second = contact.second
            pair = work.sleeping_pairs[pair_count]
            pair.first = first
            pair.second = second
            pair.island = leader
            pair.impulse = 0.0
            pair_count += 1
        normal_force = work.problem[0].efc_force[work.targets[rank].row]
        work.sleeping_pairs[pair_count - 1].impulse += normal_force * work.whole_step
        index = contact.next_in_island
    work.sleeping_pair_counts[work.world] = pair_count
    return True


@routine
def _forget_sleeping_pairs(work: Workspace, island: int) -> None:
    kept = 0
    for slot in range(work.sleeping_pair_counts[work.world]):
        if work.sleeping_pairs[slot].island != island:
            work.sleeping_pairs[kept] = work.sleeping_pairs[slot]
            kept += 1
    work.sleeping_pair_counts[work.world] = kept


@routine
def record_sleeping_pairs(work: Workspace) -> None:
    """Report one step's contacts among the bodies that sleep."""
    if work.recording:
        for slot in range(work.sleeping_pair_counts[work.world]):
            pair = work.sleeping_pairs[slot]
            record(work, pair.first, pair.second, pair.impulse)
