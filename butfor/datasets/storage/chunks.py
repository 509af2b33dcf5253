"""Compresses arrays into HDF5 chunks without HDF5, which would hold one lock while it did so.

The result is what HDF5's own shuffle, deflate and Fletcher-32 filters read, so files need no plugin.
"""

import itertools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from isal import isal_zlib
from numpy.typing import NDArray

from butfor.compiled.kernels import kernel

CHUNK_BYTES = 2**16
"""Reading one number costs its whole chunk."""

LEVEL = 1
Bytes = NDArray[np.uint8]


@dataclass(frozen=True)
class Chunks:
    """Part of an array, ready to be written. `shape` is the whole array's, and each piece has its corner in it.

    `scale` takes the stored numbers to SI units.
    """

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    chunk: tuple[int, ...]
    pieces: list[tuple[tuple[int, ...], bytes]]
    shuffle: bool = True
    scale: float | None = None


def chunk_shape(shape: tuple[int, ...], itemsize: int) -> tuple[int, ...]:
    """Whole trailing axes, as far as they fit. The first axis gets a power of two, or its whole length."""
    chunk = list(shape)
    for axis, length in enumerate(shape):
        room = CHUNK_BYTES // (itemsize * math.prod(shape[axis + 1 :]))
        if room:
            chunk[axis] = min(length, 1 << (room.bit_length() - 1)) if axis == 0 else -(-length // -(-length // room))
            break
        chunk[axis] = 1
    return tuple(chunk)


def compress(part: NDArray[Any], first: int, shape: tuple[int, ...], chunk: tuple[int, ...]) -> Chunks:
    """`part` is the rows from `first` on of an array of `shape`, and begins at a chunk's edge."""
    pieces = []
    for corner in itertools.product(*(range(0, length, step) for length, step in zip(part.shape, chunk, strict=True))):
        block = part[tuple(slice(start, start + step) for start, step in zip(corner, chunk, strict=True))]
        if block.shape != chunk:
            block = np.pad(block, [(0, full - length) for full, length in zip(chunk, block.shape, strict=True)])
        pieces.append(((first + corner[0], *corner[1:]), encode(block)))
    return Chunks(shape, part.dtype, chunk, pieces)


def encode(block: NDArray[Any], shuffle: bool = True) -> bytes:
    """One whole chunk."""
    raw = np.ascontiguousarray(block).reshape(-1).view(np.uint8)
    packed: bytes = isal_zlib.compress(_shuffle(raw, block.itemsize) if shuffle and block.itemsize > 1 else raw, LEVEL)
    return packed + fletcher32(np.frombuffer(packed, np.uint8)).to_bytes(4, "little")


@kernel
def _shuffle(raw: Bytes, itemsize: int) -> Bytes:
    count = len(raw) // itemsize
    planes = np.empty(len(raw), np.uint8)
    for byte in range(itemsize):
        plane = planes[byte * count : (byte + 1) * count]
        if itemsize == 4:
            words = raw.view(np.uint32)
            for index in range(count):
                plane[index] = words[index] >> np.uint32(8 * byte)
        else:
            for index in range(count):
                plane[index] = raw[index * itemsize + byte]
    return planes


@kernel
def fletcher32(data: Bytes) -> int:
    """Big-endian words, an odd last byte padded with zero, and sums in 1 to 65,535, as HDF5 has it."""
    low = high = 0
    for start in range(0, len(data), 2**20):
        block = data[start : start + 2**20]
        for index in range(len(block) // 2):
            low += 256 * int(block[2 * index]) + int(block[2 * index + 1])
            high += low
        if len(block) % 2:
            low += 256 * int(block[-1])
            high += low
        low, high = (low - 1) % 65535 + 1, (high - 1) % 65535 + 1
    return high << 16 | low
