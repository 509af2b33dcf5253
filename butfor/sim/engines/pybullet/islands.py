"""Islands: the sets of movable bodies that contacts connect, found by union-find. A fixed body connects nothing."""

from butfor.compiled.kernels import routine
from butfor.sim.engines.pybullet.contacts import bodies_of, is_contact
from butfor.sim.engines.pybullet.sleep import wake
from butfor.sim.engines.pybullet.world_records import BulletContacts, BulletWorldRecord


@routine
def find_islands(world: BulletWorldRecord, contacts: BulletContacts) -> None:
    """Set each body's `in_contact` and `island`. A sleeper keeps its island, and is woken by a body that is awake."""
    for index in range(world.body_count):
        body = world.bodies[index]
        body.in_contact = False
        if not body.asleep:
            body.island = index

    for rank in range(contacts.count):
        point = contacts.points[rank]
        if is_contact(world, point):
            first, second = bodies_of(world, point)
            _connect(world, first, second)

    for index in range(world.body_count):
        world.bodies[index].island = _first_of_island(world, index)


@routine
def _connect(world: BulletWorldRecord, first: int, second: int) -> None:
    body = world.bodies[first]
    other = world.bodies[second]
    body.in_contact = True
    other.in_contact = True
    if body.fixed or other.fixed or (body.asleep and other.asleep):
        return
    if body.asleep:
        wake(world, first)
    elif other.asleep:
        wake(world, second)
    island = _first_of_island(world, first)
    other_island = _first_of_island(world, second)
    world.bodies[max(island, other_island)].island = min(island, other_island)


@routine
def _first_of_island(world: BulletWorldRecord, index: int) -> int:
    while world.bodies[index].island != index:
        index = world.bodies[index].island
    return index
