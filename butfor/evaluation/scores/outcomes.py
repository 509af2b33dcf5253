"""A scene's outcomes as single numbers, true and predicted."""

from dataclasses import dataclass, replace

import numpy as np

from butfor.arrays import Flags, Floats
from butfor.datasets.reader import Dataset
from butfor.evaluation.measures import Measure, measures_of
from butfor.evaluation.scores.groups import ScoredBatch
from butfor.evaluation.scores.predictions import NOT_FINITE, Predictions, RowShape
from butfor.model.expressions.tree import component_names

_KINDS_WITH_ARMS = ("counterfactual", "interventional")

_END_TOLERANCE = 1e-6
"""Seconds by which a predicted time may pass the end through rounding, and still mean the last frame."""


@dataclass(frozen=True)
class ScoredOutcome:
    """A measure of an outcome that has `width` components, in episodes of `duration` seconds."""

    measure: Measure
    width: int
    duration: float

    @property
    def label(self) -> str:
        return self.measure.name

    @property
    def column(self) -> str:
        """The name under which this one number is predicted."""
        return component_names(self.measure.variable, self.width)[self.measure.component or 0]

    def true_values(self, batch: ScoredBatch, kind: str) -> Floats:
        """The measure in one kind of rollout. NaN where it is undefined, the rollout invalid, or its arm not scored."""
        values = self.measure.read(batch.groups.of_kind(kind))
        if kind in _KINDS_WITH_ARMS:
            values[~batch.scored_arms] = np.nan
        return values

    def is_predicted(self, predictions: Predictions, kind: str, *shapes: RowShape) -> bool:
        """Whether the model predicts it: by its own name, or within a vector that has its components last."""
        if predictions.offers(f"{kind}/variables/{self.column}", *shapes):
            return True
        if not self.width:
            return False
        vector_shapes = [(*shape, self.width) for shape in shapes]
        return predictions.offers(f"{kind}/variables/{self.measure.variable}", *vector_shapes)

    def predicted_path(self, predictions: Predictions, kind: str) -> str:
        own = f"{kind}/variables/{self.column}"
        return own if own in predictions else f"{kind}/variables/{self.measure.variable}"

    def predicted_samples(self, predictions: Predictions, batch: ScoredBatch, kind: str, needed: Flags) -> Floats:
        """The model's values as [*needed.shape, samples]. They are checked where `needed`, and NaN elsewhere."""
        path = self.predicted_path(predictions, kind)
        given = predictions.read(path, batch)
        if self.measure.kind == "happens":
            given[given > self.duration + _END_TOLERANCE] = np.inf
        is_one_number = path.endswith(f"/{self.column}")
        measure = replace(self.measure, component=None) if is_one_number else self.measure
        samples = measure.of(given).reshape(*needed.shape, -1)

        axes = ["arm"] if kind in _KINDS_WITH_ARMS else []
        predictions.refuse_any(needed & np.isnan(samples).any(axis=-1), path, batch, axes, NOT_FINITE)
        if measure.is_binary:
            outside = needed & ((samples < 0) | (samples > 1)).any(axis=-1)
            predictions.refuse_any(outside, path, batch, axes, "is not from 0 to 1; give a probability, or 0 or 1")
        return np.where(needed[..., None], samples, np.nan)


def outcomes_of(dataset: Dataset) -> list[ScoredOutcome]:
    scene = dataset.scene
    measures = measures_of(dataset.layout, dataset.manifest.outcomes)
    return [ScoredOutcome(each, scene.variables[each.variable].width, scene.duration) for each in measures]
