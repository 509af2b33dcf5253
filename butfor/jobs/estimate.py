"""Predicts what a dataset will cost on this machine, by writing a few shards of it into a temporary folder."""

import os
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from butfor.datasets.storage.folder import shard_path
from butfor.datasets.storage.manifest import Manifest
from butfor.datasets.storage.shards import Shard
from butfor.datasets.storage.writer import is_deferred
from butfor.errors import counted
from butfor.jobs.building.shard import batch_size, build_shard, pixel_bytes
from butfor.jobs.building.workers import Workers, worker_count
from butfor.jobs.executors.local import build_locally, shards_at_once
from butfor.jobs.planning.keywords import recipe_settings, takes_recipe
from butfor.jobs.planning.plan import fresh_manifest
from butfor.jobs.planning.request import SceneSource, make_request
from butfor.jobs.planning.selection import select
from butfor.model.experiment import Resample

SAMPLE_SECONDS = 1.5
"""Rounds of shards are timed until they have taken this long."""

ROUND_BATCHES = 2
"""The batches for each worker in a round."""

ROUND_PIXEL_BYTES = 2**30
"""A round draws no more than this, unless two groups have more."""

PILOT_GROUPS = 32
"""A first search for this many groups gives a filter's acceptance rate."""

SAMPLE_CANDIDATES = 2**13
"""A second search, of about this many candidates, is timed."""

MINUTE = 60
HOUR = 60 * MINUTE


@dataclass(frozen=True)
class CostEstimate:
    """What generating a dataset would take on this machine.

    Attributes:
        groups: The groups in the dataset.
        shards: The shards in it.
        workers: The workers that would build them.
        sampled: The groups that were timed.
        startup_seconds: The time before the work begins.
        seconds: The time of the work.
        memory: The peak memory of all processes, in bytes.
        size: The bytes on disk.
    """

    groups: int
    shards: int
    workers: int
    sampled: int
    startup_seconds: float
    seconds: float
    memory: int
    size: int

    def __str__(self) -> str:
        return (
            f"{self.groups:,} groups in {counted(self.shards, 'shard')}, "
            f"estimated from {self.sampled:,} on {counted(self.workers, 'worker')}\n"
            f"time    {_duration_text(self.seconds)}, after {_duration_text(self.startup_seconds)} to start\n"
            f"memory  {_bytes_text(self.memory)}\n"
            f"disk    {_bytes_text(self.size)}"
        )

    def as_json(self) -> dict[str, object]:
        return dict(vars(self))


class _TimedShards(NamedTuple):
    """How many trial shards were timed, and their total bytes and seconds."""

    shards: int
    size: int
    seconds: float


@takes_recipe
def estimate(
    scene: SceneSource,
    output: str | os.PathLike[str] | None = None,
    *,
    groups: int | None = None,
    seed: int | None = None,
    do: str | Sequence[str] | None = None,
    repeats: int | None = None,
    resample: Resample | None = None,
    set: Mapping[str, object] | None = None,
    where: str | None = None,
    engine: str | None = None,
    contacts: bool | None = None,
    render: str | Sequence[str] | None = None,
    resolution: int | str | Sequence[int] | None = None,
    shard_size: int | None = None,
    workers: int | None = None,
) -> CostEstimate:
    """Predict the time, memory and bytes that `generate` would take here with the same settings.

    It builds a few seconds' worth of shards in a temporary folder. It leaves no file behind, and ignores `output`.

    Args:
        {recipe}
        workers: How many CPUs to use. By default it is all that are allowed.

    Returns:
        The `seconds`, the peak `memory` and the `size` on disk. Print it for a short table.
    """
    settings = recipe_settings(locals())
    began = time.perf_counter()
    request = make_request(scene, settings)
    with (
        Workers(request.experiment, worker_count(request.workers)) as pool,
        tempfile.TemporaryDirectory(prefix="butfor-") as scratch,
    ):
        return _measure(Path(scratch), fresh_manifest(request.recipe, pool), pool, began)


