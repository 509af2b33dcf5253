"""An arm's effect as an analyst would estimate it who had only the observational rollouts."""

import math
from typing import NamedTuple

import numpy as np

from butfor.arrays import Flags, Floats
from butfor.evaluation.effects.backdoor import NotEstimable, Observer
from butfor.evaluation.effects.means import Mean
from butfor.evaluation.effects.potential_outcomes import PotentialOutcomes, treatment_values
from butfor.evaluation.effects.regression import Regression
from butfor.evaluation.effects.results import Estimate, Seen
from butfor.model.arms.interventions import Target

NOTABLE_SHARE = 0.01
"""From this share of doses outside what was observed, a note warns of extrapolation."""


class _CompleteCases(NamedTuple):
    """The groups that are `used` because all their numbers are defined, as rows for a regression.

    `observed` [rows, columns] has the treatment and then the covariates. `dosed` has the arm's dose as its treatment.
    """

    used: Flags
    observed: Floats
    dosed: Floats
    outcome: Floats


class _GComputation:
    """The parametric g-formula: fit m(x, z) = E[outcome | treatment x, covariates z], and average m(dose, z) - m(x, z).

    Each group's term includes its influence on the fit, so the interval of their mean allows for the fit's error.
    """

    def __init__(self, arm: int, treatment: Target, covariates: tuple[str, ...], first: PotentialOutcomes) -> None:
        self._arm = arm
        self._treatment = treatment
        self._covariates = covariates
        cases = self._complete_cases(first)
        if len(cases.outcome) < 2 or not np.ptp(cases.observed[:, 0]):
            raise NotEstimable(f"{treatment.text} does not vary among the groups in which the outcome is defined")
        self._regression = Regression(cases.observed, cases.outcome)
        if not self._regression.has_enough_rows:
            raise NotEstimable("there are too few groups for a regression")
        self._total_contrast = np.zeros(1)
        self._rows = 0
        self.effect = Mean()

    def fit(self, batch: PotentialOutcomes) -> None:
        cases = self._complete_cases(batch)
        self._regression.add(cases.observed, cases.outcome)
        contrasts = self._regression.design(cases.dosed) - self._regression.design(cases.observed)
        self._total_contrast = self._total_contrast + contrasts.sum(axis=0)
        self._rows += len(cases.outcome)

    def solve(self) -> None:
        self._regression.solve()

    def add(self, batch: PotentialOutcomes) -> Floats:
        """Add a batch to `effect`. Returns each group's term [G], which is NaN for an incomplete case."""
        cases = self._complete_cases(batch)
        predicted_effects = self._regression.predict(cases.dosed) - self._regression.predict(cases.observed)
        influence = self._regression.influence(cases.observed, cases.outcome, self._total_contrast / self._rows)
        terms = np.full(len(batch), np.nan)
        terms[cases.used] = predicted_effects + influence
        self.effect.add(terms)
        return terms

    def share_without_overlap(self, batch: PotentialOutcomes) -> float:
        """The share of doses that are further from what the covariates predict than any observed treatment is."""
        cases = self._complete_cases(batch)
        treatments = cases.observed[:, 0]
        covariates = cases.observed[:, 1:]
        treatment_model = Regression(covariates, treatments)
        treatment_model.add(covariates, treatments)
        treatment_model.solve()
        expected = treatment_model.predict(covariates)
        residuals = treatments - expected
        dose_residuals = cases.dosed[:, 0] - expected
        return float(np.mean((dose_residuals < residuals.min()) | (dose_residuals > residuals.max())))

    def _complete_cases(self, batch: PotentialOutcomes) -> _CompleteCases:
        observational = batch.groups.observational
        covariates = []
        for name in self._covariates:
            values = observational.at_start(name)
            if name == self._treatment.name and self._treatment.component is not None:
                values = np.delete(values, self._treatment.component, axis=1)
            covariates.append(values)
        doses = treatment_values(batch.groups.counterfactual[:, self._arm], self._treatment)
        observed = np.column_stack([treatment_values(observational, self._treatment), *covariates])
        dosed = np.column_stack([doses, *covariates])
        used = np.all(np.isfinite(np.column_stack([observed, doses, batch.factual])), axis=1)
        return _CompleteCases(used, observed[used], dosed[used], batch.factual[used])


