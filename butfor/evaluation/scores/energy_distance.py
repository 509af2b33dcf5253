"""Unbiased estimates of Székely's energy distance, 2 E|X - Y| - E|X - X'| - E|Y - Y'|, for one number.

Each expectation is a mean over pairs of independent draws. Draws are on the last axis, and NaN is left out. A mean over
no pair is NaN.
"""

import numpy as np

from butfor.arrays import Floats


def mean_distance_within(draws: Floats) -> Floats:
    """E|X - X'|, over the pairs of different draws. This is Gini's mean difference."""
    count = _count(draws)
    return _mean(_total_distance_within(draws), count * (count - 1) / 2)


def mean_distance_between(first: Floats, second: Floats) -> Floats:
    """E|X - Y|, over all pairs of a draw from each."""
    return _mean(_total_distance_between(first, second), _count(first) * _count(second))


def mean_distance_across_episodes(first: Floats, second: Floats) -> Floats:
    """E|X - Y| where the two draws in each place share their noise, over the pairs that do not."""
    twin_distances = np.abs(first - second)
    total = _total_distance_between(first, second) - np.nansum(twin_distances, axis=-1)
    return _mean(total, _count(first) * _count(second) - _count(twin_distances))


def _total_distance_within(draws: Floats) -> Floats:
    """The sum over unordered pairs. The gap between two neighbours counts once for each pair that spans it."""
    gaps = np.diff(np.sort(draws, axis=-1), axis=-1)
    below = np.arange(1, draws.shape[-1])
    above = _count(draws)[..., None] - below
    return np.asarray(np.nansum(gaps * below * above, axis=-1))


def _total_distance_between(first: Floats, second: Floats) -> Floats:
    pooled = np.concatenate([first, second], axis=-1)
    return _total_distance_within(pooled) - _total_distance_within(first) - _total_distance_within(second)


def _count(draws: Floats) -> Floats:
    return np.asarray((~np.isnan(draws)).sum(axis=-1), float)


def _mean(total: Floats, pairs: Floats) -> Floats:
    return np.where(pairs > 0, total / np.maximum(pairs, 1), np.nan)
