"""From the state of a world's bodies to arrays of pixels."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from butfor.arrays import ceil_div
from butfor.compiled.lanes import TILE
from butfor.errors import InputError, suggest
from butfor.model.world import World
from butfor.render.cameras import pinholes_of, undefined_frames, views_of
from butfor.render.flow import optical_flow
from butfor.render.frames import Frames
from butfor.render.geometry.shapes import geometry_of
from butfor.render.images import FORMATS, allocate_images
from butfor.render.tiles import draw_frames

CHANNELS = ("rgb", "depth", "depth_mm", "mask", "flow")


class Renderer:
    """Draws one world at one resolution. It keeps nothing between calls, and threads may share it.

    Args:
        world: The bodies' kinds and parts, as in `scene.world`.
        width: The images' width in pixels.
        height: The images' height in pixels.

    Raises:
        InputError: If a side is not a whole number above 0, or a mesh is empty or not finite.
    """

    def __init__(self, world: World, width: int, height: int) -> None:
        if not all(isinstance(side, int | np.integer) and side > 0 for side in (width, height)):
            raise InputError(f"the resolution is {width}x{height}; give whole numbers of pixels, at least 1")
        self.world = world
        self.width = int(width)
        self.height = int(height)
        self._geometry = geometry_of(world)

    def draw(
        self, frames: Frames, channels: Iterable[str] = ("rgb", "depth", "mask"), following: Frames | None = None
    ) -> dict[str, NDArray[Any]]:
        """Draw frames. Each frame's pixels depend on that frame's inputs alone.

        Args:
            frames: The state of the world's bodies, the camera and the light in F frames. Frames that resemble the
                one before them are drawn fastest.
            channels: Any of "rgb", "depth", "depth_mm", "mask" and "flow".
            following: The frame after each of `frames`. Only flow needs it.

        Returns:
            An array for each channel, by name.

            - `rgb` is uint8 [F, H, W, 3].
            - `depth` is float32 [F, H, W]: metres along the camera's axis, and +inf for the sky.
            - `depth_mm` is the same in uint16 millimetres, at most 65535.
            - `mask` [F, H, W] is the body's index + 1, and 0 for none. It is uint8, or uint16 above 255 bodies.
            - `flow` is float32 [F, H, W, 2]: pixels right and down to the same surface point in `following`.
        """
        chosen = list(channels)
        for name in chosen:
            if name not in CHANNELS:
                raise InputError(f"no channel '{name}'; {suggest(name, CHANNELS)}")
        _, bodies, _ = frames.position.shape
        if bodies != len(self.world.bodies):
            raise InputError(f"the frames have {bodies} bodies; give the world's {len(self.world.bodies)}")
        traced = set(chosen) - {"flow"}
        if "flow" in chosen:
            if following is None or following.position.shape != frames.position.shape:
                raise InputError(
                    f"flow needs the frame after each of the {len(frames)} frames; give them as `following`"
                )
            images = self._trace(frames, traced | {"depth", "mask"})
            images["flow"] = optical_flow(frames, following, images["depth"], images["mask"])
        else:
            images = self._trace(frames, traced)
        return {name: images[name] for name in chosen}

    def _trace(self, frames: Frames, channels: set[str]) -> dict[str, NDArray[Any]]:
        cameras = pinholes_of(frames, self.height)
        views = views_of(frames, cameras)
        image_names = {channel: channel for channel in channels}
        if "mask" in channels and len(self.world.bodies) > np.iinfo(np.uint8).max:
            image_names["mask"] = "wide_mask"
        padded_height = ceil_div(self.height, TILE) * TILE
        padded_width = ceil_div(self.width, TILE) * TILE
        images = allocate_images(image_names.values(), len(frames), padded_height, padded_width)

        draw_frames(self._geometry, frames, cameras.extrinsics, views, self.width, self.height, images)

        undefined = undefined_frames(views)
        cropped = {}
        for channel, name in image_names.items():
            image = getattr(images, name)
            image[undefined] = FORMATS[name].blank
            cropped[channel] = np.ascontiguousarray(image[:, : self.height, : self.width])
        return cropped
