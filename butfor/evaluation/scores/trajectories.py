"""The errors of predicted counterfactual positions, and those of the baselines."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from butfor.arrays import Flags, Floats, Indices
from butfor.datasets.reader import Dataset
from butfor.evaluation.scores.bootstrap import Terms, mean_terms
from butfor.evaluation.scores.groups import ScoredBatch
from butfor.evaluation.scores.means import noise_floor
from butfor.evaluation.scores.predictions import NOT_FINITE, Predictions
from butfor.evaluation.scores.results import MODEL

POSITION = "counterfactual/position"

COPY_FACTUAL = "copy factual"
CONSTANT_VELOCITY = "constant velocity"
NOISE_FLOOR = "noise floor"


@dataclass
class TrajectoryScorer:
    """Gives each batch's terms. Positions are [G, K, T, B, 3], in metres.

    Attributes:
        threshold: The distance between its twins beyond which a body is affected.
        min_pixels: The pixels in which an affected body must differ too.
        has_noise_floor: Whether the repeats give that baseline.
        moved_unseen: How many bodies so far have moved by `threshold`, but not by `min_pixels`.
    """

    dataset: Dataset
    predictions: Predictions
    threshold: float
    min_pixels: int
    has_noise_floor: bool
    moved_unseen: int = 0

    def terms(self, batch: ScoredBatch) -> Terms:
        true = batch.groups.counterfactual.array("position").astype(float)
        factual = batch.groups.observational.array("position")[:, None].astype(float)
        scored = _frames_with_truth(batch, true)
        affected, unaffected = self._classify_bodies(batch, true, factual, scored)
        scored &= (affected | unaffected)[:, :, None]

        predicted = self.predictions.read(POSITION, batch)
        missing = scored & ~np.isfinite(predicted).all(axis=-1)
        self.predictions.refuse_any(missing, POSITION, batch, ("arm", "frame", "body"), NOT_FINITE)

        first_frame = scored.argmax(axis=2)
        last_frame = scored.shape[2] - 1 - scored[:, :, ::-1].argmax(axis=2)
        origin = _at_own_frame(true, first_frame)
        guesses = {
            MODEL: predicted,
            COPY_FACTUAL: factual,
            CONSTANT_VELOCITY: self._coasting(batch, origin, first_frame),
        }
        if self.has_noise_floor:
            guesses[NOISE_FLOOR] = noise_floor(true, batch.groups.interventional.array("position").astype(float))

        terms: Terms = {}
        for by, given in guesses.items():
            # Where a baseline has no position, the body stays where the counterfactual first has it.
            guess = np.where(np.isfinite(given), given, origin)
            errors = np.where(scored, _distance(guess, true), 0)
            mean_error = errors.sum(axis=2) / np.maximum(scored.sum(axis=2), 1)
            final_error = np.take_along_axis(errors, last_frame[:, :, None], axis=2).squeeze(axis=2)
            terms["trajectory_error", by] = mean_terms(mean_error, affected)
            terms["final_error", by] = mean_terms(final_error, affected)
            terms["false_change", by] = mean_terms(mean_error, unaffected)
            terms["false_change_rate", by] = mean_terms(self._departs(guess, factual, scored), unaffected)
        return terms

    def _classify_bodies(self, batch: ScoredBatch, true: Floats, factual: Floats, scored: Flags) -> tuple[Flags, Flags]:
        """Which bodies [G, K, B] are affected, and which unaffected. One that moves unseen is neither."""
        moved = self._departs(true, factual, scored)
        affected = moved
        if self.min_pixels:
            affected = moved & (_changed_pixels(self.dataset, batch) >= self.min_pixels)
            self.moved_unseen += int((moved & ~affected).sum())
        movable = [not body.fixed for body in self.dataset.scene.bodies]
        return affected, scored.any(axis=2) & ~moved & movable

    def _departs(self, position: Floats, factual: Floats, scored: Flags) -> Flags:
        """[G, K, B]: whether a body is ever beyond the threshold from its factual self, or that self is absent."""
        near = _distance(position, factual) <= self.threshold
        return np.asarray((scored & ~near).any(axis=2))

    def _coasting(self, batch: ScoredBatch, origin: Floats, first_frame: Indices) -> Floats:
        """The positions if each body kept the velocity that it has in its first scored frame."""
        manifest = self.dataset.manifest
        velocity = _at_own_frame(batch.groups.counterfactual.array("velocity"), first_frame)
        seconds = (np.arange(manifest.frames)[:, None] - first_frame[:, :, None]) / manifest.fps
        return origin + velocity * seconds[..., None]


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


def _at_own_frame(values: Floats, frame: Indices) -> Floats:
    """From [G, K, T, B, 3], each body's value at its own frame [G, K, B], as [G, K, 1, B, 3]."""
    return np.take_along_axis(values, frame[:, :, None, :, None], axis=2)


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
