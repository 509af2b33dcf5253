"""Sums a scene's forces and torques into the loads that an engine takes."""

import numpy as np

from butfor.compiled import kernel
from butfor.model.experiment import Experiment
from butfor.model.operators import cross, rotate
from butfor.model.programs import Rate
from butfor.model.scene import Load
from butfor.model.world import Flags, Floats
from butfor.sim.equations import Equations


class Loads:
    """`bodies` [worlds, B, 6] and `joints` [worlds, J]. The order of each sum depends on the scene alone."""

    def __init__(self, experiment: Experiment, worlds: int, rows: int) -> None:
        scene = self.scene = experiment.scene
        acting = [load for load in scene.loads if load.variable in experiment.acting]
        self.stepping = [load for load in acting if load.point or scene.rates[load.variable] == Rate.STEP]
        self._steady = [load for load in acting if load not in self.stepping]
        self._names = {load.variable for load in self._steady}
        self._base = np.zeros((worlds, len(scene.bodies), 6)), np.zeros((worlds, len(scene.joints)))
        self.bodies, self.joints = (array.copy() for array in self._base) if self.stepping else self._base
        self._bad = np.zeros(rows, bool)

    def begin_frame(self, equations: Equations) -> None:
        if self._names & equations.changed:
            self._bad[:] = False
            for array in self._base:
                array[:] = 0
            self._add(self._steady, equations, *self._base, self._bad)

    def sum(self, equations: Equations) -> Flags:
        """Bring the sums up to date for one step. Returns the rollouts in which a load is not finite."""
        if not self.stepping:
            return self._bad
        bad = self._bad.copy()
        self.bodies[:], self.joints[:] = self._base
        self._add(self.stepping, equations, self.bodies, self.joints, bad)
        return bad

    def _add(self, loads: list[Load], equations: Equations, bodies: Floats, joints: Floats, bad: Flags) -> None:
        flat = bodies.reshape(len(bodies), -1)
        for load in loads:
            value = equations.values[load.variable]
            if load.kind == "joint":
                _accumulate(joints, load.index, np.ascontiguousarray(value[None]), load.sign, bad)
                continue
            _accumulate(flat, 6 * load.index + 3 * (load.kind == "torque"), np.ascontiguousarray(value), load.sign, bad)
            if load.point:
                orientation = equations.worlds.read(
                    self.scene.state[f"{self.scene.bodies[load.index].name}.orientation"]
                )
                torque = cross(rotate(orientation, equations.values[load.point]), value)
                _accumulate(flat, 6 * load.index + 3, torque, load.sign, bad)


@kernel
def _accumulate(total: Floats, column: int, value: Floats, sign: int, bad: Flags) -> None:
    shared = value.shape[1] == 1
    for row in range(len(bad)):
        for component in range(len(value)):
            term = value[component, 0 if shared else row]
            total[row, column + component] += sign * term
            bad[row] |= not np.isfinite(term)
