"""The errors of predicted counterfactual positions, and those of the baselines."""

from dataclasses import dataclass

import numpy as np

from butfor.arrays import Flags, Floats, Indices
from butfor.evaluation.scores.bootstrap import Key, mean_terms
from butfor.evaluation.scores.outcomes import noise_floor
from butfor.evaluation.scores.predictions import NOT_FINITE, Batch, Predictions
from butfor.evaluation.scores.results import MODEL

POSITION = "counterfactual/position"
COPY, COAST, FLOOR = "copy factual", "constant velocity", "noise floor"


@dataclass
class Trajectories:
    """Gives each batch's terms. `unseen` counts the bodies that moved by `threshold` but not by `min_pixels`."""

    predictions: Predictions
    threshold: float
    min_pixels: int
    floor: bool
    unseen: int = 0

    def terms(self, batch: Batch) -> dict[Key, Floats]:
        true = batch.truth(POSITION).astype(float)
        factual = batch.truth("observational/position")[:, None].astype(float)
        frames = np.arange(true.shape[2])[:, None]
        scored = (frames >= batch.truth("arms/start")[..., None, None]) & ~np.isnan(true[..., 0])
        scored &= (batch.truth("counterfactual/valid") & batch.arms)[..., None, None]
        moved = self._departs(true, factual, scored)
        affected = moved & (_changed_pixels(batch) >= self.min_pixels) if self.min_pixels else moved
        self.unseen += int((moved & ~affected).sum())
        unaffected = scored.any(axis=2) & ~moved & [not body.fixed for body in batch.dataset.scene.bodies]
        scored &= (affected | unaffected)[:, :, None]

        predicted = self.predictions.read(POSITION, batch)
        wrong = scored & ~np.isfinite(predicted).all(axis=-1)
        self.predictions.refuse(wrong, POSITION, batch, ("arm", "frame", "body"), NOT_FINITE)
        first, last = scored.argmax(axis=2), len(frames) - 1 - scored[:, :, ::-1].argmax(axis=2)
        origin, velocity = _at(true, first), _at(batch.truth("counterfactual/velocity"), first)
        seconds = (frames - first[:, :, None]) / batch.dataset.manifest.fps
        # Where a baseline has no position, the body stays where the counterfactual first has it.
        guesses = {MODEL: predicted, COPY: factual, COAST: origin + velocity * seconds[..., None]}
        if self.floor:
            guesses[FLOOR] = noise_floor(true, batch.truth("interventional/position").astype(float))
        terms: dict[Key, Floats] = {}
        for by, given in guesses.items():
            guess = np.where(np.isfinite(given), given, origin)
            errors = np.where(scored, _distance(guess, true), 0)
            mean = errors.sum(axis=2) / np.maximum(scored.sum(axis=2), 1)
            terms["trajectory_error", by] = mean_terms(mean, affected)
            terms["final_error", by] = mean_terms(_at(errors[..., None], last)[:, :, 0, :, 0], affected)
            terms["false_change", by] = mean_terms(mean, unaffected)
            terms["false_change_rate", by] = mean_terms(self._departs(guess, factual, scored), unaffected)
        return terms

    def _departs(self, position: Floats, factual: Floats, scored: Flags) -> Flags:
        """[G, K, B]: whether a body is ever beyond the threshold from its factual self, or that self is absent."""
        return np.asarray((scored & ~(_distance(position, factual) <= self.threshold)).any(axis=2))


def _distance(first: Floats, second: Floats) -> Floats:
    gap = first - second
    return np.sqrt(np.einsum("...i,...i", gap, gap))  # type: ignore[no-any-return]


def _at(values: Floats, frame: Indices) -> Floats:
    """From [G, K, T, B, n], each body's value at its own frame [G, K, B], as [G, K, 1, B, n]."""
    return np.take_along_axis(values, frame[:, :, None, :, None], axis=2)


def _changed_pixels(batch: Batch) -> Indices:
    """[G, K, B]: in the frame where they are most, the pixels that show a body in just one of the twins."""
    dataset, manifest = batch.dataset, batch.dataset.manifest
    labels = len(manifest.bodies) + 1
    found = np.zeros((len(batch.ids), len(manifest.arms), labels), np.int64)
    for row, place in enumerate(batch.places.tolist()):
        factual = dataset.draw(place, channels="mask")["mask"]
        for arm in range(len(manifest.arms)):
            twin = dataset.draw(place, "counterfactual", arm, channels="mask")["mask"]
            changed = np.flatnonzero(twin != factual)
            slots = changed // factual[0].size * labels
            counts = sum(
                np.bincount(slots + each.ravel()[changed], minlength=len(twin) * labels) for each in (twin, factual)
            )
            found[row, arm] = np.reshape(counts, (-1, labels)).max(axis=0)
    return found[..., 1:]
