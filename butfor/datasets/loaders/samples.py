"""What all loaders share: which rollouts they keep, how they are indexed, and how they make batches."""

import os
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, TypedDict, Unpack

import numpy as np
from numpy.typing import NDArray

from butfor.arrays import Flags, Indices
from butfor.datasets.fields import Field
from butfor.datasets.loaders.bit_index import Kept
from butfor.datasets.loaders.columns import BLOCKS, Column
from butfor.datasets.loaders.interventions import InterventionReader
from butfor.datasets.loaders.rollouts import FieldReader, Tree
from butfor.datasets.loaders.shuffling import Batches
from butfor.datasets.loaders.video import PixelColumn, View
from butfor.datasets.reader import DatasetSource, opened
from butfor.datasets.splits import Split, valid_rollouts
from butfor.errors import InputError, require_whole, suggest
from butfor.model.experiment import KINDS

WINDOW_GROUPS, FEWEST_GROUPS, CACHE_BYTES = 1000, 64, 2**28

_READING = threading.Lock()
"""Threads take turns, since one could otherwise replace a slab, or close a shard, that another is reading."""
os.register_at_fork(before=_READING.acquire, after_in_parent=_READING.release, after_in_child=_READING.release)


class Options(TypedDict, total=False):
    """The keywords that every loader takes. The manual's page on training explains them."""

    split: Split | None
    arms: int | str | Iterable[int | str] | None
    hidden: bool
    window: int | None
    cache: int
    resolution: int | str | Sequence[int] | None
    camera: str | None


