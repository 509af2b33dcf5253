"""Correct the bounces of multibodies, one step late.

For a multibody, Bullet reflects a speed that already includes this step's gravity and loads, and then adds the speed
that undoes the overlap. On a lively floor that keeps it hopping for ever. Bullet's remedy works only for rigid bodies:
https://github.com/bulletphysics/bullet3/issues/3094

The excess is taken back as a load on the next step.
"""

import math

from butfor.compiled.kernels import routine
from butfor.compiled.vectors import Vector, add, cross, dot, scale, subtract
from butfor.sim.engines.pybullet.contacts import bodies_of, is_contact, normal_impulse, quantised
from butfor.sim.engines.pybullet.settings import CONTACT_ERP
from butfor.sim.engines.pybullet.world_records import (
    BodyRecord,
    BulletContactPoint,
    BulletContacts,
    BulletWorldRecord,
    StateRecord,
)
from butfor.sim.engines.reporting import record

RESTITUTION_THRESHOLD_STEPS = 3.0
"""In a world with multibodies, an impact bounces only above the speed that gravity adds in this many steps."""


@routine
def correct_bounces(world: BulletWorldRecord, contacts: BulletContacts) -> None:
    """Add to the bodies' correction loads for each contact at which a multibody bounced too fast."""
    for rank in range(contacts.count):
        point = contacts.points[rank]
        first, second = bodies_of(world, point)
        both_rigid = world.bodies[first].is_rigid_body and world.bodies[second].is_rigid_body
        if not both_rigid and is_contact(world, point):
            _correct_bounce(world, point, first, second)


@routine
def _correct_bounce(world: BulletWorldRecord, point: BulletContactPoint, first: int, second: int) -> None:
    body = world.bodies[first]
    other = world.bodies[second]
    normal = point.normal
    lever = _lever_arm(world, first, point.on_first)
    other_lever = _lever_arm(world, second, point.on_second)

    # The speeds at which the two points separate.
    before = _speed_along(body, world.previous_state[first], lever, normal)
    before -= _speed_along(other, world.previous_state[second], other_lever, normal)
    after = _speed_along(body, world.state[first], lever, normal)
    after -= _speed_along(other, world.state[second], other_lever, normal)

    restitution = math.sqrt(body.restitution * other.restitution)
    # Without the speed that undoes the overlap, what is left is what Bullet reflected.
    reflected = after + CONTACT_ERP * min(point.distance, 0.0) / world.step
    excess = after + restitution * min(before, 0.0)
    bounced = restitution > 0 and reflected > restitution * world.restitution_threshold / 2
    if not (bounced and excess > 0):
        return

    # Bullet's impulse stopped the approach and then gave the speed `after`. The excess has its share of that.
    approach = reflected / restitution
    excess_impulse = normal_impulse(world, point) * excess / (after + approach)
    _add_correction(body, scale(normal, -excess_impulse / world.step), lever)
    _add_correction(other, scale(normal, excess_impulse / world.step), other_lever)
    record(world, first, second, -quantised(excess_impulse))


@routine
def _lever_arm(world: BulletWorldRecord, index: int, point: Vector) -> Vector:
    """From a body's centre of mass to a contact point, which Bullet found before the step moved the body."""
    if world.bodies[index].fixed:
        return subtract(point, world.state[index].position)
    return subtract(point, world.previous_state[index].position)


@routine
def _speed_along(body: BodyRecord, state: StateRecord, lever: Vector, normal: Vector) -> float:
    if body.fixed:
        return 0.0
    return dot(add(state.velocity, cross(state.angular_velocity, lever)), normal)


@routine
def _add_correction(body: BodyRecord, force: Vector, lever: Vector) -> None:
    body.correction_force = add(body.correction_force, _quantised_vector(force))
    body.correction_torque = add(body.correction_torque, _quantised_vector(cross(lever, force)))


@routine
def _quantised_vector(vector: Vector) -> Vector:
    x, y, z = vector
    return quantised(x), quantised(y), quantised(z)
