"""A kernel is called like the function that it was made from."""

import numpy as np
import pytest
from numba.core.errors import TypingError

from butfor.compiled.kernels import kernel, routine


@routine
def ratio(top, bottom):
    return top / bottom


@kernel
def divided(value, divisor=2):
    return ratio(bottom=divisor, top=value)


@kernel
def quartered(value):
    return divided(divided(value), divisor=2)


@kernel
def second(values):
    return values[1]


def test_arguments_may_be_named_or_left_out():
    assert [divided(6), divided(6, 3), divided(divisor=4, value=6), quartered(6)] == [3, 2, 1.5, 1.5]


def test_dividing_by_zero_gives_infinity():
    assert divided(1.0, 0.0) == np.inf


def test_no_argument_is_converted_to_the_type_of_an_earlier_one():
    read_only = np.broadcast_to(7.5, 3)
    strided = np.arange(6)[::2]
    for values in [np.arange(3), strided, np.arange(3) / 2, read_only, (1, 2), (1, 2.5)]:
        assert second(values) == values[1]


def test_a_function_that_cannot_be_compiled_says_so():
    with pytest.raises(TypingError):
        second(1.0)
