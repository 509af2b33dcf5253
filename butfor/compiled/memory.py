"""Whole arrays and records as blocks of bytes, in compiled code. Nothing here checks a size."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

BYTE_POINTER = ir.IntType(8).as_pointer()


def array_parts(context: Any, builder: Any, array_type: Any, array: Any) -> Any:
    """Return an LLVM array value as an object with `data`, `nitems`, `itemsize`, `shape` and `strides`."""
    return cgutils.create_struct_proxy(array_type)(context, builder, value=array)


@intrinsic
def copy_array(typing_context: Any, source: Any, target: Any) -> Any:
    """Do `target[...] = source` for contiguous arrays that do not overlap, without Numba's loop and temporary."""
    if source != target or source.layout != "C":
        return None

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        read, written = (array_parts(context, builder, source, array) for array in arguments)
        size = builder.mul(read.nitems, read.itemsize)
        memcpy = builder.module.declare_intrinsic("llvm.memcpy", [BYTE_POINTER, BYTE_POINTER, size.type])
        destination = builder.bitcast(written.data, BYTE_POINTER)
        origin = builder.bitcast(read.data, BYTE_POINTER)
        is_volatile = ir.IntType(1)(0)
        builder.call(memcpy, [destination, origin, size, is_volatile])

    return types.none(source, target), emit


@intrinsic
def records_differ(typing_context: Any, first: Any, second: Any) -> Any:
    """Return whether two records differ in any bit. So NaN equals itself, and 0.0 does not equal -0.0."""
    if first != second or not isinstance(first, types.Record):
        return None

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        whole = ir.IntType(8 * first.size)
        one, other = (builder.load(builder.bitcast(record, whole.as_pointer()), align=1) for record in arguments)
        return builder.icmp_unsigned("!=", one, other)

    return types.boolean(first, second), emit
