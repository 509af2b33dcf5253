"""A tree's equations of motion, without contacts, motors or limits.

With u the velocities of its DOFs, a body's velocity is J u and its acceleration is J u' + b, where J is its Jacobian
and b its bias acceleration. With m its mass and inertia, summed over the tree's bodies,

    M u' = f,    M = Σ Jᵀ m J,    f = Σ Jᵀ (load + weight - m b - gyroscopic torque) + joint loads.

The DOFs are then *whitened*: with M = L Lᵀ, J becomes J L⁻ᵀ and f becomes L⁻¹ f. The mass matrix of the new DOFs is the
identity, so force and acceleration are the same numbers, and the solver needs to know nothing else of the tree. The
rest of the engine sees only whitened DOFs, and reads their effect on a body from its Jacobian.
"""

import math
from typing import NamedTuple

from butfor.compiled.kernels import inlined, routine
from butfor.compiled.vectors import (
    AXES,
    IDENTITY,
    ZERO,
    Quaternion,
    Vector,
    add,
    add_scaled,
    compose,
    cross,
    dot,
    inverse,
    matrix,
    multiply,
    rotate,
    scale,
    subtract,
)
from butfor.sim.engines.mujoco.cholesky import factorise
from butfor.sim.engines.mujoco.kinematics import parent_frame
from butfor.sim.engines.mujoco.tables import HINGE, NO_DOF, NO_JOINT, RigidBody
from butfor.sim.engines.mujoco.workspace import Workspace, body_jacobian
from butfor.sim.engines.pairs import NO_BODY
from butfor.sim.engines.records import CArray

MOST_MIDPOINT_ITERATIONS = 10

MIDPOINT_TOLERANCE = 1e-8
"""The iteration stops when it changes the angular velocity by less than this share."""


class BodyMotion(NamedTuple):
    """The velocity, or the acceleration without the bias, of a body and of the joint that holds it, if one does."""

    linear: Vector
    angular: Vector
    joint: float


@inlined
def body_motion(work: Workspace, index: int, of_dofs: CArray[float]) -> BodyMotion:
    """What a velocity or an acceleration of each of its island's DOFs comes to for one body."""
    root = work.bodies[work.bodies[index].root]
    of_tree = of_dofs + root.first_dof
    jacobian = body_jacobian(work, index)
    linear = ZERO
    angular = ZERO
    joint = 0.0
    for dof in range(root.dof_count):
        linear = add_scaled(linear, jacobian[dof].linear, of_tree[dof])
        angular = add_scaled(angular, jacobian[dof].angular, of_tree[dof])
        joint += jacobian[dof].joint * of_tree[dof]
    return BodyMotion(linear, angular, joint)


@routine
def principal_frame(work: Workspace, index: int) -> Quaternion:
    """The orientation of a body's principal axes of inertia."""
    return compose(work.bodies[index].orientation, work.shapes[index].principal_axes)


@routine
def times_inertia(body: RigidBody, frame: Quaternion, vector: Vector) -> Vector:
    """A body's world-frame inertia tensor times a vector, where `frame` is its `principal_frame`."""
    return rotate(frame, multiply(body.inertia, rotate(inverse(frame), vector)))


@routine
def prepare_tree(work: Workspace, root: int, acceleration: CArray[float]) -> None:
    """Fill the whitened Jacobians of a tree's bodies, and the unconstrained `acceleration` of each of its DOFs."""
    body = work.bodies[root]
    if body.joint == NO_JOINT and body.next_in_tree == NO_BODY:
        _prepare_lone_body(work, root, acceleration)
    else:
        _prepare_jointed_tree(work, root, acceleration)


