"""The errors of predicted counterfactual positions, and those of the baselines."""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from butfor.arrays import Flags, Floats, Indices
from butfor.datasets.reader import Dataset
from butfor.evaluation.scores.bootstrap import Terms, mean_terms
from butfor.evaluation.scores.groups import ScoredBatch
from butfor.evaluation.scores.means import mean_of_defined
from butfor.evaluation.scores.predictions import NOT_FINITE, Predictions
from butfor.evaluation.scores.results import MODEL

POSITION = "counterfactual/position"
FACTUAL_POSITION = "observational/position"

COPY_FACTUAL = "copy factual"
CONSTANT_VELOCITY = "constant velocity"
NOISE_FLOOR = "noise floor"


_UNSEEN = "bodies move by too few pixels, and count as neither affected nor unaffected"
_NO_FACTUAL = (
    "unaffected bodies have no false change, which is judged against the model's own factual prediction; "
    f"give that as {FACTUAL_POSITION!r}"
)


class _Paths(NamedTuple):
    """Positions under each arm, and those that the same source gives without it. NaN where it has none."""

    counterfactual: Floats
    factual: Floats


@dataclass
class TrajectoryScorer:
    """Gives each batch's terms. Positions are [G, K, T, B, 3], in metres.

    Attributes:
        threshold: The distance between its twins beyond which a body is affected.
        min_pixels: The pixels in which an affected body must differ too.
        has_noise_floor: Whether the repeats give that baseline.
        counts: How many bodies so far were left out of a figure, by reason.
    """

    dataset: Dataset
    predictions: Predictions
    threshold: float
    min_pixels: int
    has_noise_floor: bool
    counts: Counter[str] = field(default_factory=Counter)

    def terms(self, batch: ScoredBatch) -> Terms:
        true = batch.groups.counterfactual.array("position").astype(float)
        factual = batch.groups.observational.array("position")[:, None].astype(float)
        scored = _frames_with_truth(batch, true)
        affected, unaffected = self._classify_bodies(batch, true, factual, scored)
        scored &= (affected | unaffected)[:, :, None]

        predicted = self.predictions.read(POSITION, batch)
        self.predictions.refuse_any(
            scored & ~_is_known(predicted), POSITION, batch, ("arm", "frame", "body"), NOT_FINITE
        )
        guesses = {
            MODEL: _Paths(predicted, self._predicted_factual(batch, predicted, scored, unaffected)),
            **self._baselines(batch, _Paths(true, factual)),
        }

        last_frame = scored.shape[2] - 1 - scored[:, :, ::-1].argmax(axis=2)
        terms: Terms = {}
        for by, guess in guesses.items():
            errors = _distance(guess.counterfactual, true)
            mean_error = _mean_over_frames(errors, scored)
            final_error = np.take_along_axis(errors, last_frame[:, :, None], axis=2).squeeze(axis=2)
            has_path = np.isfinite(mean_error)
            terms["trajectory_error", by] = mean_terms(mean_error, affected & has_path)
            terms["final_error", by] = mean_terms(final_error, affected & has_path)
            terms["unaffected_error", by] = mean_terms(mean_error, unaffected & has_path)

            # An unaffected body can truly change by up to the threshold, and to predict that is no fault.
            with np.errstate(invalid="ignore"):
                change = guess.counterfactual - guess.factual
            false_change = _mean_over_frames(_distance(change, true - factual), scored)
            judged = unaffected & np.isfinite(false_change)
            departs = self._departs(guess.counterfactual, guess.factual, scored)
            terms["false_change", by] = mean_terms(false_change, judged)
            terms["false_change_rate", by] = mean_terms(departs, judged)
            if by == MODEL:
                self.counts[_NO_FACTUAL] += int((unaffected & ~judged).sum())
        return terms

    def _predicted_factual(self, batch: ScoredBatch, predicted: Floats, scored: Flags, unaffected: Flags) -> Floats:
        """The model's positions without each arm: those that it gives, or else those under another, control arm."""
        if FACTUAL_POSITION in self.predictions:
            given = self.predictions.read(FACTUAL_POSITION, batch)
            needed = (scored & unaffected[:, :, None]).any(axis=1)
            self.predictions.refuse_any(
                needed & ~_is_known(given), FACTUAL_POSITION, batch, ("frame", "body"), NOT_FINITE
            )
            return given[:, None]
        arms = self.dataset.experiment.arms
        found = np.full(predicted.shape, np.nan)
        for control, arm in enumerate(arms):
            if not any(each.target for each in arm.interventions):
                others = (np.arange(len(arms)) != control)[:, None, None]
                fills = others & scored[:, [control]] & ~_is_known(found)
                found = np.where(fills[..., None], predicted[:, [control]], found)
        return found

    def _baselines(self, batch: ScoredBatch, true: _Paths) -> dict[str, _Paths]:
        """What follows from the factual rollout and the state as each arm starts, and from the repeats."""
        counterfactual = batch.groups.counterfactual
        start = np.maximum(counterfactual.labels.start, 0)
        factual_velocity = batch.groups.observational.array("velocity")[:, None]
        coasting = self._coasting(true.counterfactual, counterfactual.array("velocity"), start)
        factual_coasting = self._coasting(true.factual, factual_velocity, start)
        baselines = {
            COPY_FACTUAL: _Paths(_first_known(true.factual, _at_frame(true.counterfactual, start)), true.factual),
            CONSTANT_VELOCITY: _Paths(
                _first_known(coasting, true.factual), _first_known(factual_coasting, true.factual)
            ),
        }
        if self.has_noise_floor:
            repeats = batch.groups.interventional.array("position").astype(float)
            baselines[NOISE_FLOOR] = _Paths(mean_of_defined(repeats, axis=2), factual=np.full(3, np.nan))
        return baselines

    def _classify_bodies(self, batch: ScoredBatch, true: Floats, factual: Floats, scored: Flags) -> tuple[Flags, Flags]:
        """Which bodies [G, K, B] are affected, and which unaffected. One that moves unseen is neither."""
        moved = self._departs(true, factual, scored)
        affected = moved
        if self.min_pixels:
            affected = moved & (_changed_pixels(self.dataset, batch) >= self.min_pixels)
            self.counts[_UNSEEN] += int((moved & ~affected).sum())
        movable = [not body.fixed for body in self.dataset.scene.bodies]
        return affected, scored.any(axis=2) & ~moved & movable

    def _departs(self, position: Floats, factual: Floats, scored: Flags) -> Flags:
        """[G, K, B]: whether a body is ever beyond the threshold from its factual self, or that self is absent."""
        near = _distance(position, factual) <= self.threshold
        return np.asarray((scored & ~near).any(axis=2))

    def _coasting(self, position: Floats, velocity: Floats, start: Indices) -> Floats:
        """The positions if each body kept the velocity that it has in the frame `start` [G, K]."""
        manifest = self.dataset.manifest
        seconds = (np.arange(manifest.frames) - start[..., None]) / manifest.fps
        return _at_frame(position, start) + _at_frame(velocity, start) * seconds[..., None, None]


