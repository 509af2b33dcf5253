"""Makes a stored experiment runnable."""

from dataclasses import replace
from pathlib import Path

from butfor.datasets.storage.manifest import Manifest
from butfor.errors import InputError
from butfor.jobs.planning.physics_version import require_same_physics
from butfor.jobs.planning.request import SceneSource, experiment_to_run, make_request
from butfor.model.experiment import Experiment
from butfor.model.scene import Scene
from butfor.scenes import scene_names


def runnable_experiment(folder: Path, manifest: Manifest, source: SceneSource | None) -> Experiment:
    """A dataset's experiment, ready to be simulated. Every job that simulates a stored scene gets it here.

    Args:
        folder: The dataset's folder.
        manifest: Its manifest.
        source: Where the Python functions come from that its scene calls. They never come from a stored path.

    Raises:
        InputError: If the dataset has another physics version, today's rules do not let it run, or a function lacks.
    """
    require_same_physics(folder, manifest)
    scene = _with_functions(manifest.read_scene(folder), manifest, source)
    return experiment_to_run(manifest.recipe, scene)


def _with_functions(scene: Scene, manifest: Manifest, source: SceneSource | None) -> Scene:
    called = {node.name for variable in scene.equations for node in variable.equation if node.op == "call"}
    if not called:
        return scene
    if source is None:
        if manifest.recipe.scene not in scene_names():
            raise InputError(
                f"scene {scene.name!r} calls the Python function {min(called)}, which a dataset does not store; "
                "if you trust the scene's file, name it with --scene FILE.py"
            )
        source = manifest.recipe.scene
    options = {} if isinstance(source, Scene) else manifest.recipe.set
    functions = make_request(source, {"set": options, "do": ()}).experiment.scene.functions
    lacking = called - functions.keys()
    if lacking:
        raise InputError(f"the scene that was named does not call {min(lacking)}; name the dataset's own")
    return replace(scene, functions=functions)
