"""Chooses clips: pairs of a causal and a non-causal one with the same motion, and time-symmetric ones."""

import itertools
from collections import Counter, defaultdict, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from butfor.datasets.reader import Dataset
from butfor.evaluation.arrow_of_time.windows import Label, Window, labelled_windows
from butfor.evaluation.scores.predictions import ScoredGroups

_WAITING = 32
"""Windows of each label and motion that are kept for a later match."""


@dataclass
class Choice:
    """A group gives one clip at most, so clips are independent. `offered` counts the groups that had each label."""

    wanted: int
    random: np.random.Generator
    pairs: list[tuple[Window, Window]] = field(default_factory=list)
    symmetric: list[Window] = field(default_factory=list)
    offered: Counter[Label] = field(default_factory=Counter)
    _waiting: dict[tuple[Label, tuple[int, ...]], deque[Window]] = field(
        default_factory=lambda: defaultdict(lambda: deque(maxlen=_WAITING))
    )
    _used: set[tuple[Dataset, int]] = field(default_factory=set)

    def lacks(self, label: Label) -> bool:
        return len(self.symmetric if label == "symmetric" else self.pairs) < self.wanted

    def offer(self, windows: list[Window]) -> None:
        """Take one of a group's windows, or else keep them for a match that comes later."""
        self.offered.update({each.label for each in windows})
        shuffled = [windows[i] for i in self.random.permutation(len(windows)) if self.lacks(windows[i].label)]
        distinct = {(each.label, each.motion): each for each in shuffled if each.label != "symmetric"}
        for (label, motion), window in distinct.items():
            others = self._waiting["non-causal" if label == "causal" else "causal", motion]
            while others:
                other = others.popleft()
                if (other.dataset, other.place) not in self._used:
                    self._used.add((other.dataset, other.place))
                    self.pairs.append((window, other) if label == "causal" else (other, window))
                    return
        if symmetric := [each for each in shuffled if each.label == "symmetric"]:
            self.symmetric.append(symmetric[0])
            return
        for key, window in distinct.items():
            self._waiting[key].append(window)


def choose(datasets: Sequence[Dataset], length: int, wanted: int, seed: int) -> Choice:
    """Go through the datasets side by side, each until there is enough of all that it has had to offer."""
    choice = Choice(wanted, np.random.default_rng(seed))

    def stream(dataset: Dataset) -> Iterator[list[Window]]:
        labels: set[Label] = set()
        for batch in ScoredGroups(dataset).batches(16 * dataset.experiment.rollout_bytes):
            for windows in labelled_windows(batch, length):
                labels.update(each.label for each in windows)
                yield windows
                if labels and not any(map(choice.lacks, labels)):
                    return

    for turn in itertools.zip_longest(*map(stream, datasets), fillvalue=[]):
        for windows in turn:
            choice.offer(windows)
    return choice
