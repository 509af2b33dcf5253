"""Sums over groups, kept under many random weightings at once, so that intervals need one pass and flat memory.

This is the Bayesian bootstrap: each replicate gives each group an exponential weight.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from butfor.arrays import Flags, Floats
from butfor.evaluation.scores.results import ALL_ARMS, MODEL, Score

REPLICATES = 1000
FEWEST_GROUPS = 10
"""A figure that rests on fewer groups gets no interval, as it would be far too narrow."""

Key = tuple[str, str]
"""A metric, and the model or baseline that it is of."""


class Bootstrap:
    """`sums[key]` is [1 + REPLICATES, ...]: the plain sum over groups, and then the weighted ones."""

    def __init__(self) -> None:
        self.sums: dict[Key, Floats] = {}
        self._random = np.random.default_rng(0)

    def add(self, terms: Mapping[Key, NDArray[Any]]) -> None:
        """Add a batch, whose arrays all have the groups as their first axis."""
        groups = len(next(iter(terms.values()), ()))
        weights = np.column_stack([np.ones(groups), self._random.standard_exponential((groups, REPLICATES))])
        for key, each in terms.items():
            self.sums[key] = self.sums.get(key, 0) + np.tensordot(weights, each, (0, 0))

    def means(self, arms: Sequence[str] = ()) -> list[Score]:
        """The scores of all that `mean_terms` gave, but those without a case."""
        found: list[Score] = []
        for (metric, by), sums in self.sums.items():
            labels = (ALL_ARMS, *arms)[: sums.shape[2]]
            for place, arm in enumerate(labels):
                total, cases, groups = sums[:, :, place].T
                if cases[0]:
                    found.append(estimate(metric, total / cases, cases[0], groups[0], by, arm))
        return found


def mean_terms(values: NDArray[Any], counted: Flags, by_arm: bool = True) -> Floats:
    """Terms for the mean of `values` [G, K, ...] where they are `counted`, over all arms and then in each."""
    shape = (*counted.shape[:2], -1) if by_arm else (len(counted), 1, -1)
    totals, cases = (each.reshape(shape).sum(axis=2, dtype=float) for each in (np.where(counted, values, 0), counted))
    if by_arm:
        totals, cases = (np.column_stack([each.sum(axis=1), each]) for each in (totals, cases))
    return ratio_terms(totals, cases)


def ratio_terms(totals: Floats, cases: Floats) -> Floats:
    return np.stack([totals, cases, cases > 0], axis=1).reshape(len(totals), 3, -1)


def estimate(
    metric: str, replicates: Floats, cases: float, groups: float, by: str = MODEL, arm: str = ALL_ARMS
) -> Score:
    low, high = np.quantile(replicates[1:], (0.025, 0.975)) if groups >= FEWEST_GROUPS else (np.nan, np.nan)
    return Score(metric, float(replicates[0]), round(cases), float(low), float(high), by, arm)


def unscored(metrics: Iterable[str], scores: Iterable[Score]) -> list[str]:
    """A note about the metrics that had no case."""
    scored = {each.metric for each in scores}
    empty = [metric for metric in dict.fromkeys(metrics) if metric not in scored]
    return [f"no case to score for {', '.join(empty)}"] if empty else []
