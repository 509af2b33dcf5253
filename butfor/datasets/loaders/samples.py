"""What all loaders share: which rollouts they keep, how they are indexed, and how they make batches.

A loader divides each group into the same *units*. A unit is the rollouts that one sample reads: two twins for `Pairs`,
all of them for `Groups`, and a single one for `Clips`. Each unit that is kept gives equally many samples, so a sample's
index says which kept unit it is from, and which of that unit's samples it is.
"""

import os
import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from butfor.arrays import Flags, Indices, ceil_div
from butfor.datasets.fields import Field
from butfor.datasets.loaders.bit_index import BitIndex
from butfor.datasets.loaders.columns import Column, StoredColumn
from butfor.datasets.loaders.field_reader import FieldReader
from butfor.datasets.loaders.interventions import InterventionReader
from butfor.datasets.loaders.options import LoaderOptions, arm_numbers
from butfor.datasets.loaders.shuffling import BLOCKS, Batches
from butfor.datasets.loaders.trees import Tree, unstack
from butfor.datasets.loaders.video import CameraPixels
from butfor.datasets.reader import DatasetSource, opened
from butfor.datasets.splits import Split
from butfor.datasets.view import group_batches
from butfor.errors import InputError, require_whole

LARGEST_WINDOW = 1000
SMALLEST_WINDOW = 64
"""The bounds of the default window, in groups."""

_READING = threading.Lock()
"""Threads take turns, since one could otherwise replace a slab, or close a shard, that another is reading."""
if hasattr(os, "register_at_fork"):  # Windows has no fork
    os.register_at_fork(before=_READING.acquire, after_in_parent=_READING.release, after_in_child=_READING.release)


