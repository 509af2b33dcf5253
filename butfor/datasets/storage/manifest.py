"""A dataset's description: what it holds, and everything needed to make any shard of it again."""

import base64
import hashlib
import json
from collections.abc import Iterable
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from butfor.arrays import Flags, Indices, ceil_div
from butfor.datasets.storage.assets import read_mesh, write_meshes
from butfor.datasets.storage.folder import MANIFEST, replacing
from butfor.errors import InputError, RunError
from butfor.model.arms.resolving import Arm, read_stored_arms
from butfor.model.experiment import Experiment
from butfor.model.limits import LIMITS, require_within
from butfor.model.recipe import Recipe
from butfor.model.scene import Scene
from butfor.model.scene_json import scene_from_json

FORMAT_VERSION = 1

PHYSICS_KEY = "physics"
"""The key of the physics version in a manifest's `versions`."""

UNRECORDED_PHYSICS = 1
"""The physics version of a manifest that gives none, such as those of release 0.1.0."""

DIGEST_DIGITS = 32
"""How many hexadecimal digits of a SHA-256 hash a manifest keeps."""


class Selection(BaseModel):
    """Which candidates a dataset keeps as its groups.

    Attributes:
        candidates: How many there were, up to the last that is kept.
        acceptance: The share of them that is kept.
        kept: One bit for each candidate, packed and in base 64.
        chosen: True if they were chosen one by one from another dataset, and False if they passed the recipe's filter.
    """

    candidates: int
    acceptance: float
    kept: str
    chosen: bool = False

    @classmethod
    def of(cls, kept: Flags, *, chosen: bool = False) -> Self:
        bits = base64.b64encode(np.packbits(kept).tobytes()).decode()
        return cls(candidates=len(kept), acceptance=float(kept.mean()), kept=bits, chosen=chosen)

    @property
    def flags(self) -> Flags:
        """Whether each candidate is kept."""
        packed = np.frombuffer(base64.b64decode(self.kept), np.uint8)
        return np.unpackbits(packed, count=self.candidates).view(bool)

    @cached_property
    def ids(self) -> Indices:
        """Each kept candidate's index, which is its `group_id`."""
        return np.flatnonzero(self.flags)


class FunctionDigest(BaseModel):
    """A hash of the code of a Python function that a scene calls, or of something that the function reaches.

    Attributes:
        digest: The hash. It is empty for what cannot be read, and for data that the function itself changes.
        context: What else the hash depends on, such as Python's version. Only hashes of one context can be compared.
    """

    model_config = ConfigDict(frozen=True)

    digest: str
    context: str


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
    functions: dict[str, FunctionDigest] = Field(default_factory=dict)
    graph: dict[str, Any]
    scene: dict[str, Any]

    @property
    def groups(self) -> int:
        return self.recipe.groups

    @property
    def shard_size(self) -> int:
        """The groups in each shard. The last may have fewer."""
        assert self.recipe.shard_size
        return self.recipe.shard_size

    @property
    def shards(self) -> int:
        return ceil_div(self.groups, self.shard_size)

    @property
    def physics_version(self) -> int:
        """The version of butfor's own physics and scheduling under which the dataset was simulated."""
        return int(self.versions.get(PHYSICS_KEY, UNRECORDED_PHYSICS))

    @property
    def awaits_filter(self) -> bool:
        """Whether the recipe's filter has yet to find some of the groups."""
        if self.recipe.where is None:
            return False
        return self.selection is None or len(self.selection.ids) < self.groups

    @cached_property
    def shard_description(self) -> bytes:
        """The manifest as each shard repeats it: JSON, without what changes when a dataset grows."""
        changing: dict[str, Any] = {"selection": True, "grown_from": True, "recipe": {"groups"}}
        return self.model_dump_json(exclude=changing | self.unused_keys).encode()

    @property
    def unused_keys(self) -> dict[str, bool]:
        """The keys to leave out of its JSON, so that releases from before them can read it."""
        return {} if self.functions else {"functions": True}

    @property
    def mechanism(self) -> str:
        """A hash of all by which runs tell one dataset from another: its recipe, its probe and its functions."""
        functions = {key: function.digest for key, function in self.functions.items()}
        return json_digest([self.fingerprint, self.probe, functions])

    def ids_at(self, places: Indices) -> Indices:
        """The `group_id` of the groups at these places in the dataset."""
        return self.selection.ids[places] if self.selection else places

    def group_ids(self, shard: int) -> Indices:
        """The `group_id` of each group in a shard."""
        start = shard * self.shard_size
        stop = min(start + self.shard_size, self.groups)
        return self.selection.ids[start:stop] if self.selection else np.arange(start, stop)

    def groups_in(self, shards: Iterable[int]) -> int:
        """How many groups these shards hold together."""
        return sum(min(self.shard_size, self.groups - index * self.shard_size) for index in shards)

    def stores(self, path: str) -> bool:
        """Whether the dataset has an array that a simulation gives here, going by its own lists of names."""
        folder, _, name = path.partition("/")[2].partition("/")
        if folder == "variables":
            return name in self._stored_variables
        if folder == "series":
            return name in self._stored_series
        return True

    def with_settings(self, **settings: object) -> Self:
        """A copy whose recipe has these settings, which are taken as they are."""
        return self._with(recipe=self.recipe.model_copy(update=settings))

    def with_selection(self, selection: Selection | None) -> Self:
        return self._with(selection=selection)

    def resized(self, groups: int) -> Self:
        """A copy with this many groups. `grown_from` keeps each earlier size, since it can have left a short shard."""
        resized = self.with_settings(groups=groups)
        resized.require_few_shards()
        if groups > self.groups:
            return resized._with(grown_from=(*self.grown_from, self.groups))
        return resized

    def require_few_shards(self) -> None:
        require_within(self.shards, LIMITS.shards, "shards (raise the shard size)")

    def read_scene(self, folder: Path) -> Scene:
        """The stored scene, with its meshes from the dataset's folder."""
        return scene_from_json(self.scene, partial(read_mesh, folder))

    def read_experiment(self, folder: Path) -> Experiment:
        """The stored scene and arms, for reading. To simulate them, a job asks `runnable_experiment`."""
        return experiment_of(self.recipe, self.read_scene(folder))

    @cached_property
    def _stored_variables(self) -> frozenset[str]:
        return frozenset(self.variables)

    @cached_property
    def _stored_series(self) -> frozenset[str]:
        return frozenset(self.series)

    def _with(self, **changes: object) -> Self:
        # `model_copy` would copy the cached properties too, and they may no longer be true.
        fields: dict[str, Any] = {name: getattr(self, name) for name in type(self).model_fields} | changes
        return self.model_construct(**fields)


