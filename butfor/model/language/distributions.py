"""Random values. Each call makes one new draw, which is the noise of the equation that it stands in.

Every distribution is an inverse CDF of a uniform draw, so changing its parameters keeps the draw's quantile. Any
parameter may be an expression, and a vector among them makes the result a vector of independent draws.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from butfor.errors import InputError
from butfor.model.expressions.flattening import folded_value
from butfor.model.expressions.operators import common_width
from butfor.model.expressions.tree import Expression, Value, as_expression, operation

Size = int | tuple[int, ...] | None


def Normal(mean: Value = 0.0, std: Value = 1.0, shape: Size = None) -> Expression:
    """Return a new draw from a normal distribution.

    Args:
        mean: A number, a vector or an expression.
        std: The standard deviation, zero or more.
        shape: The length of a vector of independent draws. By default the result has its parameters' shape.
    """
    _require(as_expression(std) >= 0, "Normal's std cannot be negative")
    return _draw("Normal", shape, mean, std)


def Uniform(low: Value = 0.0, high: Value = 1.0, shape: Size = None) -> Expression:
    """Return a new draw that is uniform between two ends.

    Args:
        low: A number, a vector or an expression.
        high: The same, and at least `low`.
        shape: The length of a vector of independent draws. By default the result has its parameters' shape.
    """
    _require(as_expression(low) <= high, "Uniform's low cannot be above its high")
    return _draw("Uniform", shape, low, high)


def LogUniform(low: Value, high: Value, shape: Size = None) -> Expression:
    """Return a new draw between two ends whose logarithm is uniform.

    Args:
        low: A number, a vector or an expression, above zero.
        high: The same, and at least `low`.
        shape: The length of a vector of independent draws. By default the result has its parameters' shape.
    """
    _require((as_expression(low) > 0) & (as_expression(low) <= high), "LogUniform needs 0 < low <= high")
    return _draw("LogUniform", shape, low, high)


def Bernoulli(p: Value = 0.5, shape: Size = None) -> Expression:
    """Return a new draw that is 1 or 0.

    Args:
        p: The probability of 1, as a number, a vector or an expression.
        shape: The length of a vector of independent draws. By default the result has the shape of `p`.
    """
    _require((as_expression(p) >= 0) & (as_expression(p) <= 1), "Bernoulli's p must be between 0 and 1")
    return _draw("Bernoulli", shape, p)


def Choice(values: Sequence[Value], p: Value | None = None, shape: Size = None) -> Expression:
    """Return a new draw that is one of some values.

    Args:
        values: Numbers, vectors or expressions.
        p: A weight for each value, to which its chance is proportional. By default all are equal.
        shape: The length of a vector of independent draws, if the values are numbers.
    """
    if not isinstance(values, Sequence | np.ndarray) or len(values) == 0:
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
    """Return the width that NumPy's way of giving a shape means."""
    if shape is None:
        return 0
    lengths = shape if isinstance(shape, tuple) else (shape,)
    if len(lengths) > 1 or not all(isinstance(length, int | np.integer) and length > 0 for length in lengths):
        raise InputError(f"shape must be the length of a vector, such as 3, not {shape!r}")
    return int(lengths[0]) if lengths else 0


def _require(condition: Expression, message: str) -> None:
    """Check constant parameters now. Others that leave their range give an undefined value."""
    known = folded_value(condition)
    if known is not None and not all(truth == 1 for truth in known):
        raise InputError(message)
