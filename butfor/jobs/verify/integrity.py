"""Everything that can be checked of one shard without simulating."""

import json
from functools import cache, partial
from math import prod
from pathlib import Path

import numpy as np

from butfor.datasets.pixels.paths import is_pixel_path
from butfor.datasets.storage.checksums import is_sealed
from butfor.datasets.storage.manifest import Manifest
from butfor.datasets.storage.shards import DESCRIPTION, Shard, ShardError, is_event_column
from butfor.jobs.building.shard import BATCH_BYTES, group_bytes
from butfor.jobs.verify.guarantees import broken_promises
from butfor.model.experiment import Experiment
from butfor.sim.simulator import slices


def shard_problem(folder: Path, manifest: Manifest, experiment: Experiment, index: int) -> str | None:
    """What is wrong with a shard, as the end of a sentence that begins with its name."""
    try:
        with Shard(folder, manifest, index) as shard, shard.guard():
            if not shard.complete:
                return "is too short: it is from before the dataset grew"
            if json.loads(shard.dataset(DESCRIPTION)[:].tobytes()).get("probe") != manifest.probe:
                return "was written by a machine that does not reproduce this dataset"
            return _problem_inside(shard, experiment, index * manifest.shard_size) or (
                None if is_sealed(shard.path) else "has changed since it was written: its checksum does not match"
            )
    except ShardError as error:
        return error.problem
    except (ValueError, IndexError, TypeError) as error:
        return f"has an array of the wrong form ({error})"


def _problem_inside(shard: Shard, experiment: Experiment, first: int) -> str | None:
    """Reads every array, so that HDF5 checks each chunk."""
    for path in shard.paths:
        if is_pixel_path(path):
            _read_in_pieces(shard, path)
        elif not is_event_column(path) and len(shard.dataset(path)) < shard.groups:
            return f"has too few rows in {path}"
    for part in slices(shard.groups, max(BATCH_BYTES // group_bytes(experiment), 1)):
        read = cache(partial(shard.read, start=part.start, stop=part.stop))
        for path in shard.paths:
            if not is_pixel_path(path):
                read(path)
        for row, problem in broken_promises(experiment, read):
            return f"breaks a guarantee in group {first + part.start + row}: {problem}"
    return None


def _read_in_pieces(shard: Shard, path: str) -> None:
    """One group's pixels can be larger than memory."""
    dataset = shard.dataset(path)
    axis = next(
        axis for axis in range(dataset.ndim) if dataset.dtype.itemsize * prod(dataset.shape[axis + 1 :]) <= BATCH_BYTES
    )
    step = BATCH_BYTES // max(dataset.dtype.itemsize * prod(dataset.shape[axis + 1 :]), 1)
    for leading in np.ndindex(dataset.shape[:axis]):
        for part in slices(dataset.shape[axis], step):
            dataset[*leading, part]
