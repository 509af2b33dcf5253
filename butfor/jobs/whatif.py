"""Asks a new counterfactual question about stored episodes."""

import os
import re
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike
from tqdm import tqdm

from butfor.arrays import Indices
from butfor.datasets.reader import load
from butfor.datasets.storage.manifest import Manifest, Selection, experiment_of
from butfor.datasets.storage.shards import survey
from butfor.datasets.summary import Summary
from butfor.errors import InputError, RunError
from butfor.jobs.building.parts import read_part
from butfor.jobs.building.workers import Workers, worker_count
from butfor.jobs.generate import complete
from butfor.jobs.planning.plan import plan
from butfor.jobs.planning.probe import differences
from butfor.jobs.planning.request import SceneSource, require_small_groups
from butfor.jobs.verify.resimulation import mismatches, runnable_experiment
from butfor.model.experiment import Experiment
from butfor.model.recipe import make_recipe


def whatif(
    folder: str | os.PathLike[str],
    output: str | os.PathLike[str],
    *,
    do: str | Sequence[str],
    groups: str | ArrayLike | None = None,
    repeats: int | None = None,
    scene: SceneSource | None = None,
    shard_size: int | None = None,
    workers: int | None = None,
    part: str | tuple[int, int] | None = None,
    overwrite: bool = False,
    progress: bool = True,
) -> Summary:
    """Write a dataset into `output` that has the episodes of the one in `folder`, under the arms `do`.

    `groups` chooses some by their places in it: numbers, a mask, or text such as "3,10-19". They keep their order and
    their `group_id`. `scene` is needed only if the stored scene calls Python functions. Raises `RunError`, before
    writing, if the noise or the observational rollout of any chosen group does not come out as stored.
    """
    with closing(load(folder)) as dataset:
        folder, source, output = dataset.folder, dataset.manifest, Path(output).expanduser()
    if output.exists() and output.samefile(folder):
        raise InputError(f"the answer cannot go into {folder} itself; give another folder with -o")
    if not do:
        raise InputError("no arm is given; ask the question with --do, as in --do 'crate.mass=4@1.0'")
    share = read_part(part, overwrite)
    count = worker_count(workers)
    stored = runnable_experiment(folder, source, scene)
    places = np.arange(source.groups) if groups is None else read_groups(groups, source.groups)
    given = {"do": do, "groups": len(places), "shard_size": shard_size}
    recipe = make_recipe(dict(source.recipe) | given | ({} if repeats is None else {"repeats": repeats}))
    experiment = experiment_of(recipe, stored.scene)
    require_small_groups(experiment)

    def check(manifest: Manifest) -> None:
        shards = share.shards(manifest.shards)
        done = [] if overwrite else survey(output, manifest, shards).finished
        wanted = np.isin(np.arange(len(places)) // manifest.shard_size, list(set(shards) - set(done)))
        _require_factual(folder, source, stored, places[wanted], count, progress)

    with Workers(experiment, count) as pool:
        manifest = plan(output, recipe, pool, overwrite, progress, share, _selection(source, places), check)
        return complete(output, manifest, pool, share, progress)


def read_groups(given: str | ArrayLike, count: int) -> Indices:
    """Ascending places in a dataset of `count` groups."""
    chosen = np.zeros(count, bool)
    beyond = f"the dataset's groups are 0 to {count - 1}"
    if isinstance(given, str):
        for piece in given.split(","):
            match = re.fullmatch(r"\s*([0-9]{1,18})(?:-([0-9]{1,18}))?\s*", piece)
            if not match or not int(match[1]) <= int(match[2] or match[1]) < count:
                raise InputError(f"groups {piece[:50]!r} cannot be chosen; write them as in 3,10-19, and {beyond}")
            chosen[int(match[1]) : int(match[2] or match[1]) + 1] = True
    elif (array := np.atleast_1d(given)).dtype == bool and array.shape == chosen.shape:
        chosen = array
    elif array.size:
        if array.dtype.kind not in "iu" or array.ndim > 1 or array.min() < 0 or array.max() >= count:
            raise InputError(f"groups must be whole numbers, or a mask with a value for each group; {beyond}")
        chosen[array] = True
    if not chosen.any():
        raise InputError("no group is chosen; choose at least one")
    return np.flatnonzero(chosen)


def _selection(source: Manifest, places: Indices) -> Selection | None:
    if len(places) == source.groups:
        return source.selection
    ids = source.selection.ids[places] if source.selection else places
    kept = np.zeros(ids[-1] + 1, bool)
    kept[ids] = True
    return Selection.of(kept, chosen=True)


def _require_factual(
    folder: Path, source: Manifest, stored: Experiment, places: Indices, workers: int, progress: bool
) -> None:
    if not len(places):
        return
    factual = replace(stored, arms=(), repeats=0, contacts=False)
    with (
        Workers(factual, workers) as pool,
        tqdm(total=len(places), desc="checking", unit=" groups", disable=not progress, leave=False, delay=0.5) as bar,
    ):
        for place, path in mismatches(folder, source, places, pool, _is_factual, bar.update):
            raise RunError(
                f"group {place} of {folder} does not reproduce here ({path} differs), so no answer would be its twin "
                f"and nothing is written: {differences(factual, source)}; run where the dataset was generated, "
                f"or check it with: butfor verify {folder}"
            )


def _is_factual(path: str) -> bool:
    return path.startswith(("observational/", "noise/"))
