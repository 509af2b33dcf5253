"""Give Bullet the forces and torques for one step.

Bullet forgets loads after each step, and garbles a command that holds more than one, so each is sent alone every time.
"""

from butfor.compiled.kernels import routine
from butfor.compiled.vectors import ZERO
from butfor.sim.engines.pybullet.c_interface import DOUBLE, INT, POINTER, VOID, c_function, submit
from butfor.sim.engines.pybullet.world_records import (
    BASE_DOFS,
    NO_ROTOR,
    BulletWorldRecord,
    applied_force,
    applied_torque,
    c_vector,
    is_dynamic,
)
from butfor.sim.engines.records import CArray

EF_WORLD_FRAME = 2
CONTROL_MODE_TORQUE = 1

begin_load = c_function("b3ApplyExternalForceCommandInit", [POINTER], returns=POINTER)
set_force = c_function("b3ApplyExternalForce", [POINTER, INT, INT, POINTER, POINTER, INT], returns=VOID)
set_torque = c_function("b3ApplyExternalTorque", [POINTER, INT, INT, POINTER, INT], returns=VOID)
begin_joint_control = c_function("b3JointControlCommandInit2", [POINTER, INT, INT], returns=POINTER)
set_joint_load = c_function("b3JointControlSetDesiredForceTorque", [POINTER, INT, DOUBLE])


@routine
def apply_body_loads(world: BulletWorldRecord) -> None:
    """Apply each dynamic body's load, with the corrections that the last step left for it."""
    for index in range(world.body_count):
        body = world.bodies[index]
        if not is_dynamic(body):
            continue
        force = applied_force(body)
        if force != ZERO:
            # A state starts with the position, so its address is that of the centre of mass.
            centre_of_mass = int(world.state + index)
            command = begin_load(world.client)
            set_force(command, body.uid, body.link, c_vector(world, force), centre_of_mass, EF_WORLD_FRAME)
            submit(world.client, command)
        torque = applied_torque(body)
        if torque != ZERO:
            command = begin_load(world.client)
            set_torque(command, body.uid, body.link, c_vector(world, torque), EF_WORLD_FRAME)
            submit(world.client, command)


@routine
def apply_joint_loads(world: BulletWorldRecord, loads: CArray[float]) -> None:
    for index in range(world.joint_count):
        joint = world.joints[index]
        if joint.holding and joint.rotor != NO_ROTOR and loads[index] != 0:
            command = begin_joint_control(world.client, world.bodies[joint.child].uid, CONTROL_MODE_TORQUE)
            set_joint_load(command, BASE_DOFS + joint.dof, loads[index])
            submit(world.client, command)
