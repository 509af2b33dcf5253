"""Checks on stored arrays alone, with no simulation: twins share their past, and what was set has its value."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from butfor.arrays import Flags, Floats
from butfor.datasets.view import StorageLayout, StoredGroups, StoredRollouts
from butfor.model.arms.interventions import Intervention, Target
from butfor.model.arms.resolving import Arm
from butfor.model.expressions.programs import constant_value
from butfor.model.numbering import NOT_APPLICABLE
from butfor.model.scene import Scene
from butfor.model.world import JOINT_STATE, STATE

RELATIVE_TOLERANCE = 1e-6
ABSOLUTE_TOLERANCE = 1e-12
"""A value is set in double precision, and a series is stored in single."""


class Breach(NamedTuple):
    """A broken guarantee: the row of the first group that breaks it, and a clause that says how."""

    row: int
    problem: str


def broken_guarantees(groups: StoredGroups) -> Iterator[Breach]:
    """Each guarantee that some counterfactual or repeat of these groups breaks."""
    layout = groups.layout
    numbering = layout.experiment.numbering
    for number in range(1, numbering.count):
        coordinates = numbering.coordinates(number)
        arm_index = int(coordinates.arm)
        repeat = int(coordinates.repeat)
        arm = layout.experiment.arms[arm_index]
        if repeat == NOT_APPLICABLE:
            name = "the counterfactual"
            rollouts = groups.counterfactual[:, arm_index]
        else:
            name = f"repeat {repeat}"
            rollouts = groups.interventional[:, arm_index, repeat]
        breaches = list(_unheld_values(rollouts, arm))
        if repeat == NOT_APPLICABLE or not layout.repeats_are_episodes:
            breaches = [*_unshared_past(rollouts, groups.observational), *breaches]
        for breach in breaches:
            yield Breach(breach.row, f"in {name} of arm {arm.text!r}, {breach.problem}")


def _unshared_past(twins: StoredRollouts, observed: StoredRollouts) -> Iterator[Breach]:
    """Each array in which one twin of each group, [G], differs from the observational rollout before its arm starts."""
    for path, shared in _shared_parts(twins).items():
        own = twins.array(path)
        seen = observed.array(path)
        differs = (own != seen) & ~(np.isnan(own) & np.isnan(seen))
        further_axes = tuple(range(shared.ndim, differs.ndim))
        broken = differs & np.expand_dims(shared, further_axes)
        if broken.any():
            yield Breach(_first_row(broken), f"{path} differs from the observation before the arm starts")


def _shared_parts(twins: StoredRollouts) -> dict[str, Flags]:
    """By an array's path, where it must be the observational rollout's: in frames [G, T], or in groups [G]."""
    layout = twins.layout
    scene = layout.scene
    start = twins.labels.start
    never_fires = start < 0
    before_start = (np.arange(scene.frames) < start[:, None]) | never_fires[:, None]

    timed_paths = list(STATE)
    if scene.joints:
        timed_paths += [f"joint_{name}" for name in JOINT_STATE]
    timed_paths += [f"series/{name}" for name in layout.series]
    shared = dict.fromkeys(timed_paths, before_start)
    for name in layout.variables:
        # An outcome depends on the whole rollout, and any other variable is stored as at frame 0.
        shared[f"variables/{name}"] = never_fires if name in scene.outcomes else before_start[:, 0]
    return shared


def _unheld_values(rollouts: StoredRollouts, arm: Arm) -> Iterator[Breach]:
    """Each target that lacks the value which an arm set, in one rollout of each group, [G]."""
    for slot, intervention in enumerate(arm.interventions):
        target = intervention.target
        if target is None or not _sets_known_value(rollouts.layout, intervention, target):
            continue
        value = _value_set(rollouts, intervention, target, slot)
        stored = _stored_values(rollouts, target)
        close = np.isclose(stored, value[:, None], rtol=RELATIVE_TOLERANCE, atol=ABSOLUTE_TOLERANCE, equal_nan=True)
        broken = ~close.all(axis=-1) & _frames_to_check(rollouts, arm, target, slot)
        if broken.any():
            yield Breach(_first_row(broken), f"{target.text} does not have the value that was set")


def _sets_known_value(layout: StorageLayout, intervention: Intervention, target: Target) -> bool:
    """Whether the labels say what the target becomes, which otherwise only a simulation can."""
    if not intervention.hard or layout.experiment.follows(intervention):
        return False
    # One component of a quaternion is scaled with the others.
    return target.component is None or not _is_orientation(layout.scene, target)


def _value_set(rollouts: StoredRollouts, intervention: Intervention, target: Target, slot: int) -> Floats:
    """What the intervention in an arm's `slot` sets its target to, [G or 1, width]."""
    assert intervention.value
    constant = constant_value(intervention.value)
    padded = np.array([constant]) if constant else rollouts.labels.interventions.value[:, slot]
    width = max(intervention.value[-1].width, 1)
    value: Floats = padded[:, :width]
    if _is_orientation(rollouts.layout.scene, target):
        with np.errstate(all="ignore"):
            value = value / np.linalg.norm(value, axis=1, keepdims=True)
    return value


