"""Reads parts of arrays from their raw chunks: the inverse of `chunks`, and quicker than HDF5's own filters."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from isal import isal_zlib
from numpy.typing import NDArray

from butfor.compiled.kernels import kernel
from butfor.datasets.storage.chunks import FLETCHER_BYTES, Bytes, fletcher32
from butfor.datasets.storage.shards import Shard


def decode(piece: bytes, shape: tuple[int, ...], dtype: np.dtype[Any], *, shuffled: bool) -> NDArray[Any]:
    """The array in one whole chunk. As HDF5 does, it raises `OSError` if Fletcher's or deflate's checksum is wrong."""
    deflated = memoryview(piece)[:-FLETCHER_BYTES]
    checksum = int.from_bytes(piece[-FLETCHER_BYTES:], "little")
    if fletcher32(np.frombuffer(deflated, np.uint8)) != checksum:
        raise OSError("a chunk fails its checksum")
    size = math.prod(shape) * dtype.itemsize
    try:
        # With a buffer of exactly the right size, ISA-L would double it to look for more.
        raw = np.frombuffer(isal_zlib.decompress(deflated, bufsize=size + 1), np.uint8)
    except isal_zlib.error as error:  # type: ignore[misc]
        raise OSError(f"a chunk cannot be inflated: {error}") from None
    if len(raw) != size:
        raise OSError("a chunk has the wrong size")
    if shuffled and dtype.itemsize > 1:
        raw = _unshuffle(raw, dtype.itemsize)
    return raw.view(dtype).reshape(shape)


def read_ranges(shard: Shard, path: str, leading: Sequence[range]) -> NDArray[Any]:
    """The elements that ascending ranges pick from an array's first axes. Its other axes are read whole."""
    stored = shard.dataset(path)
    wanted = [*leading, *map(range, stored.shape[len(leading) :])]
    result = np.empty([*map(len, wanted)], stored.dtype)
    if not result.size:
        return result
    with shard.guard():
        if stored.compression != "gzip" or not stored.fletcher32:
            raise OSError(f"{path} is not stored as butfor writes it")
        # h5py asks HDF5 for these at each use.
        chunk = stored.chunks
        shuffled = stored.shuffle
        for overlaps in itertools.product(*map(by_chunk, wanted, chunk)):
            corner, source, target = zip(*overlaps, strict=True)
            _skipped_filters, piece = stored.id.read_direct_chunk(corner)
            result[target] = decode(piece, chunk, result.dtype, shuffled=shuffled)[source]
    return result


def by_chunk(wanted: range, length: int) -> list[tuple[int, slice, slice]]:
    """How a range overlaps the chunks, each `length` long, of one axis.

    Returns:
        For each chunk that the range touches: its first index, what to take from it, and where in the result that goes.
    """
    overlaps = []
    done = 0
    while done < len(wanted):
        offset = wanted[done] % length
        taken = range(offset, length, wanted.step)[: len(wanted) - done]
        source = slice(offset, taken[-1] + 1, taken.step)
        target = slice(done, done + len(taken))
        overlaps.append((wanted[done] - offset, source, target))
        done += len(taken)
    return overlaps


@kernel
def _unshuffle(planes: Bytes, itemsize: int) -> Bytes:
    """Elements' bytes side by side again, from a plane of first bytes, a plane of second bytes, and so on."""
    count = len(planes) // itemsize
    raw = np.empty(len(planes), np.uint8)
    if itemsize == 4:
        # Most stored numbers are float32, and assembling whole words vectorises.
        words = raw.view(np.uint32)
        first = planes[:count]
        second = planes[count : 2 * count]
        third = planes[2 * count : 3 * count]
        fourth = planes[3 * count :]
        for index in range(count):
            words[index] = first[index] | second[index] << 8 | third[index] << 16 | fourth[index] << 24
        return raw
    for byte in range(itemsize):
        plane = planes[byte * count : (byte + 1) * count]
        for index in range(count):
            raw[index * itemsize + byte] = plane[index]
    return raw
