"""Look at what the start of a world, or a change to it, has put into contact."""

from butfor.compiled.kernels import kernel, routine
from butfor.sim.engines.pairs import CONTACT_MARGIN
from butfor.sim.engines.protocol import OVERLAP_TOLERANCE
from butfor.sim.engines.pybullet.contacts import note_overlap
from butfor.sim.engines.pybullet.distances import distance_now, may_touch, previous_distance
from butfor.sim.engines.pybullet.sleep import wake_touched
from butfor.sim.engines.pybullet.world_records import BulletWorldRecord, worlds_at
from butfor.sim.engines.reporting import OVERLAP, fail, record


@kernel
def check_moved_bodies(address: int, at_start: bool) -> None:
    """Fail a world in which a body that is marked as `moved` was put into another.

    It also measures those bodies' `overlap`, records the contacts that a world starts with, and wakes the sleepers that
    a fixed body was moved against.
    """
    world = worlds_at(address)[0]
    bodies = world.bodies
    for index in range(world.body_count):
        if bodies[index].moved:
            world.overlap[index] = 0.0

    for second in range(world.body_count):
        for first in range(second):
            if not ((bodies[first].moved or bodies[second].moved) and may_touch(world, first, second)):
                continue
            depth = -distance_now(world, first, second)
            note_overlap(world, first, depth)
            note_overlap(world, second, depth)
            if at_start:
                if depth >= -CONTACT_MARGIN:
                    record(world, first, second, 0.0)
            elif depth > OVERLAP_TOLERANCE:
                depth -= _previous_depth(world, first, second)
            if depth > OVERLAP_TOLERANCE:
                fail(world, OVERLAP)
        if bodies[second].moved and bodies[second].fixed:
            wake_touched(world, second)


@routine
def _previous_depth(world: BulletWorldRecord, first: int, second: int) -> float:
    """How far two bodies were inside each other before the change, which is not held against it."""
    if not (world.previous_bodies[first].solid and world.previous_bodies[second].solid):
        return 0.0
    return max(-previous_distance(world, first, second), 0.0)
