"""Some groups of a dataset, a shard or a fresh simulation, and the cursor that goes through a dataset's."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from butfor.arrays import Flags, Indices
from butfor.datasets.storage.shards import Shard, is_event_column
from butfor.datasets.view.layout import MOVED_FROM, StorageLayout
from butfor.datasets.view.rollouts import (
    Array,
    Holds,
    Int32s,
    Read,
    StoredRollouts,
    rollouts_of_kind,
    rollouts_of_kinds,
)
from butfor.model.experiment import KINDS, require_kind
from butfor.model.twins import moved_from

if TYPE_CHECKING:
    from butfor.datasets.reader import Dataset

BATCH_BYTES = 2**25


@dataclass(frozen=True)
class ContactEvents:
    """Runs of frames in which two bodies touch, ordered by group, rollout and first frame.

    Attributes:
        row: The event's group, counted among the groups that were asked.
        rollout: The rollout's number in its group.
        bodies: [events, 2], the lower index first.
        first: The first frame.
        last: The last frame, which is included.
        impulse: The total normal impulse, in N s.
    """

    _groups: StoredGroups
    _chosen: Flags | slice

    def __len__(self) -> int:
        return len(self.rollout)

    @cached_property
    def row(self) -> Indices:
        counts = self._groups.read("contacts/count")
        return np.repeat(np.arange(len(counts)), counts)[self._chosen]

    @cached_property
    def rollout(self) -> Int32s:
        return self._column("rollout")

    @cached_property
    def bodies(self) -> Int32s:
        return self._column("bodies")

    @cached_property
    def first(self) -> Int32s:
        return self._column("first")

    @cached_property
    def last(self) -> Int32s:
        return self._column("last")

    @cached_property
    def impulse(self) -> NDArray[np.float32]:
        return self._column("impulse")

    def _column(self, name: str) -> Array:
        return self._groups.read(f"contacts/{name}")[self._chosen]


class _ArrayCache:
    """Reads each path once. It stands apart from the groups so that no cycle keeps a finished batch in memory."""

    def __init__(self, read: Read) -> None:
        self._read = read
        self._arrays: dict[str, Array] = {}

    def __call__(self, path: str) -> Array:
        if path not in self._arrays:
            self._arrays[path] = self._read(path)
        return self._arrays[path]


class StoredGroups:
    """G groups. It keeps each array that it has read, so its size bounds its memory.

    Attributes:
        layout: What the groups store.
        places: Each group's index in the dataset, the shard or the arrays that it comes from.
        read: Returns the array at a whole path, such as `counterfactual/affected_from`.
        holds: Returns whether there is an array at a whole path.
    """

    def __init__(self, layout: StorageLayout, read: Read, holds: Holds, places: Indices) -> None:
        self.layout = layout
        self.places = places
        self.read: Read = _ArrayCache(read)
        self.holds = holds

    @classmethod
    def of_dataset(cls, dataset: Dataset, start: int = 0, stop: int | None = None) -> StoredGroups:
        """Return the groups of a dataset from `start` up to `stop`."""
        start, stop, _ = slice(start, stop).indices(len(dataset))
        return cls(dataset.layout, lambda path: dataset.read(path, start, stop), dataset.holds, np.arange(start, stop))

    @classmethod
    def of_shard(cls, layout: StorageLayout, shard: Shard, start: int = 0, stop: int | None = None) -> StoredGroups:
        """Return the groups of an open shard from `start` up to `stop`."""
        start, stop, _ = slice(start, stop).indices(shard.groups)

        def holds(path: str) -> bool:
            with shard.guard():
                return path in shard.file

        return cls(layout, lambda path: shard.read(path, start, stop), holds, np.arange(start, stop))

    @classmethod
    def of_arrays(cls, layout: StorageLayout, arrays: Mapping[str, Array]) -> StoredGroups:
        """Return the groups whose arrays are given by path, as a shard would store them."""
        by_group = next(array for path, array in arrays.items() if not is_event_column(path))
        return cls(layout, arrays.__getitem__, arrays.__contains__, np.arange(len(by_group)))

    @classmethod
    def of_group(cls, layout: StorageLayout, read: Read) -> StoredGroups:
        """Return the single group whose arrays `read` returns without an axis of groups, as `dataset[i]` does."""

        def with_group_axis(path: str) -> Array:
            array = np.asarray(read(path))
            return array if is_event_column(path) else array[None]

        def holds(path: str) -> bool:
            try:
                read(path)
            except KeyError:
                return False
            return True

        return cls(layout, with_group_axis, holds, np.arange(1))

    def __len__(self) -> int:
        return len(self.places)

    @property
    def ids(self) -> Indices:
        """Each group's `group_id`."""
        return self.read("group_id")

    @cached_property
    def moved_from(self) -> Int32s:
        """[G, K, B]: the first frame at which a body differs from its twin by over `twins.MOVED_BY`, or -1."""
        if self.holds(MOVED_FROM):
            return self.read(MOVED_FROM)
        affected_from = self.read("counterfactual/affected_from")
        return moved_from(self.observational.array, self.counterfactual.array, affected_from)

    def select(self, kept: Flags) -> StoredGroups:
        """Return the groups for which `kept` [G] is true."""
        if kept.all():
            return self

        def read_kept(path: str) -> Array:
            if is_event_column(path):
                return self.read(path)[np.repeat(kept, self.read("contacts/count"))]
            return self.read(path)[kept]

        return StoredGroups(self.layout, read_kept, self.holds, self.places[kept])

    @cached_property
    def observational(self) -> StoredRollouts:
        """[G]"""
        return self.of_kind("observational")

    @cached_property
    def counterfactual(self) -> StoredRollouts:
        """[G, K]"""
        return self.of_kind("counterfactual")

    @cached_property
    def interventional(self) -> StoredRollouts:
        """[G, K, R]"""
        return self.of_kind("interventional")

    @cached_property
    def control(self) -> StoredRollouts:
        """[G, R]: each repeat's episode without an intervention, under `resample all`. It has variables and `valid`."""
        return self.of_kind("control")

    @cached_property
    def all_rollouts(self) -> StoredRollouts:
        """[G, rollouts], in the order of their numbers."""
        return self.of_kinds(self.layout.kinds)

    def of_kind(self, kind: str) -> StoredRollouts:
        """Return the observational, counterfactual, interventional or control rollouts."""
        if kind != "control":
            require_kind(kind)
        return rollouts_of_kind(self.layout, len(self), self.read, self.holds, kind)

    def of_kinds(self, kinds: Sequence[str]) -> StoredRollouts:
        """Return the rollouts of these kinds as [G, rollouts], in the order of their numbers."""
        return rollouts_of_kinds(self.layout, len(self), self.read, self.holds, sorted(kinds, key=KINDS.index))

    def contacts(self, rollout: int | Sequence[int] | None = None) -> ContactEvents:
        """Return the contact events of the rollouts with these numbers, or of all. The dataset must store contacts."""
        if rollout is None:
            return ContactEvents(self, slice(None))
        return ContactEvents(self, np.isin(self.read("contacts/rollout"), rollout))


