"""The probe: a hash of two short rollouts, by which a machine shows that it reproduces a dataset before it writes."""

import hashlib
import platform
from importlib.metadata import version

import numpy as np

from butfor.arrays import Floats
from butfor.datasets.storage.manifest import DIGEST_DIGITS, Manifest
from butfor.errors import RunError
from butfor.model.experiment import Experiment
from butfor.sim.engines import engine_type
from butfor.sim.engines.mathematics import sampled_mathematics
from butfor.sim.noise import scene_noise
from butfor.sim.recording.recorder import play
from butfor.sim.simulator import OBSERVATIONAL, Episodes, Simulator

PROBE_GROUPS = 2
PROBE_FRAMES = 45


def installed_versions(experiment: Experiment) -> dict[str, str]:
    """The versions of the software that would simulate an experiment here, as a manifest records them."""
    return {
        "butfor": version("butfor"),
        experiment.engine: engine_type(experiment.engine).version,
        "numpy": np.__version__,
        "platform": f"{platform.system()} {platform.machine()}",
    }


def probe(simulator: Simulator) -> str:
    """A hash of the first observational rollouts' state and variables, and of samples of the C library's functions."""
    experiment = simulator.experiment
    scene = experiment.scene
    noise = scene_noise(scene, experiment.seed, np.arange(PROBE_GROUPS))
    rollouts = simulator.begin(Episodes(PROBE_GROUPS, noise), [OBSERVATIONAL], ())
    play(rollouts, simulator.tick, frames=min(scene.frames, PROBE_FRAMES))

    digest = hashlib.sha256(sampled_mathematics(experiment.engine))
    valid = rollouts.worlds.failure == 0
    for state in rollouts.worlds.snapshot():
        digest.update(_canonical_bytes(state[valid]))
    # A property that is added later must not change the probe of a dataset that does not use it.
    for variable in scene.stored_equations:
        if variable.name not in scene.outcomes:
            digest.update(_canonical_bytes(rollouts.equations.values[variable.name]))
    return digest.hexdigest()[:DIGEST_DIGITS]


def require_reproduction(simulator: Simulator, manifest: Manifest) -> None:
    """Raise `RunError` unless this machine has a dataset's version of the engine, and gets its probe."""
    experiment = simulator.experiment
    engine = manifest.recipe.engine
    same_engine = installed_versions(experiment)[engine] == manifest.versions.get(engine)
    if not same_engine or probe(simulator) != manifest.probe:
        raise RunError(
            f"{platform.node()} does not reproduce the dataset's probe rollout, so it will write nothing: "
            f"{why_not_reproduced(experiment, manifest)}; run where the dataset was begun, or generate it afresh"
        )


def why_not_reproduced(experiment: Experiment, manifest: Manifest) -> str:
    """A clause for a message, on how this machine differs from the one that began a dataset."""
    differing = [
        f"{name} {installed} against the dataset's {manifest.versions.get(name)}"
        for name, installed in installed_versions(experiment).items()
        if installed != manifest.versions.get(name)
    ]
    if differing:
        return f"this machine has {', '.join(differing)}"
    return "the versions agree, so the CPU, the C library or a function that the scene calls may differ"


def _canonical_bytes(array: Floats) -> bytes:
    """An array's bytes at full precision, which are equal for equal numbers however those were reached."""
    if array.shape[-1] == 1:
        # A value that all rollouts share may be kept only once.
        array = np.broadcast_to(array, (*array.shape[:-1], PROBE_GROUPS))
    without_negative_zero = array + 0.0
    with_one_nan = np.where(np.isnan(array), np.nan, without_negative_zero)
    return with_one_nan.tobytes()
