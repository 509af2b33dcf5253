"""How far an arm's rollouts are from the observational one, as time passes."""

from dataclasses import dataclass

import numpy as np

from butfor.arrays import Floats
from butfor.datasets.reader import Dataset

MOST_GROUPS, MOST_BYTES, BATCH_BYTES = 2000, 2**29, 2**25


@dataclass(frozen=True)
class Divergence:
    """Metres [groups, T] between the twins of the body that is furthest from its twin, among those present in both.

    Only groups in which both rollouts are valid count. `interventional` is of the first repeat.
    """

    counterfactual: Floats
    interventional: Floats


def divergences(dataset: Dataset, arms: int) -> list[Divergence]:
    """Of the first `arms` arms, over as many of the first groups as are quick to read."""
    experiment = dataset.experiment
    size = 12 * experiment.rollouts * experiment.scene.frames * max(len(experiment.scene.bodies), 1)
    groups, step = min(len(dataset), MOST_GROUPS, max(MOST_BYTES // size, 1)), max(BATCH_BYTES // size, 1)
    empty = np.empty((0, experiment.scene.frames))
    found = [([empty], [empty]) for _ in range(arms)]
    for start in range(0, groups, step):
        rows = start, min(start + step, groups)
        own, own_valid = (dataset.read(f"observational/{name}", *rows) for name in ("position", "valid"))
        for side, kind in enumerate(("counterfactual", "interventional")[: 1 + bool(experiment.repeats)]):
            position, valid = (dataset.read(f"{kind}/{name}", *rows) for name in ("position", "valid"))
            for arm in range(arms):
                place = (slice(None), arm, 0)[: 2 + side]
                distance = np.fmax.reduce(np.linalg.norm(position[place] - own, axis=-1), axis=-1, initial=0)
                found[arm][side].append(distance[own_valid & valid[place]])
    return [Divergence(*map(np.concatenate, sides)) for sides in found]
