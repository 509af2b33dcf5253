"""Print the PyBullet engine's CPU time per rollout, beside two tuned loops over the `pybullet` module.

A group is nine rollouts of 3 s. The engine forks eight of them at 1 s and pushes their last body, and records contacts.
The loops run all nine from time zero in maximal coordinates, read the state once a frame and record no contacts.
The exact loop builds each world anew and never stops the solver early, as exact twins require. The loose one keeps its
bodies and lets the solver stop, so its twins differ where they should not.
"""

import math
import sys
import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pybullet

from benchmarks.accuracy.rig import STEP, Body, Rig, Setup, heap
from benchmarks.stepping import billiards, crate, scattered, tower
from butfor.model.world import STATE

GROUPS = 4
ROLLOUTS = 9
FRAMES = 90
SUBSTEPS = 8
FORK_FRAME = 30

PUSH = 0.5
"""What a counterfactual adds to its last body's velocity along x, in m/s."""

BASE_LINK = -1
NO_VISUAL_SHAPE = -1
VELOCITY = STATE["velocity"]
FORCE = slice(0, 3)


class SteppingCase(NamedTuple):
    make_setup: Callable[[int], Setup]
    drag: float = 0.0
    """The force against the last body's velocity, in N s/m. It is worked out anew at each step."""


CASES = {
    "crate": SteppingCase(crate, drag=0.2),
    "billiards": SteppingCase(billiards),
    "tower": SteppingCase(tower),
    "heap": SteppingCase(heap),
    "10 balls": SteppingCase(scattered(10)),
}


def engine_time(setups: list[Setup], drag: float) -> float:
    """The CPU seconds that the engine takes for a group of each setup."""
    counterfactuals = range(1, ROLLOUTS)
    rig = Rig("pybullet", setups[0], spare=len(counterfactuals))
    rig.fork(0, *counterfactuals)  # opens the clients, which a process does only once
    engine = rig.engine
    steps_per_call = 1 if drag else SUBSTEPS

    began = time.process_time()
    for setup in setups:
        rig.start([0], [setup])
        worlds = np.arange(1)
        for frame in range(FRAMES):
            if frame == FORK_FRAME:
                rig.fork(0, *counterfactuals)
                worlds = np.arange(ROLLOUTS)
                pushed = engine.state[1:].copy()
                pushed[:, -1, VELOCITY.start] += PUSH
                engine.change(worlds[1:], {}, pushed, engine.joint_state[1:])
            for _ in range(0, SUBSTEPS, steps_per_call):
                rig.loads[:, -1, FORCE] = -drag * engine.state[:, -1, VELOCITY]
                engine.advance(worlds, steps_per_call, rig.loads, rig.joint_loads)
    return time.process_time() - began


def create_body(body: Body) -> int:
    """Create a ball or a box, or a wide box in place of a plane, and return its uid."""
    position = body.position
    if body.kind == "sphere":
        shape = pybullet.createCollisionShape(pybullet.GEOM_SPHERE, radius=body.size[0])
    elif body.kind == "box":
        shape = pybullet.createCollisionShape(pybullet.GEOM_BOX, halfExtents=np.divide(body.size, 2))
    else:
        shape = pybullet.createCollisionShape(pybullet.GEOM_BOX, halfExtents=(50, 50, 1))
        position = (0, 0, -1)
    mass = 0 if body.fixed else body.mass
    uid = pybullet.createMultiBody(mass, shape, NO_VISUAL_SHAPE, position, useMaximalCoordinates=True)
    pybullet.changeDynamics(
        uid,
        BASE_LINK,
        lateralFriction=math.sqrt(body.friction),
        restitution=math.sqrt(body.restitution),
        linearDamping=0,
        angularDamping=0,
        contactProcessingThreshold=1e-4,
    )
    return uid


def create_world(setup: Setup, *, exact: bool) -> dict[int, Body]:
    """Replace the module's world with a setup's, and return its movable bodies by uid."""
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
    bodies = {create_body(body): body for body in setup.bodies}
    return {uid: body for uid, body in bodies.items() if not body.fixed}


def loop_rollout(movable: dict[int, Body], drag: float, *, pushed: bool) -> list:
    """Run one rollout from time zero, and return each frame's poses and velocities."""
    for uid, body in movable.items():
        w, x, y, z = body.orientation
        pybullet.resetBasePositionAndOrientation(uid, body.position, (x, y, z, w))
        pybullet.resetBaseVelocity(uid, body.velocity, body.angular_velocity)
    *_, last = movable
    frames = []
    for frame in range(FRAMES):
        if pushed and frame == FORK_FRAME:
            (x, y, z), _ = pybullet.getBaseVelocity(last)
            pybullet.resetBaseVelocity(last, (x + PUSH, y, z))
        for _ in range(SUBSTEPS):
            if drag:
                (x, y, z), _ = pybullet.getBaseVelocity(last)
                centre, _ = pybullet.getBasePositionAndOrientation(last)
                force = (-drag * x, -drag * y, -drag * z)
                pybullet.applyExternalForce(last, BASE_LINK, force, centre, pybullet.WORLD_FRAME)
            pybullet.stepSimulation()
        frames.append([(pybullet.getBasePositionAndOrientation(uid), pybullet.getBaseVelocity(uid)) for uid in movable])
    return frames


def loop_time(setups: list[Setup], drag: float, *, exact: bool) -> float:
    """The CPU seconds that a loop over the module takes for a group of each setup."""
    total = 0.0
    for setup in setups:
        movable = create_world(setup, exact=exact)
        began = time.process_time()
        for rollout in range(ROLLOUTS):
            if exact:
                movable = create_world(setup, exact=True)
            loop_rollout(movable, drag, pushed=rollout > 0)
        total += time.process_time() - began
    return total


def main(names: list[str]) -> None:
    pybullet.connect(pybullet.DIRECT)
    engine_time([crate(0)], drag=0)  # compiles the engine
    print("| scene | butfor, ms | exact loop | loose loop |\n|---|---|---|---|")
    for name in names:
        case = CASES[name]
        setups = [case.make_setup(seed) for seed in range(GROUPS)]
        seconds = (
            engine_time(setups, case.drag),
            loop_time(setups, case.drag, exact=True),
            loop_time(setups, case.drag, exact=False),
        )
        cells = [f"{1e3 * total / (GROUPS * ROLLOUTS):.1f}" for total in seconds]
        print(f"| {' | '.join([name, *cells])} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:] or list(CASES))
