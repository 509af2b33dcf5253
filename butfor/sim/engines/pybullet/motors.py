"""Motors and limits, at each step.

A motor's force falls in proportion to its joint's new velocity. A rotor that is geared to the joint gives just that
force, if it has the right inertia and starts each step at the velocity at which the force would vanish. Bullet's solver
then finds it together with the contacts, and the gear's greatest force is the motor's strength.
"""

from butfor.compiled.kernels import routine
from butfor.compiled.structs import Record
from butfor.sim.engines.pybullet.native import external, submit
from butfor.sim.engines.pybullet.poses import RATES, pose_command, submit_joints
from butfor.sim.engines.pybullet.rest import dynamics_command, set_inertia

LIMIT_RECOVERY = 0.2
"""The share of the way back to its limit that a joint goes in a step, if it was put beyond."""

gear_command = external("b3InitChangeUserConstraintCommand", "p pi")
set_gear_force = external("b3InitChangeUserConstraintSetMaxForce", "i pd")


@routine
def tune(work: Record, joint: Record) -> None:
    # The spring's share acts as inertia, which keeps any stiffness stable and takes no energy.
    inertia = work.step * (joint.damping + work.step * joint.stiffness / 3)
    force = min(joint.strength, 1e20) if inertia > 0 else 0.0
    if force != joint.gear_force:
        command, joint.gear_force = gear_command(work.client, joint.gear), force
        set_gear_force(command, force)
        submit(work.client, command)
    if force > 0 and inertia != joint.rotor_inertia:
        command, joint.rotor_inertia = dynamics_command(work.client), inertia
        work.numbers[0], work.numbers[1], work.numbers[2] = inertia, inertia, inertia
        set_inertia(command, work.rotors, joint.rotor, int(work.numbers))
        submit(work.client, command)


@routine
def drive(work: Record) -> None:
    """Spin the rotors up for the next step."""
    driven = False
    for index in range(work.joint_count):
        joint, state, rate = work.joints[index], work.joint_state[index], 0.0
        if joint.rotor >= 0:
            if joint.live:
                tune(work, joint)
            if joint.live and joint.gear_force > 0:
                force = joint.stiffness * (joint.target - state.angle) + joint.damping * (joint.speed - state.rate)
                driven, rate = True, state.rate + force * work.step / joint.rotor_inertia
            work.numbers[7 + joint.rotor], work.numbers[RATES + 6 + joint.rotor] = 0.0, rate
    if driven:
        submit_joints(work, pose_command(work.client, work.rotors), work.rotor_count)


@routine
def confine(work: Record, leader: int) -> bool:
    """Move a tree's joints back to limits that they have just passed, which Bullet does not do. Says if any moved."""
    moved, member = False, leader
    while member >= 0:
        index = work.bodies[member].joint
        if index >= 0 and work.joints[index].rotor >= 0:
            joint, state = work.joints[index], work.joint_state[index]
            earlier = state.angle - state.rate * work.step
            lower = joint.lower - (1 - LIMIT_RECOVERY) * max(joint.lower - earlier, 0.0)
            upper = joint.upper + (1 - LIMIT_RECOVERY) * max(earlier - joint.upper, 0.0)
            if state.angle < lower or state.angle > upper:
                moved, state.angle = True, min(max(state.angle, lower), upper)
        member = work.bodies[member].next_member
    return moved
