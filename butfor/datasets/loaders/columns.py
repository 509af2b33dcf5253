"""Reads scattered rollouts of one stored array, and keeps the chunks that it has decoded."""

import math
from collections import OrderedDict
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from butfor.arrays import Indices
from butfor.datasets.reader import Dataset
from butfor.datasets.storage.decoding import read_ranges

SLAB_GROUPS = 128
BLOCKS = 8
"""How many runs of consecutive groups a shuffle draws from at a time."""


class Column:
    """An array whose first `axes` axes are the group, the arm and the repeat.

    It is cached in slabs, each of which holds whole rollouts and is one chunk wide on those axes.
    """

    def __init__(self, dataset: Dataset, path: str, axes: int) -> None:
        stored = dataset.shard(0).dataset(path)
        self._dataset, self._path, self._dtype = dataset, path, stored.dtype
        self._inner, self.shape = stored.shape[1:axes], stored.shape[axes:]
        chunk = stored.chunks or (1,) * axes
        self._slab = (min(chunk[0], SLAB_GROUPS), *chunk[1:axes])
        self.group_bytes = math.prod(stored.shape[1:]) * stored.dtype.itemsize
        self._capacity = 1
        self._store: NDArray[Any] | None = None
        self._slots: OrderedDict[tuple[int, ...], int] = OrderedDict()

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_store": None, "_slots": OrderedDict()}

    def reserve(self, groups: float) -> None:
        """Before any reading, allow room for so many groups, in runs that may begin and end inside a slab."""
        across = math.prod(-(-length // step) for length, step in zip(self._inner, self._slab[1:], strict=True))
        self._capacity = max(math.ceil(across * (groups / self._slab[0] + 2 * BLOCKS * min(groups / BLOCKS, 1))), 1)

    def take(self, index: Sequence[Indices], frames: Indices | None = None) -> NDArray[Any]:
        """[N, ...] for N rollouts, with `index` on each leading axis. `frames` [N, L] picks along the next one."""
        places, rows = np.divmod(index[0], self._dataset.manifest.shard_size)
        slabs, inside = zip(*map(np.divmod, (rows, *index[1:]), self._slab), strict=True)
        keys = list(zip(places.tolist(), *(each.tolist() for each in slabs), strict=True))
        distinct = dict.fromkeys(keys)
        if len(distinct) > self._capacity:
            halves = (slice(len(keys) // 2), slice(len(keys) // 2, None))
            return np.concatenate(
                [self.take([each[half] for each in index], None if frames is None else frames[half]) for half in halves]
            )
        if self._store is None:
            self._store = np.empty((self._capacity, *self._slab, *self.shape), self._dtype)
        slots = {key: self._slot(key, self._store) for key in distinct}
        chosen = (np.array([slots[key] for key in keys]), *inside)
        return np.asarray(self._store[chosen if frames is None else (*(each[:, None] for each in chosen), frames)])

    def _slot(self, key: tuple[int, ...], store: NDArray[Any]) -> int:
        if key not in self._slots:
            shard = self._dataset.shard(key[0])
            limits = zip(key[1:], self._slab, (shard.groups, *self._inner), strict=True)
            wanted = [range(slab * step, min((slab + 1) * step, length)) for slab, step, length in limits]
            # Only a slab that has been read in full may take another's place.
            slab = read_ranges(shard, self._path, wanted)
            slot = self._slots.popitem(last=False)[1] if len(self._slots) == len(store) else len(self._slots)
            store[slot][tuple(slice(len(each)) for each in wanted)] = slab
            self._slots[key] = slot
        self._slots.move_to_end(key)
        return self._slots[key]
