"""Cameras and the light. Their settings are variables like any other, and only the renderer reads them."""

from __future__ import annotations

from dataclasses import dataclass

from butfor.errors import InputError
from butfor.model.expressions.tree import Value
from butfor.model.language.draft import Draft, given_values
from butfor.model.properties import DEFAULTS, properties_of


@dataclass(frozen=True, eq=False)
class Camera:
    """A pinhole camera with z up. Every argument may be an expression.

    Args:
        position: Where it is, in metres in the world frame.
        look_at: The point at the centre of the picture.
        field_of_view: The vertical angle that it sees, in degrees.
    """

    position: Value = DEFAULTS["camera.position"]
    look_at: Value = DEFAULTS["camera.look_at"]
    field_of_view: Value = DEFAULTS["camera.field_of_view"]

    def declare(self, draft: Draft, name: str) -> None:
        draft.define_properties(name, "camera", given_values(self, properties_of("camera")))
        draft.cameras.append(name)


@dataclass(frozen=True, eq=False)
class Light:
    """The scene's one sun, which must be assigned to `s.light`. Every argument may be an expression.

    Args:
        direction: The way that its light travels, in the world frame.
        color: Red, green and blue, where 1 is full brightness.
        ambient: The share of the light, from 0 to 1, that also reaches what the sun misses.
    """

    direction: Value = DEFAULTS["light.direction"]
    color: Value = DEFAULTS["light.color"]
    ambient: Value = DEFAULTS["light.ambient"]

    def declare(self, draft: Draft, name: str) -> None:
        if name != "light":
            raise InputError(f"a scene has one light, and it must be s.light, not s.{name}")
        draft.define_properties(name, "light", given_values(self, properties_of("light")))
