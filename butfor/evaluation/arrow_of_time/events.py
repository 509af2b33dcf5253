"""Finds the collisions, pushes and collapses in observational rollouts, from their stored contacts and forces."""

from dataclasses import dataclass

import numpy as np

from butfor.arrays import Flags, Floats, Indices
from butfor.datasets.view import ContactEvents, StoredGroups, StoredRollouts
from butfor.evaluation.arrow_of_time.energy import history
from butfor.model.properties import Role

IMPACT = 0.2
"""m/s: the least jump in velocity that makes a new contact a collision."""

PUSH = 1.0
"""m/s²: the least force, for each kilogram, whose start or end is a push."""

JOLT = 12.0
"""m/s²: a jump in acceleration that is beyond the end of sliding, so something has happened."""

SINKING_METRES = 0.03
SINKING_SECONDS = 0.2
"""A body collapses if it loses a contact that lasted this long, and is `SINKING_METRES` lower this soon after."""

_WEAKEST_GRAVITY = 1e-12


@dataclass(frozen=True)
class Events:
    """[G, T] each, true where something happens on the way to a frame.

    Attributes:
        named: The collapses, the collisions and the pushes.
        any_change: Also what is too weak or unclear to be named: a graze, a contact that ends, a changed property.
    """

    named: dict[str, Flags]
    any_change: Flags


def find_events(groups: StoredGroups) -> Events:
    """The events of the groups' observational rollouts."""
    rollouts = groups.observational
    scene = groups.layout.scene
    contacts = groups.contacts(groups.layout.experiment.numbering.number())
    velocity = rollouts.array("velocity").astype(float)
    # The second difference of velocity leaves out a steady acceleration, such as that of falling or sliding.
    jumps = np.zeros(velocity.shape[:-1])
    jumps[:, 2:] = np.nan_to_num(np.linalg.norm(np.diff(velocity, 2, axis=1), axis=-1))

    # Bodies that are placed in contact first touch on the way to frame 1.
    begins = contacts.first > 1
    ends = contacts.last < scene.frames - 1
    strongest_jump = jumps[contacts.row[:, None], contacts.first[:, None], contacts.bodies].max(axis=1, initial=0)

    def marked(chosen: Flags, frames: Indices) -> Flags:
        """[G, T], true at the given frame of each chosen contact."""
        marks = np.zeros((len(groups), scene.frames), bool)
        marks[contacts.row[chosen], frames[chosen]] = True
        return marks

    first_touching = contacts.first.astype(np.int64)
    first_apart = contacts.last.astype(np.int64) + 1
    pushes = _pushes(rollouts, velocity)
    jolts = jumps.max(axis=2) * scene.fps > JOLT
    contact_changes = marked(begins, first_touching) | marked(ends, first_apart)
    return Events(
        named={
            "collapse": marked(ends & _were_supports(rollouts, contacts), first_apart),
            "collision": marked(begins & (strongest_jump >= IMPACT), first_touching),
            "push": pushes,
        },
        any_change=contact_changes | pushes | jolts | _property_changes(rollouts),
    )


def _were_supports(rollouts: StoredRollouts, contacts: ContactEvents) -> Flags:
    """For each contact, whether it lasted, and one of its bodies sank soon after its last frame."""
    scene = rollouts.layout.scene
    gravity = history(rollouts, "gravity")[:, :, None]
    down = gravity / np.maximum(np.linalg.norm(gravity, axis=-1, keepdims=True), _WEAKEST_GRAVITY)
    depth = (rollouts.array("position") * down).sum(axis=-1)
    rows = contacts.row[:, None]
    soon_after = np.minimum(contacts.last + round(SINKING_SECONDS * scene.fps), scene.frames - 1)
    sunk = depth[rows, soon_after[:, None], contacts.bodies] - depth[rows, contacts.last[:, None], contacts.bodies]
    lasted = contacts.last - contacts.first >= SINKING_SECONDS * scene.fps
    return np.asarray(lasted & (sunk >= SINKING_METRES).any(axis=1))


def _pushes(rollouts: StoredRollouts, velocity: Floats) -> Flags:
    """[G, T]: where a force comes on, or goes off while it drives its body. One that ends as it brakes is friction."""
    scene = rollouts.layout.scene
    pushes = np.zeros((*rollouts.shape, scene.frames), bool)
    for load in scene.loads:
        if load.kind != "force" or load.variable not in rollouts.layout.series:
            continue
        body = scene.bodies[load.index]
        if body.fixed:
            continue
        # The force at a frame is its mean up to the next, so these have a value for each interval between frames.
        force = np.nan_to_num(load.sign * history(rollouts, load.variable))[:, :-1]
        acceleration = np.linalg.norm(force, axis=-1) / history(rollouts, f"{body.name}.mass")[:, :-1]
        drives = (force * velocity[:, 1:, load.index]).sum(axis=-1) > 0
        before = acceleration[:, :-1]
        after = acceleration[:, 1:]
        comes_on = (before == 0) & (after >= PUSH)
        goes_off = (after == 0) & (before >= PUSH) & drives[:, :-1]
        pushes[:, 2:] |= comes_on | goes_off
    return pushes


def _property_changes(rollouts: StoredRollouts) -> Flags:
    """[G, T]: where a property, such as a mass or a colour, differs from the frame before."""
    scene = rollouts.layout.scene
    changes = np.zeros((*rollouts.shape, scene.frames), bool)
    for name in rollouts.layout.series:
        if scene.variables[name].role in (Role.PARAMETER, Role.LOOK, Role.TERM):
            values = rollouts.at_each_frame(name, as_vector=True)
            changes[:, 1:] |= (values[:, 1:] != values[:, :-1]).any(axis=2)
    return changes
