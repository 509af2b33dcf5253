"""Dose-response curves: the outcome against a dose that is set, and against one that is merely observed."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from butfor.arrays import Floats
from butfor.datasets.view import StoredGroups
from butfor.evaluation.effects.backdoor import NotEstimable, Observer
from butfor.evaluation.effects.means import Mean, Proportion, RiskDifference
from butfor.evaluation.effects.potential_outcomes import PotentialOutcomes, treatment_values
from butfor.evaluation.effects.results import Curve, Point
from butfor.model.arms.interventions import Target
from butfor.model.arms.resolving import Arm
from butfor.model.experiment import Experiment
from butfor.model.expressions.programs import Program

FEWEST_BINS = 2
MOST_BINS = 10
GROUPS_PER_BIN = 20
GROUPS_PER_VALUE = 5
"""Doses that take a few values have a bin for each, given this many groups for each."""

ReadDoses = Callable[[StoredGroups], Floats]
"""Returns each group's dose, or NaN where it has none."""


class _RandomDose(NamedTuple):
    name: str
    read: ReadDoses


class _Bin(NamedTuple):
    dose: Mean
    outcome: Mean
    effect: Mean


class _BinnedOutcome:
    """The outcome under one arm, or with `arm` None as observed, in bins of the dose that the first batch sets."""

    def __init__(self, arm: int | None, doses: ReadDoses, first: PotentialOutcomes, *, one_bin: bool = False) -> None:
        self._arm = arm
        self._doses = doses
        self._edges = np.zeros(0) if one_bin else _bin_edges(doses(first.groups))
        outcome_mean = Proportion if first.measure.is_binary else Mean
        effect_mean = RiskDifference if first.measure.is_binary else Mean
        self._bins = [_Bin(Mean(), outcome_mean(), effect_mean()) for _ in range(len(self._edges) + 1)]

    def add(self, batch: PotentialOutcomes) -> None:
        doses = self._doses(batch.groups)
        outcomes = batch.factual if self._arm is None else batch.counterfactual[:, self._arm]
        effects = None if self._arm is None else batch.individual_effects(self._arm)
        defined = ~np.isnan(doses + outcomes)
        places = np.searchsorted(self._edges, doses, side="right")
        for place, means in enumerate(self._bins):
            inside = defined & (places == place)
            means.dose.add(doses[inside])
            means.outcome.add(outcomes[inside])
            if effects is not None:
                means.effect.add(effects[inside])

    def points(self) -> list[Point]:
        """A point for each bin that has a group."""
        points = []
        for means in self._bins:
            outcome = means.outcome.estimate()
            if outcome:
                points.append(Point(means.dose.value, f"{means.dose.value:.4g}", outcome, means.effect.estimate()))
        return points


class DoseResponse:
    """The curve of one measure for one family of arms. `add` each batch, then take the `result`.

    The dose is the observed number that the arms set outright. Failing that, it is the swept value, or else the one
    number that the arm draws at random. Only the first has a counterpart in the observational rollouts.
    """

    def __init__(self, observer: Observer, family: list[int], first: PotentialOutcomes) -> None:
        self._arms = [observer.experiment.arms[number] for number in family]
        self._measure = first.measure
        self._is_sweep = bool(self._arms[0].doses)
        self._treatment = _treatment_set_outright(observer, self._arms)
        self._dose_name = ""
        self._done: list[_BinnedOutcome] = []
        self._seen: _BinnedOutcome | None = None

        if self._treatment:
            self._dose_name = self._treatment.text
            self._seen = _BinnedOutcome(None, _treatment_doses(self._treatment, arm=None), first)
            for arm in family:
                doses = _treatment_doses(self._treatment, arm)
                self._done.append(_BinnedOutcome(arm, doses, first, one_bin=self._is_sweep))
        elif self._is_sweep:
            self._dose_name = "swept value"
            self._done = [_BinnedOutcome(arm, _zero_doses, first, one_bin=True) for arm in family]
        elif random_dose := _random_dose(observer.experiment, family[0], first.groups):
            self._dose_name = random_dose.name
            self._done = [_BinnedOutcome(family[0], random_dose.read, first)]

    def add(self, batch: PotentialOutcomes) -> None:
        for binned in self._done:
            binned.add(batch)
        if self._seen:
            self._seen.add(batch)

    def result(self) -> Curve | None:
        """The curve, or None if the arms have no dose, or the measure is the treatment itself."""
        done = []
        for arm, binned in zip(self._arms, self._done, strict=False):
            done += [self._with_swept_value(point, arm) for point in binned.points()]
        if not done or (self._treatment and self._treatment.name == self._measure.variable):
            return None
        seen = self._seen.points() if self._seen else []
        name = self._arms[0].family if self._is_sweep else self._arms[0].text
        return Curve(name, self._measure.name, self._dose_name, tuple(done), tuple(seen))

    def _with_swept_value(self, point: Point, arm: Arm) -> Point:
        """In a sweep, the arm's swept value is the point's label, and without a treatment its dose too."""
        if not self._is_sweep:
            return point
        label = ", ".join(arm.doses)
        return replace(point, label=label, dose=point.dose if self._treatment else _as_number(label))


