"""Makes a new dataset's manifest, and the fingerprint by which a later run recognises the dataset as its own."""

from dataclasses import asdict

from butfor.datasets.storage.manifest import Manifest, Selection, json_digest
from butfor.jobs.planning.probe import Probe
from butfor.model.experiment import Experiment
from butfor.model.failures import Failure
from butfor.model.graph.causal_graph import graph_of
from butfor.model.properties import STATE_UNITS
from butfor.model.recipe import Recipe
from butfor.model.scene_json import scene_to_json
from butfor.model.visibility import with_withheld_marked, withheld

_OPEN_SETTINGS = {"groups", "render", "resolution"}
"""A dataset can gain groups and pixels, and stay the same dataset."""

_SCENE_COMMENTARY = ("description", "default_arms", "options")
"""The keys of a stored scene that decide no array. An option counts through the equations that it gave."""


def identity(recipe: Recipe, experiment: Experiment, selection: Selection | None = None) -> dict[str, object]:
    """What two runs must agree on to write into one folder, however each spelt it."""
    # Settings at their defaults are left out, so that a later release can add one.
    found: dict[str, object] = recipe.model_dump(mode="json", exclude={"set", *_OPEN_SETTINGS}, exclude_defaults=True)
    scene = scene_to_json(experiment.scene)
    found["scene"] = {key: value for key, value in scene.items() if key not in _SCENE_COMMENTARY}
    found["do"] = [[arm.text, arm.family] for arm in experiment.arms]
    if selection and selection.chosen:
        found["chosen"] = selection.kept
    return found


def fingerprint(recipe: Recipe, experiment: Experiment, selection: Selection | None = None) -> str:
    return json_digest(identity(recipe, experiment, selection))


def describe(
    recipe: Recipe, experiment: Experiment, *, versions: dict[str, str], probe: Probe, selection: Selection | None
) -> Manifest:
    """The manifest of a recipe whose arms and shard size are filled in."""
    scene = experiment.scene
    recorded = {*experiment.variables, *experiment.series}
    described = [variable for variable in scene.equations if not variable.implied or variable.name in recorded]
    units = {variable.name: variable.spec.unit for variable in described if variable.spec and variable.spec.unit}
    manifest = Manifest(
        fingerprint=fingerprint(recipe, experiment, selection),
        recipe=recipe,
        selection=selection,
        frames=scene.frames,
        fps=scene.fps,
        bodies=tuple(scene.body_index),
        joints=tuple(joint.name for joint in scene.joints),
        arms=tuple(arm.text for arm in experiment.arms),
        targets=tuple(target.text for target in experiment.targets),
        variables=experiment.variables,
        series=experiment.series,
        outcomes=scene.outcomes,
        hidden=withheld(experiment),
        units={**STATE_UNITS, "impulse": "N s", **units},
        failures=tuple(failure.name.lower() for failure in Failure),
        versions=versions,
        probe=probe.rollouts,
        functions=probe.lasting_functions,
        graph=asdict(with_withheld_marked(graph_of(scene), experiment)),
        scene=scene_to_json(scene),
    )
    manifest.require_few_shards()
    return manifest
