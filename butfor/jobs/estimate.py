"""Predicts what a dataset will cost on this machine, by writing a few shards of it into a temporary folder."""

import resource
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from butfor.datasets.storage.chunks import CHUNK_BYTES
from butfor.datasets.storage.folder import shard_path
from butfor.datasets.storage.manifest import Manifest
from butfor.datasets.storage.shards import Shard, is_event_column
from butfor.jobs.building.shard import batch_size, build_shard, pixel_bytes
from butfor.jobs.building.workers import Workers, worker_count
from butfor.jobs.executors.local import build_locally, open_shards
from butfor.jobs.planning.plan import fresh_manifest
from butfor.jobs.planning.request import SceneSource, make_request
from butfor.jobs.planning.selection import select

SAMPLE_SECONDS = 1.5
SAMPLE_PIXEL_BYTES = 2**30
SAMPLE_CANDIDATES = 2**13


@dataclass(frozen=True)
class Estimate:
    """`seconds` of work follow `startup_seconds`. `memory` is the peak of all processes, and `size` is on disk."""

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
            f"{self.groups:,} groups in {self.shards:,} shard{'s' * (self.shards > 1)}, estimated from "
            f"{self.sampled:,} on {self.workers} worker{'s' * (self.workers > 1)}\n"
            f"time    {_duration(self.seconds)}, after {_duration(self.startup_seconds)} to start\n"
            f"memory  {_amount(self.memory)}\n"
            f"disk    {_amount(self.size)}"
        )

    def as_json(self) -> dict[str, Any]:
        return dict(vars(self))


def estimate(scene: SceneSource, **settings: Any) -> Estimate:
    """The time, memory and bytes that `generate` would take with these settings. It leaves no file behind."""
    began = time.perf_counter()
    request = make_request(scene, settings)
    with (
        Workers(request.experiment, worker_count(request.workers)) as workers,
        tempfile.TemporaryDirectory(prefix="butfor-") as scratch,
    ):
        folder, manifest = Path(scratch), fresh_manifest(request.recipe, workers)
        batch = batch_size(request.experiment, manifest.groups, workers.count)
        drawn = SAMPLE_PIXEL_BYTES // max(pixel_bytes(request.experiment, manifest.recipe), 1)
        groups = min(manifest.groups, 2 * workers.count * batch, max(drawn, 2))
        # A shard of one group shows what every shard costs, whatever it holds.
        least = _written(folder, _in_shards_of(manifest, 1), [0], workers)
        startup = time.perf_counter() - began
        manifest, groups, searching = _filtered(manifest, workers, groups)

        trial = _in_shards_of(manifest, min(groups, manifest.shard_size))
        known = len(manifest.selection.ids) if manifest.selection else manifest.groups
        count, whole = groups // trial.shard_size, known // trial.shard_size
        size, seconds, done = _rounds(folder, trial, workers, count, whole)
        per_group = (size / done - least) / max(trial.shard_size - 1, 1)

        waiting = (min(manifest.shard_size, manifest.groups) - trial.shard_size) * _kept_bytes(folder, trial, batch)
        memory = _peak_memory() + (0 if workers.threads else workers.count * workers.run(_peak_memory))
        return Estimate(
            groups=manifest.groups,
            shards=manifest.shards,
            workers=workers.count,
            sampled=done * trial.shard_size,
            startup_seconds=startup,
            seconds=manifest.groups * (seconds / (done * trial.shard_size) + searching),
            memory=round(memory + waiting * min(open_shards(manifest, workers), manifest.shards)),
            size=round(manifest.shards * least + (manifest.groups - manifest.shards) * per_group),
        )


def _filtered(manifest: Manifest, workers: Workers, groups: int) -> tuple[Manifest, int, float]:
    """With a filter: a manifest that knows its first groups, how many to sample, and the seconds to find one."""
    if not manifest.awaits_filter:
        return manifest, groups, 0.0
    pilot = select(workers, manifest.resized(min(groups, 32)), progress=False)
    assert pilot
    wanted = min(manifest.groups, max(round(pilot.acceptance * SAMPLE_CANDIDATES), len(pilot.ids)))
    began = time.perf_counter()
    selection = select(workers, manifest.resized(wanted), progress=False)
    seconds = (time.perf_counter() - began) / wanted
    return manifest.model_copy(update={"selection": selection}), min(groups, wanted), seconds


def _rounds(folder: Path, trial: Manifest, workers: Workers, count: int, whole: int) -> tuple[int, float, int]:
    """The bytes, seconds and number of the shards in rounds of `count`, after one that warms the workers up."""
    size, seconds, done = 0, 0.0, 0
    _written(folder, trial, list(range(count)), workers)
    while not done or (seconds < SAMPLE_SECONDS and done < whole):
        began = time.perf_counter()
        size += _written(folder, trial, [(done + place) % whole for place in range(count)], workers)
        seconds, done = seconds + time.perf_counter() - began, done + count
    return size, seconds, done


def _in_shards_of(manifest: Manifest, groups: int) -> Manifest:
    return manifest.model_copy(update={"recipe": manifest.recipe.model_copy(update={"shard_size": groups})})


def _written(folder: Path, manifest: Manifest, shards: list[int], workers: Workers) -> int:
    build_locally(folder, manifest, shards, workers, progress=False, build=build_shard)
    return sum(shard_path(folder, index).stat().st_size for index in shards)


def _kept_bytes(folder: Path, trial: Manifest, batch: int) -> float:
    """What the writer keeps of each group until its shard is complete."""
    with Shard(folder, trial, 0) as shard:
        sizes = {path: shard.dataset(path).nbytes / shard.groups for path in shard.paths}
    return float(sum(size for path, size in sizes.items() if is_event_column(path) or size * batch < CHUNK_BYTES))


def _peak_memory(*_: object) -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def _duration(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.1f} s"
    return f"{seconds / 60:.1f} min" if seconds < 7200 else f"{seconds / 3600:,.1f} h"


def _amount(size: int) -> str:
    return f"{size / 1e6:,.1f} MB" if size < 1e9 else f"{size / 1e9:,.1f} GB"
