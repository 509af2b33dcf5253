"""Adds pixels to a dataset.

Each shard is replaced by a complete copy that has them, and the manifest lists them only once all shards do. So the
dataset can be read throughout, and ends up as `generate --render` would have written it. Where pixels are to be
replaced, the copies wait in a hidden folder until all are drawn.
"""

import os
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from butfor.arrays import slices
from butfor.datasets.pixels.encoder import PixelEncoder
from butfor.datasets.pixels.paths import is_pixel_path
from butfor.datasets.reader import load
from butfor.datasets.storage.checksums import matches_checksum
from butfor.datasets.storage.deleting import tidy
from butfor.datasets.storage.folder import REDRAWN, reporting_faults, shard_path
from butfor.datasets.storage.manifest import Manifest, read_manifest, write_manifest
from butfor.datasets.storage.shards import Shard, ShardError, survey
from butfor.datasets.storage.writer import PackedArrays, pack, write_shard
from butfor.datasets.summary import Summary, summarise
from butfor.errors import InputError, RunError
from butfor.jobs.building.pixel_tasks import pixel_batches, renderer_input_paths
from butfor.jobs.building.progress import Advance, progress_bar
from butfor.jobs.building.shard import batch_size
from butfor.jobs.building.workers import Workers, worker_count
from butfor.model.engines import DEFAULT_ENGINE
from butfor.model.recipe import DEFAULT_RESOLUTION, read_channels, read_resolution


def add_pixels(
    folder: str | os.PathLike[str],
    render: str | Sequence[str] = "rgb",
    resolution: int | str | Sequence[int] | None = None,
    *,
    workers: int | None = None,
    overwrite: bool = False,
    progress: bool = True,
) -> Summary:
    """Store pixels for every frame of a finished dataset, or finish doing so. Nothing is simulated.

    Args:
        folder: The dataset.
        render: Any of the channels rgb, depth, mask and flow. They join those that the dataset has.
        resolution: Their size, as in 128, "256x192" or (256, 192). By default it is the stored one, or 128.
        workers: How many CPUs to use. By default it is all that are allowed.
        overwrite: Replace the pixels that the dataset has. Only so can it lose a channel, or change its resolution.
        progress: Show a progress bar.

    Returns:
        The summary of the dataset.

    Raises:
        InputError: If an argument or the folder cannot be used. Nothing is written.
        RunError: If the dataset is unfinished or damaged, or another command changes it meanwhile.
    """
    workers = worker_count(workers)
    dataset = load(folder)
    folder = dataset.folder
    current = dataset.manifest
    shards = range(current.shards)
    wanted = _wanted_manifest(current, render, resolution, overwrite=overwrite)
    if wanted.recipe == current.recipe:
        return summarise(folder, current, shards)

    if not os.access(folder, os.W_OK):
        raise InputError(f"there is no permission to write in {folder}; copy it, or draw frames on demand")
    loses_pixels = not wanted.recipe.has_pixels_of(current.recipe)
    if loses_pixels and not overwrite:
        raise InputError(f"{folder} has {current.recipe.pixels_text}; add --overwrite to replace them")

    waiting = folder / REDRAWN
    redrawing = _Redrawing(folder, current, wanted, target=waiting if loses_pixels else folder)
    with reporting_faults(redrawing.target):
        redrawing.target.mkdir(exist_ok=True)
    # Nothing is simulated, so the dataset's own engine need not be installed.
    experiment = replace(dataset.experiment, engine=DEFAULT_ENGINE)
    try:
        with Workers(experiment, workers) as pool, progress_bar(len(dataset), shown=progress) as bar:
            for index in shards:
                redrawing.copy_shard(index, pool, bar.update)
        redrawing.require_undisturbed()
    except (InputError, RunError):
        shutil.rmtree(waiting, ignore_errors=True)
        raise
    if loses_pixels:
        # The manifest must stop listing the old pixels before the first shard loses them.
        write_manifest(folder, current.with_settings(render=(), resolution=None), dataset.scene)
        for index in shards:
            shard_path(waiting, index).replace(shard_path(folder, index))
    # This opens every shard as the new manifest describes it, so it also checks that each has the pixels.
    summary = summarise(folder, wanted, shards)
    write_manifest(folder, wanted, dataset.scene)
    tidy(folder, shards)
    shutil.rmtree(waiting, ignore_errors=True)
    return summary


def _wanted_manifest(
    current: Manifest, render: str | Sequence[str], resolution: int | str | Sequence[int] | None, *, overwrite: bool
) -> Manifest:
    channels = read_channels(render)
    if not channels:
        raise InputError("no channel is named; give some of rgb,depth,mask,flow")
    if not overwrite:
        channels = read_channels(channels + current.recipe.render)
    if resolution is None:
        return current.with_settings(render=channels, resolution=current.recipe.resolution or DEFAULT_RESOLUTION)
    return current.with_settings(render=channels, resolution=read_resolution(resolution))


@dataclass(frozen=True)
class _Redrawing:
    """Copies a folder's shards, which its `current` manifest describes, to `target` as the `wanted` one does."""

    folder: Path
    current: Manifest
    wanted: Manifest
    target: Path

    def copy_shard(self, index: int, workers: Workers, advance: Advance) -> None:
        """Write a copy of a shard with the wanted pixels, unless an earlier run has."""
        with Shard(self.folder, self.current, index) as shard:
            if self._is_copied(index):
                advance(shard.groups)
                return
            # The copy gets a checksum of its own, which would hide any damage for good.
            if not matches_checksum(shard.path):
                raise ShardError(shard.path, "has changed since it was written")
            copied = [shard.dataset(path) for path in shard.paths if not is_pixel_path(path)]
            pixels = self._pixels(shard, self.current.groups_in([index]), workers, advance)
            write_shard(self.target, self.wanted, index, pixels, copied=copied)

    def require_undisturbed(self) -> None:
        now = read_manifest(self.folder)
        if now.fingerprint != self.current.fingerprint or now.recipe not in (self.current.recipe, self.wanted.recipe):
            raise RunError(
                f"another command changed {self.folder} while it was being drawn; when that ends, run this again"
            )

    def _is_copied(self, index: int) -> bool:
        if not survey(self.target, self.wanted, [index]).finished:
            return False
        with Shard(self.target, self.wanted, index) as copy:
            return copy.description() == self.wanted.shard_description

    def _pixels(self, shard: Shard, groups: int, workers: Workers, advance: Advance) -> Iterator[PackedArrays]:
        """The calibration and the channels of a shard's groups, a batch at a time."""
        experiment = workers.experiment
        encoder = PixelEncoder(self.wanted.recipe, groups)
        size = batch_size(experiment, groups=groups, workers=1)
        paths = renderer_input_paths(experiment)
        for rows in slices(groups, size):
            inputs = {path: shard.read(path, rows.start, rows.stop) for path in paths}
            yield pack(encoder.calibration(experiment, inputs), first=rows.start, batch_size=size, shard_groups=groups)
            yield from pixel_batches(encoder, inputs, rows.start, workers, advance)
        # This is the last moment before the copy takes the shard's name.
        self.require_undisturbed()
