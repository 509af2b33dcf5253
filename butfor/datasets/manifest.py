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

from butfor.datasets.assets import read_mesh, write_meshes
from butfor.datasets.folder import MANIFEST, replacing
from butfor.errors import InputError, RunError
from butfor.model.arms import read_arms
from butfor.model.experiment import Experiment
from butfor.model.failures import Failure
from butfor.model.graph import graph_of
from butfor.model.limits import LIMITS, require_within
from butfor.model.properties import STATE_UNITS
from butfor.model.recipe import Recipe
from butfor.model.scene import Scene
from butfor.model.scene_json import scene_from_json, scene_to_json
from butfor.model.world import Flags, Indices

FORMAT_VERSION = 1


class Selection(BaseModel):
    """Which candidates a dataset keeps. `kept` has one bit for each, packed and in base 64."""

    candidates: int
    acceptance: float
    kept: str

    @classmethod
    def of(cls, kept: Flags) -> "Selection":
        bits = base64.b64encode(np.packbits(kept).tobytes()).decode()
        return cls(candidates=len(kept), acceptance=float(kept.mean()), kept=bits)

    @cached_property
    def ids(self) -> Indices:
        return np.flatnonzero(np.unpackbits(np.frombuffer(base64.b64decode(self.kept), np.uint8)))


class Manifest(BaseModel):
    """The contents of `manifest.json`. The format page of the manual explains each key."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    format_version: int = FORMAT_VERSION
    fingerprint: str
    recipe: Recipe
    selection: Selection | None = None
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

    def group_ids(self, shard: int) -> Indices:
        start, stop = shard * self.shard_size, min((shard + 1) * self.shard_size, self.groups)
        return self.selection.ids[start:stop] if self.selection else np.arange(start, stop)

    @cached_property
    def shard_description(self) -> bytes:
        """The manifest as each shard repeats it, without what changes when a dataset grows."""
        return self.model_dump_json(exclude={"selection": True, "recipe": {"groups"}}).encode()

    def read_scene(self, folder: Path) -> Scene:
        return scene_from_json(self.scene, partial(read_mesh, folder))


def experiment_of(recipe: Recipe, scene: Scene) -> Experiment:
    arms = read_arms(scene.default_arms if recipe.do is None else recipe.do, scene)
    return Experiment(scene, arms, recipe.seed, recipe.repeats, recipe.resample, recipe.engine, recipe.contacts)


def identity(recipe: Recipe, experiment: Experiment) -> dict[str, Any]:
    """What two runs must agree on to write into one folder, however each spelt it. Pixels can be added later."""
    scene = scene_to_json(experiment.scene)
    return {
        **recipe.model_dump(mode="json", exclude={"groups", "set", "render", "resolution"}, exclude_defaults=True),
        "scene": {key: value for key, value in scene.items() if key not in ("description", "default_arms", "options")},
        "do": [[arm.text, arm.family] for arm in experiment.arms],
    }


def fingerprint(recipe: Recipe, experiment: Experiment) -> str:
    return hashlib.sha256(json.dumps(identity(recipe, experiment), sort_keys=True).encode()).hexdigest()[:32]


def describe(
    recipe: Recipe, experiment: Experiment, versions: dict[str, str], probe: str, selection: Selection | None
) -> Manifest:
    """The manifest of a resolved recipe, whose arms and shard size are given."""
    scene = experiment.scene
    units = {each.name: each.spec.unit for each in scene.equations if each.spec and each.spec.unit}
    manifest = Manifest(
        fingerprint=fingerprint(recipe, experiment),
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
    require_within(manifest.shards, LIMITS.shards, "shards (raise the shard size)")
    return manifest


def write_manifest(folder: Path, manifest: Manifest, scene: Scene) -> None:
    write_meshes(folder, scene.meshes)
    with replacing(folder / MANIFEST) as temporary:
        temporary.write_text(manifest.model_dump_json(indent=1), encoding="utf-8")


def read_manifest(folder: Path) -> Manifest:
    path = folder / MANIFEST
    try:
        data = json.loads(path.read_bytes())
        if data["format_version"] > FORMAT_VERSION:
            raise InputError(
                f"{folder} has format version {data['format_version']}, and this butfor reads up to {FORMAT_VERSION}; "
                "upgrade butfor"
            )
        manifest = Manifest.model_validate(data)
    except OSError as error:
        raise InputError(f"{folder} is not a dataset: {MANIFEST}: {error.strerror}") from None
    except (json.JSONDecodeError, UnicodeError, ValidationError, KeyError, TypeError, RecursionError):
        raise RunError(f"{path} is damaged, or butfor did not write it") from None
    if manifest.recipe.shard_size is None or manifest.recipe.do is None:
        raise RunError(f"{path} is damaged: its recipe lacks the arms or the shard size")
    return manifest
