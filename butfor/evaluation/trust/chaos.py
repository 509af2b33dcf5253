"""The label "chaos": an arm's effect beside that of a tiny nudge at the moment at which the arm begins."""

from dataclasses import dataclass, replace

import numpy as np

from butfor.datasets.view import StoredGroups
from butfor.evaluation.trust.distances import StandardisedMeasures, pose_distances, poses
from butfor.evaluation.trust.protocol import LabelArrays, simulate_again
from butfor.model.arms.interventions import Alternative, Intervention
from butfor.model.arms.resolving import Arm, read_arms
from butfor.model.experiment import Experiment
from butfor.model.scene import Scene
from butfor.sim.noise import uniforms
from butfor.sim.simulator import Simulator

NUDGE = 1e-4
"""The change of speed, in m/s for a body and in rad/s or m/s for a joint."""

CLEAR_RATIO = 10
"""How many times the nudge's effect a clear effect exceeds. Having no effect at all is clear too."""

_ALWAYS_CHOSEN = Alternative(term=0, option=0, options=1)
"""The `choice` of an intervention that is the only alternative of its term."""


@dataclass(frozen=True)
class Chaos:
    """A `TrustLabel` whose `experiment` has 2 K arms: each arm's nudge alone, and then each arm with its nudge."""

    experiment: Experiment
    scales: tuple[StandardisedMeasures, ...] = ()

    @classmethod
    def of(cls, experiment: Experiment) -> "Chaos":
        nudges = _nudges(experiment.scene)
        alone = [_with_nudges(_as_control(arm), nudges) for arm in experiment.arms]
        together = [_with_nudges(arm, nudges) for arm in experiment.arms]
        return cls(replace(experiment, arms=(*alone, *together)))

    @property
    def rollouts_per_group(self) -> int:
        return self.experiment.rollouts

    def judge(self, simulator: Simulator, stored: StoredGroups) -> LabelArrays:
        _, arms = stored.counterfactual.shape
        nudged = simulate_again(simulator, stored.ids).counterfactual
        nudged_factual = nudged[:, :arms]
        nudged_counterfactual = nudged[:, arms:]
        factual = poses(stored.observational)[:, None]
        counterfactual = poses(stored.counterfactual)

        effect = pose_distances(counterfactual, factual)
        nudge = np.maximum(
            pose_distances(poses(nudged_factual), factual),
            pose_distances(poses(nudged_counterfactual), counterfactual),
        )
        valid = stored.observational.valid[:, None] & stored.counterfactual.valid
        valid &= nudged_factual.valid & nudged_counterfactual.valid
        effect[~valid] = np.nan
        nudge[~valid] = np.nan

        # A removed body differs for certain. The question is whether what follows from that is luck.
        largest_effect = np.where(np.isinf(effect), 0, effect).max(axis=-1, initial=0)
        no_effect = largest_effect == 0
        with np.errstate(divide="ignore", invalid="ignore"):
            ratio = np.where(no_effect, 0, largest_effect / nudge.max(axis=-1, initial=0))
        return {"effect": effect, "nudge": nudge, "ratio": ratio, "clear": (ratio > CLEAR_RATIO) | no_effect}


def _nudges(scene: Scene) -> list[Intervention]:
    """A tiny change to the velocity of each free body and each movable joint."""
    # Each body goes its own way, since one nudge for all would not move them against each other.
    (draws,) = uniforms(0, "nudge", np.arange(len(scene.bodies)), 1, 3)
    directions = draws.T - 0.5
    held = {joint.child for joint in scene.joints}
    texts = []
    for index, (body, direction) in enumerate(zip(scene.bodies, directions, strict=True)):
        if not body.fixed and index not in held:
            change = NUDGE * direction / np.linalg.norm(direction)
            texts.append(f"{body.name}.velocity+={tuple(change.tolist())}")
    texts += [f"{joint.name}.velocity+={NUDGE}" for joint in scene.joints if joint.kind != "fixed"]
    return [arm.interventions[0] for arm in read_arms(texts, scene)]


def _as_control(arm: Arm) -> Arm:
    """The arm with its times and choices, but setting nothing."""
    return replace(arm, interventions=tuple(replace(each, target=None, value=None) for each in arm.interventions))


def _with_nudges(arm: Arm, nudges: list[Intervention]) -> Arm:
    """The arm with the nudges added wherever one of its interventions starts.

    It keeps its family and the places of its own interventions, and so all its random values and times.
    """
    moments = []
    for intervention in arm.interventions:
        in_one_of = intervention.choice.options > 1
        moments.append((intervention.start, intervention.choice if in_one_of else _ALWAYS_CHOSEN))
    added = [replace(nudge, start=start, choice=choice) for start, choice in dict.fromkeys(moments) for nudge in nudges]
    return replace(arm, interventions=(*arm.interventions, *added))
