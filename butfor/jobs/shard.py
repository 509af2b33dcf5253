"""The one function from a manifest and a shard's index to a finished shard. Every way of running calls it."""

from collections.abc import Callable, Iterator
from pathlib import Path

from butfor.datasets.manifest import Manifest
from butfor.datasets.writer import Batch, pack, write_shard
from butfor.jobs.workers import Workers
from butfor.model.experiment import Experiment
from butfor.model.world import Indices
from butfor.sim.engines import engine_type
from butfor.sim.groups import simulate_groups
from butfor.sim.simulator import Simulator, slices

SHARD_BYTES = 2**28
"""The most that a shard of the default size holds before compression."""

BATCH_BYTES = 2**26
BATCH_ROLLOUTS = 2048


def group_bytes(experiment: Experiment) -> int:
    return experiment.rollouts * experiment.rollout_bytes


def default_shard_size(experiment: Experiment) -> int:
    return _power_of_two(min(SHARD_BYTES // group_bytes(experiment), 2**14))


def batch_size(experiment: Experiment, groups: int, workers: int) -> int:
    """Groups to simulate at once: many, to spread the cost of Python, yet few enough to give every worker some."""
    memory = group_bytes(experiment) + 16 * experiment.rollouts * experiment.scene.world.pair_count
    rollouts = min(BATCH_ROLLOUTS, 8 * engine_type(experiment.engine).capacity)
    fair = groups if workers == 1 else groups // (3 * workers)
    return _power_of_two(min(BATCH_BYTES // memory, rollouts // experiment.rollouts, max(fair, rollouts // 128)))


def build_shard(
    folder: Path, manifest: Manifest, index: int, workers: Workers, progress: Callable[[int], object] = lambda _: None
) -> None:
    """`progress` is told the number of groups in each batch, as it is written."""
    ids = manifest.group_ids(index)
    size = batch_size(workers.experiment, manifest.groups, workers.count)
    parts = slices(len(ids), size)

    def batches() -> Iterator[Batch]:
        calls = ((ids[part], part.start, size, len(ids)) for part in parts)
        for part, batch in zip(parts, workers.map(_build_batch, calls), strict=True):
            yield batch
            progress(part.stop - part.start)

    write_shard(folder, manifest, index, batches())


def _build_batch(simulator: Simulator, ids: Indices, first: int, size: int, shard_groups: int) -> Batch:
    return pack(simulate_groups(simulator, ids), first, size, shard_groups)


def _power_of_two(limit: int) -> int:
    return 1 << (max(limit, 1).bit_length() - 1)
