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

from butfor.arrays import ceil_div
from butfor.compiled.kernels import kernel

CHUNK_BYTES = 2**16
"""The most that a chunk holds before compression. Reading one number costs its whole chunk."""

LEVEL = 1
"""Deflate's level of compression."""

FLETCHER_BYTES = 4
"""The length of the checksum that ends each chunk."""

_FLETCHER_MODULUS = 65535
_FLETCHER_BLOCK = 2**20
"""How many bytes are summed between reductions. It is even, and small enough for the sums to fit in 64 bits."""

Bytes = NDArray[np.uint8]
Corner = tuple[int, ...]
"""The index of a chunk's first element in its array."""


@dataclass(frozen=True)
class Chunks:
    """Some compressed chunks of one array, ready to be written.

    Attributes:
        shape: The shape of the whole array.
        dtype: The type of its elements.
        chunk: The shape of each chunk.
        pieces: Each chunk's corner, and its bytes as `encode` gives them.
        shuffle: Whether the bytes were shuffled before they were deflated.
        scale: The factor that takes the stored numbers to SI units, if they are not in those.
    """

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    chunk: tuple[int, ...]
    pieces: list[tuple[Corner, bytes]]
    shuffle: bool = True
    scale: float | None = None


def power_of_two_within(limit: int) -> int:
    """The largest power of two that is at most `limit`, or 1."""
    return 1 << (max(limit, 1).bit_length() - 1)


def chunk_shape(shape: tuple[int, ...], itemsize: int) -> tuple[int, ...]:
    """The shape of an array's chunks: as many whole trailing axes as fit in `CHUNK_BYTES`, and part of the next."""
    chunk = list(shape)
    for axis, length in enumerate(shape):
        room = CHUNK_BYTES // (itemsize * math.prod(shape[axis + 1 :]))
        if room == 0:
            chunk[axis] = 1
            continue
        if axis == 0:
            # A batch has a power of two of groups, so then no chunk spans two batches.
            chunk[axis] = min(length, power_of_two_within(room))
        else:
            equal_pieces = ceil_div(length, room)
            chunk[axis] = ceil_div(length, equal_pieces)
        break
    return tuple(chunk)


def compress(rows: NDArray[Any], first: int, shape: tuple[int, ...], chunk: tuple[int, ...]) -> Chunks:
    """The chunks that hold `rows`, which begin at row `first`, a chunk's edge, of an array of `shape`."""
    pieces = []
    edges = [range(0, length, step) for length, step in zip(rows.shape, chunk, strict=True)]
    for corner in itertools.product(*edges):
        block = rows[tuple(slice(start, start + step) for start, step in zip(corner, chunk, strict=True))]
        if block.shape != chunk:
            # HDF5 stores a chunk at the array's edge in full.
            padding = [(0, full - length) for full, length in zip(chunk, block.shape, strict=True)]
            block = np.pad(block, padding)
        corner_in_array = (first + corner[0], *corner[1:])
        pieces.append((corner_in_array, encode(block)))
    return Chunks(shape, rows.dtype, chunk, pieces)


def encode(block: NDArray[Any], *, shuffle: bool = True) -> bytes:
    """The stored bytes of one whole chunk: shuffled, deflated, and followed by their checksum."""
    raw = np.ascontiguousarray(block).reshape(-1).view(np.uint8)
    if shuffle and block.itemsize > 1:
        raw = _shuffle(raw, block.itemsize)
    deflated: bytes = isal_zlib.compress(raw, LEVEL)
    checksum = fletcher32(np.frombuffer(deflated, np.uint8))
    return deflated + checksum.to_bytes(FLETCHER_BYTES, "little")


@kernel
def _shuffle(raw: Bytes, itemsize: int) -> Bytes:
    """The first byte of every element, then the second of every element, and so on."""
    count = len(raw) // itemsize
    planes = np.empty(len(raw), np.uint8)
    for byte in range(itemsize):
        plane = planes[byte * count : (byte + 1) * count]
        if itemsize == 4:
            # Most stored numbers are float32, and shifting whole words vectorises.
            words = raw.view(np.uint32)
            for index in range(count):
                plane[index] = words[index] >> np.uint32(8 * byte)
        else:
            for index in range(count):
                plane[index] = raw[index * itemsize + byte]
    return planes


@kernel
def fletcher32(data: Bytes) -> int:
    """HDF5's Fletcher-32 checksum: of big-endian words, an odd last byte padded with zero, with sums in 1 to 65,535."""
    low = 0
    high = 0
    for start in range(0, len(data), _FLETCHER_BLOCK):
        block = data[start : start + _FLETCHER_BLOCK]
        for index in range(len(block) // 2):
            low += 256 * int(block[2 * index]) + int(block[2 * index + 1])
            high += low
        if len(block) % 2:
            low += 256 * int(block[-1])
            high += low
        low = (low - 1) % _FLETCHER_MODULUS + 1
        high = (high - 1) % _FLETCHER_MODULUS + 1
    return high << 16 | low
