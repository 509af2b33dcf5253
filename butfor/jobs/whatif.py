"""Asks a new counterfactual question about stored episodes."""

import os
import re
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from butfor.arrays import Flags, Indices
from butfor.datasets.reader import load
from butfor.datasets.storage.manifest import Manifest, Selection
from butfor.datasets.storage.overwriting import undoing_failed_overwrite
from butfor.datasets.storage.shards import survey
from butfor.datasets.summary import Summary
from butfor.errors import InputError, RunError
from butfor.jobs.building.parts import read_part
from butfor.jobs.building.progress import progress_bar
from butfor.jobs.building.resimulation import mismatches
from butfor.jobs.building.workers import Workers, worker_count
from butfor.jobs.generate import complete
from butfor.jobs.planning.plan import plan
from butfor.jobs.planning.probe import why_not_reproduced
from butfor.jobs.planning.replay import require_same_mechanism
from butfor.jobs.planning.request import SceneSource, experiment_to_run
from butfor.jobs.planning.stored_experiment import runnable_experiment
from butfor.model.experiment import Experiment
from butfor.model.recipe import make_recipe

_GROUP_RANGE = re.compile(r"\s*(?P<first>[0-9]{1,18})(?:-(?P<last>[0-9]{1,18}))?\s*")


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
    """Write a dataset that has the episodes of a stored one under other arms.

    Args:
        folder: The stored dataset.
        output: The folder of the new one.
        do: One new arm or several, such as "crate.mass=4@1.0".
        groups: The groups to ask about, by their places in the stored dataset: numbers, a mask, or text such as
            "3,10-19". They keep their order and their `group_id`. By default it is all of them.
        repeats: How many interventional rollouts each arm has. By default it is as in the stored dataset.
        scene: The scene's file or function. It is needed only if the stored scene calls Python functions.
        shard_size: The groups in one file. By default they take about 256 MB before compression.
        workers: How many CPUs to use. By default it is all that are allowed.
        part: "I/N" or (I, N), to build only shards I, I + N, I + 2N and so on, with I from 0.
        overwrite: Replace the dataset that `output` holds.
        progress: Show progress bars.

    Returns:
        The summary of the new dataset, or of this part's shards.

    Raises:
        InputError: If an argument cannot be used, or the stored dataset has another physics version.
        RunError: If the noise or the observational rollout of a chosen group does not come out as stored, in which
            case nothing is written, or if the work fails as `generate` can.
    """
    with closing(load(folder)) as dataset:
        source_folder = dataset.folder
        source = dataset.manifest
    output = Path(output).expanduser()
    if output.exists() and output.samefile(source_folder):
        raise InputError(f"the answer cannot go into {source_folder} itself; give another folder with -o")
    if not do:
        raise InputError("no arm is given; ask the question with --do, as in --do 'crate.mass=4@1.0'")
    job_part = read_part(part, overwrite=overwrite)
    workers = worker_count(workers)
    stored = runnable_experiment(source_folder, source, scene)

    places = np.arange(source.groups) if groups is None else read_groups(groups, source.groups)
    changes = {"do": do, "groups": len(places), "shard_size": shard_size}
    if repeats is not None:
        changes["repeats"] = repeats
    recipe = make_recipe(dict(source.recipe) | changes)
    experiment = experiment_to_run(recipe, stored.scene)
    if stored.scene.functions:
        # An edit may act only under an arm, where the observational rollouts would not show it.
        with Workers(stored, workers) as pool:
            require_same_mechanism(source_folder, source, pool)

    def require_true_twins(manifest: Manifest) -> None:
        """Check the episodes of the shards that this run is about to build."""
        shards = job_part.shards(manifest.shards)
        finished = [] if overwrite else survey(output, manifest, shards).finished
        shard_of_place = np.arange(len(places)) // manifest.shard_size
        to_build = np.isin(shard_of_place, shards) & ~np.isin(shard_of_place, finished)
        if to_build.any():
            _require_factual(source_folder, source, stored, places[to_build], workers=workers, progress=progress)

    with undoing_failed_overwrite(output, overwrite=overwrite), Workers(experiment, workers) as pool:
        manifest = plan(
            output,
            recipe,
            pool,
            overwrite=overwrite,
            progress=progress,
            part=job_part,
            selection=_selection(source, places),
            check=require_true_twins,
        )
        return complete(output, manifest, pool, part=job_part, progress=progress)


def read_groups(given: str | ArrayLike, count: int) -> Indices:
    """The ascending places that text, numbers or a mask choose in a dataset of `count` groups."""
    chosen = _mask_from_text(given, count) if isinstance(given, str) else _mask_from_array(given, count)
    if not chosen.any():
        raise InputError("no group is chosen; choose at least one")
    return np.flatnonzero(chosen)


def _mask_from_text(text: str, count: int) -> Flags:
    chosen = np.zeros(count, bool)
    for piece in text.split(","):
        match = _GROUP_RANGE.fullmatch(piece)
        span = range(int(match["first"]), int(match["last"] or match["first"]) + 1) if match else None
        if not span or span.stop > count:
            raise InputError(
                f"groups {piece[:50]!r} cannot be chosen; write them as in 3,10-19, "
                f"and the dataset's groups are 0 to {count - 1}"
            )
        chosen[span.start : span.stop] = True
    return chosen


def _mask_from_array(given: ArrayLike, count: int) -> Flags:
    array = np.atleast_1d(given)
    if array.dtype == bool and array.shape == (count,):
        return array
    chosen = np.zeros(count, bool)
    if array.size:
        is_list_of_integers = array.ndim == 1 and np.issubdtype(array.dtype, np.integer)
        if not is_list_of_integers or array.min() < 0 or array.max() >= count:
            raise InputError(
                "groups must be whole numbers, or a mask with a value for each group; "
                f"the dataset's groups are 0 to {count - 1}"
            )
        chosen[array] = True
    return chosen


def _selection(source: Manifest, places: Indices) -> Selection | None:
    """The new dataset's selection, which gives its groups the ids that they have in the source."""
    if len(places) == source.groups:
        return source.selection
    ids = source.ids_at(places)
    kept = np.zeros(ids[-1] + 1, bool)
    kept[ids] = True
    return Selection.of(kept, chosen=True)


def _require_factual(
    folder: Path, source: Manifest, stored: Experiment, places: Indices, *, workers: int, progress: bool
) -> None:
    """Raise `RunError` unless these groups' noise and observational rollouts come out here as they are stored."""
    factual = replace(stored, arms=(), repeats=0, contacts=False)
    with Workers(factual, workers) as pool, progress_bar(len(places), shown=progress, label="checking") as bar:
        for mismatch in mismatches(folder, source, places, pool, compared=_is_factual, advance=bar.update):
            raise RunError(
                f"group {mismatch.place} of {folder} does not reproduce here ({mismatch.path} differs), "
                f"so no answer would be its twin and nothing is written: {why_not_reproduced(factual, source)}; "
                f"run where the dataset was generated, or check it with: butfor verify {folder}"
            )


def _is_factual(path: str) -> bool:
    return path.startswith(("observational/", "noise/"))
