"""Reads scattered rollouts of one stored array, and keeps the chunks that it has decoded."""

import math
from collections import OrderedDict
from collections.abc import Sequence
from typing import Protocol

import numpy as np

from butfor.arrays import Indices, ceil_div
from butfor.datasets.loaders.shuffling import BLOCKS
from butfor.datasets.reader import Dataset
from butfor.datasets.storage.decoding import read_ranges
from butfor.datasets.view import Array

SLAB_GROUPS = 128
"""The most groups in a slab."""

SlabKey = tuple[int, ...]
"""A shard's place, and then a slab's number along each leading axis."""


class Column(Protocol):
    """One array of a dataset, whose leading axes are the group, and the arm and the repeat if it has those."""

    group_bytes: int
    """How much of the cache one group takes."""

    def reserve(self, groups: float) -> None:
        """Size the cache for so many groups. It is called before any reading."""

    def take(self, leading: Sequence[Indices], frames: Indices | None = None) -> Array:
        """Return a new array [N, ...] for N rollouts.

        Args:
            leading: For each leading axis, the rollouts' indices [N].
            frames: [N, L], the indices to take along the next axis, or None for all.
        """


class ConstantColumn:
    """A `Column` for a value that the dataset does not store."""

    group_bytes = 0

    def __init__(self, value: float | tuple[float, ...]) -> None:
        self._value = np.array(value)

    def reserve(self, groups: float) -> None:
        pass

    def take(self, leading: Sequence[Indices], frames: Indices | None = None) -> Array:
        return np.full((len(leading[0]), *self._value.shape), self._value)


class StoredColumn:
    """A `Column` with a least-recently-used cache of slabs.

    A slab holds whole rollouts, and is one chunk wide along the leading axes. All slabs lie in one array, so that a
    batch is gathered in a single indexing operation.

    Attributes:
        shape: The shape of one rollout's part.
    """

    def __init__(self, dataset: Dataset, path: str, leading_axes: int) -> None:
        stored = dataset.shard(0).dataset(path)
        self.shape = stored.shape[leading_axes:]
        self.group_bytes = math.prod(stored.shape[1:]) * stored.dtype.itemsize
        self._dataset = dataset
        self._path = path
        self._dtype = stored.dtype
        self._arms_and_repeats = stored.shape[1:leading_axes]
        chunk = stored.chunks or (1,) * leading_axes
        self._slab_shape = (min(chunk[0], SLAB_GROUPS), *chunk[1:leading_axes])
        self._capacity = 1
        self._slabs: Array | None = None
        self._slots: OrderedDict[SlabKey, int] = OrderedDict()

    def __getstate__(self) -> dict[str, object]:
        return {**vars(self), "_slabs": None, "_slots": OrderedDict()}

    def reserve(self, groups: float) -> None:
        slab_groups, *slab_rest = self._slab_shape
        slabs_across = math.prod(map(ceil_div, self._arms_and_repeats, slab_rest))
        # The groups come in blocks, each of which may begin and end inside a slab.
        blocks = BLOCKS * min(groups / BLOCKS, 1)
        slabs_along = groups / slab_groups + 2 * blocks
        self._capacity = max(math.ceil(slabs_across * slabs_along), 1)

    def take(self, leading: Sequence[Indices], frames: Indices | None = None) -> Array:
        shards, rows = np.divmod(leading[0], self._dataset.manifest.shard_size)
        key_parts = [shards.tolist()]
        within_slab = []
        for indices, slab_length in zip((rows, *leading[1:]), self._slab_shape, strict=True):
            slab, offset = np.divmod(indices, slab_length)
            key_parts.append(slab.tolist())
            within_slab.append(offset)
        keys = list(zip(*key_parts, strict=True))

        distinct_keys = dict.fromkeys(keys)
        if len(distinct_keys) > self._capacity:
            return self._take_in_halves(leading, frames)
        if self._slabs is None:
            self._slabs = np.empty((self._capacity, *self._slab_shape, *self.shape), self._dtype)
        slot_of = {key: self._load(key, self._slabs) for key in distinct_keys}

        index = (np.array([slot_of[key] for key in keys]), *within_slab)
        if frames is not None:
            index = (*(each[:, None] for each in index), frames)
        return np.asarray(self._slabs[index])

    def _take_in_halves(self, leading: Sequence[Indices], frames: Indices | None) -> Array:
        middle = len(leading[0]) // 2
        parts = []
        for half in (slice(middle), slice(middle, None)):
            own_frames = None if frames is None else frames[half]
            parts.append(self.take([indices[half] for indices in leading], own_frames))
        return np.concatenate(parts)

    def _load(self, key: SlabKey, slabs: Array) -> int:
        """Return the slot that holds a slab, after reading it if it is not cached."""
        if key in self._slots:
            self._slots.move_to_end(key)
            return self._slots[key]

        place, *numbers = key
        shard = self._dataset.shard(place)
        lengths = (shard.groups, *self._arms_and_repeats)
        ranges = [
            range(number * step, min((number + 1) * step, length))
            for number, step, length in zip(numbers, self._slab_shape, lengths, strict=True)
        ]
        # Reading comes before evicting, so that a damaged chunk leaves the cache as it was.
        slab = read_ranges(shard, self._path, ranges)
        if len(self._slots) < len(slabs):
            slot = len(self._slots)
        else:
            _, slot = self._slots.popitem(last=False)
        filled = tuple(slice(len(each)) for each in ranges)
        slabs[slot][filled] = slab
        self._slots[key] = slot
        return slot
