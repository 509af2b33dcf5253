"""Vectors and quaternions as tuples, from arithmetic and square roots alone, which every CPU rounds alike."""

import math

from butfor.compiled.kernels import routine

Vector = tuple[float, float, float]
Quaternion = tuple[float, float, float, float]
Matrix = tuple[float, float, float, float, float, float, float, float, float]

ZERO = (0.0, 0.0, 0.0)
UNTURNED = (1.0, 0.0, 0.0, 0.0)


@routine
def add(a: Vector, b: Vector) -> Vector:
    return a[0] + b[0], a[1] + b[1], a[2] + b[2]


@routine
def subtract(a: Vector, b: Vector) -> Vector:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@routine
def scale(a: Vector, factor: float) -> Vector:
    return a[0] * factor, a[1] * factor, a[2] * factor


@routine
def add_scaled(a: Vector, b: Vector, factor: float) -> Vector:
    return a[0] + b[0] * factor, a[1] + b[1] * factor, a[2] + b[2] * factor


@routine
def multiply(a: Vector, b: Vector) -> Vector:
    return a[0] * b[0], a[1] * b[1], a[2] * b[2]


@routine
def dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@routine
def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@routine
def length(a: Vector) -> float:
    return math.sqrt(a[0] * a[0] + a[1] * a[1] + a[2] * a[2])


@routine
def compose(a: Quaternion, b: Quaternion) -> Quaternion:
    """The rotation `b` and then `a`."""
    return (
        a[0] * b[0] - a[1] * b[1] - a[2] * b[2] - a[3] * b[3],
        a[0] * b[1] + a[1] * b[0] + a[2] * b[3] - a[3] * b[2],
        a[0] * b[2] - a[1] * b[3] + a[2] * b[0] + a[3] * b[1],
        a[0] * b[3] + a[1] * b[2] - a[2] * b[1] + a[3] * b[0],
    )


@routine
def inverse(q: Quaternion) -> Quaternion:
    return q[0], -q[1], -q[2], -q[3]


@routine
def unit(q: Quaternion) -> Quaternion:
    factor = 1 / math.sqrt(q[0] * q[0] + q[1] * q[1] + q[2] * q[2] + q[3] * q[3])
    return q[0] * factor, q[1] * factor, q[2] * factor, q[3] * factor


@routine
def rotate(q: Quaternion, a: Vector) -> Vector:
    axis = q[1], q[2], q[3]
    twice = scale(cross(axis, a), 2.0)
    return add(add_scaled(a, twice, q[0]), cross(axis, twice))


@routine
def matrix(q: Quaternion) -> Matrix:
    """A unit quaternion's rotation, row by row."""
    w, x, y, z = q
    return (
        1 - 2 * (y * y + z * z), 2 * (x * y - w * z), 2 * (x * z + w * y),
        2 * (x * y + w * z), 1 - 2 * (x * x + z * z), 2 * (y * z - w * x),
        2 * (x * z - w * y), 2 * (y * z + w * x), 1 - 2 * (x * x + y * y),
    )  # fmt: skip


@routine
def turned(q: Quaternion, rotation: Vector) -> Quaternion:
    """`q` after a world-frame rotation vector, by a Padé approximant of the tangent that is good to 1e-13."""
    share, halvings = 0.5, 0
    square = dot(rotation, rotation) / 4
    while square > 0.01 and halvings < 40:
        share, square, halvings = share / 2, square / 4, halvings + 1
    x, y, z = scale(rotation, share * (1 - square * (10 / 105)))
    turn = 1 - square * (45 - square) * (1 / 105), x, y, z
    for _ in range(halvings):
        turn = unit(compose(turn, turn))
    return unit(compose(turn, q))
