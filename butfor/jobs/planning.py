"""Agrees with a folder on its manifest: begins a dataset, resumes or extends one, or refuses."""

import os
from pathlib import Path

from butfor.datasets.folder import MANIFEST, own_files, shard_indices
from butfor.datasets.manifest import (
    Manifest,
    describe,
    experiment_of,
    fingerprint,
    identity,
    read_manifest,
    write_manifest,
)
from butfor.errors import InputError
from butfor.jobs.probe import probe, require_reproduction, require_runnable, versions
from butfor.jobs.selection import select
from butfor.jobs.shard import default_shard_size
from butfor.jobs.workers import Workers
from butfor.model.experiment import Experiment
from butfor.model.recipe import Recipe


def plan(folder: Path, recipe: Recipe, workers: Workers, overwrite: bool, progress: bool) -> Manifest:
    """The manifest that the folder holds when this returns. Until every check has passed, nothing in it changes."""
    experiment = workers.experiment
    _require_writable(folder)
    existing = None if overwrite or not folder.exists() else _existing(folder)
    shard_size = recipe.shard_size or (existing.shard_size if existing else default_shard_size(experiment, recipe))
    recipe = recipe.model_copy(update={"shard_size": shard_size})
    if existing:
        _require_same(folder, existing, recipe, experiment)
        recipe = _with_stored_pixels(folder, existing.recipe, recipe)
        workers.run(require_reproduction, existing)
        if recipe.groups == existing.groups:
            return existing
    else:
        workers.run(require_runnable)
    selection = None if recipe.where is None else select(workers, recipe.where, recipe.groups, progress)
    stamp = (existing.versions, existing.probe) if existing else (versions(experiment), workers.run(probe))
    manifest = describe(recipe, experiment, *stamp, selection)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for path in own_files(folder) if overwrite else ():
            path.unlink(missing_ok=True)
        write_manifest(folder, manifest, experiment.scene)
    except OSError as error:
        raise InputError(f"cannot write to {folder}: {error.strerror}; choose another folder") from None
    return manifest


def _require_writable(folder: Path) -> None:
    nearest = next(path for path in (folder, *folder.absolute().parents) if os.path.lexists(path))
    if not nearest.is_dir():
        raise InputError(f"cannot write to {folder}: {nearest} is not a folder; choose another")
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise InputError(f"cannot write to {folder}: there is no permission to write in {nearest}; choose another")


def _existing(folder: Path) -> Manifest | None:
    # A manifest is written before any shard, so looking for shards first cannot miss one that is being begun.
    shards = shard_indices(folder)
    if (folder / MANIFEST).exists():
        return read_manifest(folder)
    if shards:
        raise InputError(f"{folder} has shards but no {MANIFEST}; choose another folder, or add --overwrite")
    return None


def _with_stored_pixels(folder: Path, stored: Recipe, recipe: Recipe) -> Recipe:
    """A dataset keeps the pixels that `butfor render` gave it, so the command that began it still resumes it."""
    if not stored.has_pixels_of(recipe):
        raise InputError(
            f"{folder} holds this dataset with {stored.pixels_text}, not {recipe.pixels_text}; finish it without "
            "--render and then use `butfor render`, or add --overwrite to replace it"
        )
    return recipe.model_copy(update={"render": stored.render, "resolution": stored.resolution})


def _require_same(folder: Path, existing: Manifest, recipe: Recipe, experiment: Experiment) -> None:
    advice = "choose another folder, or add --overwrite to replace it"
    if existing.fingerprint != fingerprint(recipe, experiment):
        old = identity(existing.recipe, experiment_of(existing.recipe, existing.read_scene(folder)))
        new = identity(recipe, experiment)
        keys = sorted(key for key in old | new if old.get(key) != new.get(key))
        shown = [
            {"scene": "the scene or its options", "do": "the arms"}.get(key)
            or f"{key} ({getattr(existing.recipe, key)} there, {getattr(recipe, key)} here)"
            for key in keys
        ]
        raise InputError(f"{folder} holds a dataset from another recipe, which differs in {', '.join(shown)}; {advice}")
    if recipe.groups < existing.groups:
        raise InputError(
            f"{folder} holds a dataset of {existing.groups:,} groups, more than {recipe.groups:,}; {advice}"
        )