@inlined
def _prepare_lone_body(work: Workspace, index: int, acceleration: CArray[float]) -> None:
    """The common case. With rotations about the principal axes, M is diagonal and L is its square root."""
    body = work.bodies[index]
    frame = IDENTITY
    gyroscopic_change = ZERO
    if body.inertia[0] != body.inertia[1] or body.inertia[0] != body.inertia[2]:
        frame = principal_frame(work, index)
        gyroscopic_change = _gyroscopic_change(body.inertia, rotate(inverse(frame), body.angular_velocity), work.step)
    body.gyroscopic_change = gyroscopic_change

    jacobian = body_jacobian(work, index)
    rotation = matrix(frame)
    inverse_root_mass = 1 / math.sqrt(body.mass)
    force = add_scaled(body.force, body.gravity, body.mass)
    for axis in range(3):
        translation = jacobian[axis]
        translation.linear = scale(AXES[axis], inverse_root_mass)
        translation.angular = ZERO
        acceleration[axis] = force[axis] * inverse_root_mass

        root_moment = math.sqrt(body.inertia[axis])
        principal_axis = rotation[axis], rotation[axis + 3], rotation[axis + 6]
        turn = jacobian[axis + 3]
        turn.linear = ZERO
        turn.angular = scale(principal_axis, 1 / root_moment)
        acceleration[axis + 3] = dot(turn.angular, body.torque) + gyroscopic_change[axis] * root_moment / work.step


@routine
def _gyroscopic_change(inertia: Vector, before: Vector, step: float) -> Vector:
    """What a step adds to a free body's angular velocity `before`, in its principal frame.

    Euler's equations, I w' = cross(I w, w), are integrated by the implicit midpoint rule, which keeps the energy and
    the angular momentum's size. The iteration stops early, so the result is scaled to the energy that the body had.
    """
    ix, iy, iz = inertia
    coefficients = step * (iy - iz) / ix, step * (iz - ix) / iy, step * (ix - iy) / iz
    after = before
    for _ in range(MOST_MIDPOINT_ITERATIONS):
        guess = after
        wx, wy, wz = scale(add(before, guess), 0.5)
        after = add(before, multiply(coefficients, (wy * wz, wz * wx, wx * wy)))
        revision = subtract(after, guess)
        if dot(revision, revision) <= MIDPOINT_TOLERANCE * MIDPOINT_TOLERANCE * dot(before, before):
            break
    twice_energy_before = dot(multiply(inertia, before), before)
    twice_energy_after = dot(multiply(inertia, after), after)
    if twice_energy_after > 0:
        return subtract(scale(after, math.sqrt(twice_energy_before / twice_energy_after)), before)
    return ZERO


@routine
def _prepare_jointed_tree(work: Workspace, root: int, force: CArray[float]) -> None:
    dof_count = work.bodies[root].dof_count
    for entry in range(dof_count * dof_count):
        work.mass_matrix[entry] = 0.0
    for dof in range(dof_count):
        force[dof] = 0.0

    index = root
    while index != NO_BODY:
        _fill_jacobian(work, index, dof_count)
        _fill_bias(work, index)
        _add_body_terms(work, index, dof_count, force)
        index = work.bodies[index].next_in_tree

    factorise(work.mass_matrix, dof_count)
    for dof in range(dof_count):
        _whiten_dof(work, root, dof, force)


@routine
def _fill_jacobian(work: Workspace, index: int, dof_count: int) -> None:
    """Fill a body's Jacobian: its parent's, carried to its own centre of mass, and a column for its joint."""
    body = work.bodies[index]
    jacobian = body_jacobian(work, index)
    for dof in range(dof_count):
        jacobian[dof].linear = ZERO
        jacobian[dof].angular = ZERO
        jacobian[dof].joint = 0.0
    if body.joint == NO_JOINT:
        for axis in range(3):
            jacobian[axis].linear = AXES[axis]
            jacobian[axis + 3].angular = AXES[axis]
        return

    parent = parent_frame(work, body.joint)
    if body.root != index:
        lever = subtract(body.position, parent.position)
        parent_jacobian = body_jacobian(work, body.parent)
        for dof in range(dof_count):
            inherited = parent_jacobian[dof]
            jacobian[dof].linear = add(inherited.linear, cross(inherited.angular, lever))
            jacobian[dof].angular = inherited.angular

    if body.joint_dof != NO_DOF:
        joint = work.joints[body.joint]
        axis_in_world = rotate(parent.orientation, joint.axis_in_parent)
        own = jacobian[body.joint_dof]
        own.joint = 1.0
        if work.wiring[body.joint].kind == HINGE:
            own.linear = cross(axis_in_world, rotate(body.orientation, joint.anchor_to_child))
            own.angular = axis_in_world
        else:
            own.linear = axis_in_world


