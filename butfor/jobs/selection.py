"""Finds the candidates whose observational rollout passes a filter."""

import itertools

import numpy as np
from tqdm import tqdm

from butfor.datasets.manifest import Selection
from butfor.errors import InputError
from butfor.jobs.shard import BATCH_ROLLOUTS
from butfor.jobs.workers import Workers
from butfor.model.arms import read_observation
from butfor.model.scene import Scene, Variable
from butfor.model.world import Flags
from butfor.sim.engines import engine_type
from butfor.sim.noise import scene_noise
from butfor.sim.simulator import Simulator

RAREST = 1e-3
"""The lowest acceptance rate. It is judged after `FIRST_VERDICT` candidates, and then as the search goes on."""

FIRST_VERDICT = 10_000


def read_filter(text: str, scene: Scene) -> Variable:
    try:
        condition = read_observation(text, scene)
    except InputError as error:
        raise InputError(f"filter {text[:200]!r}: {error}") from None
    if condition.width:
        raise InputError(f"filter {text!r} is a vector; reduce it to one yes or no, with all(...) or any(...)")
    return condition


def select(workers: Workers, text: str, groups: int, progress: bool) -> Selection:
    """The first `groups` candidates that pass. One whose rollout is invalid, or whose answer is undefined, does not."""
    condition = read_filter(text, workers.experiment.scene)
    size = min(BATCH_ROLLOUTS, 4 * engine_type(workers.experiment.engine).capacity, max(groups, 128))
    verdicts: list[Flags] = []
    passed = 0
    with tqdm(total=groups, desc="filtering", unit=" groups", disable=not progress, leave=False, delay=1) as bar:
        for found in workers.map(_judge, ((condition, start, size) for start in itertools.count(0, size))):
            verdicts.append(found)
            passed, tried = passed + int(found.sum()), size * len(verdicts)
            bar.update(min(passed, groups) - bar.n)
            if passed >= groups:
                break
            if tried >= FIRST_VERDICT and passed < RAREST * tried:
                raise InputError(
                    f"only {passed:,} of {tried:,} candidates pass the filter {text!r}, which is under {RAREST:.1%}; "
                    "loosen it, or change the scene's options so that the event is commoner"
                )
    kept = np.concatenate(verdicts)
    return Selection.of(kept[: np.flatnonzero(kept)[groups - 1] + 1])


def _judge(simulator: Simulator, condition: Variable, start: int, count: int) -> Flags:
    experiment = simulator.experiment
    noise = scene_noise(experiment.scene, experiment.seed, np.arange(start, start + count))
    return np.abs(simulator.observe(noise, count, [condition])[condition.name]) > 0  # type: ignore[no-any-return]
