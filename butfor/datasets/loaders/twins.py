"""Loaders of whole rollouts with their twins."""

from collections.abc import Iterable
from typing import Unpack

import numpy as np

from butfor.arrays import Flags, Indices
from butfor.datasets.fields import choose_fields, state_names, variable_names
from butfor.datasets.loaders.rollouts import Rollouts, Tree
from butfor.datasets.loaders.samples import Options, Samples, map_tree
from butfor.datasets.reader import DatasetSource
from butfor.errors import InputError
from butfor.model.experiment import KINDS


class Pairs(Samples):
    """One sample for each arm of each group: `factual`, `counterfactual` and `intervention`."""

    def __init__(
        self, dataset: DatasetSource, fields: str | Iterable[str] | None = None, **options: Unpack[Options]
    ) -> None:
        super().__init__(dataset, **options)
        if not self.arms:
            raise InputError(f"pairs need an arm, and there is none; generate {self.dataset.folder} with --do")
        units = np.array([(0, 1 + arm) for arm in self.arms])
        self._prepare(choose_fields(self.dataset, _names(self, fields), KINDS[:2]), KINDS[:2], units)

    def _wanted(self, kept: Flags) -> Flags:
        """A pair goes where its arm does."""
        return kept[..., 1]

    def _read(self, groups: Indices, units: Indices, within: Indices) -> Tree:
        twins = Rollouts((groups, np.array(self.arms)[units]))
        return {
            "arm": twins.index[1],
            "factual": self._readers["observational"].read(Rollouts((groups,))),
            "counterfactual": self._readers["counterfactual"].read(twins),
            "intervention": self._labels["counterfactual"].read(twins),
        }


class Groups(Samples):
    """One sample for each group: its `observational`, `counterfactual` [K] and `interventional` [K, R] rollouts."""

    def __init__(
        self, dataset: DatasetSource, fields: str | Iterable[str] | None = None, **options: Unpack[Options]
    ) -> None:
        super().__init__(dataset, **options)
        self._axes = [np.array(each) for each in (self.arms, range(self.dataset.experiment.repeats))]
        kinds = KINDS[: 1 + bool(self.arms) + bool(self.arms and self.dataset.experiment.repeats)]
        units = np.concatenate([self._numbers(kind) for kind in kinds])[None]
        self._prepare(choose_fields(self.dataset, _names(self, fields), kinds), kinds, units)

    def _wanted(self, kept: Flags) -> Flags:
        """A group goes where all its arms do."""
        return np.asarray(kept[..., bool(self.arms) :].all(axis=2))

    def _read(self, groups: Indices, units: Indices, within: Indices) -> Tree:
        batch = {}
        for axes, (kind, reader) in enumerate(self._readers.items()):
            grid = np.meshgrid(groups, *self._axes[:axes], indexing="ij")
            rollouts = Rollouts(tuple(each.ravel() for each in grid))
            found = reader.read(rollouts) | ({"intervention": self._labels[kind].read(rollouts)} if axes else {})
            batch[kind] = map_tree(lambda array, lead=grid[0].shape: array.reshape(*lead, *array.shape[1:]), found)
        return batch


def _names(samples: Samples, fields: str | Iterable[str] | None) -> str | Iterable[str]:
    if fields is None:
        return [*state_names(samples.dataset.scene), *variable_names(samples.dataset, samples.hidden)]
    return fields
