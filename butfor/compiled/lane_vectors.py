"""What the renderer adds to `vectors`, whose arithmetic serves for three-vectors of SIMD lanes too."""

from typing import Any, TypeAlias

from butfor.compiled.kernels import inlined
from butfor.compiled.lanes import Lanes, Mask, lane, load, maximum, minimum, splat, where
from butfor.compiled.vectors import Vector, add_scaled, dot, scale

Vectors: TypeAlias = tuple[Lanes, Lanes, Lanes]
"""Sixteen three-vectors: their x, their y and their z."""

MatrixRows: TypeAlias = tuple[Vector, Vector, Vector]


@inlined
def read_vector(array: Any) -> Vector:
    """Return an array's first three numbers."""
    return array[0], array[1], array[2]


@inlined
def write_vector(array: Any, vector: Vector) -> None:
    array[0], array[1], array[2] = vector


@inlined
def read_matrix(array: Any) -> MatrixRows:
    """Return the top left 3x3 block of an array."""
    return read_vector(array[0]), read_vector(array[1]), read_vector(array[2])


@inlined
def splat_vector(vector: Any) -> Vectors:
    """Return one vector, a tuple or an array, in every lane."""
    return splat(vector[0]), splat(vector[1]), splat(vector[2])


@inlined
def load_vectors(array: Any) -> Vectors:
    """Return a contiguous float32 array [3, 16] as sixteen vectors."""
    return load(array[0]), load(array[1]), load(array[2])


@inlined
def lane_vector(vectors: Vectors, index: int) -> Vector:
    """Return the vector in one lane."""
    return lane(vectors[0], index), lane(vectors[1], index), lane(vectors[2], index)


@inlined
def choose(mask: Mask, chosen: Vectors, other: Vectors) -> Vectors:
    """Return `chosen` in the lanes where the mask is true, and `other` in the rest."""
    return where(mask, chosen[0], other[0]), where(mask, chosen[1], other[1]), where(mask, chosen[2], other[2])


@inlined
def mix(first: Vectors, second: Vectors, share: Lanes) -> Vectors:
    """Interpolate from `first`, at a share of 0, to `second` at 1."""
    return add_scaled(scale(first, 1 - share), second, share)


@inlined
def saturate(values: Lanes) -> Lanes:
    """Clip to the range from 0 to 1, with 0 for NaN."""
    return minimum(maximum(values, 0), 1)


@inlined
def saturate_vectors(vectors: Vectors) -> Vectors:
    return saturate(vectors[0]), saturate(vectors[1]), saturate(vectors[2])


@inlined
def transform(matrix: MatrixRows, vector: Vectors) -> Vectors:
    """Return `matrix @ vector`."""
    return dot(matrix[0], vector), dot(matrix[1], vector), dot(matrix[2], vector)


@inlined
def transform_back(matrix: MatrixRows, vector: Vectors) -> Vectors:
    """Return `matrix.T @ vector`, which undoes `transform` by a rotation."""
    total = scale(matrix[0], vector[0])
    total = add_scaled(total, matrix[1], vector[1])
    return add_scaled(total, matrix[2], vector[2])


@inlined
def rotation_matrix(quaternion: Any) -> MatrixRows:
    """Return the rotation of a w-x-y-z quaternion in an array. Unlike for `vectors.matrix`, any length will do."""
    w = quaternion[0]
    x = quaternion[1]
    y = quaternion[2]
    z = quaternion[3]
    s = 2 / (w * w + x * x + y * y + z * z)
    return (
        (1 - s * (y * y + z * z), s * (x * y - w * z), s * (x * z + w * y)),
        (s * (x * y + w * z), 1 - s * (x * x + z * z), s * (y * z - w * x)),
        (s * (x * z - w * y), s * (y * z + w * x), 1 - s * (x * x + y * y)),
    )
