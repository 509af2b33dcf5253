"""Writes one shard from batches of groups."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from butfor.datasets.storage.chunks import CHUNK_BYTES, LEVEL, Chunks, chunk_shape, compress
from butfor.datasets.storage.folder import replacing, reporting_faults, shard_path
from butfor.datasets.storage.manifest import Manifest
from butfor.datasets.storage.shards import DESCRIPTION, is_event_column


@dataclass(frozen=True)
class Batch:
    """Consecutive groups of a shard. Its `small` arrays would not fill a chunk, so they wait for the other batches."""

    large: dict[str, Chunks]
    small: dict[str, NDArray[Any]]


def pack(arrays: Mapping[str, NDArray[Any]], first: int, batch_size: int, shard_groups: int) -> Batch:
    """Compress the groups from `first` on. `batch_size` is a power of two, and the same throughout a shard."""
    batch = Batch({}, {})
    for path, array in arrays.items():
        if is_event_column(path) or array[:1].nbytes * batch_size < CHUNK_BYTES:
            batch.small[path] = array.copy()
        else:
            shape = (shard_groups, *array.shape[1:])
            batch.large[path] = compress(array, first, shape, chunk_shape(shape, array.itemsize))
    return batch


def write_shard(
    folder: Path, manifest: Manifest, index: int, batches: Iterable[Batch], kept: Iterable[h5py.Dataset] = ()
) -> None:
    """The file gets a shard's name only once it is complete. `kept` are arrays to copy as they are."""
    path = shard_path(folder, index)
    with (
        reporting_faults(path),
        replacing(path) as temporary,
        # HDF5 1.10's layout has checksums on all its own structures.
        h5py.File(temporary, "x", libver=("v110", "v110"), locking=False) as file,
    ):
        file.attrs["format_version"] = manifest.format_version
        file.attrs["fingerprint"] = np.bytes_(manifest.fingerprint)
        for dataset in kept:
            file.copy(dataset, file.require_group(dataset.parent.name))
        datasets: dict[str, h5py.h5d.DatasetID] = {}
        small = defaultdict(list, {DESCRIPTION: [np.frombuffer(manifest.shard_description, np.uint8).copy()]})
        for batch in batches:
            for name, chunks in batch.large.items():
                _write(file, datasets, name, chunks)
            for name, array in batch.small.items():
                small[name].append(array)
        for name, parts in small.items():
            array = np.concatenate(parts)
            if array.size:
                _write(file, {}, name, compress(array, 0, array.shape, chunk_shape(array.shape, array.itemsize)))
            else:
                file[name] = array


def _write(file: h5py.File, datasets: dict[str, h5py.h5d.DatasetID], name: str, chunks: Chunks) -> None:
    if name not in datasets:
        layout = {"chunks": chunks.chunk, "shuffle": chunks.shuffle, "compression": LEVEL, "fletcher32": True}
        dataset = file.create_dataset(name, chunks.shape, chunks.dtype, **(layout if all(chunks.shape) else {}))
        if chunks.scale:
            dataset.attrs["scale"] = chunks.scale
        datasets[name] = dataset.id
    for corner, piece in chunks.pieces:
        datasets[name].write_direct_chunk(corner, piece)
