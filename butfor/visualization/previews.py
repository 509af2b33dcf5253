"""`preview`: a video of one group's twins, from a dataset or straight from a scene."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from butfor.datasets.pixels.video import require_video_path, write_video
from butfor.datasets.reader import Dataset, load
from butfor.datasets.storage.folder import MANIFEST
from butfor.datasets.view import StorageLayout, StoredGroups
from butfor.errors import InputError
from butfor.jobs.building.workers import Workers
from butfor.jobs.planning.plan import fresh_manifest
from butfor.jobs.planning.request import SceneSource, make_request
from butfor.jobs.planning.selection import select
from butfor.model.experiment import Resample
from butfor.model.limits import LIMITS
from butfor.model.recipe import Resolution, read_resolution
from butfor.scenes import scene_names
from butfor.sim.groups import simulate_groups
from butfor.visualization.file_names import default_path
from butfor.visualization.twins import Twins


@dataclass(frozen=True)
class Preview:
    """What `preview` wrote.

    Attributes:
        path: The video.
        arms: The text of every arm.
        arm: The index of the one that it shows, or None if there are no arms.
    """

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
    do: str | Sequence[str] | None = None,
    set: Mapping[str, object] | None = None,
    seed: int | None = None,
    repeats: int | None = None,
    resample: Resample | None = None,
    where: str | None = None,
    engine: str | None = None,
) -> Preview:
    """Write a video of one group's observational, counterfactual and interventional rollouts, side by side.

    The arguments from `do` on are as for `generate`, and a dataset takes none of them.

    Args:
        source: A dataset or its folder, whose stored state is drawn, or a scene or recipe to simulate on the spot.
        output: A file whose name ends in .gif or .mp4. The default is SCENE.gif.
        group: The group's place in the dataset, or the place that it would have.
        arm: The index of the arm to show. The default is the first that moves something.
        resolution: Of each rollout: a side in pixels, "WIDTHxHEIGHT", or (width, height).
        camera: A camera's name. The default is the scene's first.
        do: The arms.
        set: The scene's options, and `duration`, `fps` and `substeps`.
        seed: The seed of the noise.
        repeats: With 0, no interventional rollout is shown.
        resample: What a repeat draws again: "future" or "all".
        where: A filter on the observational rollout.
        engine: The physics engine.

    Returns:
        The video's path, the arms, and which of them it shows.
    """
    size = read_resolution(resolution)
    if output is not None:
        require_video_path(Path(output))
    twins = twins_of(
        source, group, do=do, set=set, seed=seed, repeats=repeats, resample=resample, where=where, engine=engine
    )
    arms = tuple(each.text for each in twins.experiment.arms)
    if arm is None:
        arm = twins.default_arm()
    elif not 0 <= arm < len(arms):
        raise InputError(f"no arm {arm}; there are {len(arms)}, numbered from 0")
    path = Path(output).expanduser() if output else default_path(twins.experiment.scene, ".gif")
    video, fps = twins.video(arm, size, camera)
    write_video(path, video, fps)
    return Preview(path, arms, arm)


def twins_of(source: SceneSource | Dataset, group: int = 0, **settings: object) -> Twins:
    """A dataset's group, or the group that a scene would have at that place under a recipe's `settings`."""
    if isinstance(source, str | os.PathLike) and _names_folder(source):
        source = load(source, partial=True)
    if isinstance(source, Dataset):
        return Twins(_stored_group(source, group, settings))
    return Twins(_simulated_group(source, group, settings))


def _names_folder(source: str | os.PathLike[str]) -> bool:
    """Whether a source means a folder. A built-in scene's name does only if that folder is a dataset."""
    path = Path(source).expanduser()
    return (path / MANIFEST).exists() if source in scene_names() else path.is_dir()


def _stored_group(dataset: Dataset, place: int, settings: Mapping[str, object]) -> StoredGroups:
    for key, value in settings.items():
        if value is not None:
            raise InputError(f"{dataset.folder} is a dataset, so its {key!r} is settled; preview its scene instead")
    if not 0 <= place < len(dataset):
        raise InputError(f"no group {place} in {dataset.folder}, which has {len(dataset):,}, numbered from 0")
    return StoredGroups.of_dataset(dataset, place, place + 1)


def _simulated_group(source: SceneSource, place: int, settings: Mapping[str, object]) -> StoredGroups:
    request = make_request(source, settings)
    if not 0 <= place < LIMITS.groups:
        raise InputError(f"no group {place}; groups are numbered from 0")
    with Workers(request.experiment, 1) as workers:
        group_id = place
        if request.recipe.where:
            manifest = fresh_manifest(request.recipe.model_copy(update={"groups": place + 1}), workers)
            selection = select(workers, manifest, progress=False)
            assert selection
            group_id = int(selection.ids[place])
        arrays = workers.run(simulate_groups, np.array([group_id]))
    return StoredGroups.of_arrays(StorageLayout.of_experiment(request.experiment), arrays)
