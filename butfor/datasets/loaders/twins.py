"""Loaders of whole rollouts with their twins."""

import numpy as np

from butfor.arrays import Flags, Indices
from butfor.datasets.fields import TWIN_KINDS, choose_fields, default_variables, state_names, variable_field_names
from butfor.datasets.loaders.options import CACHE_BYTES, ChosenArms, LoaderOptions, Names, suggests_options
from butfor.datasets.loaders.rollout_index import RolloutIndex
from butfor.datasets.loaders.samples import Samples
from butfor.datasets.loaders.trees import Tree, map_tree
from butfor.datasets.reader import Dataset, DatasetSource
from butfor.datasets.splits import Split
from butfor.datasets.view import LEADING_AXES
from butfor.errors import InputError
from butfor.model.recipe import Resolution


class Pairs(Samples):
    """A loader with one sample for each arm of each group: `factual`, `counterfactual`, `intervention` and `arm`.

    Args:
        dataset: A dataset's folder, or what `butfor.load` returned.
        fields: What to read of each rollout. By default it is the state and the variables.
        split: One side of a split, or None for all groups.
        arms: The arms to read, by number or by text, or None for all.
        hidden: Also give what is hidden.
        window: How many groups a shuffle mixes at once. By default it suits the cache.
        cache: The bytes of decoded data to keep, in each process.
        resolution: For pixels, such as 64 or "256x192". By default it is the stored one, or 128.
        camera: For pixels. By default it is the scene's first.
    """

    @suggests_options
    def __init__(
        self,
        dataset: DatasetSource,
        fields: Names | None = None,
        *,
        split: Split | None = None,
        arms: ChosenArms | None = None,
        hidden: bool = False,
        window: int | None = None,
        cache: int = CACHE_BYTES,
        resolution: Resolution | None = None,
        camera: str | None = None,
    ) -> None:
        options = LoaderOptions(
            split=split, arms=arms, hidden=hidden, window=window, cache=cache, resolution=resolution, camera=camera
        )
        super().__init__(dataset, options)
        if not self.arms:
            raise InputError(f"pairs need an arm, and there is none; generate {self.dataset.folder} with --do")
        if fields is None:
            fields = _default_fields(self.dataset, hidden)
        numbering = self.dataset.experiment.numbering
        units = np.array([(numbering.number(), numbering.number(arm)) for arm in self.arms])
        self._prepare(choose_fields(self.dataset, fields, TWIN_KINDS), TWIN_KINDS, units)

    def _units_on_side(self, on_side: Flags) -> Flags:
        """A pair goes where its counterfactual does."""
        return on_side[..., TWIN_KINDS.index("counterfactual")]

    def _read(self, groups: Indices, units: Indices, within_unit: Indices) -> Tree:
        arms = np.array(self.arms)[units]
        counterfactuals = RolloutIndex((groups, arms))
        return {
            "arm": arms,
            "factual": self._field_readers["observational"].read(RolloutIndex((groups,))),
            "counterfactual": self._field_readers["counterfactual"].read(counterfactuals),
            "intervention": self._label_readers["counterfactual"].read(counterfactuals),
        }


class Groups(Samples):
    """A loader with one sample for each group: `observational`, `counterfactual` [K] and `interventional` [K, R].

    Args:
        dataset: A dataset's folder, or what `butfor.load` returned.
        fields: What to read of each rollout. By default it is the state and the variables.
        split: One side of a split, or None for all groups.
        arms: The arms to read, by number or by text, or None for all.
        hidden: Also give what is hidden.
        window: How many groups a shuffle mixes at once. By default it suits the cache.
        cache: The bytes of decoded data to keep, in each process.
        resolution: For pixels, such as 64 or "256x192". By default it is the stored one, or 128.
        camera: For pixels. By default it is the scene's first.
    """

    @suggests_options
    def __init__(
        self,
        dataset: DatasetSource,
        fields: Names | None = None,
        *,
        split: Split | None = None,
        arms: ChosenArms | None = None,
        hidden: bool = False,
        window: int | None = None,
        cache: int = CACHE_BYTES,
        resolution: Resolution | None = None,
        camera: str | None = None,
    ) -> None:
        options = LoaderOptions(
            split=split, arms=arms, hidden=hidden, window=window, cache=cache, resolution=resolution, camera=camera
        )
        super().__init__(dataset, options)
        if fields is None:
            fields = _default_fields(self.dataset, hidden)
        self._kinds = self.dataset.layout.kinds if self.arms else ("observational",)
        single_unit = self._rollout_numbers(self._kinds)[None]
        self._prepare(choose_fields(self.dataset, fields, self._kinds), self._kinds, single_unit)

    def _units_on_side(self, on_side: Flags) -> Flags:
        """A group goes where all its arms do. The first rollout, the observational one, counts only without arms."""
        deciding = on_side[..., 1:] if self.arms else on_side
        return np.asarray(deciding.all(axis=2))

    def _read(self, groups: Indices, units: Indices, within_unit: Indices) -> Tree:
        return {kind: self._read_kind(groups, kind) for kind in self._kinds}

    def _read_kind(self, groups: Indices, kind: str) -> Tree:
        axes = (groups, np.array(self.arms), np.arange(self.dataset.experiment.repeats))
        grid = np.meshgrid(*axes[: LEADING_AXES[kind]], indexing="ij")
        rollouts = RolloutIndex(tuple(indices.ravel() for indices in grid))
        flat = self._field_readers[kind].read(rollouts)
        if kind != "observational":
            flat["intervention"] = self._label_readers[kind].read(rollouts)
        leading_shape = grid[0].shape
        return map_tree(lambda array: array.reshape(*leading_shape, *array.shape[1:]), flat)


def _default_fields(dataset: Dataset, hidden: bool) -> list[str]:
    variables = default_variables(dataset, hidden=hidden)
    return [*state_names(dataset.scene), *variable_field_names(dataset, variables)]
