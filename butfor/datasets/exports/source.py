"""What an export draws on: the chosen rollouts, a batch at a time, and the names that it may show."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

import numpy as np
from tqdm import tqdm

from butfor.datasets.exports.batch import RolloutBatch
from butfor.datasets.fields import default_variables
from butfor.datasets.reader import Dataset
from butfor.datasets.splits import Split
from butfor.datasets.view import group_batches
from butfor.errors import InputError, suggest
from butfor.model.experiment import require_kind
from butfor.model.expressions.programs import Rate, constant_value
from butfor.model.expressions.tree import component_names
from butfor.model.numbering import NOT_APPLICABLE
from butfor.model.properties import Role
from butfor.model.visibility import shown_arm_texts

BATCH_BYTES = 2**25

LABEL_BATCH_ROLLOUTS = 2**16
"""The size of a batch from which only a few numbers are read for each rollout."""


class Source:
    """Some kinds of rollout of a dataset. They come group by group, and within a group in the order of their numbers.

    Attributes:
        kinds: Those of the kinds asked for that the dataset has.
        per_group: How many rollouts of a group are of those kinds.
        hidden: Whether what is hidden may be exported.
    """

    def __init__(self, dataset: Dataset, kinds: Sequence[str], hidden: bool, progress: bool) -> None:
        self.dataset = dataset
        self.scene = dataset.scene
        self.experiment = dataset.experiment
        self.layout = dataset.layout
        self.hidden = hidden
        self._progress = progress
        for kind in kinds:
            require_kind(kind)
        self.kinds = [kind for kind in self.layout.kinds if kind in kinds]
        if not self.kinds or not len(dataset):
            raise InputError(f"{dataset.folder} has no {' or '.join(kinds)} rollouts; choose others with --kind")
        self._numbers = np.concatenate([self.experiment.numbering.numbers(kind).ravel() for kind in self.kinds])
        self.per_group = len(self._numbers)

    def batches(
        self, side: Split | None = None, *, keep_invalid: bool = False, rollouts: int | None = None
    ) -> Iterator[RolloutBatch]:
        """Go through the rollouts.

        Args:
            side: Keep only the groups whose observational rollout is on this side of a split.
            keep_invalid: Keep the invalid rollouts too.
            rollouts: About how many rollouts a batch has. By default, all their arrays fit in `BATCH_BYTES`.
        """
        if rollouts is None:
            rollouts = BATCH_BYTES // self.experiment.rollout_bytes
        size = max(rollouts // self.per_group, 1)
        with tqdm(total=len(self.dataset), unit=" groups", disable=not self._progress, leave=False, delay=1) as bar:
            for groups in group_batches(self.dataset, size=size):
                candidates = groups.of_kinds(self.kinds)
                kept = np.ones(candidates.shape, bool) if keep_invalid else candidates.valid
                if side:
                    kept = kept & side.keeps_among(groups)[:, :1]
                if kept.any():
                    rows, columns = kept.nonzero()
                    yield RolloutBatch(
                        self.dataset, candidates[kept], groups.places[rows], groups.ids[rows], self._numbers[columns]
                    )
                bar.update(len(groups))

    def count_valid(self, side: Split | None = None) -> int:
        return sum(len(batch) for batch in self.batches(side, rollouts=LABEL_BATCH_ROLLOUTS))

    def count_invalid(self) -> dict[str, int]:
        """Return the number of invalid rollouts by their arm's text, or by "observational"."""
        by_arm: Counter[int] = Counter()
        for batch in self.batches(keep_invalid=True, rollouts=LABEL_BATCH_ROLLOUTS):
            by_arm.update(batch.arm[~batch.rollouts.valid].tolist())
        names = {NOT_APPLICABLE: "observational", **dict(enumerate(self.arms))}
        return {names[arm]: by_arm[arm] for arm in sorted(by_arm)}

    @cached_property
    def arms(self) -> tuple[str, ...]:
        """The arms' texts, without the values that may not be exported."""
        return self.dataset.manifest.arms if self.hidden else shown_arm_texts(self.experiment)

    @cached_property
    def recipe(self) -> dict[str, object]:
        """The dataset's recipe as plain data. Arms and options do not show the values that may not be exported."""
        manifest = self.dataset.manifest
        recipe = manifest.recipe.model_dump(mode="json")
        if self.arms != manifest.arms:
            recipe["do"] = list(self.arms)
        if not self.hidden:
            recipe["set"] = {name: self._shown_option(value) for name, value in recipe["set"].items()}
        return recipe

    def _shown_option(self, value: object) -> object:
        """Return an option's value, unless it is the constant that a hidden variable has."""
        numbers = tuple(value) if isinstance(value, list) else (value,)
        marked = (variable for variable in self.scene.equations if variable.hidden)
        return "hidden" if any(constant_value(variable.equation) == numbers for variable in marked) else value

    @cached_property
    def variables(self) -> list[str]:
        """The variables to give unasked: neither hidden nor a property that is the same everywhere."""
        return default_variables(self.dataset, hidden=self.hidden)

    @cached_property
    def series(self) -> list[str]:
        """Of those, the scene's own that have a value for each frame: no force, and no property."""
        timed = [self.scene.variables[name] for name in self.variables if self.layout.locate(name).timed]
        return [variable.name for variable in timed if not variable.kind and variable.role != Role.LOAD]

    @cached_property
    def changing(self) -> list[str]:
        """The nodes of a time series: the variables, bodies and joints that change by themselves over time."""
        variables = [name for name in self.series if self.scene.rates[name] != Rate.EPISODE]
        return [*variables, *self.moving]

    @cached_property
    def moving(self) -> list[str]:
        """The bodies and joints that move, or that an arm moves."""
        targeted = {self.scene.node(target.name) for target in self.experiment.targets}
        still = {body.name for body in self.scene.bodies if body.fixed} - targeted
        return [owner for owner in self.state_owners if owner not in still]

    @cached_property
    def state_owners(self) -> list[str]:
        """All bodies, and the joints that have a degree of freedom."""
        return list(dict.fromkeys(field.owner for field in self.scene.state.values()))

    def state_of(self, owner: str) -> list[str]:
        """Return the names of a body's or a joint's pieces of state. A variable has none."""
        return [name for name, field in self.scene.state.items() if field.owner == owner]

    def columns(self, name: str) -> list[str]:
        """Return the names of the components of a variable or a piece of state."""
        return component_names(name, self.layout.locate(name).width)

    def shows(self, name: str) -> bool:
        """Return whether a name may be exported."""
        return self.hidden or name not in self.dataset.hidden

    def choose(self, names: Iterable[str], known: Sequence[str], description: str) -> list[str]:
        """Return these names, each once. Refuse one that is hidden, or not among `known`, which fit `description`."""
        chosen = list(dict.fromkeys(names))
        for name in chosen:
            if not self.shows(name):
                raise InputError(f"{name} is hidden, or gives away what is; add --hidden to export it")
            if name not in known:
                raise InputError(f"{name!r} is not {description}; {suggest(name, filter(self.shows, known))}")
        return chosen
