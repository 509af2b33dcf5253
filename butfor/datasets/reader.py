"""Reads a dataset. Nothing here imports an engine or runs stored code."""

import operator
import os
from collections import OrderedDict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, TypeAlias, overload

import numpy as np
from numpy.typing import NDArray

from butfor.arrays import ceil_div
from butfor.datasets.storage.manifest import experiment_of, read_manifest
from butfor.datasets.storage.shards import Shard, finished_shards, is_event_column
from butfor.datasets.view import Array, StorageLayout
from butfor.errors import InputError, RunError, require_whole, suggest
from butfor.model.experiment import Experiment
from butfor.model.graph.causal_graph import Edge, Graph, GraphNode
from butfor.model.recipe import DEFAULT_RESOLUTION
from butfor.model.scene import Scene
from butfor.model.visibility import with_withheld_marked, withheld

OPEN_SHARDS = 32
"""The most files that a dataset keeps open."""

PathTree: TypeAlias = dict[str, "PathTree | str"]
"""The folders of a shard, nested by name. Each leaf is an array's whole path."""


def load(folder: str | os.PathLike[str], *, partial: bool = False) -> "Dataset":
    """Open a dataset.

    Args:
        folder: The folder that holds its `manifest.json`.
        partial: Open it even if it lacks shards, with only the groups that are there.

    Returns:
        The dataset. Its arrays are read when they are asked for.
    """
    return Dataset(Path(folder).expanduser().absolute(), partial=partial)


