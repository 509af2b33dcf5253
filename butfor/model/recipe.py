"""A recipe: the settings of a dataset, from flags, from Python or from a YAML file."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

import yaml
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from butfor.errors import InputError, suggest
from butfor.model.engines import DEFAULT_ENGINE, ENGINES
from butfor.model.experiment import Resample
from butfor.model.limits import FORMAT_LIMITS, LIMITS, Limits, require_within

RUN_KEYS = ("output", "workers")
"""Keys of a recipe file that say where and how to run, and are no part of the dataset."""

PIXEL_BYTES = {"rgb": 3, "depth": 2, "mask": 1, "flow": 8}
CHANNELS = tuple(PIXEL_BYTES)
Resolution = int | str | Sequence[int]
"""As a user gives one: 128, "256x192" or (256, 192)."""

DEFAULT_RESOLUTION = (128, 128)

# The most characters of a bad name, and of a bad value, that a message repeats.
_NAME_SHOWN = 50
_VALUE_SHOWN = 200

_YAML_NULLS = ("", "null", "~")


def read_channels(given: object) -> tuple[str, ...]:
    """Return the channels that text such as "mask,rgb", or a list, names, in the order of `CHANNELS`."""
    items = given if isinstance(given, list | tuple) else str(given).split(",")
    names = [str(item).strip() for item in items]
    for name in names:
        if name not in CHANNELS:
            raise InputError(f"no channel {name[:_NAME_SHOWN]!r} to render; {suggest(name, CHANNELS)}")
    return tuple(name for name in CHANNELS if name in names)


def read_resolution(given: object, limits: Limits = LIMITS) -> tuple[int, int]:
    """Return the width and height in pixels, from 128, "256x192" or (256, 192)."""
    text = "x".join(map(str, given)) if isinstance(given, list | tuple) else str(given)
    match = re.fullmatch(r"(?P<width>[0-9]{1,9})(?:x(?P<height>[0-9]{1,9}))?", text.strip().lower())
    if match:
        width = int(match["width"])
        height = int(match["height"] or width)
        if 0 < width <= limits.resolution and 0 < height <= limits.resolution:
            return width, height
    raise InputError(
        f"resolution {text[:_NAME_SHOWN]!r} cannot be used; give 1 to {limits.resolution:,} pixels, "
        "as in 128, or 256x192 for width and height"
    )


def _read_stored_resolution(given: object) -> tuple[int, int]:
    return read_resolution(given, FORMAT_LIMITS)


def _as_list(value: object) -> object:
    return [value] if isinstance(value, str) else value


class Recipe(BaseModel):
    """The settings that decide a dataset. The manual's page on concepts explains each.

    The class takes whatever a release may have stored, an unknown engine included. `make_recipe` adds today's rules.

    Attributes:
        do: The arms, or None for the scene's own.
        shard_size: The groups in a file, or None for as many as make a file of a handy size.
    """

    model_config = ConfigDict(extra="forbid", frozen=True)

    scene: str
    groups: int = Field(100, ge=1, le=FORMAT_LIMITS.groups)
    seed: int = Field(0, ge=0, lt=2**64)
    do: Annotated[tuple[str, ...] | None, BeforeValidator(_as_list)] = None
    repeats: int = Field(1, ge=0, le=FORMAT_LIMITS.repeats)
    resample: Resample = "future"
    set: dict[str, Any] = Field(default_factory=dict)
    engine: str = DEFAULT_ENGINE
    shard_size: int | None = Field(None, ge=1)
    contacts: bool = True
    where: str | None = None
    render: Annotated[tuple[str, ...], BeforeValidator(read_channels)] = ()
    resolution: Annotated[tuple[int, int], BeforeValidator(_read_stored_resolution)] | None = None

    @model_validator(mode="before")
    @classmethod
    def _default_resolution(cls, settings: object) -> object:
        if isinstance(settings, Mapping) and settings.get("render") and settings.get("resolution") is None:
            return {**settings, "resolution": DEFAULT_RESOLUTION}
        return settings

    @property
    def pixels_text(self) -> str:
        """The stored pixels in words, such as "rgb,mask at 128x128"."""
        if not self.render:
            return "no pixels"
        return f"{','.join(self.render)} at {'x'.join(map(str, self.resolution or ()))}"

    @property
    def frame_bytes(self) -> int:
        """The size of one frame of one camera's stored channels, before compression."""
        width, height = self.resolution or (0, 0)
        return width * height * sum(PIXEL_BYTES[channel] for channel in self.render)

    def has_pixels_of(self, other: "Recipe") -> bool:
        """Return whether this recipe stores every pixel that the other does."""
        return not other.render or (set(other.render) <= set(self.render) and other.resolution == self.resolution)


