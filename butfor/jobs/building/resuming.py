"""Finishes shards in a folder that other runs may be writing to, and whose file system may fail now and then."""

import errno
import time
from collections.abc import Iterable
from functools import lru_cache, partial
from pathlib import Path
from typing import NamedTuple

from butfor.datasets.storage.folder import MANIFEST, FileStamp, WriteError, manifest_stamp, shard_indices
from butfor.datasets.storage.manifest import Manifest, read_manifest
from butfor.datasets.storage.shards import survey
from butfor.errors import RunError
from butfor.jobs.building.progress import Advance, ignore_progress
from butfor.jobs.building.shard import build_shard
from butfor.jobs.building.workers import Workers

RETRY_PAUSES = (0.0, 1.0, 5.0)
"""Seconds to wait before each further attempt at a shard."""

TRANSIENT_ERRORS = (errno.ENOENT, errno.ESTALE, errno.EIO, errno.ETIMEDOUT)
"""Another run has tidied the temporary file away, or a network file system has faltered."""


class _HeldDataset(NamedTuple):
    """Which dataset a folder holds."""

    mechanism: str
    groups: int


def outstanding(folder: Path, manifest: Manifest, shards: Iterable[int]) -> list[int]:
    """Those of these shards that are missing, too short or unreadable.

    Raises `ForeignShard` for one of another dataset, which is not for an ordinary run to replace.
    """
    wanted = set(shards)
    found = survey(folder, manifest, sorted(wanted & shard_indices(folder)))
    if found.foreign:
        raise found.foreign[min(found.foreign)]
    return sorted(wanted.difference(found.finished))


def finish_shard(
    folder: Path, manifest: Manifest, index: int, workers: Workers, advance: Advance = ignore_progress
) -> None:
    """Build a shard, unless another run has. After a transient fault it tries again."""
    pauses = list(RETRY_PAUSES)
    while True:
        require_current(folder, manifest)
        if survey(folder, manifest, [index]).finished:
            return
        try:
            replace_shard(folder, manifest, index, workers, advance)
            return
        except WriteError as error:
            if not pauses or error.code not in TRANSIENT_ERRORS:
                raise
            time.sleep(pauses.pop(0))


def replace_shard(folder: Path, manifest: Manifest, index: int, workers: Workers, advance: Advance) -> None:
    """Build a shard, and give it its name only if the folder still holds this run's dataset by then."""
    build_shard(folder, manifest, index, workers, advance, confirm=partial(require_current, folder, manifest))


def require_current(folder: Path, manifest: Manifest) -> None:
    """Raise `RunError` if another run has replaced or resized this run's dataset."""
    stamp = manifest_stamp(folder)
    if stamp is None:
        raise RunError(
            f"cannot find {folder / MANIFEST}; every machine must see the folder under this path while the job runs"
        )
    held = _held_dataset(folder, stamp)
    if held.mechanism != manifest.mechanism:
        raise RunError(f"another run has replaced the dataset in {folder}, so this one stops; choose another folder")
    if held.groups != manifest.groups:
        raise RunError(
            f"another run has resized the dataset in {folder} to {held.groups:,} groups, so this one stops; "
            f"to finish it, run again with -n {max(held.groups, manifest.groups)}"
        )


@lru_cache(maxsize=1)
def _held_dataset(folder: Path, _stamp: FileStamp) -> _HeldDataset:
    """The stamp is part of the cache's key, so the manifest is read again only when it has been replaced."""
    manifest = read_manifest(folder)
    return _HeldDataset(manifest.mechanism, manifest.groups)
