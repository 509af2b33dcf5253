"""SIMD for compiled code: sixteen float32 *lanes* that are treated as one number, and masks of sixteen booleans.

Arithmetic and comparisons work lane by lane, and a plain number stands for sixteen copies of itself. Every operation
is a correctly rounded IEEE one that LLVM maps to whatever vector instructions the CPU has, so all CPUs agree.

Each function here is a Numba intrinsic: it is given its arguments' types, and returns its signature and a function
that emits its LLVM code. Its docstring describes the call as compiled code sees it.
"""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

from llvmlite import ir
from numba import extending, types
from numba.extending import lower_builtin, models, register_model, type_callable

from butfor.compiled.memory import BYTE_POINTER, array_parts

Lanes: TypeAlias = Any
"""Sixteen float32 numbers."""

Mask: TypeAlias = Any
"""Sixteen booleans, which `&` and `|` combine."""

TILE = 4
"""As pixels, the lanes are a square with this side, row by row."""

WIDTH = TILE * TILE

_INT32 = ir.IntType(32)
_FLOATS = ir.VectorType(ir.FloatType(), WIDTH)
_BOOLEANS = ir.VectorType(ir.IntType(1), WIDTH)

intrinsic: Callable[[Any], Callable[..., Any]] = extending.intrinsic


class LanesType(types.Type):  # type: ignore[misc]
    pass


class MaskType(types.Type):  # type: ignore[misc]
    pass


_LANES = LanesType("butfor.Lanes")
_MASK = MaskType("butfor.Mask")
register_model(LanesType)(partial(models.PrimitiveModel, be_type=_FLOATS))
register_model(MaskType)(partial(models.PrimitiveModel, be_type=_BOOLEANS))


def _shuffle(builder: Any, first: Any, second: Any, order: list[int]) -> Any:
    """Emit a vector of the lanes that `order` picks, where those of `second` are numbered after those of `first`."""
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(_INT32, len(order)), order))


def _lanewise(emit: Callable[..., Any]) -> Callable[..., Any]:
    """Adapt `emit(builder, *vectors)` to Numba, with each plain number among the arguments copied to every lane."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vectors = []
        for kind, value in zip(signature.args, arguments, strict=True):
            if isinstance(kind, types.Number):
                single = context.cast(builder, value, kind, types.float32)
                in_first_lane = builder.insert_element(_FLOATS(ir.Undefined), single, _INT32(0))
                value = _shuffle(builder, in_first_lane, in_first_lane, [0] * WIDTH)
            vectors.append(value)
        return emit(builder, *vectors)

    return lower


def _compare(symbol: str, builder: Any, first: Any, second: Any) -> Any:
    return builder.fcmp_ordered(symbol, first, second)


def _pick(symbol: str, builder: Any, first: Any, second: Any) -> Any:
    """Emit `first if first <symbol> second else second`."""
    return builder.select(_compare(symbol, builder, first, second), first, second)


def _reduce(symbol: str, builder: Any, value: Any) -> Any:
    """Emit the lane that wins every `_pick`, by a butterfly of pairwise comparisons."""
    for distance in (8, 4, 2, 1):
        partners = _shuffle(builder, value, value, [index ^ distance for index in range(WIDTH)])
        value = _pick(symbol, builder, value, partners)
    return builder.extract_element(value, _INT32(0))


def _call_llvm(name: str, builder: Any, value: Any) -> Any:
    function = builder.module.declare_intrinsic(f"llvm.{name}.v{WIDTH}f32", fnty=ir.FunctionType(_FLOATS, [_FLOATS]))
    return builder.call(function, [value])


def _define_operator(operation: Any, operand: type, result: Any, emit: Callable[..., Any]) -> None:
    """Define a binary operator between two values of the type `operand`, or one and a plain number."""
    pairs = [(operand, operand), (operand, types.Number), (types.Number, operand)]

    def result_type(first: Any, second: Any) -> Any:
        accepted = any(isinstance(first, left) and isinstance(second, right) for left, right in pairs)
        return result if accepted else None

    type_callable(operation)(lambda context: result_type)
    for pair in pairs:
        lower_builtin(operation, *pair)(_lanewise(emit))


_define_operator(operator.add, LanesType, _LANES, ir.IRBuilder.fadd)
_define_operator(operator.sub, LanesType, _LANES, ir.IRBuilder.fsub)
_define_operator(operator.mul, LanesType, _LANES, ir.IRBuilder.fmul)
_define_operator(operator.truediv, LanesType, _LANES, ir.IRBuilder.fdiv)
_define_operator(operator.lt, LanesType, _MASK, partial(_compare, "<"))
_define_operator(operator.le, LanesType, _MASK, partial(_compare, "<="))
_define_operator(operator.gt, LanesType, _MASK, partial(_compare, ">"))
_define_operator(operator.ge, LanesType, _MASK, partial(_compare, ">="))
_define_operator(operator.eq, LanesType, _MASK, partial(_compare, "=="))
_define_operator(operator.ne, LanesType, _MASK, partial(_compare, "!="))
_define_operator(operator.and_, MaskType, _MASK, ir.IRBuilder.and_)
_define_operator(operator.or_, MaskType, _MASK, ir.IRBuilder.or_)

# `-x` is `0 - x`, so it never gives a negative zero.
type_callable(operator.neg)(lambda context: lambda value: _LANES if value == _LANES else None)
lower_builtin(operator.neg, LanesType)(_lanewise(lambda builder, value: builder.fsub(_FLOATS(None), value)))


@intrinsic
def splat(typing_context: Any, number: Any) -> Any:
    """Return a number in every lane."""
    return _LANES(number), _lanewise(lambda builder, value: value)


@intrinsic
def lane_indices(typing_context: Any) -> Any:
    """Return 0, 1, ..., 15."""
    return _LANES(), _lanewise(lambda builder: _FLOATS([float(index) for index in range(WIDTH)]))


@intrinsic
def lane(typing_context: Any, values: Any, index: Any) -> Any:
    """Return `values[index]`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.extract_element(*arguments)

    return types.float32(values, types.int64), emit


