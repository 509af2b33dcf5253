"""Sixteen float32 numbers that compiled code treats as one, so that a 4x4 tile of rays is traced at once.

Arithmetic and comparisons work lane by lane, and a plain number stands for sixteen copies of itself. Every operation
is a correctly rounded IEEE one that LLVM maps to whatever vector instructions the CPU has, so all CPUs agree.
"""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from butfor.compiled.kernels import inlined as inlined

Lanes: TypeAlias = Any
Switches: TypeAlias = Any
"""Sixteen booleans."""

TILE = 4
WIDTH = TILE * TILE

_INDEX = ir.IntType(32)
_FLOATS = ir.VectorType(ir.FloatType(), WIDTH)
_LanesType: Any = type("_LanesType", (types.Type,), {"__module__": __name__})
_SwitchesType: Any = type("_SwitchesType", (types.Type,), {"__module__": __name__})
_LANES, _SWITCHES = _LanesType("butfor.Lanes"), _SwitchesType("butfor.Switches")
register_model(_LanesType)(partial(models.PrimitiveModel, be_type=_FLOATS))
register_model(_SwitchesType)(partial(models.PrimitiveModel, be_type=ir.VectorType(ir.IntType(1), WIDTH)))

_intrinsic: Callable[[Any], Callable[..., Any]] = intrinsic


def _shuffle(builder: Any, first: Any, second: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(_INDEX, len(order)), order))


def _widen(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    if not isinstance(kind, types.Number):
        return value
    single = builder.insert_element(_FLOATS(ir.Undefined), context.cast(builder, value, kind, types.float32), _INDEX(0))
    return _shuffle(builder, single, single, [0] * WIDTH)


def _lower(emit: Callable[..., Any]) -> Callable[..., Any]:
    return lambda context, builder, signature, values: emit(
        builder, *(_widen(context, builder, kind, value) for kind, value in zip(signature.args, values, strict=True))
    )


def _define(operation: Any, result: Any, emit: Callable[..., Any], operand: Any = _LanesType) -> None:
    pairs = [(operand, operand), (operand, types.Number), (types.Number, operand)]

    def infer(first: Any, second: Any) -> Any:
        return result if any(isinstance(first, a) and isinstance(second, b) for a, b in pairs) else None

    type_callable(operation)(lambda context: infer)
    for pair in pairs:
        lower_builtin(operation, *pair)(_lower(emit))


def _compare(symbol: str, builder: Any, first: Any, second: Any) -> Any:
    return builder.fcmp_ordered(symbol, first, second)


def _pick(symbol: str, builder: Any, first: Any, second: Any) -> Any:
    return builder.select(_compare(symbol, builder, first, second), first, second)


def _reduce(symbol: str, builder: Any, value: Any) -> Any:
    for distance in (8, 4, 2, 1):
        value = _pick(symbol, builder, value, _shuffle(builder, value, value, [i ^ distance for i in range(WIDTH)]))
    return builder.extract_element(value, _INDEX(0))


def _call(name: str, builder: Any, value: Any) -> Any:
    signature = ir.FunctionType(_FLOATS, [_FLOATS])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.v16f32"), [value])


def _unary(result: Any, emit: Callable[..., Any]) -> Callable[[Any], Any]:
    return _intrinsic(lambda typing, value: (result(value), _lower(emit)))


def _binary(emit: Callable[..., Any]) -> Callable[[Any, Any], Any]:
    return _intrinsic(lambda typing, first, second: (_LANES(first, second), _lower(emit)))


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _define(getattr(operator, _name), _LANES, getattr(ir.IRBuilder, _instruction))
for _name, _symbol in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="}.items():
    _define(getattr(operator, _name), _SWITCHES, partial(_compare, _symbol))
for _name in ("and_", "or_"):
    _define(getattr(operator, _name), _SWITCHES, getattr(ir.IRBuilder, _name), _SwitchesType)

spread = _unary(_LANES, lambda builder, value: value)
sqrt = _unary(_LANES, partial(_call, "sqrt"))
floor = _unary(_LANES, partial(_call, "floor"))
absolute = _unary(_LANES, partial(_call, "fabs"))
lowest = _unary(types.float32, partial(_reduce, "<"))
highest = _unary(types.float32, partial(_reduce, ">"))
bits = _unary(types.int64, lambda builder, on: builder.zext(builder.bitcast(on, ir.IntType(WIDTH)), ir.IntType(64)))
first_bit = _intrinsic(
    lambda typing, value: (
        types.int64(types.int64),
        lambda context, builder, signature, values: builder.cttz(values[0], cgutils.false_bit),
    )
)
# Where either argument is NaN, both of these give the second.
minimum = _binary(partial(_pick, "<"))
maximum = _binary(partial(_pick, ">"))
where = _intrinsic(lambda typing, on, chosen, other: (_LANES(on, chosen, other), _lower(ir.IRBuilder.select)))
numbered = _intrinsic(lambda typing: (_LANES(), lambda *_: _FLOATS([float(i) for i in range(WIDTH)])))
lane = _intrinsic(
    lambda typing, value, index: (
        types.float32(value, types.int64),
        lambda context, builder, signature, values: builder.extract_element(*values),
    )
)


def _address(context: Any, builder: Any, kind: Any, array: Any, indices: list[Any]) -> Any:
    indices = indices + [context.get_constant(types.intp, 0)] * (kind.ndim - len(indices))
    return cgutils.get_item_pointer(context, builder, kind, context.make_array(kind)(context, builder, array), indices)


@_intrinsic
def load(typing: Any, array: Any, block: Any, row: Any) -> Any:
    """`array[block, row]` of a contiguous float32 array [N, M, 16]."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = _address(context, builder, array, values[0], list(values[1:]))
        return builder.load(builder.bitcast(address, _FLOATS.as_pointer()), align=4)

    return _LANES(array, types.intp, types.intp), emit


@_intrinsic
def store_tile(typing: Any, images: Any, frame: Any, top: Any, left: Any, channels: Any) -> Any:
    """Write a tuple of C lanes to a tile of contiguous `images` [F, H, W, C]. Integer images truncate the values."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        planes = cgutils.unpack_tuple(builder, values[4])
        if isinstance(images.dtype, types.Integer):
            narrow = ir.VectorType(context.get_data_type(images.dtype), WIDTH)
            planes = [builder.trunc(builder.fptosi(plane, ir.VectorType(_INDEX, WIDTH)), narrow) for plane in planes]
        four = (planes * 4)[:4]
        halves = [_shuffle(builder, four[i], four[i + 1], list(range(2 * WIDTH))) for i in (0, 2)]
        for row in range(TILE):
            order = [c * WIDTH + row * TILE + column for column in range(TILE) for c in range(len(planes))]
            line = _shuffle(builder, halves[0], halves[1], order)
            indices = [values[1], builder.add(values[2], values[2].type(row)), values[3]]
            address = _address(context, builder, images, values[0], indices)
            builder.store(line, builder.bitcast(address, line.type.as_pointer()), align=1)

    return types.none(images, types.intp, types.intp, types.intp, channels), emit


@_intrinsic
def copy_entry(typing: Any, array: Any, source: Any, target: Any) -> Any:
    """`array[target] = array[source]` of a contiguous array, as one block."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        start, destination = (_address(context, builder, array, values[0], [index]) for index in values[1:])
        strides = context.make_array(array)(context, builder, values[0]).strides
        cgutils.raw_memcpy(builder, destination, start, builder.extract_value(strides, 0), 1)

    return types.none(array, types.intp, types.intp), emit
