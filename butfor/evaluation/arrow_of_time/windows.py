"""Labels the stretches of observational rollouts that could be clips, and describes their motion for matching."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from butfor.arrays import Flags, Floats, Indices
from butfor.datasets.reader import Dataset
from butfor.datasets.view import StoredGroups, group_batches
from butfor.evaluation.arrow_of_time.answer_key import ClipLabel
from butfor.evaluation.arrow_of_time.energy import mechanical_energy
from butfor.evaluation.arrow_of_time.events import find_events

SHORTEST = 8
"""Frames. A causal clip has its event in its middle half, so this shows two frames on each side."""

SLOWEST = 0.1
"""m/s: the least mean of the bodies' total speed in a clip."""

STILL = 0.02
"""m/s: the speed below which a body may be out of sight."""

CONSERVED = 0.03
DISSIPATED = 0.2
"""Changes in a clip's energy, as shares of its highest kinetic energy."""

RESOLUTION = 96
"""Of the pictures from which sight and motion are judged."""

_LUMA = np.array([0.3, 0.59, 0.11], np.float32)

_BATCH_GROUPS = 512
_BYTES_PER_ROLLOUT_BYTE = 64
"""Generous, so that batches are small: the search stops as soon as it has enough clips."""

_BINS_PER_OCTAVE = 2
_SLOWING_GAIN = 20
"""The bins of slowing are even within about one part in this many of no change, and logarithmic beyond."""

_NOTICEABLE_STEP = 1e-4
"""The share of its highest value by which a series must change in a frame, for that to count as a rise or a fall."""

_TINY = 1e-9


@dataclass(frozen=True)
class Window:
    """A stretch of one observational rollout that could be a clip.

    Attributes:
        place: The group's index in `dataset`.
        first: The first frame.
        events: The kinds of event in its middle half.
        stratum: The bins of its motion. Windows in the same stratum are matches.
    """

    dataset: Dataset
    place: int
    first: int
    label: ClipLabel
    events: tuple[str, ...]
    stratum: tuple[int, ...]


def labelled_windows(dataset: Dataset, length: int) -> Iterator[list[Window]]:
    """For each valid group in turn, the windows of `length` frames that have a label and show every moving body."""
    bytes_per_group = _BYTES_PER_ROLLOUT_BYTE * dataset.experiment.rollout_bytes
    for batch in group_batches(dataset, size=_BATCH_GROUPS, bytes_per_group=bytes_per_group, within_shards=True):
        groups = batch.select(batch.observational.valid)
        if len(groups):
            analysis = _WindowAnalysis(groups, length)
            for row, place in enumerate(groups.places.tolist()):
                yield analysis.windows(dataset, place, row)


