"""Builds shards on this machine."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

from tqdm import tqdm

from butfor.datasets.storage.manifest import Manifest
from butfor.jobs.building.resuming import finish_shard
from butfor.jobs.building.shard import batch_size
from butfor.jobs.building.workers import Workers


def open_shards(manifest: Manifest, workers: Workers) -> int:
    """Several shards are open at once, so that no worker waits while one is being closed."""
    batches = -(-manifest.shard_size // batch_size(workers.experiment, manifest.groups, workers.count))
    return 1 + -(-workers.count // batches)


def build_locally(
    folder: Path,
    manifest: Manifest,
    shards: Sequence[int],
    workers: Workers,
    progress: bool,
    build: Callable[[Path, Manifest, int, Workers, Callable[[int], None]], None] = finish_shard,
) -> None:
    groups = sum(len(manifest.group_ids(index)) for index in shards)
    lock = threading.Lock()

    def advance(count: int) -> None:
        with lock:
            bar.update(count)

    with (
        tqdm(total=groups, unit=" groups", disable=not progress, leave=False, delay=0.5, smoothing=0) as bar,
        ThreadPoolExecutor(open_shards(manifest, workers)) as writers,
    ):
        try:
            builds = [writers.submit(build, folder, manifest, index, workers, advance) for index in shards]
            for each in as_completed(builds):
                each.result()
        except BaseException:
            writers.shutdown(wait=False, cancel_futures=True)
            workers.stop()
            raise
