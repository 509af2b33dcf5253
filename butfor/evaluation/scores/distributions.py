"""The energy distance between a model's samples and the repeats, and that of the baselines."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from butfor.arrays import Floats
from butfor.datasets.reader import Dataset
from butfor.evaluation.scores.bootstrap import Terms, mean_terms
from butfor.evaluation.scores.energy_distance import (
    mean_distance_across_episodes,
    mean_distance_between,
    mean_distance_within,
)
from butfor.evaluation.scores.groups import ScoredBatch
from butfor.evaluation.scores.notes import first_few
from butfor.evaluation.scores.outcomes import ScoredOutcome
from butfor.evaluation.scores.repeats import counterfactual_is_a_repeat
from butfor.evaluation.scores.results import ALL_ARMS, MODEL, Score

METRIC = "energy_distance"
IGNORE_ARM = "ignore the arm"
IDEAL_SAMPLER = "ideal sampler"


@dataclass
class DistributionScorer:
    """Gives each batch's terms, and counts what it leaves out."""

    dataset: Dataset
    counts: Counter[str] = field(default_factory=Counter)

    def terms(self, outcome: ScoredOutcome, batch: ScoredBatch, samples: Floats) -> Terms:
        """The terms of a model's `samples` [G, K, S] of an outcome, and those of the baselines."""
        label = outcome.label
        repeats = outcome.true_values(batch, "interventional")
        has_repeat = ~np.isnan(repeats).all(axis=-1)
        if samples.shape[-1] < 2:
            # A lone draw scores worse than a point guess under any score, so to score it would reward hedging.
            advice = "give two or more independent samples, or a point forecast twice"
            self.counts[f"predictions of {label} are a single value, so they have no {METRIC}; {advice}"] += int(
                has_repeat.sum()
            )
            return {}

        # A model may have seen the counterfactual's noise, so that rollout tells only the truth's own spread.
        is_repeat = counterfactual_is_a_repeat(self.dataset)
        counterfactual = np.where(is_repeat, outcome.true_values(batch, "counterfactual"), np.nan)
        true_draws = np.dstack([counterfactual, repeats])
        true_spread = mean_distance_within(true_draws)
        counted = has_repeat & ~np.isnan(true_spread)
        self.counts[f"repeats are invalid or leave {label} undefined, and are not scored"] += int(
            np.isnan(repeats[batch.scored_arms]).sum()
        )
        self.counts[f"cases have a single true draw of {label}, so they have no {METRIC}; raise --repeats"] += int(
            (has_repeat & ~counted).sum()
        )

        distances = {
            MODEL: 2 * mean_distance_between(samples, repeats) - mean_distance_within(samples) - true_spread,
            IGNORE_ARM: self._untreated_energy(outcome, batch, true_draws) - true_spread,
            IDEAL_SAMPLER: np.zeros(counted.shape),
        }
        return {
            (f"{METRIC}({label})", by): mean_terms(distance, counted & ~np.isnan(distance))
            for by, distance in distances.items()
        }

    def _untreated_energy(self, outcome: ScoredOutcome, batch: ScoredBatch, true_draws: Floats) -> Floats:
        """[G, K]: 2 E|X - Y| - E|X - X'| for X without the arm. `true_draws` are the counterfactual and the repeats."""
        repeats = true_draws[..., 1:]
        factual = np.broadcast_to(outcome.true_values(batch, "observational")[:, None], repeats.shape[:2])
        if not self.dataset.layout.repeats_are_episodes:
            return 2 * mean_distance_between(factual[..., None], repeats)
        fair_factual = np.where(counterfactual_is_a_repeat(self.dataset), factual, np.nan)
        controls = np.broadcast_to(outcome.true_values(batch, "control")[:, None], repeats.shape)
        untreated = np.dstack([fair_factual, controls])
        return 2 * mean_distance_across_episodes(untreated, true_draws) - mean_distance_within(untreated)


def dependence_notes(scores: Iterable[Score]) -> list[str]:
    """A note if a distance is below zero by more than its interval's width, as independent draws would not be."""
    overall = [each for each in scores if each.metric.startswith(METRIC) and (each.by, each.arm) == (MODEL, ALL_ARMS)]
    impossible = [each.metric for each in overall if each.value + (each.high - each.low) < 0]
    if not impossible:
        return []
    return [
        f"{first_few(impossible)} is too far below 0 to be a distance: "
        "the samples are not independent draws, or the model has seen the repeats"
    ]
