"""From when twins' bodies differ by more than rounding. It needs only stored arrays, and no compiled code."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from butfor.arrays import Flags, Singles
from butfor.model.world import STATE

MOVED_BY = {"position": 1e-4, "orientation": 1e-4, "velocity": 1e-3, "angular_velocity": 1e-3}
"""A body has moved once a component of its state differs from its twin's by more than this, in SI units."""

MOVED_BY_SHARE = 1e-6
"""This share of the component's size is added, since single precision rounds large numbers coarsely."""

_NEVER = -1
_WINDOW_GROWTH = 4

ReadArray = Callable[[str], NDArray[Any]]


def compared_frames(observational: ReadArray, counterfactual: ReadArray) -> NDArray[np.int32]:
    """Return for how many frames both twins are valid, [G, K]. The arguments read arrays such as `valid`."""
    _, frames, _, _ = observational("position").shape

    def valid_frames(read: ReadArray) -> NDArray[np.int32]:
        return np.where(read("valid"), frames, read("failed_from")).astype(np.int32)

    both: NDArray[np.int32] = np.minimum(valid_frames(observational)[:, None], valid_frames(counterfactual))
    return both


def moved_from(
    observational: ReadArray, counterfactual: ReadArray, affected_from: NDArray[np.int32]
) -> NDArray[np.int32]:
    """Return the first frame [G, K, B] at which a body has moved or is in only one twin, while both are valid, or -1.

    Args:
        observational: Returns the observational rollouts' array of a name, such as `position`, as [G, ...].
        counterfactual: The same for the counterfactuals, as [G, K, ...].
        affected_from: The first frame at which each body differs at all, [G, K, B].
    """
    ends = compared_frames(observational, counterfactual)
    first = np.full_like(affected_from, _NEVER)
    pending = np.argwhere(affected_from != _NEVER)
    # Most bodies move as soon as they are affected, so the search begins there, in windows that grow.
    offsets = np.arange(1)
    while len(pending):
        group, arm, body = pending.T[..., None]
        last = ends[group, arm] - 1
        frames = np.minimum(affected_from[group, arm, body] + offsets, last)
        apart = np.zeros(frames.shape, bool)
        for name in STATE:
            apart |= _apart(
                name, observational(name)[group, frames, body], counterfactual(name)[group, arm, frames, body]
            )

        found = apart.any(axis=1)
        first[tuple(pending[found].T)] = frames[found, apart[found].argmax(axis=1)]
        pending = pending[~found & (frames < last).all(axis=1)]
        offsets = offsets[-1] + 1 + np.arange(_WINDOW_GROWTH * len(offsets))
    return first


def _apart(name: str, own: Singles, twin: Singles) -> Flags:
    """Return where two values [..., width] of the piece of state `name` differ by more than the threshold."""
    if name == "orientation":
        # A quaternion and its negative are the same orientation.
        twin = np.where((own * twin).sum(axis=-1, keepdims=True) < 0, -twin, twin)
    close = np.isclose(twin, own, rtol=MOVED_BY_SHARE, atol=MOVED_BY[name], equal_nan=True)
    return np.asarray(~close.all(axis=-1))
