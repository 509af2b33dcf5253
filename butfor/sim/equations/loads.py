"""Sums a scene's forces and torques into the loads that an engine takes."""

import numpy as np

from butfor.arrays import Flags, Floats, Indices
from butfor.compiled.kernels import kernel
from butfor.model.experiment import Experiment
from butfor.model.expressions.operators import cross, rotate
from butfor.model.expressions.programs import Rate
from butfor.model.scene import Load
from butfor.sim.engines.protocol import LOAD_WIDTH
from butfor.sim.equations.evaluation import Equations

# The load on a body is a wrench in the world frame: a force at its centre of mass, and then a torque.
FORCE = slice(0, 3)
TORQUE = slice(3, 6)


class Loads:
    """The summed loads on the `bodies` [worlds, B, 6] and the `joints` [worlds, J]. The first `rows` worlds are used.

    Steady loads, which last a frame at least, are summed only when one changes. Varying loads are added to that sum
    at each step. The order of each sum depends on the scene alone.
    """

    def __init__(self, experiment: Experiment, worlds: int, rows: int) -> None:
        scene = experiment.scene
        acting = [load for load in scene.loads if load.variable in experiment.acting]
        self.stepping_variables = {load.variable for load in acting if scene.rates[load.variable] == Rate.STEP}
        """The loads whose own values change from step to step."""
        # Even a constant force has a varying torque if it acts off the centre, because its body turns.
        varying = [load for load in acting if load.point or load.variable in self.stepping_variables]
        steady = [load for load in acting if load not in varying]
        self._vary_within_frame = bool(varying)
        self.need_single_steps = self._vary_within_frame
        """Whether a load changes from step to step, or is a torque on a body, whose work the audit adds up by steps."""

        self.bodies = np.zeros((worlds, len(scene.bodies), LOAD_WIDTH))
        self.joints = np.zeros((worlds, len(scene.joints)))
        self._sums = (
            _LoadSum(self.bodies.reshape(worlds, -1), _on_bodies(steady), _on_bodies(varying), rows),
            _LoadSum(self.joints, _on_joints(steady), _on_joints(varying), rows),
        )
        self._steady_variables = {load.variable for load in steady}
        self._steady_not_finite = np.zeros(rows, bool)

    def sum_steady(self, equations: Equations) -> None:
        """Sum the steady loads again, if one is among the variables that have changed."""
        if self._steady_variables & equations.changed:
            self._steady_not_finite[:] = False
            for load_sum in self._sums:
                load_sum.sum_steady(equations, self._steady_not_finite)
            self.need_single_steps = self._vary_within_frame or bool(self.bodies[..., TORQUE].any())

    def sum_varying(self, equations: Equations) -> Flags:
        """Bring the sums up to date for one step. Returns the rollouts [N] in which a load is not finite."""
        not_finite = self._steady_not_finite.copy()
        for load_sum in self._sums:
            load_sum.sum_varying(equations, not_finite)
        return not_finite


def _on_bodies(loads: list[Load]) -> list[Load]:
    return [load for load in loads if load.kind != "joint"]


def _on_joints(loads: list[Load]) -> list[Load]:
    return [load for load in loads if load.kind == "joint"]


class _LoadSum:
    """Keeps `total` [worlds, columns] at the sum of the loads on all bodies, or of those on all joints."""

    def __init__(self, total: Floats, steady: list[Load], varying: list[Load], rows: int) -> None:
        self._total = total
        self._steady_total = total.copy()
        self._steady = _LoadTerms(steady, rows)
        self._varying = _LoadTerms(varying, rows)

    def sum_steady(self, equations: Equations, not_finite: Flags) -> None:
        self._steady_total[:] = 0
        self._steady.add(equations, self._steady_total, self._steady_total, not_finite)
        self._total[:] = self._steady_total

    def sum_varying(self, equations: Equations, not_finite: Flags) -> None:
        self._varying.add(equations, self._steady_total, self._total, not_finite)


class _LoadTerms:
    """Some loads as terms: single components, each of which adds to one column of a sum, with a sign."""

    def __init__(self, loads: list[Load], rows: int) -> None:
        columns: list[int] = []
        signs: list[int] = []
        self._spans: list[tuple[Load, slice]] = []
        for load in loads:
            own = _columns_of(load)
            self._spans.append((load, slice(len(columns), len(columns) + len(own))))
            columns += own
            signs += [load.sign] * len(own)
        self._columns = np.array(columns, np.int64)
        self._signs = np.array(signs, np.int64)
        self._values = np.empty((len(columns), rows))

    def add(self, equations: Equations, start: Floats, total: Floats, not_finite: Flags) -> None:
        """Set these loads' columns of `total` to `start` plus the loads, and mark where a load is `not_finite`."""
        if not self._spans:
            return
        for load, span in self._spans:
            value = equations.values[load.variable]
            if load.point:
                wrench = self._values[span]
                wrench[FORCE] = value
                wrench[TORQUE] = cross(_lever_arm(load, equations), value)
            else:
                self._values[span] = value
        _accumulate(start, total, self._columns, self._signs, self._values, not_finite)


def _columns_of(load: Load) -> range:
    """Return the columns that a load adds to, in a row of all joints' loads or of all bodies' wrenches."""
    if load.kind == "joint":
        return range(load.index, load.index + 1)
    wrench = range(LOAD_WIDTH * load.index, LOAD_WIDTH * (load.index + 1))
    if load.point:
        return wrench
    return wrench[TORQUE] if load.kind == "torque" else wrench[FORCE]


def _lever_arm(load: Load, equations: Equations) -> Floats:
    """Return the vector [3, N] from a body's centre of mass to a force's point of action, in the world frame."""
    scene = equations.scene
    orientation = equations.worlds.read(scene.state[f"{scene.bodies[load.index].name}.orientation"])
    return rotate(orientation, equations.values[load.point])


@kernel
def _accumulate(
    start: Floats, total: Floats, columns: Indices, signs: Indices, values: Floats, not_finite: Flags
) -> None:
    for row in range(len(not_finite)):
        for column in columns:
            total[row, column] = start[row, column]
        # Zero times a finite number is zero, and zero times anything else is NaN. This test needs no branch.
        zero_if_finite = 0.0
        for term in range(len(columns)):
            total[row, columns[term]] += signs[term] * values[term, row]
            zero_if_finite += 0.0 * values[term, row]
        not_finite[row] |= zero_if_finite != 0
