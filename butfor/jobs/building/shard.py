"""The one function from a manifest and a shard's index to a finished shard. Every way of running calls it."""

from collections.abc import Callable, Iterator
from pathlib import Path

from butfor.arrays import Indices
from butfor.datasets.pixels.encoder import Film
from butfor.datasets.pixels.renderer_inputs import Arrays
from butfor.datasets.storage.manifest import Manifest
from butfor.datasets.storage.writer import Batch, pack, write_shard
from butfor.jobs.building.pixel_tasks import drawn_from, pixel_batches
from butfor.jobs.building.workers import Workers
from butfor.model.experiment import Experiment
from butfor.model.recipe import Recipe
from butfor.sim.engines import engine_type
from butfor.sim.groups import simulate_groups
from butfor.sim.simulator import Simulator, slices

SHARD_BYTES = 2**28
"""The most that a shard of the default size holds before compression, with its pixels counted as compressed."""

PIXEL_COMPRESSION = 16
"""A guess. The built-in scenes' pixels shrink more than this, and those of a moving camera less."""

BATCH_ROLLOUTS, BATCH_BYTES = 2048, 2**26
FEW_ROLLOUTS = 512
"""In a smaller batch Python costs more than physics, so large groups may take up to a shard's bytes to fill one."""


def group_bytes(experiment: Experiment) -> int:
    return experiment.rollouts * experiment.rollout_bytes


def pixel_bytes(experiment: Experiment, recipe: Recipe) -> int:
    """A group's pixels before compression."""
    return experiment.rollouts * experiment.scene.frames * len(experiment.scene.cameras) * recipe.frame_bytes


def default_shard_size(experiment: Experiment, recipe: Recipe | None = None) -> int:
    pixels = pixel_bytes(experiment, recipe) // PIXEL_COMPRESSION if recipe else 0
    return _power_of_two(min(SHARD_BYTES // (group_bytes(experiment) + pixels), 2**14))


def batch_size(experiment: Experiment, groups: int, workers: int) -> int:
    """Groups to simulate at once: many, to spread the cost of Python, yet few enough to give every worker some."""
    memory = group_bytes(experiment) + 16 * experiment.rollouts * experiment.scene.world.pair_count
    rollouts = min(BATCH_ROLLOUTS, 8 * engine_type(experiment.engine).capacity)
    fair = groups if workers == 1 else groups // (3 * workers)
    affordable = max(BATCH_BYTES // memory, min(SHARD_BYTES // memory, FEW_ROLLOUTS // experiment.rollouts))
    return _power_of_two(min(affordable, rollouts // experiment.rollouts, max(fair, rollouts // 128)))


def build_shard(
    folder: Path, manifest: Manifest, index: int, workers: Workers, progress: Callable[[int], object] = lambda _: None
) -> None:
    """`progress` is told how many more groups have been written, as the work goes on."""
    ids = manifest.group_ids(index)
    size = batch_size(workers.experiment, manifest.groups, workers.count)
    parts = slices(len(ids), size)
    film = Film(manifest.recipe, len(ids)) if manifest.recipe.render else None

    def batches() -> Iterator[Batch]:
        calls = ((ids[part], part.start, size, len(ids), film) for part in parts)
        for part, (batch, looks) in zip(parts, workers.map(_build_batch, calls), strict=True):
            yield batch
            if film:
                yield from pixel_batches(film, looks, part.start, workers, progress)
            else:
                progress(part.stop - part.start)

    write_shard(folder, manifest, index, batches())


def _build_batch(
    simulator: Simulator, ids: Indices, first: int, size: int, shard_groups: int, film: Film | None
) -> tuple[Batch, Arrays]:
    """The groups without their pixels, and the arrays to draw those from."""
    arrays, looks = simulate_groups(simulator, ids), {}
    if film:
        looks = {path: arrays[path] for path in drawn_from(simulator.experiment)}
        arrays |= film.calibration(simulator.experiment, looks)
    return pack(arrays, first, size, shard_groups), looks


def _power_of_two(limit: int) -> int:
    return 1 << (max(limit, 1).bit_length() - 1)
