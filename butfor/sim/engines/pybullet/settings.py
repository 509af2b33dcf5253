"""How Bullet's solver is set up."""

from collections.abc import Sequence

from butfor.compiled.kernels import routine
from butfor.sim.engines.pybullet.c_interface import INT, POINTER, Command, c_function, submit
from butfor.sim.engines.pybullet.world_records import BulletWorldRecord

ITERATIONS = 50

FIRST_STEP_ITERATIONS = 500
"""The first step has no earlier impulses to start from, and a heavy body would sink into a light one beneath it.

The number depends on the time alone. If it depended on need, one body would change how the others are solved.
"""

CONTACT_ERP = 0.05
"""The share of an overlap that is undone in a step. With more, multibodies bounce too high."""

RIGID_CONTACT_ERP = 0.2
"""The share in a world without multibodies. With less, dominoes that lean on each other stay millimetres deep."""

STACK_DEPTH_STEPS = 1.0
"""Where bodies can be stacked, overlaps up to this many times g dt² are undone by speed, and not by split impulses.

Those have no friction and do not carry over from step to step, so they squeeze a light body out from under a heavy one.
The speed is at most a fifth of what gravity adds in a step.
"""

RESET_USE_DISCRETE_DYNAMICS_WORLD = 2
"""Bullet's flag for a world without soft bodies."""

BOTH_MASKS_MUST_MATCH = 0

PHYSICS_PARAMETERS = {
    "b3PhysicsParamSetWarmStartingFactor": 1.0,
    # By default Bullet undoes a shallow overlap by speeding the bodies up, which adds energy. A split impulse only
    # moves them: https://github.com/bulletphysics/bullet3/issues/3094
    "b3PhysicsParamSetUseSplitImpulse": 1,
    "b3PhysicsParamSetContactSlop": 1e-6,
    # Otherwise contacts are solved in the order in which the broad phase happened to find them.
    "b3PhysicsParameterSetDeterministicOverlappingPairs": 1,
    "b3PhysicsParamSetCollisionFilterMode": BOTH_MASKS_MUST_MATCH,
}

begin_parameters = c_function("b3InitPhysicsParamCommand", [POINTER], returns=POINTER)
set_solver_iterations = c_function("b3PhysicsParamSetNumSolverIterations", [POINTER, INT])


def reset_simulation(client: int, *, step: float, residual_threshold: float, erp: float = CONTACT_ERP) -> None:
    """Give a client an empty world, whose solver stops once no squared change of speed exceeds the threshold."""
    command = Command(client, "b3InitResetSimulationCommand")
    command.set("b3InitResetSimulationSetFlags", RESET_USE_DISCRETE_DYNAMICS_WORLD)
    command.submit()

    command = Command(client, "b3InitPhysicsParamCommand")
    for setter, value in PHYSICS_PARAMETERS.items():
        command.set(setter, value)
    command.set("b3PhysicsParamSetSolverResidualThreshold", residual_threshold)
    command.set("b3PhysicsParamSetDefaultContactERP", erp)
    command.set("b3PhysicsParamSetTimeStep", float(step))
    command.submit()


def set_gravity(client: int, gravity: Sequence[float], *, restitution_threshold: float, split_depth: float) -> None:
    """Set gravity, and with it the speed of the slowest impact that bounces and the least depth of a split impulse."""
    command = Command(client, "b3InitPhysicsParamCommand")
    command.set("b3PhysicsParamSetGravity", *gravity)
    command.set("b3PhysicsParamSetRestitutionVelocityThreshold", restitution_threshold)
    command.set("b3PhysicsParamSetSplitImpulsePenetrationThreshold", -split_depth)
    command.submit()


@routine
def set_iterations(world: BulletWorldRecord, iterations: int) -> None:
    """Set the most iterations that the solver takes in a step."""
    if iterations != world.iterations:
        world.iterations = iterations
        command = begin_parameters(world.client)
        set_solver_iterations(command, iterations)
        submit(world.client, command)
