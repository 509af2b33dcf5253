"""The one function from a manifest and a shard's index to a finished shard. Every way of running calls it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from butfor.arrays import Arrays, Indices, slices
from butfor.datasets.pixels.encoder import PixelEncoder
from butfor.datasets.storage.chunks import power_of_two_within
from butfor.datasets.storage.manifest import Manifest
from butfor.datasets.storage.writer import PackedArrays, pack, write_shard
from butfor.jobs.building.pixel_tasks import pixel_batches, renderer_input_paths
from butfor.jobs.building.progress import Advance, ignore_progress
from butfor.jobs.building.workers import Workers
from butfor.model.experiment import Experiment
from butfor.model.recipe import Recipe
from butfor.sim.engines import engine_type
from butfor.sim.groups import simulate_groups
from butfor.sim.simulator import Simulator

SHARD_BYTES = 2**28
"""The most that a shard of the default size holds before compression, with its pixels counted as compressed."""

SHARD_GROUPS = 2**14
"""The most groups in a shard of the default size."""

PIXEL_COMPRESSION = 16
"""A guess. The built-in scenes' pixels shrink more than this, and those of a moving camera less."""

BATCH_ROLLOUTS = 2048
BATCH_BYTES = 2**26
FEW_ROLLOUTS = 512
"""In a smaller batch Python costs more than physics, so large groups may take up to a shard's bytes to fill one."""

_PAIR_BYTES = 16
"""The memory that a rollout needs for each pair of bodies that can touch."""

_ROLLOUTS_PER_WORLD = 8
"""The most rollouts in a batch for each world of the engine's capacity. Twins share worlds for much of their time."""

_BATCHES_PER_WORKER = 3
"""A small job is cut so that each worker gets this many batches, and none is left to work alone for long."""

_LEAST_BATCH_DIVISOR = 128
"""Yet a batch is not cut to fewer groups than the most rollouts in one, divided by this."""


@dataclass(frozen=True)
class _ShardLayout:
    """What a worker must know of a shard to pack a batch for it. `encoder` is None without pixels."""

    groups: int
    batch_size: int
    encoder: PixelEncoder | None


def group_bytes(experiment: Experiment) -> int:
    """About how much a group's arrays take before compression, without pixels."""
    return experiment.rollouts * experiment.rollout_bytes


def pixel_bytes(experiment: Experiment, recipe: Recipe) -> int:
    """How much a group's pixels take before compression."""
    return experiment.rollouts * experiment.scene.frames * len(experiment.scene.cameras) * recipe.frame_bytes


def default_shard_size(experiment: Experiment, recipe: Recipe | None = None) -> int:
    """The groups in a shard where the recipe does not say: a power of two, of up to `SHARD_BYTES`."""
    pixels = pixel_bytes(experiment, recipe) // PIXEL_COMPRESSION if recipe else 0
    fitting = SHARD_BYTES // (group_bytes(experiment) + pixels)
    return power_of_two_within(min(fitting, SHARD_GROUPS))


def batch_size(experiment: Experiment, *, groups: int, workers: int) -> int:
    """How many of a job's `groups` to simulate at once, as a power of two.

    It is many, to spread the cost of Python, yet few enough to fit in memory and to give every worker some.
    """
    most_rollouts = min(BATCH_ROLLOUTS, _ROLLOUTS_PER_WORLD * engine_type(experiment.engine).capacity)
    by_rollouts = most_rollouts // experiment.rollouts

    group_memory = group_bytes(experiment) + _PAIR_BYTES * experiment.rollouts * experiment.scene.world.pair_count
    worth_more_memory = min(SHARD_BYTES // group_memory, FEW_ROLLOUTS // experiment.rollouts)
    by_memory = max(BATCH_BYTES // group_memory, worth_more_memory)

    fair_share = groups if workers == 1 else groups // (_BATCHES_PER_WORKER * workers)
    by_sharing = max(fair_share, most_rollouts // _LEAST_BATCH_DIVISOR)

    return power_of_two_within(min(by_rollouts, by_memory, by_sharing))


def build_shard(
    folder: Path,
    manifest: Manifest,
    index: int,
    workers: Workers,
    advance: Advance = ignore_progress,
    *,
    confirm: Callable[[], None] = lambda: None,
) -> None:
    """Simulate a shard's groups on the workers, and write its file, in place of any that is there.

    `confirm` is called once the groups are simulated. If it raises, the folder stays as it was.
    """
    ids = manifest.group_ids(index)
    layout = _ShardLayout(
        groups=len(ids),
        batch_size=batch_size(workers.experiment, groups=manifest.groups, workers=workers.count),
        encoder=PixelEncoder(manifest.recipe, len(ids)) if manifest.recipe.render else None,
    )

    def confirmed_batches() -> Iterator[PackedArrays]:
        yield from _batches(ids, layout, workers, advance)
        confirm()

    write_shard(folder, manifest, index, confirmed_batches())


def _batches(ids: Indices, layout: _ShardLayout, workers: Workers, advance: Advance) -> Iterator[PackedArrays]:
    """A shard's contents in order: each batch of groups, and then that batch's pixels."""
    batch_rows = slices(len(ids), layout.batch_size)
    calls = ((ids[rows], rows.start, layout) for rows in batch_rows)
    for rows, (packed, renderer_inputs) in zip(batch_rows, workers.map(_build_batch, calls), strict=True):
        yield packed
        if layout.encoder:
            yield from pixel_batches(layout.encoder, renderer_inputs, rows.start, workers, advance)
        else:
            advance(rows.stop - rows.start)


def _build_batch(simulator: Simulator, ids: Indices, first: int, layout: _ShardLayout) -> tuple[PackedArrays, Arrays]:
    """The groups from row `first` of a shard without their pixels, and the arrays to draw those from."""
    arrays = simulate_groups(simulator, ids)
    renderer_inputs = {}
    if layout.encoder:
        renderer_inputs = {path: arrays[path] for path in renderer_input_paths(simulator.experiment)}
        arrays |= layout.encoder.calibration(simulator.experiment, renderer_inputs)
    packed = pack(arrays, first=first, batch_size=layout.batch_size, shard_groups=layout.groups)
    return packed, renderer_inputs
