"""Find the two kinds of impact that Bullet gets wrong and that no correction mends. Each makes a rollout invalid.

- Bullet solves all contacts at once, so a row of bodies that touch is struck as one lump, and passes nothing along.
- A body that has sunk into a fixed surface, as after a fall, meets the edge of the next flush piece as a wall.
"""

import math

from butfor.compiled.kernels import routine
from butfor.compiled.vectors import Vector, add_scaled, dot, length, scale, subtract
from butfor.model.failures import Failure
from butfor.sim.engines.pairs import CONTACT_MARGIN
from butfor.sim.engines.pybullet.contacts import (
    bodies_of,
    is_contact,
    last_contacts,
    manifold_size,
    normal_impulse,
    restitution_at,
)
from butfor.sim.engines.pybullet.corrections import relative_velocity
from butfor.sim.engines.pybullet.distances import WorldPose, distance_now, separation
from butfor.sim.engines.pybullet.world_records import BulletContactPoint, BulletContacts, BulletWorldRecord
from butfor.sim.engines.records import CArray
from butfor.sim.engines.reporting import fail

SLOWEST_IMPACT = 0.02
"""In m/s."""

LIVELY = 0.45
"""With less restitution, bodies that collide in turn end much as if they had collided at once."""

SLIGHT_SHARE = 0.1
"""A speed below this share of an impact's is no part of it."""

IN_LINE_COSINE = 0.95

TRIP_SHARE = 0.02
"""A body has tripped if it loses this share of its speed at a seam."""

SLOWEST_TRIP = 0.4
"""In m/s along the surface. A body that is slower, or falls more steeply than 45°, is settling on a seam."""

STRUCK_ROW = int(Failure.STRUCK_ROW)
TRIPPED = int(Failure.TRIPPED)


@routine
def check_impacts(world: BulletWorldRecord, contacts: BulletContacts) -> None:
    """Fail the world if it had such an impact in the last step."""
    start = 0
    while start < contacts.count:
        count = manifold_size(contacts, start)
        _check_manifold(world, contacts, start, count)
        start += count


@routine
def _check_manifold(world: BulletWorldRecord, contacts: BulletContacts, start: int, count: int) -> None:
    points = contacts.points + start
    impulse = 0.0
    approach = 0.0
    for rank in range(count):
        if is_contact(world, points[rank]) and points[rank].normal_force > 0:
            impulse += normal_impulse(world, points[rank])
            approach = max(approach, _approach(world, points[rank]))
    if approach < SLOWEST_IMPACT:
        return

    other_start = 0
    while other_start < contacts.count:
        other_count = manifold_size(contacts, other_start)
        depth = _deepest(contacts.points + other_start, other_count)
        for shared in bodies_of(world, contacts.points[start]):
            # `_tripped` may move the points in memory, so they are looked up each time.
            other = contacts.points[other_start]
            is_shared = other_start != start and shared in bodies_of(world, other)
            if not is_shared or world.bodies[shared].fixed or depth < -CONTACT_MARGIN:
                continue
            if _struck_a_row(world, shared, contacts.points[start], approach, other):
                fail(world, STRUCK_ROW)
            if _tripped(world, shared, contacts.points + start, count, impulse, other, depth):
                fail(world, TRIPPED)
        other_start += other_count


@routine
def _struck_a_row(
    world: BulletWorldRecord, struck: int, impact: BulletContactPoint, approach: float, contact: BulletContactPoint
) -> bool:
    """Whether a lively impact on a body drove off a third one, which lay against its far side at `contact`."""
    striker = _partner(world, impact, struck)
    third = _partner(world, contact, struck)
    if world.bodies[striker].fixed or world.bodies[third].fixed:
        return False
    if min(restitution_at(world, impact), restitution_at(world, contact)) < LIVELY:
        return False
    direction = _normal_towards(world, impact, struck)
    in_line = dot(direction, _normal_towards(world, contact, third)) > IN_LINE_COSINE
    gain = dot(subtract(world.state[third].velocity, world.previous_state[third].velocity), direction)
    return in_line and gain > SLIGHT_SHARE * approach


@routine
def _tripped(
    world: BulletWorldRecord,
    rider: int,
    impact: CArray[BulletContactPoint],
    count: int,
    impulse: float,
    support: BulletContactPoint,
    depth: float,
) -> bool:
    """Whether a body was checked by a fixed piece no higher than its `support`, in which it lay `depth` deep."""
    obstacle = _partner(world, impact[0], rider)
    ground = _partner(world, support, rider)
    for piece in (obstacle, ground):
        if world.bodies[piece].is_plane or not world.bodies[piece].fixed:
            return False
    body = world.bodies[rider]
    before = world.previous_state[rider]
    up = _normal_towards(world, support, rider)
    travel = add_scaled(before.velocity, up, -dot(before.velocity, up))
    speed = length(travel)
    if speed < max(SLOWEST_TRIP, abs(dot(before.velocity, up))):
        return False
    speed_lost = -impulse / body.mass * dot(_normal_towards(world, impact[0], rider), travel) / speed
    if speed_lost < TRIP_SHARE * speed:
        return False

    surface = _point_on_partner(world, support, rider)
    height = -math.inf
    for rank in range(count):
        height = max(height, dot(subtract(_point_on_partner(world, impact[rank], rider), surface), up))
    if not -depth - CONTACT_MARGIN <= height <= CONTACT_MARGIN:
        return False

    # A wall that is struck at its foot would still be in the way of a body that had not sunk.
    lifted = WorldPose(add_scaled(before.position, up, depth + CONTACT_MARGIN), before.orientation)
    obstacle_pose = WorldPose(world.state[obstacle].position, world.state[obstacle].orientation)
    clears = separation(world, body, lifted, world.bodies[obstacle], obstacle_pose).distance > 0
    at_a_seam = clears and (obstacle == ground or distance_now(world, obstacle, ground) <= CONTACT_MARGIN)
    # Those queries have overwritten the contacts.
    last_contacts(world)
    return at_a_seam


@routine
def _approach(world: BulletWorldRecord, point: BulletContactPoint) -> float:
    """The speed at which a contact's bodies were closing before the step."""
    return -dot(relative_velocity(world, point, world.previous_state), point.normal)


@routine
def _deepest(points: CArray[BulletContactPoint], count: int) -> float:
    depth = -math.inf
    for rank in range(count):
        depth = max(depth, -points[rank].distance)
    return depth


@routine
def _partner(world: BulletWorldRecord, point: BulletContactPoint, index: int) -> int:
    first, second = bodies_of(world, point)
    return second if first == index else first


@routine
def _normal_towards(world: BulletWorldRecord, point: BulletContactPoint, index: int) -> Vector:
    first, _ = bodies_of(world, point)
    return point.normal if first == index else scale(point.normal, -1.0)


@routine
def _point_on_partner(world: BulletWorldRecord, point: BulletContactPoint, index: int) -> Vector:
    first, _ = bodies_of(world, point)
    return point.on_second if first == index else point.on_first
