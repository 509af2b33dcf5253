"""Give a free multibody the momentum that its loads and contacts account for.

A step in joint coordinates keeps neither momentum exactly, so a body that wags would swim through a vacuum. The error
is removed by a rigid motion of the whole multibody, which leaves its joints as they are.
"""

from typing import NamedTuple

from butfor.compiled.kernels import routine
from butfor.compiled.vectors import X_AXIS, Y_AXIS, Z_AXIS, ZERO, Vector, add, add_scaled, cross, dot, scale, subtract
from butfor.sim.engines.pairs import NO_BODY
from butfor.sim.engines.pybullet.contacts import (
    bodies_of,
    friction_impulse,
    is_contact,
    normal_impulse,
    quantised_vector,
)
from butfor.sim.engines.pybullet.energy import apply_tensor
from butfor.sim.engines.pybullet.state_transfer import write_state
from butfor.sim.engines.pybullet.world_records import (
    NO_JOINT,
    BulletContacts,
    BulletWorldRecord,
    StateRecord,
    is_dynamic,
)
from butfor.sim.engines.records import CArray


class Momenta(NamedTuple):
    """Momenta or impulses, in the world frame. The angular one is about the multibody's centre of mass."""

    linear: Vector
    angular: Vector


@routine
def keep_momenta(world: BulletWorldRecord, contacts: BulletContacts) -> None:
    """Correct the last step of each multibody that has joints and hangs from nothing."""
    for index in range(world.body_count):
        body = world.bodies[index]
        if is_dynamic(body) and body.joint == NO_JOINT and body.next_in_multibody != NO_BODY:
            _keep_momenta_of(world, index, contacts)


@routine
def _keep_momenta_of(world: BulletWorldRecord, root: int, contacts: BulletContacts) -> None:
    mass = _total_mass(world, root)
    previous_centre = scale(_first_moment(world, root, world.previous_state), 1 / mass)
    previous = _momenta(world, root, world.previous_state, previous_centre)
    from_loads = _impulses_of_loads(world, root, previous_centre)
    from_contacts = _impulses_of_contacts(world, root, previous_centre, contacts)
    linear = add(previous.linear, add(from_loads.linear, from_contacts.linear))
    angular = add(previous.angular, add(from_loads.angular, from_contacts.angular))

    centre = scale(_first_moment(world, root, world.state), 1 / mass)
    present = _momenta(world, root, world.state, centre)
    shift = subtract(add_scaled(previous_centre, linear, world.step / mass), centre)
    velocity = scale(subtract(linear, present.linear), 1 / mass)
    spin = _spin_for(world, root, centre, subtract(angular, present.angular))

    member = root
    while member != NO_BODY:
        state = world.state[member]
        state.velocity = add(state.velocity, add(velocity, cross(spin, subtract(state.position, centre))))
        state.angular_velocity = add(state.angular_velocity, spin)
        state.position = add(state.position, shift)
        member = world.bodies[member].next_in_multibody
    write_state(world, root, world.bodies[root].uid)


@routine
def _total_mass(world: BulletWorldRecord, root: int) -> float:
    total = 0.0
    member = root
    while member != NO_BODY:
        total += world.bodies[member].mass
        member = world.bodies[member].next_in_multibody
    return total


@routine
def _first_moment(world: BulletWorldRecord, root: int, states: CArray[StateRecord]) -> Vector:
    """The sum of each member's mass times its position."""
    total = ZERO
    member = root
    while member != NO_BODY:
        total = add_scaled(total, states[member].position, world.bodies[member].mass)
        member = world.bodies[member].next_in_multibody
    return total


@routine
def _momenta(world: BulletWorldRecord, root: int, states: CArray[StateRecord], centre: Vector) -> Momenta:
    linear = ZERO
    angular = ZERO
    member = root
    while member != NO_BODY:
        body = world.bodies[member]
        state = states[member]
        own = scale(state.velocity, body.mass)
        linear = add(linear, own)
        angular = add(angular, cross(subtract(state.position, centre), own))
        angular = add(angular, apply_tensor(body, state.orientation, body.inertia, state.angular_velocity))
        member = body.next_in_multibody
    return Momenta(linear, angular)


@routine
def _impulses_of_loads(world: BulletWorldRecord, root: int, centre: Vector) -> Momenta:
    """What gravity, the caller's loads and the corrections of contacts gave in the last step."""
    force = ZERO
    torque = ZERO
    member = root
    while member != NO_BODY:
        body = world.bodies[member]
        load = add(body.force, body.correction_force)
        force = add(force, add_scaled(load, world.gravity, body.mass))
        torque = add(torque, cross(subtract(world.previous_state[member].position, centre), load))
        torque = add(torque, add(body.torque, body.correction_torque))
        member = body.next_in_multibody
    return Momenta(scale(force, world.step), scale(torque, world.step))


@routine
def _impulses_of_contacts(world: BulletWorldRecord, root: int, centre: Vector, contacts: BulletContacts) -> Momenta:
    """What contacts with other Bullet bodies gave in the last step."""
    linear = ZERO
    angular = ZERO
    for rank in range(contacts.count):
        point = contacts.points[rank]
        first, second = bodies_of(world, point)
        is_first = world.bodies[first].root == root
        is_second = world.bodies[second].root == root
        if is_first == is_second or not is_contact(world, point):
            continue
        on_first = add_scaled(friction_impulse(world, point), point.normal, normal_impulse(world, point))
        impulse = on_first if is_first else scale(on_first, -1.0)
        lever = subtract(point.on_first if is_first else point.on_second, centre)
        linear = add(linear, quantised_vector(impulse))
        angular = add(angular, quantised_vector(cross(lever, impulse)))
    return Momenta(linear, angular)


@routine
def _spin_for(world: BulletWorldRecord, root: int, centre: Vector, angular_momentum: Vector) -> Vector:
    """The angular velocity at which the multibody, held rigid, has this angular momentum. Cramer's rule finds it."""
    x = _rigid_angular_momentum(world, root, centre, X_AXIS)
    y = _rigid_angular_momentum(world, root, centre, Y_AXIS)
    z = _rigid_angular_momentum(world, root, centre, Z_AXIS)
    numerators = (
        dot(angular_momentum, cross(y, z)),
        dot(angular_momentum, cross(z, x)),
        dot(angular_momentum, cross(x, y)),
    )
    return scale(numerators, 1 / dot(x, cross(y, z)))


@routine
def _rigid_angular_momentum(world: BulletWorldRecord, root: int, centre: Vector, spin: Vector) -> Vector:
    total = ZERO
    member = root
    while member != NO_BODY:
        body = world.bodies[member]
        lever = subtract(world.state[member].position, centre)
        total = add_scaled(total, cross(lever, cross(spin, lever)), body.mass)
        total = add(total, apply_tensor(body, world.state[member].orientation, body.inertia, spin))
        member = body.next_in_multibody
    return total
