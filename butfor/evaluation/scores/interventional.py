"""Scores predictions of what each arm does to a scene's outcomes."""

import itertools
from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from butfor.arrays import Flags, Floats
from butfor.errors import InputError
from butfor.evaluation.scores.bootstrap import Bootstrap, Terms, mean_terms, sign_agreement
from butfor.evaluation.scores.distributions import IGNORE_ARM, DistributionScorer, dependence_notes
from butfor.evaluation.scores.groups import ScoredBatch, ScoredGroups
from butfor.evaluation.scores.means import mean_of_defined
from butfor.evaluation.scores.notes import count_notes, first_few, unscored_notes
from butfor.evaluation.scores.outcomes import ScoredOutcome, outcomes_of
from butfor.evaluation.scores.predictions import Predictions
from butfor.evaluation.scores.repeats import why_repeats_are_unfair
from butfor.evaluation.scores.results import MODEL, Score, Scores

KIND = "interventional"

IGNORE_SCENE = "ignore the scene"

CHANCE = np.array(0.5)

_WORKING_COPIES = 8
"""About how many arrays of each size are held at once."""


def score_interventions(
    groups: ScoredGroups, predictions: Predictions, *, min_effect: float, saw_hidden: bool
) -> Scores:
    """Score the order in which a model puts the arms' outcomes, and the distribution of its samples."""
    manifest = groups.dataset.manifest
    experiment = groups.dataset.experiment
    arms = len(manifest.arms)
    all_outcomes = outcomes_of(groups.dataset)
    outcomes = [each for each in all_outcomes if each.is_predicted(predictions, KIND, (arms,), (arms, None))]
    untreated_kinds = {each: _untreated_kind(each, predictions) for each in outcomes}
    notes = groups.notes + predictions.unused_notes()
    if not outcomes:
        raise InputError(f"the predictions have no outcome; give one as '{KIND}/variables/NAME'")
    not_predicted = [each.label for each in all_outcomes if each not in outcomes]
    if not_predicted:
        notes.append(f"not predicted: {first_few(not_predicted)}")
    no_direction = [each.label for each, kind in untreated_kinds.items() if kind is None]
    if no_direction:
        names = first_few(no_direction)
        notes.append(f"the direction of an effect needs the model's observational prediction too, of {names}")
    obstacle = why_repeats_are_unfair(groups.dataset, saw_hidden=saw_hidden)
    if obstacle:
        notes.append(f"no distribution score, as {obstacle}")

    distributions = None if obstacle else DistributionScorer(groups.dataset)
    scorer = _InterventionScorer(groups, predictions, min_effect, distributions)
    bootstrap = Bootstrap()
    prediction_bytes = max(predictions.row_bytes(each.predicted_path(predictions, KIND)) for each in outcomes)
    pair_and_repeat_bytes = np.dtype(float).itemsize * arms * (arms + experiment.repeats)
    for batch in groups.batches(_WORKING_COPIES * (prediction_bytes + pair_and_repeat_bytes)):
        terms: Terms = {}
        for outcome, untreated_kind in untreated_kinds.items():
            terms |= scorer.terms(outcome, batch, untreated_kind)
        bootstrap.add(terms)

    scores = bootstrap.means(manifest.arms) + scorer.commonest_order_scores()
    notes += unscored_notes(bootstrap.metrics, scores)
    notes += count_notes(scorer.counts)
    if distributions:
        notes += count_notes(distributions.counts) + dependence_notes(scores)
    return Scores(
        task=KIND,
        settings={
            "groups": len(groups.ids),
            "min_effect": min_effect,
            "saw_hidden": saw_hidden,
            "resample": experiment.resample,
        },
        scores=tuple(scores),
        notes=tuple(notes),
    )


def _untreated_kind(outcome: ScoredOutcome, predictions: Predictions) -> str | None:
    """The kind under which the model predicts an outcome without an intervention, if it does. "control" comes first."""
    kinds = [kind for kind in ("control", "observational") if outcome.is_predicted(predictions, kind, (), (None,))]
    return kinds[0] if kinds else None


@dataclass(frozen=True)
class _Conditions:
    """One outcome as [G, K + 1]: a column for each arm, and a last one for no intervention.

    Attributes:
        twins: The counterfactuals, and the factual rollout.
        repeat_means: The means of the repeats, and of their controls.
        predicted_means: The means of the model's samples.
        scored: Which columns are to be scored.
        in_first_half: [G]. The scored groups go to two halves in turn.
    """

    twins: Floats
    repeat_means: Floats
    predicted_means: Floats
    scored: Flags
    in_first_half: Flags


