"""What the renderer is told about each frame."""

from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from butfor.errors import InputError

Numbers = NDArray[np.floating[Any]]


@dataclass(frozen=True, eq=False)
class Frames:
    """F frames of B bodies, in any order and from any rollouts. Arrays are broadcast to these shapes.

    `position` [F, B, 3] and `orientation` [F, B, 4] are NaN while a body is absent. `size` and `color` (0 to 1) are
    [F, B, 3]. `camera_position`, `look_at`, `light_direction` (the way that the light travels) and `light_color` are
    [F, 3]. `field_of_view` (vertical, in degrees) and `ambient` are [F].
    """

    position: Numbers
    orientation: Numbers
    size: Numbers
    color: Numbers
    camera_position: Numbers
    look_at: Numbers
    field_of_view: Numbers
    light_direction: Numbers
    light_color: Numbers
    ambient: Numbers

    def __post_init__(self) -> None:
        full = np.shape(self.position)
        if len(full) != 3 or full[2] != 3:
            raise InputError(f"position has shape {full}; give [frames, bodies, 3]")
        shapes: dict[str, tuple[int, ...]] = {"position": full, "size": full, "color": full}
        shapes |= {"orientation": (*full[:2], 4), "field_of_view": full[:1], "ambient": full[:1]}
        for field in fields(self):
            value, shape = np.asarray(getattr(self, field.name)), shapes.get(field.name, (full[0], 3))
            try:
                object.__setattr__(self, field.name, np.array(np.broadcast_to(value, shape), np.float64, order="C"))
            except ValueError:
                raise InputError(f"{field.name} has shape {value.shape}; give numbers of shape {shape}") from None
        negative = np.isfinite(self.position) & (self.size < 0)
        if negative.any():
            body = np.argwhere(negative)[0, 1]
            refuse(f"the size of body {body}", self.size[:, body], negative[:, body].any(axis=1), "give none below 0")

    def __len__(self) -> int:
        return len(self.position)

    def __getitem__(self, chosen: slice | NDArray[np.integer[Any]] | list[int]) -> Self:
        return type(self)(*(getattr(self, field.name)[chosen] for field in fields(self)))


def refuse(name: str, values: Numbers, wrong: Any, advice: str) -> None:
    """Raise for the first frame that is `wrong` [F]."""
    if wrong.any():
        frame = int(wrong.argmax())
        raise InputError(f"{name} is {values[frame].tolist()} in frame {frame}; {advice}")