def group_batches(
    dataset: Dataset,
    *,
    size: int | None = None,
    bytes_per_group: int | None = None,
    memory: int = BATCH_BYTES,
    start: int = 0,
    stop: int | None = None,
    within_shards: bool = False,
) -> Iterator[StoredGroups]:
    """Go through a dataset's groups in order, a batch at a time.

    Args:
        dataset: The dataset.
        size: The most groups in a batch. Without this or `bytes_per_group`, it is the size of a shard.
        bytes_per_group: How much memory the caller needs for a group, which limits a batch too.
        memory: The bytes that a batch may then take. It has at least one group.
        start: The index of the first group.
        stop: The index after the last group, or None for all.
        within_shards: End a batch wherever a shard ends.
    """
    shard_size = dataset.manifest.shard_size
    if bytes_per_group is not None:
        fitting = max(memory // max(bytes_per_group, 1), 1)
        size = fitting if size is None else min(size, fitting)
    if size is None:
        size = shard_size
    start, stop, _ = slice(start, stop).indices(len(dataset))
    while start < stop:
        end = min(start + size, stop)
        if within_shards:
            next_shard = (start // shard_size + 1) * shard_size
            end = min(end, next_shard)
        yield StoredGroups.of_dataset(dataset, start, end)
        start = end
