"""The pure operations of the scene language: what shapes each takes, and how it acts on a batch.

A *width* is 0 for a number and n for a vector of n. In a batch the rollouts are the last axis, so a number is [N], a
vector is [n, N], and N is 1 for a value that all share. Truth values are 0.0 and 1.0. NaN means undefined, and spreads
unless the result does not depend on it. Sums run left to right, because NumPy's order depends on memory layout.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any

import numpy as np

from butfor.arrays import Floats
from butfor.errors import InputError

Widths = Sequence[int]


def shape_words(width: int) -> str:
    """Return a width in words, for messages."""
    return f"a vector of {width}" if width else "a number"


def common_width(widths: Widths) -> int:
    """Return the width that several values broadcast to."""
    vectors = sorted(set(widths) - {0})
    if len(vectors) > 1:
        raise InputError(f"cannot combine {shape_words(vectors[0])} with {shape_words(vectors[1])}")
    return vectors[0] if vectors else 0


def _collapses(widths: Widths) -> int:
    """The rule of an operation that makes one number of vectors."""
    if 0 in widths:
        raise InputError("this function needs a vector, but got a number")
    common_width(widths)
    return 0


def _exactly(*expected: int) -> Callable[[Widths], int]:
    """Return the rule of an operation that takes just these widths, and gives the last."""

    def rule(widths: Widths) -> int:
        if tuple(widths) != expected:
            wanted = " and ".join(map(shape_words, expected))
            given = " and ".join(map(shape_words, widths))
            raise InputError(f"this function needs {wanted}, but got {given}")
        return expected[-1]

    return rule


def _choice_width(widths: Widths) -> int:
    match widths:
        case [draw, weights, *values] if values and weights == len(values):
            return common_width([draw, *values])
    raise InputError("Choice needs one probability for each of its values")


@dataclass(frozen=True)
class Operator:
    """One pure operation.

    Attributes:
        function: Computes it on batches.
        arity: The number of its arguments, or None for any number.
        rule: Gives its width from those of its arguments, or refuses them.
        symbol: Its infix form, if it has one.
        logical: Whether its value is yes or no.
    """

    function: Callable[..., Any]
    arity: int | None
    rule: Callable[[Widths], int] = common_width
    symbol: str = ""
    logical: bool = False

    def width(self, widths: Widths) -> int:
        if not widths or self.arity not in (None, len(widths)):
            raise InputError(f"this function takes {self.arity or 'one or more'} argument(s), but got {len(widths)}")
        return self.rule(widths)


def _portable(name: str, *arguments: Floats) -> Floats:
    """Apply a transcendental function in the way that gives the same bits on every CPU."""
    from butfor.model.expressions import libm  # Numba is slow to import, and reading a scene does not need it.

    return libm.apply(name, *arguments)


def _compare(test: np.ufunc, first: Floats, second: Floats) -> Floats:
    return np.where(np.isnan(first) | np.isnan(second), np.nan, test(first, second))


def _truth(value: Floats) -> Floats:
    """Return 0 for zero, NaN for NaN, and 1 for anything else."""
    return np.sign(np.abs(value))


def _both(first: Floats, second: Floats) -> Floats:
    return np.where((first == 0) | (second == 0), 0.0, _truth(first) * _truth(second))


def _either(first: Floats, second: Floats) -> Floats:
    return 1 - _both(1 - _truth(first), 1 - _truth(second))


def _where(condition: Floats, yes: Floats, no: Floats) -> Floats:
    return np.where(condition == 0, no, np.where(np.isnan(condition), np.nan, yes))


def _total(vector: Floats) -> Floats:
    total: Floats = reduce(np.add, vector)
    return total


def norm(vector: Floats) -> Floats:
    return np.sqrt(_total(vector * vector))


def join(*pieces: Floats) -> Floats:
    """Return one vector made of these numbers and vectors."""
    rows = max(piece.shape[-1] for piece in pieces)
    return np.vstack([np.broadcast_to(piece, (*piece.shape[:-1], rows)) for piece in pieces])


def cross(a: Floats, b: Floats) -> Floats:
    return join(a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0])


def rotate(orientation: Floats, vector: Floats) -> Floats:
    """Turn a vector by a unit quaternion."""
    real = orientation[0]
    imaginary = orientation[1:]
    twice_cross = 2 * cross(imaginary, vector)
    turned: Floats = vector + real * twice_cross + cross(imaginary, twice_cross)
    return turned


def compose(first: Floats, second: Floats) -> Floats:
    """Return the product of two quaternions: the turn `second`, and then the turn `first`."""
    real = first[0] * second[0] - _total(first[1:] * second[1:])
    imaginary = first[0] * second[1:] + second[0] * first[1:] + cross(first[1:], second[1:])
    return join(real, imaginary)


def _spread(width: Floats) -> Floats:
    """Return a distribution's width, or NaN where it is negative or infinite."""
    return np.where((width >= 0) & (width < np.inf), width, np.nan)


def _bernoulli(draw: Floats, p: Floats) -> Floats:
    return _compare(np.greater, draw, np.where((p >= 0) & (p <= 1), 1 - p, np.nan))


