"""How alike two rollouts are: in motion, and in their outcomes."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from butfor.arrays import Floats
from butfor.datasets.reader import Dataset
from butfor.evaluation.effects.measures import Measure
from butfor.model.experiment import Experiment
from butfor.sim.recording.recorder import Arrays
from butfor.sim.simulator import Simulator

LEVER = 0.1
"""Metres for each unit of a quaternion, so that a turn counts as it moves a point 5 cm from the axis."""

SCALE_GROUPS = 1000
OUTCOME_TOLERANCE = 0.1
"""Two outcomes are the same if they are within this many of that outcome's standard deviations."""

SMALLEST_SCALE = 0.01


class Label(Protocol):
    """A kind of label. `judge` gets a simulator of `experiment`, and some groups as the dataset stores them."""

    @property
    def experiment(self) -> Experiment: ...

    @property
    def rollouts(self) -> int:
        """About how many it holds in memory for each group."""

    def judge(self, simulator: Simulator, stored: Arrays) -> Arrays: ...


@dataclass(frozen=True)
class Scales:
    """Some measures, each with its standard deviation over the twins of the dataset's first groups."""

    measures: tuple[Measure, ...]
    deviations: tuple[float, ...]

    @classmethod
    def of(cls, dataset: Dataset, measures: list[Measure]) -> "Scales":
        deviations = []
        for measure in measures:
            paths = (f"{kind}/variables/{measure.variable}" for kind in ("observational", "counterfactual"))
            values = np.concatenate([measure.of(dataset.read(path, 0, SCALE_GROUPS)).ravel() for path in paths])
            values = values[~np.isnan(values)]
            deviations.append(max(float(values.std()) if len(values) else 0, SMALLEST_SCALE))
        return cls(tuple(measures), tuple(deviations))

    def values(self, arrays: Arrays, kind: str) -> Floats:
        """[..., measures]."""
        columns = [measure.of(arrays[f"{kind}/variables/{measure.variable}"]) for measure in self.measures]
        return np.stack(columns, axis=-1) if columns else np.zeros((*arrays[f"{kind}/valid"].shape, 0))

    def gaps(self, first: Floats, second: Floats) -> Floats:
        """`first` less `second`, in standard deviations."""
        return _gaps(first, second) / self.deviations


def poses(arrays: Arrays, kind: str) -> Floats:
    """[..., T, B, 7]: positions, then scaled quaternions."""
    return np.concatenate([arrays[f"{kind}/position"], LEVER * arrays[f"{kind}/orientation"]], axis=-1, dtype=float)


def pose_gaps(first: Floats, second: Floats) -> Floats:
    """`first` less `second`, given that a quaternion and its negative are one orientation."""
    opposite = (first[..., 3:] * second[..., 3:]).sum(axis=-1, keepdims=True) < 0
    return _gaps(np.where(opposite & (np.arange(7) >= 3), -first, first), second)


def distances(first: Floats, second: Floats) -> Floats:
    """[..., B]: how far apart each body's two poses ever are, in metres. Infinite if it is absent from only one."""
    found: Floats = np.linalg.norm(pose_gaps(first, second), axis=-1).max(axis=-2)
    return found


def _gaps(first: Floats, second: Floats) -> Floats:
    """Zero where both are undefined, and infinite where one is."""
    return np.where(np.isnan(first) != np.isnan(second), np.inf, np.nan_to_num(first - second))