class _WindowAnalysis:
    """What the stored state says of each of the W windows of some groups."""

    def __init__(self, groups: StoredGroups, length: int) -> None:
        self._length = length
        velocity = groups.observational.array("velocity").astype(float)
        self._body_speeds = np.nan_to_num(np.linalg.norm(velocity, axis=-1))
        energy = mechanical_energy(groups.observational)
        events = find_events(groups)

        # These are [G, W, length].
        self._speed = sliding_window_view(self._body_speeds.sum(axis=2), length, axis=1)
        self._kinetic = sliding_window_view(energy.kinetic, length, axis=1)
        total = sliding_window_view(energy.total, length, axis=1)
        changes = sliding_window_view(events.any_change, length, axis=1)

        # These are [G, W]. A change on the way to a window's first frame does not show in it.
        margin = length // 4
        self._shows: dict[str, Flags] = {}
        for name, happens in events.named.items():
            middle_half = sliding_window_view(happens, length, axis=1)[..., margin : length - margin + 1]
            self._shows[name] = np.asarray(middle_half.any(axis=2))
        uneventful = ~changes[..., 1:].any(axis=2)
        peak = self._kinetic.max(axis=2)
        lost = total[..., 0] - total[..., -1]
        largest_gain = (total - np.minimum.accumulate(total, axis=2)).max(axis=2)
        self._labels: dict[ClipLabel, Flags] = {
            "causal": np.logical_or.reduce(list(self._shows.values())),
            "non-causal": uneventful & (lost >= DISSIPATED * peak) & (largest_gain <= CONSERVED * peak),
            "symmetric": uneventful & (np.ptp(total, axis=2) <= CONSERVED * peak),
        }
        has_label = np.logical_or.reduce(list(self._labels.values()))
        self._eligible = has_label & (self._speed.mean(axis=2) >= SLOWEST)

    def windows(self, dataset: Dataset, place: int, row: int) -> list[Window]:
        """The usable windows of one group, which is at `place` in the dataset and at `row` among these groups."""
        if not self._eligible[row].any():
            return []
        pictures = dataset.draw(place, channels=("rgb", "mask"), resolution=RESOLUTION)
        usable = self._eligible[row] & _all_in_sight(pictures["mask"], self._body_speeds[row], self._length)
        strata = _strata(self._speed[row], self._kinetic[row], _picture_changes(pictures["rgb"], self._length))
        windows = []
        for label, has_label in self._labels.items():
            for first in np.flatnonzero(usable & has_label[row]).tolist():
                events = tuple(name for name, shown in self._shows.items() if shown[row, first])
                windows.append(Window(dataset, place, first, label, events, tuple(strata[first].tolist())))
        return windows


def _all_in_sight(masks: NDArray[np.integer], speeds: Floats, length: int) -> Flags:
    """[W]: whether every body shows in each frame in which it moves, from masks [T, H, W] and speeds [T, B]."""
    frames, bodies = speeds.shape
    # In a mask, 0 is the background and body b is b + 1.
    shows = np.zeros((frames, bodies + 1), bool)
    shows[np.arange(frames)[:, None, None], masks] = True
    complete = (shows[:, 1:] | (speeds < STILL)).all(axis=1)
    return np.asarray(sliding_window_view(complete, length).all(axis=1))


def _picture_changes(rgb: NDArray[np.uint8], length: int) -> list[Floats]:
    """The mean absolute and the mean squared change of brightness between frames, as [W, length - 1] each."""
    change = np.abs(np.diff(rgb @ _LUMA, axis=0))
    return [sliding_window_view(each.mean(axis=(1, 2)), length - 1) for each in (change, change**2)]


def _strata(speed: Floats, kinetic: Floats, picture_changes: list[Floats]) -> Indices:
    """[W, features]: the bins into which a friction detector would put the windows, from series [W, frames].

    This is coarsened exact matching, on the mean speed, on slowing, and on whether speed and kinetic energy fall.
    """
    features = [_BINS_PER_OCTAVE * np.log2(speed.mean(axis=1) + _TINY)]
    features += [_slowing(series) for series in (speed, *picture_changes)]
    features += [*_directions(speed), *_directions(kinetic)]
    return np.asarray(np.floor(np.column_stack(features)), np.int64)


def _slowing(series: Floats) -> Floats:
    """How much a series falls from its first half to its second, in bins.

    They are finest near no change, where a detector's verdict is most easily swayed.
    """
    half = series.shape[1] // 2
    early = series[:, :half].sum(axis=1)
    late = series[:, -half:].sum(axis=1)
    return np.asarray(2 * np.arcsinh(_SLOWING_GAIN * (early - late) / (early + late + _TINY)))


def _directions(series: Floats) -> list[Floats]:
    """Whether a series rises (1) or falls (-1): from end to end, in its linear trend, and in most of its frames."""
    steps = np.diff(series, axis=1)
    trend = series @ np.linspace(-1, 1, series.shape[1])
    noticeable = np.abs(steps) > _NOTICEABLE_STEP * series.max(axis=1, keepdims=True)
    votes = np.where(noticeable, np.sign(steps), 0)
    return [np.sign(steps.sum(axis=1)), np.sign(trend), np.sign(votes.sum(axis=1))]
