"""Where a dataset keeps each quantity, and which labels belong to each kind of rollout."""

from dataclasses import dataclass, replace
from enum import Enum
from functools import cached_property
from typing import Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from butfor.arrays import Flags, Floats
from butfor.datasets.storage.manifest import Manifest
from butfor.datasets.view.repeats import RepeatValues
from butfor.errors import InputError, suggest
from butfor.model.experiment import KINDS, Experiment
from butfor.model.expressions.programs import constant_value
from butfor.model.expressions.tree import component_names
from butfor.model.scene import Scene

Scalar = TypeVar("Scalar", bound=np.generic)

LEADING_AXES = {"observational": 1, "counterfactual": 2, "interventional": 3, "control": 2}
"""How many axes pick a rollout of each kind: [G], [G, K], [G, K, R] and [G, R]."""

MOVED_FROM = "counterfactual/moved_from"
REPEAT_VALUES = "interventional/arms/interventions/value"
"""Release 0.1.0 wrote neither of these two, but for the second under `resample all`."""


class Storage(Enum):
    """How a quantity is kept."""

    STATE = "A body's or a joint's entry in an array of state, for each frame."
    SERIES = "An array of its own, with a value for each frame."
    VARIABLE = "An array of its own, with one value for a rollout."
    CONSTANT = "Not at all: it has its equation's constant value in every rollout."


@dataclass(frozen=True)
class Location:
    """Where a variable, a piece of state or one component of either is kept.

    Attributes:
        name: The whole variable or piece of state, also when a component was asked for.
        storage: How it is kept.
        path: Its array, below the folder of a kind of rollout. A constant has none.
        width: The number of components of what was asked for, or 0 for a single number.
        owner: For state, the index of the body or joint.
        component: The index of the component, if one was asked for.
        constant: For a constant, the value of the whole variable.
    """

    name: str
    storage: Storage
    path: str
    width: int
    owner: int | None = None
    component: int | None = None
    constant: tuple[float, ...] = ()

    @property
    def timed(self) -> bool:
        """Whether its array has an axis of frames."""
        return self.storage in (Storage.STATE, Storage.SERIES)

    def pick(self, stored: NDArray[Scalar], leading_axes: int) -> NDArray[Scalar]:
        """Return this quantity's part of the array at `path`, whose first `leading_axes` axes pick a rollout."""
        if self.owner is not None:
            owners_first = np.moveaxis(stored, leading_axes + 1, 0)
            stored = owners_first[self.owner]
        if self.component is not None:
            stored = stored[..., self.component]
        return stored


