"""C structs and pointers for compiled code, which reads a short array as a tuple and a pointer as a sequence."""

import operator
from collections.abc import Mapping
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from butfor.arrays import Floats

Record = Any
"""A struct in compiled code, by reference."""

Rows = Any
"""A pointer in compiled code: `rows[i]` is an element, `rows + i` points to it, and `int(rows)` is the address."""


def laid_out(values: Floats, shape: tuple[int, ...]) -> Floats:
    """Compiled code checks no bounds, so it is given only dense arrays of the right shape."""
    return np.ascontiguousarray(values if values.shape == shape else np.broadcast_to(values, shape), np.float64)


class Struct:
    """One layout, as a NumPy `dtype` and a Numba `type`. A field is a NumPy type, or a list of one for a pointer to it.

    Without `within`, the fields are packed as C would. With it, they are picked from that larger layout.
    """

    def __init__(self, fields: Mapping[str, Any], within: np.dtype[Any] | None = None) -> None:
        stored = [(name, "u8" if isinstance(kind, list) else kind) for name, kind in fields.items()]
        self.dtype: Any = np.dtype(stored, align=True) if within is None else within[list(fields)]
        places: Any = self.dtype.fields
        members = [(name, {"type": compiled_type(kind), "offset": places[name][1]}) for name, kind in fields.items()]
        self.type = Fields(members, self.dtype.itemsize, True)


class Fields(types.Record):  # type: ignore[misc]
    """A Numba record whose fields may be tuples and pointers, which NumPy has no name for."""

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(f"V{self.size}")


class Pointer(types.Type):  # type: ignore[misc]
    def __init__(self, element: Any) -> None:
        self.element = element
        super().__init__(f"Pointer{element._code}")


def compiled_type(kind: Any) -> Any:
    if isinstance(kind, Struct):
        return kind.type
    if isinstance(kind, list):
        return Pointer(compiled_type(kind[0]))
    dtype = np.dtype(kind)
    return types.UniTuple(numba.from_dtype(dtype.base), dtype.shape[0]) if dtype.shape else numba.from_dtype(dtype)


def pointer_to(kind: Any) -> Any:
    """A compiled function that turns an address into a pointer to `kind`."""
    pointer = compiled_type([kind])

    def typed(_: Any, address: Any) -> Any:
        return pointer(types.intp), lambda context, builder, _, given: builder.inttoptr(given[0], BYTES)

    return intrinsic(typed)


def _call(_: Any, function: Any, arguments: Any) -> Any:
    """Call the C function at an address with a tuple of arguments, and return its `int`, if it has one."""

    def emit(context: Any, builder: Any, _: Any, given: Any) -> Any:
        values = [builder.extract_value(given[1], index) for index in range(len(arguments))]
        shape = ir.FunctionType(ir.IntType(32), [value.type for value in values])
        return builder.call(builder.inttoptr(given[0], shape.as_pointer()), values)

    return types.int32(types.intp, arguments), emit


def _offset(context: Any, builder: Any, signature: Any, given: Any) -> Any:
    size = context.get_abi_sizeof(context.get_data_type(signature.args[0].element))
    index = context.cast(builder, given[1], signature.args[1], types.intp)
    return builder.gep(given[0], [builder.mul(index, index.type(size))], inbounds=True)


def _element(context: Any, builder: Any, signature: Any, given: Any) -> Any:
    stored = context.get_data_type(signature.args[0].element)
    return builder.bitcast(_offset(context, builder, signature, given), stored.as_pointer())


def _read(context: Any, builder: Any, signature: Any, given: Any) -> Any:
    return context.unpack_value(builder, signature.return_type, _element(context, builder, signature, given))


def _write(context: Any, builder: Any, signature: Any, given: Any) -> Any:
    element = signature.args[0].element
    value = context.cast(builder, given[2], signature.args[2], element)
    context.pack_value(builder, element, value, _element(context, builder, signature, given))
    return context.get_dummy_value()


BYTES = ir.IntType(8).as_pointer()
call = intrinsic(_call)
type_callable(int)(lambda _: lambda rows: types.intp if isinstance(rows, Pointer) else None)
lower_builtin(int, Pointer)(lambda context, builder, _, given: builder.ptrtoint(given[0], ir.IntType(64)))
register_model(Fields)(models.RecordModel)
register_model(Pointer)(models.OpaqueModel)
type_callable(operator.add)(lambda _: lambda rows, index: rows if isinstance(rows, Pointer) else None)
type_callable(operator.getitem)(lambda _: lambda rows, index: rows.element if isinstance(rows, Pointer) else None)
type_callable(operator.setitem)(lambda _: lambda rows, index, value: types.none if isinstance(rows, Pointer) else None)
lower_builtin(operator.add, Pointer, types.Integer)(_offset)
lower_builtin(operator.getitem, Pointer, types.Integer)(_read)
lower_builtin(operator.setitem, Pointer, types.Integer, types.Any)(_write)