class Dataset:
    """An open dataset. `dataset[i]` is a group, and `dataset["observational/position"]` is that array for all groups.

    It can be pickled, and used in forked processes. Make one with `load`.

    Args:
        folder: Its absolute path.
        partial: Open it even if it lacks shards.

    Attributes:
        manifest: Its description.
        shards: The numbers of its finished shards.
    """

    def __init__(self, folder: Path, partial: bool = False) -> None:
        self.folder = folder
        self.manifest = read_manifest(folder)
        self.shards = finished_shards(folder, self.manifest)
        if not partial:
            self._require_all_shards()
        self._length = self._count_groups()
        self._open_shards: OrderedDict[int, Shard] = OrderedDict()
        self._process = os.getpid()

    def __len__(self) -> int:
        return self._length

    def __repr__(self) -> str:
        return f"<Dataset of {len(self):,} groups of {self.manifest.scene['name']} in {self.folder}>"

    def __getstate__(self) -> dict[str, object]:
        return {**vars(self), "_open_shards": OrderedDict()}

    def __iter__(self) -> Iterator["Group"]:
        return (self[index] for index in range(len(self)))

    @overload
    def __getitem__(self, key: int) -> "Group": ...
    @overload
    def __getitem__(self, key: str) -> Array: ...
    def __getitem__(self, key: int | str) -> "Group | Array":
        if isinstance(key, str):
            return self.read(key)
        if not -len(self) <= operator.index(key) < len(self):
            raise IndexError(f"no group {key} in a dataset of {len(self):,}")
        return Group(self, key % len(self), self._path_tree)

    @cached_property
    def scene(self) -> Scene:
        """The scene's equations, bodies and joints, as they were stored."""
        return self.manifest.read_scene(self.folder)

    @cached_property
    def experiment(self) -> Experiment:
        """The scene with its arms, its seed and its repeats."""
        return experiment_of(self.manifest.recipe, self.scene)

    @cached_property
    def layout(self) -> StorageLayout:
        """Where each variable and piece of state is stored."""
        return StorageLayout.of_manifest(self.manifest, self.experiment)

    @cached_property
    def hidden(self) -> tuple[str, ...]:
        """The variables that a learner is not given: those that are hidden, and those that would give them back."""
        return withheld(self.experiment)

    @cached_property
    def graph(self) -> Graph:
        """The causal graph as it was stored, whose equation edges are the last axis of `active_edges`.

        `graph_of(dataset.scene)` can have more nodes and edges, since a loaded scene gains the properties it lacks.
        The nodes that are marked as hidden are those in `hidden`.
        """
        stored = self.manifest.graph
        nodes = tuple(GraphNode(**node) for node in stored["nodes"])
        edges = tuple(Edge(**edge) for edge in stored["edges"])
        return with_withheld_marked(Graph(nodes, edges), self.experiment)

    @cached_property
    def paths(self) -> tuple[str, ...]:
        """The names of the stored arrays."""
        return self.shard(0).paths if self.shards else ()

    @property
    def default_resolution(self) -> tuple[int, int]:
        """The width and height at which it is drawn unless others are asked for: those of its stored pixels, if any."""
        return self.manifest.recipe.resolution or DEFAULT_RESOLUTION

    def holds(self, path: str) -> bool:
        """Say whether an array is stored.

        Args:
            path: Such as "counterfactual/moved_from".

        Returns:
            Whether it is one of `paths`.
        """
        return path in self._path_set

    def read(self, path: str, start: int = 0, stop: int | None = None) -> Array:
        """Read an array's rows for some groups, which are chosen as by a slice.

        Args:
            path: One of `paths`, such as "counterfactual/position".
            start: The index of the first group.
            stop: The index after the last group, or None for all.

        Returns:
            An array with a row for each group or, for a column of contact events, for each of their events.
        """
        if not self.holds(path):
            raise InputError(f"no array {path!r} in {self.folder}; {suggest(path, self.paths)}")
        start, stop, _ = slice(start, stop).indices(len(self))
        if start >= stop:
            return self.shard(0).read(path, 0, 0)
        shard_size = self.manifest.shard_size
        parts = []
        for place in range(start // shard_size, ceil_div(stop, shard_size)):
            first_group = place * shard_size
            parts.append(self.shard(place).read(path, max(start - first_group, 0), min(stop - first_group, shard_size)))
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def batches(self, paths: Iterable[str], size: int | None = None) -> Iterator[dict[str, Array]]:
        """Go through some arrays in order, for work whose memory must not grow with the dataset.

        Args:
            paths: The arrays to read.
            size: The groups in a batch. By default it is a shard's.

        Returns:
            An iterator over batches, each of which has the arrays by path.
        """
        paths = list(paths)
        if size is None:
            size = self.manifest.shard_size
        require_whole(1, size=size)
        for start in range(0, len(self), size):
            yield {path: self.read(path, start, start + size) for path in paths}

    def draw(
        self,
        index: int,
        kind: str = "observational",
        arm: int | None = None,
        repeat: int | None = None,
        frames: int | slice | Sequence[int] | NDArray[np.integer] = slice(None),
        channels: str | Iterable[str] = ("rgb",),
        resolution: int | str | Sequence[int] | None = None,
        camera: str | None = None,
    ) -> dict[str, Array]:
        """Draw a group's frames from its stored state.

        Args:
            index: The group.
            kind: "observational", "counterfactual" or "interventional".
            arm: The arm's number. If the kind has arms and this is None, all are drawn, along an axis.
            repeat: The repeat's number, likewise.
            frames: One frame, or a slice or a list of them.
            channels: Any of rgb, depth (uint16 millimetres), mask, flow, intrinsics and extrinsics.
            resolution: Such as 64 or "256x192". By default it is the stored one, or 128.
            camera: By default it is the scene's first.

        Returns:
            By channel, what `dataset[index][f"{kind}/{channel}"][arm, repeat, frames]` would be if it were stored.
        """
        # The renderer is slow to import, and most reading does not need it.
        from butfor.datasets.pixels.on_demand import draw_group

        if resolution is None:
            resolution = self.default_resolution
        read = self[index].__getitem__
        return draw_group(self.experiment, read, kind, arm, repeat, frames, channels, resolution, camera)

    def shard(self, place: int) -> Shard:
        """Open one of the dataset's files.

        Args:
            place: Its index in `shards`.

        Returns:
            The shard, which is closed when `OPEN_SHARDS` others have been used since.
        """
        if self._process != os.getpid():
            # HDF5 would hand the parent's open file back, so that is closed first.
            self.close()
            self._process = os.getpid()
        if place not in self._open_shards:
            shard = Shard(self.folder, self.manifest, self.shards[place])
            if not shard.complete:
                raise RunError(f"{shard.path} is from before the dataset grew; run its command again")
            self._open_shards[place] = shard
            if len(self._open_shards) > OPEN_SHARDS:
                _, least_recent = self._open_shards.popitem(last=False)
                least_recent.close()
        self._open_shards.move_to_end(place)
        return self._open_shards[place]

    def close(self) -> None:
        """Close the open files. A later read opens them again."""
        while self._open_shards:
            _, shard = self._open_shards.popitem()
            shard.close()

    def _require_all_shards(self) -> None:
        total = self.manifest.shards
        missing = set(range(total)) - set(self.shards)
        if missing:
            raise RunError(
                f"{self.folder} is incomplete: {len(missing):,} of {total:,} shards are missing, the first being "
                f"shard-{min(missing):05d}.h5; run its command again, or load it with partial=True"
            )

    def _count_groups(self) -> int:
        manifest = self.manifest
        count = len(self.shards) * manifest.shard_size
        if self.shards and self.shards[-1] == manifest.shards - 1:
            unfilled_in_last_shard = manifest.shards * manifest.shard_size - manifest.groups
            count -= unfilled_in_last_shard
        return count

    @cached_property
    def _path_set(self) -> frozenset[str]:
        return frozenset(self.paths)

    @cached_property
    def _path_tree(self) -> PathTree:
        tree: PathTree = {}
        for path in self.paths:
            *folders, name = path.split("/")
            branch = tree
            for folder in folders:
                child = branch.setdefault(folder, {})
                assert isinstance(child, dict)
                branch = child
            branch[name] = path
        return tree


DatasetSource = Dataset | str | os.PathLike[str]
"""A dataset, or its folder."""


def opened(source: DatasetSource, *, partial: bool = False) -> Dataset:
    """Return a dataset as it is, or load the one in a folder."""
    return source if isinstance(source, Dataset) else load(source, partial=partial)


class Group(Mapping[str, Any]):
    """One group's arrays, read when asked for: `group["observational/position"]` or `group.observational.position`.

    A path that names a folder gives the `Group` of what is below it.
    """

    def __init__(self, dataset: Dataset, index: int, tree: PathTree) -> None:
        self._dataset = dataset
        self._index = index
        self._tree = tree

    def __getitem__(self, path: str) -> Any:
        found: PathTree | str = self._tree
        for name in path.split("/"):
            children = found if isinstance(found, dict) else {}
            if name not in children:
                raise KeyError(f"no {name!r} here; {suggest(name, children)}")
            found = children[name]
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
