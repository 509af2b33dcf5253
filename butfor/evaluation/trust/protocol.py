"""What every kind of trust label provides, and how one simulates stored groups again."""

from typing import Protocol

from butfor.arrays import Flags, Floats, Indices
from butfor.datasets.view import StorageLayout, StoredGroups
from butfor.evaluation.trust.distances import StandardisedMeasures
from butfor.model.experiment import Experiment
from butfor.sim.groups import simulate_groups
from butfor.sim.simulator import Simulator

LabelArrays = dict[str, Floats | Flags | Indices]
"""A label's arrays by name, each with the groups as its first axis."""


class TrustLabel(Protocol):
    """A kind of label. It is pickled and sent to the workers."""

    @property
    def experiment(self) -> Experiment:
        """The variant of the dataset's experiment that it simulates."""

    @property
    def scales(self) -> tuple[StandardisedMeasures, ...]:
        """The measures that it compares."""

    @property
    def rollouts_per_group(self) -> int:
        """About how many rollouts it holds in memory for each group."""

    def judge(self, simulator: Simulator, stored: StoredGroups) -> LabelArrays:
        """Label some groups, given a simulator of `experiment`.

        `stored` has their ids, and the poses, validity and `scales` of their twins.
        """


def simulate_again(simulator: Simulator, ids: Indices, noise: dict[str, Floats] | None = None) -> StoredGroups:
    """The groups with these ids under the simulator's experiment, with `noise` in place of their own draws."""
    arrays = simulate_groups(simulator, ids, noise)
    return StoredGroups.of_arrays(StorageLayout.of_experiment(simulator.experiment), arrays)
