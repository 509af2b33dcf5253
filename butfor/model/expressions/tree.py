"""Expressions as authors write them: immutable trees that arithmetic and NumPy's functions build."""

from __future__ import annotations

import numbers
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn, TypeAlias

import numpy as np

from butfor.errors import InputError, suggest
from butfor.model.expressions.operators import ALIASES, OPERATORS, shape_words
from butfor.model.limits import FORMAT_LIMITS, require_within

MARKS = ("hidden", "observed")
"""Operations that exist only in trees. They say who may see a whole equation, and leave its value alone."""

COMPONENT_LETTERS = ("w", "x", "y", "z")
_LETTERS_BY_WIDTH = {1: ("x",), 2: ("x", "y"), 3: ("x", "y", "z"), 4: COMPONENT_LETTERS}


class UnknownName(InputError, AttributeError):
    """A misspelt name. It is an AttributeError too, so that `hasattr` works."""


def _forward(name: str) -> Callable[..., Any]:
    """Return the method for an operator that has the expression on its left."""
    return lambda *operands: operation(name, *operands)


def _reflected(name: str) -> Callable[..., Any]:
    """Return the method for an operator that has the expression on its right."""
    return lambda self, other: operation(name, other, self)


@dataclass(frozen=True, eq=False, repr=False)
class Expression:
    """A number or a vector in one episode, on which Python's operators and NumPy's functions build further ones.

    Attributes:
        op: A key of `traits.TRAITS`, which says what each operation does with `name` and `value`, or one of `MARKS`.
        width: 0 for a number, and n for a vector of n.
        function: The author's function, for a `call`.
    """

    op: str
    args: tuple[Expression, ...] = ()
    width: int = 0
    name: str = ""
    value: tuple[float, ...] = ()
    function: Callable[..., Any] | None = None

    __add__ = _forward("add")
    __radd__ = _reflected("add")
    __sub__ = _forward("subtract")
    __rsub__ = _reflected("subtract")
    __mul__ = _forward("multiply")
    __rmul__ = _reflected("multiply")
    __truediv__ = _forward("divide")
    __rtruediv__ = _reflected("divide")
    __floordiv__ = _forward("floor_divide")
    __rfloordiv__ = _reflected("floor_divide")
    __mod__ = _forward("remainder")
    __rmod__ = _reflected("remainder")
    __pow__ = _forward("power")
    __rpow__ = _reflected("power")
    __matmul__ = _forward("dot")
    __rmatmul__ = _reflected("dot")
    __and__ = _forward("logical_and")
    __rand__ = _reflected("logical_and")
    __or__ = _forward("logical_or")
    __ror__ = _reflected("logical_or")
    __xor__ = _forward("logical_xor")
    __rxor__ = _reflected("logical_xor")
    __neg__ = _forward("negative")
    __abs__ = _forward("absolute")
    __invert__ = _forward("logical_not")
    __lt__ = _forward("less")
    __le__ = _forward("less_equal")
    __gt__ = _forward("greater")
    __ge__ = _forward("greater_equal")
    __eq__ = _forward("equal")
    __ne__ = _forward("not_equal")
    __hash__ = object.__hash__

    def __pos__(self) -> Expression:
        return self

    def __repr__(self) -> str:
        return f"<{self.name or self.op}: {shape_words(self.width)}>"

    def __bool__(self) -> NoReturn:
        raise InputError(
            "an expression has a different value in each episode, so Python's if, and, or, not, min and max cannot "
            "use it; use np.where(condition, a, b), &, |, ~, np.minimum or np.maximum"
        )

    def __float__(self) -> NoReturn:
        raise InputError(
            "an expression has a different value in each episode, so it is no Python number; use NumPy's functions "
            "(np.sin, not math.sin), join numbers into a vector with np.stack, "
            "and make counts and loop bounds options of the scene"
        )

    __int__ = __float__
    __index__ = __float__

    def __getitem__(self, index: int | slice) -> Expression:
        if isinstance(index, slice) and self.width:
            return as_expression([self[each] for each in range(self.width)[index]])
        if not isinstance(index, int | np.integer) or not -self.width <= index < self.width:
            raise InputError(f"{shape_words(self.width)} has no component [{index}]")
        return Expression("item", (self,), value=(float(index % self.width),))

    def __iter__(self) -> Iterator[Expression]:
        if not self.width:
            raise TypeError("a number has no components")
        return (self[index] for index in range(self.width))

    def __getattr__(self, letter: str) -> Expression:
        if letter.startswith("_"):
            raise AttributeError(letter)
        letters = component_letters(self.width)
        if letter in OPERATORS:
            raise UnknownName(f"write np.{letter}(x), where x is one expression; np.stack joins several into a vector")
        if letter not in letters:
            raise UnknownName(f"{self.name or 'this'} is {shape_words(self.width)}, which has no component .{letter}")
        return self[letters.index(letter)]

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Expression:
        if method != "__call__" or options:
            raise InputError(f"in a scene, call np.{ufunc.__name__} plainly, without keywords or methods")
        return operation(ufunc.__name__, *inputs)

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Expression:
        if options:
            raise InputError(f"in a scene, np.{function.__name__} takes no keywords: write it for one episode")
        if function in (np.stack, np.hstack, np.concatenate):
            return operation("vector", *args[0])
        if function is np.clip and len(args) == 3:
            value, low, high = args
            return operation("clip", value, -np.inf if low is None else low, np.inf if high is None else high)
        return operation(function.__name__, *args)


