"""Sleep. An island of rigid bodies that has settled is made static, and a world of such islands takes no steps.

Bullet's own sleep wakes a body as soon as another's bounding box comes near, so a near miss would change its motion.
Here only a contact that is reported wakes it.
"""

from butfor.compiled.kernels import kernel, routine
from butfor.compiled.vectors import ZERO, Vector, length, subtract
from butfor.sim.engines.pairs import CONTACT_MARGIN
from butfor.sim.engines.pybullet.bullet_bodies import ACTIVATION_STATE_DISABLE_SLEEPING, ACTIVATION_STATE_SLEEP
from butfor.sim.engines.pybullet.c_interface import DOUBLE, INT, POINTER, c_function, submit
from butfor.sim.engines.pybullet.contacts import bodies_of, is_contact, last_contacts
from butfor.sim.engines.pybullet.distances import distance_now, may_touch
from butfor.sim.engines.pybullet.state_transfer import write_state
from butfor.sim.engines.pybullet.world_records import (
    BASE_LINK,
    BodyRecord,
    BulletWorldRecord,
    c_vector,
    is_dynamic,
    worlds_at,
)
from butfor.sim.engines.reporting import record
from butfor.sim.engines.rest import STILL_GAIN, STILL_SPEED, STILL_STEPS

STATIC_MASS = 0.0

RESTING_OVERLAP = 2e-5
"""The deepest that a sleeper may lie in another body, in metres."""

begin_dynamics_change = c_function("b3InitChangeDynamicsInfo", [POINTER], returns=POINTER)
set_mass = c_function("b3ChangeDynamicsInfoSetMass", [POINTER, INT, INT, DOUBLE])
set_inertia = c_function("b3ChangeDynamicsInfoSetLocalInertiaDiagonal", [POINTER, INT, INT, POINTER])
set_activation_state = c_function("b3ChangeDynamicsInfoSetActivationState", [POINTER, INT, INT])


@routine
def put_settled_to_sleep(world: BulletWorldRecord) -> None:
    """Put to sleep each island whose bodies have all settled, and have been pushed out of any overlap."""
    # An island's first body comes before its others, so its mark is cleared before any of them sets it.
    for index in range(world.body_count):
        body = world.bodies[index]
        body.unsettled = False
        if is_dynamic(body):
            _update_settled(world, index)
            if not body.settled or world.overlap[index] > RESTING_OVERLAP:
                world.bodies[body.island].unsettled = True

    for index in range(world.body_count):
        body = world.bodies[index]
        if body.settled and not world.bodies[body.island].unsettled:
            _fall_asleep(world, index)


@routine
def wake(world: BulletWorldRecord, index: int) -> None:
    """Have a body settle anew, and wake its whole island if that sleeps."""
    body = world.bodies[index]
    _restart_settling(body)
    if not body.asleep:
        return
    for other_index in range(world.body_count):
        other = world.bodies[other_index]
        if other.asleep and other.island == body.island:
            other.asleep = False
            _restart_settling(other)
            _set_dynamics(world, other, other.mass, ACTIVATION_STATE_DISABLE_SLEEPING)


@routine
def wake_if_load_changed(world: BulletWorldRecord, index: int) -> None:
    """Wake a body whose load is new, unless it is in contact and the change is as slight as a drag on its jitter."""
    body = world.bodies[index]
    force_change = length(subtract(body.force, body.waking_force))
    torque_change = length(subtract(body.torque, body.waking_torque))
    x, y, z = body.inertia
    largest_acceleration = force_change / body.mass + torque_change * body.bounding_radius / min(x, y, z)
    tolerance = STILL_GAIN if body.in_contact else 0.0
    # The comparison is negated so that NaN wakes the body too.
    if not largest_acceleration <= tolerance:
        body.waking_force = body.force
        body.waking_torque = body.torque
        wake(world, index)


