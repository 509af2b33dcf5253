"""The settings of a scene's springs, from which the audit works out the energy that they store."""

from collections.abc import Mapping

import numpy as np

from butfor.arrays import Floats
from butfor.model.scene import Scene
from butfor.sim.audit.description import spring_ends

_STIFFNESS = 0
_LENGTH = 1
_ANCHOR = slice(2, 5)


class Springs:
    """`settings` [N, S, 5] has a `SpringSettings` for each rollout and spring, as at the latest frame."""

    def __init__(self, scene: Scene, rows: int) -> None:
        self._names = list(spring_ends(scene))
        self.settings = np.zeros((rows, len(self._names), _ANCHOR.stop))
        self._spring_of = {
            f"{name}.{setting}": index
            for index, name in enumerate(self._names)
            for setting in ("stiffness", "length", "attached", "anchor")
        }

    def update(self, values: Mapping[str, Floats], changed: set[str] | None) -> bool:
        """Take in the `changed` variables, or for None all of them. Returns whether any belongs to a spring."""
        variables = self._spring_of.keys() if changed is None else self._spring_of.keys() & changed
        for index in {self._spring_of[variable] for variable in variables}:
            name = self._names[index]
            settings = self.settings[:, index]
            settings[:, _STIFFNESS] = values[f"{name}.stiffness"] * values[f"{name}.attached"]
            settings[:, _LENGTH] = values[f"{name}.length"]
            if f"{name}.anchor" in values:
                settings[:, _ANCHOR] = values[f"{name}.anchor"].T
        return bool(variables)
