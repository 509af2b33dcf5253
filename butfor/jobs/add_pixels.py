"""Adds pixels to a dataset.

Each shard is replaced by a complete copy that has them, and the manifest lists them only once all shards do. So the
dataset can be read throughout, and ends up as `generate --render` would have written it.
"""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from tqdm import tqdm

from butfor.datasets.pixels.encoder import Film
from butfor.datasets.pixels.paths import is_pixel_path
from butfor.datasets.reader import load
from butfor.datasets.storage.checksums import is_sealed
from butfor.datasets.storage.deleting import tidy
from butfor.datasets.storage.manifest import Manifest, read_manifest, write_manifest
from butfor.datasets.storage.shards import DESCRIPTION, Shard, ShardError
from butfor.datasets.storage.writer import Batch, pack, write_shard
from butfor.datasets.summary import Summary, summarise
from butfor.errors import InputError, RunError
from butfor.jobs.building.pixel_tasks import drawn_from, pixel_batches
from butfor.jobs.building.shard import batch_size
from butfor.jobs.building.workers import Workers, worker_count
from butfor.model.recipe import make_recipe, read_channels
from butfor.sim.simulator import slices


def add_pixels(
    folder: str | os.PathLike[str],
    render: str | Sequence[str] = "rgb",
    resolution: int | str | Sequence[int] | None = None,
    *,
    workers: int | None = None,
    overwrite: bool = False,
    progress: bool = True,
) -> Summary:
    """Store these channels for every frame of a finished dataset, or finish doing so.

    They join the channels that it has, at the same resolution. With `overwrite`, they replace them.
    """
    count = worker_count(workers)
    dataset = load(folder)
    folder, current = dataset.folder, dataset.manifest
    if not (channels := read_channels(render)):
        raise InputError("no channel is named; give some of rgb,depth,mask,flow")
    channels += () if overwrite else current.recipe.render
    wanted = _with_pixels(current, channels, current.recipe.resolution if resolution is None else resolution)
    if wanted.recipe != current.recipe:
        if not os.access(folder, os.W_OK):
            raise InputError(f"there is no permission to write in {folder}; copy it, or draw frames on demand")
        if not wanted.recipe.has_pixels_of(current.recipe):
            if not overwrite:
                raise InputError(f"{folder} has {current.recipe.pixels_text}; add --overwrite to replace them")
            write_manifest(folder, current := _with_pixels(current, (), None), dataset.scene)
        # Nothing is simulated, so the dataset's own engine need not be installed.
        with (
            Workers(replace(dataset.experiment, engine="mujoco"), count) as pool,
            tqdm(total=len(dataset), unit=" groups", disable=not progress, leave=False, delay=0.5) as bar,
        ):
            for index in range(current.shards):
                _redraw(folder, current, wanted, index, pool, bar.update)
        summary = summarise(folder, wanted, range(wanted.shards))
        _require_unchanged(folder, current, wanted)
        write_manifest(folder, wanted, dataset.scene)
        tidy(folder, range(wanted.shards))
        return summary
    return summarise(folder, current, range(current.shards))


def _with_pixels(manifest: Manifest, channels: Sequence[str], resolution: object) -> Manifest:
    recipe = make_recipe({**dict(manifest.recipe), "render": channels, "resolution": resolution})
    return Manifest(**{**{name: getattr(manifest, name) for name in Manifest.model_fields}, "recipe": recipe})


def _redraw(
    folder: Path, current: Manifest, wanted: Manifest, index: int, workers: Workers, progress: Callable[[int], object]
) -> None:
    experiment, groups = workers.experiment, len(current.group_ids(index))
    film, size, paths = Film(wanted.recipe, groups), batch_size(experiment, groups, 1), drawn_from(experiment)

    def batches() -> Iterator[Batch]:
        for part in slices(groups, size):
            arrays = {path: shard.read(path, part.start, part.stop) for path in paths}
            yield pack(film.calibration(experiment, arrays), part.start, size, groups)
            yield from pixel_batches(film, arrays, part.start, workers, progress)
        _require_unchanged(folder, current, wanted)

    with Shard(folder, current, index) as shard:
        with shard.guard():
            description = shard.dataset(DESCRIPTION)[:].tobytes()
        if description == wanted.shard_description:
            progress(groups)
        elif not is_sealed(shard.path):
            raise ShardError(shard.path, "has changed since it was written")
        else:
            kept = [shard.dataset(path) for path in shard.paths if not is_pixel_path(path)]
            write_shard(folder, wanted, index, batches(), kept)


def _require_unchanged(folder: Path, current: Manifest, wanted: Manifest) -> None:
    now = read_manifest(folder)
    if now.fingerprint != current.fingerprint or now.recipe not in (current.recipe, wanted.recipe):
        raise RunError(f"another command changed {folder} while it was being drawn; when that ends, run this again")
