"""The `scene` decorator: from an author's function and its options to a finished scene."""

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
from butfor.model.language.cameras import Camera, Light
from butfor.model.language.draft import Draft, Equations
from butfor.model.scene import Scene
from butfor.model.scene_json import plain_data

Arms = Sequence[str] | Callable[..., Sequence[str]]
TIMING = ("duration", "fps", "substeps")
_SIMPLE = {bool: "true or false", int: "a whole number", float: "a number, with a point for decimals", str: "text"}


@dataclass(frozen=True)
class SceneFunction:
    """A function that writes a scene. Call it with its options to get the scene."""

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
        return inspect.getdoc(self.function) or ""

    @property
    def defaults(self) -> dict[str, Any]:
        """The function's own options. `duration`, `fps` and `substeps` are options of every scene besides."""
        _, *parameters = inspect.signature(self.function).parameters.values()
        return {
            each.name: each.default for each in parameters if each.kind not in (each.VAR_KEYWORD, each.VAR_POSITIONAL)
        }

    def __call__(self, **given: Any) -> Scene:
        settings: dict[str, Any] = {"duration": float(self.duration), "fps": float(self.fps), "substeps": self.substeps}
        settings |= self.defaults
        settings |= {name: self._option(name, value, settings) for name, value in given.items()}
        options = {name: settings[name] for name in self.defaults}
        for name, value in options.items():
            if value is inspect.Parameter.empty:
                raise InputError(f"scene {self.name!r} needs the option {name!r}; give it with --set {name}=VALUE")
        duration, fps, substeps = (settings[name] for name in TIMING)
        check_timing(duration, fps, substeps)

        draft = Draft(self.name, fps)
        with located(self.function.__code__.co_filename):
            self.function(Equations(draft), **options)
            arms = self.arms(**options) if callable(self.arms) else self.arms
        draft.read("gravity")
        if not draft.cameras:
            Camera().declare(draft, "camera" if "camera" not in draft.assigned else "default_camera")
        if "light.direction" not in draft.variables:
            Light().declare(draft, "light")
        finished = Scene(
            name=self.name,
            duration=float(duration),
            fps=float(fps),
            substeps=int(substeps),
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
        with located(self.function.__code__.co_filename):
            check_scene(finished)
        return finished

    def _option(self, name: str, value: Any, defaults: dict[str, Any]) -> Any:
        """A given option, as the type that its default has."""
        if name not in defaults:
            raise InputError(f"no option {name!r} in scene {self.name!r}; {suggest(name, defaults)}")
        kind = type(defaults[name])
        if kind in (int, NoneType) or defaults[name] is inspect.Parameter.empty:
            annotation = self.function.__annotations__.get(name)
            kind = next((each for each in _SIMPLE if annotation in (each, each.__name__)), kind)
        if kind not in _SIMPLE or (value is None and defaults[name] is None):
            return value
        try:
            return TypeAdapter(kind).validate_python(str(value) if kind is str else value)
        except ValidationError:
            wanted = _SIMPLE[kind]
            raise InputError(f"option {name!r} of scene {self.name!r} must be {wanted}, not {value!r}") from None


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
    """Make a scene from a function whose first argument collects equations and whose others are options.

    A rollout lasts `duration` seconds, with `fps` stored frames a second and `substeps` physics steps a frame. `arms`
    are used when a recipe names none. They may be a function of the options.
    """

    def decorate(function: Callable[..., None]) -> SceneFunction:
        if not inspect.isfunction(function) or not function.__code__.co_argcount:
            raise InputError("write @scene or @scene(duration=...) above a function whose first argument is s")
        return SceneFunction(function, duration, fps, substeps, arms)

    return decorate(function) if function else decorate


@contextmanager
def located(filename: str) -> Iterator[None]:
    """Report any mistake in an author's code as one message, with the line that made it."""
    try:
        yield
    except Exception as error:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == filename]
        # NumPy wraps what an expression raises inside a tuple.
        own = next((each for each in (error, error.__cause__) if isinstance(each, InputError)), None)
        cause = str(own) if own else f"{type(error).__name__}: {error}"
        raise InputError(f"{filename}{f', line {lines[-1]}' if lines else ''}: {cause}") from error
