"""The label "engine": whether another engine gives the same outcomes."""

from dataclasses import dataclass, replace

import numpy as np

from butfor.arrays import Flags, Floats
from butfor.datasets.view import StoredGroups, StoredRollouts
from butfor.evaluation.trust.distances import OUTCOME_TOLERANCE, StandardisedMeasures, pose_distances, poses
from butfor.evaluation.trust.protocol import LabelArrays, simulate_again
from butfor.model.engines import engine_spec, require_capable
from butfor.model.experiment import Experiment
from butfor.sim.engines import engine_type
from butfor.sim.simulator import Simulator


@dataclass(frozen=True)
class Agreement:
    """A `TrustLabel` whose `experiment` is the dataset's, on the engine that the registry names as second opinion."""

    experiment: Experiment
    outcomes: StandardisedMeasures

    @classmethod
    def of(cls, experiment: Experiment, outcomes: StandardisedMeasures) -> "Agreement":
        """Raises `InputError` if the other engine is not installed, or cannot simulate the scene."""
        other = engine_spec(experiment.engine).second_opinion
        require_capable(other, experiment.scene, {target.name for target in experiment.targets})
        engine_type(other)
        return cls(replace(experiment, engine=other), outcomes)

    @property
    def scales(self) -> tuple[StandardisedMeasures, ...]:
        return (self.outcomes,)

    @property
    def rollouts_per_group(self) -> int:
        return self.experiment.rollouts

    def judge(self, simulator: Simulator, stored: StoredGroups) -> LabelArrays:
        other = simulate_again(simulator, stored.ids)
        same_factual = self._same_outcomes(other.observational, stored.observational)
        same = same_factual[:, None] & self._same_outcomes(other.counterfactual, stored.counterfactual)
        by_body = pose_distances(poses(other.counterfactual), poses(stored.counterfactual))
        distance: Floats = by_body.max(axis=-1, initial=0)
        return {
            "observational": self.outcomes.read(other.observational),
            "counterfactual": self.outcomes.read(other.counterfactual),
            "same": same,
            "distance": np.where(other.counterfactual.valid & stored.counterfactual.valid, distance, np.nan),
            "agrees": np.all(same, axis=-1),
        }

    def _same_outcomes(self, other: StoredRollouts, stored: StoredRollouts) -> Flags:
        """[..., outcomes]: whether a rollout is valid on both engines, and has an outcome within the tolerance."""
        differences = self.outcomes.differences(self.outcomes.read(other), self.outcomes.read(stored))
        return (np.abs(differences) <= OUTCOME_TOLERANCE) & (other.valid & stored.valid)[..., None]
