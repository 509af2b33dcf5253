"""Which stored intervention values hold for the repeats too, under `resample future`.

Such a repeat shares its counterfactual's times, targets and random values. But the stored value is the right-hand side
as the counterfactual evaluated it. If that reads something which fresh per-frame noise can have reached, the repeat set
another value, which the datasets of release 0.1.0 do not store.
"""

import numpy as np
from numpy.typing import NDArray

from butfor.arrays import Flags
from butfor.model.arms.interventions import Intervention
from butfor.model.arms.resolving import Arm
from butfor.model.experiment import Experiment
from butfor.model.expressions.programs import Rate
from butfor.model.graph.causal_graph import children_among, reach
from butfor.model.scene import Scene


class RepeatValues:
    """Sorts each arm's interventions by what their right-hand sides read."""

    def __init__(self, experiment: Experiment) -> None:
        scene = experiment.scene
        slots = max((len(arm.interventions) for arm in experiment.arms), default=0)
        self._reads_varying = np.zeros((len(experiment.arms), slots), bool)
        self._reads_state = np.zeros((len(experiment.arms), slots), bool)
        if not any(node.draws_each_frame for node in scene.noise.values()):
            return
        for number, arm in enumerate(experiment.arms):
            for slot, intervention in enumerate(arm.interventions):
                self._reads_varying[number, slot] = _reads_varying(intervention, arm, scene)
                self._reads_state[number, slot] = bool(_names_read(intervention, "state"))

    @property
    def any_can_differ(self) -> bool:
        return bool(self._reads_varying.any() or self._reads_state.any())

    def can_differ(self, arm: NDArray[np.integer], start: NDArray[np.integer]) -> Flags:
        """See `StorageLayout.lost_values`."""
        fires = start >= 0
        arm_start = start.min(axis=-1, keepdims=True, where=fires, initial=np.iinfo(start.dtype).max)
        # Fresh noise begins with the arm, and needs a step to move anything. Frame 0 can itself be made from noise.
        state_is_shared = (start == arm_start) & (start > 0)
        differs: Flags = fires & (self._reads_varying[arm] | (self._reads_state[arm] & ~state_is_shared))
        return differs


def _names_read(intervention: Intervention, op: str) -> list[str]:
    return [node.name for node in intervention.value or () if node.op == op]


def _reads_varying(intervention: Intervention, arm: Arm, scene: Scene) -> bool:
    """Return whether the right-hand side reads a contact, or a variable that can differ between the repeats."""
    if _names_read(intervention, "touching"):
        return True
    variables = _names_read(intervention, "variable")
    for name in _names_read(intervention, "state"):
        variables.extend(scene.switches[name])
    if not variables:
        return False
    set_from_rollout = [
        other.target.name
        for other in arm.interventions
        if other is not intervention and other.target and any(node.reads_scene for node in other.value or ())
    ]
    changed = reach(set_from_rollout, children_among(scene.equations))
    return any(scene.rates[name] != Rate.EPISODE or name in changed for name in variables)
