"""Cameras and the light. Their settings are variables like any other, and only the renderer reads them."""

from dataclasses import dataclass

from butfor.errors import InputError
from butfor.model.expressions.tree import Value
from butfor.model.language.draft import Draft


@dataclass(frozen=True, eq=False)
class Camera:
    """A pinhole camera with z up. `field_of_view` is vertical, in degrees."""

    position: Value = (1.6, -2.4, 1.5)
    look_at: Value = (0.0, 0.0, 0.1)
    field_of_view: Value = 45.0

    def declare(self, draft: Draft, name: str) -> None:
        draft.define_all(name, "camera", vars(self))
        draft.cameras.append(name)


@dataclass(frozen=True, eq=False)
class Light:
    """The scene's one sun. `direction` is the way that its light travels, and `ambient` lights what it misses."""

    direction: Value = (0.45, 0.35, -1.0)
    color: Value = (1.0, 1.0, 1.0)
    ambient: Value = 0.45

    def declare(self, draft: Draft, name: str) -> None:
        if name != "light":
            raise InputError(f"a scene has one light, and it must be s.light, not s.{name}")
        draft.define_all(name, "light", vars(self))
