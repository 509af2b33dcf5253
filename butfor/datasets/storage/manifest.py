"""A dataset's description: what it holds, and everything needed to make any shard of it again."""

import base64
import hashlib
import json
from dataclasses import asdict
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict, ValidationError

from butfor.arrays import Flags, Indices
from butfor.datasets.storage.assets import read_mesh, write_meshes
from butfor.datasets.storage.folder import MANIFEST, replacing
from butfor.errors import InputError, RunError
from butfor.model.arms.resolving import read_arms
from butfor.model.experiment import Experiment
from butfor.model.failures import Failure
from butfor.model.graph.causal_graph import graph_of
from butfor.model.limits import LIMITS, require_within
from butfor.model.properties import STATE_UNITS
from butfor.model.recipe import Recipe
from butfor.model.scene import Scene
from butfor.model.scene_json import scene_from_json, scene_to_json

FORMAT_VERSION = 1

PHYSICS_KEY = "physics"
"""The key of the physics version in a manifest's `versions`."""

UNRECORDED_PHYSICS = 1
"""The physics version of a manifest that gives none, as those of release 0.1.0 do not."""


class Selection(BaseModel):
    """Which candidates a dataset keeps. `kept` has one bit for each, packed and in base 64.

    They passed the recipe's filter, or were `chosen` one by one from another dataset.
    """

    candidates: int
    acceptance: float
    kept: str
    chosen: bool = False

    @classmethod
    def of(cls, kept: Flags, chosen: bool = False) -> "Selection":
        bits = base64.b64encode(np.packbits(kept).tobytes()).decode()
        return cls(candidates=len(kept), acceptance=float(kept.mean()), kept=bits, chosen=chosen)

    @property
    def flags(self) -> Flags:
        return np.unpackbits(np.frombuffer(base64.b64decode(self.kept), np.uint8), count=self.candidates).view(bool)

    @cached_property
    def ids(self) -> Indices:
        return np.flatnonzero(self.flags)


class Manifest(BaseModel):
    """The contents of `manifest.json`. The format page of the manual explains each key."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    format_version: int = FORMAT_VERSION
    fingerprint: str
    recipe: Recipe
    selection: Selection | None = None
    grown_from: tuple[int, ...] = ()
    frames: int
    fps: float
    bodies: tuple[str, ...]
    joints: tuple[str, ...]
    arms: tuple[str, ...]
    targets: tuple[str, ...]
    variables: tuple[str, ...]
    series: tuple[str, ...]
    outcomes: tuple[str, ...]
    hidden: tuple[str, ...]
    units: dict[str, str]
    failures: tuple[str, ...]
    versions: dict[str, str]
    probe: str
    graph: dict[str, Any]
    scene: dict[str, Any]

    @property
    def groups(self) -> int:
        return self.recipe.groups

    @property
    def shard_size(self) -> int:
        assert self.recipe.shard_size
        return self.recipe.shard_size

    @property
    def shards(self) -> int:
        return -(-self.groups // self.shard_size)

    @property
    def physics_version(self) -> int:
        """The version of butfor's own physics and scheduling under which the dataset was simulated."""
        return int(self.versions.get(PHYSICS_KEY, UNRECORDED_PHYSICS))

    @property
    def awaits_filter(self) -> bool:
        """Whether the recipe's filter has yet to find some of the groups."""
        return self.recipe.where is not None and (not self.selection or len(self.selection.ids) < self.groups)

    def group_ids(self, shard: int) -> Indices:
        start, stop = shard * self.shard_size, min((shard + 1) * self.shard_size, self.groups)
        return self.selection.ids[start:stop] if self.selection else np.arange(start, stop)

    @cached_property
    def shard_description(self) -> bytes:
        """The manifest as each shard repeats it, without what changes when a dataset grows."""
        return self.model_dump_json(exclude={"selection": True, "grown_from": True, "recipe": {"groups"}}).encode()

    def resized(self, groups: int) -> "Manifest":
        """`grown_from` keeps the earlier sizes, since each can have left a shard that is now too short."""
        recipe = self.recipe.model_copy(update={"groups": groups})
        earlier = (*self.grown_from, self.groups) if groups > self.groups else self.grown_from
        resized = self.model_copy(update={"recipe": recipe, "grown_from": earlier})
        require_within(resized.shards, LIMITS.shards, "shards (raise the shard size)")
        return resized

    def read_scene(self, folder: Path) -> Scene:
        return scene_from_json(self.scene, partial(read_mesh, folder))

    def read_experiment(self, folder: Path) -> Experiment:
        return experiment_of(self.recipe, self.read_scene(folder))


