"""Vectors and quaternions as tuples, from arithmetic and square roots alone, which every CPU rounds alike.

A quaternion is w-x-y-z, and a matrix is stored row by row.
"""

import math

from butfor.compiled.kernels import routine

Vector = tuple[float, float, float]
Quaternion = tuple[float, float, float, float]
Matrix = tuple[float, float, float, float, float, float, float, float, float]

ZERO = (0.0, 0.0, 0.0)
X_AXIS = (1.0, 0.0, 0.0)
Y_AXIS = (0.0, 1.0, 0.0)
Z_AXIS = (0.0, 0.0, 1.0)
AXES = (X_AXIS, Y_AXIS, Z_AXIS)

IDENTITY = (1.0, 0.0, 0.0, 0.0)
"""The identity rotation."""

LARGEST_HALF_ANGLE_SQUARED = 0.01
"""Up to here, in rad², the approximant in `turned` is good to 1e-13."""

MOST_HALVINGS = 40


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
    """a + b * factor."""
    return a[0] + b[0] * factor, a[1] + b[1] * factor, a[2] + b[2] * factor


@routine
def multiply(a: Vector, b: Vector) -> Vector:
    """The product component by component."""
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
    """The opposite rotation to a unit quaternion's."""
    return q[0], -q[1], -q[2], -q[3]


@routine
def unit(q: Quaternion) -> Quaternion:
    """A quaternion scaled to length 1."""
    factor = 1 / math.sqrt(q[0] * q[0] + q[1] * q[1] + q[2] * q[2] + q[3] * q[3])
    return q[0] * factor, q[1] * factor, q[2] * factor, q[3] * factor


@routine
def rotate(q: Quaternion, a: Vector) -> Vector:
    """A vector turned by a unit quaternion (w, v): a + 2 w cross(v, a) + 2 cross(v, cross(v, a))."""
    vector_part = q[1], q[2], q[3]
    twice_cross = scale(cross(vector_part, a), 2.0)
    return add(add_scaled(a, twice_cross, q[0]), cross(vector_part, twice_cross))


@routine
def matrix(q: Quaternion) -> Matrix:
    """A unit quaternion's rotation matrix."""
    w, x, y, z = q
    return (
        1 - 2 * (y * y + z * z), 2 * (x * y - w * z), 2 * (x * z + w * y),
        2 * (x * y + w * z), 1 - 2 * (x * x + z * z), 2 * (y * z - w * x),
        2 * (x * z - w * y), 2 * (y * z + w * x), 1 - 2 * (x * x + y * y),
    )  # fmt: skip


@routine
def turned(q: Quaternion, rotation: Vector) -> Quaternion:
    """`q` after a world-frame rotation vector.

    With h half the angle, the turn is the quaternion (1, tan(h) axis), normalised. The tangent is the Padé approximant
    h (1 - 10 h²/105) / (1 - (45 h² - h⁴)/105). A large angle is halved until that is accurate, and the turn is then
    squared as often.
    """
    half_angle_squared = dot(rotation, rotation) / 4
    share = 0.5  # of the rotation vector, that has the length h
    halvings = 0
    while half_angle_squared > LARGEST_HALF_ANGLE_SQUARED and halvings < MOST_HALVINGS:
        half_angle_squared /= 4
        share /= 2
        halvings += 1
    x, y, z = scale(rotation, share * (1 - half_angle_squared * (10 / 105)))
    denominator = 1 - half_angle_squared * (45 - half_angle_squared) * (1 / 105)
    turn = denominator, x, y, z
    for _ in range(halvings):
        turn = unit(compose(turn, turn))
    return unit(compose(turn, q))
