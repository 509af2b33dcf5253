"""An arm's effect as someone would estimate it who had only the observational rollouts."""

import math

import numpy as np

from butfor.arrays import Flags, Floats
from butfor.evaluation.effects.backdoor import NoAnalogue, Observer
from butfor.evaluation.effects.means import Mean
from butfor.evaluation.effects.measures import Batch, Measure, difference
from butfor.evaluation.effects.regression import Regression
from butfor.evaluation.effects.results import Estimate, Seen
from butfor.model.arms.interventions import Target

NOTABLE = 0.01
"""The share of doses outside what was observed from which there is a warning."""


def level(batch: Batch, target: Target, kind: str = "observational") -> Floats:
    return Measure(target.text, target.name, target.component).of(batch[f"{kind}/variables/{target.name}"])


class _Prediction:
    """Regress the measure on the target and the `others`, then move each group's target to its dose.

    Each group's term includes its influence on the fit, so the interval of their mean allows for the fit's error.
    """

    def __init__(self, arm: int, target: Target, others: tuple[str, ...], measure: Measure, first: Batch) -> None:
        self._arm, self._target, self._others, self._measure = arm, target, others, measure
        _, inputs, _, response = self._rows(first)
        if len(response) < 2 or not np.ptp(inputs[:, 0]):
            raise NoAnalogue(f"{target.text} does not vary among the groups in which the outcome is defined")
        self._regression = Regression(inputs, response)
        if not self._regression.determined:
            raise NoAnalogue("there are too few groups for a regression")
        self._contrast, self._count = np.zeros(1), 0
        self.mean = Mean()

    def fit(self, batch: Batch) -> None:
        _, inputs, moved, response = self._rows(batch)
        self._regression.add(inputs, response)
        self._contrast = self._contrast + (self._regression.terms(moved) - self._regression.terms(inputs)).sum(axis=0)
        self._count += len(response)

    def solve(self) -> None:
        self._regression.solve()

    def add(self, batch: Batch) -> Floats:
        """Returns each group's term, or NaN."""
        used, inputs, moved, response = self._rows(batch)
        terms, regression = np.full(len(batch), np.nan), self._regression
        terms[used] = regression.predict(moved) - regression.predict(inputs)
        terms[used] += regression.influence(inputs, response, self._contrast / self._count)
        self.mean.add(terms)
        return terms

    def unmatched(self, batch: Batch) -> float:
        """The share of doses that are further from what the others predict than any observed value is."""
        _, inputs, moved, _ = self._rows(batch)
        usual = Regression(inputs[:, 1:], inputs[:, 0])
        usual.add(inputs[:, 1:], inputs[:, 0])
        usual.solve()
        observed, given = np.array([inputs[:, 0], moved[:, 0]]) - usual.predict(inputs[:, 1:])
        return float(np.mean((given < observed.min()) | (given > observed.max())))

    def _rows(self, batch: Batch) -> tuple[Flags, Floats, Floats, Floats]:
        columns = [level(batch, self._target)[:, None]]
        for name in self._others:
            values, component = batch[f"observational/variables/{name}"], self._target.component
            columns.append(
                np.delete(values, component, 1) if name == self._target.name and component is not None else values
            )
        inputs, response = np.column_stack(columns), batch.values(self._measure, "observational")
        moved = np.column_stack([level(batch, self._target, "counterfactual")[:, self._arm], inputs[:, 1:]])
        used = np.all(np.isfinite(np.column_stack([inputs, moved[:, 0], response])), axis=1)
        return used, inputs[used], moved[used], response[used]


class Observation:
    """`fit` each batch, `solve`, `add` each batch, then take the `result`. Making one may raise `NoAnalogue`."""

    def __init__(self, observer: Observer, arm: int, measure: Measure, first: Batch) -> None:
        self._arm, self._measure = arm, measure
        self._target = target = observer.treatment(observer.experiment.arms[arm])
        if measure.variable == target.name:
            raise NoAnalogue("the outcome is the target itself")
        self._naive = _Prediction(arm, target, (), measure, first)
        self._adjusted: _Prediction | None = None
        self._observed, self._outside, self._bias = Mean(), Mean(), Mean()
        self._unmatched: float | None = None
        adjustment = observer.adjustment(target, measure.variable)
        self._backdoor, self._obstacle = adjustment.names, adjustment.obstacle
        if self._backdoor and not self._obstacle:
            try:
                self._adjusted = _Prediction(arm, target, self._backdoor, measure, first)
                self._unmatched = self._adjusted.unmatched(first)
            except NoAnalogue as reason:
                self._obstacle = str(reason)

    def fit(self, batch: Batch) -> None:
        self._observed.add(level(batch, self._target))
        for prediction in filter(None, (self._naive, self._adjusted)):
            prediction.fit(batch)

    def solve(self) -> None:
        for prediction in filter(None, (self._naive, self._adjusted)):
            prediction.solve()

    def add(self, batch: Batch) -> None:
        before, after = batch.twins(self._measure, self._arm)
        self._bias.add(self._naive.add(batch) - difference(after, before))
        if self._adjusted:
            self._adjusted.add(batch)
        doses = level(batch, self._target, "counterfactual")[:, self._arm]
        self._outside.add(((doses < self._observed.lowest) | (doses > self._observed.highest)).astype(float))

    def result(self, truth: Estimate | None) -> tuple[Seen, list[str]]:
        """With the warnings that go with it."""
        naive, bias, target = self._naive.mean.estimate(), self._bias.estimate(), self._target.text
        assert naive
        if bias and truth:
            # The naive estimate also uses the groups whose counterfactual is invalid or undefined.
            value, half = naive.value - truth.value, (bias.high - bias.low) / 2
            bias = Estimate(value, value - half, value + half, bias.groups)
        adjusted = None if self._obstacle else (self._adjusted or self._naive).mean.estimate()
        notes = [f"no adjusted estimate: {self._obstacle}"] if self._obstacle else []
        if self._outside.value >= NOTABLE:
            notes.append(
                f"{self._outside.value:.0%} of the doses lie outside the observed range of {target}, "
                f"{self._observed.lowest:.4g} to {self._observed.highest:.4g}, so what is seen is extrapolated"
            )
        if (self._unmatched or 0) >= NOTABLE and not math.isclose(self._unmatched or 0, self._outside.value):
            notes.append(
                f"{self._unmatched:.0%} of the doses lie outside what was observed at like values of "
                f"{', '.join(self._backdoor or ())}, so the adjusted estimate is extrapolated"
            )
        return Seen(naive, bias, self._backdoor, adjusted, self._outside.value, self._unmatched), notes
