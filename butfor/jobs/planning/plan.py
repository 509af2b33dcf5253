"""Agrees with a folder on its manifest: begins a dataset, resumes or extends one, or refuses.

Any number of runs may do so at once. The first manifest to get its name wins, and the others are checked against it.
"""

import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from butfor.datasets.storage.assets import write_meshes
from butfor.datasets.storage.deleting import has_own_manifest, require_replaceable
from butfor.datasets.storage.folder import FileStamp, manifest_stamp, shard_indices
from butfor.datasets.storage.manifest import Manifest, Selection, read_manifest, write_manifest
from butfor.datasets.storage.overwriting import set_aside
from butfor.datasets.storage.shards import manifest_from_shards
from butfor.errors import InputError, RunError
from butfor.jobs.building.parts import WHOLE, JobPart
from butfor.jobs.building.shard import default_shard_size
from butfor.jobs.building.workers import Workers
from butfor.jobs.planning.describing import describe, fingerprint, identity
from butfor.jobs.planning.physics_version import physics_record, require_same_physics
from butfor.jobs.planning.probe import installed_versions, probe
from butfor.jobs.planning.replay import require_replay, require_same_mechanism
from butfor.jobs.planning.selection import select
from butfor.jobs.planning.trial import require_usable_values
from butfor.model.experiment import Experiment
from butfor.model.recipe import Recipe

MOST_ATTEMPTS = 10
"""How often a run starts over because another got there first."""

_ADVICE = "choose another folder, or add --overwrite to replace it"
_DIFFERENCE_WORDS = {"scene": "the scene or its options", "do": "the arms", "chosen": "the chosen groups"}
"""How to name the parts of a dataset's identity that are too long to show."""


class FolderManifest(NamedTuple):
    """A folder's manifest, and whether `manifest.json` holds exactly that."""

    manifest: Manifest
    is_written: bool


def plan(
    folder: Path,
    recipe: Recipe,
    workers: Workers,
    *,
    overwrite: bool = False,
    progress: bool = False,
    part: JobPart = WHOLE,
    selection: Selection | None = None,
    check: Callable[[Manifest], None] = lambda _: None,
) -> Manifest:
    """Make the folder hold a recipe's manifest, and return it. Until every check has passed, its dataset is untouched.

    Args:
        folder: The dataset's folder, which need not exist.
        recipe: The settings, with their arms and options filled in.
        workers: The workers of the recipe's experiment.
        overwrite: Whether to set aside the dataset that the folder holds.
        progress: Whether a filter's search shows a progress bar.
        part: This run's share of a filter's search.
        selection: The groups to keep, in place of those that the recipe's filter would find.
        check: The caller's own check of the manifest that is about to be written.
    """
    for _ in range(MOST_ATTEMPTS):
        stamp = manifest_stamp(folder)
        manifest, is_written = propose(folder, recipe, workers, overwrite=overwrite, selection=selection)
        if manifest.awaits_filter:
            overtaken = partial(_has_changed, folder, stamp)
            found = select(workers, manifest, progress=progress, folder=folder, part=part, overtaken=overtaken)
            if found is None:
                continue
            manifest = manifest.with_selection(found)
        check(manifest)
        scene = workers.experiment.scene
        try:
            if overwrite:
                set_aside(folder)
                # A manifest that appears from now on is another run's, and is joined or refused.
                overwrite = False
                stamp = None
            folder.mkdir(parents=True, exist_ok=True)
            if is_written:
                write_meshes(folder, scene.meshes)
                return manifest
            if not _has_changed(folder, stamp):
                write_manifest(folder, manifest, scene, exclusive=stamp is None)
                return manifest
        except (FileExistsError, FileNotFoundError):
            # Another run has written its manifest first, or has tidied this one's temporary file away.
            continue
        except OSError as error:
            raise InputError(f"cannot write to {folder}: {error.strerror}; choose another folder") from None
    raise RunError(f"{folder} keeps changing under this run; stop the other runs, or choose another folder")


def propose(
    folder: Path, recipe: Recipe, workers: Workers, *, overwrite: bool, selection: Selection | None = None
) -> FolderManifest:
    """The manifest that the folder should hold, before a filter's search. Nothing is written."""
    _require_writable(folder)
    if overwrite:
        require_replaceable(folder)
    existing = None if overwrite else _existing_manifest(folder)
    if existing is None:
        return FolderManifest(fresh_manifest(recipe, workers, selection), is_written=False)

    stored = existing.manifest
    # This comes first: a release with other physics may have other built-in scenes too, and only the old one can help.
    require_same_physics(folder, stored)
    _adopt_stored_pieces(folder, stored, workers)
    if recipe.shard_size is None:
        recipe = recipe.model_copy(update={"shard_size": stored.shard_size})
    _require_same_recipe(folder, stored, recipe, workers.experiment, selection)
    require_same_mechanism(folder, stored, workers)
    extends_last_shard = recipe.groups > stored.groups and stored.groups % stored.shard_size
    if extends_last_shard and workers.experiment.scene.functions:
        # Its file will be replaced by a longer one, which must begin with the same groups.
        require_replay(folder, stored, [stored.shards - 1], workers)
    manifest = stored.resized(recipe.groups).with_selection(selection or stored.selection)
    return FolderManifest(manifest, is_written=existing.is_written and recipe.groups == stored.groups)