@intrinsic
def sqrt(typing_context: Any, values: Any) -> Any:
    return _LANES(values), _lanewise(partial(_call_llvm, "sqrt"))


@intrinsic
def floor(typing_context: Any, values: Any) -> Any:
    return _LANES(values), _lanewise(partial(_call_llvm, "floor"))


@intrinsic
def absolute(typing_context: Any, values: Any) -> Any:
    return _LANES(values), _lanewise(partial(_call_llvm, "fabs"))


@intrinsic
def minimum(typing_context: Any, first: Any, second: Any) -> Any:
    """Return the lesser in each lane, or `second` where either is NaN."""
    return _LANES(first, second), _lanewise(partial(_pick, "<"))


@intrinsic
def maximum(typing_context: Any, first: Any, second: Any) -> Any:
    """Return the greater in each lane, or `second` where either is NaN."""
    return _LANES(first, second), _lanewise(partial(_pick, ">"))


@intrinsic
def lowest(typing_context: Any, values: Any) -> Any:
    """Return the least of the lanes, as one number."""
    return types.float32(values), _lanewise(partial(_reduce, "<"))


@intrinsic
def highest(typing_context: Any, values: Any) -> Any:
    """Return the greatest of the lanes, as one number."""
    return types.float32(values), _lanewise(partial(_reduce, ">"))


@intrinsic
def where(typing_context: Any, mask: Any, chosen: Any, other: Any) -> Any:
    """Return `chosen` in the lanes where the mask is true, and `other` in the rest."""
    return _LANES(mask, chosen, other), _lanewise(ir.IRBuilder.select)


@intrinsic
def bits(typing_context: Any, mask: Any) -> Any:
    """Return a mask as an integer with one bit a lane, which is true if any lane is."""

    def emit(builder: Any, booleans: Any) -> Any:
        return builder.zext(builder.bitcast(booleans, ir.IntType(WIDTH)), ir.IntType(64))

    return types.int64(mask), _lanewise(emit)


@intrinsic
def load(typing_context: Any, array: Any) -> Any:
    """Return a contiguous float32 array [16] as lanes."""
    if array.dtype != types.float32 or array.layout != "C":
        return None

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        start = array_parts(context, builder, array, arguments[0]).data
        return builder.load(builder.bitcast(start, _FLOATS.as_pointer()), align=4)

    return _LANES(array), emit


@intrinsic
def store_tile(typing_context: Any, images: Any, corner: Any, channels: Any) -> Any:
    """Write a tile of contiguous `images` [F, H, W] or [F, H, W, C]. Integer images truncate the values.

    `corner` is the frame, row and column of its top left pixel. `channels` is a tuple of one to four sets of lanes.
    """

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        array, indices, values = arguments
        planes = [builder.extract_value(values, channel) for channel in range(len(channels))]
        if isinstance(images.dtype, types.Integer):
            narrow = ir.VectorType(ir.IntType(images.dtype.bitwidth), WIDTH)
            planes = [builder.trunc(builder.fptosi(plane, ir.VectorType(_INT32, WIDTH)), narrow) for plane in planes]
        parts = array_parts(context, builder, images, array)
        address = builder.bitcast(parts.data, BYTE_POINTER)
        for axis in range(len(corner)):
            offset = builder.mul(builder.extract_value(indices, axis), builder.extract_value(parts.strides, axis))
            address = builder.gep(address, [offset])
        row_stride = builder.extract_value(parts.strides, 1)
        for row in _interleaved_rows(builder, planes):
            builder.store(row, builder.bitcast(address, row.type.as_pointer()), align=1)
            address = builder.gep(address, [row_stride])

    return types.none(images, corner, channels), emit


def _interleaved_rows(builder: Any, planes: list[Any]) -> list[Any]:
    """Emit a vector for each row of a tile, which holds its pixels one after another, each with all its channels."""
    # A shuffle takes exactly two vectors, so the planes are padded to four and joined in pairs.
    padded = planes + [planes[0]] * (4 - len(planes))
    joined = list(range(2 * WIDTH))
    first_pair = _shuffle(builder, padded[0], padded[1], joined)
    second_pair = _shuffle(builder, padded[2], padded[3], joined)
    rows = []
    for row in range(TILE):
        order = []
        for pixel in range(row * TILE, (row + 1) * TILE):
            order += [channel * WIDTH + pixel for channel in range(len(planes))]
        rows.append(_shuffle(builder, first_pair, second_pair, order))
    return rows
