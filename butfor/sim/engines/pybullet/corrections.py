"""Make up for an error at a contact one step late, by a load on the next step. Everything is in the world frame."""

from butfor.compiled.kernels import routine
from butfor.compiled.vectors import ZERO, Vector, add, cross, scale, subtract
from butfor.sim.engines.pybullet.contacts import bodies_of, quantised_vector
from butfor.sim.engines.pybullet.world_records import BodyRecord, BulletContactPoint, BulletWorldRecord, StateRecord
from butfor.sim.engines.records import CArray


@routine
def lever_arm(world: BulletWorldRecord, index: int, point: Vector) -> Vector:
    """From a body's centre of mass to a contact point, which Bullet found before the step moved the body."""
    return subtract(point, world.previous_state[index].position)


@routine
def relative_velocity(world: BulletWorldRecord, point: BulletContactPoint, states: CArray[StateRecord]) -> Vector:
    """The velocity of a contact's first body against its second, at the contact, in the given states of all bodies."""
    first, second = bodies_of(world, point)
    velocity = _velocity_at(world.bodies[first], states[first], lever_arm(world, first, point.on_first))
    other_velocity = _velocity_at(world.bodies[second], states[second], lever_arm(world, second, point.on_second))
    return subtract(velocity, other_velocity)


@routine
def correct_force(world: BulletWorldRecord, point: BulletContactPoint, force: Vector) -> None:
    """In the next step, apply a force to a contact's first body, and its opposite to the second."""
    first, second = bodies_of(world, point)
    _add_force(world.bodies[first], force, lever_arm(world, first, point.on_first))
    _add_force(world.bodies[second], scale(force, -1.0), lever_arm(world, second, point.on_second))


@routine
def correct_torque(body: BodyRecord, torque: Vector) -> None:
    """In the next step, apply a torque to a body."""
    body.correction_torque = add(body.correction_torque, quantised_vector(torque))


@routine
def _add_force(body: BodyRecord, force: Vector, lever: Vector) -> None:
    body.correction_force = add(body.correction_force, quantised_vector(force))
    correct_torque(body, cross(lever, force))


@routine
def _velocity_at(body: BodyRecord, state: StateRecord, lever: Vector) -> Vector:
    if body.fixed:
        return ZERO
    return add(state.velocity, cross(state.angular_velocity, lever))
