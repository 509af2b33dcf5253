"""Keep the energy of a tree of linked bodies, and its momentum if it *floats*: if no joint ties it to the world.

A step in the joints' coordinates keeps them only to first order, so a chain would run down and a snake could swim
through empty space. They are therefore integrated from the applied forces alone, and after the step the tree's motion
is given the small correction that makes up the difference.
"""

import math

from butfor.compiled.kernels import routine
from butfor.compiled.vectors import AXES, ZERO, Vector, add, add_scaled, cross, dot, scale, subtract
from butfor.sim.engines.mujoco.broad_phase import update_box
from butfor.sim.engines.mujoco.cholesky import factorise, substitute
from butfor.sim.engines.mujoco.dynamics import body_motion, principal_frame, times_inertia
from butfor.sim.engines.mujoco.tables import NO_JOINT
from butfor.sim.engines.mujoco.workspace import Workspace
from butfor.sim.engines.pairs import NO_BODY

MOST_ENERGY_CORRECTION = 0.1
"""A share of the energy. It is reached only when a tree has all but stopped."""


@routine
def predict_totals(work: Workspace, root: int, delay: float) -> None:
    """Fill `work.totals[root]` with what a solved tree should have after the step. Call it before anything moves.

    Each body's true acceleration, with its bias, gives the force on it. In the sums over the tree, the forces that hold
    the joints together cancel. `delay` is as in `integrate_velocity`.
    """
    step = work.step
    centre = _centre_of_mass(work, root)
    mass = 0.0
    energy = 0.0
    linear = ZERO
    angular = ZERO
    total_impulse = ZERO
    index = root
    while index != NO_BODY:
        body = work.bodies[index]
        bias = work.biases[index]
        frame = principal_frame(work, index)
        acceleration = body_motion(work, index, work.problem[0].qacc)
        gyroscopic_torque = cross(bias.angular_velocity, times_inertia(body, frame, bias.angular_velocity))
        torque = add(times_inertia(body, frame, add(acceleration.angular, bias.angular)), gyroscopic_torque)
        impulse = scale(add(acceleration.linear, bias.linear), body.mass * step)
        own_linear = add_scaled(impulse, body.velocity, body.mass)
        spin = add_scaled(times_inertia(body, frame, body.angular_velocity), torque, step)

        mass += body.mass
        energy += _kinetic_energy(work, index)
        energy += dot(impulse, add_scaled(body.velocity, acceleration.linear, step / 2))
        energy += dot(torque, add_scaled(body.angular_velocity, acceleration.angular, step / 2)) * step
        total_impulse = add(total_impulse, impulse)
        linear = add(linear, own_linear)
        angular = add(angular, add(spin, cross(subtract(body.position, centre), own_linear)))
        index = body.next_in_tree

    totals = work.totals[root]
    totals.mass = mass
    totals.kinetic_energy = energy
    totals.linear = linear
    totals.angular = angular
    totals.centre = add_scaled(add_scaled(centre, linear, step / mass), total_impulse, delay / mass)


@routine
def restore_energy(work: Workspace, root: int) -> None:
    """Scale a tree's velocities so that it has the kinetic energy that `predict_totals` found.

    A floating tree must have its momentum restored before this, and again after, so that only its inner motion changes.
    """
    wanted = work.totals[root]
    floats = work.bodies[root].joint == NO_JOINT
    of_centre = dot(wanted.linear, wanted.linear) / (2 * wanted.mass) if floats else 0.0
    energy = 0.0
    index = root
    while index != NO_BODY:
        energy += _kinetic_energy(work, index)
        index = work.bodies[index].next_in_tree
    if not energy > of_centre:
        return

    correction = (wanted.kinetic_energy - energy) / (energy - of_centre)
    factor = math.sqrt(1 + min(max(correction, -MOST_ENERGY_CORRECTION), MOST_ENERGY_CORRECTION))
    index = root
    while index != NO_BODY:
        body = work.bodies[index]
        body.velocity = scale(body.velocity, factor)
        body.angular_velocity = scale(body.angular_velocity, factor)
        if body.joint != NO_JOINT:
            work.joints[body.joint].velocity *= factor
        index = body.next_in_tree


@routine
def restore_momentum(work: Workspace, root: int) -> None:
    """Shift, push and spin a floating tree as one rigid body, so that it has what `predict_totals` found."""
    wanted = work.totals[root]
    centre = _centre_of_mass(work, root)
    missing_linear = wanted.linear
    missing_angular = wanted.angular
    inertia = work.mass_matrix  # [3, 3], of the whole tree about its centre
    for entry in range(9):
        inertia[entry] = 0.0

    index = root
    while index != NO_BODY:
        body = work.bodies[index]
        lever = subtract(body.position, centre)
        frame = principal_frame(work, index)
        own_linear = scale(body.velocity, body.mass)
        own_angular = add(times_inertia(body, frame, body.angular_velocity), cross(lever, own_linear))
        missing_linear = subtract(missing_linear, own_linear)
        missing_angular = subtract(missing_angular, own_angular)
        for row in range(3):
            from_lever = cross(lever, cross(AXES[row], lever))
            moments = add_scaled(times_inertia(body, frame, AXES[row]), from_lever, body.mass)
            for column in range(3):
                inertia[3 * row + column] += moments[column]
        index = body.next_in_tree

    solution = inertia + 9
    for axis in range(3):
        solution[axis] = missing_angular[axis]
    factorise(inertia, 3)
    substitute(inertia, 3, solution)
    spin = solution[0], solution[1], solution[2]
    push = scale(missing_linear, 1 / wanted.mass)

    index = root
    while index != NO_BODY:
        body = work.bodies[index]
        body.velocity = add(body.velocity, add(push, cross(spin, subtract(body.position, centre))))
        body.angular_velocity = add(body.angular_velocity, spin)
        body.position = add(body.position, subtract(wanted.centre, centre))
        update_box(work, index)
        index = body.next_in_tree


@routine
def _kinetic_energy(work: Workspace, index: int) -> float:
    body = work.bodies[index]
    spin = times_inertia(body, principal_frame(work, index), body.angular_velocity)
    return (body.mass * dot(body.velocity, body.velocity) + dot(spin, body.angular_velocity)) / 2


@routine
def _centre_of_mass(work: Workspace, root: int) -> Vector:
    mass = 0.0
    moment = ZERO
    index = root
    while index != NO_BODY:
        body = work.bodies[index]
        mass += body.mass
        moment = add_scaled(moment, body.position, body.mass)
        index = body.next_in_tree
    return scale(moment, 1 / mass)
