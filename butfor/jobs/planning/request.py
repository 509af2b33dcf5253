"""From what a user asked for to a recipe and an experiment, with every mistake found before any work."""

import ast
import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from butfor.datasets.storage.manifest import experiment_of
from butfor.errors import InputError, read_count
from butfor.jobs.building.shard import group_bytes
from butfor.jobs.planning.selection import read_filter
from butfor.model.experiment import Experiment
from butfor.model.language.decorator import SceneFunction
from butfor.model.limits import LIMITS, require_within
from butfor.model.recipe import RUN_KEYS, Recipe, make_recipe, read_recipe
from butfor.model.scene import Scene
from butfor.model.scene_json import has_stand_in, plain_data
from butfor.scenes import find_scene

SceneSource = str | os.PathLike[str] | SceneFunction | Scene
"""A built-in scene's name, `file.py:function`, a recipe file, a scene function, or the scene that one returned."""


@dataclass(frozen=True)
class Request:
    """`recipe` has its arms and options filled in. `output` and `workers` are what was given, if anything."""

    recipe: Recipe
    experiment: Experiment
    output: Path | None = None
    workers: int | None = None

    @property
    def folder(self) -> Path:
        if self.output is None:
            raise InputError("no folder is named for the dataset; give one with -o DIR")
        return self.output


def make_request(source: SceneSource, given: Mapping[str, Any]) -> Request:
    """Settings that are `given`, and are not None, override those of a recipe file."""
    named = not isinstance(source, SceneFunction | Scene)
    settings: dict[str, Any] = {"scene": str(source) if named else source.name}  # type: ignore[union-attr]
    if named and Path(settings["scene"]).suffix.lower() in (".yaml", ".yml"):
        settings = read_recipe(Path(settings["scene"]).expanduser())
    options = make_recipe({key: value for key, value in settings.items() if key not in RUN_KEYS}).set
    settings |= {key: value for key, value in given.items() if value is not None}
    output, workers = (settings.pop(key, None) for key in RUN_KEYS)
    recipe = make_recipe(settings)
    if recipe.resolution and not recipe.render:
        raise InputError("a resolution is given, but nothing to render; add --render rgb")
    scene = _build(
        source if isinstance(source, SceneFunction | Scene) else find_scene(recipe.scene), options | recipe.set
    )
    timing = {"duration": scene.duration, "fps": scene.fps, "substeps": scene.substeps}
    arms = scene.default_arms if recipe.do is None else recipe.do
    # Datasets get published, so the author's folders are left out.
    recipe = recipe.model_copy(update={"scene": Path(recipe.scene).name, "do": arms, "set": scene.options | timing})
    experiment = experiment_of(recipe, scene)
    require_small_groups(experiment)
    if recipe.where is not None:
        read_filter(recipe.where, scene)
    workers = None if workers is None else read_count("workers", workers)
    return Request(recipe, experiment, None if output is None else Path(output).expanduser(), workers)


def require_small_groups(experiment: Experiment) -> None:
    require_within(
        group_bytes(experiment), LIMITS.group_bytes, "bytes in one group (use fewer arms, repeats or frames)"
    )


def _build(source: SceneFunction | Scene, options: dict[str, Any]) -> Scene:
    if isinstance(source, Scene):
        if options:
            raise InputError(f"scene {source.name!r} has been given its options already; pass its function instead")
        return source
    return source(**{name: _option(source, name, value) for name, value in options.items()})


def _option(source: SceneFunction, name: str, value: Any) -> Any:
    """An option from Python, from typed text, or from a dataset's manifest."""
    default = source.defaults.get(name, "")
    if isinstance(default, bool | int | float | str):
        return value
    if has_stand_in(value):
        if value != plain_data(default):
            raise InputError(
                f"option {name!r} was {value}, which a dataset does not store; "
                f"in Python, pass the scene with its options, as in scene={source.name}({name}=...)"
            )
        return default
    value = _literal(value)
    return np.asarray(value) if isinstance(default, np.ndarray) and isinstance(value, list) else value


def _literal(value: Any) -> Any:
    """Typed text, for an option whose default does not say what type it has."""
    if isinstance(value, list):
        return [_literal(item) for item in value]
    if isinstance(value, str):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return ast.literal_eval(value)
    return value
