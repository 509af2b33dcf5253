"""Agrees with a folder on its manifest: begins a dataset, resumes or extends one, or refuses.

Any number of runs may do so at once. The first manifest to get its name wins, and the others are checked against it.
"""

import os
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from butfor.datasets.storage.assets import write_meshes
from butfor.datasets.storage.deleting import has_own_manifest, own_files
from butfor.datasets.storage.folder import manifest_stamp, shard_indices
from butfor.datasets.storage.manifest import (
    Manifest,
    Selection,
    describe,
    fingerprint,
    identity,
    read_manifest,
    write_manifest,
)
from butfor.datasets.storage.shards import manifest_from_shards
from butfor.errors import InputError, RunError
from butfor.jobs.building.parts import WHOLE, JobPart
from butfor.jobs.building.shard import default_shard_size
from butfor.jobs.building.workers import Workers
from butfor.jobs.planning.physics_version import physics_record, require_same_physics
from butfor.jobs.planning.probe import probe, require_reproduction, require_runnable, versions
from butfor.jobs.planning.selection import select
from butfor.model.experiment import Experiment
from butfor.model.recipe import Recipe

ROUNDS = 10
"""How often a run starts over because another got there first."""

ADVICE = "choose another folder, or add --overwrite to replace it"


def plan(
    folder: Path,
    recipe: Recipe,
    workers: Workers,
    overwrite: bool,
    progress: bool,
    part: JobPart = WHOLE,
    selection: Selection | None = None,
    check: Callable[[Manifest], None] = lambda _: None,
) -> Manifest:
    """The manifest that the folder holds when this returns. Until every check has passed, its dataset is untouched.

    A `selection` stands in for the recipe's filter. `check` is the caller's own, and sees the manifest that is to be.
    """
    scene = workers.experiment.scene
    for _ in range(ROUNDS):
        before = manifest_stamp(folder)
        manifest, settled = draft(folder, recipe, workers, overwrite, selection)
        if manifest.awaits_filter:
            overtaken = partial(_has_changed, folder, before)
            if not (found := select(workers, manifest, progress, folder, part, overtaken)):
                continue
            manifest = manifest.model_copy(update={"selection": found})
        check(manifest)
        try:
            if overwrite:
                clear(folder)
                overwrite, before = False, None
            folder.mkdir(parents=True, exist_ok=True)
            if settled:
                write_meshes(folder, scene.meshes)
            elif _has_changed(folder, before):
                continue
            else:
                write_manifest(folder, manifest, scene, exclusive=before is None)
        except (FileExistsError, FileNotFoundError):
            continue
        except OSError as error:
            raise InputError(f"cannot write to {folder}: {error.strerror}; choose another folder") from None
        return manifest
    raise RunError(f"{folder} keeps changing under this run; stop the other runs, or choose another folder")


def draft(
    folder: Path, recipe: Recipe, workers: Workers, overwrite: bool, selection: Selection | None = None
) -> tuple[Manifest, bool]:
    """The manifest that the folder should hold, but for a filter's search, and whether it holds it already."""
    experiment = workers.experiment
    _require_writable(folder)
    if overwrite:
        own_files(folder)
    existing, intact = (None, False) if overwrite or not folder.exists() else _existing(folder)
    if existing is None:
        return fresh_manifest(recipe, workers, selection), False
    require_same_physics(folder, existing)
    recipe = recipe.model_copy(update={"shard_size": recipe.shard_size or existing.shard_size})
    _require_same(folder, existing, recipe, experiment, selection)
    workers.run(require_reproduction, existing)
    manifest = existing.resized(recipe.groups).model_copy(update={"selection": selection or existing.selection})
    return manifest, intact and recipe.groups == existing.groups


def fresh_manifest(recipe: Recipe, workers: Workers, selection: Selection | None = None) -> Manifest:
    """The manifest of a dataset that begins on this machine."""
    experiment = workers.experiment
    workers.run(require_runnable)
    recipe = recipe.model_copy(update={"shard_size": recipe.shard_size or default_shard_size(experiment, recipe)})
    return describe(recipe, experiment, versions(experiment) | physics_record(), workers.run(probe), selection)


def clear(folder: Path) -> None:
    for path in own_files(folder):
        path.unlink(missing_ok=True)


def _has_changed(folder: Path, stamp: object) -> bool:
    return manifest_stamp(folder) != stamp


def _require_writable(folder: Path) -> None:
    nearest = next(path for path in (folder, *folder.absolute().parents) if os.path.lexists(path))
    if not nearest.is_dir():
        raise InputError(f"cannot write to {folder}: {nearest} is not a folder; choose another")
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise InputError(f"cannot write to {folder}: there is no permission to write in {nearest}; choose another")


def _existing(folder: Path) -> tuple[Manifest | None, bool]:
    """The folder's dataset, and whether its manifest is intact. If it is not, the shards say what it was."""
    # A manifest is written before any shard, so looking for shards first cannot miss one that is being begun.
    shards = shard_indices(folder)
    if has_own_manifest(folder):
        with suppress(RunError):
            return read_manifest(folder), True
    salvaged = manifest_from_shards(folder) if shards else None
    if shards and not salvaged:
        own_files(folder)
        raise InputError(f"{folder} has shards, but neither they nor a manifest can be read; {ADVICE}")
    return salvaged, False


def _require_same(
    folder: Path, existing: Manifest, recipe: Recipe, experiment: Experiment, selection: Selection | None
) -> None:
    if existing.fingerprint != fingerprint(recipe, experiment, selection):
        old = identity(existing.recipe, existing.read_experiment(folder), existing.selection)
        new = identity(recipe, experiment, selection)
        shown = [
            {"scene": "the scene or its options", "do": "the arms", "chosen": "the chosen groups"}.get(key)
            or f"{key} ({getattr(existing.recipe, key)} there, {getattr(recipe, key)} here)"
            for key in sorted(key for key in old | new if old.get(key) != new.get(key)) or ["chosen"]
        ]
        raise InputError(f"{folder} holds a dataset from another recipe, which differs in {', '.join(shown)}; {ADVICE}")
    if recipe.groups < existing.groups:
        raise InputError(
            f"{folder} holds a dataset of {existing.groups:,} groups, more than {recipe.groups:,}; {ADVICE}"
        )
    # A dataset keeps the pixels that `butfor render` gave it, so the command that began it still resumes it.
    if not existing.recipe.has_pixels_of(recipe):
        raise InputError(
            f"{folder} holds this dataset with {existing.recipe.pixels_text}, not {recipe.pixels_text}; finish it "
            "without --render and then use `butfor render`, or add --overwrite to replace it"
        )
