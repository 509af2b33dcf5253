"""A per-step PyBullet loop in maximal coordinates. It keeps its bodies between rollouts, and resets their state."""

import functools

import numpy as np
import pybullet

from benchmarks.baselines.tasks import FPS, FRAMES, SUBSTEPS, TASKS, Draws


@functools.cache
def bodies_of(name: str, stock: bool) -> list[int]:
    task = TASKS[name]
    pybullet.connect(pybullet.DIRECT)
    pybullet.setGravity(0, 0, -9.81)
    pybullet.setTimeStep(1 / FPS / SUBSTEPS)
    if not stock:
        pybullet.setPhysicsEngineParameter(
            restitutionVelocityThreshold=0,
            contactSlop=0,
            useSplitImpulse=1,
            splitImpulsePenetrationThreshold=0,
            warmStartingFactor=1,
            deterministicOverlappingPairs=1,
            solverResidualThreshold=0,
        )
    bodies = []
    for index, piece in enumerate((*task.fixed, *task.free)):
        size, place = ((100, 100, 2), (0, 0, -1)) if piece.kind == "plane" else (piece.size, piece.place)
        kind = pybullet.GEOM_SPHERE if piece.kind == "sphere" else pybullet.GEOM_BOX
        shape = pybullet.createCollisionShape(kind, radius=size[0], halfExtents=np.divide(size, 2))
        bodies.append(pybullet.createMultiBody(index >= len(task.fixed), shape, -1, place, useMaximalCoordinates=True))
        surface = {"lateralFriction": piece.friction**0.5, "restitution": piece.restitution**0.5}
        surface |= {} if stock else {"contactProcessingThreshold": 1e-4}
        pybullet.changeDynamics(bodies[-1], -1, linearDamping=0, angularDamping=0, **surface)
    return bodies[len(task.fixed) :]


def looped(name: str, draws: Draws, stock: bool) -> np.ndarray:
    bodies, rollouts = bodies_of(name, stock), []
    pose_of, speed_of = pybullet.getBasePositionAndOrientation, pybullet.getBaseVelocity
    apply, step, world = pybullet.applyExternalForce, pybullet.stepSimulation, pybullet.WORLD_FRAME
    for rollout, start in enumerate(draws.start.tolist()):
        for index, body in enumerate(bodies):
            pybullet.changeDynamics(body, -1, mass=draws.mass[rollout, index])
            pybullet.resetBasePositionAndOrientation(body, draws.position[rollout, index], (0, 0, 0, 1))
            pybullet.resetBaseVelocity(body, draws.velocity[rollout, index], (0, 0, 0))
        numbers = []
        for frame, loads in enumerate(
            zip(draws.force[:, rollout].tolist(), draws.drag[:, rollout].tolist(), strict=True)
        ):
            for body, kick in zip(bodies, draws.kick[rollout], strict=True) if frame == start else ():
                pybullet.resetBaseVelocity(body, kick + speed_of(body)[0])
            for body in bodies:
                (position, (x, y, z, w)), (velocity, spin) = pose_of(body), speed_of(body)
                numbers += (*position, w, x, y, z, *velocity, *spin)
            each = list(zip(bodies, *loads, strict=True))
            for _ in range(SUBSTEPS * (frame < FRAMES - 1)):
                for body, (x, y, z), drag in each:
                    u, v, w = speed_of(body)[0]
                    apply(body, -1, (x - drag * u, y - drag * v, z - drag * w), pose_of(body)[0], world)
                step()
        rollouts.append(np.array(numbers, np.float32))
    return np.reshape(rollouts, (len(rollouts), FRAMES, len(bodies), 13))
