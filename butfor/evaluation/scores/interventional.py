"""Scores predictions of what each arm does to a scene's outcomes."""

import itertools
from dataclasses import dataclass, field

import numpy as np

from butfor.arrays import Flags, Floats
from butfor.errors import InputError
from butfor.evaluation.scores.bootstrap import Bootstrap, Key, estimate, mean_terms, unscored
from butfor.evaluation.scores.outcomes import Outcome, mean_of_defined, outcomes_of
from butfor.evaluation.scores.predictions import Batch, Predictions, ScoredGroups, some
from butfor.evaluation.scores.results import MODEL, Score, Scores
from butfor.model.experiment import Experiment

KIND = "interventional"
IGNORE_ARM, IGNORE_SCENE, IDEAL = "ignore the arm", "ignore the scene", "ideal sampler"


def score_interventions(groups: ScoredGroups, predictions: Predictions, min_effect: float, saw_hidden: bool) -> Scores:
    manifest, experiment = groups.dataset.manifest, groups.dataset.experiment
    arms, everything = len(manifest.arms), outcomes_of(experiment)
    outcomes = [each for each in everything if each.is_predicted(predictions, KIND, (arms,), (arms, None))]
    kinds = ("observational", "control")
    controlled = {
        each: kind for each in outcomes for kind in kinds if each.is_predicted(predictions, kind, (), (None,))
    }
    notes = groups.notes + predictions.unused()
    if not outcomes:
        raise InputError(f"the predictions have no outcome; give one as '{KIND}/variables/NAME'")
    if left := [each.label for each in everything if each not in outcomes]:
        notes.append(f"not predicted: {some(left)}")
    if left := [each.label for each in outcomes if each not in controlled]:
        notes.append(f"the direction of an effect needs the model's observational prediction too, of {some(left)}")
    fair = saw_hidden or experiment.resample == "all" or not manifest.hidden
    if not experiment.repeats:
        notes.append("no distribution score, as the dataset has no repeats")
    elif not fair:
        notes.append(
            f"no distribution score, as the repeats share the hidden {some(manifest.hidden)}; "
            "add --saw-hidden if the model was given them, or generate with --resample all"
        )
    scorer = _Scorer(predictions, experiment, min_effect, distribution=fair and experiment.repeats > 0)
    bootstrap, orders = Bootstrap(), Bootstrap()
    widest = max(predictions.row_bytes(each.path(predictions, KIND)) for each in outcomes)
    for batch in groups.batches(8 * widest + 64 * arms * (arms + experiment.repeats)):
        terms: dict[Key, Floats] = {}
        for outcome in outcomes:
            terms |= scorer.terms(outcome, batch, controlled.get(outcome))
        bootstrap.add(terms)
        orders.add(scorer.orders)
    scores = bootstrap.means(manifest.arms) + _commonest_orders(orders)
    notes += unscored((metric for metric, _ in bootstrap.sums), scores)
    notes += [f"{count:,} {what}" for what, count in scorer.counts.items() if count]
    settings = {"groups": len(groups.ids), "min_effect": min_effect, "saw_hidden": saw_hidden}
    return Scores(KIND, settings | {"resample": experiment.resample}, tuple(scores), tuple(notes))


