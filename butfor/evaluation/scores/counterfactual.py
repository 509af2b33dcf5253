"""Scores predictions of what would have happened in each episode."""

from collections import Counter

import numpy as np

from butfor.arrays import Floats
from butfor.errors import InputError
from butfor.evaluation.scores.bootstrap import Bootstrap, Key, mean_terms, unscored
from butfor.evaluation.scores.outcomes import Outcome, mean_of_defined, noise_floor, outcomes_of
from butfor.evaluation.scores.predictions import Batch, Predictions, ScoredGroups, some
from butfor.evaluation.scores.results import MODEL, Scores
from butfor.evaluation.scores.trajectories import COPY, FLOOR, POSITION, Trajectories

KIND = "counterfactual"


def score_counterfactuals(groups: ScoredGroups, predictions: Predictions, threshold: float, min_pixels: int) -> Scores:
    manifest = groups.dataset.manifest
    arms, recipe = len(manifest.arms), manifest.recipe
    everything = outcomes_of(groups.dataset.experiment)
    outcomes = [each for each in everything if each.is_predicted(predictions, KIND, (arms,))]
    moving = predictions.has(POSITION, (arms, manifest.frames, len(manifest.bodies), 3))
    notes = groups.notes + predictions.unused()
    if not (outcomes or moving):
        raise InputError(f"the predictions have neither {POSITION!r} nor an outcome, as '{KIND}/variables/NAME'")
    if left := [each.label for each in everything if each not in outcomes] + ["positions"] * (not moving):
        notes.append(f"not predicted: {some(left)}")
    floor = recipe.resample == "future" and recipe.repeats > 0
    trajectories = Trajectories(predictions, threshold, min_pixels, floor)
    bootstrap, counts = Bootstrap(), Counter[str]()
    for batch in groups.batches(predictions.row_bytes(POSITION) * (4 + recipe.repeats) if moving else 1):
        terms = trajectories.terms(batch) if moving else {}
        for outcome in outcomes:
            terms |= _outcome_terms(outcome, predictions, batch, floor, counts)
        bootstrap.add(terms)
        invalid, idle = ~batch.truth(f"{KIND}/valid")[batch.arms], batch.truth("arms/start")[batch.arms] < 0
        counts["counterfactuals are invalid, and not scored"] += int(invalid.sum())
        counts["arms never fired, and are scored as copies of the factual"] += int(idle.sum())
    counts["bodies move by too few pixels, and count as neither affected nor unaffected"] = trajectories.unseen
    scores = bootstrap.means(manifest.arms)
    notes += [f"{count:,} {what}" for what, count in counts.items() if count]
    notes += unscored((metric for metric, _ in bootstrap.sums), scores)
    if not floor:
        notes.append("the noise floor needs repeats under --resample future")
    elif recipe.repeats < 10 and any(each.measure.logical for each in outcomes):
        notes.append(f"with --repeats {recipe.repeats}, the noise floor's accuracy can be too low")
    settings = {"groups": len(groups.ids), "threshold": threshold, "min_pixels": min_pixels}
    return Scores(KIND, settings, tuple(scores), tuple(notes))


def _outcome_terms(
    outcome: Outcome, predictions: Predictions, batch: Batch, floor: bool, counts: Counter[str]
) -> dict[Key, Floats]:
    true, factual = outcome.truth(batch, KIND), outcome.truth(batch, "observational")[:, None]
    defined = ~np.isnan(true)
    undefined = ~defined & batch.truth(f"{KIND}/valid") & batch.arms
    counts[f"counterfactuals leave {outcome.label} undefined, which is not scored"] += int(undefined.sum())
    guesses = {MODEL: outcome.predicted(predictions, batch, KIND, defined, ("arm",))[..., 0], COPY: factual}
    if floor:
        repeats = outcome.truth(batch, "interventional")
        guesses[FLOOR] = mean_of_defined(repeats) if outcome.measure.logical else noise_floor(true, repeats)
    terms: dict[Key, Floats] = {}
    for by, guess in guesses.items():
        counted = defined & ~np.isnan(guess)
        if outcome.measure.logical:
            right = 0.5 + 0.5 * np.sign(guess - 0.5) * (2 * true - 1)
            terms[f"accuracy({outcome.label})", by] = mean_terms(right, counted)
            terms[f"accuracy_where_changed({outcome.label})", by] = mean_terms(right, counted & (true == 1 - factual))
        else:
            terms[f"error({outcome.label})", by] = mean_terms(np.abs(guess - true), counted)
    return terms
