"""Whether the other engine gives the same outcomes."""

from dataclasses import dataclass, replace

import numpy as np

from butfor.evaluation.trust.likeness import OUTCOME_TOLERANCE, Scales, distances, poses
from butfor.model.experiment import Experiment
from butfor.sim.groups import simulate_groups
from butfor.sim.recording.recorder import Arrays
from butfor.sim.simulator import Simulator

OTHER = {"mujoco": "pybullet", "pybullet": "mujoco"}


@dataclass(frozen=True)
class Agreement:
    experiment: Experiment
    outcomes: Scales

    @classmethod
    def of(cls, experiment: Experiment, outcomes: Scales) -> "Agreement":
        return cls(replace(experiment, engine=OTHER[experiment.engine]), outcomes)

    @property
    def rollouts(self) -> int:
        return self.experiment.rollouts

    def judge(self, simulator: Simulator, stored: Arrays) -> Arrays:
        run = simulate_groups(simulator, stored["group_id"])
        values, same, valid = {}, {}, {}
        for kind in ("observational", "counterfactual"):
            values[kind], valid[kind] = self.outcomes.values(run, kind), stored[f"{kind}/valid"] & run[f"{kind}/valid"]
            gaps = self.outcomes.gaps(values[kind], self.outcomes.values(stored, kind))
            same[kind] = (np.abs(gaps) <= OUTCOME_TOLERANCE) & valid[kind][..., None]
        both = same["observational"][:, None] & same["counterfactual"]
        distance = distances(poses(run, "counterfactual"), poses(stored, "counterfactual")).max(axis=-1, initial=0)
        return {
            **values,
            "same": both,
            "distance": np.where(valid["counterfactual"], distance, np.nan),
            "agrees": np.all(both, axis=-1),
        }
