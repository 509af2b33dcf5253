"""How far an arm's rollouts are from the observational one, as time passes."""

from dataclasses import dataclass

import numpy as np

from butfor.arrays import Floats
from butfor.datasets.reader import Dataset
from butfor.datasets.view import StoredRollouts, group_batches

MOST_GROUPS = 2000
MOST_BYTES = 2**29

_POSITION_BYTES = 3 * np.dtype(np.float32).itemsize


@dataclass(frozen=True)
class Divergence:
    """Metres [groups, T] from its observational twin of the body that is furthest, among those present in both.

    Only groups in which both rollouts are valid count. `interventional` is of the first repeat.
    """

    counterfactual: Floats
    interventional: Floats


def divergences(dataset: Dataset, arms: int) -> list[Divergence]:
    """The divergence of each of the first `arms` arms, over as many of the first groups as are quick to read."""
    experiment = dataset.experiment
    scene = experiment.scene
    bytes_per_group = _POSITION_BYTES * experiment.rollouts * scene.frames * max(len(scene.bodies), 1)
    count = min(MOST_GROUPS, max(MOST_BYTES // bytes_per_group, 1))
    no_groups = np.empty((0, scene.frames))
    counterfactual = [[no_groups] for _ in range(arms)]
    interventional = [[no_groups] for _ in range(arms)]
    for groups in group_batches(dataset, bytes_per_group=bytes_per_group, stop=count):
        for arm in range(arms):
            counterfactual[arm].append(_largest_distances(groups.counterfactual[:, arm], groups.observational))
            if experiment.repeats:
                interventional[arm].append(_largest_distances(groups.interventional[:, arm, 0], groups.observational))
    return [Divergence(np.concatenate(counterfactual[arm]), np.concatenate(interventional[arm])) for arm in range(arms)]


def _largest_distances(rollouts: StoredRollouts, factual: StoredRollouts) -> Floats:
    by_body = np.linalg.norm(rollouts.array("position") - factual.array("position"), axis=-1)
    largest: Floats = np.fmax.reduce(by_body, axis=-1, initial=0)
    return largest[rollouts.valid & factual.valid]
