"""SIMD lanes compute what NumPy does in float32, and blocks of memory are copied and compared bit for bit."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from butfor.compiled.bits import first_bit, without_first_bit
from butfor.compiled.kernels import kernel
from butfor.compiled.lanes import absolute, bits, floor, lane_indices, load, lowest, minimum, sqrt, store_tile, where
from butfor.compiled.memory import copy_array, records_differ

LANES = arrays(np.float32, 16, elements=st.floats(width=32))
seeded = settings(max_examples=50, deadline=None, derandomize=True, database=None)


@kernel
def arithmetic(first, second, images):
    a = load(first)
    b = load(second)
    store_tile(images, (0, 0, 0), (-a * b + 0.1, floor(a / b), sqrt(absolute(a)), where(a > b, 2, minimum(a, b))))


@kernel
def lanes_below(values, limit):
    members = bits(load(values) < limit)
    found = []
    while members:
        found.append(first_bit(members))
        members = without_first_bit(members)
    return np.array(found), lowest(load(values))


@kernel
def store_indices(images):
    store_tile(images, (1, 4, 8), (lane_indices() + 0.9,))


@kernel
def differs_until_copied(source, target):
    before = records_differ(source[1], target[1])
    copy_array(source, target)
    return before, records_differ(source[1], target[1])


@seeded
@given(LANES, LANES)
def test_arithmetic_is_that_of_float32(a, b):
    images = np.empty((1, 4, 4, 4), np.float32)
    arithmetic(a, b, images)
    with np.errstate(all="ignore"):
        lesser = np.where(a < b, a, b)
        expected = [-a * b + np.float32(0.1), np.floor(a / b), np.sqrt(np.abs(a)), np.where(a > b, 2, lesser)]
    np.testing.assert_array_equal(images.reshape(16, 4).T, expected)


@seeded
@given(arrays(np.float32, 16, elements=st.floats(-9, 9, width=32)))
def test_a_masks_bits_are_its_lanes_in_order(values):
    found, least = lanes_below(values, 1)
    assert found.tolist() == np.flatnonzero(values < 1).tolist()
    assert least == values.min()


def test_a_tile_is_truncated_into_its_own_pixels_alone():
    images = np.zeros((2, 8, 12), np.uint16)
    store_indices(images)
    expected = np.zeros_like(images)
    expected[1, 4:, 8:] = np.arange(16).reshape(4, 4)
    np.testing.assert_array_equal(images, expected)


@pytest.mark.parametrize(("first", "second", "differ"), [(np.nan, np.nan, False), (0.0, -0.0, True), (1, 2, True)])
def test_records_are_compared_by_their_bits(first, second, differ):
    source, target = np.zeros((2, 2), [("kind", np.int32), ("size", np.float32, 4)])
    source["size"][1, -1] = first
    target["size"][1, -1] = second
    assert differs_until_copied(source, target) == (differ, False)
