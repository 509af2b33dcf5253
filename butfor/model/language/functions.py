"""The scene language's own functions: time, outcomes, contact, visibility, rotations and calls of Python."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from butfor.errors import InputError
from butfor.model.expressions.tree import Expression, Value, as_expression, inside_marks, operation
from butfor.model.names import Handle, solid_of


def each_frame(value: Value) -> Expression:
    """Return `value` as it is at the start of each frame, with its distributions drawn again each time.

    Args:
        value: Any expression, such as `Normal(0, 1)` for noise that changes from frame to frame.
    """
    return inside_marks(partial(_wrap, "each_frame"), as_expression(value))


def previous(name: str, initial: Value = 0.0) -> Expression:
    """Return a variable or a piece of state as it was one frame ago.

    Args:
        name: Its full name, in quotes, such as "ball.position". It may be assigned later, or be the one being assigned.
        initial: The result at frame 0, which must have the same shape.
    """
    if not isinstance(name, str):
        raise InputError('previous takes a name in quotes, as in previous("speed", initial=0)')
    start = as_expression(initial)
    return Expression("previous", (start,), start.width, name)


def touching(first: Handle, second: Handle) -> Expression:
    """Return whether two bodies were in contact at any moment since the frame before.

    Args:
        first: A body, such as `s.ball`.
        second: Another body. At least one of the two must be movable.
    """
    one = solid_of(first, "touching")
    other = solid_of(second, "touching")
    if one is other or (one.fixed and other.fixed):
        raise InputError(f"touching({one.name}, {other.name}) needs two different bodies, at least one of them movable")
    return Expression("touching", name=f"{one.name} {other.name}")


def final(value: Value) -> Expression:
    """Return the outcome that is a value at the last frame.

    Args:
        value: A number or a vector that changes during a rollout.
    """
    return _wrap("final", value)


def ever(condition: Value) -> Expression:
    """Return the outcome that says whether a condition holds at any frame.

    Args:
        condition: A yes-or-no expression, such as `s.ball.position.z < 0`.
    """
    return _wrap("ever", condition)


def first_time(condition: Value) -> Expression:
    """Return the outcome that is the time, in seconds, of the first frame at which a condition holds, or else +inf.

    Args:
        condition: A yes-or-no expression, such as `touching(s.ball, s.floor)`.
    """
    return _wrap("first_time", condition)


def highest(value: Value) -> Expression:
    """Return the outcome that is the largest value over all frames.

    Args:
        value: A number, or a vector whose components are taken one by one.
    """
    return _wrap("highest", value)


def lowest(value: Value) -> Expression:
    """Return the outcome that is the smallest value over all frames.

    Args:
        value: A number, or a vector whose components are taken one by one.
    """
    return _wrap("lowest", value)


def hidden(value: Value) -> Expression:
    """Mark an equation as one that a learner must not see. Whatever would give it back exactly is withheld too.

    Args:
        value: The whole right-hand side of an assignment, or the whole value of a property.
    """
    return _wrap("hidden", value)


def observed(value: Value) -> Expression:
    """Mark an equation as visible, although it gives a hidden value away.

    Args:
        value: The whole right-hand side of an assignment, or the whole value of a property.
    """
    return _wrap("observed", value)


def rotation(axis: Value, angle: Value) -> Expression:
    """Return the orientation, a w-x-y-z quaternion, that turns by an angle about an axis.

    Args:
        axis: Three numbers, of any length but zero.
        angle: Radians, by the right-hand rule.
    """
    direction = as_expression(axis)
    half_angle = as_expression(angle) / 2
    if direction.width != 3 or half_angle.width:
        raise InputError("rotation takes an axis of three numbers and an angle in radians")
    imaginary = np.sin(half_angle) * direction / operation("norm", direction)
    return operation("vector", np.cos(half_angle), imaginary)


def rotate(orientation: Value, vector: Value) -> Expression:
    """Return a vector of a body's frame, in the world frame.

    Args:
        orientation: A unit w-x-y-z quaternion, such as `s.crate.orientation`.
        vector: Three numbers.
    """
    return operation("rotate", orientation, vector)


def compose(first: Value, second: Value) -> Expression:
    """Return the product of two orientations, which turns by `second` and then by `first`.

    Args:
        first: A w-x-y-z quaternion.
        second: Another.
    """
    return operation("compose", first, second)


def call(function: Callable[..., Any], *parents: Value, shape: int = 0) -> Expression:
    """Return the result of a batched Python function, such as a learned policy, evaluated at most once a frame.

    Args:
        function: It gets an array for each parent, [N] or [N, width], and returns [N], or [N, shape] for a vector. Each
            row of its result must depend on that row of its arguments alone, and on nothing random.
        *parents: One or more expressions to pass to it.
        shape: The length of its result, or 0 for a number.
    """
    if not callable(function) or not parents or not isinstance(shape, int | np.integer) or shape < 0:
        raise InputError("call takes a function, its parents and the length of its result: call(f, s.x, shape=3)")
    name = getattr(function, "__name__", type(function).__name__)
    return Expression("call", tuple(map(as_expression, parents)), int(shape), name, function=function)


def _wrap(op: str, value: Value) -> Expression:
    """Return an operation of one argument that keeps its argument's width."""
    argument = as_expression(value)
    return Expression(op, (argument,), argument.width)
