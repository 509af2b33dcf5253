"""Labels the stretches of observational rollouts that could be clips, and describes their motion for matching."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from butfor.datasets.reader import Dataset
from butfor.evaluation.scores.energy import energies
from butfor.evaluation.scores.events import find_events
from butfor.evaluation.scores.predictions import Batch
from butfor.model.world import Flags, Floats

Label = Literal["causal", "non-causal", "symmetric"]

SHORTEST = 8
"""Frames. A causal clip has its event in its middle half, so this shows two frames on each side."""
SLOWEST, STILL = 0.1, 0.02
"""m/s: the least mean motion in a clip, and the speed below which a body may be out of sight."""
CONSERVED, DISSIPATED = 0.03, 0.2
"""Changes in a clip's energy, as shares of its highest kinetic energy."""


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
    motion = _motion(speed, kinetic)
    for row, place in enumerate(batch.places.tolist()):
        usable = clear[row] & _in_sight(batch.dataset, place, speeds[row], length) if clear[row].any() else clear[row]
        yield [
            Window(
                batch.dataset,
                place,
                first,
                label,
                tuple(name for name, each in shown.items() if each[row, first]),
                tuple(motion[row, first].tolist()),
            )
            for label, chosen in labels.items()
            for first in np.flatnonzero(usable & chosen[row]).tolist()
        ]


def _motion(speed: Floats, kinetic: Floats) -> NDArray[np.int64]:
    """[G, windows, 8]: the mean speed in half octaves, how much it falls, and six friction detectors' verdicts.

    These ask of the speed, and of the kinetic energy: is it lower at the end, in its trend, and from frame to frame?
    """
    half = speed.shape[2] // 2
    early, late = speed[..., :half].mean(axis=2), speed[..., -half:].mean(axis=2)
    features = [2 * np.log2(speed.mean(axis=2) + 1e-9), 5 * (early - late) / (early + late + 1e-9)]
    for series in (speed, kinetic):
        steps = np.diff(series, axis=2)
        votes = np.sign(steps) * (np.abs(steps) > 1e-4 * series.max(axis=2, keepdims=True))
        trend = series @ np.linspace(-1, 1, series.shape[2])
        features += [np.sign(each) for each in (steps.sum(axis=2), trend, votes.sum(axis=2))]
    return np.asarray(np.floor(np.stack(features, axis=2)), np.int64)


def _in_sight(dataset: Dataset, place: int, speeds: Floats, length: int) -> Flags:
    masks = dataset.draw(place, channels="mask", resolution=64)["mask"]
    seen = np.zeros((len(masks), speeds.shape[1] + 1), bool)
    seen[np.arange(len(masks))[:, None, None], masks] = True
    return np.asarray(sliding_window_view((seen[:, 1:] | (speeds < STILL)).all(axis=1), length).all(axis=1))
