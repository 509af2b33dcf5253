"""Opens one shard, checks that it is the one that the manifest means, and reads from it."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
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


class ShardError(RunError):
    """A shard cannot be used. A `foreign` one is sound, but belongs to another dataset."""

    def __init__(self, path: Path, problem: str, foreign: bool = False) -> None:
        super().__init__(path, problem, foreign)
        self.path, self.problem, self.foreign = path, problem, foreign

    def __str__(self) -> str:
        return f"{self.path} {self.problem}; to rebuild it, run: butfor verify --repair {self.path.parent}"


class Shard:
    """An open shard. It belongs to the process that opened it."""

    def __init__(self, folder: Path, manifest: Manifest, index: int) -> None:
        self.path = shard_path(folder, index)
        self._manifest = manifest
        self._datasets: dict[str, h5py.Dataset] = {}
        with self.guard():
            self.file = h5py.File(self.path, "r", driver=_DRIVER, locking=False)
            version = self.file.attrs.get("format_version", 0)
            own = self.file.attrs.get("fingerprint") == manifest.fingerprint.encode()
            if version > FORMAT_VERSION or not own:
                self.close()
                newer = f"has format version {version}, which is newer than its dataset's"
                raise ShardError(self.path, newer if version > FORMAT_VERSION else "was made from another recipe", True)
            ids, expected = self.file["group_id"][:], manifest.group_ids(index)
            drawn = holds_pixels(self.file, manifest.recipe)
        self.groups = min(len(ids), len(expected))
        self.complete = len(ids) >= len(expected)
        """False for the last shard of a dataset that has since been made larger."""
        if not np.array_equal(ids[: self.groups], expected[: self.groups]):
            self.close()
            raise ShardError(self.path, "holds other groups", True)
        if not drawn:
            self.close()
            raise ShardError(self.path, "lacks the pixels that the manifest lists")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.file.close()

    @cached_property
    def paths(self) -> tuple[str, ...]:
        """The names of its arrays."""
        found: list[str] = []
        with self.guard():
            self.file.visititems(lambda name, item: found.append(name) if isinstance(item, h5py.Dataset) else None)
        return tuple(name for name in found if name != DESCRIPTION and is_listed(name, self._manifest))

    def dataset(self, path: str) -> h5py.Dataset:
        if path not in self._datasets:
            with self.guard():
                self._datasets[path] = self.file[path]
        return self._datasets[path]

    def read(self, path: str, start: int, stop: int) -> NDArray[Any]:
        """An array's rows for the groups from `start` to `stop` of this shard."""
        finished = stop >= self.groups
        if is_event_column(path):
            start, stop = self._first_events[[start, stop]]
        with self.guard():
            rows: NDArray[Any] = self.dataset(path)[start:stop]
        if finished:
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
            raise ShardError(self.path, f"is damaged ({error})" if self.path.exists() else "is missing") from None

    @cached_property
    def _first_events(self) -> Indices:
        return np.append(0, np.cumsum(self.read("contacts/count", 0, self.groups)))


@dataclass
class Survey:
    """Shards by what opening them shows. One that is left short from a smaller dataset counts as missing."""

    finished: list[int] = field(default_factory=list)
    missing: list[int] = field(default_factory=list)
    damaged: dict[int, ShardError] = field(default_factory=dict)
    foreign: dict[int, ShardError] = field(default_factory=dict)


def survey(folder: Path, manifest: Manifest, shards: Iterable[int]) -> Survey:
    found = Survey()
    for index in shards:
        try:
            whole = shard_path(folder, index).exists() and _is_complete(folder, manifest, index)
            (found.finished if whole else found.missing).append(index)
        except ShardError as error:
            (found.foreign if error.foreign else found.damaged)[index] = error.with_traceback(None)
    return found


def finished_shards(folder: Path, manifest: Manifest) -> list[int]:
    """The shards that are there in full. It opens only those that are, or once were, the last."""
    present = sorted(index for index in shard_indices(folder) if index < manifest.shards)
    ends = {*present[-1:], *(groups // manifest.shard_size for groups in manifest.grown_from)}
    return [index for index in present if index not in ends or _is_complete(folder, manifest, index)]


def _is_complete(folder: Path, manifest: Manifest, index: int) -> bool:
    with Shard(folder, manifest, index) as shard:
        return shard.complete


def manifest_from_shards(folder: Path) -> Manifest | None:
    """What the last readable shard says of its dataset, which is all but the selection and any later groups."""
    for index in sorted(shard_indices(folder), reverse=True):
        unreadable = suppress(OSError, KeyError, RuntimeError, ValueError, TypeError)
        with unreadable, h5py.File(shard_path(folder, index), "r", locking=False) as file:
            data = json.loads(file[DESCRIPTION][:].tobytes())
            data["recipe"]["groups"] = index * data["recipe"]["shard_size"] + len(file["group_id"])
            return Manifest.model_validate(data)
    return None
