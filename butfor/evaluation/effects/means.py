"""Means, confidence intervals and paired tests, from values that arrive a batch at a time."""

import math

import numpy as np
from scipy import special

from butfor.arrays import Floats
from butfor.evaluation.effects.results import Estimate

ALPHA = 0.05
"""The level of every test. Every interval has the confidence 1 - ALPHA."""

_Z = float(special.ndtri(1 - ALPHA / 2))


class Mean:
    """The running mean, range and standard deviation of the values added so far. NaN is left out."""

    def __init__(self) -> None:
        self.count = 0
        self.value = 0.0
        self.lowest = math.inf
        self.highest = -math.inf
        self._squared_deviations = 0.0

    def add(self, values: Floats) -> None:
        """Merge a batch in, by Chan's pairwise update of the mean and the sum of squared deviations."""
        values = values[~np.isnan(values)]
        count = len(values)
        if not count:
            return
        batch_mean = float(values.sum()) / count
        deviations = values - batch_mean
        shift = batch_mean - self.value
        weight = count / (self.count + count)
        self._squared_deviations += float(deviations @ deviations) + shift * shift * self.count * weight
        self.value += shift * weight
        self.count += count
        self.lowest = min(self.lowest, float(values.min()))
        self.highest = max(self.highest, float(values.max()))

    @property
    def std(self) -> float:
        """The sample standard deviation, with Bessel's correction."""
        return math.sqrt(self._squared_deviations / max(self.count - 1, 1))

    def estimate(self) -> Estimate | None:
        """The mean with Student's interval, mean ± t s / √n, or None if there are no values."""
        if not self.count:
            return None
        margin = math.inf
        if self.count > 1:
            critical_value = float(special.stdtrit(self.count - 1, 1 - ALPHA / 2))
            margin = critical_value * self.std / math.sqrt(self.count)
        return Estimate(self.value, self.value - margin, self.value + margin, self.count)

    def p_value(self) -> float:
        """The p-value of the two-sided t-test that the mean is zero."""
        if self.count < 2 or not self.value:
            return 1.0
        statistic = abs(self.value) * math.sqrt(self.count) / self.std if self.std else math.inf
        return float(2 * special.stdtr(self.count - 1, -statistic))


class Proportion(Mean):
    """The mean of values that are 0 or 1."""

    def estimate(self) -> Estimate | None:
        """The proportion with Wilson's score interval, or None if there are no values."""
        if not self.count:
            return None
        successes = round(self.value * self.count)
        failures = self.count - successes
        proportion = successes / self.count
        adjusted_count = self.count + _Z**2
        centre = (successes + _Z**2 / 2) / adjusted_count
        margin = _Z * math.sqrt(successes * failures / self.count + _Z**2 / 4) / adjusted_count
        # Rounding must not leave a proportion of 0 or 1 outside its own interval.
        low = min(max(centre - margin, 0), proportion)
        high = max(min(centre + margin, 1), proportion)
        return Estimate(proportion, low, high, self.count)


class RiskDifference(Mean):
    """The mean difference between paired yes-or-no values. Each difference is -1, 0 or 1."""

    def __init__(self) -> None:
        super().__init__()
        self._rises = 0
        self._falls = 0

    def add(self, values: Floats) -> None:
        super().add(values)
        self._rises += int((values > 0).sum())
        self._falls += int((values < 0).sum())

    def estimate(self) -> Estimate | None:
        """The difference with Bonett and Price's interval, or None if there are no pairs.

        That is Wald's interval after adding one discordant pair of each kind, so it keeps a width when no pair differs.
        """
        if not self.count:
            return None
        adjusted_count = self.count + 2
        rise = (self._rises + 1) / adjusted_count
        fall = (self._falls + 1) / adjusted_count
        centre = rise - fall
        margin = _Z * math.sqrt((rise + fall - centre**2) / adjusted_count)
        difference = (self._rises - self._falls) / self.count
        return Estimate(difference, max(centre - margin, -1), min(centre + margin, 1), self.count)

    def p_value(self) -> float:
        """The p-value of McNemar's exact test: a two-sided binomial test on the discordant pairs."""
        if self._rises == self._falls:
            return 1.0
        one_sided = special.bdtr(min(self._rises, self._falls), self._rises + self._falls, 0.5)
        return min(1.0, float(2 * one_sided))


def holm(p_values: Floats) -> Floats:
    """The p-values after Holm's step-down correction, which controls the family-wise error rate."""
    order = np.argsort(p_values)
    remaining_tests = np.arange(len(order), 0, -1)
    rising = np.maximum.accumulate(p_values[order] * remaining_tests)
    corrected = np.empty(len(order))
    corrected[order] = np.minimum(rising, 1)
    return corrected
