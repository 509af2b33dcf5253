"""Lays the values of properties out as the parameters and the initial state that an engine takes.

The parameters are derived from the table of properties, so a new row there reaches the engines with no edit here.
"""

from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

import numpy as np

from butfor.arrays import Flags, Floats
from butfor.model.expressions.operators import norm
from butfor.model.properties import DIRECTION, PROPERTIES, Property, Role, properties_of
from butfor.model.scene import Scene
from butfor.model.world import JOINT_STATE, SIZE_WIDTHS, STATE_WIDTH
from butfor.sim.engines.protocol import Parameters
from butfor.sim.worlds import StateArrays


class InputChange(NamedTuple):
    """The `parameters` that have changed anywhere, the `rollouts` [N] in which one has, and the `bad` rollouts [N]."""

    parameters: Parameters
    rollouts: Flags
    bad: Flags


class _Destination(NamedTuple):
    """Where a variable's value goes: a `view` [components, N] of a `parameter`, or for None of the initial state."""

    parameter: str | None
    view: Floats


class EngineInputs:
    """The `parameters` and the `initial_state` of `rows` rollouts, as the engine protocol describes them.

    `complaints` receives a sentence for each variable that leaves its range. Only the `honoured` kinds of property
    become parameters, so an engine is never given one that it does not know.
    """

    def __init__(self, scene: Scene, rows: int, complaints: set[str], honoured: Collection[str] = PROPERTIES) -> None:
        self.complaints = complaints
        self.parameters: dict[str, Floats] = {}
        self.initial_state = StateArrays(
            bodies=np.zeros((rows, len(scene.bodies), STATE_WIDTH)),
            joints=np.zeros((rows, len(scene.joints), len(JOINT_STATE))),
        )
        self._scene = scene
        self._rows = rows
        self._honoured = honoured
        self._destinations: dict[str, _Destination] = {}

        for name, spec in _parameters_of("world", honoured).items():
            self.parameters[name] = _unset(spec, rows)
            self._add_destination(name, name, self.parameters[name])
        self._add_parameters("body", [body.name for body in scene.bodies])
        self._add_parameters("joint", [joint.name for joint in scene.joints])
        for field in scene.state.values():
            destination = _Destination(parameter=None, view=self.initial_state.view(field))
            self._destinations[f"{field.owner}.initial_{field.field}"] = destination

    def update(self, values: Mapping[str, Floats], names: Iterable[str]) -> InputChange:
        """Take in the `values` of the variables with these `names`, and check that each is in its range."""
        changed_parameters = set()
        changed = np.zeros(self._rows, bool)
        bad = np.zeros(self._rows, bool)
        for name in names:
            variable = self._scene.variables.get(name)
            spec = variable.spec if variable else None
            # Loads are checked as they are summed.
            if spec is None or spec.role == Role.LOAD:
                continue
            value = np.atleast_2d(values[name])
            allowed = spec.allows(value)
            if spec.role == Role.LOOK:
                # A look may be undefined, as that of a camera is which follows an absent body.
                allowed = allowed | np.isnan(value).any(axis=0)
            if not allowed.all():
                bad |= ~allowed
                self.complaints.add(f"{name} must be {spec.range.words}")

            destination = self._destinations.get(name)
            if destination is None:
                continue
            if spec.range is DIRECTION:
                value = value / norm(value)
            # A size may have fewer components than there is room for.
            view = destination.view[: len(value)]
            differs = (view != value).any(axis=0)
            if differs.any():
                np.copyto(view, value, where=differs)
                changed |= differs
                changed_parameters.add(destination.parameter)
        parameters = {name: array for name, array in self.parameters.items() if name in changed_parameters}
        return InputChange(parameters, changed, bad)

    def _add_parameters(self, owner_kind: str, owners: list[str]) -> None:
        for name, spec in _parameters_of(owner_kind, self._honoured).items():
            self.parameters[name] = _unset(spec, self._rows, len(owners))
            for index, owner in enumerate(owners):
                self._add_destination(f"{owner}.{name}", name, self.parameters[name][:, index])

    def _add_destination(self, variable: str, parameter: str, by_rollout: Floats) -> None:
        self._destinations[variable] = _Destination(parameter, np.atleast_2d(by_rollout.T))


def _parameters_of(owner_kind: str, honoured: Collection[str]) -> dict[str, Property]:
    """Return the properties that an engine takes by name: all that it reads but loads and the initial state."""
    return {
        name: spec
        for name, spec in properties_of(owner_kind).items()
        if spec.role in (Role.PARAMETER, Role.INITIAL)
        and not name.startswith("initial_")
        and f"{owner_kind}.{name}" in honoured
    }


def _unset(spec: Property, *shape: int) -> Floats:
    """Return an array [*shape] or [*shape, width] of what an engine gets where no variable gives a property.

    That is the case for a fixed body's mass, for instance, and for a weld's axis.
    """
    width = max(SIZE_WIDTHS.values()) if spec.width is None else spec.width
    array = np.zeros((*shape, width) if width else shape)
    if spec.default is not None:
        array[...] = spec.default
    elif spec.range is DIRECTION:
        array[..., -1] = 1.0  # Any unit vector will do.
    return array