def _frames_with_truth(batch: ScoredBatch, true: Floats) -> Flags:
    """[G, K, T, B]: where a body is present in a valid counterfactual of a scored arm, from the arm's start on."""
    counterfactual = batch.groups.counterfactual
    frames = np.arange(true.shape[2])[:, None]
    started = frames >= counterfactual.labels.start[..., None, None]
    present = ~np.isnan(true[..., 0])
    scored: Flags = started & present & (counterfactual.valid & batch.scored_arms)[..., None, None]
    return scored


def _distance(first: Floats, second: Floats) -> Floats:
    gap = first - second
    distance: Floats = np.sqrt(np.einsum("...i,...i", gap, gap))
    return distance


def _is_known(position: Floats) -> Flags:
    return np.asarray(np.isfinite(position).all(axis=-1))


def _first_known(position: Floats, fallback: Floats) -> Floats:
    return np.where(np.isnan(position), fallback, position)


def _mean_over_frames(values: Floats, scored: Flags) -> Floats:
    """[G, K, B], from [G, K, T, B]. It is NaN if the value of any scored frame is."""
    return np.asarray(np.where(scored, values, 0).sum(axis=2) / np.maximum(scored.sum(axis=2), 1))


def _at_frame(values: Floats, frame: Indices) -> Floats:
    """From [G, K or 1, T, B, 3], the values at each arm's frame [G, K], as [G, K, 1, B, 3]."""
    return np.take_along_axis(values, frame[:, :, None, None, None], axis=2)


def _changed_pixels(dataset: Dataset, batch: ScoredBatch) -> Indices:
    """[G, K, B]: the most pixels that show a body in just one of the twins, in any frame."""
    bodies = len(dataset.manifest.bodies)
    groups, arms = batch.scored_arms.shape
    pixels = np.zeros((groups, arms, bodies), np.int64)
    for row, place in enumerate(batch.groups.places.tolist()):
        factual = dataset.draw(place, channels="mask")["mask"]
        for arm in range(arms):
            counterfactual = dataset.draw(place, "counterfactual", arm, channels="mask")["mask"]
            pixels[row, arm] = _mask_differences(factual, counterfactual, bodies).max(axis=0)
    return pixels


def _mask_differences(first: NDArray[np.integer], second: NDArray[np.integer], bodies: int) -> Indices:
    """[T, B]: the pixels that show each body in just one of two masks [T, H, W], in which body b is b + 1."""
    frames, height, width = first.shape
    changed = np.flatnonzero(first != second)
    frame_of_pixel = changed // (height * width)
    counts = np.zeros((frames, bodies + 1), np.int64)
    for mask in (first, second):
        cells = frame_of_pixel * (bodies + 1) + mask.ravel()[changed]
        counts += np.bincount(cells, minlength=counts.size).reshape(counts.shape)
    return counts[:, 1:]