def _normal(draw: Floats, mean: Floats, std: Floats) -> Floats:
    return mean + _spread(std) * _portable("normal_quantile", draw)


def _uniform(draw: Floats, low: Floats, high: Floats) -> Floats:
    return low + _spread(high - low) * draw


def _log_uniform(draw: Floats, low: Floats, high: Floats) -> Floats:
    return _portable("exp", _uniform(draw, _portable("log", low), _portable("log", high)))


def _choice(draw: Floats, weights: Floats, *values: Floats) -> Floats:
    total = _total(weights)
    level = draw * total
    result = values[0]
    for weight_before, value in zip(np.add.accumulate(weights), values[1:], strict=False):
        result = np.where(level < weight_before, result, value)
    is_defined = (total > 0) & (total < np.inf) & (weights >= 0).all(axis=0) & (draw > 0)
    return np.where(is_defined, result, np.nan)


def _comparison(test: np.ufunc, symbol: str) -> Operator:
    return Operator(partial(_compare, test), 2, symbol=symbol, logical=True)


OPERATORS: dict[str, Operator] = {
    "add": Operator(np.add, 2, symbol="+"),
    "subtract": Operator(np.subtract, 2, symbol="-"),
    "multiply": Operator(np.multiply, 2, symbol="*"),
    "divide": Operator(np.divide, 2, symbol="/"),
    "floor_divide": Operator(np.floor_divide, 2, symbol="//"),
    "remainder": Operator(np.remainder, 2, symbol="%"),
    "power": Operator(partial(_portable, "power"), 2, symbol="**"),
    "less": _comparison(np.less, "<"),
    "less_equal": _comparison(np.less_equal, "<="),
    "greater": _comparison(np.greater, ">"),
    "greater_equal": _comparison(np.greater_equal, ">="),
    "equal": _comparison(np.equal, "=="),
    "not_equal": _comparison(np.not_equal, "!="),
    "logical_and": Operator(_both, 2, symbol="&", logical=True),
    "logical_or": Operator(_either, 2, symbol="|", logical=True),
    "logical_xor": Operator(lambda a, b: np.abs(_truth(a) - _truth(b)), 2, symbol="^", logical=True),
    "logical_not": Operator(lambda a: 1 - _truth(a), 1, logical=True),
    "isfinite": Operator(lambda a: np.isfinite(a).astype(float), 1, logical=True),
    "isnan": Operator(lambda a: np.isnan(a).astype(float), 1, logical=True),
    **{
        name: Operator(getattr(np, name), 1)
        for name in ("negative", "absolute", "sign", "sqrt", "square", "floor", "ceil", "rint", "radians", "degrees")
    },
    **{
        name: Operator(partial(_portable, name), 1)
        for name in ("sin", "cos", "tan", "arcsin", "arccos", "arctan", "tanh", "exp", "log", "log10")
    },
    "arctan2": Operator(partial(_portable, "arctan2"), 2),
    "hypot": Operator(lambda a, b: np.sqrt(a * a + b * b), 2),
    "minimum": Operator(np.minimum, 2),
    "maximum": Operator(np.maximum, 2),
    "clip": Operator(lambda value, low, high: np.minimum(np.maximum(value, low), high), 3),
    "where": Operator(_where, 3),
    "vector": Operator(join, None, lambda widths: sum(max(width, 1) for width in widths)),
    "sum": Operator(_total, 1, _collapses),
    "mean": Operator(lambda vector: _total(vector) / len(vector), 1, _collapses),
    "min": Operator(partial(reduce, np.minimum), 1, _collapses),
    "max": Operator(partial(reduce, np.maximum), 1, _collapses),
    "any": Operator(lambda vector: reduce(_either, vector, np.zeros(1)), 1, _collapses, logical=True),
    "all": Operator(lambda vector: reduce(_both, vector, np.ones(1)), 1, _collapses, logical=True),
    "norm": Operator(norm, 1, _collapses),
    "dot": Operator(lambda a, b: _total(a * b), 2, _collapses),
    "cross": Operator(cross, 2, _exactly(3, 3)),
    "rotate": Operator(rotate, 2, _exactly(4, 3)),
    "compose": Operator(compose, 2, _exactly(4, 4)),
    # A distribution is an inverse CDF. Its first argument is a uniform draw.
    "Normal": Operator(_normal, 3),
    "Uniform": Operator(_uniform, 3),
    "LogUniform": Operator(_log_uniform, 3),
    "Bernoulli": Operator(_bernoulli, 2, logical=True),
    "Choice": Operator(_choice, None, _choice_width),
}

ALIASES = {
    "abs": "absolute",
    "fabs": "absolute",
    "round": "rint",
    "deg2rad": "radians",
    "rad2deg": "degrees",
    "mod": "remainder",
    "amin": "min",
    "amax": "max",
    "matmul": "dot",
    "bitwise_and": "logical_and",
    "bitwise_or": "logical_or",
    "bitwise_xor": "logical_xor",
    "invert": "logical_not",
}
"""NumPy's other names for these operations."""
