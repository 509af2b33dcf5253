"""Random values. Each call makes one new draw, which is the noise of the equation that it stands in.

Every distribution is an inverse CDF of a uniform draw, so changing its parameters keeps the draw's quantile.
"""

from collections.abc import Sequence

import numpy as np

from butfor.errors import InputError
from butfor.model.expressions.flattening import flatten
from butfor.model.expressions.operators import common_width
from butfor.model.expressions.programs import constant_value
from butfor.model.expressions.tree import Expression, Value, as_expression, operation

Size = int | tuple[int, ...] | None


def Normal(mean: Value = 0.0, std: Value = 1.0, shape: Size = None) -> Expression:
    _require(as_expression(std) >= 0, "Normal's std cannot be negative")
    return _draw("Normal", shape, mean, std)


def Uniform(low: Value = 0.0, high: Value = 1.0, shape: Size = None) -> Expression:
    _require(as_expression(low) <= high, "Uniform's low cannot be above its high")
    return _draw("Uniform", shape, low, high)


def LogUniform(low: Value, high: Value, shape: Size = None) -> Expression:
    """A value between `low` and `high` whose logarithm is uniform."""
    _require((as_expression(low) > 0) & (as_expression(low) <= high), "LogUniform needs 0 < low <= high")
    return _draw("LogUniform", shape, low, high)


def Bernoulli(p: Value = 0.5, shape: Size = None) -> Expression:
    """1 with probability `p`, else 0."""
    _require((as_expression(p) >= 0) & (as_expression(p) <= 1), "Bernoulli's p must be between 0 and 1")
    return _draw("Bernoulli", shape, p)


def Choice(values: Sequence[Value], p: Value = None, shape: Size = None) -> Expression:
    """One of `values`, which are numbers or vectors, with chances in proportion to `p`."""
    if not isinstance(values, Sequence | np.ndarray) or not len(values):
        raise InputError("Choice takes a list of values, as in Choice([1, 2, 3])")
    options = [as_expression(value) for value in values]
    if shape and any(option.width for option in options):
        raise InputError("Choice takes shape= only when its values are numbers")
    weights = as_expression([1] * len(options) if p is None else p)
    draw = operation("Choice", Expression("noise", width=_width(shape)), weights, *options)
    _require((weights >= 0) & (operation("sum", weights) > 0), "Choice's p cannot be negative, or all zero")
    return draw


def _draw(name: str, shape: Size, *parameters: Value) -> Expression:
    given = [as_expression(parameter) for parameter in parameters]
    width = common_width([_width(shape), *(parameter.width for parameter in given)])
    return operation(name, Expression("noise", width=width), *given)


def _width(shape: Size) -> int:
    lengths = () if shape is None else shape if isinstance(shape, tuple) else (shape,)
    if len(lengths) > 1 or not all(isinstance(length, int | np.integer) and length > 0 for length in lengths):
        raise InputError(f"shape must be the length of a vector, such as 3, not {shape!r}")
    return int(lengths[0]) if lengths else 0


def _require(condition: Expression, message: str) -> None:
    """Check constant parameters now. Others that leave their range give an undefined value."""
    known = constant_value(flatten(condition, lambda _: ""))
    if known is not None and not all(truth == 1 for truth in known):
        raise InputError(message)
