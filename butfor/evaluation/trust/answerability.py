"""The label "answerability": whether the factual rollout identifies the counterfactual.

It does not if other hidden values would look the same, and yet give another counterfactual.
"""

from contextlib import closing
from dataclasses import dataclass, replace

import numpy as np

from butfor.datasets.reader import Dataset
from butfor.datasets.view import StoredGroups
from butfor.evaluation.measures import measures_of
from butfor.evaluation.trust.abduction import (
    MOST_SINGLE_MOVES,
    REDRAWS,
    Abduction,
    Candidates,
    HiddenDraw,
    hidden_causes,
    hidden_draws,
    simulate_with_draws,
)
from butfor.evaluation.trust.distances import OUTCOME_TOLERANCE, StandardisedMeasures, pose_distances, poses
from butfor.evaluation.trust.protocol import LabelArrays
from butfor.model.experiment import Experiment
from butfor.sim.simulator import Simulator

ANSWER_METRES = 0.05
"""Two counterfactuals give the same answer if no body's poses are ever further apart."""


@dataclass(frozen=True)
class Answerability:
    """A `TrustLabel` that compares `outcomes` across the hidden values which leave the motion and `observed` alone."""

    experiment: Experiment
    unknowns: list[HiddenDraw]
    outcomes: StandardisedMeasures
    observed: StandardisedMeasures

    @classmethod
    def of(cls, dataset: Dataset, experiment: Experiment, outcomes: StandardisedMeasures) -> "Answerability":
        evidence = (hidden_causes(dataset.experiment) | set(experiment.scene.outcomes)) - set(dataset.hidden)
        measures = measures_of(dataset.layout, [name for name in dataset.layout.variables if name in evidence])
        return cls(experiment, hidden_draws(dataset.experiment), outcomes, StandardisedMeasures.of(dataset, measures))

    @property
    def scales(self) -> tuple[StandardisedMeasures, ...]:
        return (self.outcomes, self.observed)

    @property
    def rollouts_per_group(self) -> int:
        draws = len(self.unknowns)
        candidates = min(draws, MOST_SINGLE_MOVES) + REDRAWS
        return max(draws, candidates * self.experiment.rollouts)

    def judge(self, simulator: Simulator, stored: StoredGroups) -> LabelArrays:
        candidates = self._candidates(simulator, stored)
        spread = np.zeros(stored.counterfactual.shape)
        shift = np.zeros(stored.counterfactual.shape)
        if candidates.alike.any():
            rows, _ = np.nonzero(candidates.alike)
            true = stored.counterfactual
            draws = candidates.draws[candidates.alike]
            other = simulate_with_draws(simulator, stored.ids[rows], self.unknowns, draws).counterfactual
            distances = pose_distances(poses(other), poses(true)[rows])
            np.maximum.at(spread, rows, distances.max(axis=-1, initial=0))
            differences = self.outcomes.differences(self.outcomes.read(other), self.outcomes.read(true)[rows])
            np.maximum.at(shift, rows, np.abs(differences).max(axis=-1, initial=0))
        valid = stored.observational.valid[:, None] & stored.counterfactual.valid
        spread[~valid] = np.nan
        shift[~valid] = np.nan
        return {
            "alternatives": candidates.alike.sum(axis=1),
            "spread": spread,
            "shift": shift,
            "answerable": (spread <= ANSWER_METRES) & (shift <= OUTCOME_TOLERANCE),
        }

    def _candidates(self, simulator: Simulator, stored: StoredGroups) -> Candidates:
        if not self.unknowns:
            return Candidates(draws=np.zeros((len(stored), 0, 0)), alike=np.zeros((len(stored), 0), bool))
        with closing(Simulator(replace(self.experiment, arms=()))) as without_arms:
            without_arms.tick = simulator.tick
            return Abduction(without_arms, stored, self.unknowns, self.observed).search()