def experiment_of(recipe: Recipe, scene: Scene, arms: tuple[Arm, ...] | None = None) -> Experiment:
    """A recipe's experiment, whether or not today's rules let it run. Without `arms`, they are read as stored ones."""
    if arms is None:
        arms = read_stored_arms(recipe.do or (), scene)
    return Experiment(
        scene,
        arms,
        seed=recipe.seed,
        repeats=recipe.repeats,
        resample=recipe.resample,
        engine=recipe.engine,
        contacts=recipe.contacts,
    )


def json_digest(data: object) -> str:
    """A hash of plain data, which does not depend on the order of its keys."""
    return hashlib.sha256(json.dumps(data, sort_keys=True).encode()).hexdigest()[:DIGEST_DIGITS]


def write_manifest(folder: Path, manifest: Manifest, scene: Scene, *, exclusive: bool = False) -> None:
    """Write the scene's meshes, and then the manifest with a `checksum` of its other keys.

    With `exclusive`, a manifest that the folder has stays, and `FileExistsError` is raised.
    """
    write_meshes(folder, scene.meshes)
    data = json.loads(manifest.model_dump_json(exclude=manifest.unused_keys))
    text = json.dumps({**data, "checksum": json_digest(data)}, indent=1)
    with replacing(folder / MANIFEST, exclusive=exclusive) as temporary:
        temporary.write_text(text, encoding="utf-8")


def read_manifest(folder: Path) -> Manifest:
    """A dataset's manifest. Raises `InputError` if there is none or it is too new, and `RunError` if it is damaged."""
    path = folder / MANIFEST
    try:
        content = path.read_bytes()
    except NotADirectoryError:
        raise InputError(f"{folder} is not a dataset; name the folder that holds {MANIFEST}, not a file") from None
    except OSError as error:
        raise InputError(f"{folder} is not a dataset: {MANIFEST}: {error.strerror}") from None
    try:
        data = json.loads(content)
        if data["format_version"] > FORMAT_VERSION:
            raise InputError(
                f"{folder} has format version {data['format_version']}, and this butfor reads up to {FORMAT_VERSION}; "
                "upgrade butfor"
            )
        checksum = data.pop("checksum")
        if checksum != json_digest(data):
            raise _damaged(path)
        manifest = Manifest.model_validate(data)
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