class ObservationalEstimator:
    """The naive and the back-door adjusted estimate of one arm's effect on one measure.

    It takes two passes: `fit` each batch, `solve`, `add` each batch, and then take the `result`. The `first` batch sets
    the regressions' scales. Making one raises `NotEstimable` if observation has nothing that answers to the arm.
    """

    def __init__(self, observer: Observer, arm: int, first: PotentialOutcomes) -> None:
        self._arm = arm
        self._treatment = observer.treatment(observer.experiment.arms[arm])
        if first.measure.variable == self._treatment.name:
            raise NotEstimable("the outcome is the target itself")
        self._naive = _GComputation(arm, self._treatment, (), first)
        self._observed_treatment = Mean()
        self._outside_range = Mean()
        self._bias = Mean()

        adjustment = observer.adjustment(self._treatment, first.measure.variable)
        self._backdoor = adjustment.names
        self._obstacle = adjustment.obstacle
        self._adjusted: _GComputation | None = None
        self._without_overlap: float | None = None
        if self._backdoor and not self._obstacle:
            try:
                self._adjusted = _GComputation(arm, self._treatment, self._backdoor, first)
                self._without_overlap = self._adjusted.share_without_overlap(first)
            except NotEstimable as reason:
                self._obstacle = str(reason)

    def fit(self, batch: PotentialOutcomes) -> None:
        self._observed_treatment.add(treatment_values(batch.groups.observational, self._treatment))
        self._naive.fit(batch)
        if self._adjusted:
            self._adjusted.fit(batch)

    def solve(self) -> None:
        self._naive.solve()
        if self._adjusted:
            self._adjusted.solve()

    def add(self, batch: PotentialOutcomes) -> None:
        naive_terms = self._naive.add(batch)
        self._bias.add(naive_terms - batch.individual_effects(self._arm))
        if self._adjusted:
            self._adjusted.add(batch)
        doses = treatment_values(batch.groups.counterfactual[:, self._arm], self._treatment)
        outside = (doses < self._observed_treatment.lowest) | (doses > self._observed_treatment.highest)
        self._outside_range.add(outside.astype(float))

    def result(self, true_effect: Estimate | None) -> Seen:
        naive = self._naive.effect.estimate()
        assert naive
        bias = self._bias.estimate()
        if bias and true_effect:
            # The naive estimate also uses the groups whose counterfactual is missing, so the interval is moved.
            value = naive.value - true_effect.value
            margin = (bias.high - bias.low) / 2
            bias = Estimate(value, value - margin, value + margin, bias.groups)
        if self._obstacle:
            adjusted = None
        elif self._adjusted:
            adjusted = self._adjusted.effect.estimate()
        else:
            adjusted = naive  # The empty set meets the back-door criterion.
        return Seen(naive, bias, self._backdoor, adjusted, self._outside_range.value, self._without_overlap)

    def notes(self) -> list[str]:
        """The warnings that go with the result."""
        notes = []
        if self._obstacle:
            notes.append(f"no adjusted estimate: {self._obstacle}")
        outside = self._outside_range.value
        if outside >= NOTABLE_SHARE:
            observed = self._observed_treatment
            notes.append(
                f"{outside:.0%} of the doses lie outside the observed range of {self._treatment.text}, "
                f"{observed.lowest:.4g} to {observed.highest:.4g}, so what is seen is extrapolated"
            )
        without_overlap = self._without_overlap or 0
        if without_overlap >= NOTABLE_SHARE and not math.isclose(without_overlap, outside):
            notes.append(
                f"{without_overlap:.0%} of the doses lie outside what was observed at like values of "
                f"{', '.join(self._backdoor or ())}, so the adjusted estimate is extrapolated"
            )
        return notes
