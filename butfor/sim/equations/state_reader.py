"""Reads the worlds' state for equations."""

from collections.abc import Collection

import numpy as np

from butfor.arrays import Floats
from butfor.model.scene import Scene
from butfor.sim.worlds import Worlds, columns_of


class StateReader:
    """Reads pieces of state by name. Those of bodies that are `needed_each_step` are gathered together, in one pass.

    That spares the CPU's cache, whose misses are most of the cost of a step's equations.
    """

    def __init__(self, scene: Scene, worlds: Worlds, needed_each_step: Collection[str]) -> None:
        self._fields = scene.state
        self._worlds = worlds
        columns: list[int] = []
        self._spans: dict[str, slice] = {}
        """Where each piece lies in what is gathered."""
        for name, field in scene.state.items():
            if name in needed_each_step and not field.of_joint:
                self._spans[name] = slice(len(columns), len(columns) + field.width)
                columns += columns_of(field)
        self._columns = np.array(columns, np.int64)
        self._gathered: Floats | None = None

    def read(self, name: str) -> Floats:
        """Return a piece of state as a batch."""
        if name not in self._spans:
            return self._worlds.read(self._fields[name])
        if self._gathered is None:
            self._gathered = self._worlds.read_columns(self._columns, of_joint=False)
        return self._gathered[self._spans[name]]

    def forget(self) -> None:
        """Drop what was gathered, since the state may have changed."""
        self._gathered = None
