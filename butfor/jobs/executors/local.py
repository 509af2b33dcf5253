"""Builds shards on this machine."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

from butfor.arrays import ceil_div
from butfor.datasets.storage.manifest import Manifest
from butfor.jobs.building.progress import Advance, progress_bar
from butfor.jobs.building.resuming import finish_shard
from butfor.jobs.building.shard import batch_size
from butfor.jobs.building.workers import Workers

BuildShard = Callable[[Path, Manifest, int, Workers, Advance], None]


def shards_at_once(manifest: Manifest, workers: Workers) -> int:
    """How many shards to keep open: enough to give every worker a batch, and one more while another is being closed."""
    batch = batch_size(workers.experiment, groups=manifest.groups, workers=workers.count)
    batches_in_shard = ceil_div(manifest.shard_size, batch)
    return ceil_div(workers.count, batches_in_shard) + 1


def build_locally(
    folder: Path,
    manifest: Manifest,
    shards: Sequence[int],
    workers: Workers,
    *,
    progress: bool,
    build: BuildShard = finish_shard,
) -> None:
    """Call `build` for each shard, on a thread that feeds the workers and writes the file. A failure stops them all."""
    bar_lock = threading.Lock()

    def advance(groups: int) -> None:
        with bar_lock:
            bar.update(groups)

    with (
        progress_bar(manifest.groups_in(shards), shown=progress) as bar,
        ThreadPoolExecutor(shards_at_once(manifest, workers)) as writers,
    ):
        try:
            builds = [writers.submit(build, folder, manifest, index, workers, advance) for index in shards]
            for finished in as_completed(builds):
                finished.result()
        except BaseException:
            writers.shutdown(wait=False, cancel_futures=True)
            workers.stop()
            raise
