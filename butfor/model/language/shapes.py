"""The shapes that a body can have. Lengths are in metres."""

from __future__ import annotations

from dataclasses import dataclass

from butfor.errors import InputError
from butfor.model.expressions.tree import Expression, Value, as_expression
from butfor.model.world import Part, ShapeKind, Vector


@dataclass(frozen=True)
class Shape:
    """A primitive with its `size`, or a compound with `parts` and `inertia`, as `Solid` describes them."""

    kind: ShapeKind
    size: Expression | None = None
    parts: tuple[Part, ...] = ()
    inertia: tuple[Vector, ...] = ()


def Sphere(radius: Value) -> Shape:
    """Return the shape of a solid ball, for `Body`.

    Args:
        radius: Metres, as a number or an expression.
    """
    return _primitive("sphere", radius)


def Box(x: Value, y: Value, z: Value) -> Shape:
    """Return the shape of a solid box, for `Body`. Each length is in metres, as a number or an expression.

    Args:
        x: Its full length along the body's x.
        y: Its full length along the body's y.
        z: Its full length along the body's z.
    """
    return _primitive("box", x, y, z)


def Cylinder(radius: Value, height: Value) -> Shape:
    """Return the shape of a solid cylinder about the body's z, for `Body`.

    Args:
        radius: Metres, as a number or an expression.
        height: Its full length.
    """
    return _primitive("cylinder", radius, height)


def Capsule(radius: Value, height: Value) -> Shape:
    """Return the shape of a cylinder about the body's z with a half sphere at each end, for `Body`.

    Args:
        radius: Metres, as a number or an expression.
        height: The length of the cylinder alone, so the whole is `height + 2 * radius` long.
    """
    return _primitive("capsule", radius, height)


def Plane() -> Shape:
    """Return the shape of an unbounded floor or wall whose normal is the body's z. Such a body is always fixed."""
    return Shape("plane")


def _primitive(kind: ShapeKind, *lengths: Value) -> Shape:
    numbers = [as_expression(length) for length in lengths]
    if any(number.width for number in numbers):
        raise InputError(f"each length of a {kind} must be a number, not a vector")
    return Shape(kind, numbers[0] if len(numbers) == 1 else as_expression(numbers))
