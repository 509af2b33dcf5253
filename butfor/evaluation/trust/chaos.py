"""An arm's effect beside that of a tiny nudge at the moment at which the arm begins."""

from dataclasses import dataclass, replace

import numpy as np

from butfor.evaluation.trust.likeness import distances, poses
from butfor.model.arms.interventions import Intervention
from butfor.model.arms.resolving import Arm, read_arms
from butfor.model.experiment import Experiment
from butfor.model.scene import Scene
from butfor.sim.groups import simulate_groups
from butfor.sim.noise import uniforms
from butfor.sim.recording.recorder import Arrays
from butfor.sim.simulator import Simulator

NUDGE = 1e-4
"""The change of speed, in m/s for a body and in rad/s or m/s for a joint."""

CLEAR = 10
"""How many times the nudge's effect a clear effect exceeds. Having no effect at all is clear too."""


@dataclass(frozen=True)
class Chaos:
    """`experiment` has each arm's nudge alone, and then each arm with its nudge."""

    experiment: Experiment

    @classmethod
    def of(cls, experiment: Experiment) -> "Chaos":
        nudges = [arm.interventions[0] for arm in read_arms(_nudge_texts(experiment.scene), experiment.scene)]
        arms = [_nudged(arm, nudges, alone) for alone in (True, False) for arm in experiment.arms]
        return cls(replace(experiment, arms=tuple(arms)))

    @property
    def rollouts(self) -> int:
        return self.experiment.rollouts

    def judge(self, simulator: Simulator, stored: Arrays) -> Arrays:
        run = simulate_groups(simulator, stored["group_id"])
        factual, twin = poses(stored, "observational")[:, None], poses(stored, "counterfactual")
        alone, together = np.split(poses(run, "counterfactual"), 2, axis=1)
        effect, nudge = distances(twin, factual), np.maximum(distances(alone, factual), distances(together, twin))
        valid = stored["observational/valid"][:, None] & stored["counterfactual/valid"]
        valid &= np.all(np.split(run["counterfactual/valid"], 2, axis=1), axis=0)
        effect[~valid] = nudge[~valid] = np.nan
        # A removed body differs for certain. The question is whether what follows from that is luck.
        largest = np.where(np.isinf(effect), 0, effect).max(axis=-1, initial=0)
        with np.errstate(divide="ignore", invalid="ignore"):
            ratio = np.where(largest == 0, 0, largest / nudge.max(axis=-1, initial=0))
        return {"effect": effect, "nudge": nudge, "ratio": ratio, "clear": (ratio > CLEAR) | (largest == 0)}


def _nudge_texts(scene: Scene) -> list[str]:
    """Each body goes its own way, since one nudge for all would not move them against each other."""
    held = {joint.child for joint in scene.joints}
    directions = uniforms(0, "nudge", np.arange(len(scene.bodies)), 1, 3)[0].T - 0.5
    texts = [
        f"{body.name}.velocity+={tuple((NUDGE * direction / np.linalg.norm(direction)).tolist())}"
        for index, (body, direction) in enumerate(zip(scene.bodies, directions, strict=True))
        if not body.fixed and index not in held
    ]
    return texts + [f"{joint.name}.velocity+={NUDGE}" for joint in scene.joints if joint.kind != "fixed"]


def _nudged(arm: Arm, nudges: list[Intervention], alone: bool) -> Arm:
    """The arm keeps its family and the places of its interventions, and so all its random values and times."""
    own = [replace(each, target=None, value=None) if alone else each for each in arm.interventions]
    moments = dict.fromkeys((each.start, each.choice if each.choice[2] > 1 else (0, 0, 1)) for each in own)
    added = [replace(nudge, start=start, choice=choice) for start, choice in moments for nudge in nudges]
    return replace(arm, interventions=(*own, *added))
