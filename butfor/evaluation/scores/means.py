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
