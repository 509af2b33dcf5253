"""How Bullet's solver is set up."""

from collections.abc import Sequence

from butfor.sim.engines.pybullet.c_interface import Command

CONTACT_ERP = 0.05
"""The share of an overlap that is undone in a step. With more, tall towers sway and multibodies bounce too high."""

RESET_USE_DISCRETE_DYNAMICS_WORLD = 2
"""Bullet's flag for a world without soft bodies."""

BOTH_MASKS_MUST_MATCH = 0

PHYSICS_PARAMETERS = {
    "b3PhysicsParamSetNumSolverIterations": 50,
    "b3PhysicsParamSetWarmStartingFactor": 1.0,
    # By default Bullet undoes a shallow overlap by speeding the bodies up, which adds energy. A split impulse only
    # moves them: https://github.com/bulletphysics/bullet3/issues/3094
    "b3PhysicsParamSetUseSplitImpulse": 1,
    "b3PhysicsParamSetSplitImpulsePenetrationThreshold": 0.0,
    "b3PhysicsParamSetDefaultContactERP": CONTACT_ERP,
    "b3PhysicsParamSetContactSlop": 1e-6,
    # Otherwise contacts are solved in the order in which the broad phase happened to find them.
    "b3PhysicsParameterSetDeterministicOverlappingPairs": 1,
    "b3PhysicsParamSetCollisionFilterMode": BOTH_MASKS_MUST_MATCH,
}


def reset_simulation(client: int, *, step: float, residual_threshold: float) -> None:
    """Give a client an empty world, whose solver stops once no squared change of speed exceeds the threshold."""
    command = Command(client, "b3InitResetSimulationCommand")
    command.set("b3InitResetSimulationSetFlags", RESET_USE_DISCRETE_DYNAMICS_WORLD)
    command.submit()

    command = Command(client, "b3InitPhysicsParamCommand")
    for setter, value in PHYSICS_PARAMETERS.items():
        command.set(setter, value)
    command.set("b3PhysicsParamSetSolverResidualThreshold", residual_threshold)
    command.set("b3PhysicsParamSetTimeStep", float(step))
    command.submit()


def set_gravity(client: int, gravity: Sequence[float], *, restitution_threshold: float) -> None:
    """Set gravity, and with it the speed of the slowest impact that bounces."""
    command = Command(client, "b3InitPhysicsParamCommand")
    command.set("b3PhysicsParamSetGravity", *gravity)
    command.set("b3PhysicsParamSetRestitutionVelocityThreshold", restitution_threshold)
    command.submit()