class Samples(ABC):
    """A map-style dataset. `samples[i]` is a dictionary of arrays, and `samples[[i, j]]` a batch of them.

    `groups` is how many groups it draws on, and `skipped` how many more it would but for an invalid rollout.
    """

    def __init__(self, dataset: DatasetSource, **options: Unpack[Options]) -> None:
        for name in options.keys() - Options.__annotations__.keys():
            raise InputError(f"{type(self).__name__} has no option {name!r}; {suggest(name, Options.__annotations__)}")
        self.dataset = opened(dataset)
        self.hidden, self._options = options.get("hidden", False), options
        self.arms = _arm_numbers(self.dataset.manifest.arms, options.get("arms"))
        self.groups = self.skipped = 0
        if not isinstance(options.get("split"), Split | None):
            raise InputError("split takes one side of a split, such as train from: train, test = split(0.8, 0.2)")
        if not len(self.dataset):
            raise InputError(f"{self.dataset.folder} has no finished shard yet")

    def _prepare(self, fields: Mapping[str, Field], kinds: Sequence[str], units: Indices, each: int = 1) -> None:
        """`units` is [U, rollouts]: in each group, a unit reads the rollouts so numbered and gives `each` samples."""
        dataset, options = self.dataset, self._options
        self.fields, self._units, self._each = tuple(fields), units, each
        shown = set(dataset.scene.variables) if self.hidden else {field.variable for field in fields.values()}
        view = View(dataset, options.get("resolution"), options.get("camera"))
        self._readers = {kind: FieldReader(dataset, fields, kind, view) for kind in kinds}
        self._labels = {kind: InterventionReader(dataset, kind, shown) for kind in kinds}
        self._ids = Column(dataset, "group_id", 1)
        self._kept = Kept(self._scan(options.get("split")))
        if not len(self._kept):
            raise InputError(
                f"no samples: of {len(dataset):,} groups, {self.skipped:,} are invalid, and the split leaves the rest "
                f"no rollouts that {type(self).__name__} reads; if it holds out arms, choose arms= or kind= to suit it"
            )
        parts: list[FieldReader | InterventionReader] = [*self._readers.values(), *self._labels.values()]
        self._reserve([self._ids, *(column for part in parts for column in part.columns.values())])

    def _numbers(self, kind: str) -> Indices:
        """The numbers in a group of the chosen arms' rollouts of one kind."""
        experiment, arms = self.dataset.experiment, np.array(self.arms, np.int64)
        repeated = 1 + len(experiment.arms) + arms[:, None] * experiment.repeats + np.arange(experiment.repeats)
        return (np.zeros(1, np.int64), 1 + arms, repeated.ravel())[KINDS.index(kind)]

    def _scan(self, split: Split | None) -> Iterator[Flags]:
        dataset, size = self.dataset, self.dataset.manifest.shard_size
        for start in range(0, len(dataset), size):
            valid = np.asarray(valid_rollouts(dataset, start, start + size)[:, self._units].all(axis=(1, 2)))
            wanted: Flags = np.ones((len(valid), len(self._units)), bool)
            if split:
                wanted = self._wanted(split.keeps(dataset, start, start + size)[:, self._units])
            self.groups += int((wanted.any(axis=1) & valid).sum())
            self.skipped += int((wanted.any(axis=1) & ~valid).sum())
            yield wanted & valid[:, None]

    def _wanted(self, kept: Flags) -> Flags:
        """[groups, units], from which of each unit's rollouts the split keeps."""
        return np.asarray(kept.all(axis=2))

    def _reserve(self, columns: list[Column | PixelColumn]) -> None:
        """A window's blocks should fit in the cache, and lie in few enough shards for those to stay open."""
        cache, window = self._options.get("cache", CACHE_BYTES), self._options.get("window")
        require_whole(0, cache=cache)
        fitting = cache / sum(column.group_bytes for column in columns)
        most = min(WINDOW_GROUPS, int(fitting), BLOCKS * self.dataset.manifest.shard_size)
        self.window = max(most, FEWEST_GROUPS) if window is None else window
        require_whole(1, window=self.window)
        for column in columns:
            column.reserve(min(self.window, fitting, len(self.dataset)))
        self.window_samples, self.shard_samples = (
            -(-len(self) * groups // len(self.dataset)) for groups in (self.window, self.dataset.manifest.shard_size)
        )

    def __len__(self) -> int:
        return len(self._kept) * self._each

    def __repr__(self) -> str:
        return f"<{len(self):,} {type(self).__name__} from {self.groups:,} groups, {self.skipped:,} invalid skipped>"

    def __getitem__(self, index: int | slice | Sequence[int] | NDArray[np.integer[Any]]) -> Tree:
        indices = np.asarray(range(len(self))[index] if isinstance(index, slice) else index)
        if indices.dtype.kind not in "iu" or indices.ndim > 1 or not indices.size:
            raise InputError(f"a sample's index is a whole number, and a batch's a list of them, not {index!r:.100}")
        if not -len(self) <= indices.min() <= indices.max() < len(self):
            raise IndexError(f"no sample {index!r:.100} among {len(self):,}")
        rank, within = np.divmod(indices.reshape(-1).astype(np.int64) % len(self), self._each)
        groups, units = np.divmod(self._kept.places(rank), len(self._units))
        with _READING:
            batch = {"group_id": self._ids.take([groups]), **self._read(groups, units, within)}
        return batch if indices.ndim else _unstack(batch)[0]

    def __getitems__(self, indices: Sequence[int]) -> list[Tree]:
        """How PyTorch's `DataLoader` asks for the samples of a batch."""
        return _unstack(self[indices])

    def batches(self, size: int, *, epoch: int = 0, skip: int = 0, **order: Any) -> Iterator[Tree]:
        """One epoch as NumPy batches. The other keywords are those of `Batches`."""
        sampler = Batches(self, size, **order)
        sampler.set_epoch(epoch, skip)
        return (self[indices] for indices in sampler)

    @abstractmethod
    def _read(self, groups: Indices, units: Indices, within: Indices) -> Tree:
        """The batch of sample number `within` of these units of these groups."""


def map_tree(function: Callable[..., Any], *trees: Tree) -> Tree:
    """Apply a function to the arrays that stand at one place in all the trees."""
    return {
        name: (map_tree(function, *leaves) if isinstance(leaves[0], dict) else function(*leaves))
        for name in trees[0]
        for leaves in [[tree[name] for tree in trees]]
    }


def _unstack(batch: Tree) -> list[Tree]:
    rows = zip(
        *(_unstack(each) if isinstance(each, dict) else each for each in batch.values() if len(each)), strict=True
    )
    names = [name for name, each in batch.items() if len(each)]
    return [dict(zip(names, row, strict=True)) for row in rows]


def _arm_numbers(arms: tuple[str, ...], chosen: int | str | Iterable[int | str] | None) -> tuple[int, ...]:
    if chosen is None:
        return tuple(range(len(arms)))
    numbers = []
    for each in chosen if isinstance(chosen, Iterable) and not isinstance(chosen, str) else [chosen]:
        text = each.replace(" ", "") if isinstance(each, str) else None
        found = [k for k, arm in enumerate(arms) if k == each or arm.replace(" ", "") == text]
        if not found:
            raise InputError(f"no arm {each!r} among {len(arms)}, numbered from 0; {suggest(str(each), arms)}")
        numbers.append(found[0])
    return tuple(dict.fromkeys(numbers))
