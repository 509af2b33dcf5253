"""How far apart two rollouts are: in motion, and in their outcomes."""

from dataclasses import dataclass

import numpy as np

from butfor.arrays import Floats
from butfor.datasets.reader import Dataset
from butfor.datasets.view import StoredGroups, StoredRollouts
from butfor.evaluation.measures import Measure

METRES_PER_QUATERNION = 0.1
"""Scales a quaternion so that a turn counts as far as it moves a point 5 cm from the axis."""

SCALE_GROUPS = 1000
SMALLEST_DEVIATION = 0.01

OUTCOME_TOLERANCE = 0.1
"""Two outcomes are the same if they are within this many of that outcome's standard deviations."""

_IS_QUATERNION = np.array([False, False, False, True, True, True, True])


@dataclass(frozen=True)
class StandardisedMeasures:
    """Some measures, each with its standard deviation over the twins of the dataset's first groups."""

    measures: tuple[Measure, ...]
    deviations: tuple[float, ...]

    @classmethod
    def of(cls, dataset: Dataset, measures: list[Measure]) -> "StandardisedMeasures":
        sample = StoredGroups.of_dataset(dataset, stop=SCALE_GROUPS)
        deviations = []
        for measure in measures:
            values = np.concatenate([measure.read(sample.observational), measure.read(sample.counterfactual).ravel()])
            values = values[~np.isnan(values)]
            deviation = float(values.std()) if len(values) else 0
            deviations.append(max(deviation, SMALLEST_DEVIATION))
        return cls(tuple(measures), tuple(deviations))

    def read(self, rollouts: StoredRollouts) -> Floats:
        """[..., measures], in their own units."""
        if not self.measures:
            return np.zeros((*rollouts.shape, 0))
        return np.stack([measure.read(rollouts) for measure in self.measures], axis=-1)

    def differences(self, first: Floats, second: Floats) -> Floats:
        """`first` minus `second`, in standard deviations."""
        return _differences(first, second) / self.deviations


def poses(rollouts: StoredRollouts) -> Floats:
    """[..., T, B, 7]: each position and then its scaled quaternion, all in metres."""
    orientation = METRES_PER_QUATERNION * rollouts.array("orientation")
    return np.concatenate([rollouts.array("position"), orientation], axis=-1, dtype=float)


def pose_differences(first: Floats, second: Floats) -> Floats:
    """`first` minus `second`, given that a quaternion and its negative are one orientation."""
    opposite = (first[..., 3:] * second[..., 3:]).sum(axis=-1, keepdims=True) < 0
    aligned = np.where(opposite & _IS_QUATERNION, -first, first)
    return _differences(aligned, second)


def pose_distances(first: Floats, second: Floats) -> Floats:
    """[..., B]: how far apart each body's two poses ever are, in metres. Infinite if it is absent from only one."""
    distances: Floats = np.linalg.norm(pose_differences(first, second), axis=-1).max(axis=-2)
    return distances


def _differences(first: Floats, second: Floats) -> Floats:
    """`first` minus `second`, which is zero where both are undefined, and infinite where one is."""
    return np.where(np.isnan(first) != np.isnan(second), np.inf, np.nan_to_num(first - second))
