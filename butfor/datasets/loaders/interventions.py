"""What was set in a rollout, as arrays of a fixed shape."""

from collections.abc import Collection

import numpy as np

from butfor.datasets.loaders.columns import Column
from butfor.datasets.loaders.rollouts import Rollouts, Tree
from butfor.datasets.reader import Dataset
from butfor.model.visibility import tells_value

OPERATORS = ("=", "*=", "/=", "+=", "-=")


class InterventionReader:
    """The labels of one kind of rollout. `shown` names the hidden variables whose values may be given."""

    def __init__(self, dataset: Dataset, kind: str, shown: Collection[str]) -> None:
        experiment = dataset.experiment
        own = kind == "interventional" and experiment.resample == "all"
        folder, self._axes = ("interventional/arms", 3) if own else ("arms", 2)
        paths = {"active": "active", "target": "interventions/target", "value": "interventions/value"}
        paths |= {"start": "interventions/start", "stop": "interventions/stop"}
        self._columns = {name: Column(dataset, f"{folder}/{path}", self._axes) for name, path in paths.items()}
        self.columns = {} if kind == "observational" else self._columns
        slots, width = self._columns["value"].shape
        self._operator = np.zeros((len(experiment.arms), slots), np.int32)
        self._told = np.zeros((len(experiment.arms), slots, width), bool)
        for k, arm in enumerate(experiment.arms):
            for slot, each in enumerate(arm.interventions):
                if each.target:
                    self._operator[k, slot] = OPERATORS.index(each.operator)
                    self._told[k, slot] = tells_value(each, experiment, shown)

    def read(self, rollouts: Rollouts) -> Tree:
        """An intervention that does not act within the frames leaves its slot empty."""
        if not self.columns:
            return self._nothing(rollouts)
        index, frames = rollouts.index[: self._axes], rollouts.frames
        target, value = self._columns["target"].take(index), self._columns["value"].take(index)
        if frames is None:
            active = self._columns["active"].take(index)
        else:
            stride = max(frames[0, :2][-1] - frames[0, 0], 1)
            span = frames[:, :1] + np.arange(frames[0, -1] - frames[0, 0] + 1)
            active = self._columns["active"].take(index, span)
            active = np.logical_or.reduceat(active, np.arange(0, span.shape[1], stride), axis=1)
            start, stop = self._columns["start"].take(index), self._columns["stop"].take(index)
            # The added column is what a target of -1 finds.
            acts = np.take_along_axis(np.pad(active.any(axis=1), [(0, 0), (0, 1)]), target, axis=1)
            target = np.where(acts & (start <= frames[:, -1:]) & (frames[:, :1] < stop), target, -1)
        known = self._told[index[1]] & (target >= 0)[..., None] & ~np.isnan(value)
        return {
            "target": target,
            "operator": np.where(target >= 0, self._operator[index[1]], -1),
            "value": np.where(known, value, 0).astype(np.float32),
            "known": known,
            "active": active,
        }

    def _nothing(self, rollouts: Rollouts) -> Tree:
        count, (frames, targets) = len(rollouts.index[0]), self._columns["active"].shape
        slots, width = self._columns["value"].shape
        return {
            "target": np.full((count, slots), -1, np.int32),
            "operator": np.full((count, slots), -1, np.int32),
            "value": np.zeros((count, slots, width), np.float32),
            "known": np.zeros((count, slots, width), bool),
            "active": np.zeros((count, frames if rollouts.frames is None else rollouts.frames.shape[1], targets), bool),
        }
