"""Means, intervals and paired tests, from values that arrive a batch at a time."""

import math

import numpy as np
from scipy import special

from butfor.arrays import Floats
from butfor.evaluation.effects.results import Estimate

ALPHA = 0.05
_Z = float(special.ndtri(1 - ALPHA / 2))


class Mean:
    """Of the values added so far, NaN aside."""

    def __init__(self) -> None:
        self.count, self.value, self.lowest, self.highest = 0, 0.0, math.inf, -math.inf
        self._squares = 0.0

    def add(self, values: Floats) -> None:
        values = values[~np.isnan(values)]
        if count := len(values):
            mean = float(values.sum()) / count
            shift, share = mean - self.value, count / (self.count + count)
            self._squares += float((values - mean) @ (values - mean)) + shift * shift * self.count * share
            self.value += shift * share
            self.count += count
            self.lowest, self.highest = min(self.lowest, float(values.min())), max(self.highest, float(values.max()))

    @property
    def std(self) -> float:
        return math.sqrt(self._squares / max(self.count - 1, 1))

    def estimate(self) -> Estimate | None:
        """With Student's interval."""
        if not self.count:
            return None
        half = math.inf
        if self.count > 1:
            half = float(special.stdtrit(self.count - 1, 1 - ALPHA / 2)) * self.std / math.sqrt(self.count)
        return Estimate(self.value, self.value - half, self.value + half, self.count)

    def p_value(self) -> float:
        """Of the two-sided t-test that the mean is zero."""
        if self.count < 2 or not self.value:
            return 1.0
        statistic = abs(self.value) * math.sqrt(self.count) / self.std if self.std else math.inf
        return float(2 * special.stdtr(self.count - 1, -statistic))


class Share(Mean):
    """Of values that are 0 or 1."""

    @property
    def hits(self) -> int:
        return round(self.value * self.count)

    def estimate(self) -> Estimate | None:
        """With Wilson's interval."""
        if not self.count:
            return None
        total = self.count + _Z**2
        centre = (self.hits + _Z**2 / 2) / total
        half = _Z * math.sqrt(self.hits * (self.count - self.hits) / self.count + _Z**2 / 4) / total
        value = self.hits / self.count
        return Estimate(value, min(max(centre - half, 0), value), max(min(centre + half, 1), value), self.count)


class Flips(Mean):
    """Of differences between paired yes-or-no values: -1, 0 or 1."""

    def __init__(self) -> None:
        super().__init__()
        self._up = self._down = 0

    def add(self, values: Floats) -> None:
        super().add(values)
        self._up += int((values > 0).sum())
        self._down += int((values < 0).sum())

    def estimate(self) -> Estimate | None:
        """With Bonett and Price's interval, which keeps a width when few pairs differ, or none."""
        if not self.count:
            return None
        up, down = (self._up + 1) / (self.count + 2), (self._down + 1) / (self.count + 2)
        half = _Z * math.sqrt((up + down - (up - down) ** 2) / (self.count + 2))
        value = (self._up - self._down) / self.count
        return Estimate(value, max(up - down - half, -1), min(up - down + half, 1), self.count)

    def p_value(self) -> float:
        """Of McNemar's exact test."""
        if self._up == self._down:
            return 1.0
        return min(1.0, float(2 * special.bdtr(min(self._up, self._down), self._up + self._down, 0.5)))


def holm(p_values: Floats) -> Floats:
    """Corrected so that the chance of any false alarm among them all stays within the level."""
    order = np.argsort(p_values)
    corrected = np.empty(len(order))
    corrected[order] = np.minimum(np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1)), 1)
    return corrected
