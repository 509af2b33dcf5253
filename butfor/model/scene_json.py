"""A scene as JSON, and back. Reading one executes no code."""

import math
from collections.abc import Callable
from dataclasses import fields, replace
from functools import cache
from pathlib import PurePath
from typing import Any

import numpy as np
from pydantic import ConfigDict, TypeAdapter, ValidationError

from butfor.errors import InputError
from butfor.model.checks import check_scene, check_sizes
from butfor.model.defaults import with_implied_properties
from butfor.model.expressions.programs import Node
from butfor.model.limits import FORMAT_LIMITS
from butfor.model.scene import Load, Scene, Variable, mesh_digest
from butfor.model.world import Joint, Part, Solid, Triangles


def scene_to_json(scene: Scene) -> dict[str, Any]:
    """Return a scene as JSON's own types, without its implied variables. See `plain_data`."""
    data: dict[str, Any] = plain_data(replace(scene, equations=scene.stored_equations))
    return data


def scene_from_json(data: Any, read_mesh: Callable[[str], Triangles]) -> Scene:
    """Return the scene that `scene_to_json` described, in this release or in an earlier one.

    A property that it lacks takes its default. It is checked to be safe to interpret, but not against today's rules for
    running, which `rules.require_may_run` applies.

    Args:
        data: Parsed JSON, from a file that need not be trusted.
        read_mesh: Gives the surface that has a digest.
    """
    try:
        bodies = [_with_meshes(body, read_mesh) for body in data.get("bodies", ())]
        (stored,) = _validator().validate_python([{**data, "bodies": bodies, "functions": {}}])
    except ValidationError as error:
        problem = error.errors()[0]
        _place_in_list, *path = problem["loc"]
        raise InputError(f"the stored scene is malformed at {'.'.join(map(str, path))}: {problem['msg']}") from None
    except (AttributeError, TypeError):
        raise InputError("the stored scene is malformed: it is not an object with a list of bodies") from None
    if any(variable.implied for variable in stored.equations):
        raise InputError("the stored scene is malformed: it holds a variable that it calls implied")
    check_sizes(stored, FORMAT_LIMITS)
    scene = with_implied_properties(stored)
    check_scene(scene)
    return scene


def plain_data(value: object) -> Any:
    """Return a value as JSON's own types.

    A record leaves out the fields that have their defaults. A mesh is given by its digest, and an infinite or undefined
    number by the word that names it. Another object, which only an option can be, gets a stand-in such as <policy>.
    """
    if isinstance(value, Triangles):
        return mesh_digest(value)
    if isinstance(value, Scene | Variable | Node | Load | Solid | Part | Joint):
        stored = (
            field.name for field in fields(value) if field.compare and getattr(value, field.name) != field.default
        )
        return {name: plain_data(getattr(value, name)) for name in stored}
    if isinstance(value, tuple | list):
        return [plain_data(item) for item in value]
    if isinstance(value, dict):
        return {str(key): plain_data(item) for key, item in value.items()}
    if isinstance(value, np.ndarray | np.generic) and value.size <= FORMAT_LIMITS.vector:
        return plain_data(value.tolist())
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    if isinstance(value, str | int | float | None):
        return value
    if isinstance(value, PurePath):
        return value.name
    name = getattr(value, "__name__", type(value).__name__)
    return f"<{name.strip('<>')}>"


def has_stand_in(data: object) -> bool:
    """Return whether `plain_data` left out some of what this was made from."""
    if isinstance(data, dict):
        return any(map(has_stand_in, data.values()))
    if isinstance(data, list):
        return any(map(has_stand_in, data))
    return isinstance(data, str) and data.startswith("<") and data.endswith(">") and data[1:-1].isidentifier()


@cache
def _validator() -> TypeAdapter[list[Scene]]:
    # The list is there because pydantic takes no config for a bare dataclass.
    return TypeAdapter(list[Scene], config=ConfigDict(arbitrary_types_allowed=True, extra="forbid"))


def _with_meshes(body: dict[str, Any], read_mesh: Callable[[str], Triangles]) -> dict[str, Any]:
    """Return a stored body with surfaces in place of their digests."""
    parts = []
    for part in body.get("parts", ()):
        surfaces: dict[str, object] = {"pieces": [read_mesh(str(digest)) for digest in part.get("pieces", ())]}
        if "mesh" in part:
            surfaces["mesh"] = read_mesh(str(part["mesh"]))
        parts.append(part | surfaces)
    return {**body, "parts": parts}