@routine
def _fill_bias(work: Workspace, index: int) -> None:
    """Fill a body's bias acceleration from its parent's and from its own Jacobian, before that is whitened.

    Stored velocities lag the pose by half a step. Centrifugal and Coriolis terms taken from them would pump energy in,
    so each is first advanced by half of what it last gained.
    """
    body = work.bodies[index]
    bias = work.biases[index]
    bias.linear = ZERO
    bias.angular = ZERO
    bias.angular_velocity = ZERO
    if body.joint == NO_JOINT:
        bias.angular_velocity = add_scaled(body.angular_velocity, body.angular_velocity_gain, 0.5)
        return

    lever = subtract(body.position, parent_frame(work, body.joint).position)
    if body.root != index:
        inherited = work.biases[body.parent]
        bias.linear = add(inherited.linear, cross(inherited.angular, lever))
        bias.angular = inherited.angular
        bias.angular_velocity = inherited.angular_velocity
    parent_angular_velocity = bias.angular_velocity
    centripetal = cross(parent_angular_velocity, cross(parent_angular_velocity, lever))
    bias.linear = add(bias.linear, centripetal)

    if body.joint_dof != NO_DOF:
        joint = work.joints[body.joint]
        own = body_jacobian(work, index)[body.joint_dof]
        joint_velocity = joint.velocity + joint.velocity_gain / 2
        bias.angular_velocity = add_scaled(parent_angular_velocity, own.angular, joint_velocity)
        # The sum gives the Coriolis term, with twice the parent's angular velocity, and a hinge's own centripetal one.
        both_angular_velocities = add(parent_angular_velocity, bias.angular_velocity)
        bias.linear = add_scaled(bias.linear, cross(both_angular_velocities, own.linear), joint_velocity)
        bias.angular = add_scaled(bias.angular, cross(parent_angular_velocity, own.angular), joint_velocity)


@routine
def _add_body_terms(work: Workspace, index: int, dof_count: int, force: CArray[float]) -> None:
    """Add a body's terms to f and to the lower triangle of M."""
    body = work.bodies[index]
    bias = work.biases[index]
    jacobian = body_jacobian(work, index)
    frame = principal_frame(work, index)

    net_force = add_scaled(body.force, subtract(body.gravity, bias.linear), body.mass)
    gyroscopic_torque = cross(bias.angular_velocity, times_inertia(body, frame, bias.angular_velocity))
    net_torque = subtract(body.torque, add(times_inertia(body, frame, bias.angular), gyroscopic_torque))
    for row in range(dof_count):
        force[row] += dot(jacobian[row].linear, net_force) + dot(jacobian[row].angular, net_torque)
        momentum = scale(jacobian[row].linear, body.mass)
        angular_momentum = times_inertia(body, frame, jacobian[row].angular)
        for column in range(row + 1):
            entry = dot(momentum, jacobian[column].linear) + dot(angular_momentum, jacobian[column].angular)
            work.mass_matrix[row * dof_count + column] += entry
    if body.joint_dof != NO_DOF:
        force[body.joint_dof] += work.joints[body.joint].load


@routine
def _whiten_dof(work: Workspace, root: int, dof: int, force: CArray[float]) -> None:
    """Take one step of forward substitution with L, in the force and in every Jacobian of the tree."""
    factor = work.mass_matrix + dof * work.bodies[root].dof_count
    for earlier in range(dof):
        force[dof] -= factor[earlier] * force[earlier]
    force[dof] /= factor[dof]

    index = root
    while index != NO_BODY:
        jacobian = body_jacobian(work, index)
        column = jacobian[dof]
        linear = column.linear
        angular = column.angular
        joint = column.joint
        for earlier in range(dof):
            linear = add_scaled(linear, jacobian[earlier].linear, -factor[earlier])
            angular = add_scaled(angular, jacobian[earlier].angular, -factor[earlier])
            joint -= jacobian[earlier].joint * factor[earlier]
        column.linear = scale(linear, 1 / factor[dof])
        column.angular = scale(angular, 1 / factor[dof])
        column.joint = joint / factor[dof]
        index = work.bodies[index].next_in_tree
