"""Finds joints that a scene or an arm puts past their limits, from where an engine would fling them back."""

from collections.abc import Mapping

import numpy as np

from butfor.arrays import Flags, Floats
from butfor.model.world import JOINT_STATE
from butfor.sim.engines.protocol import OVERLAP_TOLERANCE
from butfor.sim.equations.engine_inputs import Inputs
from butfor.sim.equations.evaluation import Equations


class JointLimits:
    """A joint that its own motion has carried a little past a limit is sound, until a change puts it further."""

    def __init__(self, inputs: Inputs) -> None:
        self.inputs = inputs
        self._limits: tuple[Floats, Floats] | None = None

    def broken(self, equations: Equations, changed: Mapping[str, Floats]) -> Flags:
        """The rollouts in which the start, the edited state or the `changed` parameters do so."""
        worlds, parameters = equations.worlds, self.inputs.parameters
        bad = np.zeros(len(worlds.rows), bool)
        if self._limits and not worlds.edited and not changed.keys() & {"lower", "upper"}:
            return bad
        old = worlds.engine.joint_state[worlds.owner, :, JOINT_STATE["angle"]]
        new = worlds.edited[1][..., JOINT_STATE["angle"]] if worlds.edited else old
        allowed = np.maximum(_excess(old, *self._limits) if self._limits else 0.0, OVERLAP_TOLERANCE)
        self._limits = parameters["lower"].copy(), parameters["upper"].copy()
        past = (_excess(new, *self._limits) > allowed) & (worlds.failure == 0)[:, None]
        for index in np.flatnonzero(past.any(axis=0)):
            name = f"{equations.scene.joints[index].name}.angle"
            off = equations.off(name)
            if (rows := past[:, index] if off is None else past[:, index] & ~off).any():
                bad |= rows
                self.inputs.complaints.add(f"{name} must be between the joint's lower and upper")
        return bad


def _excess(angle: Floats, lower: Floats, upper: Floats) -> Floats:
    return np.maximum(lower - angle, angle - upper)
