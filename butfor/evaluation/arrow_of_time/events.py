"""Finds the collisions, pushes and collapses in observational rollouts, from their stored contacts and forces."""

from dataclasses import dataclass

import numpy as np

from butfor.arrays import Flags, Floats
from butfor.evaluation.arrow_of_time.energy import over_time
from butfor.evaluation.scores.predictions import Batch
from butfor.model.properties import Role

IMPACT = 0.2
"""m/s: the least jump in velocity that makes a new contact a collision."""
PUSH = 1.0
"""m/s²: the least force, for each kilogram, whose start or end is a push."""
JOLT = 12.0
"""m/s²: a jump in acceleration that is beyond the end of sliding, so something has happened."""
SINKING, SINKING_SECONDS = 0.03, 0.2
"""A body collapses if it loses a lasting contact, and is this many metres lower this soon after."""


@dataclass(frozen=True)
class Events:
    """[G, T] each, true where something happens on the way to a frame.

    `any_change` also has what is too weak or unclear to be named: a graze, a contact that ends, a changed property.
    """

    named: dict[str, Flags]
    any_change: Flags


def find_events(batch: Batch) -> Events:
    velocity = batch.truth("observational/velocity").astype(float)
    jumps = np.zeros(velocity.shape[:3])
    jumps[:, 2:] = np.nan_to_num(np.linalg.norm(np.diff(velocity, 2, axis=1), axis=-1))
    collision, collapse, touch = _contact_events(batch, jumps)
    push = _pushes(batch, velocity)
    any_change = touch | push | (jumps.max(axis=2) * batch.dataset.manifest.fps > JOLT)
    for name in batch.dataset.manifest.series:
        if batch.dataset.scene.variables[name].role in (Role.PARAMETER, Role.LOOK, Role.TERM):
            values = over_time(batch, name).reshape(*push.shape, -1)
            any_change[:, 1:] |= (values[:, 1:] != values[:, :-1]).any(axis=2)
    return Events({"collapse": collapse, "collision": collision, "push": push}, any_change)


def _contact_events(batch: Batch, jumps: Floats) -> tuple[Flags, Flags, Flags]:
    """Collisions, collapses, and every start or end of a contact."""
    row, pairs, first, last = batch.contacts("bodies", "first", "last")
    frames, fps = jumps.shape[1], batch.dataset.manifest.fps
    collision, collapse, touch = np.zeros((3, len(jumps), frames + 1), bool)
    # Bodies that are placed in contact first touch on the way to frame 1.
    begins, ends = first > 1, last < frames - 1
    touch[row[begins], first[begins]] = touch[row[ends], last[ends] + 1] = True
    struck = begins & (jumps[row[:, None], first[:, None], pairs].max(axis=1, initial=0) >= IMPACT)
    collision[row[struck], first[struck]] = True

    gravity = over_time(batch, "gravity")[:, :, None]
    down = gravity / np.maximum(np.linalg.norm(gravity, axis=-1, keepdims=True), 1e-12)
    depth = (batch.truth("observational/position") * down).sum(axis=-1)
    later = np.minimum(last + round(SINKING_SECONDS * fps), frames - 1)
    sunk = depth[row[:, None], later[:, None], pairs] - depth[row[:, None], last[:, None], pairs]
    falls = ends & (last - first >= SINKING_SECONDS * fps) & (sunk >= SINKING).any(axis=1)
    collapse[row[falls], last[falls] + 1] = True
    return collision[:, :-1], collapse[:, :-1], touch[:, :-1]


def _pushes(batch: Batch, velocity: Floats) -> Flags:
    """A force comes on, or one that was driving its body goes off. One that ends as it stops a body is friction."""
    scene = batch.dataset.scene
    found = np.zeros(velocity.shape[:2], bool)
    for load in scene.loads:
        body = scene.bodies[load.index] if load.kind == "force" else None
        if body and not body.fixed and load.variable in batch.dataset.manifest.series:
            force = np.nan_to_num(load.sign * over_time(batch, load.variable))[:, :-1]
            size = np.linalg.norm(force, axis=-1) / over_time(batch, f"{body.name}.mass")[:, :-1]
            drives = (force * velocity[:, 1:, load.index]).sum(axis=-1) > 0
            comes_on = (size[:, :-1] == 0) & (size[:, 1:] >= PUSH)
            goes_off = (size[:, 1:] == 0) & (size[:, :-1] >= PUSH) & drives[:, :-1]
            found[:, 2:] |= comes_on | goes_off
    return found
