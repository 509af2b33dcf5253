"""What a group stores about its arms, and about how its twins differ."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from butfor.arrays import Arrays, Flags, Floats, Indices, Singles
from butfor.compiled.kernels import kernel
from butfor.model.experiment import Experiment
from butfor.model.twins import compared_frames, moved_from
from butfor.model.world import STATE
from butfor.sim.interventions.timing import Timing, any_active
from butfor.sim.recording.recorder import NEVER


def arm_labels(
    experiment: Experiment, groups: int, arms: Sequence[list[Timing]], first_values: Mapping[Timing, Floats]
) -> Arrays:
    """Return the arrays under `arms/`: when each arm and each of its interventions acts, on what, and with what value.

    Args:
        experiment: The scene and its K arms.
        groups: G, the number of groups.
        arms: For each arm, the timing of each of its interventions.
        first_values: For each intervention with a target, the value that it first took in each counterfactual.
    """
    target_numbers = {target: number for number, target in enumerate(experiment.targets)}
    most_interventions = max(map(len, arms), default=0)
    by_arm = (groups, len(arms))
    by_intervention = (*by_arm, most_interventions)

    arm_start = np.empty(by_arm, np.int32)
    arm_stop = np.empty(by_arm, np.int32)
    active = np.zeros((*by_arm, experiment.scene.frames, len(target_numbers)), bool)
    target = np.full(by_intervention, NEVER, np.int32)
    start = np.full(by_intervention, NEVER, np.int32)
    stop = np.full(by_intervention, NEVER, np.int32)
    for arm, timings in enumerate(arms):
        arm_start[:, arm], arm_stop[:, arm] = _window_of(any_active(timings))
        for place, timing in enumerate(timings):
            start[:, arm, place], stop[:, arm, place] = _window_of(timing.active)
            if timing.intervention.target:
                number = target_numbers[timing.intervention.target]
                fired = timing.active.any(axis=0)
                target[fired, arm, place] = number
                active[:, arm, :, number] |= timing.active.T
    return {
        "arms/start": arm_start,
        "arms/stop": arm_stop,
        "arms/active": active,
        "arms/interventions/target": target,
        "arms/interventions/start": start,
        "arms/interventions/stop": stop,
        "arms/interventions/value": intervention_values(experiment, groups, arms, first_values),
    }


def intervention_values(
    experiment: Experiment, groups: int, arms: Sequence[list[Timing]], first_values: Mapping[Timing, Floats]
) -> Floats:
    """Return `first_values`, which have G last, as [G, K, I, width]. A number fills all components of its target."""
    most_interventions = max(map(len, arms), default=0)
    value = np.full((groups, len(arms), most_interventions, experiment.value_width), np.nan)
    for arm, timings in enumerate(arms):
        for place, timing in enumerate(timings):
            target = timing.intervention.target
            if target:
                value[:, arm, place, : target.width or 1] = np.atleast_2d(first_values[timing]).T
    return value


def _window_of(active: Flags) -> tuple[Indices, Indices]:
    """Return the first frame [G] that is `active` [T, G], and the one after the last. Both may be `NEVER`."""
    ever = active.any(axis=0)
    start = active.argmax(axis=0)
    stop = len(active) - active[::-1].argmax(axis=0)
    return np.where(ever, start, NEVER), np.where(ever, stop, NEVER)


def twin_labels(rollouts: Arrays, arms: int) -> Arrays:
    """Return from when, and how far, each body of each counterfactual differs from its observational twin: [G, K, B].

    `rollouts` are [G, rollouts, ...], with the observational one first and then the K counterfactuals. Twins are
    compared as they are stored, and only while both are valid.
    """
    _, _, frames, bodies, _ = rollouts["position"].shape
    observational = {name: array[:, 0] for name, array in rollouts.items()}.__getitem__
    counterfactual = {name: array[:, 1 : 1 + arms] for name, array in rollouts.items()}.__getitem__
    compared = compared_frames(observational, counterfactual)

    affected_from = np.repeat(compared[..., None], bodies, axis=2).astype(np.int32)
    for name in STATE:
        bits = np.ascontiguousarray(rollouts[name]).view(np.int32)
        _lower_to_first_difference(bits, affected_from)
    affected_from[affected_from == compared[..., None]] = NEVER

    displacement = _largest_distance(np.ascontiguousarray(rollouts["position"]), arms)
    displacement[compared < frames] = np.nan
    return {
        "counterfactual/affected_from": affected_from,
        "counterfactual/moved_from": moved_from(observational, counterfactual, affected_from),
        "counterfactual/displacement": displacement,
    }


@kernel
def _lower_to_first_difference(bits: NDArray[np.int32], first: NDArray[np.int32]) -> None:
    """Lower `first` [G, K, B] to the first frame at which twins differ in `bits` [G, rollouts, T, B, width]."""
    groups, arms, bodies = first.shape
    for group in range(groups):
        for arm in range(arms):
            for body in range(bodies):
                for frame in range(first[group, arm, body]):
                    differing = 0
                    for axis in range(bits.shape[-1]):
                        differing |= bits[group, 0, frame, body, axis] ^ bits[group, 1 + arm, frame, body, axis]
                    if differing:
                        first[group, arm, body] = frame
                        break


@kernel
def _largest_distance(position: Singles, arms: int) -> Singles:
    """Return how far apart twins' bodies ever are, [G, K, B]. It is NaN if a body is ever present in only one twin."""
    groups, _, frames, bodies, _ = position.shape
    largest_square = np.zeros((groups, arms, bodies))
    for group in range(groups):
        factual = position[group, 0]
        for arm in range(arms):
            twin = position[group, 1 + arm]
            for frame in range(frames):
                for body in range(bodies):
                    absent_from_both = np.isnan(factual[frame, body, 0]) and np.isnan(twin[frame, body, 0])
                    if absent_from_both:
                        continue
                    square = 0.0
                    for axis in range(3):
                        gap = np.float64(factual[frame, body, axis]) - twin[frame, body, axis]
                        square += gap * gap
                    if square > largest_square[group, arm, body] or np.isnan(square):
                        largest_square[group, arm, body] = square
    return np.sqrt(largest_square).astype(np.float32)
