"""What the renderer is told about each frame."""

from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from butfor.arrays import Flags
from butfor.errors import InputError

Numbers = NDArray[np.floating[Any]]


@dataclass(frozen=True, eq=False)
class Frames:
    """The state of B bodies, a camera and a light in F frames, which may be in any order and from any rollouts.

    `position` sets F and B, and the other arguments are broadcast to their shapes. Units are metres, and z is up.
    Indexing with a slice or a list of frames gives those frames.

    Args:
        position: Each body's centre [F, B, 3], or NaN while it is absent.
        orientation: Each body's w-x-y-z quaternion [F, B, 4].
        size: Each primitive's size [F, B, 3], padded with zeros as `butfor.model.world.Solid` describes.
        color: Each body's red, green and blue [F, B, 3], from 0 to 1.
        camera_position: Where the camera is [F, 3].
        look_at: The point at the centre of the image [F, 3].
        field_of_view: The camera's vertical angle [F], in degrees.
        light_direction: The way that the sun's light travels [F, 3], of any length.
        light_color: The sun's red, green and blue [F, 3], where 1 is full daylight.
        ambient: The strength of the ambient light [F], from 0 to 1.

    Raises:
        InputError: If an argument does not fit its shape, or a present body's size is negative.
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
        for name, shape in self._shapes().items():
            given = np.asarray(getattr(self, name))
            try:
                full = np.array(np.broadcast_to(given, shape), np.float64, order="C")
            except ValueError:
                raise InputError(f"{name} has shape {given.shape}; give numbers of shape {shape}") from None
            object.__setattr__(self, name, full)
        negative = np.isfinite(self.position) & (self.size < 0)
        if negative.any():
            _, body, _ = np.argwhere(negative)[0]
            refuse(f"the size of body {body}", self.size[:, body], negative[:, body].any(axis=1), "give none below 0")

    def _shapes(self) -> dict[str, tuple[int, ...]]:
        given = np.shape(self.position)
        if len(given) != 3 or given[2] != 3:
            raise InputError(f"position has shape {given}; give [frames, bodies, 3]")
        frames, bodies, _ = given
        return {
            "position": (frames, bodies, 3),
            "orientation": (frames, bodies, 4),
            "size": (frames, bodies, 3),
            "color": (frames, bodies, 3),
            "camera_position": (frames, 3),
            "look_at": (frames, 3),
            "field_of_view": (frames,),
            "light_direction": (frames, 3),
            "light_color": (frames, 3),
            "ambient": (frames,),
        }

    def __len__(self) -> int:
        return len(self.position)

    def __getitem__(self, chosen: slice | NDArray[np.integer[Any]] | list[int]) -> Self:
        return type(self)(*(getattr(self, field.name)[chosen] for field in fields(self)))


def refuse(name: str, values: Numbers, wrong: Flags | np.bool_, advice: str) -> None:
    """Raise an error about the first frame that is `wrong` [F], if there is one."""
    if wrong.any():
        frame = int(wrong.argmax())
        raise InputError(f"{name} is {values[frame].tolist()} in frame {frame}; {advice}")
