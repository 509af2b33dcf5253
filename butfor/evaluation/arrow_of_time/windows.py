"""Labels the stretches of observational rollouts that could be clips, and describes their motion for matching."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from butfor.arrays import Flags, Floats
from butfor.datasets.reader import Dataset
from butfor.evaluation.arrow_of_time.energy import energies
from butfor.evaluation.arrow_of_time.events import find_events
from butfor.evaluation.scores.predictions import Batch

Label = Literal["causal", "non-causal", "symmetric"]

SHORTEST = 8
"""Frames. A causal clip has its event in its middle half, so this shows two frames on each side."""
SLOWEST, STILL = 0.1, 0.02
"""m/s: the least mean motion in a clip, and the speed below which a body may be out of sight."""
CONSERVED, DISSIPATED = 0.03, 0.2
"""Changes in a clip's energy, as shares of its highest kinetic energy."""
RESOLUTION = 96
"""Of the pictures from which sight and motion are judged."""

_BRIGHTNESS = np.array([0.3, 0.59, 0.11], np.float32)


@dataclass(frozen=True)
class Window:
    """`place` is the group's index in the dataset. Windows with the same `motion` are matches."""

    dataset: Dataset
    place: int
    first: int
    label: Label
    events: tuple[str, ...]
    motion: tuple[int, ...]


def labelled_windows(batch: Batch, length: int) -> Iterator[list[Window]]:
    """For each group, the windows of `length` frames that have a clear label and show every moving body."""

    def spans(series: NDArray[Any]) -> NDArray[Any]:
        return sliding_window_view(series, length, axis=1)

    speeds = np.nan_to_num(np.linalg.norm(batch.truth("observational/velocity").astype(float), axis=-1))
    speed, kinetic, energy = map(spans, (speeds.sum(axis=2), *energies(batch)))
    events, margin = find_events(batch), length // 4
    shown = {name: np.asarray(spans(each)[..., margin : 1 - margin].any(axis=2)) for name, each in events.named.items()}
    quiet, peak = ~spans(events.any_change)[..., 1:].any(axis=2), kinetic.max(axis=2)
    gained = (energy - np.minimum.accumulate(energy, axis=2)).max(axis=2)
    labels: dict[Label, Flags] = {
        "causal": np.logical_or.reduce(list(shown.values())),
        "non-causal": quiet & (energy[..., 0] - energy[..., -1] >= DISSIPATED * peak) & (gained <= CONSERVED * peak),
        "symmetric": quiet & (np.ptp(energy, axis=2) <= CONSERVED * peak),
    }
    clear = np.logical_or.reduce(list(labels.values())) & (speed.mean(axis=2) >= SLOWEST)
    for row, place in enumerate(batch.places.tolist()):
        if not clear[row].any():
            yield []
            continue
        pictures = batch.dataset.draw(place, channels=("rgb", "mask"), resolution=RESOLUTION)
        usable = clear[row] & _in_sight(pictures["mask"], speeds[row], length)
        change = np.abs(np.diff(pictures["rgb"] @ _BRIGHTNESS, axis=0))
        flicker = [sliding_window_view(each.mean(axis=(1, 2)), length - 1) for each in (change, change**2)]
        motion = _motion(speed[row], kinetic[row], flicker)
        yield [
            Window(
                batch.dataset,
                place,
                first,
                label,
                tuple(name for name, each in shown.items() if each[row, first]),
                tuple(motion[first].tolist()),
            )
            for label, chosen in labels.items()
            for first in np.flatnonzero(usable & chosen[row]).tolist()
        ]


def _motion(speed: Floats, kinetic: Floats, flicker: list[Floats]) -> NDArray[np.int64]:
    """From [windows, frames] each, the bins in which a friction detector would put the windows.

    They are the mean speed in half octaves; how much the speed and the change between pictures fall from the first half
    to the second; and whether the speed and the kinetic energy fall from end to end, in trend, and frame by frame.
    """
    features = [2 * np.log2(speed.mean(axis=1) + 1e-9)]
    for series in (speed, *flicker):
        half = series.shape[1] // 2
        early, late = series[:, :half].sum(axis=1), series[:, -half:].sum(axis=1)
        # The bins are finest near no change, where a detector's verdict is most easily swayed.
        features.append(2 * np.arcsinh(20 * (early - late) / (early + late + 1e-9)))
    for series in (speed, kinetic):
        steps = np.diff(series, axis=1)
        votes = np.sign(steps) * (np.abs(steps) > 1e-4 * series.max(axis=1, keepdims=True))
        trend = series @ np.linspace(-1, 1, series.shape[1])
        features += [np.sign(each) for each in (steps.sum(axis=1), trend, votes.sum(axis=1))]
    return np.asarray(np.floor(np.column_stack(features)), np.int64)


def _in_sight(masks: NDArray[Any], speeds: Floats, length: int) -> Flags:
    seen = np.zeros((len(masks), speeds.shape[1] + 1), bool)
    seen[np.arange(len(masks))[:, None, None], masks] = True
    return np.asarray(sliding_window_view((seen[:, 1:] | (speeds < STILL)).all(axis=1), length).all(axis=1))
