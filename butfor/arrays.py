"""The array types and the index arithmetic that every package uses."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Singles = NDArray[np.float32]
Indices = NDArray[np.int64]
Flags = NDArray[np.bool_]

Arrays = dict[str, NDArray[Any]]
"""Arrays of any type, by their paths in a shard."""


def ceil_div(total: int, size: int) -> int:
    """How many pieces of `size` it takes to cover `total`."""
    return (total + size - 1) // size


def slices(count: int, size: int) -> list[slice]:
    """Return consecutive slices, each of at most `size`, that cover `count` items."""
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]