@dataclass
class _Scorer:
    """`orders` has, for the latest batch, which pairs rise and which fall: [G, 2, pairs]."""

    predictions: Predictions
    experiment: Experiment
    min_effect: float
    distribution: bool
    orders: dict[Key, Flags] = field(default_factory=dict)
    counts: dict[str, int] = field(default_factory=dict)

    def terms(self, outcome: Outcome, batch: Batch, control: str | None) -> dict[Key, Floats]:
        """`control` is the kind under which the outcome is predicted without an intervention, if it is."""
        arms, redrawn = self.experiment.arms, self.experiment.resample == "all" and self.experiment.repeats
        twins, repeats = outcome.truth(batch, "counterfactual"), outcome.truth(batch, KIND)
        factual = outcome.truth(batch, "observational")[:, None]
        controls = outcome.truth(batch, "control") if redrawn else factual
        repeated = np.asarray(~np.isnan(repeats).all(axis=2))
        samples = outcome.predicted(self.predictions, batch, KIND, ~np.isnan(twins) | repeated, ("arm",))
        unaided = np.full_like(factual, np.nan)
        if control:
            unaided = outcome.predicted(self.predictions, batch, control, ~np.isnan(factual[:, 0]), ())
        # The last column of each is the rollout without an intervention.
        twins = np.column_stack([twins, factual])
        means = np.column_stack([mean_of_defined(repeats), mean_of_defined(controls)])
        guesses = np.column_stack([mean_of_defined(samples), mean_of_defined(unaided)])
        chosen = np.pad(batch.arms, [(0, 0), (0, 1)], constant_values=True)

        pairs = list(itertools.combinations(range(len(arms)), 2))
        comparisons = {
            "ranking": pairs,
            "direction": [(k, len(arms)) for k in range(len(arms)) if control],
            "dose_order": [(a, b) for a, b in pairs if arms[a].doses and arms[a].family == arms[b].family],
        }
        terms: dict[Key, Floats] = {}
        for name, compared in comparisons.items():
            if compared:
                metric, (first, second) = f"{name}({outcome.label})", np.transpose(compared)
                twin, mean, guess = (each[:, first] - each[:, second] for each in (twins, means, guesses))
                # Twins share all noise, so only they give the order. Repeats that disagree show that it was luck.
                decided = (np.abs(twin) > self.min_effect) & ~(mean * twin <= 0)
                right = 0.5 + 0.5 * np.sign(guess) * np.sign(twin)
                terms[metric, MODEL] = mean_terms(right, decided, by_arm=name == "direction")
                terms[metric, IGNORE_ARM] = mean_terms(np.array(0.5), decided, by_arm=False)
                self.orders[metric, IGNORE_SCENE] = np.stack([decided & (twin > 0), decided & (twin < 0)], axis=1)
                asked = chosen[:, first] & chosen[:, second]
                self._count(f"pairs have no true order for {metric}, and are not scored", asked & ~decided)
        if self.distribution:
            metric = f"energy_distance({outcome.label})"
            lost = np.isnan(repeats[batch.arms])
            self._count(f"repeats are invalid or leave {outcome.label} undefined, and are not scored", lost)
            ignoring = np.repeat(controls[:, None], len(arms), axis=1)
            for by, each in ((MODEL, samples), (IGNORE_ARM, ignoring)):
                terms[metric, by] = mean_terms(energy_distance(each, repeats), repeated & ~np.isnan(each).all(axis=2))
            count = np.maximum((~np.isnan(repeats)).sum(axis=2), 1)
            spread = _mean_gap(repeats) * count / np.maximum(count - 1, 1)
            terms[metric, IDEAL] = mean_terms(spread * (1 / count + 1 / samples.shape[2]), count > 1)
        return terms

    def _count(self, what: str, cases: Flags) -> None:
        self.counts[what] = self.counts.get(what, 0) + int(cases.sum())


def energy_distance(first: Floats, second: Floats) -> Floats:
    """2 E|X - Y| - E|X - X'| - E|Y - Y'| between the samples on the last axes, of which NaN are left out.

    It is computed as twice the integral of the squared gap between the two distribution functions.
    """
    values = np.concatenate([first, second], axis=-1)
    order = values.argsort(axis=-1)
    steps = np.concatenate([_shares(first), -_shares(second)], axis=-1)
    gaps = np.take_along_axis(steps, order, axis=-1).cumsum(axis=-1)[..., :-1]
    widths = np.diff(np.take_along_axis(values, order, axis=-1), axis=-1)
    return 2 * np.nansum(gaps.round(12) ** 2 * widths, axis=-1)  # type: ignore[no-any-return]


def _shares(samples: Floats) -> Floats:
    defined = ~np.isnan(samples)
    return defined / np.maximum(defined.sum(axis=-1, keepdims=True), 1)  # type: ignore[no-any-return]


def _mean_gap(samples: Floats) -> Floats:
    """E|X - X'| over all ordered pairs of samples, each with itself included."""
    ordered = np.sort(samples, axis=-1)
    below = _shares(ordered).cumsum(axis=-1)[..., :-1]
    return 2 * np.nansum(below * (1 - below) * np.diff(ordered, axis=-1), axis=-1)  # type: ignore[no-any-return]


def _commonest_orders(orders: Bootstrap) -> list[Score]:
    """The score of giving each pair of arms, in every group, the order that it has most often."""
    return [
        estimate(metric, sums.max(axis=1).sum(axis=1) / sums.sum(axis=(1, 2)), sums[0].sum(), 0, by)
        for (metric, by), sums in orders.sums.items()
        if sums[0].any()
    ]
