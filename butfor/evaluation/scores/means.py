"""Means over repeats and samples, some of which may be undefined."""

import numpy as np

from butfor.arrays import Floats


def mean_of_defined(values: Floats, axis: int = -1) -> Floats:
    """The mean of what is not NaN, which is exact if those values are equal, and NaN if there are none."""
    defined = ~np.isnan(values)
    lowest = np.fmin.reduce(values, axis=axis, keepdims=True, initial=np.inf)
    with np.errstate(invalid="ignore"):
        mean_excess = np.where(defined, values - lowest, 0).sum(axis=axis) / defined.sum(axis=axis)
    return np.asarray(lowest.squeeze(axis) + mean_excess)


def noise_floor(true: Floats, repeats: Floats) -> Floats:
    """A guess that is as far from `true` [G, K, ...] as the mean of endless `repeats` [G, K, R, ...] would be.

    The mean of R repeats has noise of its own, which makes its mean squared error 1 + 1 / R times too large. So its
    error is shrunk by √(R / (R + 1)).
    """
    count = (~np.isnan(repeats)).sum(axis=2)
    error = mean_of_defined(repeats, axis=2) - true
    return np.asarray(true + error * np.sqrt(count / (count + 1)))
