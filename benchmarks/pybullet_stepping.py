"""Print the PyBullet engine's CPU time per rollout, beside two tuned loops over the `pybullet` module.

A group is nine rollouts of 3 s. The engine forks eight of them at 1 s and pushes their last body, and records contacts.
The loops run all nine from time zero in maximal coordinates, read the state once a frame and record no contacts.
The exact loop builds each world anew and never stops the solver early, as exact twins require. The loose one keeps its
bodies and lets the solver stop, so its twins differ where they should not.
"""

import sys
import time

import numpy as np
import pybullet

from benchmarks.accuracy.rig import STEP, Rig, Setup, heap
from benchmarks.stepping import billiards, crate, scattered, tower

FRAMES, SUBSTEPS, ROLLOUTS, FORK, PUSH = 90, 8, 9, 30, 0.5


def engine_time(setups: list[Setup], drag: float) -> float:
    rig = Rig("pybullet", setups[0], spare=ROLLOUTS - 1)
    rig.fork(0, *range(1, ROLLOUTS))
    engine, began = rig.engine, time.process_time()
    for setup in setups:
        rig.start([0], [setup])
        worlds = np.arange(1)
        for frame in range(FRAMES):
            if frame == FORK:
                rig.fork(0, *range(1, ROLLOUTS))
                worlds = np.arange(ROLLOUTS)
                state = engine.state[1:].copy()
                state[:, -1, 7] += PUSH
                engine.change(worlds[1:], {}, state, engine.joint_state[1:])
            for _ in range(SUBSTEPS if drag else 1):
                rig.loads[:, -1, :3] = -drag * engine.state[:, -1, 7:10]
                engine.advance(worlds, 1 if drag else SUBSTEPS, rig.loads, rig.joint_loads)
    return time.process_time() - began


def build(setup: Setup, exact: bool) -> list[int]:
    """Create a setup of planes, boxes and balls, and return its movable bodies."""
    pybullet.resetSimulation()
    pybullet.setGravity(*setup.gravity)
    pybullet.setPhysicsEngineParameter(
        fixedTimeStep=STEP,
        restitutionVelocityThreshold=0,
        useSplitImpulse=1,
        splitImpulsePenetrationThreshold=0,
        warmStartingFactor=1,
        deterministicOverlappingPairs=exact,
        solverResidualThreshold=0 if exact else 1e-7,
    )
    movable = []
    for body in setup.bodies:
        size, position = ((100, 100, 2), (0, 0, -1)) if body.kind == "plane" else (body.size, body.position)
        kind = pybullet.GEOM_SPHERE if body.kind == "sphere" else pybullet.GEOM_BOX
        shape = pybullet.createCollisionShape(kind, radius=size[0], halfExtents=np.divide(size, 2))
        uid = pybullet.createMultiBody(0 if body.fixed else body.mass, shape, -1, position, useMaximalCoordinates=True)
        surface = {"lateralFriction": body.friction**0.5, "restitution": body.restitution**0.5}
        pybullet.changeDynamics(uid, -1, linearDamping=0, angularDamping=0, contactProcessingThreshold=1e-4, **surface)
        movable += [] if body.fixed else [uid]
    return movable


def loop_time(setups: list[Setup], drag: float, exact: bool) -> float:
    total = 0.0
    for setup in setups:
        uids, began = build(setup, exact), time.process_time()
        for rollout in range(ROLLOUTS):
            uids = build(setup, exact) if exact else uids
            for uid, body in zip(uids, (body for body in setup.bodies if not body.fixed), strict=True):
                pybullet.resetBasePositionAndOrientation(uid, body.position, np.roll(body.orientation, -1))
                pybullet.resetBaseVelocity(uid, body.velocity, body.angular_velocity)
            frames = []
            for frame in range(FRAMES):
                if frame == FORK and rollout:
                    x, y, z = pybullet.getBaseVelocity(uid)[0]
                    pybullet.resetBaseVelocity(uid, (x + PUSH, y, z))
                for _ in range(SUBSTEPS):
                    if drag:
                        (x, y, z), at = pybullet.getBaseVelocity(uid)[0], pybullet.getBasePositionAndOrientation(uid)[0]
                        pybullet.applyExternalForce(
                            uid, -1, (-drag * x, -drag * y, -drag * z), at, pybullet.WORLD_FRAME
                        )
                    pybullet.stepSimulation()
                frames.append([(pybullet.getBasePositionAndOrientation(b), pybullet.getBaseVelocity(b)) for b in uids])
        total += time.process_time() - began
    return total


CASES = {
    "crate": (crate, 0.2),
    "billiards": (billiards, 0),
    "tower": (tower, 0),
    "heap": (heap, 0),
    "10 balls": (scattered(10), 0),
}


def main(names: list[str]) -> None:
    pybullet.connect(pybullet.DIRECT)
    print("| scene | butfor, ms | exact loop | loose loop |\n|---|---|---|---|")
    engine_time([crate(0)], 0)
    for name in names:
        make, drag = CASES[name]
        setups = [make(seed) for seed in range(4)]
        times = engine_time(setups, drag), loop_time(setups, drag, exact=True), loop_time(setups, drag, exact=False)
        print(f"| {name} |", *(f"{1e3 * each / (len(setups) * ROLLOUTS):.1f} |" for each in times), flush=True)


if __name__ == "__main__":
    main(sys.argv[1:] or list(CASES))
