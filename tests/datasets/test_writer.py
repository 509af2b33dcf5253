"""HDF5's own filters read what the writer compresses by itself."""

import io

import h5py
import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from butfor.datasets.storage.chunks import chunk_shape, compress


@settings(derandomize=True, max_examples=40, deadline=None)
@given(
    st.lists(st.sampled_from([1, 3, 7, 50, 300]), min_size=1, max_size=3).filter(lambda shape: np.prod(shape) < 1e6),
    st.sampled_from(["f4", "f8", "i4", "u1", "u2"]),
    st.sampled_from([1, 2, 256]),
)
def test_chunks_round_trip_through_hdf5_with_their_checksums(shape, dtype, variety):
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    array = np.random.default_rng(0).integers(0, variety, size, np.uint8).view(dtype).reshape(shape)
    chunk = chunk_shape(array.shape, array.itemsize)
    with h5py.File(io.BytesIO(), "w") as file:
        stored = file.create_dataset("a", shape, dtype, chunks=chunk, shuffle=True, compression=1, fletcher32=True)
        for corner, piece in compress(array, 0, array.shape, chunk).pieces:
            stored.id.write_direct_chunk(corner, piece)
        assert_array_equal(stored[:].view(np.uint8), array.view(np.uint8))
