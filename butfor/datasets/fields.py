"""The names by which a loader is asked for arrays, and which of them it gives unasked."""

from collections.abc import Iterable
from dataclasses import dataclass

from butfor.datasets.pixels.paths import CALIBRATION
from butfor.datasets.reader import Dataset
from butfor.errors import InputError, listed, suggest
from butfor.model.experiment import KINDS
from butfor.model.expressions.programs import Rate
from butfor.model.graph.causal_graph import children_among, reach
from butfor.model.recipe import CHANNELS
from butfor.model.scene import Scene
from butfor.model.visibility import is_secret
from butfor.model.world import JOINT_STATE, STATE

JOINT_FIELDS = tuple(f"joint_{name}" for name in JOINT_STATE)
PIXEL_FIELDS = CHANNELS + CALIBRATION
OWN_KEYS = ("present", "defined", "intervention", "group_id", "kind", "arm", "repeat", "frames")
"""What samples hold besides their fields."""


@dataclass(frozen=True)
class Field:
    """`stored` is its path inside a kind of rollout, or its whole path if all kinds share it."""

    stored: str
    timed: bool
    kinds: tuple[str, ...] = KINDS
    shared: bool = False
    variable: str = ""
    may_be_undefined: bool = False

    def path(self, kind: str) -> str:
        return self.stored if self.shared else f"{kind}/{self.stored}"


def known_fields(dataset: Dataset) -> dict[str, Field]:
    """A variable's bare name stands for its series if it has one, and else for its one value."""
    scene, manifest = dataset.scene, dataset.manifest
    names = (*state_names(scene), *PIXEL_FIELDS)
    fields = {name: Field(name, True, may_be_undefined=name in JOINT_FIELDS) for name in names}
    fields["affected_from"] = Field("affected_from", False, ("counterfactual",))
    fields["displacement"] = Field("displacement", False, ("counterfactual",), may_be_undefined=True)
    fields["active_edges"] = Field("active_edges", False, ("observational",))
    for name, node in scene.noise.items():
        fields[f"noise/{name}"] = Field(f"noise/{name}", node.op == "frame_noise", KINDS[:2], shared=True)
    for folder, stored in (("series", manifest.series), ("variables", manifest.variables)):
        for name in stored:
            variable, path = scene.variables[name], f"{folder}/{name}"
            reads_state = scene.rates[name] != Rate.EPISODE and not variable.kind
            fields[path] = Field(path, folder == "series", variable=name, may_be_undefined=reads_state)
            if name not in OWN_KEYS:
                fields.setdefault(name, fields[path])
    return fields


def choose_fields(dataset: Dataset, names: str | Iterable[str], kinds: Iterable[str]) -> dict[str, Field]:
    """Each field must exist for one of these kinds of rollout."""
    known, chosen = known_fields(dataset), {}
    for name in listed(names):
        if name not in known:
            raise InputError(f"no field {name!r} in {dataset.folder}; {suggest(str(name), known)}")
        if not set(kinds) & set(known[name].kinds):
            raise InputError(f"only {' and '.join(known[name].kinds)} rollouts have {name!r}; leave it out")
        chosen[name] = known[name]
    return chosen


def state_names(scene: Scene) -> list[str]:
    return [*STATE, *JOINT_FIELDS * bool(scene.joints)]


def variable_names(dataset: Dataset, hidden: bool, *, physics: bool = True, outcomes: bool = True) -> list[str]:
    """The variables to give unasked. `physics` is forces and properties, less those that are the same everywhere."""
    scene, known = dataset.scene, known_fields(dataset)
    constant = {node["name"] for node in dataset.manifest.graph["nodes"] if node["constant"]}
    constant -= reach((target.name for target in dataset.experiment.targets), children_among(scene.equations))
    names = []
    for name, variable in scene.variables.items():
        unwanted = (variable.kind and not physics) or (name in scene.outcomes and not outcomes) or name in constant
        if not unwanted and (hidden or not is_secret(variable, scene)):
            spellings = (name, f"series/{name}", f"variables/{name}")
            names += [each for each in spellings if each in known and known[each].variable == name][:1]
    return names
