"""One measure in every rollout of a batch of groups."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from butfor.arrays import Floats
from butfor.datasets.view import StoredGroups, StoredRollouts
from butfor.evaluation.measures import Measure
from butfor.model.arms.interventions import Target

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
        return difference(self.counterfactual[:, arm], self.factual)


def difference(treated: Floats, untreated: Floats) -> Floats:
    """`treated` minus `untreated`, and exactly zero where they differ only by rounding."""
    change = treated - untreated
    return np.where(np.abs(change) <= ROUNDING * np.abs(untreated), 0.0, change)


def treatment_values(rollouts: StoredRollouts, treatment: Target) -> Floats:
    """The value of a per-episode number in each rollout, with NaN where it is not finite."""
    return Measure(treatment.text, treatment.name, treatment.component).read(rollouts)
