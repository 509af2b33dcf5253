"""Finds joints that a scene or an arm puts past their limits, from where an engine would fling them back."""

from typing import NamedTuple

import numpy as np

from butfor.arrays import Flags, Floats
from butfor.model.world import JOINT_STATE
from butfor.sim.engines.protocol import OVERLAP_TOLERANCE, Parameters
from butfor.sim.equations.engine_inputs import EngineInputs
from butfor.sim.equations.evaluation import Equations

_ANGLE = JOINT_STATE["angle"]


class _AngleRange(NamedTuple):
    """Each joint's limits in each rollout, [N, J]."""

    lower: Floats
    upper: Floats

    def overshoot(self, angle: Floats) -> Floats:
        """Return how far each angle lies beyond its nearer limit, which is negative within the range."""
        return np.maximum(self.lower - angle, angle - self.upper)


class JointLimits:
    """A joint that its own motion has carried a little past a limit is sound, until a change puts it further."""

    def __init__(self, inputs: EngineInputs, equations: Equations) -> None:
        self._inputs = inputs
        self._equations = equations
        self._range: _AngleRange | None = None
        """The limits as at the latest check."""

    def violated(self, changed: Parameters) -> Flags:
        """Return the rollouts [N] in which the start, an edit or the `changed` parameters put a joint past a limit."""
        worlds = self._equations.worlds
        bad = np.zeros(worlds.count, bool)
        limits_moved = self._range is None or "lower" in changed or "upper" in changed
        if not limits_moved and not worlds.edited:
            return bad

        old_angle = worlds.engine.joint_state[worlds.world_of, :, _ANGLE]
        new_angle = worlds.edited.joints[..., _ANGLE] if worlds.edited else old_angle
        old_overshoot = self._range.overshoot(old_angle) if self._range else 0.0
        parameters = self._inputs.parameters
        self._range = _AngleRange(parameters["lower"].copy(), parameters["upper"].copy())
        past = self._range.overshoot(new_angle) > np.maximum(old_overshoot, OVERLAP_TOLERANCE)
        past &= worlds.valid[:, None]

        for joint in np.flatnonzero(past.any(axis=0)):
            name = f"{self._equations.scene.joints[joint].name}.angle"
            rows = past[:, joint]
            off = self._equations.off(name)
            if off is not None:
                rows = rows & ~off
            if rows.any():
                bad |= rows
                self._inputs.complaints.add(f"{name} must be between the joint's lower and upper")
        return bad
