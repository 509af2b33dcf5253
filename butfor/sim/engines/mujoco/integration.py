"""Semi-implicit Euler, body by body: first the velocities from the solver's acceleration, and then the poses."""

import math

from butfor.compiled.kernels import inlined, routine
from butfor.compiled.vectors import IDENTITY, ZERO, Vector, add_scaled, dot, length, rotate, scale, turned
from butfor.sim.engines.motors import motor_force, motor_inertia
from butfor.sim.engines.mujoco.broad_phase import update_box
from butfor.sim.engines.mujoco.dynamics import body_motion, principal_frame, times_inertia
from butfor.sim.engines.mujoco.kinematics import place_child
from butfor.sim.engines.mujoco.rest import is_held, is_nearly_still
from butfor.sim.engines.mujoco.tables import FREE_DOFS, NO_DOF, NO_JOINT, MountedJoint, RigidBody
from butfor.sim.engines.mujoco.workspace import Workspace
from butfor.sim.engines.protocol import TOP_SPEED
from butfor.sim.engines.records import CArray
from butfor.sim.engines.reporting import DIVERGED, fail

COLD_START = (0.0, 0.0, 0.0, 0.0, 0.0, 0.0)


@routine
def load_warm_start(body: RigidBody, tree_guess: CArray[float]) -> None:
    """Write what `integrate_velocity` kept of a body's last step into the solver's first guess for its tree."""
    if body.joint == NO_JOINT:
        for dof in range(FREE_DOFS):
            tree_guess[dof] = body.warm_start[dof]
    elif body.joint_dof != NO_DOF:
        tree_guess[body.joint_dof] = body.warm_start[0]


@inlined
def integrate_velocity(work: Workspace, index: int, solution: CArray[float], impact: bool, delay: float) -> bool:
    """Add a step's acceleration to the velocities of a body and of its joint. Says whether it is nearly still.

    Args:
        work: The workspace.
        index: The body.
        solution: The acceleration of each of the island's DOFs.
        impact: Whether the island had an impact, whose acceleration says nothing about the next step's.
        delay: How long before the step that impact happened, in seconds. The pose makes up for the lost time.
    """
    body = work.bodies[index]
    step = work.step
    tree_solution = solution + work.bodies[body.root].first_dof
    acceleration = body_motion(work, index, solution)
    velocity_before = body.velocity
    angular_velocity_before = body.angular_velocity
    remembered_time = 0.0 if impact else step

    body.velocity = add_scaled(velocity_before, acceleration.linear, step)
    body.angular_velocity = add_scaled(angular_velocity_before, acceleration.angular, step)
    body.angular_velocity_gain = scale(acceleration.angular, remembered_time)
    if body.joint_dof != NO_DOF:
        joint = work.joints[body.joint]
        if not is_held(body):
            work.motor_work[body.joint] += _motor_work(joint, acceleration.joint, step)
        joint.velocity += acceleration.joint * step
        joint.velocity_gain = acceleration.joint * remembered_time
        joint.angle += acceleration.joint * step * delay
    elif body.joint == NO_JOINT and delay > 0:
        body.position = add_scaled(body.position, acceleration.linear, step * delay)
        _turn_keeping_energy(work, index, scale(acceleration.angular, step * delay))

    body.warm_start = COLD_START
    if not impact:
        _keep_warm_start(body, tree_solution)

    if not length(body.velocity) + length(body.angular_velocity) < TOP_SPEED:
        fail(work, DIVERGED)
    return is_nearly_still(
        body, velocity_before, angular_velocity_before, acceleration.linear, acceleration.angular, step
    )


@routine
def _motor_work(joint: MountedJoint, acceleration: float, step: float) -> float:
    """The kinetic energy that a joint's motor gives in a step: its impulse times the joint's mean velocity."""
    force = motor_force(joint, joint.angle, joint.velocity) - motor_inertia(joint, step) * acceleration
    force = min(max(force, -joint.strength), joint.strength)
    return force * step * (joint.velocity + acceleration * step / 2)


@routine
def _keep_warm_start(body: RigidBody, solution: CArray[float]) -> None:
    if body.joint == NO_JOINT:
        body.warm_start = solution[0], solution[1], solution[2], solution[3], solution[4], solution[5]
    elif body.joint_dof != NO_DOF:
        body.warm_start = solution[body.joint_dof], 0.0, 0.0, 0.0, 0.0, 0.0


@routine
def _turn_keeping_energy(work: Workspace, index: int, rotation: Vector) -> None:
    """Turn a free body at once by a rotation vector. Its angular velocity keeps its direction and its energy."""
    body = work.bodies[index]
    angular_velocity = body.angular_velocity
    before = dot(angular_velocity, times_inertia(body, principal_frame(work, index), angular_velocity))
    body.orientation = turned(body.orientation, rotation)
    after = dot(angular_velocity, times_inertia(body, principal_frame(work, index), angular_velocity))
    if after > 0:
        body.angular_velocity = scale(angular_velocity, math.sqrt(before / after))


@routine
def integrate_pose(work: Workspace, index: int, time: float, touching: bool) -> None:
    """Move a body at its new velocities for a time. A jointed one takes its state from its parent, which has moved.

    A lone body whose island is not `touching` anything turns at the midpoint's angular velocity, which keeps the
    direction of its angular momentum. Any other must turn at the one that its contacts were solved for.
    """
    body = work.bodies[index]
    if body.joint != NO_JOINT:
        joint = work.joints[body.joint]
        joint.angle += joint.velocity * time
        place_child(work, body.joint)
    elif time > 0:
        body.position = add_scaled(body.position, body.velocity, time)
        if body.angular_velocity != ZERO:
            rotation = scale(body.angular_velocity, time)
            if not touching and body.gyroscopic_change != ZERO:
                gyroscopic_change = rotate(principal_frame(work, index), body.gyroscopic_change)
                rotation = add_scaled(rotation, gyroscopic_change, -time / 2)
                body.angular_velocity = rotate(turned(IDENTITY, rotation), body.angular_velocity)
            body.orientation = turned(body.orientation, rotation)
    update_box(work, index)
