"""A recipe: the settings of a dataset, from flags, from Python or from a YAML file."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

import yaml
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from butfor.errors import InputError, suggest
from butfor.model.experiment import Resample
from butfor.model.limits import LIMITS, require_within

RUN_KEYS = ("output", "workers")
"""Keys of a recipe file that say where and how to run, and are no part of the dataset."""

PIXEL_BYTES = {"rgb": 3, "depth": 2, "mask": 1, "flow": 8}
CHANNELS = tuple(PIXEL_BYTES)
DEFAULT_RESOLUTION = (128, 128)


def read_channels(given: Any) -> tuple[str, ...]:
    """From "mask,rgb" or a list, in the order of `CHANNELS`."""
    names = [str(name).strip() for name in (given if isinstance(given, list | tuple) else str(given).split(","))]
    for name in names:
        if name not in CHANNELS:
            raise InputError(f"no channel {name[:50]!r} to render; {suggest(name, CHANNELS)}")
    return tuple(name for name in CHANNELS if name in names)


def read_resolution(given: Any) -> tuple[int, int]:
    """The width and height, from 128, "256x192" or (256, 192)."""
    text = "x".join(map(str, given)) if isinstance(given, list | tuple) else str(given)
    match = re.fullmatch(r"([0-9]{1,9})(?:x([0-9]{1,9}))?", text.strip().lower())
    width, height = (int(match[1]), int(match[2] or match[1])) if match else (0, 0)
    if not (0 < width <= LIMITS.resolution and 0 < height <= LIMITS.resolution):
        raise InputError(
            f"resolution {text[:50]!r} cannot be used; give 1 to {LIMITS.resolution:,} pixels, "
            "as in 128, or 256x192 for width and height"
        )
    return width, height


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


class Recipe(BaseModel):
    """`do` is None for the scene's default arms, and `shard_size` for as many groups as make a file of a handy size."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    scene: str
    groups: int = Field(100, ge=1, le=LIMITS.groups)
    seed: int = Field(0, ge=0, lt=2**64)
    do: Annotated[tuple[str, ...] | None, BeforeValidator(_as_list)] = None
    repeats: int = Field(1, ge=0, le=LIMITS.repeats)
    resample: Resample = "future"
    set: dict[str, Any] = Field(default_factory=dict)
    engine: Literal["mujoco", "pybullet"] = "mujoco"
    shard_size: int | None = Field(None, ge=1)
    contacts: bool = True
    where: str | None = None
    render: Annotated[tuple[str, ...], BeforeValidator(read_channels)] = ()
    resolution: Annotated[tuple[int, int], BeforeValidator(read_resolution)] | None = None

    @model_validator(mode="before")
    @classmethod
    def _resolve_pixels(cls, settings: Any) -> Any:
        if isinstance(settings, Mapping) and settings.get("render") and settings.get("resolution") is None:
            return {**settings, "resolution": DEFAULT_RESOLUTION}
        return settings

    @property
    def pixels_text(self) -> str:
        return f"{','.join(self.render)} at {'x'.join(map(str, self.resolution or ()))}" if self.render else "no pixels"

    @property
    def frame_bytes(self) -> int:
        """Of one camera's stored channels, before compression."""
        width, height = self.resolution or (0, 0)
        return width * height * sum(PIXEL_BYTES[channel] for channel in self.render)

    def has_pixels_of(self, other: "Recipe") -> bool:
        """Whether this recipe stores every pixel that the other does."""
        return not other.render or (set(other.render) <= set(self.render) and other.resolution == self.resolution)


def make_recipe(settings: Mapping[str, Any]) -> Recipe:
    try:
        return Recipe.model_validate(settings)
    except ValidationError as error:
        problem = next((each for each in error.errors() if each["type"] == "extra_forbidden"), error.errors()[0])
        if isinstance(cause := problem.get("ctx", {}).get("error"), InputError):
            raise cause from None
        key = str(problem["loc"][0])
        if problem["type"] == "extra_forbidden":
            raise InputError(f"no setting {key!r}; {suggest(key, [*Recipe.model_fields, *RUN_KEYS])}") from None
        if problem["type"] == "missing":
            raise InputError(f"the recipe names no {key}; add a line such as 'scene: push'") from None
        wanted = problem["msg"].removeprefix("Input ").removeprefix("Value error, ").partition(", unable")[0]
        raise InputError(f"{key} {wanted}, not {str(problem['input'])[:200]!r}") from None


def read_recipe(path: Path) -> dict[str, Any]:
    """A recipe file's settings. Values stay text until their type is known, so `010` is ten and `1e-3` a number."""
    try:
        require_within(path.stat().st_size, LIMITS.recipe_bytes, "bytes")
        text = path.read_bytes()
        _check_structure(text)
        settings = yaml.load(text, _Loader)
    except OSError as error:
        raise InputError(f"cannot read the recipe {path}: {error.strerror}") from None
    except (yaml.YAMLError, InputError) as error:
        problem = " ".join(str(error).replace('in "<byte string>", ', "at ").split())
        raise InputError(f"the recipe {path} cannot be read: {problem}") from None
    if not isinstance(settings, dict):
        raise InputError(f"the recipe {path} must hold lines of the form 'key: value', such as 'scene: push'")
    settings = {key: value for key, value in settings.items() if value not in ("", "null", "~")}
    for key in ("scene", "output"):
        if isinstance(value := settings.get(key), str) and (key == "output" or ".py" in value):
            settings[key] = str(path.parent / Path(value).expanduser())
    return settings


def _check_structure(text: bytes) -> None:
    depth = 0
    for event in yaml.parse(text, yaml.BaseLoader):
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        require_within(depth, LIMITS.nesting, "nested lists")
        if isinstance(event, yaml.AliasEvent):
            raise InputError(f"*{event.anchor} refers to another part of the file; write the value out")


class _Loader(yaml.BaseLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        mapping: dict[str, Any] = {}
        for key_node, value_node in node.value:
            key = str(self.construct_object(key_node, deep)).replace("-", "_")
            if key in mapping:
                raise InputError(f"{key!r} is given twice, the second time on line {key_node.start_mark.line + 1}")
            mapping[key] = self.construct_object(value_node, deep)
        return mapping