def families(experiment: Experiment) -> list[list[int]]:
    """The numbers of the arms of each sweep together, and of every other arm alone."""
    found: dict[str, list[int]] = {}
    for number, arm in enumerate(experiment.arms):
        found.setdefault(arm.family, []).append(number)
    return list(found.values())


def _bin_edges(doses: Floats) -> Floats:
    """The inner edges of the bins: one bin for each value if there are few, and else equally full ones."""
    doses = doses[~np.isnan(doses)]
    values = np.unique(doses)
    if len(values) <= np.clip(len(doses) // GROUPS_PER_VALUE, FEWEST_BINS, MOST_BINS):
        return values[1:]
    bins = int(np.clip(len(doses) // GROUPS_PER_BIN, FEWEST_BINS, MOST_BINS))
    return np.unique(np.quantile(doses, np.arange(1, bins) / bins))


def _treatment_set_outright(observer: Observer, arms: list[Arm]) -> Target | None:
    """The observed number that all these arms set to a dose which owes nothing to the episode, if there is one."""
    try:
        treatments = [observer.treatment(arm) for arm in arms]
    except NotEstimable:
        return None
    interventions = [each for arm in arms for each in arm.interventions]
    if all(each.hard and not _reads_episode(each.value) for each in interventions):
        return treatments[0]
    return None


def _treatment_doses(treatment: Target, arm: int | None) -> ReadDoses:
    def read(groups: StoredGroups) -> Floats:
        rollouts = groups.observational if arm is None else groups.counterfactual[:, arm]
        return treatment_values(rollouts, treatment)

    return read


def _zero_doses(groups: StoredGroups) -> Floats:
    return np.zeros(len(groups))


def _random_dose(experiment: Experiment, arm: int, first: StoredGroups) -> _RandomDose | None:
    """The one number that an arm draws at random, if it does: its value, a component of that, or its start."""
    intervention, *others = experiment.arms[arm].interventions
    if others or intervention.chance or not intervention.target:
        return None

    def values(groups: StoredGroups) -> Floats:
        return groups.counterfactual[:, arm].labels.interventions.value[:, 0]

    def start_seconds(groups: StoredGroups) -> Floats:
        start = groups.counterfactual[:, arm].labels.start
        return np.where(start < 0, np.nan, start / experiment.scene.fps)

    fired = first.counterfactual[:, arm].labels.start >= 0
    sample = np.nan_to_num(values(first)[fired])
    varying = np.flatnonzero((sample != sample[:1]).any(axis=0))
    if intervention.value and _is_randomised(intervention.value) and len(varying) == 1:
        (component,) = varying
        name = intervention.target.text
        if intervention.value[-1].width:
            name += f"[{component}]"
        if not intervention.hard:
            name += f" {intervention.operator}"
        return _RandomDose(name, lambda groups: values(groups)[:, component])
    if _is_randomised(intervention.start):
        return _RandomDose("start (s)", start_seconds)
    return None


def _reads_episode(program: Program | None) -> bool:
    return any(node.reads_rollout or node.is_factual for node in program or ())


def _is_randomised(program: Program) -> bool:
    """Whether a value is drawn independently of the episode. One that reads the episode is confounded with it."""
    return any(node.draws_once for node in program) and not _reads_episode(program)


def _as_number(text: str) -> float | None:
    try:
        return float(text)
    except ValueError:
        return None
