"""Bring the friction between two rigid bodies back to Coulomb's cone, one step late.

For these, Bullet limits friction along the sliding direction and across it separately. A sliding body then resists a
push from the side as if it were at rest, so a box that is pushed off centre does not turn. Multibodies get the cone.
"""

import math

from butfor.compiled.kernels import routine
from butfor.compiled.vectors import Vector, add_scaled, cross, dot, length, scale, subtract
from butfor.sim.engines.pybullet.contacts import bodies_of, friction_impulse, is_contact, normal_impulse
from butfor.sim.engines.pybullet.corrections import correct_force, lever_arm, relative_velocity
from butfor.sim.engines.pybullet.energy import divide_by_inertia
from butfor.sim.engines.pybullet.world_records import BulletContactPoint, BulletWorldRecord
from butfor.sim.engines.records import CArray

CONE_TOLERANCE = 1e-9
"""The share by which friction may exceed its limit through rounding."""

SLOWEST_SLIP = 1e-5
"""A contact that slips more slowly, in m/s, sticks."""

GREATEST_SHARE = 0.75
"""Of a correction. The whole of it would swing from side to side in every step and never die away."""


@routine
def correct_friction(world: BulletWorldRecord, points: CArray[BulletContactPoint], count: int) -> None:
    """Where the friction of a manifold's points was outside the cone, add what was wrong to the correction loads."""
    share = _stable_share(world, points, count)
    for rank in range(count):
        point = points[rank]
        limit = _friction_limit(world, point)
        applied = friction_impulse(world, point)
        if not 0 < limit * (1 + CONE_TOLERANCE) < length(applied):
            continue
        slip = _slip(world, point)
        against = scale(slip, -1.0) if length(slip) > SLOWEST_SLIP else applied
        coulomb = scale(against, limit / length(against))
        correct_force(world, point, scale(subtract(coulomb, applied), share / world.step))


@routine
def _stable_share(world: BulletWorldRecord, points: CArray[BulletContactPoint], count: int) -> float:
    """The share of a correction to apply. It turns the slip, and a slow slip would be turned too far by all of it.

    A manifold's points have one share, so that their forces against each other still cancel.
    """
    total_limit = 0.0
    weighted_speed = 0.0
    weighted_mobility = 0.0
    for rank in range(count):
        point = points[rank]
        limit = _friction_limit(world, point)
        if limit == 0:
            continue
        first, second = bodies_of(world, point)
        total_limit += limit
        weighted_speed += limit * length(_slip(world, point))
        weighted_mobility += limit * _mobility(world, first, point.on_first, point.normal)
        weighted_mobility += limit * _mobility(world, second, point.on_second, point.normal)
    if total_limit == 0:
        return 0.0
    speed = max(weighted_speed / total_limit, SLOWEST_SLIP)
    return GREATEST_SHARE * speed / (speed + weighted_mobility)


@routine
def _friction_limit(world: BulletWorldRecord, point: BulletContactPoint) -> float:
    """The greatest impulse of friction that a point could give in the last step, in N s."""
    if not is_contact(world, point):
        return 0.0
    first, second = bodies_of(world, point)
    return math.sqrt(world.bodies[first].friction * world.bodies[second].friction) * normal_impulse(world, point)


@routine
def _slip(world: BulletWorldRecord, point: BulletContactPoint) -> Vector:
    velocity = relative_velocity(world, point, world.state)
    return add_scaled(velocity, point.normal, -dot(velocity, point.normal))


@routine
def _mobility(world: BulletWorldRecord, index: int, point: Vector, normal: Vector) -> float:
    """The most speed that a unit impulse gives a point, in 1/kg, if its body only slides and turns about the normal."""
    body = world.bodies[index]
    if body.fixed:
        return 0.0
    moment = cross(lever_arm(world, index, point), normal)
    inverse_inertia = dot(normal, divide_by_inertia(body, world.state[index].orientation, normal))
    return 1 / body.mass + dot(moment, moment) * inverse_inertia
