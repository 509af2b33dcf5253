"""Everything that can be checked of one shard without simulating."""

import json
from math import prod
from pathlib import Path

import h5py
import numpy as np

from butfor.arrays import slices
from butfor.datasets.pixels.paths import is_pixel_path
from butfor.datasets.storage.checksums import matches_checksum
from butfor.datasets.storage.manifest import Manifest
from butfor.datasets.storage.shards import Shard, ShardError, is_event_column
from butfor.datasets.view import StorageLayout, StoredGroups
from butfor.jobs.building.shard import BATCH_BYTES, group_bytes
from butfor.jobs.verify.guarantees import broken_guarantees

TOO_SHORT = "is too short: it is from before the dataset grew"


def shard_problem(folder: Path, manifest: Manifest, layout: StorageLayout, index: int) -> str | None:
    """What is wrong with a shard, as the end of a sentence that begins with its name, or None."""
    try:
        with Shard(folder, manifest, index) as shard, shard.guard():
            if not shard.complete:
                return TOO_SHORT
            written_as = json.loads(shard.description())
            expected = json.loads(manifest.shard_description)
            if written_as.get("probe") != expected["probe"]:
                return "was written by a machine that does not reproduce this dataset"
            if written_as.get("functions") != expected.get("functions"):
                return "was written with other Python functions"
            # The file's checksum would catch most of these too, but could not say what is wrong.
            problem = _problem_in_arrays(shard, layout, first_place=index * manifest.shard_size)
            if problem is None and not matches_checksum(shard.path):
                return "has changed since it was written: its checksum does not match"
            return problem
    except ShardError as error:
        return error.problem
    except (ValueError, IndexError, TypeError) as error:
        return f"has an array of the wrong form ({error})"


def _problem_in_arrays(shard: Shard, layout: StorageLayout, *, first_place: int) -> str | None:
    """Read every array, so that HDF5 checks each chunk, and check the guarantees in every group."""
    other_paths = []
    for path in shard.paths:
        if is_pixel_path(path):
            _read_in_pieces(shard.dataset(path))
        elif not is_event_column(path) and len(shard.dataset(path)) < shard.groups:
            return f"has too few rows in {path}"
        else:
            other_paths.append(path)

    batch = max(BATCH_BYTES // group_bytes(layout.experiment), 1)
    for rows in slices(shard.groups, batch):
        groups = StoredGroups.of_shard(layout, shard, rows.start, rows.stop)
        for path in other_paths:
            groups.read(path)
        for breach in broken_guarantees(groups):
            return f"breaks a guarantee in group {first_place + rows.start + breach.row}: {breach.problem}"
    return None


def _read_in_pieces(dataset: h5py.Dataset) -> None:
    """Read a whole array, and keep none of it. Even one group's pixels can be larger than memory."""
    slice_bytes = [dataset.dtype.itemsize * prod(dataset.shape[axis + 1 :]) for axis in range(dataset.ndim)]
    axis = next(axis for axis, size in enumerate(slice_bytes) if size <= BATCH_BYTES)
    step = BATCH_BYTES // max(slice_bytes[axis], 1)
    for leading in np.ndindex(dataset.shape[:axis]):
        for piece in slices(dataset.shape[axis], step):
            dataset[*leading, piece]
