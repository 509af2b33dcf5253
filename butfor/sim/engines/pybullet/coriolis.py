"""Correct the Coriolis terms of multibodies: their centrifugal, Coriolis and gyroscopic forces.

Bullet takes them from velocities that lag the pose by half a step, which pumps energy into anything that swings or
tumbles. Multibodies that gain energy are reported, without a cause, in
https://github.com/bulletphysics/bullet3/issues/290

The terms are worked out twice, as in the forward pass of the recursive Newton-Euler algorithm: from Bullet's velocities
and from velocities that are half a step ahead. The next step is given the difference as a load.
"""

from butfor.compiled.kernels import routine
from butfor.compiled.vectors import ZERO, add, add_scaled, cross, rotate, scale, subtract
from butfor.sim.engines.pairs import NO_BODY
from butfor.sim.engines.pybullet.energy import apply_tensor
from butfor.sim.engines.pybullet.world_records import NO_JOINT, BulletWorldRecord

# How far ahead velocities are extrapolated, in steps.
AS_BULLET_HAS_THEM = 0.0
HALF_A_STEP_AHEAD = 0.5


@routine
def correct_coriolis_terms(world: BulletWorldRecord, root: int) -> None:
    """Add to the Coriolis loads of a multibody's bodies. Bullet subtracts its terms, so adding them cancels them."""
    _add_coriolis_terms(world, root, AS_BULLET_HAS_THEM, sign=1.0)
    _add_coriolis_terms(world, root, HALF_A_STEP_AHEAD, sign=-1.0)


@routine
def _add_coriolis_terms(world: BulletWorldRecord, root: int, lead: float, sign: float) -> None:
    """Add, with a sign, the load that each body would need if no joint's velocity, nor the base's, were to change."""
    member = root
    while member != NO_BODY:
        body = world.bodies[member]
        if body.joint == NO_JOINT:
            _find_bias_of_base(world, member, lead)
        else:
            _find_bias_of_link(world, member, lead)

        orientation = world.state[member].orientation
        angular_momentum = apply_tensor(body, orientation, body.inertia, body.bias_angular_velocity)
        accelerating_torque = apply_tensor(body, orientation, body.inertia, body.bias_angular_acceleration)
        gyroscopic_torque = cross(body.bias_angular_velocity, angular_momentum)
        body.coriolis_force = add_scaled(body.coriolis_force, body.bias_acceleration, sign * body.mass)
        body.coriolis_torque = add_scaled(body.coriolis_torque, add(accelerating_torque, gyroscopic_torque), sign)
        member = body.next_in_multibody


@routine
def _find_bias_of_base(world: BulletWorldRecord, index: int, lead: float) -> None:
    body = world.bodies[index]
    angular_velocity = world.state[index].angular_velocity
    last_change = subtract(angular_velocity, world.previous_state[index].angular_velocity)
    body.bias_angular_velocity = add_scaled(angular_velocity, last_change, lead)
    body.bias_acceleration = ZERO
    body.bias_angular_acceleration = ZERO


@routine
def _find_bias_of_link(world: BulletWorldRecord, index: int, lead: float) -> None:
    """Find a jointed body's angular velocity and bias accelerations from its parent's, all in the world frame."""
    body = world.bodies[index]
    state = world.state[index]
    joint = world.joints[body.joint]

    # The motion that the body would have if it were welded to its parent. A root's parent is at rest.
    angular_velocity = ZERO
    acceleration = ZERO
    angular_acceleration = ZERO
    if body.root != index:
        parent = world.bodies[body.parent]
        lever = subtract(state.position, world.state[body.parent].position)
        angular_velocity = parent.bias_angular_velocity
        angular_acceleration = parent.bias_angular_acceleration
        tangential = cross(angular_acceleration, lever)
        centripetal = cross(angular_velocity, cross(angular_velocity, lever))
        acceleration = add(add(parent.bias_acceleration, tangential), centripetal)

    # The motion that its joint adds.
    joint_velocity = world.joint_state[body.joint].velocity
    joint_velocity += lead * (joint_velocity - joint.previous_velocity)
    along_axis = scale(rotate(state.orientation, joint.axis_in_child), joint_velocity)
    if joint.is_hinge:
        relative_angular_velocity = along_axis
        relative_velocity = cross(along_axis, rotate(state.orientation, joint.anchor_to_child))
    else:
        relative_angular_velocity = ZERO
        relative_velocity = along_axis

    body.bias_angular_velocity = add(angular_velocity, relative_angular_velocity)
    body.bias_angular_acceleration = add(angular_acceleration, cross(angular_velocity, relative_angular_velocity))
    # This is the Coriolis acceleration, together with the centripetal acceleration about a hinge.
    from_joint = cross(add(angular_velocity, body.bias_angular_velocity), relative_velocity)
    body.bias_acceleration = add(acceleration, from_joint)
