"""The array types and the index arithmetic that every package uses."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.int64]
Flags = NDArray[np.bool_]


def ceil_div(total: int, size: int) -> int:
    """How many pieces of `size` it takes to cover `total`."""
    return (total + size - 1) // size
