"""Builds shards on this machine."""

import threading
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

from tqdm import tqdm

from butfor.datasets.manifest import Manifest
from butfor.jobs.shard import batch_size, build_shard
from butfor.jobs.workers import Workers


def build_locally(folder: Path, manifest: Manifest, shards: list[int], workers: Workers, progress: bool) -> None:
    """Several shards are open at once, so that no worker waits while one is being closed."""
    batches = -(-manifest.shard_size // batch_size(workers.experiment, manifest.groups, workers.count))
    groups = sum(len(manifest.group_ids(index)) for index in shards)
    lock = threading.Lock()

    def advance(count: int) -> None:
        with lock:
            bar.update(count)

    with (
        tqdm(total=groups, unit=" groups", disable=not progress, leave=False, delay=0.5, smoothing=0) as bar,
        ThreadPoolExecutor(1 + -(-workers.count // batches)) as writers,
    ):
        try:
            builds = [writers.submit(build_shard, folder, manifest, index, workers, advance) for index in shards]
            for build in as_completed(builds):
                build.result()
        except BaseException:
            writers.shutdown(wait=False, cancel_futures=True)
            workers.stop()
            raise
