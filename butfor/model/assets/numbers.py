"""The arrays that libraries read from files, as the plain numbers that a scene stores."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from butfor.arrays import Floats
from butfor.model.world import Triangles, Vector


def as_triangles(vertices: ArrayLike, faces: ArrayLike) -> Triangles:
    return Triangles(np.array(vertices, np.float64), np.array(faces, np.int64))


def as_vector(values: Iterable[float]) -> Vector:
    x, y, z = map(float, values)
    return x, y, z


def as_tensor(matrix: Floats) -> tuple[Vector, ...]:
    """Return the rows of a 3x3 matrix, made exactly symmetric."""
    return tuple(map(as_vector, (matrix + matrix.T) / 2))