def experiment_of(recipe: Recipe, scene: Scene) -> Experiment:
    arms = read_arms(scene.default_arms if recipe.do is None else recipe.do, scene)
    return Experiment(scene, arms, recipe.seed, recipe.repeats, recipe.resample, recipe.engine, recipe.contacts)


def identity(recipe: Recipe, experiment: Experiment, selection: Selection | None = None) -> dict[str, Any]:
    """What two runs must agree on to write into one folder, however each spelt it. Pixels can be added later."""
    scene = scene_to_json(experiment.scene)
    return {
        **recipe.model_dump(mode="json", exclude={"groups", "set", "render", "resolution"}, exclude_defaults=True),
        "scene": {key: value for key, value in scene.items() if key not in ("description", "default_arms", "options")},
        "do": [[arm.text, arm.family] for arm in experiment.arms],
        **({"chosen": selection.kept} if selection and selection.chosen else {}),
    }


def fingerprint(recipe: Recipe, experiment: Experiment, selection: Selection | None = None) -> str:
    return _digest(identity(recipe, experiment, selection))


def _digest(data: Any) -> str:
    return hashlib.sha256(json.dumps(data, sort_keys=True).encode()).hexdigest()[:32]


def describe(
    recipe: Recipe, experiment: Experiment, versions: dict[str, str], probe: str, selection: Selection | None
) -> Manifest:
    """The manifest of a resolved recipe, whose arms and shard size are given."""
    scene = experiment.scene
    units = {each.name: each.spec.unit for each in scene.equations if each.spec and each.spec.unit}
    manifest = Manifest(
        fingerprint=fingerprint(recipe, experiment, selection),
        recipe=recipe,
        selection=selection,
        frames=scene.frames,
        fps=scene.fps,
        bodies=tuple(scene.body_index),
        joints=tuple(joint.name for joint in scene.joints),
        arms=tuple(arm.text for arm in experiment.arms),
        targets=tuple(target.text for target in experiment.targets),
        variables=experiment.variables,
        series=experiment.series,
        outcomes=scene.outcomes,
        hidden=tuple(each.name for each in scene.equations if each.hidden),
        units={**STATE_UNITS, "impulse": "N s", **units},
        failures=tuple(failure.name.lower() for failure in Failure),
        versions=versions,
        probe=probe,
        graph=asdict(graph_of(scene)),
        scene=scene_to_json(scene),
    )
    return manifest.resized(recipe.groups)


def write_manifest(folder: Path, manifest: Manifest, scene: Scene, exclusive: bool = False) -> None:
    """With `exclusive`, raises `FileExistsError` if the folder has a manifest. `checksum` covers the other keys."""
    write_meshes(folder, scene.meshes)
    data = json.loads(manifest.model_dump_json())
    with replacing(folder / MANIFEST, exclusive) as temporary:
        temporary.write_text(json.dumps({**data, "checksum": _digest(data)}, indent=1), encoding="utf-8")


def read_manifest(folder: Path) -> Manifest:
    path = folder / MANIFEST
    try:
        data = json.loads(path.read_bytes())
        if data["format_version"] > FORMAT_VERSION:
            raise InputError(
                f"{folder} has format version {data['format_version']}, and this butfor reads up to {FORMAT_VERSION}; "
                "upgrade butfor"
            )
        if data.pop("checksum") != _digest(data):
            raise _damaged(path)
        manifest = Manifest.model_validate(data)
    except NotADirectoryError:
        raise InputError(f"{folder} is not a dataset; name the folder that holds {MANIFEST}, not a file") from None
    except OSError as error:
        raise InputError(f"{folder} is not a dataset: {MANIFEST}: {error.strerror}") from None
    except (json.JSONDecodeError, UnicodeError, ValidationError, KeyError, TypeError, RecursionError):
        raise _damaged(path) from None
    if manifest.recipe.shard_size is None or manifest.recipe.do is None:
        raise _damaged(path)
    return manifest


def _damaged(path: Path) -> RunError:
    return RunError(
        f"{path} is damaged or edited, or butfor did not write it; "
        "the command that made the dataset restores it, and keeps the shards"
    )
