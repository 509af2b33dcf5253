"""A scene's outcomes as single numbers, true and predicted."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from butfor.arrays import Flags, Floats
from butfor.evaluation.effects.measures import Measure, measures_of
from butfor.evaluation.scores.predictions import NOT_FINITE, Batch, Predictions
from butfor.model.experiment import Experiment
from butfor.model.expressions.tree import component_names


@dataclass(frozen=True)
class Outcome:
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

    def truth(self, batch: Batch, kind: str) -> Floats:
        """NaN where the outcome is undefined, the rollout invalid, or its arm not among those to score."""
        values = self.measure.of(batch.truth(f"{kind}/variables/{self.measure.variable}"))
        if kind in ("counterfactual", "interventional"):
            values[~batch.arms] = np.nan
        return values

    def is_predicted(self, predictions: Predictions, kind: str, *shapes: tuple[int | None, ...]) -> bool:
        """A vector is predicted by its components' own names, or whole with its components last."""
        whole = [(*shape, self.width) for shape in shapes]
        return predictions.has(f"{kind}/variables/{self.column}", *shapes) or bool(
            self.width and predictions.has(f"{kind}/variables/{self.measure.variable}", *whole)
        )

    def path(self, predictions: Predictions, kind: str) -> str:
        own = f"{kind}/variables/{self.column}"
        return own if own in predictions.arrays else f"{kind}/variables/{self.measure.variable}"

    def predicted(
        self, predictions: Predictions, batch: Batch, kind: str, needed: Flags, axes: Sequence[str]
    ) -> Floats:
        """[*needed.shape, samples], with a usable value wherever one is `needed`."""
        path = self.path(predictions, kind)
        measure = replace(self.measure, component=None) if path.endswith(f"/{self.column}") else self.measure
        given = predictions.read(path, batch)
        if measure.kind == "happens":
            given[given > self.duration + 1e-6] = np.inf
        values = measure.of(given).reshape(*needed.shape, -1)
        predictions.refuse(needed & np.isnan(values).any(axis=-1), path, batch, axes, NOT_FINITE)
        if measure.logical:
            outside = needed & ((values < 0) | (values > 1)).any(axis=-1)
            predictions.refuse(outside, path, batch, axes, "is not from 0 to 1; give a probability, or 0 or 1")
        return np.where(needed[..., None], values, np.nan)


def outcomes_of(experiment: Experiment) -> list[Outcome]:
    scene = experiment.scene
    measures = measures_of(experiment, scene.outcomes) if scene.outcomes else []
    return [Outcome(each, scene.variables[each.variable].width, scene.duration) for each in measures]


def mean_of_defined(values: Floats, axis: int = -1) -> Floats:
    """The mean of what is not NaN, which is exact if those values are equal, and NaN if there are none."""
    defined = ~np.isnan(values)
    lowest = np.fmin.reduce(values, axis=axis, keepdims=True, initial=np.inf)
    with np.errstate(invalid="ignore"):
        above = np.where(defined, values - lowest, 0).sum(axis=axis) / defined.sum(axis=axis)
    return np.asarray(lowest.squeeze(axis) + above)


def noise_floor(true: Floats, repeats: Floats) -> Floats:
    """A guess that is as far from `true` as the mean of endless repeats would be, from `repeats` [G, K, R, ...].

    The mean of R repeats has noise of its own, which adds 1 / R to its mean squared error.
    """
    count = (~np.isnan(repeats)).sum(axis=2)
    return np.asarray(true + (mean_of_defined(repeats, axis=2) - true) * np.sqrt(count / (count + 1)))
