"""From the state of a world's bodies to arrays of pixels."""

import math
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from butfor.compiled.kernels import kernel
from butfor.compiled.lanes import TILE, WIDTH
from butfor.errors import InputError, suggest
from butfor.model.world import World
from butfor.render.cameras import cameras, views
from butfor.render.flow import fill_flow
from butfor.render.frames import Frames
from butfor.render.meshes import STACK
from butfor.render.shapes import PLACEMENT_WIDTH, catalogue
from butfor.render.tiles import FAR, draw_frames

CHANNELS = ("rgb", "depth", "depth_mm", "mask", "flow")

# What the kernel fills in, in its order: the type, the shape of a pixel, and the value in a frame without a view.
_TRACED = {
    "rgb": (np.uint8, (3,), 0),
    "depth": (np.float32, (), np.inf),
    "depth_mm": (np.uint16, (), FAR),
    "mask": (np.uint8, (), 0),
    "wide_mask": (np.uint16, (), 0),
}


@kernel
def _trace(arguments: Any) -> None:
    draw_frames(*arguments)


@kernel
def _follow(arguments: Any) -> None:
    fill_flow(*arguments)


class Renderer:
    """Draws one world at one resolution. It keeps nothing between calls, and threads may share it."""

    def __init__(self, world: World, width: int, height: int) -> None:
        if not all(isinstance(side, int | np.integer) and side > 0 for side in (width, height)):
            raise InputError(f"the resolution is {width}x{height}; give whole numbers of pixels, at least 1")
        self.world, self.width, self.height = world, int(width), int(height)
        self._catalogue = catalogue(world)

    def draw(
        self, frames: Frames, channels: Iterable[str] = ("rgb", "depth", "mask"), following: Frames | None = None
    ) -> dict[str, NDArray[Any]]:
        """The chosen channels of each frame. A frame's pixels depend on that frame's inputs alone.

        `rgb` is uint8 [F, H, W, 3]. `depth` is float32 [F, H, W] in metres, +inf for the sky; `depth_mm` is the same
        in uint16 millimetres, at most 65535. `mask` [F, H, W] is the body's index + 1, 0 for none: uint8, or uint16
        above 255 bodies. `flow` is float32 [F, H, W, 2], in pixels right and down, from each frame to the same
        index of `following`. Frames that resemble the one before them are drawn fastest.
        """
        chosen = list(channels)
        for name in chosen:
            if name not in CHANNELS:
                raise InputError(f"no channel '{name}'; {suggest(name, CHANNELS)}")
        if (count := frames.position.shape[1]) != len(self.world.bodies):
            raise InputError(f"the frames have {count} bodies; give the world's {len(self.world.bodies)}")
        if "flow" not in chosen:
            images = self._images(frames, set(chosen))
        elif following is None or following.position.shape != frames.position.shape:
            raise InputError(f"flow needs the frame after each of the {len(frames)} frames; give them as `following`")
        else:
            images = self._images(frames, {*chosen, "depth", "mask"})
            images["flow"] = np.empty((len(frames), self.height, self.width, 2), np.float32)
            # Flow follows rigid motion, so a body that changes its size has none.
            resized = (np.abs(following.size - frames.size) > 0).any(axis=2, keepdims=True)
            following = replace(following, position=np.where(resized, np.nan, following.position))
            now, then = ((f.position, f.orientation, *cameras(f, self.width, self.height)) for f in (frames, following))
            _follow((now, then, images["depth"], images["mask"], np.empty((count + 1, 4, 3)), images["flow"]))
        return {name: images[name] for name in chosen}

    def _images(self, frames: Frames, wanted: set[str]) -> dict[str, NDArray[Any]]:
        descriptions, nodes, leaves = self._catalogue
        rows, columns, groups = -(-self.height // TILE), -(-self.width // TILE), -(-len(descriptions) // WIDTH)
        focal, poses = cameras(frames, self.width, self.height)
        seen = views(frames, focal, poses)
        mask = "mask" if len(self.world.bodies) < 256 else "wide_mask"
        sources = {name: mask if name == "mask" else name for name in wanted - {"flow"}}
        images = _allocate(set(sources.values()), len(frames), rows * TILE, columns * TILE)
        scratch = (
            np.zeros((2, len(descriptions), PLACEMENT_WIDTH), np.float32),
            np.full((2, groups, 8, WIDTH), np.nan, np.float32),
            np.zeros(groups, np.int64),
            np.empty((rows, columns, 4), np.float32),
        )
        trees = nodes, leaves, np.empty((STACK, 2), np.float32)
        bodies = frames.position, frames.orientation, frames.size, frames.color
        _trace((descriptions, trees, bodies, poses, seen, (self.width, self.height), scratch, tuple(images.values())))
        blank = np.flatnonzero(~np.isfinite(seen).all(axis=1))
        for source in sources.values():
            images[source][blank] = _TRACED[source][2]
        return {
            name: np.ascontiguousarray(images[source][:, : self.height, : self.width])
            for name, source in sources.items()
        }


def _allocate(wanted: set[str], count: int, height: int, width: int) -> dict[str, NDArray[Any]]:
    """All images in one block, which the allocator reuses: paging in separate arrays costs a third of the drawing."""
    shapes = {name: (count * (name in wanted), height, width, *pixel) for name, (_, pixel, _) in _TRACED.items()}
    ends = np.cumsum([math.prod(shapes[name]) * np.dtype(dtype).itemsize for name, (dtype, _, _) in _TRACED.items()])
    pieces = np.split(np.empty(ends[-1], np.uint8), ends[:-1])
    return {
        name: piece.view(_TRACED[name][0]).reshape(shapes[name]) for name, piece in zip(_TRACED, pieces, strict=True)
    }
