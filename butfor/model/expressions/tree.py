"""Expressions as authors write them: immutable trees that arithmetic and NumPy's functions build."""

from __future__ import annotations

import numbers
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np

from butfor.errors import InputError, suggest
from butfor.model.expressions.operators import ALIASES, OPERATORS, shape_words
from butfor.model.limits import LIMITS, require_within

MARKS = ("hidden", "observed")


class UnknownName(InputError, AttributeError):
    """A misspelt name. It is an AttributeError too, so that `hasattr` works."""


def _forward(name: str) -> Callable[..., Any]:
    return lambda *operands: operation(name, *operands)


def _reflected(name: str) -> Callable[..., Any]:
    return lambda self, other: operation(name, other, self)


@dataclass(frozen=True, eq=False, repr=False)
class Expression:
    """A number (`width` 0) or a vector, in one episode. `programs.Node` lists the operations that are not pure."""

    op: str
    args: tuple[Expression, ...] = ()
    width: int = 0
    name: str = ""
    value: tuple[float, ...] = ()
    function: Callable[..., Any] | None = None

    __add__, __radd__ = _forward("add"), _reflected("add")
    __sub__, __rsub__ = _forward("subtract"), _reflected("subtract")
    __mul__, __rmul__ = _forward("multiply"), _reflected("multiply")
    __truediv__, __rtruediv__ = _forward("divide"), _reflected("divide")
    __floordiv__, __rfloordiv__ = _forward("floor_divide"), _reflected("floor_divide")
    __mod__, __rmod__ = _forward("remainder"), _reflected("remainder")
    __pow__, __rpow__ = _forward("power"), _reflected("power")
    __matmul__, __rmatmul__ = _forward("dot"), _reflected("dot")
    __and__, __rand__ = _forward("logical_and"), _reflected("logical_and")
    __or__, __ror__ = _forward("logical_or"), _reflected("logical_or")
    __xor__, __rxor__ = _forward("logical_xor"), _reflected("logical_xor")
    __neg__, __abs__, __invert__ = _forward("negative"), _forward("absolute"), _forward("logical_not")
    __lt__, __le__ = _forward("less"), _forward("less_equal")
    __gt__, __ge__ = _forward("greater"), _forward("greater_equal")
    __eq__, __ne__ = _forward("equal"), _forward("not_equal")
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

    __int__ = __index__ = __float__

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
            args = args[0], -np.inf if args[1] is None else args[1], np.inf if args[2] is None else args[2]
        return operation(function.__name__, *args)


Value = Any
"""An expression, a number, or a flat sequence of those."""


def component_letters(width: int) -> tuple[str, ...]:
    """A vector of four is a quaternion."""
    return tuple({1: "x", 2: "xy", 3: "xyz", 4: "wxyz"}.get(width, ""))


def component_names(name: str, width: int) -> list[str]:
    if not width:
        return [name]
    return [f"{name}.{letter}" for letter in component_letters(width)] or [f"{name}[{i}]" for i in range(width)]


def as_expression(value: Value) -> Expression:
    if isinstance(value, Expression):
        return value
    if isinstance(value, np.ndarray):
        return as_expression(value.tolist())
    if isinstance(value, numbers.Real | np.bool_):
        return Expression("constant", value=(float(value),))
    if isinstance(value, tuple | list | range) and len(value):
        require_within(len(value), LIMITS.vector, "numbers in a vector")
        items = [as_expression(item) for item in value]
        if any(item.width for item in items):
            raise InputError("a vector holds numbers, not other vectors; join vectors with np.concatenate")
        return inside_marks(lambda *plain: operation("vector", *plain), *items)
    raise InputError(f"{value!r} is not a number, a vector or an expression")


def inside_marks(build: Callable[..., Expression], *parts: Expression) -> Expression:
    """Build on parts that may be hidden or observed. A variable is one or the other, so the mark moves outside."""
    marks = {part.op for part in parts} & set(MARKS)
    if len(marks) > 1:
        raise InputError("one value cannot be both hidden and observed; give each part a name of its own")
    whole = build(*(part.args[0] if part.op in MARKS else part for part in parts))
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
    require_within(width, LIMITS.vector, "numbers in a vector")
    return Expression(name, args, width)
