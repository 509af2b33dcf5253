"""Find the contacts of what is awake, and group it into islands: the trees that contacts connect."""

from butfor.compiled.kernels import routine
from butfor.sim.engines.mujoco.broad_phase import enter_box, find_neighbours
from butfor.sim.engines.mujoco.narrow_phase import collide
from butfor.sim.engines.mujoco.rest import wake
from butfor.sim.engines.mujoco.tables import NO_CONTACT, RigidBody
from butfor.sim.engines.mujoco.workspace import Workspace
from butfor.sim.engines.pairs import NO_BODY, may_collide


@routine
def is_active(body: RigidBody) -> bool:
    """Whether a body may have contacts that are new."""
    return body.awake | body.disturbing


@routine
def find_contacts(work: Workspace) -> None:
    """Fill `work.contacts` in the order of the pairs, and wake every sleeper that one reaches."""
    woke_any = True
    # A body that has just been woken has contacts of its own, which may wake others.
    while woke_any:
        _collide_active_bodies(work)
        woke_any = _wake_touched(work)
    for index in range(work.body_count):
        work.bodies[index].disturbing = False


@routine
def _collide_active_bodies(work: Workspace) -> None:
    work.contact_count = 0
    any_active = False
    for second in range(work.body_count):
        b = work.bodies[second]
        enter_box(work, second, b.low, b.high)
        any_active |= is_active(b)
        if not any_active:
            continue
        for rank in range(find_neighbours(work, second)):
            first = work.neighbours[rank]
            a = work.bodies[first]
            due = _is_resumed_pair(work, a, b) if work.resuming else is_active(a) or is_active(b)
            if due and may_collide(first, second, a, b):
                collide(work, first, second, a, b)


@routine
def _is_resumed_pair(work: Workspace, a: RigidBody, b: RigidBody) -> bool:
    """Whether one body's island is partway through a step, and the other is in it or fixed.

    All else has reached the end of the step, or some other time, and is met at the start of the next.
    """
    movable = b if a.fixed else a
    other = a if a.fixed else b
    if not (movable.awake and work.bodies[movable.island].parts_done > 0):
        return False
    return other.fixed or (other.awake and other.island == movable.island)


@routine
def _wake_touched(work: Workspace) -> bool:
    """Wake the sleepers in `work.contacts`, and say whether there were any."""
    woke_any = False
    for rank in range(min(work.contact_count, work.contact_room)):
        contact = work.contacts[rank]
        for index in (contact.first, contact.second):
            if not (work.bodies[index].awake or work.bodies[index].fixed):
                wake(work, index)
                woke_any = True
    return woke_any


@routine
def build_islands(work: Workspace) -> None:
    """Give each awake body its `island`, by union-find, and link an island's roots in order from its leader.

    A fixed body connects nothing.
    """
    bodies = work.bodies
    for index in range(work.body_count):
        body = bodies[index]
        if body.awake:
            body.island = index
            body.next_root = NO_BODY

    for index in range(work.contact_count):
        contact = work.contacts[index]
        if not (bodies[contact.first].fixed or bodies[contact.second].fixed):
            one = _leader_of(work, contact.first)
            other = _leader_of(work, contact.second)
            bodies[max(one, other)].island = min(one, other)

    for index in range(work.body_count - 1, -1, -1):
        body = bodies[index]
        if body.awake:
            body.island = _leader_of(work, index)
            if body.root == index and body.island != index:
                leader = bodies[body.island]
                body.next_root = leader.next_root
                leader.next_root = index


@routine
def link_contacts(work: Workspace) -> None:
    """Link each island's contacts from its leader, in ascending order."""
    bodies = work.bodies
    for index in range(work.body_count):
        bodies[index].first_contact = NO_CONTACT
    for index in range(work.contact_count - 1, -1, -1):
        contact = work.contacts[index]
        movable = contact.second if bodies[contact.first].fixed else contact.first
        leader = bodies[bodies[movable].island]
        contact.next_in_island = leader.first_contact
        leader.first_contact = index


@routine
def _leader_of(work: Workspace, index: int) -> int:
    leader = work.bodies[index].root
    while work.bodies[leader].island != leader:
        leader = work.bodies[leader].island
    return leader
