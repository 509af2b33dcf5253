"""The `scene` decorator: from an author's function and its options to a finished scene."""

from __future__ import annotations

import inspect
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from types import NoneType
from typing import Any, overload

from pydantic import TypeAdapter, ValidationError

from butfor.errors import InputError, suggest
from butfor.model.checks import check_scene, check_timing
from butfor.model.defaults import with_unused_defaults_implied
from butfor.model.language.cameras import Camera, Light
from butfor.model.language.draft import Draft, SceneNamespace
from butfor.model.limits import LIMITS
from butfor.model.properties import properties_of
from butfor.model.rules import check_scene_rules
from butfor.model.scene import Scene
from butfor.model.scene_json import plain_data

Arms = Sequence[str] | Callable[..., Sequence[str]]

_CONVERTED_TYPES = {
    bool: "true or false",
    int: "a whole number",
    float: "a number, with a point for decimals",
    str: "text",
}
"""The types of option to which a given value is converted, since flags give text, each with its words."""


@dataclass(frozen=True)
class SceneFunction:
    """A function that writes a scene, with the arguments of `scene`. Call it with its options to get the scene."""

    function: Callable[..., None]
    duration: float
    fps: float
    substeps: int
    arms: Arms

    @property
    def name(self) -> str:
        return self.function.__name__

    @property
    def description(self) -> str:
        """The function's docstring."""
        return inspect.getdoc(self.function) or ""

    @property
    def defaults(self) -> dict[str, Any]:
        """The function's own options. `duration`, `fps` and `substeps` are options of every scene besides."""
        _namespace, *parameters = inspect.signature(self.function).parameters.values()
        variadic = (inspect.Parameter.VAR_KEYWORD, inspect.Parameter.VAR_POSITIONAL)
        return {parameter.name: parameter.default for parameter in parameters if parameter.kind not in variadic}

    def __call__(self, **given: Any) -> Scene:
        """Run the function once, and return the scene that it writes.

        Args:
            **given: Any of the options in `defaults`, and `duration`, `fps` or `substeps`.
        """
        settings = self._settings(given)
        options = {name: settings[name] for name in self.defaults}
        check_timing(settings["duration"], settings["fps"], settings["substeps"], LIMITS)

        draft = Draft(self.name, settings["fps"])
        filename = self.function.__code__.co_filename
        with located(filename):
            self.function(SceneNamespace(draft), **options)
            arms = self.arms(**options) if callable(self.arms) else self.arms
        _declare_what_is_missing(draft)

        written = Scene(
            name=self.name,
            duration=float(settings["duration"]),
            fps=float(settings["fps"]),
            substeps=int(settings["substeps"]),
            equations=draft.equations(),
            bodies=tuple(draft.bodies.values()),
            joints=tuple(draft.joints),
            loads=tuple(draft.loads),
            cameras=tuple(draft.cameras),
            default_arms=(arms,) if isinstance(arms, str) else tuple(arms),
            description=self.description,
            options=plain_data(options),
            functions=draft.functions,
        )
        finished = with_unused_defaults_implied(written)
        with located(filename):
            check_scene(finished)
            check_scene_rules(finished)
        return finished

    def _settings(self, given: dict[str, Any]) -> dict[str, Any]:
        """Return the timing and every option, with the given values in place of the defaults."""
        defaults = {"duration": float(self.duration), "fps": float(self.fps), "substeps": self.substeps} | self.defaults
        settings = defaults | {name: self._converted(name, value, defaults) for name, value in given.items()}
        for name, value in settings.items():
            if value is inspect.Parameter.empty:
                raise InputError(f"scene {self.name!r} needs the option {name!r}; give it with --set {name}=VALUE")
        return settings

    def _converted(self, name: str, value: object, defaults: dict[str, Any]) -> object:
        """Return a given value as the type that its option has."""
        if name not in defaults:
            raise InputError(f"no option {name!r} in scene {self.name!r}; {suggest(name, defaults)}")
        option_type = self._option_type(name, defaults[name])
        if option_type not in _CONVERTED_TYPES or (value is None and defaults[name] is None):
            return value
        try:
            return TypeAdapter(option_type).validate_python(str(value) if option_type is str else value)
        except ValidationError:
            wanted = _CONVERTED_TYPES[option_type]
            raise InputError(f"option {name!r} of scene {self.name!r} must be {wanted}, not {value!r}") from None

    def _option_type(self, name: str, default: object) -> type:
        """Return the type of an option's default, or its annotation where that says more, as in `mass: float = 1`."""
        if type(default) in (int, NoneType) or default is inspect.Parameter.empty:
            annotation = self.function.__annotations__.get(name)
            for candidate in _CONVERTED_TYPES:
                if annotation in (candidate, candidate.__name__):
                    return candidate
        return type(default)


def _declare_what_is_missing(draft: Draft) -> None:
    """Give a scene the default gravity, camera and light, where its author gave none."""
    for name in properties_of("world"):
        draft.read(name)
    if not draft.cameras:
        Camera().declare(draft, "default_camera" if "camera" in draft.assigned else "camera")
    if "light.direction" not in draft.variables:
        Light().declare(draft, "light")


@overload
def scene(function: Callable[..., None], /) -> SceneFunction: ...
@overload
def scene(
    *, duration: float = ..., fps: float = ..., substeps: int = ..., arms: Arms = ...
) -> Callable[[Callable[..., None]], SceneFunction]: ...
def scene(
    function: Callable[..., None] | None = None,
    /,
    *,
    duration: float = 3.0,
    fps: float = 30,
    substeps: int = 8,
    arms: Arms = (),
) -> SceneFunction | Callable[[Callable[..., None]], SceneFunction]:
    """Make a scene from a function, as `@scene` or `@scene(duration=...)` above it.

    Args:
        function: Its first argument, `s`, collects the equations that are assigned to it. Its others are options.
        duration: The seconds that a rollout lasts, which must be a whole number of frames.
        fps: Stored frames a second.
        substeps: Physics steps a frame.
        arms: The arms of a recipe that names none, or a function of the options that returns them.

    Returns:
        What `generate` takes as its scene. Calling it with options gives the finished scene.
    """

    def decorate(function: Callable[..., None]) -> SceneFunction:
        if not inspect.isfunction(function) or function.__code__.co_argcount == 0:
            raise InputError("write @scene or @scene(duration=...) above a function whose first argument is s")
        return SceneFunction(function, duration, fps, substeps, arms)

    return decorate(function) if function else decorate


@contextmanager
def located(filename: str) -> Iterator[None]:
    """Report any mistake in an author's code as one `InputError`, with the line of this file that made it."""
    try:
        yield
    except Exception as error:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == filename]
        place = f"{filename}, line {lines[-1]}" if lines else filename
        raise InputError(f"{place}: {_explanation(error)}") from error


def _explanation(error: Exception) -> str:
    # NumPy wraps what an expression raises inside a tuple in an error of its own.
    for candidate in (error, error.__cause__):
        if isinstance(candidate, InputError):
            return str(candidate)
    return f"{type(error).__name__}: {error}"