class Samples(ABC):
    """A map-style dataset. `samples[i]` is a dictionary of arrays, and `samples[[i, j]]` a batch of them.

    Attributes:
        dataset: The dataset that it reads.
        fields: The names of the fields that it gives.
        arms: The numbers of the arms that it reads.
        hidden: Whether it gives what is hidden unasked.
        groups: How many groups it draws on.
        skipped: How many more it would, but for an invalid rollout.
        window: How many groups a shuffle mixes at once.
        window_samples: About how many samples those groups have.
        shard_samples: About how many samples a shard has.
    """

    def __init__(self, dataset: DatasetSource, options: LoaderOptions) -> None:
        self.dataset = opened(dataset)
        self.hidden = options.hidden
        self.arms = arm_numbers(self.dataset.manifest.arms, options.arms)
        self.groups = 0
        self.skipped = 0
        self._options = options
        if not isinstance(options.split, Split | None):
            raise InputError("split takes one side of a split, such as train from: train, test = split(0.8, 0.2)")
        if not len(self.dataset):
            raise InputError(f"{self.dataset.folder} has no finished shard yet")

    def __len__(self) -> int:
        return len(self._kept_units) * self._samples_per_unit

    def __repr__(self) -> str:
        return f"<{len(self):,} {type(self).__name__} from {self.groups:,} groups, {self.skipped:,} invalid skipped>"

    def __getitem__(self, index: int | slice | Sequence[int] | NDArray[np.integer]) -> Tree:
        """Return one sample for a number, and a batch for a slice or a list of numbers."""
        indices = np.asarray(range(len(self))[index] if isinstance(index, slice) else index)
        if not np.issubdtype(indices.dtype, np.integer) or indices.ndim > 1 or not indices.size:
            raise InputError(f"a sample's index is a whole number, and a batch's a list of them, not {index!r:.100}")
        if indices.min() < -len(self) or indices.max() >= len(self):
            raise IndexError(f"no sample {index!r:.100} among {len(self):,}")

        samples = indices.reshape(-1).astype(np.int64) % len(self)
        ranks, within_unit = np.divmod(samples, self._samples_per_unit)
        groups, units = np.divmod(self._kept_units.select(ranks), len(self._units))
        with _READING:
            batch = {"group_id": self._group_ids.take([groups]), **self._read(groups, units, within_unit)}
        return batch if indices.ndim else unstack(batch)[0]

    def __getitems__(self, indices: Sequence[int]) -> list[Tree]:
        """Return a batch as a list of samples, which is how PyTorch's `DataLoader` asks for one."""
        return unstack(self[indices])

    def batches(
        self,
        size: int,
        *,
        epoch: int = 0,
        skip: int = 0,
        shuffle: bool = True,
        seed: int = 0,
        rank: int = 0,
        ranks: int = 1,
        drop_last: bool = False,
    ) -> Iterator[Tree]:
        """Go through one epoch in this process.

        Args:
            size: The samples in a batch.
            epoch: Each epoch has another order.
            skip: The batches to leave out at the start, in order to resume.
            shuffle: If false, the samples come in order.
            seed: Another seed gives other orders.
            rank: Which of the `ranks` this is, from 0.
            ranks: How many processes share the epoch.
            drop_last: Leave out a few samples, so that all batches are full.

        Returns:
            An iterator over batches, which are dictionaries of NumPy arrays.
        """
        sampler = Batches(self, size, shuffle=shuffle, seed=seed, rank=rank, ranks=ranks, drop_last=drop_last)
        sampler.set_epoch(epoch, skip)
        return (self[indices] for indices in sampler)

    @abstractmethod
    def _read(self, groups: Indices, units: Indices, within_unit: Indices) -> Tree:
        """Return the batch whose N samples have these groups, units, and numbers within their units."""

    def _units_on_side(self, on_side: Flags) -> Flags:
        """Return [G, units], given which of each unit's rollouts are on the split's side, [G, units, rollouts]."""
        return np.asarray(on_side.all(axis=2))

    def _rollout_numbers(self, kinds: Sequence[str]) -> Indices:
        """Return the numbers of the chosen arms' rollouts of these kinds."""
        numbering = self.dataset.experiment.numbering
        return np.concatenate([numbering.numbers(kind, self.arms).ravel() for kind in kinds])

    def _prepare(
        self, fields: Mapping[str, Field], kinds: Sequence[str], units: Indices, samples_per_unit: int = 1
    ) -> None:
        """Finish a subclass's `__init__`: make the readers, find the units to keep, and size the caches.

        Args:
            fields: What to read.
            kinds: The kinds of rollout that the units have.
            units: [units, rollouts], the numbers of each unit's rollouts.
            samples_per_unit: How many samples a unit gives.
        """
        dataset = self.dataset
        self.fields = tuple(fields)
        self._units = units
        self._samples_per_unit = samples_per_unit

        # To name a hidden variable is to ask for it.
        shown = set(dataset.scene.variables) if self.hidden else {field.variable for field in fields.values()}
        pixels = CameraPixels(dataset, self._options.resolution, self._options.camera)
        self._field_readers = {kind: FieldReader(dataset, fields, kind, pixels) for kind in kinds}
        self._label_readers = {kind: InterventionReader(dataset, kind, shown) for kind in kinds}
        self._group_ids = StoredColumn(dataset, "group_id", leading_axes=1)

        self._kept_units = BitIndex(self._scan())
        if not len(self._kept_units):
            raise InputError(
                f"no samples: of {len(dataset):,} groups, {self.skipped:,} are invalid, and the split leaves the rest "
                f"no rollouts that {type(self).__name__} reads; if it holds out arms, choose arms= or kind= to suit it"
            )

        columns: list[Column] = [self._group_ids]
        for kind in kinds:
            columns.extend(self._field_readers[kind].columns.values())
            columns.extend(self._label_readers[kind].columns)
        self._size_window_and_caches(columns)

    def _scan(self) -> Iterator[Flags]:
        """Yield which units to keep, [G, units], a shard at a time, and count `groups` and `skipped`."""
        split = self._options.split
        for groups in group_batches(self.dataset):
            valid = np.asarray(groups.all_rollouts.valid[:, self._units].all(axis=(1, 2)))
            if split:
                wanted = self._units_on_side(split.keeps_among(groups)[:, self._units])
            else:
                wanted = np.ones((len(groups), len(self._units)), bool)
            has_wanted = wanted.any(axis=1)
            self.groups += int((has_wanted & valid).sum())
            self.skipped += int((has_wanted & ~valid).sum())
            yield wanted & valid[:, None]

    def _size_window_and_caches(self, columns: list[Column]) -> None:
        options = self._options
        shard_size = self.dataset.manifest.shard_size
        require_whole(0, cache=options.cache)
        groups_in_cache = options.cache / sum(column.group_bytes for column in columns)

        if options.window is None:
            # A window's blocks should fit in the cache, and lie in few enough shards for those to stay open.
            fitting = min(LARGEST_WINDOW, int(groups_in_cache), BLOCKS * shard_size)
            self.window = max(fitting, SMALLEST_WINDOW)
        else:
            require_whole(1, window=options.window)
            self.window = options.window
        self.window_samples = ceil_div(len(self) * self.window, len(self.dataset))
        self.shard_samples = ceil_div(len(self) * shard_size, len(self.dataset))
        for column in columns:
            column.reserve(min(self.window, groups_in_cache, len(self.dataset)))
