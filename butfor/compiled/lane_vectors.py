"""Three-vectors. In compiled code they are tuples of numbers or of lanes, and a matrix is a tuple of three rows."""

from typing import Any, TypeAlias

import numpy as np

from butfor.arrays import Floats
from butfor.compiled.lanes import Lanes, Switches, inlined, maximum, minimum, spread, where

Vector: TypeAlias = tuple[Any, Any, Any]
Matrix: TypeAlias = tuple[Vector, Vector, Vector]


def inner(a: Floats, b: Floats) -> Floats:
    """Dot products of arrays [..., 3], summed in the same order on every CPU."""
    return np.asarray(a[..., 0] * b[..., 0] + a[..., 1] * b[..., 1] + a[..., 2] * b[..., 2])


def unit(vectors: Floats) -> Floats:
    """An array [N, 3] at length 1. Zeros stay zeros."""
    return np.asarray(vectors / np.sqrt(inner(vectors, vectors) + 1e-300)[:, None])


@inlined
def read(row: Any, start: int) -> Vector:
    return row[start], row[start + 1], row[start + 2]


@inlined
def write(row: Any, start: int, a: Vector) -> None:
    row[start], row[start + 1], row[start + 2] = a


@inlined
def dot(a: Vector, b: Vector) -> Any:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inlined
def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@inlined
def scale(a: Vector, factor: Any) -> Vector:
    return a[0] * factor, a[1] * factor, a[2] * factor


@inlined
def along(start: Vector, direction: Vector, distance: Any) -> Vector:
    return start[0] + direction[0] * distance, start[1] + direction[1] * distance, start[2] + direction[2] * distance


@inlined
def apply(matrix: Matrix, a: Vector) -> Vector:
    return dot(matrix[0], a), dot(matrix[1], a), dot(matrix[2], a)


@inlined
def apply_transposed(matrix: Matrix, a: Vector) -> Vector:
    return along(along(scale(matrix[0], a[0]), matrix[1], a[1]), matrix[2], a[2])


@inlined
def rotation(quaternion: Any) -> Matrix:
    """The matrix of a w-x-y-z quaternion of any length."""
    w, x, y, z = quaternion[0], quaternion[1], quaternion[2], quaternion[3]
    s = 2 / (w * w + x * x + y * y + z * z)
    return (
        (1 - s * (y * y + z * z), s * (x * y - w * z), s * (x * z + w * y)),
        (s * (x * y + w * z), 1 - s * (x * x + z * z), s * (y * z - w * x)),
        (s * (x * z - w * y), s * (y * z + w * x), 1 - s * (x * x + y * y)),
    )


@inlined
def widen(a: Vector) -> Vector:
    return spread(a[0]), spread(a[1]), spread(a[2])


@inlined
def read_wide(row: Any, start: int) -> Vector:
    return spread(row[start]), spread(row[start + 1]), spread(row[start + 2])


@inlined
def choose(on: Switches, a: Vector, b: Vector) -> Vector:
    return where(on, a[0], b[0]), where(on, a[1], b[1]), where(on, a[2], b[2])


@inlined
def mix(a: Vector, b: Vector, share: Lanes) -> Vector:
    return along(scale(a, 1 - share), b, share)


@inlined
def saturate(value: Lanes) -> Lanes:
    """Clip to 0..1, with 0 for NaN."""
    return minimum(maximum(value, 0), 1)
