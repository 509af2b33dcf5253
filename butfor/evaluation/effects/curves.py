"""Dose-response curves: the outcome against a dose that is done, and against one that is merely seen."""

import contextlib
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from butfor.arrays import Floats
from butfor.evaluation.effects.backdoor import NoAnalogue, Observer
from butfor.evaluation.effects.means import Flips, Mean, Share
from butfor.evaluation.effects.measures import Batch, Measure, difference
from butfor.evaluation.effects.results import Curve, Point
from butfor.evaluation.effects.seen import level
from butfor.model.arms.interventions import Target
from butfor.model.experiment import Experiment
from butfor.model.expressions.programs import Program

MOST_BINS = 10
GROUPS_PER_BIN = 20
GROUPS_PER_VALUE = 5
"""Doses that take a few values have a bin for each, given this many groups for each."""

Doses = Callable[[Batch], Floats]


class _Series:
    """One arm's outcome, or with `arm` None the observational one, in bins that hold about equally many groups."""

    def __init__(self, arm: int | None, doses: Doses, measure: Measure, first: Batch, binned: bool = True) -> None:
        self._arm, self._doses, self._measure = arm, doses, measure
        sample = doses(first)
        sample = sample[~np.isnan(sample)] if binned else sample[:0]
        self._edges = np.unique(sample)[1:]
        if len(self._edges) >= min(max(len(sample) // GROUPS_PER_VALUE, 2), MOST_BINS):
            bins = min(max(len(sample) // GROUPS_PER_BIN, 2), MOST_BINS)
            self._edges = np.unique(np.quantile(sample, np.arange(1, bins) / bins))
        kinds = (Mean, Share, Flips) if measure.logical else (Mean, Mean, Mean)
        self._bins = [[kind() for kind in kinds] for _ in range(len(self._edges) + 1)]

    def add(self, batch: Batch) -> None:
        doses, outcome = self._doses(batch), batch.values(self._measure, "observational")
        columns = [doses, outcome]
        if self._arm is not None:
            before, outcome = batch.twins(self._measure, self._arm)
            columns = [doses, outcome, difference(outcome, before)]
        places = np.where(np.isnan(doses + outcome), -1, np.searchsorted(self._edges, doses, side="right"))
        for place, means in enumerate(self._bins):
            for mean, column in zip(means, columns, strict=False):
                mean.add(column[places == place])

    def points(self) -> list[Point]:
        return [
            Point(dose.value, f"{dose.value:.4g}", estimate, effect.estimate())
            for dose, outcome, effect in self._bins
            if (estimate := outcome.estimate())
        ]


class Response:
    """The curve of one family of arms: `add` each batch, then take the `result`."""

    def __init__(self, observer: Observer, arms: list[int], measure: Measure, first: Batch) -> None:
        experiment = observer.experiment
        self._arms, self._measure = [experiment.arms[k] for k in arms], measure
        self._target = target = _set_outright(observer, arms)
        self._seen = [_Series(None, lambda batch: level(batch, target), measure, first)] if target else []
        self._dose, self._done, self._swept = target.text if target else "swept value", [], bool(self._arms[0].doses)
        if target:
            self._done = [_Series(k, _levels(target, k), measure, first, binned=not self._swept) for k in arms]
        elif self._swept:
            self._done = [_Series(k, lambda batch: np.zeros(len(batch)), measure, first, binned=False) for k in arms]
        elif random := _random_dose(experiment, arms[0], first):
            self._dose, self._done = random[0], [_Series(arms[0], random[1], measure, first)]

    def add(self, batch: Batch) -> None:
        for series in (*self._done, *self._seen):
            series.add(batch)

    def result(self) -> Curve | None:
        done = []
        for arm, series in zip(self._arms, self._done, strict=False):
            label = ", ".join(arm.doses)
            for point in series.points():
                dose = point.dose if self._target or not self._swept else _number(label)
                done.append(replace(point, dose=dose, label=label or point.label))
        if not done or (self._target and self._target.name == self._measure.variable):
            return None
        seen = tuple(point for series in self._seen for point in series.points())
        name = self._arms[0].family if self._swept else self._arms[0].text
        return Curve(name, self._measure.name, self._dose, tuple(done), seen)


def families(experiment: Experiment) -> list[list[int]]:
    """The arms of each sweep together, and every other arm alone."""
    found: dict[str, list[int]] = {}
    for k, arm in enumerate(experiment.arms):
        found.setdefault(arm.family, []).append(k)
    return list(found.values())


def _set_outright(observer: Observer, arms: list[int]) -> Target | None:
    """The observed number that all these arms set to a dose which owes nothing to the episode."""
    members = [observer.experiment.arms[k] for k in arms]
    with contextlib.suppress(NoAnalogue):
        targets = [observer.treatment(arm) for arm in members]
        if all(each.hard and not _reads_episode(each.value) for arm in members for each in arm.interventions):
            return targets[0]
    return None


def _levels(target: Target, arm: int) -> Doses:
    return lambda batch: level(batch, target, "counterfactual")[:, arm]


def _random_dose(experiment: Experiment, arm: int, first: Batch) -> tuple[str, Doses] | None:
    """The one number that an arm draws at random, with a name for it: its value, a component of that, or its start."""
    each, *others = experiment.arms[arm].interventions
    if others or each.chance or not each.target:
        return None
    values = first["arms/interventions/value"][first["arms/start"][:, arm] >= 0, arm, 0]
    varying = np.flatnonzero((np.nan_to_num(values) != np.nan_to_num(values[:1])).any(axis=0))
    if _is_drawn(each.value) and len(varying) == 1:
        name = each.target.text + f"[{varying[0]}]" * bool(each.value and each.value[-1].width)
        name += f" {each.operator}" * (not each.hard)
        return name, lambda batch: batch["arms/interventions/value"][:, arm, 0, varying[0]]
    if _is_drawn(each.start):
        fps = experiment.scene.fps
        return "start (s)", lambda batch: np.where((start := batch["arms/start"][:, arm]) < 0, np.nan, start / fps)
    return None


def _reads_episode(program: Program | None) -> bool:
    return any(node.op in ("variable", "state", "touching", "time", "factual") for node in program or ())


def _is_drawn(program: Program | None) -> bool:
    """Whether it is randomised. A dose that reads the episode is confounded with it, and gives no curve."""
    return any(node.op == "noise" for node in program or ()) and not _reads_episode(program)


def _number(text: str) -> float | None:
    try:
        return float(text)
    except ValueError:
        return None
