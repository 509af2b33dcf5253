"""Outcomes as single numbers that can be averaged. Effects, scores, trust labels and the report all use them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from butfor.arrays import Floats
from butfor.datasets.view import StorageLayout, StoredRollouts
from butfor.errors import InputError, suggest
from butfor.model.expressions.programs import constant_value
from butfor.model.expressions.tree import component_names
from butfor.model.scene import Scene


@dataclass(frozen=True)
class Measure:
    """One number of a variable that has one value for a rollout.

    A `first_time` is infinite if its event never comes. So it gives two measures: whether the event happens, and the
    time capped at the scene's duration, whose average is the restricted mean survival time.

    Attributes:
        name: What results call it.
        variable: The variable that it is taken from.
        component: Its place in that variable, if that is a vector.
        kind: Whether it is a number, the variable's own yes or no, or whether an event happens.
        cap: The value that stands for any higher one.
    """

    name: str
    variable: str
    component: int | None = None
    kind: Literal["number", "yes or no", "happens"] = "number"
    cap: float | None = None

    @property
    def is_binary(self) -> bool:
        return self.kind != "number"

    def of(self, values: Floats) -> Floats:
        """The measure from values of its variable, [...] or [..., width], with NaN where it is undefined."""
        if self.component is not None:
            values = values[..., self.component]
        if self.kind == "happens":
            return np.where(np.isnan(values), np.nan, np.isfinite(values))
        if self.cap is not None:
            values = np.minimum(values, self.cap)
        return np.where(np.isfinite(values), values, np.nan)

    def read(self, rollouts: StoredRollouts) -> Floats:
        """The measure in each rollout, with NaN where it is undefined."""
        return self.of(rollouts.at_start(self.variable))

    def read_valid(self, rollouts: StoredRollouts) -> Floats:
        """As `read`, with NaN also where the rollout is invalid."""
        return np.where(rollouts.valid, self.read(rollouts), np.nan)


def measures_of(layout: StorageLayout, names: Sequence[str]) -> list[Measure]:
    """The measures of these stored variables, in order."""
    for name in names:
        if name not in layout.variables:
            raise InputError(
                f"{name!r} is no outcome, nor any variable with one value for a rollout; "
                f"{suggest(name, _own_variables(layout) or layout.variables)}"
            )
    return [measure for name in dict.fromkeys(names) for measure in _measures_of_one(layout, name)]


def default_measures(layout: StorageLayout) -> list[Measure]:
    """The measures of the scene's outcomes or, if it has none, of its own variables."""
    names = layout.scene.outcomes or _own_variables(layout)
    if not names:
        raise InputError(
            f"scene {layout.scene.name!r} has no outcome; add one, such as s.reach = final(s.ball.position.x)"
        )
    return measures_of(layout, names)


def _own_variables(layout: StorageLayout) -> list[str]:
    """The author's variables that have one value for a rollout, and are not constants."""
    stored = (layout.scene.variables[name] for name in layout.variables)
    return [variable.name for variable in stored if not variable.kind and constant_value(variable.equation) is None]


def _measures_of_one(layout: StorageLayout, name: str) -> Iterator[Measure]:
    scene = layout.scene
    width = scene.variables[name].width
    for place, label in enumerate(component_names(name, width)):
        component = place if width else None
        if name in layout.series:
            label += " at the start"
        if _is_event_time(name, scene):
            yield Measure(f"{label} happens", name, component, kind="happens")
            yield Measure(f"{label} capped", name, component, cap=scene.duration)
        else:
            yield Measure(label, name, component, kind="yes or no" if name in scene.logical else "number")


def _is_event_time(name: str, scene: Scene) -> bool:
    """Whether a variable is a `first_time`, or another name for one."""
    result = scene.variables[name].equation[-1]
    return result.op == "first_time" or (result.op == "variable" and _is_event_time(result.name, scene))