def fresh_manifest(recipe: Recipe, workers: Workers, selection: Selection | None = None) -> Manifest:
    """The manifest of a dataset that begins on this machine."""
    experiment = workers.experiment
    workers.run(require_usable_values)
    if recipe.shard_size is None:
        recipe = recipe.model_copy(update={"shard_size": default_shard_size(experiment, recipe)})
    versions = installed_versions(experiment) | physics_record()
    return describe(recipe, experiment, versions=versions, probe=workers.run(probe), selection=selection)


def _adopt_stored_pieces(folder: Path, stored: Manifest, workers: Workers) -> None:
    """Switch the workers to the dataset's own convex pieces, since another machine may split a mesh differently."""
    scene = workers.experiment.scene
    if not any(part.pieces for body in scene.bodies for part in body.parts):
        return
    # If the stored meshes are damaged, this machine's own can still restore them, as the fingerprint will show.
    with suppress(RunError):
        adopted = scene.with_pieces_of(stored.read_scene(folder))
        if adopted.meshes.keys() != scene.meshes.keys():
            workers.switch_to(replace(workers.experiment, scene=adopted))


def _has_changed(folder: Path, stamp: FileStamp | None) -> bool:
    return manifest_stamp(folder) != stamp


def _require_writable(folder: Path) -> None:
    nearest = next(path for path in (folder, *folder.absolute().parents) if os.path.lexists(path))
    if not nearest.is_dir():
        raise InputError(f"cannot write to {folder}: {nearest} is not a folder; choose another")
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise InputError(f"cannot write to {folder}: there is no permission to write in {nearest}; choose another")


def _existing_manifest(folder: Path) -> FolderManifest | None:
    """The manifest of the dataset in a folder, if there is one. If its file is lost or damaged, a shard's copy does."""
    if not folder.exists():
        return None
    # A manifest is written before any shard, so looking for shards first cannot miss one that is being begun.
    has_shards = bool(shard_indices(folder))
    if has_own_manifest(folder):
        with suppress(RunError):
            return FolderManifest(read_manifest(folder), is_written=True)
    if not has_shards:
        return None
    salvaged = manifest_from_shards(folder)
    if salvaged is None:
        # Advise --overwrite only if it would be accepted.
        require_replaceable(folder)
        raise InputError(f"{folder} has shards, but neither they nor a manifest can be read; {_ADVICE}")
    return FolderManifest(salvaged, is_written=False)


def _require_same_recipe(
    folder: Path, stored: Manifest, recipe: Recipe, experiment: Experiment, selection: Selection | None
) -> None:
    """Raise `InputError` unless the recipe resumes or extends the stored dataset."""
    if stored.fingerprint != fingerprint(recipe, experiment, selection):
        differences = ", ".join(_differences(folder, stored, recipe, experiment, selection))
        raise InputError(f"{folder} holds a dataset from another recipe, which differs in {differences}; {_ADVICE}")
    if recipe.groups < stored.groups:
        raise InputError(
            f"{folder} holds a dataset of {stored.groups:,} groups, more than {recipe.groups:,}; {_ADVICE}"
        )
    # A dataset keeps the pixels that `butfor render` gave it, so the command that began it still resumes it.
    if not stored.recipe.has_pixels_of(recipe):
        raise InputError(
            f"{folder} holds this dataset with {stored.recipe.pixels_text}, not {recipe.pixels_text}; finish it "
            "without --render and then use `butfor render`, or add --overwrite to replace it"
        )


def _differences(
    folder: Path, stored: Manifest, recipe: Recipe, experiment: Experiment, selection: Selection | None
) -> list[str]:
    """In words, what makes a recipe's fingerprint differ from the stored one."""
    there = identity(stored.recipe, stored.read_experiment(folder), stored.selection)
    here = identity(recipe, experiment, selection)
    keys = sorted(key for key in there | here if there.get(key) != here.get(key))
    if not keys:
        # A manifest that was salvaged from shards lacks its chosen groups, and nothing else.
        keys = ["chosen"]
    words = []
    for key in keys:
        if key in _DIFFERENCE_WORDS:
            words.append(_DIFFERENCE_WORDS[key])
        else:
            words.append(f"{key} ({getattr(stored.recipe, key)} there, {getattr(recipe, key)} here)")
    return words
