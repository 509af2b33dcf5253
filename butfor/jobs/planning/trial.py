"""A few groups that are simulated before a dataset is begun, to catch a scene or an arm that can never work."""

from dataclasses import replace

import numpy as np

from butfor.arrays import Flags
from butfor.errors import InputError
from butfor.model.failures import Failure
from butfor.sim.groups import simulate_groups
from butfor.sim.simulator import Simulator

TRIAL_GROUPS = 32


def require_usable_values(simulator: Simulator) -> None:
    """Refuse a scene or an arm that takes a value out of its range in every group of a sample."""
    experiment = simulator.experiment
    trial = Simulator(replace(experiment, repeats=0, contacts=False))
    trial.tick = simulator.tick
    try:
        # Nearly always the first group settles it.
        for groups in (1, TRIAL_GROUPS):
            hopeless = _always_bad(trial, groups)
            if not hopeless.any():
                return
    finally:
        trial.close()
    arm = int(experiment.numbering.coordinates(int(hopeless.argmax())).arm)
    culprit = f"scene {experiment.scene.name!r}" if arm < 0 else f"arm {experiment.arms[arm].text!r}"
    cause = "; ".join(sorted(trial.complaints)) or "a force or a state is not finite, or a joint holds what is moved"
    raise InputError(f"{culprit} fails in every group: {cause}")


def _always_bad(trial: Simulator, groups: int) -> Flags:
    """By a rollout's number, [1 + K]: whether it has a bad value in each of the first groups."""
    arrays = simulate_groups(trial, np.arange(groups))
    failures = np.column_stack([arrays["observational/failure"], arrays["counterfactual/failure"]])
    always: Flags = (failures == Failure.BAD_VALUE).all(axis=0)
    return always
