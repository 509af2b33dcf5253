import zlib

import h5py
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from butfor.datasets.storage.chunks import encode, fletcher32
from butfor.datasets.storage.decoding import decode


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.sampled_from(["u1", "u2", "f4", "f8"]), st.integers(1, 300), st.booleans())
def test_a_chunk_that_hdf5_wrote_is_decoded(dtype, length, shuffle):
    array = np.random.default_rng(length).uniform(0, 250, (length, 3)).astype(dtype)
    with h5py.File("chunk", "w", driver="core", backing_store=False) as file:
        stored = file.create_dataset(
            "a", data=array, chunks=array.shape, compression=1, shuffle=shuffle, fletcher32=True
        )
        piece = stored.id.read_direct_chunk((0, 0))[1]
    np.testing.assert_array_equal(decode(piece, array.shape, array.dtype, shuffled=shuffle), array, strict=True)


def test_any_flipped_bit_or_lost_end_is_noticed():
    array = np.linspace(0, 1, 20, dtype=np.float32)
    piece = encode(array)
    number = int.from_bytes(piece)
    flipped = [(number ^ 1 << bit).to_bytes(len(piece)) for bit in range(8 * len(piece))]
    for damaged in [*flipped, *(piece[:end] for end in range(len(piece)))]:
        with pytest.raises(OSError, match="chunk"):
            decode(damaged, array.shape, array.dtype, shuffled=True)


def test_damage_that_fletcher_cannot_see_is_noticed():
    """Its sums are modulo 65,535, so a word of zeros and a word of ones are alike to it."""
    packed = zlib.compress(bytes(64), 0)
    damaged = packed[:20] + b"\xff\xff" + packed[22:]
    sums = {fletcher32(np.frombuffer(each, np.uint8)) for each in (packed, damaged)}
    assert len(sums) == 1
    with pytest.raises(OSError, match="cannot be inflated"):
        decode(damaged + sums.pop().to_bytes(4, "little"), (64,), np.dtype("u1"), shuffled=False)
