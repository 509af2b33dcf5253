"""Reads parts of arrays from their raw chunks: the inverse of `chunks`, and quicker than HDF5's own filters."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from isal import isal_zlib
from numpy.typing import NDArray

from butfor.compiled.kernels import kernel
from butfor.datasets.storage.chunks import Bytes, fletcher32
from butfor.datasets.storage.shards import Shard


def decode(piece: bytes, shape: tuple[int, ...], dtype: np.dtype[Any], shuffled: bool) -> NDArray[Any]:
    """One whole chunk. As HDF5 does, it raises `OSError` if either of the chunk's two checksums is wrong."""
    packed, size = memoryview(piece)[:-4], math.prod(shape) * dtype.itemsize
    if fletcher32(np.frombuffer(packed, np.uint8)) != int.from_bytes(piece[-4:], "little"):
        raise OSError("a chunk fails its checksum")
    try:
        # The spare byte spares ISA-L from doubling its buffer to look for more.
        raw = np.frombuffer(isal_zlib.decompress(packed, bufsize=size + 1), np.uint8)
    except isal_zlib.error as error:  # type: ignore[misc]
        raise OSError(f"a chunk cannot be inflated: {error}") from None
    if len(raw) != size:
        raise OSError("a chunk has the wrong size")
    return (_unshuffle(raw, dtype.itemsize) if shuffled and dtype.itemsize > 1 else raw).view(dtype).reshape(shape)


def read_ranges(shard: Shard, path: str, leading: Sequence[range]) -> NDArray[Any]:
    """The elements that ascending ranges pick from an array's first axes."""
    stored = shard.dataset(path)
    wanted = [*leading, *map(range, stored.shape[len(leading) :])]
    part = np.empty([*map(len, wanted)], stored.dtype)
    if not part.size:
        return part
    with shard.guard():
        if stored.compression != "gzip" or not stored.fletcher32:
            raise OSError(f"{path} is not stored as butfor writes it")
        chunk, dtype, shuffled = stored.chunks, stored.dtype, stored.shuffle
        for parts in itertools.product(*map(by_chunk, wanted, chunk)):
            corner, source, target = zip(*parts, strict=True)
            part[target] = decode(stored.id.read_direct_chunk(corner)[1], chunk, dtype, shuffled)[source]
    return part


def by_chunk(wanted: range, length: int) -> list[tuple[int, slice, slice]]:
    """Along one axis, each chunk's start, what to take from it, and where that goes."""
    parts, done = [], 0
    while done < len(wanted):
        inside = range(wanted[done] % length, length, wanted.step)[: len(wanted) - done]
        source = slice(inside[0], inside[-1] + 1, inside.step)
        parts.append((wanted[done] - inside[0], source, slice(done, done + len(inside))))
        done += len(inside)
    return parts


@kernel
def _unshuffle(planes: Bytes, itemsize: int) -> Bytes:
    count = len(planes) // itemsize
    raw = np.empty(len(planes), np.uint8)
    if itemsize == 4:
        words = raw.view(np.uint32)
        a, b, c, d = planes[:count], planes[count : 2 * count], planes[2 * count : 3 * count], planes[3 * count :]
        for index in range(count):
            words[index] = a[index] | b[index] << 8 | c[index] << 16 | d[index] << 24
        return raw
    for byte in range(itemsize):
        plane = planes[byte * count : (byte + 1) * count]
        for index in range(count):
            raw[index * itemsize + byte] = plane[index]
    return raw