@routine
def wake_touched(world: BulletWorldRecord, index: int) -> None:
    """Wake the sleepers that a body touches, before a step in which they would be an immovable wall."""
    for other in range(world.body_count):
        if not (world.bodies[other].asleep and may_touch(world, index, other)):
            continue
        if distance_now(world, index, other) <= CONTACT_MARGIN:
            record(world, index, other, 0.0)
            wake(world, other)


@kernel
def wake_edited(address: int) -> None:
    """Wake the bodies that are marked as `edited`, and those in contact with them."""
    world = worlds_at(address)[0]
    contacts = last_contacts(world)
    for rank in range(contacts.count):
        point = contacts.points[rank]
        if is_contact(world, point):
            first, second = bodies_of(world, point)
            if world.bodies[second].edited:
                wake(world, first)
            if world.bodies[first].edited:
                wake(world, second)
    for index in range(world.body_count):
        if world.bodies[index].edited:
            wake(world, index)


@routine
def _update_settled(world: BulletWorldRecord, index: int) -> None:
    """A rigid body settles once it has been still for `STILL_STEPS`, under no net force."""
    body = world.bodies[index]
    state = world.state[index]
    speed = _fastest_point_speed(body, state.velocity, state.angular_velocity)
    # Nothing would stop a body that touches nothing, however slow it is.
    still = speed == 0 or (speed < STILL_SPEED and body.in_contact)
    if not (still and body.is_rigid_body):
        _restart_settling(body)
        return
    if body.still_steps % STILL_STEPS == 0:
        _sample_motion(world, index)
    body.still_steps += 1


@routine
def _sample_motion(world: BulletWorldRecord, index: int) -> None:
    """Compare a still body's velocities with those of `STILL_STEPS` ago, and mark it as settled if nothing drives it.

    A net force changes them alike in one period and the next, whether it speeds the body up or turns it round. The
    solver's jitter does not.
    """
    body = world.bodies[index]
    state = world.state[index]
    gain = subtract(state.velocity, body.sampled_velocity)
    angular_gain = subtract(state.angular_velocity, body.sampled_angular_velocity)
    size = _fastest_point_speed(body, gain, angular_gain)
    variation = _fastest_point_speed(body, subtract(gain, body.gain), subtract(angular_gain, body.angular_gain))

    periods = body.still_steps // STILL_STEPS
    is_slight = periods >= 1 and size <= STILL_GAIN * STILL_STEPS * world.step
    is_jitter = periods >= 2 and variation > size
    if is_slight or is_jitter:
        body.settled = True

    body.sampled_velocity = state.velocity
    body.sampled_angular_velocity = state.angular_velocity
    body.gain = gain
    body.angular_gain = angular_gain


@routine
def _fastest_point_speed(body: BodyRecord, velocity: Vector, angular_velocity: Vector) -> float:
    return length(velocity) + length(angular_velocity) * body.bounding_radius


@routine
def _restart_settling(body: BodyRecord) -> None:
    body.settled = False
    body.still_steps = 0


@routine
def _fall_asleep(world: BulletWorldRecord, index: int) -> None:
    body = world.bodies[index]
    world.state[index].velocity = ZERO
    world.state[index].angular_velocity = ZERO
    write_state(world, index, body.uid)
    body.impulse_scale = 1.0
    body.asleep = True
    _restart_settling(body)
    _set_dynamics(world, body, STATIC_MASS, ACTIVATION_STATE_SLEEP)


@routine
def _set_dynamics(world: BulletWorldRecord, body: BodyRecord, mass: float, activation_state: int) -> None:
    command = begin_dynamics_change(world.client)
    set_mass(command, body.uid, BASE_LINK, mass)
    # Given a mass alone, Bullet would work out an inertia of its own from the shape.
    set_inertia(command, body.uid, BASE_LINK, c_vector(world, body.inertia))
    set_activation_state(command, body.uid, activation_state)
    submit(world.client, command)
