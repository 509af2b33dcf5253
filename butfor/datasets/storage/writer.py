"""Writes one shard from the arrays that workers have packed."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from butfor.datasets.storage.chunks import CHUNK_BYTES, LEVEL, Chunks, chunk_shape, compress
from butfor.datasets.storage.folder import replacing, reporting_faults, shard_path
from butfor.datasets.storage.hdf5_output import new_hdf5
from butfor.datasets.storage.manifest import Manifest
from butfor.datasets.storage.shards import DESCRIPTION, is_event_column


@dataclass(frozen=True)
class PackedArrays:
    """Part of a shard's arrays, by path, as a worker hands them to the writer.

    Attributes:
        compressed: Chunks that are written at once.
        deferred: Rows that are joined with those of the other batches, and compressed when the shard is complete.
    """

    compressed: dict[str, Chunks] = field(default_factory=dict)
    deferred: dict[str, NDArray[Any]] = field(default_factory=dict)


def is_deferred(path: str, batch_bytes: float) -> bool:
    """Whether an array waits for the whole shard: its length is not known, or a batch of it would not fill a chunk."""
    return is_event_column(path) or batch_bytes < CHUNK_BYTES


def pack(arrays: Mapping[str, NDArray[Any]], *, first: int, batch_size: int, shard_groups: int) -> PackedArrays:
    """Compress one batch of groups.

    Args:
        arrays: The batch's arrays by path.
        first: The row of its first group in the shard.
        batch_size: The groups in a full batch: a power of two, and the same throughout a shard.
        shard_groups: The groups in the whole shard.
    """
    packed = PackedArrays()
    for path, array in arrays.items():
        row_bytes = array[:1].nbytes
        if is_deferred(path, row_bytes * batch_size):
            # A view would keep the whole of a larger array in memory until the shard is complete.
            packed.deferred[path] = array.copy()
        else:
            shape = (shard_groups, *array.shape[1:])
            packed.compressed[path] = compress(array, first, shape, chunk_shape(shape, array.itemsize))
    return packed


def write_shard(
    folder: Path,
    manifest: Manifest,
    index: int,
    batches: Iterable[PackedArrays],
    *,
    copied: Iterable[h5py.Dataset] = (),
) -> None:
    """Write a shard from its batches in order, and from `copied` arrays of another file, which stay as they are.

    The file gets a shard's name only once it is complete.
    """
    path = shard_path(folder, index)
    with reporting_faults(path), replacing(path) as temporary, new_hdf5(temporary) as (file, require_written):
        file.attrs["format_version"] = manifest.format_version
        file.attrs["fingerprint"] = np.bytes_(manifest.fingerprint)
        for dataset in copied:
            file.copy(dataset, file.require_group(dataset.parent.name))
            require_written()

        begun: dict[str, h5py.h5d.DatasetID] = {}
        deferred: dict[str, list[NDArray[Any]]] = defaultdict(list)
        deferred[DESCRIPTION].append(np.frombuffer(manifest.shard_description, np.uint8).copy())
        for batch in batches:
            for name, chunks in batch.compressed.items():
                if name not in begun:
                    begun[name] = _create_array(file, name, chunks)
                _write_chunks(begun[name], chunks)
            for name, rows in batch.deferred.items():
                deferred[name].append(rows)
            require_written()

        for name, parts in deferred.items():
            _write_whole_array(file, name, np.concatenate(parts))


def _write_whole_array(file: h5py.File, name: str, array: NDArray[Any]) -> None:
    if array.size:
        chunks = compress(array, 0, array.shape, chunk_shape(array.shape, array.itemsize))
        _write_chunks(_create_array(file, name, chunks), chunks)
    else:
        file[name] = array


def _create_array(file: h5py.File, name: str, chunks: Chunks) -> h5py.h5d.DatasetID:
    if 0 in chunks.shape:
        # HDF5 cannot chunk an empty array.
        filters = {}
    else:
        filters = {"chunks": chunks.chunk, "shuffle": chunks.shuffle, "compression": LEVEL, "fletcher32": True}
    dataset = file.create_dataset(name, chunks.shape, chunks.dtype, **filters)
    if chunks.scale:
        dataset.attrs["scale"] = chunks.scale
    return dataset.id


def _write_chunks(dataset: h5py.h5d.DatasetID, chunks: Chunks) -> None:
    for corner, piece in chunks.pieces:
        dataset.write_direct_chunk(corner, piece)
