"""Centrifugal, Coriolis and gyroscopic forces in trees.

Bullet takes them from velocities that lag the pose by half a step, which pumps energy into anything that swings or
tumbles. The next step is given the difference from velocities that are advanced by half of what they last gained.
"""

from butfor.compiled.kernels import routine
from butfor.compiled.structs import Record
from butfor.compiled.vectors import ZERO, add, add_scaled, cross, rotate, scale, subtract
from butfor.sim.engines.pybullet.energy import through


@routine
def follow(work: Record, index: int, lead: float) -> None:
    """Find a body's spin and accelerations from its parent's, if its joint's velocity stayed as it is."""
    body, state, joint = work.bodies[index], work.state[index], work.joints[work.bodies[index].joint]
    spin, linear, angular = ZERO, ZERO, ZERO
    if body.leader != index:
        parent, lever = work.bodies[body.parent], subtract(state.position, work.state[body.parent].position)
        spin, angular = parent.whirl_spin, parent.whirl_angular
        linear = add(add(parent.whirl_linear, cross(angular, lever)), cross(spin, cross(spin, lever)))
    rate = work.joint_state[body.joint].rate
    motion = scale(rotate(state.orientation, joint.direction), rate + lead * (rate - joint.earlier_rate))
    turning, sliding = (motion, cross(motion, rotate(state.orientation, joint.arm))) if joint.hinge else (ZERO, motion)
    body.whirl_spin, body.whirl_angular = add(spin, turning), add(angular, cross(spin, turning))
    body.whirl_linear = add(linear, cross(add(spin, body.whirl_spin), sliding))


@routine
def correct_whirl(work: Record, leader: int) -> None:
    for lead, sign in ((0.0, 1.0), (0.5, -1.0)):
        member = leader
        while member >= 0:
            body, state = work.bodies[member], work.state[member]
            if body.joint >= 0:
                follow(work, member, lead)
            else:
                body.whirl_spin = add_scaled(state.spin, subtract(state.spin, work.earlier_state[member].spin), lead)
                body.whirl_linear, body.whirl_angular = ZERO, ZERO
            momentum = through(body, state.orientation, body.inertia, body.whirl_spin)
            turning = through(body, state.orientation, body.inertia, body.whirl_angular)
            body.owed_force = add_scaled(body.owed_force, body.whirl_linear, sign * body.mass)
            body.owed_torque = add_scaled(body.owed_torque, add(turning, cross(body.whirl_spin, momentum)), sign)
            member = body.next_member
