"""Scores predictions of what would have happened in each episode."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from butfor.datasets.reader import Dataset
from butfor.errors import InputError
from butfor.evaluation.effects.true_effects import repeats_vary
from butfor.evaluation.scores.bootstrap import Bootstrap, Terms, mean_terms, sign_agreement
from butfor.evaluation.scores.groups import ScoredBatch, ScoredGroups
from butfor.evaluation.scores.means import mean_of_defined
from butfor.evaluation.scores.notes import count_notes, first_few, unscored_notes
from butfor.evaluation.scores.outcomes import ScoredOutcome, outcomes_of
from butfor.evaluation.scores.predictions import Predictions
from butfor.evaluation.scores.repeats import why_repeats_are_unfair
from butfor.evaluation.scores.results import MODEL, Scores
from butfor.evaluation.scores.trajectories import (
    COPY_FACTUAL,
    FACTUAL_POSITION,
    NOISE_FLOOR,
    POSITION,
    TrajectoryScorer,
)

KIND = "counterfactual"

ENOUGH_REPEATS = 10
"""With fewer, the mean of the repeats is itself so noisy that a model can do much better."""

_WORKING_COPIES = 6
"""About how many arrays of the size of the predicted positions are held at once, besides the repeats'."""


def score_counterfactuals(
    groups: ScoredGroups, predictions: Predictions, *, threshold: float, min_pixels: int, saw_hidden: bool
) -> Scores:
    """Score predicted positions and outcomes against the counterfactual rollouts, beside the baselines."""
    manifest = groups.dataset.manifest
    repeats = manifest.recipe.repeats
    arms = len(manifest.arms)
    all_outcomes = outcomes_of(groups.dataset)
    outcomes = [each for each in all_outcomes if each.is_predicted(predictions, KIND, (arms,))]
    path_shape = (manifest.frames, len(manifest.bodies), 3)
    has_positions = predictions.offers(POSITION, (arms, *path_shape))
    if has_positions:
        predictions.offers(FACTUAL_POSITION, path_shape)
    notes = groups.notes + predictions.unused_notes()
    if not (outcomes or has_positions):
        raise InputError(f"the predictions have neither {POSITION!r} nor an outcome, as '{KIND}/variables/NAME'")
    not_predicted = [each.label for each in all_outcomes if each not in outcomes]
    if not has_positions:
        not_predicted.append("positions")
    if not_predicted:
        notes.append(f"not predicted: {first_few(not_predicted)}")

    floor_obstacle = _noise_floor_obstacle(groups.dataset, saw_hidden=saw_hidden)
    has_noise_floor = floor_obstacle is None
    trajectory_scorer = TrajectoryScorer(groups.dataset, predictions, threshold, min_pixels, has_noise_floor)
    outcome_scorer = _OutcomeScorer(predictions, has_noise_floor)
    bootstrap = Bootstrap()
    counts = Counter[str]()
    bytes_per_group = predictions.row_bytes(POSITION) * (_WORKING_COPIES + repeats) if has_positions else 1
    for batch in groups.batches(bytes_per_group):
        terms = trajectory_scorer.terms(batch) if has_positions else {}
        for outcome in outcomes:
            terms |= outcome_scorer.terms(outcome, batch)
        bootstrap.add(terms)
        scored = batch.groups.counterfactual[batch.scored_arms]
        counts["counterfactuals are invalid, and not scored"] += int((~scored.valid).sum())
        counts["arms never fired, and are scored as copies of the factual"] += int((scored.labels.start < 0).sum())

    scores = bootstrap.means(manifest.arms)
    notes += count_notes(outcome_scorer.counts) + count_notes(counts) + count_notes(trajectory_scorer.counts)
    notes += unscored_notes(bootstrap.metrics, scores)
    if floor_obstacle:
        notes.append(f"no noise floor, as {floor_obstacle}")
    elif repeats < ENOUGH_REPEATS and repeats_vary(groups.dataset.experiment):
        notes.append(f"with --repeats {repeats}, the noise floor is noisy itself, and a model can do better")
    return Scores(
        task=KIND,
        settings={
            "groups": len(groups.ids),
            "threshold": threshold,
            "min_pixels": min_pixels,
            "saw_hidden": saw_hidden,
        },
        scores=tuple(scores),
        notes=tuple(notes),
    )


def _noise_floor_obstacle(dataset: Dataset, *, saw_hidden: bool) -> str | None:
    """Why the mean of the repeats is no prediction that a model could make, if it is not."""
    if dataset.experiment.resample != "future":
        return "it needs repeats under --resample future"
    return why_repeats_are_unfair(dataset, saw_hidden=saw_hidden)


@dataclass
class _OutcomeScorer:
    """Gives a batch's terms for the mean absolute error of a number, or the accuracy of a yes or no."""

    predictions: Predictions
    has_noise_floor: bool
    counts: Counter[str] = field(default_factory=Counter)

    def terms(self, outcome: ScoredOutcome, batch: ScoredBatch) -> Terms:
        label = outcome.label
        true = outcome.true_values(batch, KIND)
        factual = outcome.true_values(batch, "observational")[:, None]
        defined = ~np.isnan(true)
        undefined = ~defined & batch.groups.counterfactual.valid & batch.scored_arms
        self.counts[f"counterfactuals leave {label} undefined, which is not scored"] += int(undefined.sum())

        predicted = outcome.predicted_samples(self.predictions, batch, KIND, needed=defined).squeeze(axis=-1)
        guesses = {MODEL: predicted, COPY_FACTUAL: factual}
        if self.has_noise_floor:
            guesses[NOISE_FLOOR] = mean_of_defined(outcome.true_values(batch, "interventional"))

        terms: Terms = {}
        for by, guess in guesses.items():
            counted = defined & ~np.isnan(guess)
            if outcome.measure.is_binary:
                right = sign_agreement(guess - 0.5, true - 0.5)
                flipped = true == 1 - factual
                terms[f"accuracy({label})", by] = mean_terms(right, counted)
                terms[f"accuracy_where_changed({label})", by] = mean_terms(right, counted & flipped)
            else:
                terms[f"error({label})", by] = mean_terms(np.abs(guess - true), counted)
        return terms
