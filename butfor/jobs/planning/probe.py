"""The probe, by which a machine shows that it reproduces a dataset before it writes."""

import hashlib
import platform
from dataclasses import dataclass
from importlib.metadata import version

import numpy as np

from butfor.arrays import Floats
from butfor.datasets.storage.manifest import DIGEST_DIGITS, FunctionDigest, Manifest
from butfor.errors import RunError, first_few
from butfor.jobs.planning.function_digests import function_digests
from butfor.model.experiment import Experiment
from butfor.sim.engines import engine_type
from butfor.sim.engines.mathematics import sampled_mathematics
from butfor.sim.groups import simulate_groups
from butfor.sim.noise import scene_noise
from butfor.sim.recording.recorder import play
from butfor.sim.simulator import OBSERVATIONAL, Episodes, Simulator

PROBE_GROUPS = 2
PROBE_FRAMES = 45


@dataclass(frozen=True)
class Probe:
    """What a machine makes of an experiment.

    Attributes:
        rollouts: A hash of the first groups.
        functions: The digests of the Python functions that the scene calls, after they have run.
        unsteady: The keys of those digests that running changed, as it does a counter's or a cache's.
    """

    rollouts: str
    functions: dict[str, FunctionDigest]
    unsteady: frozenset[str]

    @property
    def lasting_functions(self) -> dict[str, FunctionDigest]:
        """The digests as a manifest stores them."""
        return self.functions | {key: FunctionDigest(digest="", context="changes as it runs") for key in self.unsteady}

    def edited_since(self, manifest: Manifest) -> list[str]:
        """The keys of the functions, helpers and data that are certainly not those which began a dataset."""
        return [
            key
            for key, here in self.functions.items()
            if (stored := manifest.functions.get(key))
            and key not in self.unsteady
            and stored.context == here.context
            and stored.digest != here.digest
        ]


def installed_versions(experiment: Experiment) -> dict[str, str]:
    """The versions of the software that would simulate an experiment here, as a manifest records them."""
    return {
        "butfor": version("butfor"),
        experiment.engine: engine_type(experiment.engine).version,
        "numpy": np.__version__,
        "platform": f"{platform.system()} {platform.machine()}",
    }


def probe(simulator: Simulator) -> Probe:
    """Simulate an experiment's first groups, and take the digests of its functions."""
    functions = simulator.experiment.scene.functions
    before = function_digests(functions)
    rollouts = _rollout_hash(simulator)
    after = function_digests(functions)
    return Probe(rollouts, after, frozenset(key for key in before.keys() & after.keys() if before[key] != after[key]))


def _rollout_hash(simulator: Simulator) -> str:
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
    if scene.functions:
        digest.update(_whole_groups_bytes(simulator))
    return digest.hexdigest()[:DIGEST_DIGITS]


def _whole_groups_bytes(simulator: Simulator) -> bytes:
    """The variables of the first groups to their last frame and under every arm, wherever a function may act."""
    arrays = simulate_groups(simulator, np.arange(PROBE_GROUPS))
    paths = [
        f"{kind}/{folder}/{variable.name}"
        for kind in ("observational", "counterfactual")
        for folder in ("variables", "series")
        for variable in simulator.experiment.scene.stored_equations
    ]
    return b"".join(_canonical_bytes(arrays[path].ravel()) for path in paths if path in arrays)


def require_reproduction(simulator: Simulator, manifest: Manifest) -> Probe:
    """This machine's probe. Raises `RunError` unless it has a dataset's engine and functions, and gets its hash."""
    experiment = simulator.experiment
    engine = manifest.recipe.engine
    if installed_versions(experiment)[engine] == manifest.versions.get(engine):
        found = probe(simulator)
        if edited := found.edited_since(manifest):
            raise RunError(
                f"a Python function that the scene calls has changed since the dataset was begun "
                f"({first_few(edited)}), so it does not reproduce the dataset and nothing is written; "
                "restore the function, or generate the dataset afresh"
            )
        if found.rollouts == manifest.probe:
            return found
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
    if experiment.scene.functions:
        return "the versions agree, so a function that the scene calls, or data that it reads, has probably changed"
    return "the versions agree, so the CPU or the C library may differ"


def _canonical_bytes(array: Floats) -> bytes:
    """An array's bytes at full precision, which are equal for equal numbers however those were reached."""
    if array.shape[-1] == 1:
        # A value that all rollouts share may be kept only once.
        array = np.broadcast_to(array, (*array.shape[:-1], PROBE_GROUPS))
    without_negative_zero = array + 0.0
    with_one_nan = np.where(np.isnan(array), np.nan, without_negative_zero)
    return with_one_nan.tobytes()
