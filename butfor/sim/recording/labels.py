"""What a group stores about its arms, and about how its twins differ."""

import numpy as np
from numpy.typing import NDArray

from butfor.arrays import Floats
from butfor.compiled.kernels import kernel
from butfor.model.experiment import Experiment
from butfor.model.world import STATE
from butfor.sim.interventions.timing import Timing, window_of
from butfor.sim.recording.recorder import Arrays, Singles


def arm_labels(experiment: Experiment, groups: int, arms: list[list[tuple[Timing, Floats | None]]]) -> Arrays:
    """`arms` has each intervention's timing, and the value that it first took in each counterfactual."""
    targets = {target: place for place, target in enumerate(experiment.targets)}
    most = max(map(len, arms), default=0)
    widest = max((each.value[-1].width or 1 for each in experiment.interventions if each.value), default=1)
    window = np.full((2, groups, len(arms)), -1, np.int32)
    each_window = np.full((2, groups, len(arms), most), -1, np.int32)
    target = np.full((groups, len(arms), most), -1, np.int32)
    value = np.full((groups, len(arms), most, widest), np.nan)
    active = np.zeros((groups, len(arms), experiment.scene.frames, len(targets)), bool)
    for k, arm in enumerate(arms):
        window[:, :, k] = window_of(np.any([timing.active for timing, _ in arm], axis=0))
        for place, (timing, first) in enumerate(arm):
            each_window[:, :, k, place] = window_of(timing.active)
            if timing.intervention.target and first is not None:
                column = targets[timing.intervention.target]
                target[timing.active.any(axis=0), k, place] = column
                active[:, k, :, column] |= timing.active.T
                value[:, k, place, : len(np.atleast_2d(first))] = np.atleast_2d(first).T
    return {
        "arms/start": window[0],
        "arms/stop": window[1],
        "arms/active": active,
        "arms/interventions/target": target,
        "arms/interventions/start": each_window[0],
        "arms/interventions/stop": each_window[1],
        "arms/interventions/value": value,
    }


def twin_labels(rollouts: Arrays, arms: int) -> Arrays:
    """Compare each counterfactual with its observational rollout, as stored, while both are valid."""
    frames, bodies = rollouts["position"].shape[2:4]
    ends = np.where(rollouts["valid"], frames, rollouts["failed_from"])
    ends = np.minimum(ends[:, :1], ends[:, 1 : 1 + arms])
    first = np.repeat(ends[..., None], bodies, axis=2).astype(np.int32)
    for name in STATE:
        _lower_to_first_difference(np.ascontiguousarray(rollouts[name]).view(np.int32), first)
    displacement = _largest_distance(np.ascontiguousarray(rollouts["position"]), arms)
    displacement[ends < frames] = np.nan
    first[first == ends[..., None]] = -1
    return {"counterfactual/affected_from": first, "counterfactual/displacement": displacement}


@kernel
def _lower_to_first_difference(bits: NDArray[np.int32], first: NDArray[np.int32]) -> None:
    for group in range(len(first)):
        for arm in range(first.shape[1]):
            for body in range(first.shape[2]):
                for frame in range(first[group, arm, body]):
                    differing = 0
                    for axis in range(bits.shape[4]):
                        differing |= bits[group, 0, frame, body, axis] ^ bits[group, 1 + arm, frame, body, axis]
                    if differing:
                        first[group, arm, body] = frame
                        break


@kernel
def _largest_distance(position: Singles, arms: int) -> Singles:
    """NaN for a body that is present in one twin while it is absent from the other."""
    largest = np.zeros((len(position), arms, position.shape[3]))
    for group in range(len(position)):
        for arm in range(arms):
            for frame in range(position.shape[2]):
                for body in range(position.shape[3]):
                    if np.isnan(position[group, 0, frame, body, 0]) and np.isnan(
                        position[group, 1 + arm, frame, body, 0]
                    ):
                        continue
                    square = 0.0
                    for axis in range(3):
                        gap = (
                            np.float64(position[group, 0, frame, body, axis])
                            - position[group, 1 + arm, frame, body, axis]
                        )
                        square += gap * gap
                    if square > largest[group, arm, body] or np.isnan(square):
                        largest[group, arm, body] = square
    return np.sqrt(largest).astype(np.float32)
