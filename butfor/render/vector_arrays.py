"""Arrays of three-vectors, with sums in a fixed order: NumPy's own products differ between CPUs in the last bit."""

import numpy as np

from butfor.arrays import Floats

_TINY = 1e-300


def inner(a: Floats, b: Floats) -> Floats:
    """Return the dot products of arrays [..., 3]."""
    return np.asarray(a[..., 0] * b[..., 0] + a[..., 1] * b[..., 1] + a[..., 2] * b[..., 2])


def unit(vectors: Floats) -> Floats:
    """Return vectors [N, 3] scaled to length 1. Zeros stay zeros."""
    lengths = np.sqrt(inner(vectors, vectors) + _TINY)
    return np.asarray(vectors / lengths[:, None])
