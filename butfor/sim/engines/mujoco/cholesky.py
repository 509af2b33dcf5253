"""Cholesky's factorisation A = L Lᵀ, in place. A matrix is stored row by row, and only its lower triangle is used."""

import math

from butfor.compiled.kernels import routine
from butfor.sim.engines.records import CArray


@routine
def factorise(matrix: CArray[float], size: int) -> None:
    """Replace a positive definite matrix by L. The zeros that a row starts with stay, and are skipped."""
    for row in range(size):
        own = matrix + row * size
        start = 0
        while start < row and own[start] == 0:
            start += 1
        for column in range(start, row + 1):
            above = matrix + column * size
            entry = own[column]
            for inner in range(start, column):
                entry -= own[inner] * above[inner]
            own[column] = entry / above[column] if column < row else math.sqrt(entry)


@routine
def substitute(factor: CArray[float], size: int, vector: CArray[float]) -> None:
    """Replace a vector b by the solution of A x = b, given the `factor` L of A."""
    for row in range(size):
        own = factor + row * size
        entry = vector[row]
        for column in range(row):
            entry -= own[column] * vector[column]
        vector[row] = entry / own[row]
    for row in range(size - 1, -1, -1):
        own = factor + row * size
        entry = vector[row] / own[row]
        vector[row] = entry
        for column in range(row):
            vector[column] -= own[column] * entry
