"""A scene as JSON, and the checks that make a stored scene safe to run. Reading one executes no code."""

import math
from collections.abc import Callable
from dataclasses import fields
from functools import cache
from pathlib import PurePath
from typing import Any

import numpy as np
from pydantic import ConfigDict, TypeAdapter, ValidationError

from butfor.errors import InputError
from butfor.model.checks import check_scene
from butfor.model.expressions.programs import Node
from butfor.model.limits import LIMITS
from butfor.model.scene import Load, Scene, Variable, mesh_digest
from butfor.model.world import Joint, Part, Solid, Triangles


def scene_to_json(scene: Scene) -> dict[str, Any]:
    """Plain data. A mesh is given by its digest, and infinite and undefined numbers by the words that name them."""
    data: dict[str, Any] = plain_data(scene)
    return data


def scene_from_json(data: Any, read_mesh: Callable[[str], Triangles]) -> Scene:
    """The scene that `scene_to_json` described. `read_mesh` gives the surface that has a digest."""
    try:
        bodies = [
            {**body, "parts": [_with_mesh(part, read_mesh) for part in body.get("parts", ())]}
            for body in data.get("bodies", ())
        ]
        (scene,) = _reader().validate_python([{**data, "bodies": bodies, "functions": {}}])
    except ValidationError as error:
        problem = error.errors()[0]
        where = ".".join(map(str, problem["loc"][1:]))
        raise InputError(f"the stored scene is malformed at {where}: {problem['msg']}") from None
    except (AttributeError, TypeError):
        raise InputError("the stored scene is malformed: it is not an object with a list of bodies") from None
    check_scene(scene)
    return scene


@cache
def _reader() -> TypeAdapter[list[Scene]]:
    # The list is there because pydantic takes no config for a bare dataclass.
    return TypeAdapter(list[Scene], config=ConfigDict(arbitrary_types_allowed=True, extra="forbid"))


def _with_mesh(part: dict[str, Any], read_mesh: Callable[[str], Triangles]) -> dict[str, Any]:
    return {**part, "mesh": read_mesh(str(part["mesh"]))} if "mesh" in part else part


def plain_data(value: Any) -> Any:
    """JSON's own types. Another object, which only an option can be, is given by a stand-in such as <policy>."""
    if isinstance(value, Triangles):
        return mesh_digest(value)
    if isinstance(value, Scene | Variable | Node | Load | Solid | Part | Joint):
        stored = (each for each in fields(value) if each.compare and getattr(value, each.name) != each.default)
        return {each.name: plain_data(getattr(value, each.name)) for each in stored}
    if isinstance(value, tuple | list):
        return [plain_data(item) for item in value]
    if isinstance(value, dict):
        return {str(key): plain_data(item) for key, item in value.items()}
    if isinstance(value, np.ndarray | np.generic) and value.size <= LIMITS.vector:
        return plain_data(value.tolist())
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    if isinstance(value, str | int | float | None):
        return value
    if isinstance(value, PurePath):
        return value.name
    return f"<{getattr(value, '__name__', type(value).__name__).strip('<>')}>"


def has_stand_in(data: Any) -> bool:
    """Whether `plain_data` left out some of what this was made from."""
    if isinstance(data, list | dict):
        return any(map(has_stand_in, data.values() if isinstance(data, dict) else data))
    return isinstance(data, str) and data.startswith("<") and data.endswith(">") and data[1:-1].isidentifier()
