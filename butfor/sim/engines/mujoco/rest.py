"""Rest. An island that has been nearly still for a while is held in place, and a while later is no longer stepped.

Sleepers keep their last velocities out of sight, so an island that is woken to no effect stays exactly where it is.
"""

from butfor.compiled.kernels import routine
from butfor.compiled.structs import Record
from butfor.sim.engines.mujoco.tables import record

STILL_SPEED = 1e-4
"""No point of a nearly still body moves faster than this, in m/s."""

STILL_ACCELERATION = 2e-3
"""Nor does it accelerate faster than this, in m/s²."""

STILL_GAIN = 1e-5
"""Nor does it gain speed faster than this, in m/s²."""

HELD, ASLEEP = 8, 12
"""After how many nearly still steps in a row an island is held, and sleeps."""


@routine
def wake(work: Record, index: int) -> None:
    """Step a body's island again, if it sleeps. It stays held for as long as it stays nearly still."""
    body = work.bodies[index]
    if body.fixed or not body.solid:
        return
    if body.awake:
        body.calm = min(body.calm, HELD)
        return
    island = work.bodies[body.root].island
    for other in range(work.body_count):
        member = work.bodies[other]
        if member.solid and not member.fixed and not member.awake and work.bodies[member.root].island == island:
            member.awake, member.calm = True, HELD
    kept = 0
    for slot in range(work.support_counts[work.world]):
        if work.supports[slot].island != island:
            work.supports[kept] = work.supports[slot]
            kept += 1
    work.support_counts[work.world] = kept


@routine
def wake_supported(work: Record, index: int) -> None:
    """Wake whatever sleeps against a body."""
    slot = 0
    while slot < work.support_counts[work.world]:
        first, second = work.supports[slot].first, work.supports[slot].second
        slot += 1
        if first == index or second == index:
            wake(work, first)
            wake(work, second)
            slot = 0


@routine
def keep_supports(work: Record, leader: int, count: int, room: int) -> bool:
    """Keep the contacts of an island that has just been solved, pair by pair. Says whether its own room was enough."""
    slot, index = work.support_counts[work.world] - 1, work.bodies[leader].first_touch
    first, second = -1, -1
    for rank in range(count):
        touch = work.touches[index]
        if touch.first != first or touch.second != second:
            first, second, slot = touch.first, touch.second, slot + 1
            if slot == work.support_counts[work.world] + room:
                return False
            fresh = work.supports[slot]
            fresh.first, fresh.second, fresh.island, fresh.impulse = first, second, leader, 0.0
        work.supports[slot].impulse += work.problem[0].efc_force[work.impacts[rank].row] * work.step
        index = touch.next
    work.support_counts[work.world] = slot + 1
    return True


@routine
def record_supports(work: Record) -> None:
    if work.recording:
        for slot in range(work.support_counts[work.world]):
            support = work.supports[slot]
            record(work, support.first, support.second, support.impulse)
