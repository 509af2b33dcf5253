"""Shows that a run has the mechanism which made a dataset's shards, before it adds anything to them.

The probe settles that for a scene of butfor's own expressions. A Python function can depend on what no digest sees,
so there stored groups are simulated again too, to their last frame and under every arm.
"""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import numpy as np

from butfor.arrays import Indices, ceil_div
from butfor.datasets.storage.checksums import is_sound
from butfor.datasets.storage.folder import shard_indices, shard_path
from butfor.datasets.storage.manifest import Manifest
from butfor.datasets.storage.shards import Shard, ShardError
from butfor.errors import RunError
from butfor.jobs.building.resimulation import mismatches
from butfor.jobs.building.shard import default_shard_size
from butfor.jobs.building.workers import Workers
from butfor.jobs.planning.probe import require_reproduction, why_not_reproduced

REPLAYED_GROUPS = 256
"""Of large groups, only as many are replayed as fill a shard of the default size."""

DOUBT_FACTOR = 16
"""So many times more are replayed if the digests cannot all be compared, as under another version of Python."""

LEAST_REPLAYED_SHARDS = 8


def require_same_mechanism(folder: Path, manifest: Manifest, workers: Workers) -> None:
    """Raise `RunError` unless the workers, which have the dataset's whole experiment, reproduce the dataset."""
    found = workers.run(require_reproduction, manifest)
    if not workers.experiment.scene.functions:
        return
    digests_agree = found.functions == manifest.functions and all(each.digest for each in found.functions.values())
    groups = min(REPLAYED_GROUPS, default_shard_size(workers.experiment))
    if not digests_agree:
        groups *= DOUBT_FACTOR
    present = sorted(index for index in shard_indices(folder) if index < manifest.shards)
    count = min(len(present), max(LEAST_REPLAYED_SHARDS, ceil_div(groups, manifest.shard_size)))
    if count:
        evenly_spaced = [present[place] for place in np.linspace(0, len(present) - 1, count).round().astype(int)]
        require_replay(folder, manifest, evenly_spaced, workers, most_in_shard=ceil_div(groups, count))


def require_replay(
    folder: Path, manifest: Manifest, shards: Iterable[int], workers: Workers, *, most_in_shard: int | None = None
) -> None:
    """Raise `RunError` unless the first groups of these shards, by default all, come out as they are stored.

    A shard that is missing, damaged or from another dataset says nothing about the mechanism, and is passed over.
    """
    places = [_stored_places(folder, manifest, index)[:most_in_shard] for index in shards]
    if not sum(map(len, places)):
        return
    for mismatch in mismatches(folder, manifest, np.concatenate(places), workers, skips_damage=True):
        if is_sound(shard_path(folder, mismatch.place // manifest.shard_size)):
            raise RunError(
                f"group {mismatch.place} of {folder} does not reproduce here ({mismatch.path} differs), so nothing is "
                f"written: {why_not_reproduced(workers.experiment, manifest)}; "
                "run as the dataset was begun, or generate it afresh"
            )


def _stored_places(folder: Path, manifest: Manifest, index: int) -> Indices:
    """The places in the dataset of the groups that a shard holds. There are none if it cannot be opened."""
    groups = 0
    with suppress(ShardError), Shard(folder, manifest, index) as shard:
        groups = shard.groups
    return index * manifest.shard_size + np.arange(groups)
