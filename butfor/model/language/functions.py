"""The scene language's own functions: time, outcomes, contact, visibility, rotations and the escape hatch."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from butfor.errors import InputError
from butfor.model.expressions.tree import Expression, Value, as_expression, inside_marks, operation
from butfor.model.names import Handle, solid_of


def each_frame(value: Value) -> Expression:
    """Evaluate `value` once a frame, and draw its distributions again each time."""
    return inside_marks(partial(_wrap, "each_frame"), as_expression(value))


def previous(name: str, initial: Value = 0.0) -> Expression:
    """The variable or state `name` one frame ago, and `initial`, which must have its shape, at frame 0."""
    if not isinstance(name, str):
        raise InputError('previous takes a name in quotes, as in previous("speed", initial=0)')
    start = as_expression(initial)
    return Expression("previous", (start,), start.width, name)


def touching(first: Handle, second: Handle) -> Expression:
    """Whether two bodies were in contact at any moment since the frame before."""
    a, b = solid_of(first, "touching"), solid_of(second, "touching")
    if a is b or (a.fixed and b.fixed):
        raise InputError(f"touching({a.name}, {b.name}) needs two different bodies, at least one of them movable")
    return Expression("touching", name=f"{a.name} {b.name}")


def final(value: Value) -> Expression:
    """The outcome that is `value` at the last frame."""
    return _wrap("final", value)


def ever(condition: Value) -> Expression:
    """The outcome that says whether `condition` holds at any frame."""
    return _wrap("ever", condition)


def first_time(condition: Value) -> Expression:
    """The outcome that is the time of the first frame at which `condition` holds, and +inf for never."""
    return _wrap("first_time", condition)


def highest(value: Value) -> Expression:
    """The outcome that is the largest `value` over all frames."""
    return _wrap("highest", value)


def lowest(value: Value) -> Expression:
    """The outcome that is the smallest `value` over all frames."""
    return _wrap("lowest", value)


def hidden(value: Value) -> Expression:
    """Mark an equation as one that a learner must not see."""
    return _wrap("hidden", value)


def observed(value: Value) -> Expression:
    """Mark an equation as visible, although it depends on hidden variables alone."""
    return _wrap("observed", value)


def rotation(axis: Value, angle: Value) -> Expression:
    """The orientation that turns by `angle` radians about `axis`."""
    direction, half = as_expression(axis), as_expression(angle) / 2
    if direction.width != 3 or half.width:
        raise InputError("rotation takes an axis of three numbers and an angle in radians")
    return operation("vector", np.cos(half), np.sin(half) * direction / operation("norm", direction))


def rotate(orientation: Value, vector: Value) -> Expression:
    """A vector of a body's frame, in the world frame."""
    return operation("rotate", orientation, vector)


def compose(first: Value, second: Value) -> Expression:
    """The orientation that turns by `second`, and then by `first`."""
    return operation("compose", first, second)


def call(function: Callable[..., Any], *parents: Value, shape: int = 0) -> Expression:
    """The result of a batched Python function, such as a learned policy, evaluated at most once a frame.

    It gets an array for each parent, [N] or [N, width], and returns [N], or [N, shape] for a vector. Each row of its
    result must depend on that row of its arguments alone, and on nothing random.
    """
    if not callable(function) or not parents or not isinstance(shape, int | np.integer) or shape < 0:
        raise InputError("call takes a function, its parents and the length of its result: call(f, s.x, shape=3)")
    name = getattr(function, "__name__", type(function).__name__)
    return Expression("call", tuple(map(as_expression, parents)), int(shape), name, function=function)


def _wrap(op: str, value: Value) -> Expression:
    inner = as_expression(value)
    return Expression(op, (inner,), inner.width)
