"""Székely's energy distance between samples of one number. Samples are on the last axis, and NaN is left out."""

import numpy as np

from butfor.arrays import Floats

_DIGITS = 12
"""Sums of probabilities are rounded to this many, so that equal samples are exactly zero apart."""


def energy_distance(first: Floats, second: Floats) -> Floats:
    """2 E|X - Y| - E|X - X'| - E|Y - Y'|, computed as 2 ∫ (F - G)² for the empirical distribution functions."""
    values = np.concatenate([first, second], axis=-1)
    order = values.argsort(axis=-1)
    steps = np.concatenate([_probabilities(first), -_probabilities(second)], axis=-1)
    gaps = np.take_along_axis(steps, order, axis=-1).cumsum(axis=-1)[..., :-1]
    widths = np.diff(np.take_along_axis(values, order, axis=-1), axis=-1)
    distance: Floats = 2 * np.nansum(gaps.round(_DIGITS) ** 2 * widths, axis=-1)
    return distance


def sampling_distance(samples: Floats, draws: int) -> Floats:
    """The expected energy distance between n `samples` and m more `draws` from their own distribution.

    It is E|X - X'| (1 / n + 1 / m), with Gini's mean difference as the unbiased estimate of E|X - X'|.
    """
    count = np.maximum((~np.isnan(samples)).sum(axis=-1), 1)
    ordered = np.sort(samples, axis=-1)
    below = _probabilities(ordered).cumsum(axis=-1)[..., :-1]
    # 2 ∫ F (1 - F) is the mean over all ordered pairs, each sample with itself included.
    over_all_pairs = 2 * np.nansum(below * (1 - below) * np.diff(ordered, axis=-1), axis=-1)
    mean_difference = over_all_pairs * count / np.maximum(count - 1, 1)
    distance: Floats = mean_difference * (1 / count + 1 / draws)
    return distance


def _probabilities(samples: Floats) -> Floats:
    """Each sample's mass in the empirical distribution."""
    defined = ~np.isnan(samples)
    masses: Floats = defined / np.maximum(defined.sum(axis=-1, keepdims=True), 1)
    return masses
