"""Drive the motors at each step, by the law in `butfor.sim.engines.motors`.

Bullet's own motors reach a target velocity with whatever force they may use, so they cannot be a spring and a damper.
An explicit torque can, but is unstable on light links.

An implicit motor's force falls in proportion to its joint's new velocity. A rotor that a constraint holds to the
joint's velocity gives just that force, if it has the right inertia and starts each step at the velocity at which the
force would vanish. Bullet's solver then finds the force together with the contacts, and the constraint's greatest force
is the motor's strength. `motor_constraints` creates the rotors and the constraints.
"""

from butfor.compiled.kernels import routine
from butfor.sim.engines.motors import force_limit, motor_force, motor_inertia
from butfor.sim.engines.pybullet.c_interface import DOUBLE, INT, POINTER, c_function, submit
from butfor.sim.engines.pybullet.sleep import begin_dynamics_change, set_inertia
from butfor.sim.engines.pybullet.state_transfer import (
    begin_pose,
    begin_state_request,
    prepare_joint,
    set_prepared_joints,
)
from butfor.sim.engines.pybullet.world_records import NO_ROTOR, BulletWorldRecord, JointRecord, c_vector

begin_constraint_change = c_function("b3InitChangeUserConstraintCommand", [POINTER, INT], returns=POINTER)
set_max_force = c_function("b3InitChangeUserConstraintSetMaxForce", [POINTER, DOUBLE])


@routine
def drive_rotors(world: BulletWorldRecord) -> None:
    """Give each rotor its velocity for the next step."""
    any_driven = False
    for index in range(world.joint_count):
        joint = world.joints[index]
        if joint.rotor == NO_ROTOR:
            continue
        joint.rotor_velocity = 0.0
        if joint.holding:
            _update_motor_constraint(world, joint)
            if joint.motor_force_limit > 0:
                state = world.joint_state[index]
                force = motor_force(joint, state.angle, state.velocity)
                joint.rotor_velocity = state.velocity + force * world.step / joint.rotor_inertia
                any_driven = True
        prepare_joint(world, joint.rotor, 0.0, joint.rotor_velocity)

    if any_driven:
        command = begin_pose(world.client, world.rotors_uid)
        set_prepared_joints(world, command, world.rotor_count)
        submit(world.client, command)


@routine
def add_motor_work(world: BulletWorldRecord) -> None:
    """Add the last step to the engine's `motor_work`. A motor's impulse is the momentum that its rotor has lost."""
    rotors_read = False
    for index in range(world.joint_count):
        joint = world.joints[index]
        if not (joint.holding and joint.motor_force_limit > 0):
            continue
        if not rotors_read:
            submit(world.client, begin_state_request(world.client, world.rotors_uid))
            rotors_read = True
        impulse = joint.rotor_inertia * (joint.rotor_velocity - world.joint_velocities[joint.rotor])
        mean_velocity = (joint.previous_velocity + world.joint_state[index].velocity) / 2
        world.motor_work[index] += impulse * mean_velocity


@routine
def _update_motor_constraint(world: BulletWorldRecord, joint: JointRecord) -> None:
    """Tell Bullet of a change in a motor's strength, or in the inertia that its stiffness and damping amount to."""
    inertia = motor_inertia(joint, world.step)
    limit = force_limit(joint) if inertia > 0 else 0.0
    if limit != joint.motor_force_limit:
        joint.motor_force_limit = limit
        command = begin_constraint_change(world.client, joint.motor_constraint)
        set_max_force(command, limit)
        submit(world.client, command)
    if limit > 0 and inertia != joint.rotor_inertia:
        joint.rotor_inertia = inertia
        command = begin_dynamics_change(world.client)
        set_inertia(command, world.rotors_uid, joint.rotor, c_vector(world, (inertia, inertia, inertia)))
        submit(world.client, command)
