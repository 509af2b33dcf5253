"""Take back the kinetic energy that Bullet's contacts sometimes add to free bodies.

Bullet applies Newton's restitution together with Coulomb friction, and checks no energy.
"""

import math

from butfor.compiled.kernels import routine
from butfor.compiled.vectors import (
    Quaternion,
    Vector,
    add_scaled,
    compose,
    dot,
    inverse,
    multiply,
    rotate,
    scale,
    subtract,
)
from butfor.sim.engines.energy import impulse_share
from butfor.sim.engines.pairs import NO_BODY
from butfor.sim.engines.pybullet.state_transfer import write_state
from butfor.sim.engines.pybullet.world_records import (
    NO_JOINT,
    BodyRecord,
    BulletWorldRecord,
    applied_force,
    applied_torque,
    is_dynamic,
)


@routine
def apply_tensor(body: BodyRecord, orientation: Quaternion, diagonal: Vector, vector: Vector) -> Vector:
    """A world-frame vector times the tensor that has this diagonal on the body's principal axes."""
    principal_frame = compose(orientation, body.principal_axes)
    return rotate(principal_frame, multiply(diagonal, rotate(inverse(principal_frame), vector)))


@routine
def divide_by_inertia(body: BodyRecord, orientation: Quaternion, vector: Vector) -> Vector:
    """A world-frame vector times the inverse of the body's inertia tensor."""
    x, y, z = body.inertia
    return apply_tensor(body, orientation, (1 / x, 1 / y, 1 / z), vector)


@routine
def limit_energy(world: BulletWorldRecord) -> None:
    """Weaken each island's contact impulses until they add no energy. Islands with joints are left alone."""
    # An island's first body comes before its others, so its sums are cleared before any of them adds to them.
    for index in range(world.body_count):
        body = world.bodies[index]
        body.energy_loss = 0.0
        body.energy_gain = 0.0
        body.impulse_scale = 1.0
        if not is_dynamic(body):
            continue
        if body.joint != NO_JOINT or body.next_in_multibody != NO_BODY:
            # Motors may do work, so the island gets a loss for which its impulses are kept whole.
            world.bodies[body.island].energy_loss = -math.inf
        elif body.in_contact:
            _add_to_energy_sums(world, index)

    for index in range(world.body_count):
        island = world.bodies[world.bodies[index].island]
        share = impulse_share(island.energy_loss, island.energy_gain, cancel_lossless=False)
        if share < 1:
            island.impulse_scale = share
            _scale_impulses(world, index, share)


@routine
def _velocities_without_contacts(world: BulletWorldRecord, index: int) -> tuple[Vector, Vector]:
    """The velocity and angular velocity that gravity and its load alone would have given a free body in this step."""
    body = world.bodies[index]
    previous = world.previous_state[index]
    force = applied_force(body)
    torque = applied_torque(body)
    acceleration = add_scaled(world.gravity, force, 1 / body.mass)
    angular_acceleration = divide_by_inertia(body, previous.orientation, torque)
    velocity = add_scaled(previous.velocity, acceleration, world.step)
    angular_velocity = add_scaled(previous.angular_velocity, angular_acceleration, world.step)
    return velocity, angular_velocity


@routine
def _add_to_energy_sums(world: BulletWorldRecord, index: int) -> None:
    """Add a body's terms to the `loss` and `gain` of its island, as `impulse_share` defines them."""
    body = world.bodies[index]
    state = world.state[index]
    velocity, angular_velocity = _velocities_without_contacts(world, index)
    change = subtract(state.velocity, velocity)
    angular_change = subtract(state.angular_velocity, angular_velocity)
    angular_impulse = apply_tensor(body, world.previous_state[index].orientation, body.inertia, angular_change)

    island = world.bodies[body.island]
    island.energy_loss -= body.mass * dot(change, velocity) + dot(angular_impulse, angular_velocity)
    island.energy_gain += body.mass * dot(change, change) + dot(angular_impulse, angular_change)


@routine
def _scale_impulses(world: BulletWorldRecord, index: int, share: float) -> None:
    """Leave a body only a share of what its contacts did to its velocities, and move it back to match."""
    state = world.state[index]
    velocity, angular_velocity = _velocities_without_contacts(world, index)
    excess = scale(subtract(state.velocity, velocity), 1 - share)
    state.position = add_scaled(state.position, excess, -world.step)
    state.velocity = subtract(state.velocity, excess)
    state.angular_velocity = add_scaled(angular_velocity, subtract(state.angular_velocity, angular_velocity), share)
    write_state(world, index, world.bodies[index].uid)
