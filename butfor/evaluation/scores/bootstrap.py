"""The Bayesian bootstrap over groups, in one pass and flat memory.

Each replicate gives each group an exponential weight. Every score is a function of sums over groups, so it is enough to
keep those sums under all the weightings at once.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from butfor.arrays import Flags, Floats
from butfor.evaluation.scores.results import ALL_ARMS, MODEL, Score

REPLICATES = 1000
FEWEST_GROUPS = 10
"""A figure that rests on fewer groups gets no interval, as it would be far too narrow."""

BATCH_GROUPS = 512
"""The most groups to add at once, since each takes a weight for every replicate."""

UNWEIGHTED = 0
"""The row of the plain sum, which comes before the replicates."""

Key = tuple[str, str]
"""A metric, and the model or baseline that it is of."""

Terms = dict[Key, Floats]
"""What each group of a batch adds to each sum, as [G, ...]."""


class Bootstrap:
    """Sums over groups. `sums[key]` is [1 + REPLICATES, ...]: the plain sum, and then each replicate's weighted sum."""

    def __init__(self) -> None:
        self.sums: dict[Key, Floats] = {}
        self._random = np.random.default_rng(0)

    @property
    def metrics(self) -> list[str]:
        return [metric for metric, _ in self.sums]

    def add(self, terms: Mapping[Key, Floats | Flags]) -> None:
        """Add a batch, whose arrays all have the groups as their first axis."""
        if not terms:
            return
        groups = len(next(iter(terms.values())))
        weights = np.column_stack([np.ones(groups), self._random.standard_exponential((groups, REPLICATES))])
        for key, values in terms.items():
            self.sums[key] = self.sums.get(key, 0) + np.tensordot(weights, values, axes=(0, 0))

    def means(self, arms: Sequence[str] = ()) -> list[Score]:
        """The ratio of total to cases for each sum of `mean_terms` or `ratio_terms`, where there is a case."""
        labels = (ALL_ARMS, *arms)
        scores = []
        for (metric, by), sums in self.sums.items():
            for column in range(sums.shape[2]):
                total, cases, groups = sums[:, :, column].T
                if cases[UNWEIGHTED]:
                    score = percentile_score(
                        metric,
                        total / cases,
                        cases=cases[UNWEIGHTED],
                        groups=groups[UNWEIGHTED],
                        by=by,
                        arm=labels[column],
                    )
                    scores.append(score)
        return scores


def mean_terms(values: Floats | Flags, counted: Flags, *, by_arm: bool = True) -> Floats:
    """The `ratio_terms` for the mean of `values` [G, K, ...] where they are `counted`.

    The first column is over all arms. With `by_arm`, a column for each arm follows.
    """
    columns = counted.shape[1] if by_arm else 1
    shape = (len(counted), columns, -1)
    totals = np.where(counted, values, 0).reshape(shape).sum(axis=2, dtype=float)
    cases = counted.reshape(shape).sum(axis=2, dtype=float)
    if by_arm:
        totals = np.column_stack([totals.sum(axis=1), totals])
        cases = np.column_stack([cases.sum(axis=1), cases])
    return ratio_terms(totals, cases)


def sign_agreement(predicted: Floats, true: Floats | float) -> Floats:
    """1 where a predicted difference has the sign of the true one, 0 where it has the other, and 0.5 for a tie."""
    agreement: Floats = 0.5 + 0.5 * np.sign(predicted) * np.sign(true)
    return agreement


def ratio_terms(totals: Floats, cases: Floats) -> Floats:
    """[G, 3, columns]: each group's total, its number of cases, and whether it has any, from [G] or [G, columns]."""
    return np.stack([totals, cases, cases > 0], axis=1).reshape(len(totals), 3, -1)


def percentile_score(
    metric: str, statistic: Floats, *, cases: float, groups: float, by: str = MODEL, arm: str = ALL_ARMS
) -> Score:
    """A score with its 95% percentile interval, from the statistic [1 + REPLICATES] under each weighting."""
    value = float(statistic[UNWEIGHTED])
    if groups < FEWEST_GROUPS:
        return Score(metric, value, round(cases), by=by, arm=arm)
    low, high = np.quantile(statistic[UNWEIGHTED + 1 :], (0.025, 0.975))
    return Score(metric, value, round(cases), float(low), float(high), by, arm)
