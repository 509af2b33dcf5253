"""What was set in a rollout, as arrays of a fixed shape."""

from collections.abc import Collection

import numpy as np
from numpy.typing import NDArray

from butfor.arrays import Flags, Indices
from butfor.datasets.fields import intervention_table
from butfor.datasets.loaders.columns import Column, StoredColumn
from butfor.datasets.loaders.rollout_index import RolloutIndex
from butfor.datasets.loaders.trees import Tree
from butfor.datasets.reader import Dataset
from butfor.datasets.view import LEADING_AXES, REPEAT_VALUES


class InterventionReader:
    """Reads the labels of one kind of rollout.

    Attributes:
        columns: Those that it reads from, which for observational rollouts is none.
    """

    def __init__(self, dataset: Dataset, kind: str, shown: Collection[str]) -> None:
        """`shown` names the hidden variables whose values may be given."""
        self._kind = kind
        self._layout = dataset.layout
        self._table = intervention_table(dataset.experiment, shown)
        self._has_own_values = kind == "interventional" and dataset.holds(REPEAT_VALUES)
        self._may_lose_values = self._layout.may_lose_values(kind) and not self._has_own_values

        folder = self._layout.labels_folder(kind)
        self._axes = LEADING_AXES["counterfactual" if folder == "arms" else "interventional"]
        self._active = StoredColumn(dataset, f"{folder}/active", self._axes)
        self._target = StoredColumn(dataset, f"{folder}/interventions/target", self._axes)
        if self._has_own_values:
            self._value = StoredColumn(dataset, REPEAT_VALUES, LEADING_AXES[kind])
        else:
            self._value = StoredColumn(dataset, "arms/interventions/value", self._axes)
        self._start = StoredColumn(dataset, f"{folder}/interventions/start", self._axes)
        self._stop = StoredColumn(dataset, f"{folder}/interventions/stop", self._axes)
        self.columns: list[Column] = []
        if kind != "observational":
            self.columns = [self._active, self._target, self._value, self._start, self._stop]

    def read(self, rollouts: RolloutIndex) -> Tree:
        """Return a batch's `intervention`. One that does not act within the frames leaves its slot empty."""
        if self._kind == "observational":
            return self._no_intervention(rollouts)
        leading = rollouts.leading[: self._axes]
        target = self._target.take(leading)
        stored_value = self._value.take(rollouts.leading if self._has_own_values else leading)
        value = self._layout.whole_values(rollouts.arms, stored_value)
        if rollouts.frames is None:
            active = self._active.take(leading)
        else:
            active = self._active_until_next_frame(leading, rollouts.frames)
            target = np.where(self._acts_within(leading, rollouts.frames, target, active), target, -1)

        fires = target >= 0
        shown = fires & self._table.value_shown[rollouts.arms]
        if self._may_lose_values:
            shown &= ~self._layout.lost_values(rollouts.arms, self._start.take(leading))
        known = shown[..., None] & ~np.isnan(value)
        return {
            "target": target,
            "operator": np.where(fires, self._table.operator[rollouts.arms], -1),
            "value": np.where(known, value, 0).astype(np.float32),
            "known": known,
            "active": active,
        }

    def _active_until_next_frame(self, leading: tuple[Indices, ...], frames: Indices) -> Flags:
        """Return [N, L, targets]: whether a target is set at a sample's frame, or in one that the stride skips next."""
        clip = frames[0]
        stride = clip[1] - clip[0] if len(clip) > 1 else 1
        span = clip[-1] - clip[0] + 1
        every_frame = frames[:, :1] + np.arange(span)
        active = self._active.take(leading, every_frame)
        merged: Flags = np.logical_or.reduceat(active, np.arange(0, span, stride), axis=1)
        return merged

    def _acts_within(
        self, leading: tuple[Indices, ...], frames: Indices, target: NDArray[np.int32], active: Flags
    ) -> Flags:
        """Return [N, I]: whether an intervention's window meets the sample's frames, and its target is set in them."""
        overlaps = (self._start.take(leading) <= frames[:, -1:]) & (frames[:, :1] < self._stop.take(leading))
        # The added column is what a target of -1 finds.
        target_is_set = np.pad(active.any(axis=1), [(0, 0), (0, 1)])
        acts: Flags = overlaps & np.take_along_axis(target_is_set, target, axis=1)
        return acts

    def _no_intervention(self, rollouts: RolloutIndex) -> Tree:
        count = len(rollouts)
        slots, _ = self._value.shape
        width = self._layout.experiment.value_width
        frames, targets = self._active.shape
        if rollouts.frames is not None:
            frames = rollouts.frames.shape[1]
        return {
            "target": np.full((count, slots), -1, np.int32),
            "operator": np.full((count, slots), -1, np.int32),
            "value": np.zeros((count, slots, width), np.float32),
            "known": np.zeros((count, slots, width), bool),
            "active": np.zeros((count, frames, targets), bool),
        }
