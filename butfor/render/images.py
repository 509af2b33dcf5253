"""The arrays that the ray caster fills in."""

import math
from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from butfor.compiled.kernels import inlined
from butfor.compiled.lanes import Lanes, minimum, sqrt, store_tile
from butfor.compiled.memory import copy_array

DEPTH_SCALE = 0.001
"""Metres in one unit of `depth_mm`."""

FARTHEST_MM = 65535
"""In `depth_mm`, the sky and everything beyond 65.534 m."""


class Images(NamedTuple):
    """Arrays [F, H, W, ...], padded to whole tiles. One that is not wanted has no frames."""

    rgb: NDArray[np.uint8]
    depth: NDArray[np.float32]
    depth_mm: NDArray[np.uint16]
    mask: NDArray[np.uint8]
    wide_mask: NDArray[np.uint16]


class PixelFormat(NamedTuple):
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    blank: float
    """The value throughout a frame that has no camera."""


FORMATS = {
    "rgb": PixelFormat(np.dtype(np.uint8), (3,), blank=0),
    "depth": PixelFormat(np.dtype(np.float32), (), blank=np.inf),
    "depth_mm": PixelFormat(np.dtype(np.uint16), (), blank=FARTHEST_MM),
    "mask": PixelFormat(np.dtype(np.uint8), (), blank=0),
    "wide_mask": PixelFormat(np.dtype(np.uint16), (), blank=0),
}


class TileCorner(NamedTuple):
    """The index of a tile's top left pixel."""

    frame: int
    row: int
    column: int


def allocate_images(wanted: Collection[str], frames: int, height: int, width: int) -> Images:
    """Return empty images in one block, which the allocator reuses. Paging in separate ones costs a third more time."""
    shapes = {name: (frames if name in wanted else 0, height, width, *pixel.shape) for name, pixel in FORMATS.items()}
    sizes = {name: math.prod(shapes[name]) * pixel.dtype.itemsize for name, pixel in FORMATS.items()}
    block = np.empty(sum(sizes.values()), np.uint8)
    arrays = {}
    start = 0
    for name, pixel in FORMATS.items():
        arrays[name] = block[start : start + sizes[name]].view(pixel.dtype).reshape(shapes[name])
        start += sizes[name]
    return Images(**arrays)


@inlined
def store_geometry(images: Images, corner: TileCorner, depth: Lanes, body_number: Lanes) -> None:
    """Write a tile's depths and masks, to those images that are wanted."""
    if len(images.depth):
        store_tile(images.depth, corner, (depth,))
    if len(images.depth_mm):
        store_tile(images.depth_mm, corner, (minimum(depth * (1 / DEPTH_SCALE) + 0.5, FARTHEST_MM),))
    if len(images.mask):
        store_tile(images.mask, corner, (body_number,))
    if len(images.wide_mask):
        store_tile(images.wide_mask, corner, (body_number,))


@inlined
def store_color(images: Images, corner: TileCorner, color: tuple[Lanes, Lanes, Lanes]) -> None:
    """Write a tile's colours, which are in linear light from 0 to 1, with a gamma of 2."""
    red, green, blue = color
    store_tile(images.rgb, corner, (sqrt(red) * 255 + 0.5, sqrt(green) * 255 + 0.5, sqrt(blue) * 255 + 0.5))


@inlined
def repeat_previous_frame(images: Images, frame: int) -> None:
    _repeat(images.rgb, frame)
    _repeat(images.depth, frame)
    _repeat(images.depth_mm, frame)
    _repeat(images.mask, frame)
    _repeat(images.wide_mask, frame)


@inlined
def _repeat(image: NDArray[Any], frame: int) -> None:
    if len(image):
        copy_array(image[frame - 1], image[frame])
