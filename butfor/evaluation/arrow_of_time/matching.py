"""Chooses clips: pairs of a causal and a non-causal one with the same motion, and time-symmetric ones."""

import itertools
from collections import Counter, defaultdict, deque
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from butfor.datasets.reader import Dataset
from butfor.evaluation.arrow_of_time.answer_key import ClipLabel
from butfor.evaluation.arrow_of_time.windows import Window, labelled_windows

_MOST_WAITING = 32
"""How many windows of each label and stratum are kept for a later match."""


class MatchedPair(NamedTuple):
    causal: Window
    non_causal: Window


class ClipMatcher:
    """Matches windows greedily as groups are offered. A group gives one clip at most, so clips are independent.

    Attributes:
        pairs: The matches so far, up to `wanted`.
        symmetric: The time-symmetric windows so far, up to `wanted`.
        offered: How many groups have had a window with each label.
    """

    def __init__(self, wanted: int, seed: int) -> None:
        self.pairs: list[MatchedPair] = []
        self.symmetric: list[Window] = []
        self.offered = Counter[ClipLabel]()
        self._wanted = wanted
        self._random = np.random.default_rng(seed)
        self._waiting: dict[tuple[ClipLabel, tuple[int, ...]], deque[Window]] = defaultdict(
            lambda: deque(maxlen=_MOST_WAITING)
        )
        self._used_groups: set[tuple[Dataset, int]] = set()

    def needs(self, label: ClipLabel) -> bool:
        chosen = self.symmetric if label == "symmetric" else self.pairs
        return len(chosen) < self._wanted

    def offer(self, windows: list[Window]) -> None:
        """Take one of a group's windows, or else keep them for a match that comes later."""
        self.offered.update({window.label for window in windows})
        shuffled = [windows[index] for index in self._random.permutation(len(windows))]
        needed = [window for window in shuffled if self.needs(window.label)]
        one_for_each_stratum = {(each.label, each.stratum): each for each in needed if each.label != "symmetric"}
        for window in one_for_each_stratum.values():
            match = self._take_match(window)
            if match:
                pair = MatchedPair(window, match) if window.label == "causal" else MatchedPair(match, window)
                self.pairs.append(pair)
                return
        for window in needed:
            if window.label == "symmetric":
                self.symmetric.append(window)
                return
        for key, window in one_for_each_stratum.items():
            self._waiting[key].append(window)

    def _take_match(self, window: Window) -> Window | None:
        """The longest-waiting window of the other label in the same stratum, from a group that is still unused."""
        other_label: ClipLabel = "non-causal" if window.label == "causal" else "causal"
        waiting = self._waiting[other_label, window.stratum]
        while waiting:
            candidate = waiting.popleft()
            group = (candidate.dataset, candidate.place)
            if group not in self._used_groups:
                self._used_groups.add(group)
                return candidate
        return None


def match_clips(datasets: Sequence[Dataset], *, length: int, wanted: int, seed: int) -> ClipMatcher:
    """Go through the datasets side by side, each until there is enough of every label that it has had to offer."""
    matcher = ClipMatcher(wanted, seed)

    def while_needed(dataset: Dataset) -> Iterator[list[Window]]:
        labels: set[ClipLabel] = set()
        for windows in labelled_windows(dataset, length):
            labels.update(window.label for window in windows)
            yield windows
            if labels and not any(map(matcher.needs, labels)):
                return

    for one_group_each in itertools.zip_longest(*map(while_needed, datasets), fillvalue=[]):
        for windows in one_group_each:
            matcher.offer(windows)
    return matcher