def _measure(folder: Path, manifest: Manifest, workers: Workers, began: float) -> CostEstimate:
    """Write trial shards into `folder`, and scale their cost up to the manifest's dataset."""
    batch = batch_size(workers.experiment, groups=manifest.groups, workers=workers.count)
    round_groups = _groups_in_round(manifest, workers, batch)

    # A shard of one group shows what every shard costs, whatever it holds.
    smallest_shard = _write_shards(folder, manifest.with_settings(shard_size=1), [0], workers)
    startup_seconds = time.perf_counter() - began

    known_groups = manifest.groups
    search_seconds = 0.0
    if manifest.awaits_filter:
        known_groups = _groups_to_search_for(manifest, workers, round_groups)
        search_began = time.perf_counter()
        selection = select(workers, manifest.resized(known_groups), progress=False)
        search_seconds = (time.perf_counter() - search_began) / known_groups
        manifest = manifest.with_selection(selection)
        round_groups = min(round_groups, known_groups)

    trial = manifest.with_settings(shard_size=min(round_groups, manifest.shard_size))
    timed = _time_rounds(folder, trial, workers, round_groups=round_groups, known_groups=known_groups)
    sampled = timed.shards * trial.shard_size
    further_group_bytes = (timed.size / timed.shards - smallest_shard) / max(trial.shard_size - 1, 1)
    further_groups = manifest.groups - manifest.shards

    return CostEstimate(
        groups=manifest.groups,
        shards=manifest.shards,
        workers=workers.count,
        sampled=sampled,
        startup_seconds=startup_seconds,
        seconds=manifest.groups * (timed.seconds / sampled + search_seconds),
        memory=round(_peak_memory_of_all(workers) + _further_writer_memory(folder, manifest, trial, workers, batch)),
        size=round(manifest.shards * smallest_shard + further_groups * further_group_bytes),
    )


def _groups_in_round(manifest: Manifest, workers: Workers, batch: int) -> int:
    busy = ROUND_BATCHES * workers.count * batch
    drawable = ROUND_PIXEL_BYTES // max(pixel_bytes(workers.experiment, manifest.recipe), 1)
    return min(manifest.groups, busy, max(drawable, 2))


def _groups_to_search_for(manifest: Manifest, workers: Workers, round_groups: int) -> int:
    """How many groups a filter finds among about `SAMPLE_CANDIDATES` candidates, judged from a pilot search."""
    pilot = select(workers, manifest.resized(min(round_groups, PILOT_GROUPS)), progress=False)
    assert pilot
    expected = round(pilot.acceptance * SAMPLE_CANDIDATES)
    return min(manifest.groups, max(expected, len(pilot.ids)))


def _time_rounds(
    folder: Path, trial: Manifest, workers: Workers, *, round_groups: int, known_groups: int
) -> _TimedShards:
    """Write rounds of trial shards from the first `known_groups`, after one round that warms the workers up."""
    round_shards = round_groups // trial.shard_size
    known_shards = known_groups // trial.shard_size
    _write_shards(folder, trial, range(round_shards), workers)
    count = 0
    size = 0
    began = time.perf_counter()
    while True:
        shards = [index % known_shards for index in range(count, count + round_shards)]
        size += _write_shards(folder, trial, shards, workers)
        count += round_shards
        seconds = time.perf_counter() - began
        if seconds >= SAMPLE_SECONDS or count >= known_shards:
            return _TimedShards(count, size, seconds)


def _write_shards(folder: Path, manifest: Manifest, shards: Sequence[int], workers: Workers) -> int:
    """Build these shards, even those that are there already, and return their total bytes."""
    build_locally(folder, manifest, shards, workers, progress=False, build=build_shard)
    return sum(shard_path(folder, index).stat().st_size for index in shards)


def _further_writer_memory(folder: Path, manifest: Manifest, trial: Manifest, workers: Workers, batch: int) -> float:
    """How many more bytes the writers hold back for shards of the real size than they did for the trial's."""
    with Shard(folder, trial, 0) as shard:
        bytes_per_group = {path: shard.dataset(path).nbytes / shard.groups for path in shard.paths}
    deferred: float = sum(size for path, size in bytes_per_group.items() if is_deferred(path, size * batch))
    further_groups = min(manifest.shard_size, manifest.groups) - trial.shard_size
    open_shards = min(shards_at_once(manifest, workers), manifest.shards)
    return open_shards * further_groups * deferred


def _peak_memory_of_all(workers: Workers) -> int:
    if workers.uses_threads:
        return _peak_memory()
    return _peak_memory() + workers.count * workers.run(_peak_memory)


def _peak_memory(_simulator: object = None) -> int:
    """The most memory that this process has held, in bytes."""
    import resource  # Windows has no such module, and must still be able to import this one.

    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    # macOS counts bytes, and Linux kibibytes.
    return peak if sys.platform == "darwin" else peak * 1024


def _duration_text(seconds: float) -> str:
    if seconds < 2 * MINUTE:
        return f"{seconds:.1f} s"
    if seconds < 2 * HOUR:
        return f"{seconds / MINUTE:.1f} min"
    return f"{seconds / HOUR:,.1f} h"


def _bytes_text(size: int) -> str:
    return f"{size / 1e6:,.1f} MB" if size < 1e9 else f"{size / 1e9:,.1f} GB"
