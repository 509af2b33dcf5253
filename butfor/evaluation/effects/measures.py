"""Outcomes as single numbers that can be averaged, and the batches of groups from which they are read."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from butfor.arrays import Floats
from butfor.datasets.reader import Dataset
from butfor.errors import InputError, suggest
from butfor.model.experiment import Experiment
from butfor.model.expressions.programs import constant_value
from butfor.model.expressions.tree import component_names
from butfor.model.scene import Scene

BATCH_GROUPS = 10_000
BATCH_ROLLOUTS = 2**22

ROUNDING = 1e-10
"""A difference below this share of the values is the arithmetic's, and no effect."""


@dataclass(frozen=True)
class Measure:
    """One number of the stored `variable`. With `happens` or `cap`, that is a `first_time`, which is inf for never."""

    name: str
    variable: str
    component: int | None = None
    kind: Literal["number", "yes or no", "happens"] = "number"
    cap: float | None = None

    @property
    def logical(self) -> bool:
        return self.kind != "number"

    def of(self, stored: Floats) -> Floats:
        """NaN where it is undefined."""
        values = stored if self.component is None else stored[..., self.component]
        if self.kind == "happens":
            return np.where(np.isnan(values), np.nan, np.isfinite(values))
        if self.cap is not None:
            values = np.minimum(values, self.cap)
        return np.where(np.isfinite(values), values, np.nan)


class Batch:
    """The arrays of some groups, each read when it is first asked for."""

    def __init__(self, dataset: Dataset, groups: range) -> None:
        self._dataset, self._groups = dataset, groups
        self._arrays: dict[str | tuple[Measure, str], NDArray[Any]] = {}

    def __len__(self) -> int:
        return len(self._groups)

    def __getitem__(self, path: str) -> NDArray[Any]:
        if path not in self._arrays:
            self._arrays[path] = self._dataset.read(path, self._groups.start, self._groups.stop)
        return self._arrays[path]

    def values(self, measure: Measure, kind: str) -> Floats:
        """A measure in one kind of rollout, NaN where that is invalid."""
        if (measure, kind) not in self._arrays:
            values = measure.of(self[f"{kind}/variables/{measure.variable}"])
            self._arrays[measure, kind] = np.where(self[f"{kind}/valid"], values, np.nan)
        return self._arrays[measure, kind]

    def twins(self, measure: Measure, arm: int) -> tuple[Floats, Floats]:
        return self.values(measure, "observational"), self.values(measure, "counterfactual")[:, arm]


class Batches:
    """Can be gone through many times. Only `first` stays in memory; groups are independent, so it is a fair sample."""

    def __init__(self, dataset: Dataset, groups: range) -> None:
        self._dataset, self._groups = dataset, groups
        self._size = int(np.clip(BATCH_ROLLOUTS // dataset.experiment.rollouts, 256, BATCH_GROUPS))
        self.first = Batch(dataset, groups[: self._size])

    def __iter__(self) -> Iterator[Batch]:
        yield self.first
        for start in range(self._size, len(self._groups), self._size):
            yield Batch(self._dataset, self._groups[start : start + self._size])


def difference(after: Floats, before: Floats) -> Floats:
    change = after - before
    return np.where(np.abs(change) <= ROUNDING * np.abs(before), 0.0, change)


def measures_of(experiment: Experiment, names: Sequence[str] = ()) -> list[Measure]:
    """Of these stored variables. By default they are the scene's outcomes or, if it has none, its own variables."""
    scene = experiment.scene
    own = [
        name
        for name in experiment.variables
        if not scene.variables[name].kind and constant_value(scene.variables[name].equation) is None
    ]
    chosen = list(dict.fromkeys(names or scene.outcomes or own))
    if not chosen:
        raise InputError(f"scene {scene.name!r} has no outcome; add one, such as s.reach = final(s.ball.position.x)")
    for name in chosen:
        if name not in experiment.variables:
            raise InputError(
                f"{name!r} is no outcome, nor any variable with one value for a rollout; "
                f"{suggest(name, own or experiment.variables)}"
            )
    return [measure for name in chosen for measure in _measures(name, experiment)]


def _measures(name: str, experiment: Experiment) -> Iterator[Measure]:
    scene = experiment.scene
    width = scene.variables[name].width
    for place, label in enumerate(component_names(name, width)):
        component = place if width else None
        label += " at the start" * (name in experiment.series)
        if _is_event_time(name, scene):
            yield Measure(f"{label} happens", name, component, "happens")
            yield Measure(f"{label} capped", name, component, cap=scene.duration)
        else:
            yield Measure(label, name, component, "yes or no" if name in scene.logical else "number")


def _is_event_time(name: str, scene: Scene) -> bool:
    last = scene.variables[name].equation[-1]
    return last.op == "first_time" or (last.op == "variable" and _is_event_time(last.name, scene))
