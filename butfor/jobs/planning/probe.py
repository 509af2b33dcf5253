"""Checks that run before anything is written: that this machine reproduces a dataset, and that its arms can run."""

import hashlib
import platform
from dataclasses import replace
from importlib.metadata import version

import numpy as np

from butfor.datasets.storage.manifest import Manifest
from butfor.errors import InputError, RunError
from butfor.model.experiment import Experiment
from butfor.model.failures import Failure
from butfor.sim.engines import engine_type
from butfor.sim.engines.mathematics import sampled_mathematics
from butfor.sim.groups import simulate_groups
from butfor.sim.noise import scene_noise
from butfor.sim.recording.recorder import play
from butfor.sim.simulator import OBSERVATIONAL, Episodes, Simulator

PROBE_GROUPS, PROBE_FRAMES = 2, 45
TRIAL_GROUPS = 32


def versions(experiment: Experiment) -> dict[str, str]:
    return {
        "butfor": version("butfor"),
        experiment.engine: engine_type(experiment.engine).version,
        "numpy": np.__version__,
        "platform": f"{platform.system()} {platform.machine()}",
    }


def probe(simulator: Simulator) -> str:
    """A hash of the beginning of the first observational rollouts, at full precision, and of what they rest on."""
    scene, digest = simulator.experiment.scene, hashlib.sha256(sampled_mathematics(simulator.experiment.engine))
    noise = scene_noise(scene, simulator.experiment.seed, np.arange(PROBE_GROUPS))
    rollouts = simulator.begin(Episodes(PROBE_GROUPS, noise), [OBSERVATIONAL], ())
    play(rollouts, simulator.tick, frames=min(scene.frames, PROBE_FRAMES))
    values = [rollouts.equations.values[each.name] for each in scene.equations if each.name not in scene.outcomes]
    for array in (*(state[rollouts.worlds.failure == 0] for state in rollouts.worlds.snapshot()), *values):
        array = np.broadcast_to(array, (*array.shape[:-1], PROBE_GROUPS)) if array.shape[-1] == 1 else array
        digest.update(np.where(np.isnan(array), np.nan, array + 0.0).tobytes())
    return digest.hexdigest()[:32]


def require_reproduction(simulator: Simulator, manifest: Manifest) -> None:
    experiment, engine = simulator.experiment, manifest.recipe.engine
    if versions(experiment)[engine] != manifest.versions.get(engine) or probe(simulator) != manifest.probe:
        raise RunError(
            f"{platform.node()} does not reproduce the dataset's probe rollout, so it will write nothing: "
            f"{differences(experiment, manifest)}; run where the dataset was begun, or generate it afresh"
        )


def differences(experiment: Experiment, manifest: Manifest) -> str:
    """Why this machine may not reproduce a dataset."""
    differing = [
        f"{key} {value} against the dataset's {manifest.versions.get(key)}"
        for key, value in versions(experiment).items()
        if value != manifest.versions.get(key)
    ]
    if differing:
        return f"this machine has {', '.join(differing)}"
    return "the versions agree, so the CPU, the C library or a function that the scene calls may differ"


def require_runnable(simulator: Simulator) -> None:
    """Refuse a scene or an arm that takes a value out of its range in every group of a sample."""
    trial = Simulator(replace(simulator.experiment, repeats=0, contacts=False))
    trial.tick = simulator.tick
    names = [f"scene {trial.experiment.scene.name!r}", *(f"arm {arm.text!r}" for arm in trial.experiment.arms)]
    try:
        for count in (1, TRIAL_GROUPS):
            arrays = simulate_groups(trial, np.arange(count))
            failures = np.column_stack([arrays["observational/failure"], arrays["counterfactual/failure"]])
            if not (hopeless := (failures == Failure.BAD_VALUE).all(axis=0)).any():
                return
    finally:
        trial.close()
    cause = "; ".join(sorted(trial.complaints)) or "a force or a state is not finite, or a joint holds what is moved"
    raise InputError(f"{names[int(hopeless.argmax())]} fails in every group: {cause}")
