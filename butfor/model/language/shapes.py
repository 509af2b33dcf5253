"""The shapes that a body can have. Lengths are in metres, and each may be an expression."""

from dataclasses import dataclass

from butfor.errors import InputError
from butfor.model.expressions.tree import Expression, Value, as_expression
from butfor.model.world import Part, ShapeKind


@dataclass(frozen=True)
class Shape:
    """A primitive with its `size`, or a compound with `parts` and `inertia`, as `Solid` describes them."""

    kind: ShapeKind
    size: Expression | None = None
    parts: tuple[Part, ...] = ()
    inertia: tuple[tuple[float, float, float], ...] = ()


def Sphere(radius: Value) -> Shape:
    return _primitive("sphere", radius)


def Box(x: Value, y: Value, z: Value) -> Shape:
    """Full lengths along the body's axes."""
    return _primitive("box", x, y, z)


def Cylinder(radius: Value, height: Value) -> Shape:
    """Its axis is the body's z."""
    return _primitive("cylinder", radius, height)


def Capsule(radius: Value, height: Value) -> Shape:
    """A cylinder of this height along the body's z, with a half sphere added at each end."""
    return _primitive("capsule", radius, height)


def Plane() -> Shape:
    """An unbounded floor or wall whose normal is the body's z. It is always fixed."""
    return Shape("plane")


def _primitive(kind: ShapeKind, *lengths: Value) -> Shape:
    numbers = [as_expression(length) for length in lengths]
    if any(number.width for number in numbers):
        raise InputError(f"each length of a {kind} must be a number, not a vector")
    return Shape(kind, numbers[0] if len(numbers) == 1 else as_expression(numbers))
