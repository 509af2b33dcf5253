"""Which groups and arms are scored, and the batches in which they are read."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from butfor.arrays import Flags, Indices
from butfor.datasets.reader import Dataset
from butfor.datasets.splits import Split
from butfor.datasets.view import StoredGroups, group_batches
from butfor.errors import InputError
from butfor.evaluation.scores.bootstrap import BATCH_GROUPS
from butfor.evaluation.scores.notes import first_few
from butfor.evaluation.selection import GroupSelection

BATCH_BYTES = 2**23


@dataclass(frozen=True)
class ScoredBatch:
    """Some of the groups to score, and which of their arms [G, K] are scored."""

    groups: StoredGroups
    scored_arms: Flags


class ScoredGroups:
    """The groups to score: those that were chosen, less any whose observational rollout is invalid.

    Attributes:
        dataset: The dataset that they are in.
        ids: Their ids, in rising order.
        notes: Notes about the invalid ones, and about how the dataset selected its groups.
    """

    def __init__(self, dataset: Dataset, chosen: Iterable[int] | Split | None = None) -> None:
        self.dataset = dataset
        self._split = chosen if isinstance(chosen, Split) else None
        stored = StoredGroups.of_dataset(dataset)
        self._chosen_ids = _chosen_ids(dataset, stored.ids, chosen)
        unknown = np.setdiff1d(self._chosen_ids, stored.ids)
        if len(unknown):
            raise InputError(f"{dataset.folder} has no group with the id {first_few(unknown)}; choose other groups")
        self._is_scored = np.isin(stored.ids, self._chosen_ids) & stored.observational.valid
        self.ids = stored.ids[self._is_scored]
        if not len(self.ids):
            raise InputError(f"{dataset.folder} has no valid group among those chosen, so there is nothing to score")
        self.notes = []
        selection = GroupSelection.of(dataset.manifest)
        if not selection.is_fair_sample:
            self.notes.append(f"every figure is conditional on {selection.condition}")
        invalid = np.setdiff1d(self._chosen_ids, self.ids)
        if len(invalid):
            self.notes.append(f"not scored, as the observational rollout is invalid: group {first_few(invalid)}")

    def require_predicted(self, predicted_ids: Indices) -> None:
        """Refuse predictions that lack any of these groups, or have one that was not chosen."""
        problems = []
        missing = np.setdiff1d(self.ids, predicted_ids)
        if len(missing):
            problems.append(f"lack group {first_few(missing)}")
        extra = np.setdiff1d(predicted_ids, self._chosen_ids)
        if len(extra):
            problems.append(f"have the extra group {first_few(extra)}")
        if problems:
            raise InputError(
                f"the predictions {' and '.join(problems)}; predict every group, or choose some with --groups or --test"
            )

    def batches(self, bytes_per_group: int = 1) -> Iterator[ScoredBatch]:
        """The groups in order, in batches that suit a caller who needs so much memory for each."""
        for groups in group_batches(
            self.dataset, size=BATCH_GROUPS, bytes_per_group=bytes_per_group, memory=BATCH_BYTES, within_shards=True
        ):
            is_scored = self._is_scored[groups.places]
            if is_scored.any():
                yield ScoredBatch(groups.select(is_scored), self._scored_arms(groups)[is_scored])

    def _scored_arms(self, groups: StoredGroups) -> Flags:
        """[G, K]. A split that holds out a target, a dose or a range has only some of a group's arms on each side."""
        if self._split is None:
            return np.ones(groups.counterfactual.shape, bool)
        on_this_side = self._split.keeps_among(groups)
        return on_this_side[:, self.dataset.experiment.numbering.numbers("counterfactual")]


def _chosen_ids(dataset: Dataset, stored_ids: Indices, chosen: Iterable[int] | Split | None) -> Indices:
    """The chosen ids, in rising order. A range may be open-ended, so it means the stored ids that fall in it."""
    if chosen is None:
        return stored_ids
    if isinstance(chosen, Split):
        return stored_ids[chosen.groups(dataset)]
    if isinstance(chosen, range):
        return np.fromiter((each for each in map(int, stored_ids) if each in chosen), np.int64)
    return np.unique(np.fromiter(chosen, np.int64))
