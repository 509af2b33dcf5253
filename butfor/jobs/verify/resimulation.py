"""Simulates stored groups again, and compares."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from butfor.arrays import Indices
from butfor.datasets.storage.manifest import Manifest, experiment_of
from butfor.datasets.storage.shards import Shard, is_event_column
from butfor.errors import InputError
from butfor.jobs.building.shard import batch_size
from butfor.jobs.building.workers import Workers
from butfor.jobs.planning.physics_version import require_same_physics
from butfor.jobs.planning.request import SceneSource, make_request
from butfor.model.experiment import Experiment
from butfor.model.scene import Scene
from butfor.scenes import scene_names
from butfor.sim.groups import simulate_groups
from butfor.sim.simulator import slices


def runnable_experiment(folder: Path, manifest: Manifest, source: SceneSource | None) -> Experiment:
    """The stored experiment. Functions that its scene calls come from `source`, never from a path that it stores."""
    require_same_physics(folder, manifest)
    scene = manifest.read_scene(folder)
    called = {node.name for each in scene.equations for node in each.equation if node.op == "call"}
    if called:
        if source is None and manifest.recipe.scene not in scene_names():
            raise InputError(
                f"scene {scene.name!r} calls the Python function {min(called)}, which a dataset does not store; "
                "if you trust the scene's file, name it with --scene FILE.py"
            )
        options = {} if isinstance(source, Scene) else manifest.recipe.set
        functions = make_request(source or manifest.recipe.scene, {"set": options, "do": ()}).experiment.scene.functions
        if lacking := called - functions.keys():
            raise InputError(f"the scene that was named does not call {min(lacking)}; name the dataset's own")
        scene = replace(scene, functions=functions)
    return experiment_of(manifest.recipe, scene)


def mismatches(
    folder: Path,
    manifest: Manifest,
    places: Indices,
    workers: Workers,
    compared: Callable[[str], bool] = lambda _: True,
    progress: Callable[[int], object] = lambda _: None,
) -> Iterator[tuple[int, str]]:
    """The groups at these ascending `places` in a dataset that do not come out as stored, each with an array's path."""
    size = batch_size(workers.experiment, len(places), workers.count)
    batches = [places[part] for part in slices(len(places), size)]
    calls = ((manifest.selection.ids[batch] if manifest.selection else batch,) for batch in batches)
    for batch, arrays in zip(batches, workers.map(simulate_groups, calls), strict=True):
        indices, rows = np.divmod(batch, manifest.shard_size)
        events = np.append(0, np.cumsum(arrays.get("contacts/count", [])).astype(int))
        for index in np.unique(indices):
            with Shard(folder, manifest, int(index)) as shard:
                own = np.flatnonzero(indices == index)
                for run in np.split(own, np.flatnonzero(np.diff(rows[own]) > 1) + 1):
                    for path in filter(compared, arrays):
                        stored = shard.read(path, rows[run[0]], rows[run[-1]] + 1)
                        if (wrong := _first_difference(stored, arrays[path], path, run, events)) is not None:
                            yield int(batch[wrong]), path
                            break
        progress(len(batch))


def _first_difference(stored: NDArray[Any], new: NDArray[Any], path: str, run: Indices, events: Indices) -> int | None:
    """The first of the consecutive groups `run` of a batch whose `new` rows are not the `stored` ones."""
    ends = (events[run[0] : run[-1] + 2] if is_event_column(path) else np.append(run, run[-1] + 1)).tolist()
    if np.array_equal(stored, new[ends[0] : ends[-1]], equal_nan=True):
        return None
    for group, (start, stop) in zip(run, pairwise(ends), strict=True):
        if not np.array_equal(stored[start - ends[0] : stop - ends[0]], new[start:stop], equal_nan=True):
            return int(group)
    return int(run[-1])
