"""One measure in every rollout of a batch of groups."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from butfor.arrays import Flags, Floats
from butfor.datasets.view import StoredGroups, StoredRollouts
from butfor.evaluation.measures import Measure
from butfor.model.arms.interventions import Target
from butfor.model.graph.causal_graph import reach

ROUNDING = 1e-10
"""A difference below this share of the values is the arithmetic's, and no effect."""


@dataclass(frozen=True)
class PotentialOutcomes:
    """A measure with and without each arm. It is NaN where it is undefined, or the rollout is invalid."""

    groups: StoredGroups
    measure: Measure

    def __len__(self) -> int:
        return len(self.groups)

    @cached_property
    def factual(self) -> Floats:
        """[G]"""
        return self.measure.read_valid(self.groups.observational)

    @cached_property
    def counterfactual(self) -> Floats:
        """[G, K]"""
        return self.measure.read_valid(self.groups.counterfactual)

    @cached_property
    def interventional(self) -> Floats:
        """[G, K, R]"""
        return self.measure.read_valid(self.groups.interventional)

    @cached_property
    def control(self) -> Floats:
        """[G, R], under `resample all`."""
        return self.measure.read_valid(self.groups.control)

    def individual_effects(self, arm: int) -> Floats:
        """[G]: counterfactual minus factual."""
        return self.difference(arm, self.counterfactual[:, arm], self.factual)

    def difference(self, arm: int, treated: Floats, untreated: Floats) -> Floats:
        """`treated` minus `untreated`, [G, ...], and exactly zero where they differ only by rounding."""
        change = treated - untreated
        is_rounding = np.abs(change) <= ROUNDING * np.abs(untreated)
        # An outcome near zero is no measure of the rounding in the motion that it was computed from.
        tiny = ~is_rounding & (np.abs(change) <= ROUNDING)
        if tiny.any() and self._acts_only_through_motion(arm):
            is_rounding |= (tiny.T & self._moves_nothing(arm)).T
        return np.where(is_rounding, 0.0, change)

    def _acts_only_through_motion(self, arm: int) -> bool:
        experiment = self.groups.layout.experiment
        targets = [each.target.name for each in experiment.arms[arm].interventions if each.target]
        parents = {
            name: [node.name for node in variable.equation if node.reads_variable]
            for name, variable in experiment.scene.variables.items()
        }
        return reach([self.measure.variable], parents).isdisjoint(targets)

    def _moves_nothing(self, arm: int) -> Flags:
        """[G]"""
        return np.asarray((self.groups.moved_from[:, arm] < 0).all(axis=-1))


def treatment_values(rollouts: StoredRollouts, treatment: Target) -> Floats:
    """The value of a per-episode number in each rollout, with NaN where it is not finite."""
    return Measure(treatment.text, treatment.name, treatment.component).read(rollouts)
