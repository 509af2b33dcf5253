"""Copy the state of one Bullet body into Bullet and out of it.

Bullet's quaternions are x-y-z-w, and give the orientation of a body's principal axes, not that of its frame.
"""

from butfor.compiled.kernels import kernel, routine
from butfor.compiled.vectors import IDENTITY, ZERO, compose, inverse
from butfor.sim.engines.pairs import NO_BODY
from butfor.sim.engines.pybullet.c_interface import DOUBLE, INT, POINTER, c_function, submit
from butfor.sim.engines.pybullet.world_records import (
    BASE_COORDINATES,
    BASE_DOFS,
    NO_JOINT,
    NO_ROTOR,
    BulletPose,
    BulletVelocity,
    BulletWorldRecord,
    c_vector,
    worlds_at,
)

begin_pose = c_function("b3CreatePoseCommandInit", [POINTER, INT], returns=POINTER)
set_base_position = c_function("b3CreatePoseCommandSetBasePosition", [POINTER, DOUBLE, DOUBLE, DOUBLE])
set_base_orientation = c_function("b3CreatePoseCommandSetBaseOrientation", [POINTER, DOUBLE, DOUBLE, DOUBLE, DOUBLE])
set_base_velocity = c_function("b3CreatePoseCommandSetBaseLinearVelocity", [POINTER, POINTER])
set_base_angular_velocity = c_function("b3CreatePoseCommandSetBaseAngularVelocity", [POINTER, POINTER])
set_coordinates = c_function("b3CreatePoseCommandSetQ", [POINTER, INT, POINTER, POINTER])
set_velocities = c_function("b3CreatePoseCommandSetQdots", [POINTER, INT, POINTER, POINTER])

begin_state_request = c_function("b3RequestActualStateCommandInit", [POINTER, INT], returns=POINTER)
request_link_poses = c_function("b3RequestActualStateCommandComputeForwardKinematics", [POINTER, INT])
request_link_velocities = c_function("b3RequestActualStateCommandComputeLinkVelocity", [POINTER, INT])

ENABLED = 1


@kernel
def place(address: int, root: int, uid: int) -> None:
    """Write a Bullet body's state, and learn where that puts the bodies that hang on its joints."""
    world = worlds_at(address)[0]
    write_state(world, root, uid)
    if not world.bodies[root].is_rigid_body:
        read_links(world, root)


@routine
def write_state(world: BulletWorldRecord, root: int, uid: int) -> None:
    """Give the Bullet body `uid` the state of its root and of its joints."""
    dof_count = 0
    member = root
    while member != NO_BODY:
        joint = world.bodies[member].joint
        if joint != NO_JOINT and world.joints[joint].rotor != NO_ROTOR:
            state = world.joint_state[joint]
            prepare_joint(world, world.joints[joint].dof, state.angle, state.velocity)
            dof_count += 1
        member = world.bodies[member].next_in_multibody

    # The joints come first, since their arrays begin with entries for the base that would replace its state.
    command = begin_pose(world.client, uid)
    if dof_count > 0:
        set_prepared_joints(world, command, dof_count)
    _set_base(world, command, root)
    submit(world.client, command)


@routine
def prepare_joint(world: BulletWorldRecord, dof: int, angle: float, velocity: float) -> None:
    """Note the state of one of a multibody's joints, for `set_prepared_joints`."""
    world.coordinates_argument[BASE_COORDINATES + dof] = angle
    world.velocities_argument[BASE_DOFS + dof] = velocity


@routine
def set_prepared_joints(world: BulletWorldRecord, command: int, dof_count: int) -> None:
    """Add the states of all a multibody's joints to a pose command. That alone leaves the base where it is."""
    set_coordinates(command, BASE_COORDINATES + dof_count, int(world.coordinates_argument), int(world.all_given))
    set_velocities(command, BASE_DOFS + dof_count, int(world.velocities_argument), int(world.all_given))


@routine
def _set_base(world: BulletWorldRecord, command: int, root: int) -> None:
    """The base is the root itself or, if a joint holds the root, the frame of its fixed parent or of the world."""
    body = world.bodies[root]
    position = ZERO
    orientation = IDENTITY
    velocity = ZERO
    angular_velocity = ZERO
    if body.joint == NO_JOINT:
        state = world.state[root]
        position = state.position
        orientation = compose(state.orientation, body.principal_axes)
        if not body.fixed:
            velocity = state.velocity
            angular_velocity = state.angular_velocity
    elif body.parent != NO_BODY:
        position = world.state[body.parent].position
        orientation = world.state[body.parent].orientation

    w, x, y, z = orientation
    set_base_position(command, position[0], position[1], position[2])
    set_base_orientation(command, x, y, z, w)
    set_base_velocity(command, c_vector(world, velocity))
    set_base_angular_velocity(command, c_vector(world, angular_velocity))


@routine
def read_state(world: BulletWorldRecord, root: int) -> None:
    """Fill in the state of all the bodies and joints of a Bullet body."""
    read_links(world, root)
    if world.bodies[root].joint == NO_JOINT:
        # The reply that `read_links` asked for describes the base too.
        _take_state(world, root, world.base_pose[0], world.base_velocity[0])


@routine
def read_links(world: BulletWorldRecord, root: int) -> None:
    """Fill in the state of a Bullet body's joints, and of the bodies that they hold. A free root keeps its own."""
    command = begin_state_request(world.client, world.bodies[root].uid)
    if not world.bodies[root].is_rigid_body:
        request_link_poses(command, ENABLED)
        request_link_velocities(command, ENABLED)
    submit(world.client, command)

    member = root
    while member != NO_BODY:
        body = world.bodies[member]
        if body.joint != NO_JOINT:
            _take_state(world, member, world.link_poses[body.link], world.link_velocities[body.link])
            joint = world.joints[body.joint]
            if joint.rotor != NO_ROTOR:
                world.joint_state[body.joint].angle = world.joint_angles[joint.dof]
                world.joint_state[body.joint].velocity = world.joint_velocities[joint.dof]
        member = body.next_in_multibody


@routine
def _take_state(world: BulletWorldRecord, index: int, pose: BulletPose, velocity: BulletVelocity) -> None:
    state = world.state[index]
    w, x, y, z = compose((pose.w, pose.x, pose.y, pose.z), inverse(world.bodies[index].principal_axes))
    # Bullet may give either of a rotation's two quaternions. The one nearer to the last keeps a trajectory continuous.
    alignment, _, _, _ = compose((w, x, y, z), inverse(state.orientation))
    if alignment < 0:
        state.orientation = (-w, -x, -y, -z)
    else:
        state.orientation = (w, x, y, z)
    state.position = pose.position
    state.velocity = velocity.linear
    state.angular_velocity = velocity.angular