@dataclass
class _InterventionScorer:
    """Gives each batch's terms. It counts what it leaves out, and how often each pair of conditions rises and falls."""

    groups: ScoredGroups
    predictions: Predictions
    min_effect: float
    distributions: DistributionScorer | None
    counts: Counter[str] = field(default_factory=Counter)
    _order_counts: dict[str, Floats] = field(default_factory=dict)
    """For each metric, [rises and falls, halves of the groups, pairs]."""

    def terms(self, outcome: ScoredOutcome, batch: ScoredBatch, untreated_kind: str | None) -> Terms:
        counterfactual = outcome.true_values(batch, "counterfactual")
        repeats = outcome.true_values(batch, KIND)
        factual = outcome.true_values(batch, "observational")[:, None]
        controls = outcome.true_values(batch, "control") if self.groups.dataset.layout.repeats_are_episodes else factual

        has_truth = ~np.isnan(counterfactual) | _any_defined(repeats)
        samples = outcome.predicted_samples(self.predictions, batch, KIND, needed=has_truth)
        untreated = np.full_like(factual, np.nan)
        if untreated_kind:
            untreated = outcome.predicted_samples(self.predictions, batch, untreated_kind, needed=_any_defined(factual))

        conditions = _Conditions(
            twins=np.column_stack([counterfactual, factual]),
            repeat_means=np.column_stack([mean_of_defined(repeats), mean_of_defined(controls)]),
            predicted_means=np.column_stack([mean_of_defined(samples), mean_of_defined(untreated)]),
            scored=np.column_stack([batch.scored_arms, np.ones(len(factual), bool)]),
            in_first_half=np.searchsorted(self.groups.ids, batch.groups.ids) % 2 == 0,
        )
        terms: Terms = {}
        for name, pairs in self._comparisons(has_untreated=untreated_kind is not None).items():
            if pairs:
                terms |= self._order_terms(f"{name}({outcome.label})", conditions, pairs, by_arm=name == "direction")
        if self.distributions:
            terms |= self.distributions.terms(outcome, batch, samples)
        return terms

    def commonest_order_scores(self) -> list[Score]:
        """The scores of giving each pair the order that it has most often in the other half of the groups."""
        scores = []
        for metric, (rises, falls) in self._order_counts.items():
            cases = rises.sum() + falls.sum()
            if cases:
                learned = (rises - falls)[::-1]
                right = rises * sign_agreement(learned, true=1.0) + falls * sign_agreement(learned, true=-1.0)
                scores.append(Score(metric, float(right.sum() / cases), round(cases), by=IGNORE_SCENE))
        return scores

    def _comparisons(self, *, has_untreated: bool) -> dict[str, list[tuple[int, int]]]:
        """For each metric of order, the pairs of `_Conditions` columns that it compares."""
        arms = self.groups.dataset.experiment.arms
        pairs = list(itertools.combinations(range(len(arms)), 2))
        untreated = len(arms)
        return {
            "ranking": pairs,
            "direction": [(arm, untreated) for arm in range(len(arms))] if has_untreated else [],
            "dose_order": [(a, b) for a, b in pairs if arms[a].doses and arms[a].family == arms[b].family],
        }

    def _order_terms(
        self, metric: str, conditions: _Conditions, pairs: list[tuple[int, int]], *, by_arm: bool
    ) -> Terms:
        """The terms for the share of pairs that the model puts in the true order."""
        first, second = np.transpose(pairs)

        def contrast(values: Floats) -> Floats:
            return np.asarray(values[:, first] - values[:, second])

        # Twins share all noise, so only they give the order. Repeats that disagree show that it was luck.
        true = contrast(conditions.twins)
        repeats_disagree = contrast(conditions.repeat_means) * true <= 0
        has_order = (np.abs(true) > self.min_effect) & ~repeats_disagree

        halves = np.array([conditions.in_first_half, ~conditions.in_first_half], float)
        rises_and_falls = np.array([halves @ (has_order & (true > 0)), halves @ (has_order & (true < 0))])
        self._order_counts[metric] = self._order_counts.get(metric, 0) + rises_and_falls
        without_order = conditions.scored[:, first] & conditions.scored[:, second] & ~has_order
        self.counts[f"pairs have no true order for {metric}, and are not scored"] += int(without_order.sum())

        right = sign_agreement(contrast(conditions.predicted_means), true)
        return {
            (metric, MODEL): mean_terms(right, has_order, by_arm=by_arm),
            (metric, IGNORE_ARM): mean_terms(CHANCE, has_order, by_arm=False),
        }


def _any_defined(samples: Floats) -> Flags:
    """Whether any sample along the last axis is not NaN."""
    return np.asarray(~np.isnan(samples).all(axis=-1))
