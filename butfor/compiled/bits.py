"""Integers as sets of small numbers, in compiled code: bit `i` is set if `i` is a member."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from butfor.compiled.kernels import routine


@intrinsic
def first_bit(typing_context: Any, members: Any) -> Any:
    """Return the index of the lowest bit that is set."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        zero_is_undefined = ir.IntType(1)(0)
        return builder.cttz(arguments[0], zero_is_undefined)

    return types.int64(types.int64), emit


@routine
def without_first_bit(members: int) -> int:
    return members & (members - 1)