Value: TypeAlias = "Expression | float | np.floating[Any] | Sequence[Value] | np.ndarray[Any, Any]"
"""An expression, a number, or a flat sequence of those."""


def component_letters(width: int) -> tuple[str, ...]:
    """Return the letters that name a vector's components. One of four is a quaternion, and a longer one has none."""
    return _LETTERS_BY_WIDTH.get(width, ())


def component_names(name: str, width: int) -> list[str]:
    """Return the name of each number in a value: `name` itself, `name.x` and so on, or `name[0]` and so on."""
    if width == 0:
        return [name]
    if width in _LETTERS_BY_WIDTH:
        return [f"{name}.{letter}" for letter in component_letters(width)]
    return [f"{name}[{index}]" for index in range(width)]


def as_expression(value: object) -> Expression:
    """Return a `Value` as an expression, and refuse anything else."""
    if isinstance(value, Expression):
        return value
    if isinstance(value, np.ndarray):
        return as_expression(value.tolist())
    if isinstance(value, numbers.Real | np.bool_):
        return Expression("constant", value=(float(value),))
    if isinstance(value, tuple | list | range) and len(value):
        require_within(len(value), FORMAT_LIMITS.vector, "numbers in a vector")
        items = [as_expression(item) for item in value]
        if any(item.width for item in items):
            raise InputError("a vector holds numbers, not other vectors; join vectors with np.concatenate")
        return inside_marks(lambda *plain: operation("vector", *plain), *items)
    raise InputError(f"{value!r} is not a number, a vector or an expression")


def inside_marks(build: Callable[..., Expression], *parts: Expression) -> Expression:
    """Return `build(*parts)`, with the parts' mark moved outside, since only a whole equation can be hidden."""
    marks = {part.op for part in parts} & set(MARKS)
    if len(marks) > 1:
        raise InputError("one value cannot be both hidden and observed; give each part a name of its own")
    unmarked = [part.args[0] if part.op in MARKS else part for part in parts]
    whole = build(*unmarked)
    return Expression(marks.pop(), (whole,), whole.width) if marks else whole


def operation(name: str, *operands: Value) -> Expression:
    """Apply the pure operation that has this name in NumPy."""
    name = ALIASES.get(name, name)
    if name not in OPERATORS:
        raise InputError(f"the scene language has no function '{name}'; {suggest(name, OPERATORS)}")
    args = tuple(map(as_expression, operands))
    try:
        width = OPERATORS[name].width([arg.width for arg in args])
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    require_within(width, FORMAT_LIMITS.vector, "numbers in a vector")
    return Expression(name, args, width)
