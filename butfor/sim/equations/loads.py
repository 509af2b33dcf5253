"""Sums a scene's forces and torques into the loads that an engine takes."""

import numpy as np

from butfor.arrays import Flags, Floats, Indices
from butfor.compiled.kernels import kernel
from butfor.model.experiment import Experiment
from butfor.model.expressions.operators import cross, rotate
from butfor.model.expressions.programs import Rate
from butfor.model.scene import Load
from butfor.sim.equations.evaluation import Equations


class Loads:
    """`bodies` [worlds, B, 6] and `joints` [worlds, J]. The order of each sum depends on the scene alone."""

    def __init__(self, experiment: Experiment, worlds: int, rows: int) -> None:
        scene = experiment.scene
        acting = [load for load in scene.loads if load.variable in experiment.acting]
        self.stepping = [load for load in acting if load.point or scene.rates[load.variable] == Rate.STEP]
        steady = [load for load in acting if load not in self.stepping]
        self.bodies, self.joints = np.zeros((worlds, len(scene.bodies), 6)), np.zeros((worlds, len(scene.joints)))
        self._totals = self.bodies.reshape(worlds, -1), self.joints
        self._base = [total.copy() for total in self._totals]
        self._steady, self._stepping = (
            [_Terms([load for load in loads if (load.kind == "joint") == side], rows) for side in (False, True)]
            for loads in (steady, self.stepping)
        )
        self._names = {load.variable for load in steady}
        self._bad = np.zeros(rows, bool)

    def begin_frame(self, equations: Equations) -> None:
        if self._names & equations.changed:
            self._bad[:] = False
            for terms, base, total in zip(self._steady, self._base, self._totals, strict=True):
                base[:] = 0
                terms.add(equations, base, base, self._bad)
                total[:] = base

    def sum(self, equations: Equations) -> Flags:
        """Bring the sums up to date for one step. Returns the rollouts in which a load is not finite."""
        bad = self._bad.copy()
        for terms, base, total in zip(self._stepping, self._base, self._totals, strict=True):
            terms.add(equations, base, total, bad)
        return bad


class _Terms:
    """Loads on bodies, or on joints, as rows of numbers that each add to one column of the sums."""

    def __init__(self, loads: list[Load], rows: int) -> None:
        self.loads = loads
        places = [(column, load.sign) for load in loads for column in _columns(load)]
        self._columns, self._signs = np.array(places, np.int64).reshape(-1, 2).T.copy()
        self._values = np.empty((len(places), rows))

    def add(self, equations: Equations, base: Floats, total: Floats, bad: Flags) -> None:
        first, scene = 0, equations.scene
        for load in self.loads:
            value, width = equations.values[load.variable], 1 if load.kind == "joint" else 3
            self._values[first : first + width] = value
            if load.point:
                orientation = equations.worlds.read(scene.state[f"{scene.bodies[load.index].name}.orientation"])
                self._values[first + 3 : first + 6] = cross(rotate(orientation, equations.values[load.point]), value)
            first += 6 if load.point else width
        if first:
            _accumulate(base, total, self._columns, self._signs, self._values, bad)


def _columns(load: Load) -> range:
    if load.kind == "joint":
        return range(load.index, load.index + 1)
    first = 6 * load.index + 3 * (load.kind == "torque")
    return range(first, first + (6 if load.point else 3))


@kernel
def _accumulate(base: Floats, total: Floats, columns: Indices, signs: Indices, values: Floats, bad: Flags) -> None:
    for row in range(len(bad)):
        for column in columns:
            total[row, column] = base[row, column]
        # Zero times a number is zero, and zero times anything else is NaN.
        check = 0.0
        for term in range(len(columns)):
            total[row, columns[term]] += signs[term] * values[term, row]
            check += 0.0 * values[term, row]
        bad[row] |= check != 0
