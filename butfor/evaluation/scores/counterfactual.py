"""Scores predictions of what would have happened in each episode."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from butfor.errors import InputError
from butfor.evaluation.scores.bootstrap import Bootstrap, Terms, mean_terms, sign_agreement
from butfor.evaluation.scores.groups import ScoredBatch, ScoredGroups
from butfor.evaluation.scores.means import mean_of_defined, noise_floor
from butfor.evaluation.scores.notes import count_notes, first_few, unscored_notes
from butfor.evaluation.scores.outcomes import ScoredOutcome, outcomes_of
from butfor.evaluation.scores.predictions import Predictions
from butfor.evaluation.scores.results import MODEL, Scores
from butfor.evaluation.scores.trajectories import COPY_FACTUAL, NOISE_FLOOR, POSITION, TrajectoryScorer

KIND = "counterfactual"

ENOUGH_REPEATS = 10
"""With fewer, the repeats' majority on a yes-or-no outcome is itself too noisy to be a floor."""

_WORKING_COPIES = 4
"""About how many arrays of the size of the predicted positions are held at once, besides the repeats'."""


def score_counterfactuals(
    groups: ScoredGroups, predictions: Predictions, *, threshold: float, min_pixels: int
) -> Scores:
    """Score predicted positions and outcomes against the counterfactual rollouts, beside the baselines."""
    manifest = groups.dataset.manifest
    repeats = manifest.recipe.repeats
    arms = len(manifest.arms)
    all_outcomes = outcomes_of(groups.dataset)
    outcomes = [each for each in all_outcomes if each.is_predicted(predictions, KIND, (arms,))]
    has_positions = predictions.offers(POSITION, (arms, manifest.frames, len(manifest.bodies), 3))
    notes = groups.notes + predictions.unused_notes()
    if not (outcomes or has_positions):
        raise InputError(f"the predictions have neither {POSITION!r} nor an outcome, as '{KIND}/variables/NAME'")
    not_predicted = [each.label for each in all_outcomes if each not in outcomes]
    if not has_positions:
        not_predicted.append("positions")
    if not_predicted:
        notes.append(f"not predicted: {first_few(not_predicted)}")

    has_noise_floor = manifest.recipe.resample == "future" and repeats > 0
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
    unseen = trajectory_scorer.moved_unseen
    counts["bodies move by too few pixels, and count as neither affected nor unaffected"] = unseen

    scores = bootstrap.means(manifest.arms)
    notes += count_notes(outcome_scorer.counts) + count_notes(counts)
    notes += unscored_notes(bootstrap.metrics, scores)
    if not has_noise_floor:
        notes.append("the noise floor needs repeats under --resample future")
    elif repeats < ENOUGH_REPEATS and any(each.measure.is_binary for each in outcomes):
        notes.append(f"with --repeats {repeats}, the noise floor's accuracy can be too low")
    return Scores(
        task=KIND,
        settings={"groups": len(groups.ids), "threshold": threshold, "min_pixels": min_pixels},
        scores=tuple(scores),
        notes=tuple(notes),
    )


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
            repeats = outcome.true_values(batch, "interventional")
            guesses[NOISE_FLOOR] = mean_of_defined(repeats) if outcome.measure.is_binary else noise_floor(true, repeats)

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
