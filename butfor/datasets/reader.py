"""Reads a dataset. Nothing here imports an engine or runs stored code."""

import operator
import os
from collections import OrderedDict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, overload

import numpy as np
from numpy.typing import NDArray

from butfor.datasets.storage.manifest import experiment_of, read_manifest
from butfor.datasets.storage.shards import Shard, finished_shards, is_event_column
from butfor.datasets.view.layout import StorageLayout
from butfor.errors import InputError, RunError, require_whole, suggest
from butfor.model.experiment import Experiment
from butfor.model.recipe import DEFAULT_RESOLUTION
from butfor.model.scene import Scene

OPEN_SHARDS = 32


def load(folder: str | os.PathLike[str], *, partial: bool = False) -> "Dataset":
    """Open a dataset. With `partial`, one that lacks shards opens too, with only the groups that are there."""
    return Dataset(Path(folder).expanduser().absolute(), partial)


class Dataset:
    """`dataset[i]` is a group, and `dataset["observational/position"]` is that array for all groups.

    It can be pickled, and used in forked processes.
    """

    def __init__(self, folder: Path, partial: bool = False) -> None:
        self.folder = folder
        self.manifest = manifest = read_manifest(folder)
        self.shards = finished_shards(folder, manifest)
        if len(self.shards) < manifest.shards and not partial:
            first = min(set(range(manifest.shards)) - set(self.shards))
            raise RunError(
                f"{folder} is incomplete: {manifest.shards - len(self.shards):,} of {manifest.shards:,} shards are "
                f"missing, the first being shard-{first:05d}.h5; run its command again, or load it with partial=True"
            )
        lacking = -manifest.groups % manifest.shard_size if manifest.shards - 1 in self.shards[-1:] else 0
        self._length = len(self.shards) * manifest.shard_size - lacking
        self._open: OrderedDict[int, Shard] = OrderedDict()
        self._process = os.getpid()

    def __len__(self) -> int:
        return self._length

    def __repr__(self) -> str:
        return f"<Dataset of {len(self):,} groups of {self.manifest.scene['name']} in {self.folder}>"

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_open": OrderedDict()}

    def __iter__(self) -> Iterator["Group"]:
        return (self[index] for index in range(len(self)))

    @overload
    def __getitem__(self, key: int) -> "Group": ...
    @overload
    def __getitem__(self, key: str) -> NDArray[Any]: ...
    def __getitem__(self, key: int | str) -> "Group | NDArray[Any]":
        if isinstance(key, str):
            return self.read(key)
        if not -len(self) <= operator.index(key) < len(self):
            raise IndexError(f"no group {key} in a dataset of {len(self):,}")
        return Group(self, key % len(self), self._tree)

    @cached_property
    def scene(self) -> Scene:
        return self.manifest.read_scene(self.folder)

    @cached_property
    def experiment(self) -> Experiment:
        return experiment_of(self.manifest.recipe, self.scene)

    @cached_property
    def layout(self) -> StorageLayout:
        """Where each variable and piece of state is stored."""
        return StorageLayout.of_manifest(self.manifest, self.experiment)

    @cached_property
    def paths(self) -> tuple[str, ...]:
        """The names of the stored arrays."""
        return self.shard(0).paths if self.shards else ()

    def read(self, path: str, start: int = 0, stop: int | None = None) -> NDArray[Any]:
        """An array's rows for the groups from `start` to `stop`."""
        if path not in self._known:
            raise InputError(f"no array {path!r} in {self.folder}; {suggest(path, self.paths)}")
        start, stop, _ = slice(start, stop).indices(len(self))
        size = self.manifest.shard_size
        parts = [
            self.shard(place).read(path, max(start - place * size, 0), min(stop - place * size, size))
            for place in (range(start // size, -(-stop // size)) if start < stop else ())
        ] or [self.shard(0).read(path, 0, 0)]
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def batches(self, paths: Iterable[str], size: int | None = None) -> Iterator[dict[str, NDArray[Any]]]:
        """These arrays in order, `size` groups or one shard at a time, for work whose memory must stay flat."""
        names, size = list(paths), self.manifest.shard_size if size is None else size
        require_whole(1, size=size)
        for start in range(0, len(self), size):
            yield {path: self.read(path, start, start + size) for path in names}

    def draw(
        self,
        index: int,
        kind: str = "observational",
        arm: int | None = None,
        repeat: int | None = None,
        frames: int | slice | Sequence[int] | NDArray[Any] = slice(None),
        channels: str | Iterable[str] = ("rgb",),
        resolution: int | str | Sequence[int] | None = None,
        camera: str | None = None,
    ) -> dict[str, NDArray[Any]]:
        """Draw a group's frames from its state: by channel, what `[kind/channel][arm, repeat, frames]` would store.

        An arm or repeat that is left out keeps its axis. The channels are rgb, depth (uint16 millimetres), mask, flow,
        intrinsics and extrinsics. The default resolution is the stored one, or 128, and the camera the scene's first.
        """
        from butfor.datasets.pixels.on_demand import draw_group

        size = (self.manifest.recipe.resolution or DEFAULT_RESOLUTION) if resolution is None else resolution
        return draw_group(self.experiment, self[index].__getitem__, kind, arm, repeat, frames, channels, size, camera)

    def shard(self, place: int) -> Shard:
        """The open file of `shards[place]`."""
        if self._process != os.getpid():
            # HDF5 would hand the parent's open file back, so that is closed first.
            self.close()
            self._process = os.getpid()
        if place not in self._open:
            shard = Shard(self.folder, self.manifest, self.shards[place])
            if not shard.complete:
                raise RunError(f"{shard.path} is from before the dataset grew; run its command again")
            self._open[place] = shard
            if len(self._open) > OPEN_SHARDS:
                self._open.popitem(last=False)[1].close()
        self._open.move_to_end(place)
        return self._open[place]

    def close(self) -> None:
        while self._open:
            self._open.popitem()[1].close()

    @cached_property
    def _known(self) -> frozenset[str]:
        return frozenset(self.paths)

    @cached_property
    def _tree(self) -> dict[str, Any]:
        tree: dict[str, Any] = {}
        for path in self.paths:
            *parents, name = path.split("/")
            branch = tree
            for parent in parents:
                branch = branch.setdefault(parent, {})
            branch[name] = path
        return tree


DatasetSource = Dataset | str | os.PathLike[str]
"""A dataset, or its folder."""


def opened(source: DatasetSource, *, partial: bool = False) -> Dataset:
    return source if isinstance(source, Dataset) else load(source, partial=partial)


class Group(Mapping[str, Any]):
    """One group's arrays, read when asked for: `group["observational/position"]` or `group.observational.position`."""

    def __init__(self, dataset: Dataset, index: int, tree: dict[str, Any]) -> None:
        self._dataset, self._index, self._tree = dataset, index, tree

    def __getitem__(self, path: str) -> Any:
        found: Any = self._tree
        for name in path.split("/"):
            known = found if isinstance(found, dict) else {}
            if name not in known:
                raise KeyError(f"no {name!r} here; {suggest(name, known)}")
            found = known[name]
        if isinstance(found, dict):
            return Group(self._dataset, self._index, found)
        rows = self._dataset.read(found, self._index, self._index + 1)
        return rows if is_event_column(found) else rows[0]

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        try:
            return self[name]
        except KeyError as error:
            raise AttributeError(*error.args) from None

    def __iter__(self) -> Iterator[str]:
        return iter(self._tree)

    def __len__(self) -> int:
        return len(self._tree)

    def __dir__(self) -> list[str]:
        return list(self._tree)

    def __repr__(self) -> str:
        return f"<Group {self._index}: {', '.join(self._tree)}>"
