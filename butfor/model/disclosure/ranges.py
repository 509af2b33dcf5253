"""Finds the variables whose range tells a hidden discrete value, by interval arithmetic.

An interval may be wider than the true range, and never narrower, so intervals that do not overlap prove a leak.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from butfor.model.expressions.programs import Node, Program
from butfor.model.scene import Scene, Variable

_INCREASING = ("exp", "log", "log10", "sqrt", "tanh", "arctan", "radians", "degrees")
_KEEPING_RANGE = ("each_frame", "final", "highest", "lowest")


@dataclass(frozen=True)
class Interval:
    """Bounds on one number. It is `continuous` if no single value has a chance above zero."""

    low: float = -math.inf
    high: float = math.inf
    continuous: bool = False

    @property
    def is_point(self) -> bool:
        return self.low == self.high

    def is_below(self, other: "Interval") -> bool:
        return self.high < other.low or (self.high == other.low and (self.continuous or other.continuous))

    def is_apart_from(self, other: "Interval") -> bool:
        """Return whether a draw tells, all but surely, which of the two numbers it is of."""
        if (self.is_point and other.continuous) or (other.is_point and self.continuous):
            return True
        return self.is_below(other) or other.is_below(self)


Bounds = list[Interval]
"""An interval for each component of a value."""

_ZERO = Interval(0, 0)
_ONE = Interval(1, 1)
_EITHER = Interval(0, 1)


def telling_by_range(scene: Scene, variables: Sequence[Variable]) -> Iterator[set[str]]:
    """Yield, for each hidden discrete number, the variables that have a separate range for each of its values."""
    for secret in variables:
        values = _possible_values(scene, secret) if secret.hidden and not secret.width else set()
        if len(values) < 2:
            continue
        cases = [_bounds_given(variables, secret.name, value) for value in values]
        yield {
            variable.name
            for variable in variables
            if all(_differ(first[variable.name], second[variable.name]) for first, second in combinations(cases, 2))
        }


def _differ(first: Bounds, second: Bounds) -> bool:
    return any(map(Interval.is_apart_from, first, second))


def _possible_values(scene: Scene, variable: Variable) -> set[float]:
    """Return the values of a yes or no, or of a `Choice` among constants. There are none for any other variable."""
    if variable.name in scene.logical:
        return {0, 1}
    program = variable.equation
    node = program[-1]
    while node.op == "each_frame":
        node = program[node.args[0]]
    if node.op != "Choice":
        return set()
    _draw, _weights, *options = (program[index] for index in node.args)
    return {option.value[0] for option in options} if all(option.is_constant for option in options) else set()


def _bounds_given(variables: Sequence[Variable], name: str, value: float) -> dict[str, Bounds]:
    """Return the bounds of each variable where the one of this name has this value."""
    found: dict[str, Bounds] = {}
    for variable in variables:
        found[variable.name] = [Interval(value, value)] if variable.name == name else _bounds(variable.equation, found)
    return found


def _bounds(program: Program, variables: Mapping[str, Bounds]) -> Bounds:
    found: list[Bounds] = []
    for node in program:
        found.append(_node_bounds(node, [found[index] for index in node.args], variables))
    return found[-1]


def _node_bounds(node: Node, arguments: list[Bounds], variables: Mapping[str, Bounds]) -> Bounds:
    match node.op:
        case "constant":
            return [Interval(number, number) for number in node.value]
        case "variable":
            return variables[node.name]
        case "item":
            return [arguments[0][node.component]]
        case "vector":
            return [interval for argument in arguments for interval in argument]
        case op if op in _KEEPING_RANGE:
            return arguments[0]
    # A number is broadcast to each component.
    by_component = ([argument[place % len(argument)] for argument in arguments] for place in range(node.width or 1))
    return [_result(node, *intervals) for intervals in by_component]


def _result(node: Node, *intervals: Interval) -> Interval:
    """Return bounds on one component of an operation's result. They are infinite for an operation not listed here."""
    match node.op, intervals:
        case "add", (first, second):
            return _sum(first, second)
        case "subtract", (first, second):
            return _sum(first, _negative(second))
        case "negative", (number,):
            return _negative(number)
        case "multiply", (first, second):
            return _product(first, second)
        case "divide", (dividend, divisor) if divisor.low > 0 or divisor.high < 0:
            return _product(dividend, Interval(1 / divisor.high, 1 / divisor.low, divisor.continuous))
        case op, (number,) if op in _INCREASING:
            with np.errstate(all="ignore"):
                ends = getattr(np, op)([number.low, number.high])
            return _spanning(ends.tolist(), continuous=number.continuous)
        case "where", (condition, yes, no):
            if condition.is_apart_from(_ZERO):
                return yes
            return no if condition == _ZERO else _union([yes, no])
        case "logical_not", (number,):
            return _equal(number, _ZERO)
        case "equal", (first, second):
            return _equal(first, second)
        case "not_equal", (first, second):
            return _equal(_equal(first, second), _ZERO)
        case ("less", (lower, higher)) | ("greater", (higher, lower)):
            return _less(lower, higher)
        case ("greater_equal", (higher, lower)) | ("less_equal", (lower, higher)):
            return _equal(_less(higher, lower), _ZERO)
        case "Uniform" | "LogUniform", (_, low, high):
            return Interval(low.low, high.high, continuous=low.is_below(high))
        case "Normal", (_, mean, std):
            return mean if std == _ZERO else Interval(continuous=std.is_apart_from(_ZERO))
        case "Choice", (_, _, *options):
            return _union(options)
    return _EITHER if node.traits.logical else Interval()


def _spanning(ends: Sequence[float], *, continuous: bool) -> Interval:
    return Interval() if any(map(math.isnan, ends)) else Interval(min(ends), max(ends), continuous)


def _union(intervals: Sequence[Interval]) -> Interval:
    ends = [end for interval in intervals for end in (interval.low, interval.high)]
    return _spanning(ends, continuous=all(interval.continuous for interval in intervals))


def _sum(first: Interval, second: Interval) -> Interval:
    return _spanning(
        [first.low + second.low, first.high + second.high], continuous=first.continuous or second.continuous
    )


def _negative(number: Interval) -> Interval:
    return Interval(-number.high, -number.low, number.continuous)


def _product(first: Interval, second: Interval) -> Interval:
    corners = [x * y if x and y else 0 for x in (first.low, first.high) for y in (second.low, second.high)]
    is_never_zero = first.is_apart_from(_ZERO) and second.is_apart_from(_ZERO)
    return _spanning(corners, continuous=is_never_zero and (first.continuous or second.continuous))


def _equal(first: Interval, second: Interval) -> Interval:
    if first.is_apart_from(second):
        return _ZERO
    return _ONE if first.is_point and first == second else _EITHER


def _less(first: Interval, second: Interval) -> Interval:
    if first.is_below(second):
        return _ONE
    return _ZERO if first.low >= second.high else _EITHER
