"""Opens one shard, checks that it is the one that the manifest means, and reads from it."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import h5py
import numpy as np
from numpy.typing import NDArray

from butfor.arrays import Indices
from butfor.datasets.pixels.paths import holds_pixels, is_listed
from butfor.datasets.storage.folder import shard_indices, shard_path
from butfor.datasets.storage.manifest import FORMAT_VERSION, Manifest
from butfor.errors import RunError

DESCRIPTION = "manifest"
"""The array of UTF-8 bytes in which a shard repeats the manifest."""

# HDF5 refuses to open a file both with and without locking through one driver, which would set a reader against its
# user's own h5py. With nothing to log, the logging driver is the default one under another name.
_DRIVER = "butfor"
h5py.register_driver(_DRIVER, lambda access: access.set_fapl_log(b"", 0, 0))


def is_event_column(path: str) -> bool:
    """Whether an array has a row for each contact event, where all others have one for each group."""
    return path.startswith("contacts/") and path != "contacts/count"


def first_events(counts: NDArray[np.integer[Any]]) -> Indices:
    """The row of each group's first contact event, and then the number of events: [G + 1], from `contacts/count`."""
    return np.append(0, np.cumsum(counts, dtype=np.int64))


class ShardError(RunError):
    """A shard cannot be used. `problem` is the end of a sentence that begins with its name."""

    def __init__(self, path: Path, problem: str) -> None:
        super().__init__(path, problem)
        self.path = path
        self.problem = problem

    def __str__(self) -> str:
        return f"{self.path} {self.problem}; to rebuild it, run: butfor verify --repair {self.path.parent}"


class ForeignShard(ShardError):
    """A shard is sound, but belongs to another dataset."""

    def __str__(self) -> str:
        return (
            f"{self.path} {self.problem}; move it out of the folder, and run: butfor verify --repair {self.path.parent}"
        )


class Shard:
    """An open shard. It belongs to the process that opened it.

    Attributes:
        path: Its file.
        groups: How many of the dataset's groups it holds.
        complete: Whether it has all its groups. The last shard of a dataset that has since been extended does not.
    """

    def __init__(self, folder: Path, manifest: Manifest, index: int) -> None:
        self.path = shard_path(folder, index)
        self._manifest = manifest
        self._datasets: dict[str, h5py.Dataset] = {}
        expected_ids = manifest.group_ids(index)
        with self.guard():
            self.file = h5py.File(self.path, "r", driver=_DRIVER, locking=False)
        try:
            with self.guard():
                self._require_own_recipe()
                stored_ids = self.file["group_id"][:]
                self.groups = min(len(stored_ids), len(expected_ids))
                self.complete = len(stored_ids) >= len(expected_ids)
                if not np.array_equal(stored_ids[: self.groups], expected_ids[: self.groups]):
                    raise ForeignShard(self.path, "holds other groups")
                if not holds_pixels(self.file, manifest.recipe):
                    raise ShardError(self.path, "lacks the pixels that the manifest lists")
        except ShardError:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.file.close()

    @cached_property
    def paths(self) -> tuple[str, ...]:
        """The names of its arrays."""
        names: list[str] = []

        def note_array(name: str, item: h5py.HLObject) -> None:
            if isinstance(item, h5py.Dataset):
                names.append(name)

        with self.guard():
            self.file.visititems(note_array)
        return tuple(name for name in names if name != DESCRIPTION and is_listed(name, self._manifest))

    def description(self) -> bytes:
        """Its own copy of the manifest, as JSON."""
        with self.guard():
            return bytes(self.dataset(DESCRIPTION)[:].tobytes())

    def dataset(self, path: str) -> h5py.Dataset:
        """One of its arrays, open and unread."""
        if path not in self._datasets:
            with self.guard():
                self._datasets[path] = self.file[path]
        return self._datasets[path]

    def read(self, path: str, start: int, stop: int) -> NDArray[Any]:
        """An array's rows for the groups from `start` to `stop` of this shard."""
        reaches_end = stop >= self.groups
        if is_event_column(path):
            start = self._first_events[start]
            stop = self._first_events[stop]
        with self.guard():
            rows: NDArray[Any] = self.dataset(path)[start:stop]
        if reaches_end:
            # An open array keeps megabytes of decoded chunks, which a reader that goes in order is done with.
            self._datasets.pop(path, None)
        return rows

    @contextmanager
    def guard(self) -> Iterator[None]:
        """Report whatever HDF5 finds wrong as damage to this shard."""
        try:
            yield
        except RunError:
            raise
        except (OSError, KeyError, RuntimeError) as error:
            problem = f"is damaged ({error})" if self.path.exists() else "is missing"
            raise ShardError(self.path, problem) from None

    def _require_own_recipe(self) -> None:
        version = self.file.attrs.get("format_version", 0)
        if version > FORMAT_VERSION:
            raise ForeignShard(self.path, f"has format version {version}, which is newer than its dataset's")
        if self.file.attrs.get("fingerprint") != self._manifest.fingerprint.encode():
            raise ForeignShard(self.path, "was made from another recipe")

    @cached_property
    def _first_events(self) -> Indices:
        return first_events(self.read("contacts/count", 0, self.groups))


@dataclass
class Survey:
    """Shards' indices, by what opening them shows. One that is left short from a smaller dataset counts as missing."""

    finished: list[int] = field(default_factory=list)
    missing: list[int] = field(default_factory=list)
    damaged: dict[int, ShardError] = field(default_factory=dict)
    foreign: dict[int, ShardError] = field(default_factory=dict)


def survey(folder: Path, manifest: Manifest, shards: Iterable[int]) -> Survey:
    """Open each of these shards, and sort them by their state. Their arrays are not read."""
    found = Survey()
    for index in shards:
        try:
            if shard_path(folder, index).exists() and _is_complete(folder, manifest, index):
                found.finished.append(index)
            else:
                found.missing.append(index)
        except ForeignShard as error:
            found.foreign[index] = error.with_traceback(None)
        except ShardError as error:
            found.damaged[index] = error.with_traceback(None)
    return found


def finished_shards(folder: Path, manifest: Manifest) -> list[int]:
    """The shards that are there in full. It opens only those that may be short: that are, or once were, the last."""
    present = sorted(index for index in shard_indices(folder) if index < manifest.shards)
    maybe_short = {groups // manifest.shard_size for groups in manifest.grown_from}
    if present:
        maybe_short.add(present[-1])
    return [index for index in present if index not in maybe_short or _is_complete(folder, manifest, index)]


def _is_complete(folder: Path, manifest: Manifest, index: int) -> bool:
    with Shard(folder, manifest, index) as shard:
        return shard.complete


def manifest_from_shards(folder: Path) -> Manifest | None:
    """The manifest as the last readable shard has it, without the selection and any later groups, or None."""
    for index in sorted(shard_indices(folder), reverse=True):
        try:
            with h5py.File(shard_path(folder, index), "r", locking=False) as file:
                data = json.loads(file[DESCRIPTION][:].tobytes())
                data["recipe"]["groups"] = index * data["recipe"]["shard_size"] + len(file["group_id"])
            return Manifest.model_validate(data)
        except (OSError, KeyError, RuntimeError, ValueError, TypeError):
            continue
    return None
