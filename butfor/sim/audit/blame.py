"""Names the body behind a failure that an engine has reported, where the world's last state leaves no doubt."""

import numpy as np

from butfor.arrays import Indices
from butfor.model.failures import NO_CULPRIT, Failure
from butfor.model.world import STATE, World
from butfor.sim.engines.protocol import OVERLAP_TOLERANCE, TOP_SPEED, Engine
from butfor.sim.engines.records import Table


def culprits(engine: Engine, worlds: Indices, accounts: Table, facts: Table, world: World) -> Indices:
    """Return a body [n], or `NO_CULPRIT`, for each of some failed worlds, whose `BodyAccount` records are [n, B]."""
    state = engine.state[worlds]
    failure = engine.failure[worlds]
    movable = accounts["present"] & ~facts["fixed"]
    speed = np.linalg.norm(state[..., STATE["velocity"]], axis=-1)
    spin = np.linalg.norm(state[..., STATE["angular_velocity"]], axis=-1)

    has_diverged = movable & ~(speed + spin < TOP_SPEED)
    depth = np.where(movable, engine.overlap[worlds], 0.0)
    is_deepest = (depth > OVERLAP_TOLERANCE) & (depth == depth.max(axis=1, keepdims=True))
    # Of two bodies that are equally far inside each other, the one that was just put there is at fault.
    is_placed = is_deepest & accounts["edited"]
    is_deepest = np.where(is_placed.any(axis=1, keepdims=True), is_placed, is_deepest)
    travel = (speed + np.where(facts["is_round"], 0.0, spin * accounts["reach"])) * world.step
    is_fast = movable & (travel > accounts["thickness"] / 2)
    is_only_fast = is_fast & (is_fast.sum(axis=1, keepdims=True) == 1)

    bodies = np.full(len(worlds), NO_CULPRIT)
    suspects = {Failure.DIVERGED: has_diverged, Failure.OVERLAP: is_deepest, Failure.TUNNELLED: is_only_fast}
    for reason, suspected in suspects.items():
        known = (failure == reason) & suspected.any(axis=1)
        bodies[known] = suspected[known].argmax(axis=1)
    return bodies
