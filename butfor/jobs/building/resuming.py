"""Finishes shards in a folder that other runs may be writing to, and whose file system may fail now and then."""

import errno
import time
from collections.abc import Callable, Iterable
from functools import lru_cache
from pathlib import Path

from butfor.datasets.storage.folder import MANIFEST, WriteError, manifest_stamp, shard_indices
from butfor.datasets.storage.manifest import Manifest, read_manifest
from butfor.datasets.storage.shards import survey
from butfor.errors import RunError
from butfor.jobs.building.shard import build_shard
from butfor.jobs.building.workers import Workers

PAUSES = (0.0, 1.0, 5.0)
"""Seconds to wait before each further attempt at a shard."""

PASSING = (errno.ENOENT, errno.ESTALE, errno.EIO, errno.ETIMEDOUT)
"""Another run has tidied the temporary file away, or a network file system has faltered."""


def outstanding(folder: Path, manifest: Manifest, shards: Iterable[int]) -> list[int]:
    """Those of these shards that are missing, too short or unreadable. Another recipe's is not for a run to replace."""
    wanted = set(shards)
    found = survey(folder, manifest, sorted(wanted & shard_indices(folder)))
    for problem in found.foreign.values():
        raise problem
    return sorted(wanted.difference(found.finished))


def finish_shard(
    folder: Path, manifest: Manifest, index: int, workers: Workers, progress: Callable[[int], object] = lambda _: None
) -> None:
    """Build a shard, unless another run has."""
    for pause in (*PAUSES, None):
        require_current(folder, manifest)
        if survey(folder, manifest, [index]).finished:
            return
        try:
            build_shard(folder, manifest, index, workers, progress)
            return
        except WriteError as error:
            if pause is None or error.code not in PASSING:
                raise
            time.sleep(pause)


def require_current(folder: Path, manifest: Manifest) -> None:
    """Stop a run whose dataset another has replaced or resized."""
    if not (stamp := manifest_stamp(folder)):
        raise RunError(
            f"cannot find {folder / MANIFEST}; every machine must see the folder under this path while the job runs"
        )
    held, groups = _held(folder, stamp)
    if held != (manifest.fingerprint, manifest.probe):
        raise RunError(f"another run has replaced the dataset in {folder}, so this one stops; choose another folder")
    if groups != manifest.groups:
        raise RunError(
            f"another run has resized the dataset in {folder} to {groups:,} groups, so this one stops; "
            f"to finish it, run again with -n {max(groups, manifest.groups)}"
        )


@lru_cache(maxsize=1)
def _held(folder: Path, _stamp: tuple[int, ...]) -> tuple[tuple[str, str], int]:
    manifest = read_manifest(folder)
    return (manifest.fingerprint, manifest.probe), manifest.groups
