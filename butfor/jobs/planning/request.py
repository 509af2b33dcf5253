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
from butfor.model.arms.resolving import read_arms
from butfor.model.experiment import Experiment
from butfor.model.language.decorator import SceneFunction
from butfor.model.limits import LIMITS, require_within
from butfor.model.recipe import RUN_KEYS, Recipe, make_recipe, read_recipe
from butfor.model.rules import require_may_run
from butfor.model.scene import Scene
from butfor.model.scene_json import has_stand_in, plain_data
from butfor.scenes import find_scene

SceneSource = str | os.PathLike[str] | SceneFunction | Scene
"""A built-in scene's name, `file.py:function`, a recipe file, a scene function, or the scene that one returned."""

RECIPE_SUFFIXES = (".yaml", ".yml")


@dataclass(frozen=True)
class Request:
    """`recipe` has its arms and options filled in. `output` and `workers` are what was given, if anything."""

    recipe: Recipe
    experiment: Experiment
    output: Path | None = None
    workers: int | None = None

    @property
    def folder(self) -> Path:
        """The output, for a job that cannot do without one."""
        if self.output is None:
            raise InputError("no folder is named for the dataset; give one with -o DIR")
        return self.output


def make_request(source: SceneSource, given: Mapping[str, object]) -> Request:
    """Build a scene and check its settings. Those that are `given`, and are not None, override a recipe file's."""
    settings = _settings_of(source)
    # A given `set` overrides the file's options one by one, and not as a whole.
    file_options = _recipe_among(settings).set
    settings |= {key: value for key, value in given.items() if value is not None}
    recipe = _recipe_among(settings)
    if recipe.resolution and not recipe.render:
        raise InputError("a resolution is given, but nothing to render; add --render rgb")

    if not isinstance(source, SceneFunction | Scene):
        source = find_scene(recipe.scene)
    scene = _build_scene(source, file_options | recipe.set)
    recipe = _filled_in(recipe, scene)
    experiment = experiment_to_run(recipe, scene)
    if recipe.where is not None:
        read_filter(recipe.where, scene)

    output = settings.get("output")
    workers = settings.get("workers")
    return Request(
        recipe,
        experiment,
        output=None if output is None else Path(output).expanduser(),
        workers=None if workers is None else read_count("workers", workers),
    )


def experiment_to_run(recipe: Recipe, scene: Scene) -> Experiment:
    """The experiment of a recipe whose arms are filled in. Raises `InputError` unless today's rules let it run."""
    experiment = experiment_of(recipe, scene, read_arms(recipe.do or (), scene))
    require_may_run(experiment)
    require_within(
        group_bytes(experiment), LIMITS.group_bytes, "bytes in one group (use fewer arms, repeats or frames)"
    )
    return experiment


def _build_scene(source: SceneFunction | Scene, options: Mapping[str, object]) -> Scene:
    """The scene with these options, which may come from Python, from typed text or from a manifest."""
    if isinstance(source, SceneFunction):
        return source(**{name: _read_option(source, name, value) for name, value in options.items()})
    if options:
        raise InputError(f"scene {source.name!r} has been given its options already; pass its function instead")
    return source


def _settings_of(source: SceneSource) -> dict[str, Any]:
    """A recipe file's settings, or else only the scene's name."""
    if isinstance(source, SceneFunction | Scene):
        return {"scene": source.name}
    path = Path(source)
    if path.suffix.lower() in RECIPE_SUFFIXES:
        return read_recipe(path.expanduser())
    return {"scene": str(source)}


def _recipe_among(settings: Mapping[str, object]) -> Recipe:
    return make_recipe({key: value for key, value in settings.items() if key not in RUN_KEYS})


def _filled_in(recipe: Recipe, scene: Scene) -> Recipe:
    """The recipe as a manifest stores it, with the arms and all the options that the scene gave."""
    timing = {"duration": scene.duration, "fps": scene.fps, "substeps": scene.substeps}
    return recipe.model_copy(
        update={
            # Datasets get published, so the author's folders are left out.
            "scene": Path(recipe.scene).name,
            "do": scene.default_arms if recipe.do is None else recipe.do,
            "set": scene.options | timing,
        }
    )


def _read_option(function: SceneFunction, name: str, value: object) -> object:
    default = function.defaults.get(name)
    if name not in function.defaults or isinstance(default, bool | int | float | str):
        # The scene function converts these by their default's type, and refuses an unknown name.
        return value
    if has_stand_in(value):
        if value != plain_data(default):
            raise InputError(
                f"option {name!r} was {value}, which a dataset does not store; "
                f"in Python, pass the scene with its options, as in scene={function.name}({name}=...)"
            )
        return default
    value = _read_literal(value)
    if isinstance(default, np.ndarray) and isinstance(value, list):
        return np.asarray(value)
    return value


def _read_literal(value: object) -> object:
    """Text as the Python literal that it spells, if it spells one, also inside lists. Anything else stays as it is."""
    if isinstance(value, list):
        return [_read_literal(item) for item in value]
    if isinstance(value, str):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return ast.literal_eval(value)
    return value