def _stored_values(rollouts: StoredRollouts, target: Target) -> Floats:
    """A target's values, [G, T, width], or [G, 1, width] if only one is stored."""
    if rollouts.layout.locate(target.name).timed:
        values = rollouts.at_each_frame(target.name, as_vector=True)
    else:
        values = rollouts.at_start(target.name, as_vector=True)[:, None]
    return values if target.component is None else values[..., [target.component]]


def _frames_to_check(rollouts: StoredRollouts, arm: Arm, target: Target, slot: int) -> Flags:
    """The frames, [G, T], in which the stored target must have the value of the intervention in an arm's `slot`."""
    layout = rollouts.layout
    scene = layout.scene
    intervention = arm.interventions[slot]
    labels = rollouts.labels.interventions
    frames = np.arange(scene.frames)

    def window(index: int) -> Flags:
        inside: Flags = (frames >= labels.start[:, index, None]) & (frames < labels.stop[:, index, None])
        return inside

    checked: Flags = window(slot) & rollouts.labels.active[..., layout.experiment.targets.index(target)]
    checked &= ~labels.value_is_lost[:, slot, None]

    failed_from = rollouts.failed_from[:, None]
    never_fails = failed_from < 0
    if layout.locate(target.name).timed:
        # A force is stored as its mean up to the next frame, so a failure reaches one frame back.
        checked &= never_fails | (frames < failed_from - 1)
    else:
        checked &= never_fails & (frames == 0)

    if intervention.chance and constant_value(intervention.value or ()) is None:
        # It may take another value each time that it fires, and only the first is stored.
        checked &= frames == labels.start[:, slot, None]
    for other_slot, other in enumerate(arm.interventions):
        if other_slot != slot and other.target and _compete(scene, target, other.target):
            checked &= ~window(other_slot)
    # An absent body or a broken joint has no state, and takes no force.
    for switch in scene.switches.get(target.name, ()):
        checked &= rollouts.at_each_frame(switch) != 0
    return checked


def _is_orientation(scene: Scene, target: Target) -> bool:
    return target.name in scene.state and scene.state[target.name].field == "orientation"


def _compete(scene: Scene, target: Target, other: Target) -> bool:
    """Whether setting one can change the other, as holding a position stops its velocity."""
    if target.name != other.name and target.name in scene.state and other.name in scene.state:
        return scene.state[target.name].owner == scene.state[other.name].owner
    return target.covers(other) or other.covers(target)


def _first_row(flags: Flags) -> int:
    """The first index along the first axis at which any flag is set."""
    return int(flags.reshape(len(flags), -1).any(axis=1).argmax())
