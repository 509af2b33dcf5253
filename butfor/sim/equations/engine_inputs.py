"""Lays the values of properties out as the parameters and the initial state that an engine takes."""

from collections.abc import Iterable, Mapping

import numpy as np

from butfor.arrays import Flags, Floats
from butfor.model.expressions.operators import norm
from butfor.model.properties import PROPERTIES, Role
from butfor.model.scene import Scene
from butfor.model.world import JOINT_STATE, STATE_WIDTH

_UNUSED = {"mass": 1.0, "axis": (0.0, 0.0, 1.0), "lower": -np.inf, "upper": np.inf}
"""What an engine gets for a property that a fixed body or a fixed joint lacks, where zero would not do."""


class Inputs:
    """`parameters`, `state` and `joint_state` for N rollouts, as the engine protocol describes them."""

    def __init__(self, scene: Scene, rows: int) -> None:
        self.scene, self.rows = scene, rows
        self.state = np.zeros((rows, len(scene.bodies), STATE_WIDTH))
        self.joint_state = np.zeros((rows, len(scene.joints), len(JOINT_STATE)))
        self.parameters: dict[str, Floats] = {}
        self.complaints: set[str] = set()
        """A sentence for each variable that has been out of its range."""
        self._places: dict[str, tuple[str, Floats]] = {}
        owners = {"world": [""], "body": [b.name for b in scene.bodies], "joint": [j.name for j in scene.joints]}
        for kind, spec in PROPERTIES.items():
            owner, _, key = kind.partition(".")
            if spec.role in (Role.PARAMETER, Role.INITIAL) and not key.startswith("initial_"):
                array = np.full((rows, len(owners[owner]), *([] if spec.width == 0 else [3])), _UNUSED.get(key, 0.0))
                self.parameters[key] = array[:, 0] if owner == "world" else array
                for index, name in enumerate(owners[owner]):
                    self._places[f"{name}.{key}".lstrip(".")] = (key, np.atleast_2d(array[:, index].T))
        for field in scene.state.values():
            flat = (self.joint_state if field.of_joint else self.state).reshape(rows, -1)
            columns = flat[:, field.column : field.column + (field.width or 1)]
            self._places[f"{field.owner}.initial_{field.field}"] = ("", columns.T)

    def update(self, values: Mapping[str, Floats], names: Iterable[str]) -> tuple[dict[str, Floats], Flags, Flags]:
        """Take these variables in. Returns the changed parameters, where they changed, and where one is bad."""
        keys, changed, bad = set(), np.zeros(self.rows, bool), np.zeros(self.rows, bool)
        for name in names:
            variable = self.scene.variables.get(name)
            if not variable or not variable.spec or variable.role in (Role.LOAD, Role.LOOK):
                continue
            value = np.atleast_2d(values[name])
            if not (allowed := variable.spec.allows(value)).all():
                bad |= ~allowed
                self.complaints.add(f"{name} must be {variable.spec.range.words}")
            if name in self._places:
                key, place = self._places[name]
                if variable.kind in ("body.initial_orientation", "joint.axis"):
                    value = value / norm(value)
                if (new := (place[: len(value)] != value).any(axis=0)).any():
                    np.copyto(place[: len(value)], value, where=new)
                    changed |= new
                    keys.add(key)
        return {key: array for key, array in self.parameters.items() if key in keys}, changed, bad
