"""Copy the state of one unit into Bullet and out of it. Bullet's quaternions are x-y-z-w, on the principal axes."""

from butfor.compiled.kernels import routine
from butfor.compiled.structs import Record, Rows
from butfor.compiled.vectors import UNTURNED, ZERO, Quaternion, compose, inverse
from butfor.sim.engines.pybullet.native import external, submit

RATES = 128
"""Where velocities start in `work.numbers`, after the coordinates."""

pose_command = external("b3CreatePoseCommandInit", "p pi")
set_position = external("b3CreatePoseCommandSetBasePosition", "i pddd")
set_orientation = external("b3CreatePoseCommandSetBaseOrientation", "i pdddd")
set_velocity = external("b3CreatePoseCommandSetBaseLinearVelocity", "i pp")
set_spin = external("b3CreatePoseCommandSetBaseAngularVelocity", "i pp")
set_coordinates = external("b3CreatePoseCommandSetQ", "i pipp")
set_rates = external("b3CreatePoseCommandSetQdots", "i pipp")
state_command = external("b3RequestActualStateCommandInit", "p pi")
with_link_poses = external("b3RequestActualStateCommandComputeForwardKinematics", "i pi")
with_link_velocities = external("b3RequestActualStateCommandComputeLinkVelocity", "i pi")


@routine
def submit_joints(work: Record, command: int, count: int) -> None:
    """Add the joints' coordinates and velocities in `work.numbers` to a pose command, and run it."""
    if count:
        set_coordinates(command, 7 + count, int(work.numbers), int(work.ones))
        set_rates(command, 6 + count, int(work.numbers + RATES), int(work.ones))
    submit(work.client, command)


@routine
def write(work: Record, leader: int, uid: int) -> None:
    """Pose a unit. The base of a tree that hangs from something fixed is that parent's frame."""
    body, state, numbers = work.bodies[leader], work.state[leader], work.numbers
    position, orientation, velocity, spin = ZERO, UNTURNED, ZERO, ZERO
    if body.joint < 0:
        position, orientation = state.position, compose(state.orientation, body.axes)
        if not body.fixed:
            velocity, spin = state.velocity, state.spin
    elif body.parent >= 0:
        position, orientation = work.state[body.parent].position, work.state[body.parent].orientation
    numbers[0], numbers[1], numbers[2] = position
    numbers[6], numbers[3], numbers[4], numbers[5] = orientation
    numbers[RATES], numbers[RATES + 1], numbers[RATES + 2] = velocity
    numbers[RATES + 3], numbers[RATES + 4], numbers[RATES + 5] = spin
    count, member = 0, leader
    while member >= 0:
        joint = work.bodies[member].joint
        if joint >= 0 and work.joints[joint].rotor >= 0:
            numbers[7 + count], numbers[RATES + 6 + count] = work.joint_state[joint].angle, work.joint_state[joint].rate
            count += 1
        member = work.bodies[member].next_member
    command = pose_command(work.client, uid)
    set_position(command, numbers[0], numbers[1], numbers[2])
    set_orientation(command, numbers[3], numbers[4], numbers[5], numbers[6])
    set_velocity(command, int(numbers + RATES))
    set_spin(command, int(numbers + RATES + 3))
    submit_joints(work, command, count)


@routine
def take(state: Record, axes: Quaternion, pose: Rows, motion: Rows) -> None:
    """Of a rotation's two quaternions, keep the one nearer to the last."""
    w, x, y, z = compose((pose[6], pose[3], pose[4], pose[5]), inverse(axes))
    flip = compose((w, x, y, z), inverse(state.orientation))[0] < 0
    state.position, state.orientation = (pose[0], pose[1], pose[2]), (-w, -x, -y, -z) if flip else (w, x, y, z)
    state.velocity, state.spin = (motion[0], motion[1], motion[2]), (motion[3], motion[4], motion[5])


@routine
def read(work: Record, leader: int, with_base: bool) -> None:
    """Fill in the state of a unit's bodies and joints."""
    command = state_command(work.client, work.bodies[leader].uid)
    if not work.bodies[leader].rigid:
        with_link_poses(command, 1)
        with_link_velocities(command, 1)
    submit(work.client, command)
    coordinates, rates, member = work.coordinates, work.rates, leader
    while member >= 0:
        body = work.bodies[member]
        if body.joint >= 0:
            take(work.state[member], body.axes, work.link_poses + 7 * body.link, work.link_motions + 6 * body.link)
            joint, state = work.joints[body.joint], work.joint_state[body.joint]
            if joint.rotor >= 0:
                state.angle, state.rate = coordinates[7 + joint.freedom], rates[6 + joint.freedom]
        elif with_base:
            take(work.state[member], body.axes, coordinates, rates)
        member = body.next_member
