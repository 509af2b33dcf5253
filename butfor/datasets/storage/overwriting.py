"""Keeps a dataset that is being overwritten in a hidden folder beside its replacement, until that is complete."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from butfor.datasets.storage.deleting import dataset_files, delete_dataset
from butfor.datasets.storage.folder import MANIFEST, REDRAWN, REPLACED, manifest_stamp, shard_indices
from butfor.datasets.storage.manifest import read_manifest
from butfor.datasets.storage.shards import finished_shards
from butfor.errors import InputError, RunError


def set_aside(folder: Path) -> None:
    """Clear a folder for a new dataset. An unfinished replacement is deleted, and the dataset before it stays aside."""
    discard_replaced(folder)
    shutil.rmtree(folder / REDRAWN, ignore_errors=True)
    # The manifest is moved last, so without it an earlier move was cut short.
    if (folder / REPLACED / MANIFEST).exists():
        delete_dataset(folder)
    else:
        _move_dataset(folder, folder / REPLACED)


def has_replaced(folder: Path) -> bool:
    """Whether a dataset has been set aside in a folder."""
    return (folder / REPLACED).exists()


def discard_replaced(folder: Path) -> None:
    """Delete the dataset that was set aside, if the folder's own has all its shards."""
    if has_replaced(folder) and _is_complete(folder):
        shutil.rmtree(folder / REPLACED, ignore_errors=True)


def put_back(folder: Path) -> None:
    """Delete a replacement, and return the dataset that was set aside to its place."""
    if has_replaced(folder):
        delete_dataset(folder)
        _move_dataset(folder / REPLACED, folder)
        shutil.rmtree(folder / REPLACED, ignore_errors=True)


@contextmanager
def undoing_failed_overwrite(folder: Path, *, overwrite: bool) -> Iterator[None]:
    """Put the old dataset back if the block begins a replacement that cannot be finished, or gets no shard."""
    before = manifest_stamp(folder)
    try:
        yield
    except (InputError, RunError) as error:
        has_begun = overwrite and has_replaced(folder) and manifest_stamp(folder) != before
        if not has_begun or _is_complete(folder):
            raise
        if isinstance(error, InputError) or not shard_indices(folder):
            put_back(folder)
            raise
        raise RunError(
            f"{error}. Resume without --overwrite; until the new dataset is complete, "
            f"the old one is kept in {folder / REPLACED}"
        ) from error


def _move_dataset(source: Path, target: Path) -> None:
    for path in dataset_files(source):
        moved = target / path.relative_to(source)
        moved.parent.mkdir(parents=True, exist_ok=True)
        path.replace(moved)


def _is_complete(folder: Path) -> bool:
    try:
        manifest = read_manifest(folder)
        return len(finished_shards(folder, manifest)) == manifest.shards
    except (InputError, RunError):
        return False