@dataclass(frozen=True, eq=False)
class StorageLayout:
    """What the groups of one experiment store.

    Attributes:
        experiment: The scene and its arms.
        variables: The names under `variables/`, which have one value for a rollout.
        series: The names under `series/`, which have a value for each frame. A name can be in both.
    """

    experiment: Experiment
    variables: tuple[str, ...]
    series: tuple[str, ...]

    @classmethod
    def of_manifest(cls, manifest: Manifest, experiment: Experiment) -> Self:
        """Return the layout of a stored dataset, given the experiment that was read from its manifest."""
        return cls(experiment, manifest.variables, manifest.series)

    @classmethod
    def of_experiment(cls, experiment: Experiment) -> Self:
        """Return the layout of freshly simulated groups. A stored dataset may have another."""
        return cls(experiment, experiment.variables, experiment.series)

    @property
    def scene(self) -> Scene:
        return self.experiment.scene

    def knows(self, name: str) -> bool:
        """Return whether `locate` can find this name."""
        return name in self._locations or name in self._components

    def locate(self, name: str) -> Location:
        """Return the fullest record of a quantity: its series if it has one, since only that shows a change.

        Args:
            name: A variable, a piece of state such as `crate.position`, or a component such as `crate.position.x`.
        """
        if name in self._locations:
            return self._locations[name]
        if name in self._components:
            return self._components[name]
        raise InputError(f"no variable {name!r} in scene {self.scene.name!r}; {suggest(name, self._locations)}")

    def locate_start(self, name: str) -> Location:
        """Return the best record of a quantity's first value: its variable if it has one, which is in float64."""
        location = self.locate(name)
        if location.storage is Storage.SERIES and location.name in self.variables:
            return replace(location, storage=Storage.VARIABLE, path=f"variables/{location.name}")
        return location

    def names_kept_as(self, storage: Storage) -> list[str]:
        """Return the variables and pieces of state whose fullest record is of this sort."""
        return [name for name, location in self._locations.items() if location.storage is storage]

    def shape(self, kind: str) -> tuple[int, ...]:
        """Return the axes of one group's rollouts of a kind: (), (K,), (K, R), or (R,) for the control."""
        arms = len(self.experiment.arms)
        repeats = self.experiment.repeats if arms else 0
        shapes = {
            "observational": (),
            "counterfactual": (arms,),
            "interventional": (arms, repeats),
            "control": (repeats,),
        }
        return shapes[kind]

    @cached_property
    def kinds(self) -> tuple[str, ...]:
        """The kinds of which a group has at least one rollout."""
        return tuple(kind for kind in KINDS if 0 not in self.shape(kind))

    @property
    def repeats_are_episodes(self) -> bool:
        """Whether there are repeats that draw all noise again, and so have their own labels and a control."""
        return self.experiment.resample == "all" and "interventional" in self.kinds

    def labels_folder(self, kind: str) -> str:
        """Return the folder with the labels of the counterfactual or the interventional rollouts.

        `arms` begins with the axes [G, K], and `interventional/arms` with [G, K, R].
        """
        if kind == "interventional" and self.repeats_are_episodes:
            return "interventional/arms"
        return "arms"

    def borrows_labels(self, kind: str) -> bool:
        """Return whether rollouts of this kind have the labels of their arm's counterfactual."""
        return kind == "interventional" and not self.repeats_are_episodes

    def may_lose_values(self, kind: str) -> bool:
        """Return whether a rollout of this kind needs `REPEAT_VALUES` to tell what it set."""
        return self.borrows_labels(kind) and self._repeat_values.any_can_differ

    def lost_values(self, arm: NDArray[np.integer], start: NDArray[np.integer]) -> Flags:
        """Return [..., I], true where a repeat that borrows its labels may have set another value than the stored one.

        Args:
            arm: The arm of each rollout, [...].
            start: The label `interventions/start`, [..., I].
        """
        return self._repeat_values.can_differ(arm, start)

    def whole_values(self, arm: NDArray[np.integer], stored: Floats) -> Floats:
        """Return the label `interventions/value` with a number for each component of each target, [..., I, width].

        Release 0.1.0 stored a number that stands for a vector only once.

        Args:
            arm: The arm of each rollout, which broadcasts to [...].
            stored: The label as it is stored.
        """
        missing = self.experiment.value_width - stored.shape[-1]
        padded = np.pad(stored, [*[(0, 0)] * (stored.ndim - 1), (0, missing)], constant_values=np.nan)
        return np.where(self.filled_by_number[arm], stored[..., :1], padded)

    @cached_property
    def filled_by_number(self) -> Flags:
        """[K, I, width]: the components of each intervention's target, if its value is a single number."""
        arms = self.experiment.arms
        slots = max((len(arm.interventions) for arm in arms), default=0)
        filled = np.zeros((len(arms), slots, self.experiment.value_width), bool)
        for number, arm in enumerate(arms):
            for slot, intervention in enumerate(arm.interventions):
                if intervention.target and intervention.value and not intervention.value[-1].width:
                    filled[number, slot, : intervention.target.width] = True
        return filled

    @cached_property
    def _repeat_values(self) -> RepeatValues:
        return RepeatValues(self.experiment)

    @cached_property
    def _locations(self) -> dict[str, Location]:
        locations = {}
        series = set(self.series)
        variables = set(self.variables)
        for name, variable in self.scene.variables.items():
            if name in series:
                locations[name] = Location(name, Storage.SERIES, f"series/{name}", variable.width)
            elif name in variables:
                locations[name] = Location(name, Storage.VARIABLE, f"variables/{name}", variable.width)
            elif constant := constant_value(variable.equation):
                locations[name] = Location(name, Storage.CONSTANT, "", variable.width, constant=constant)
        for name, field in self.scene.state.items():
            locations[name] = Location(name, Storage.STATE, field.array, field.width, owner=field.index)
        return locations

    @cached_property
    def _components(self) -> dict[str, Location]:
        components = {}
        for whole in self._locations.values():
            if whole.width:
                for index, name in enumerate(component_names(whole.name, whole.width)):
                    components[name] = replace(whole, width=0, component=index)
        return components
