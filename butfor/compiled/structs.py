"""C structs, pointers and calls for compiled code, which reads a short array as a tuple and a pointer as a sequence."""

import hashlib
import operator
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable
from numpy.typing import DTypeLike

from butfor.arrays import Floats
from butfor.compiled.memory import BYTE_POINTER

Record = Any
"""A struct in compiled code, by reference."""

Rows = Any
"""A pointer in compiled code: `rows[i]` is an element, `rows + i` points to it, and `int(rows)` is the address."""

FieldType: TypeAlias = "DTypeLike | Struct | list[Any]"
"""A NumPy type or a `Struct`, or a list of one field type for a pointer to it."""


def laid_out(values: Floats, shape: tuple[int, ...]) -> Floats:
    """Return `values` as a contiguous float64 array of exactly this shape, since compiled code checks no bounds."""
    if values.shape != shape:
        values = np.broadcast_to(values, shape)
    return np.ascontiguousarray(values, np.float64)


class Struct:
    """One memory layout, as a NumPy `dtype` for Python and a Numba `type` for compiled code.

    Args:
        fields: Each field's `FieldType`, by name. Python sees a pointer as a uint64 address.
        within: A larger layout from which the fields are picked. Without it, they are packed as C would.
    """

    def __init__(self, fields: Mapping[str, Any], within: np.dtype[Any] | None = None) -> None:
        self.dtype: Any
        if within is None:
            stored = [(name, np.uint64 if isinstance(kind, list) else kind) for name, kind in fields.items()]
            self.dtype = np.dtype(stored, align=True)
        else:
            self.dtype = within[list(fields)]
        members = []
        for name, kind in fields.items():
            _, offset = self.dtype.fields[name]
            members.append((name, {"type": compiled_type(kind), "offset": offset}))
        self.type = StructType(members, self.dtype.itemsize, aligned=True)


class StructType(types.Record):  # type: ignore[misc]
    """A Numba record whose fields may be tuples and pointers, which NumPy has no name for."""

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(f"V{self.size}")


class PointerType(types.Type):  # type: ignore[misc]
    def __init__(self, element: Any) -> None:
        self.element = element
        # A struct's name spells out all its fields, and this name goes into the symbol of every routine that takes one.
        super().__init__("Pointer" + hashlib.sha256(element.name.encode()).hexdigest()[:12])


register_model(StructType)(models.RecordModel)
register_model(PointerType)(models.OpaqueModel)


def compiled_type(kind: FieldType) -> Any:
    """Return the Numba type of a field."""
    if isinstance(kind, Struct):
        return kind.type
    if isinstance(kind, list):
        (element,) = kind
        return PointerType(compiled_type(element))
    dtype = np.dtype(kind)
    if dtype.shape:
        return types.UniTuple(numba.from_dtype(dtype.base), dtype.shape[0])
    return numba.from_dtype(dtype)


def pointer_to(kind: FieldType) -> Any:
    """Return a function for compiled code that turns an address into a pointer to `kind`."""
    pointer = compiled_type([kind])

    def from_address(typing_context: Any, address: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return builder.inttoptr(arguments[0], BYTE_POINTER)

        return pointer(types.intp), emit

    return intrinsic(from_address)


@intrinsic
def call(typing_context: Any, address: Any, arguments: Any) -> Any:
    """Call the C function at an address with a tuple of arguments, and return its `int`, if it has one."""

    def emit(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        function, packed = given
        values = [builder.extract_value(packed, index) for index in range(len(arguments))]
        function_type = ir.FunctionType(ir.IntType(32), [value.type for value in values])
        return builder.call(builder.inttoptr(function, function_type.as_pointer()), values)

    return types.int32(types.intp, arguments), emit


@type_callable(int)
def _type_address(context: Any) -> Callable[..., Any]:
    return lambda pointer: types.intp if isinstance(pointer, PointerType) else None


@lower_builtin(int, PointerType)
def _emit_address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.ptrtoint(arguments[0], ir.IntType(64))


@type_callable(operator.add)
def _type_offset(context: Any) -> Callable[..., Any]:
    return lambda pointer, index: pointer if isinstance(pointer, PointerType) else None


@lower_builtin(operator.add, PointerType, types.Integer)
def _emit_offset(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    pointer, index, *_ = arguments
    pointer_type, index_type, *_ = signature.args
    element_size = context.get_abi_sizeof(context.get_data_type(pointer_type.element))
    index = context.cast(builder, index, index_type, types.intp)
    return builder.gep(pointer, [builder.mul(index, index.type(element_size))], inbounds=True)


def _emit_element_pointer(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    stored = context.get_data_type(signature.args[0].element)
    return builder.bitcast(_emit_offset(context, builder, signature, arguments), stored.as_pointer())


@type_callable(operator.getitem)
def _type_read(context: Any) -> Callable[..., Any]:
    return lambda pointer, index: pointer.element if isinstance(pointer, PointerType) else None


@lower_builtin(operator.getitem, PointerType, types.Integer)
def _emit_read(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    element = _emit_element_pointer(context, builder, signature, arguments)
    return context.unpack_value(builder, signature.return_type, element)


@type_callable(operator.setitem)
def _type_write(context: Any) -> Callable[..., Any]:
    return lambda pointer, index, value: types.none if isinstance(pointer, PointerType) else None


@lower_builtin(operator.setitem, PointerType, types.Integer, types.Any)
def _emit_write(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    _, _, value = arguments
    pointer_type, _, value_type = signature.args
    value = context.cast(builder, value, value_type, pointer_type.element)
    element = _emit_element_pointer(context, builder, signature, arguments)
    context.pack_value(builder, pointer_type.element, value, element)
    return context.get_dummy_value()
