"""Opens one shard, checks that it is the one that the manifest means, and reads from it."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from butfor.datasets.folder import shard_indices, shard_path
from butfor.datasets.manifest import Manifest
from butfor.datasets.pixel_paths import holds_pixels, is_listed
from butfor.errors import RunError
from butfor.model.world import Indices

DESCRIPTION = "manifest"
"""The array of UTF-8 bytes in which a shard repeats the manifest."""


def is_event_column(path: str) -> bool:
    """Whether an array has a row for each contact event, where all others have one for each group."""
    return path.startswith("contacts/") and path != "contacts/count"


class Shard:
    """An open shard. It belongs to the process that opened it."""

    def __init__(self, folder: Path, manifest: Manifest, index: int) -> None:
        self.path = shard_path(folder, index)
        self._manifest = manifest
        self._datasets: dict[str, h5py.Dataset] = {}
        with self.guard():
            self.file = h5py.File(self.path, "r", locking=False)
            own = bytes(self.file.attrs["fingerprint"]) == manifest.fingerprint.encode()
            ids, expected = self.file["group_id"][:], manifest.group_ids(index)
            drawn = holds_pixels(self.file, manifest.recipe)
        self.groups = min(len(ids), len(expected))
        self.complete = len(ids) >= len(expected)
        """False for the last shard of a dataset that has since been made larger."""
        if not own or not np.array_equal(ids[: self.groups], expected[: self.groups]):
            self.close()
            raise RunError(self._complaint("holds other groups" if own else "was made from another recipe"))
        if not drawn:
            self.close()
            raise RunError(self._complaint("lacks the pixels that the manifest lists"))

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
        if is_event_column(path):
            start, stop = self._first_events[[start, stop]]
        with self.guard():
            rows: NDArray[Any] = self.dataset(path)[start:stop]
        return rows

    @contextmanager
    def guard(self) -> Iterator[None]:
        """Report whatever HDF5 finds wrong as damage to this shard."""
        try:
            yield
        except RunError:
            raise
        except (OSError, KeyError, RuntimeError) as error:
            raise RunError(self._complaint(f"is damaged ({error})" if self.path.exists() else "is missing")) from None

    @cached_property
    def _first_events(self) -> Indices:
        return np.append(0, np.cumsum(self.read("contacts/count", 0, self.groups)))

    def _complaint(self, problem: str) -> str:
        return f"{self.path} {problem}; to rebuild it, run: butfor verify --repair {self.path.parent}"


def finished_shards(folder: Path, manifest: Manifest) -> list[int]:
    """The shards that are there in full. Only a file that no later one follows can be left from a smaller dataset."""
    present = shard_indices(folder) & set(range(manifest.shards))
    return [index for index in sorted(present) if _is_complete(folder, manifest, index, present)]


def _is_complete(folder: Path, manifest: Manifest, index: int, present: set[int]) -> bool:
    if index + 1 in present:
        return True
    shard = Shard(folder, manifest, index)
    shard.close()
    return shard.complete
