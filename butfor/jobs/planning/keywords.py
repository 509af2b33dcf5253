"""What the functions share that take a recipe's settings as keywords: `generate`, `estimate` and `submit`."""

import functools
import inspect
import re
import textwrap
from collections.abc import Callable, Mapping
from typing import ParamSpec, TypeVar

from butfor.errors import InputError, suggest
from butfor.model.recipe import RUN_KEYS, Recipe

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

SETTINGS = tuple(name for name in (*Recipe.model_fields, *RUN_KEYS) if name != "scene")

_RECIPE_ARGUMENTS = """\
scene: A built-in scene's name, "file.py:function", a scene function, the scene that one returned, or a recipe file.
    A keyword that is not None overrides the file's setting.
output: The dataset's folder.
groups: How many groups. By default it is 100.
seed: The seed of all noise. By default it is 0.
do: One arm or several, such as "crate.mass=4@1.0", or [] for none. By default they are the scene's own.
repeats: How many interventional rollouts each arm has. By default it is 1.
resample: What a repeat draws again: "future", the default, for per-frame noise from the arm's start, or "all".
set: The scene's options by name, and `duration`, `fps` and `substeps`.
where: A condition that the observational rollout of each kept group satisfies, such as "distance > 1".
engine: The name of the physics engine. By default it is "mujoco".
contacts: Whether to store contact events. By default they are stored.
render: The channels to store for each frame: any of rgb, depth, mask and flow. By default there are none.
resolution: Their size in pixels, as in 128, "256x192" or (256, 192). By default it is 128.
shard_size: The groups in one file. By default they take about 256 MB before compression."""


def recipe_settings(arguments: Mapping[str, object]) -> dict[str, object]:
    """The settings among a function's `locals()`, which it passes before it assigns to any of them."""
    return {name: arguments[name] for name in SETTINGS}


def takes_recipe(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Describe the settings at the line `{recipe}` of a docstring, and refuse an unknown one as a recipe file would."""
    known = list(inspect.signature(function).parameters)

    @functools.wraps(function)
    def checked(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        for name in keywords:
            if name not in known:
                raise InputError(f"no setting {name!r}; {suggest(name, known)}")
        return function(*arguments, **keywords)

    # Under `python -OO` there are no docstrings.
    if function.__doc__:
        checked.__doc__ = re.sub(
            r"(?P<indent> *)\{recipe\}",
            lambda line: textwrap.indent(_RECIPE_ARGUMENTS, line["indent"]),
            function.__doc__,
        )
    return checked
