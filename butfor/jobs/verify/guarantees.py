"""Checks on stored arrays alone, with no simulation: twins share their past, and what was set has its value."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from butfor.arrays import Flags, Floats
from butfor.model.arms.interventions import Intervention, Target
from butfor.model.arms.resolving import Arm
from butfor.model.experiment import Experiment
from butfor.model.expressions.programs import constant_value
from butfor.model.world import JOINT_STATE, STATE
from butfor.sim.interventions.schedule import NAMES

Read = Callable[[str], NDArray[Any]]

TOLERANCE = {"rtol": 1e-6, "atol": 1e-12}
"""A value is set in double precision, and a series is stored in single."""


@dataclass(frozen=True)
class Rollout:
    """One counterfactual or repeat of G groups. A `twin` has the group's noise until its arm starts."""

    arm: Arm
    name: str
    read: Read
    label: Read
    twin: bool
    labelled: bool
    """Whether the stored values of its interventions were taken in this very rollout."""


def broken_promises(experiment: Experiment, read: Read) -> Iterator[tuple[int, str]]:
    """A row and a sentence for each promise that some consecutive groups break. `read` gives their arrays by path."""
    for rollout in _rollouts(experiment, read):
        checks = [*_past(experiment, rollout, read), *_held(experiment, rollout)]
        for broken, problem in checks:
            if broken.any():
                row = int(np.argwhere(broken)[0, 0])
                yield row, f"in {rollout.name} of arm {rollout.arm.text!r}, {problem}"


def _rollouts(experiment: Experiment, read: Read) -> Iterator[Rollout]:
    def view(prefix: str, *index: int) -> Read:
        key: tuple[Any, ...] = (slice(None), *index)
        return lambda name: read(f"{prefix}/{name}")[key]

    future = experiment.resample == "future"
    for k, arm in enumerate(experiment.arms):
        yield Rollout(arm, "the counterfactual", view("counterfactual", k), view("arms", k), twin=True, labelled=True)
        for r in range(experiment.repeats):
            labels = view("arms", k) if future else view("interventional/arms", k, r)
            yield Rollout(arm, f"repeat {r}", view("interventional", k, r), labels, twin=future, labelled=not future)


def _past(experiment: Experiment, rollout: Rollout, read: Read) -> Iterator[tuple[Flags, str]]:
    if not rollout.twin:
        return
    scene, start = experiment.scene, rollout.label("start")
    before = (np.arange(scene.frames) < start[:, None]) | (start[:, None] < 0)
    joints = [f"joint_{name}" for name in JOINT_STATE if scene.joints]
    shared = dict.fromkeys((*STATE, *joints, *(f"series/{name}" for name in experiment.series)), before)
    shared |= {
        f"variables/{name}": start < 0 if name in scene.outcomes else start != 0 for name in experiment.variables
    }
    for name, when in shared.items():
        own, observed = rollout.read(name), read(f"observational/{name}")
        differs = (own != observed) & ((own == own) | (observed == observed))
        yield differs & _widened(when, differs), f"{name} differs from the observation before the arm starts"


def _held(experiment: Experiment, rollout: Rollout) -> Iterator[tuple[Flags, str]]:
    scene, frames = experiment.scene, np.arange(experiment.scene.frames)
    starts, stops = rollout.label("interventions/start"), rollout.label("interventions/stop")
    windows = (frames >= starts[..., None]) & (frames < stops[..., None])
    failed_from = rollout.read("failed_from")[:, None]
    # A force is stored as its mean up to the next frame, so a failure reaches one frame back.
    sound = (failed_from < 0) | (frames < failed_from - 1)
    for place, each in enumerate(rollout.arm.interventions):
        if not each.target or (value := _value(experiment, rollout, each, place)) is None:
            continue
        when = windows[:, place] & sound & rollout.label("active")[..., experiment.targets.index(each.target)]
        if each.chance and constant_value(each.value or ()) is None:
            when &= frames == starts[:, place, None]
        for other, rival in enumerate(rollout.arm.interventions):
            if other != place and rival.target and _compete(experiment, each.target, rival.target):
                when &= ~windows[:, other]
        for switch in scene.switches.get(each.target.name, ()):
            when &= _course(experiment, rollout, switch)[..., 0] != 0
        stored = _course(experiment, rollout, each.target.name)
        if each.target.component is not None:
            stored = stored[..., [each.target.component]]
        if each.target.name not in experiment.series and each.target.name not in scene.state:
            when &= (frames == 0) & (failed_from < 0)
        wrong = ~np.isclose(stored, value[:, None], equal_nan=True, **TOLERANCE).all(axis=-1)
        yield wrong & when, f"{each.target.text} does not have the value that was set"


def _value(experiment: Experiment, rollout: Rollout, each: Intervention, place: int) -> Floats | None:
    """What a hard intervention sets, [G, width], if that is one known value for each group."""
    assert each.target
    assert each.value
    looks = any(node.op in NAMES for node in each.value)
    if not each.hard or experiment.follows(each) or (looks and not rollout.labelled):
        return None
    constant = constant_value(each.value)
    value = np.array([constant]) if constant else rollout.label("interventions/value")[:, place]
    value = value[:, : each.value[-1].width or 1]
    field = experiment.scene.state.get(each.target.name)
    if field and field.field == "orientation":
        with np.errstate(all="ignore"):
            return value / np.linalg.norm(value, axis=1, keepdims=True) if each.target.component is None else None
    return value


def _compete(experiment: Experiment, target: Target, other: Target) -> bool:
    """Whether setting one can change the other, as holding a position stops its velocity."""
    first, second = (experiment.scene.state.get(each.name) for each in (target, other))
    if first and second and target.name != other.name:
        return first.owner == second.owner
    return target.covers(other) or other.covers(target)


def _course(experiment: Experiment, rollout: Rollout, name: str) -> Floats:
    """A variable or a piece of state, [G, T or 1, width]."""
    if field := experiment.scene.state.get(name):
        course = rollout.read(field.array)[:, :, field.index]
    elif name in experiment.series:
        course = rollout.read(f"series/{name}")
    else:
        course = rollout.read(f"variables/{name}")[:, None]
    return course.reshape(*course.shape[:2], -1)


def _widened(flags: Flags, like: NDArray[Any]) -> Flags:
    return flags.reshape(*flags.shape, *[1] * (like.ndim - flags.ndim))
