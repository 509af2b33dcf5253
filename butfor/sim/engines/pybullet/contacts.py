"""What Bullet's contacts of the last step say: who touched whom, how hard, and which bodies form an island."""

import numpy as np

from butfor.compiled.kernels import routine
from butfor.compiled.structs import Record, Rows
from butfor.sim.engines.pybullet.gaps import ask_points
from butfor.sim.engines.pybullet.native import external
from butfor.sim.engines.pybullet.rest import wake
from butfor.sim.engines.pybullet.tables import CONTACT_MARGIN, MOST_LINKS, record

SUM_UNIT = 2.0**-36

contacts_command = external("b3InitRequestContactPointInformation", "p p")


@routine
def last_contacts(work: Record) -> tuple[Rows, int]:
    return ask_points(work, contacts_command(work.client))


@routine
def ends(work: Record, point: Record) -> tuple[int, int]:
    """The two bodies of a point, or -1 twice if it is no contact."""
    first = int(work.owners[point.first_uid * (MOST_LINKS + 1) + point.first_link + 1])
    second = int(work.owners[point.second_uid * (MOST_LINKS + 1) + point.second_link + 1])
    if point.gap > CONTACT_MARGIN or (work.bodies[first].fixed and work.bodies[second].fixed):
        return -1, -1
    return first, second


@routine
def island_of(work: Record, index: int) -> int:
    while work.bodies[index].island != index:
        index = work.bodies[index].island
    return index


@routine
def find_islands(work: Record, points: Rows, count: int) -> None:
    """Give each body that is awake the first of the movable bodies to which contacts connect it."""
    for index in range(work.body_count):
        body = work.bodies[index]
        body.touching = False
        if not body.asleep:
            body.island = index
    for rank in range(count):
        first, second = ends(work, points[rank])
        if first < 0:
            continue
        a, b = work.bodies[first], work.bodies[second]
        a.touching, b.touching = True, True
        if not (a.fixed or b.fixed or (a.asleep and b.asleep)):
            if a.asleep or b.asleep:
                wake(work, first if a.asleep else second)
            one, other = island_of(work, first), island_of(work, second)
            work.bodies[max(one, other)].island = min(one, other)
    for index in range(work.body_count):
        work.bodies[index].island = island_of(work, index)


@routine
def rounded(value: float) -> float:
    """A multiple of `SUM_UNIT`. Sums of such are exact, and so the same in whatever order Bullet lists the contacts."""
    return float(np.rint(value / SUM_UNIT) * SUM_UNIT)


@routine
def impulse_of(work: Record, point: Record, first: int, second: int) -> float:
    island = work.bodies[second if work.bodies[first].fixed else first].island
    return float(point.force * work.step * work.bodies[island].share)


@routine
def record_contacts(work: Record, points: Rows, count: int, steps: int) -> None:
    for rank in range(count if work.recording else 0):
        first, second = ends(work, points[rank])
        if first >= 0:
            record(work, first, second, rounded(impulse_of(work, points[rank], first, second)) * steps)
