"""A video of one group's twins, from a dataset or straight from a scene."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from butfor.datasets.pixels.on_demand import Resolution
from butfor.datasets.pixels.video import require_video_path, write_video
from butfor.datasets.reader import Dataset, load
from butfor.datasets.storage.folder import MANIFEST
from butfor.errors import InputError
from butfor.jobs.building.workers import Workers
from butfor.jobs.planning.plan import fresh_manifest
from butfor.jobs.planning.request import SceneSource, make_request
from butfor.jobs.planning.selection import select
from butfor.model.limits import LIMITS
from butfor.model.recipe import read_resolution
from butfor.scenes import scene_names
from butfor.sim.groups import simulate_groups
from butfor.visualization.twins import Twins, file_name


@dataclass(frozen=True)
class Preview:
    """The video that was written, and which of the `arms` it shows."""

    path: Path
    arms: tuple[str, ...]
    arm: int | None


def preview(
    source: SceneSource | Dataset,
    output: str | os.PathLike[str] | None = None,
    *,
    group: int = 0,
    arm: int | None = None,
    resolution: Resolution = (320, 240),
    camera: str | None = None,
    **settings: Any,
) -> Preview:
    """Write a GIF or an MP4 of one arm's rollouts, side by side; by default SCENE.gif, and the first arm that tells.

    `source` is a dataset or its folder, or else anything that `generate` takes, and then `settings` are a recipe's
    keys. `resolution` is that of each rollout.
    """
    size = read_resolution(resolution)
    if output is not None:
        require_video_path(Path(output))
    twins = twins_of(source, group, **settings)
    scene, arms = twins.experiment.scene, tuple(each.text for each in twins.experiment.arms)
    if arm is not None and not 0 <= arm < len(arms):
        raise InputError(f"no arm {arm}; there are {len(arms)}, numbered from 0")
    arm = twins.telling_arm() if arm is None else arm
    path = Path(output).expanduser() if output else file_name(scene, ".gif")
    write_video(path, *twins.video(arm, size, camera))
    return Preview(path, arms, arm)


def twins_of(source: SceneSource | Dataset, group: int = 0, **settings: Any) -> Twins:
    """A dataset's group, or the group that a scene would have at that index."""
    if isinstance(source, str | os.PathLike) and _is_folder(source):
        source = load(source, partial=True)
    if isinstance(source, Dataset):
        if given := [key for key, value in settings.items() if value is not None]:
            raise InputError(f"{source.folder} is a dataset, so its {given[0]!r} is settled; preview its scene instead")
        if not 0 <= group < len(source):
            raise InputError(f"no group {group} in {source.folder}, which has {len(source):,}, numbered from 0")
        return Twins(source.experiment, source[group].__getitem__)
    request = make_request(source, settings)
    if not 0 <= group < LIMITS.groups:
        raise InputError(f"no group {group}; groups are numbered from 0")
    with Workers(request.experiment, 1) as workers:
        if request.recipe.where:
            manifest = fresh_manifest(request.recipe.model_copy(update={"groups": group + 1}), workers)
            selection = select(workers, manifest, progress=False)
            assert selection
            group = int(selection.ids[group])
        arrays = workers.run(simulate_groups, np.array([group]))
    return Twins(request.experiment, lambda path: arrays[path][0])


def _is_folder(source: str | os.PathLike[str]) -> bool:
    """A built-in scene's name means a folder only if that is a dataset."""
    path = Path(source).expanduser()
    return (path / MANIFEST).exists() if source in scene_names() else path.is_dir()
