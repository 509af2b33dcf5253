"""What Bullet's contact points of the last step say: which bodies touched, and how hard."""

import math

import numpy as np

from butfor.compiled.kernels import routine
from butfor.compiled.vectors import Vector, add_scaled, scale
from butfor.sim.engines.pairs import CONTACT_MARGIN
from butfor.sim.engines.pybullet.c_interface import POINTER, VOID, c_function, submit
from butfor.sim.engines.pybullet.world_records import (
    BASE_LINK,
    LINK_SLOTS,
    BulletContactPoint,
    BulletContacts,
    BulletWorldRecord,
)
from butfor.sim.engines.reporting import record

SUM_QUANTUM = 2.0**-36

begin_contact_request = c_function("b3InitRequestContactPointInformation", [POINTER], returns=POINTER)
get_contact_points = c_function("b3GetContactPointInformation", [POINTER, POINTER], returns=VOID)


@routine
def query_points(world: BulletWorldRecord, command: int) -> BulletContacts:
    """Run a query for contacts or distances. Its points last until the next such query."""
    submit(world.client, command)
    get_contact_points(world.client, int(world.contacts))
    return world.contacts[0]


@routine
def last_contacts(world: BulletWorldRecord) -> BulletContacts:
    """The points that Bullet had in its last step. Not all of them are contacts; see `is_contact`."""
    return query_points(world, begin_contact_request(world.client))


@routine
def manifold_size(contacts: BulletContacts, start: int) -> int:
    """How many points, from `start` on, lie between the same two links. Their order depends on no bystander."""
    first = contacts.points[start]
    end = start + 1
    while end < contacts.count and _links_of(contacts.points[end]) == _links_of(first):
        end += 1
    return end - start


@routine
def _links_of(point: BulletContactPoint) -> tuple[int, int, int, int]:
    return point.first_uid, point.first_link, point.second_uid, point.second_link


@routine
def _body_of_link(world: BulletWorldRecord, uid: int, link: int) -> int:
    return int(world.body_of_link[uid * LINK_SLOTS + link - BASE_LINK])


@routine
def bodies_of(world: BulletWorldRecord, point: BulletContactPoint) -> tuple[int, int]:
    """The scene's two bodies that a point lies on, in Bullet's order."""
    first = _body_of_link(world, point.first_uid, point.first_link)
    second = _body_of_link(world, point.second_uid, point.second_link)
    return first, second


@routine
def is_contact(world: BulletWorldRecord, point: BulletContactPoint) -> bool:
    """Whether a point counts. Bullet also lists points that have drifted apart, and points between fixed bodies."""
    if point.distance > CONTACT_MARGIN:
        return False
    first, second = bodies_of(world, point)
    return not (world.bodies[first].fixed and world.bodies[second].fixed)


@routine
def restitution_at(world: BulletWorldRecord, point: BulletContactPoint) -> float:
    first, second = bodies_of(world, point)
    return math.sqrt(world.bodies[first].restitution * world.bodies[second].restitution)


@routine
def quantised(value: float) -> float:
    """The nearest multiple of `SUM_QUANTUM`.

    The order of Bullet's points depends on bystanders. Sums of such multiples are exact, so they do not.
    """
    return float(np.rint(value / SUM_QUANTUM) * SUM_QUANTUM)


@routine
def quantised_vector(vector: Vector) -> Vector:
    x, y, z = vector
    return quantised(x), quantised(y), quantised(z)


@routine
def normal_impulse(world: BulletWorldRecord, point: BulletContactPoint) -> float:
    """A contact's impulse along its normal in the last step, in N s."""
    return point.normal_force * _impulse_per_force(world, point)


@routine
def friction_impulse(world: BulletWorldRecord, point: BulletContactPoint) -> Vector:
    """The impulse of friction on a contact's first body in the last step, in N s and in the world frame."""
    force = scale(point.first_friction_direction, point.first_friction_force)
    force = add_scaled(force, point.second_friction_direction, point.second_friction_force)
    return scale(force, _impulse_per_force(world, point))


@routine
def _impulse_per_force(world: BulletWorldRecord, point: BulletContactPoint) -> float:
    """The step, times the factor by which `energy` has weakened a contact."""
    first, second = bodies_of(world, point)
    movable = second if world.bodies[first].fixed else first
    island = world.bodies[world.bodies[movable].island]
    return world.step * island.impulse_scale


@routine
def record_contacts(world: BulletWorldRecord, contacts: BulletContacts, steps: int) -> None:
    """Add contacts to the engine's `touched` and `impulse`, as if they had lasted for `steps` steps."""
    if not world.recording:
        return
    for rank in range(contacts.count):
        point = contacts.points[rank]
        if is_contact(world, point):
            first, second = bodies_of(world, point)
            record(world, first, second, quantised(normal_impulse(world, point)) * steps)


@routine
def measure_overlaps(world: BulletWorldRecord, contacts: BulletContacts) -> None:
    """Set the engine's `overlap` from the contacts of a step. A sleeper keeps its value."""
    for index in range(world.body_count):
        if not world.bodies[index].asleep:
            world.overlap[index] = 0.0
    for rank in range(contacts.count):
        point = contacts.points[rank]
        if is_contact(world, point):
            for index in bodies_of(world, point):
                if not world.bodies[index].asleep:
                    note_overlap(world, index, -point.distance)


@routine
def note_overlap(world: BulletWorldRecord, index: int, depth: float) -> None:
    """Keep a depth, in metres, as a body's `overlap` if it is the deepest so far."""
    world.overlap[index] = max(world.overlap[index], depth)