def make_recipe(settings: Mapping[str, Any]) -> Recipe:
    """Return the recipe of a dataset that is to be made, or refuse the settings in one sentence."""
    try:
        recipe = Recipe.model_validate(settings)
    except ValidationError as error:
        raise _refusal(error) from None
    if recipe.engine not in ENGINES:
        raise InputError(f"engine should be {' or '.join(map(repr, ENGINES))}, not {recipe.engine[:_VALUE_SHOWN]!r}")
    require_within(recipe.groups, LIMITS.groups, "groups")
    require_within(recipe.repeats, LIMITS.repeats, "repeats")
    if recipe.resolution:
        read_resolution(recipe.resolution)
    return recipe


def _refusal(error: ValidationError) -> InputError:
    """Return pydantic's most telling complaint in butfor's words. A misspelt key often causes the others."""
    problems = error.errors()
    unknown_keys = [problem for problem in problems if problem["type"] == "extra_forbidden"]
    problem = (unknown_keys or problems)[0]
    cause = problem.get("ctx", {}).get("error")
    if isinstance(cause, InputError):
        return cause
    key = str(problem["loc"][0])
    if unknown_keys:
        return InputError(f"no setting {key!r}; {suggest(key, [*Recipe.model_fields, *RUN_KEYS])}")
    if problem["type"] == "missing":
        return InputError(f"the recipe names no {key}; add a line such as 'scene: push'")
    wanted, _, _ = problem["msg"].removeprefix("Input ").removeprefix("Value error, ").partition(", unable")
    return InputError(f"{key} {wanted}, not {str(problem['input'])[:_VALUE_SHOWN]!r}")


def read_recipe(path: Path) -> dict[str, Any]:
    """Return a recipe file's settings, with its paths taken from its own folder.

    Values stay text until their type is known, so `010` is ten and `1e-3` a number.
    """
    written = _load_yaml(path)
    if not isinstance(written, dict):
        raise InputError(f"the recipe {path} must hold lines of the form 'key: value', such as 'scene: push'")
    settings = {key: value for key, value in written.items() if value not in _YAML_NULLS}
    scene = settings.get("scene")
    if isinstance(scene, str) and ".py" in scene:
        settings["scene"] = str(path.parent / Path(scene).expanduser())
    output = settings.get("output")
    if isinstance(output, str):
        settings["output"] = str(path.parent / Path(output).expanduser())
    return settings


def _load_yaml(path: Path) -> object:
    try:
        require_within(path.stat().st_size, LIMITS.recipe_bytes, "bytes")
        text = path.read_bytes()
        _check_structure(text)
        return yaml.load(text, _RecipeLoader)
    except OSError as error:
        raise InputError(f"cannot read the recipe {path}: {error.strerror}") from None
    except (yaml.YAMLError, InputError) as error:
        problem = " ".join(str(error).replace('in "<byte string>", ', "at ").split())
        raise InputError(f"the recipe {path} cannot be read: {problem}") from None


def _check_structure(text: bytes) -> None:
    """Refuse deep nesting and aliases, with which a small file can take any amount of memory, and tags and anchors.

    YAML would drop those from a value, and so read `where: ! falls` as `where: falls`.
    """
    depth = 0
    for event in yaml.parse(text, yaml.BaseLoader):
        if isinstance(event, yaml.CollectionStartEvent):
            depth += 1
            require_within(depth, LIMITS.nesting, "nested lists")
        elif isinstance(event, yaml.CollectionEndEvent):
            depth -= 1
        elif isinstance(event, yaml.AliasEvent):
            raise InputError(f"*{event.anchor} refers to another part of the file; write the value out")
        if isinstance(event, yaml.ScalarEvent | yaml.CollectionStartEvent):
            _refuse_markup(event)


def _refuse_markup(event: yaml.ScalarEvent | yaml.CollectionStartEvent) -> None:
    line = event.start_mark.line + 1 if event.start_mark else 0
    if event.tag is not None:
        raise InputError(
            f"the ! on line {line} begins a YAML tag; to negate, write 'not', and put other text in quotes"
        )
    if event.anchor is not None:
        raise InputError(f"the & on line {line} begins a YAML anchor; write the value out, or put it in quotes")


class _RecipeLoader(yaml.BaseLoader):
    """Leaves every value as text, reads - in a key as _, and refuses a repeated key."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        mapping: dict[str, Any] = {}
        for key_node, value_node in node.value:
            key = str(self.construct_object(key_node, deep)).replace("-", "_")
            if key in mapping:
                raise InputError(f"{key!r} is given twice, the second time on line {key_node.start_mark.line + 1}")
            mapping[key] = self.construct_object(value_node, deep)
        return mapping
