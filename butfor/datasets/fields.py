"""What a learner is given: the names by which a loader is asked for arrays, and what comes unasked."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from butfor.arrays import Flags
from butfor.datasets.pixels.paths import CALIBRATION
from butfor.datasets.reader import Dataset
from butfor.datasets.view import MOVED_FROM, Location, Storage
from butfor.errors import InputError, listed, suggest
from butfor.model.experiment import KINDS, Experiment
from butfor.model.expressions.programs import Rate
from butfor.model.graph.causal_graph import children_among, reach
from butfor.model.recipe import CHANNELS
from butfor.model.scene import Scene
from butfor.model.visibility import tells_value
from butfor.model.world import JOINT_STATE, STATE

JOINT_FIELDS = tuple(f"joint_{name}" for name in JOINT_STATE)
PIXEL_FIELDS = CHANNELS + CALIBRATION
TWIN_KINDS = ("observational", "counterfactual")

SAMPLE_KEYS = ("present", "defined", "intervention", "group_id", "kind", "arm", "repeat", "frames")
"""What samples hold besides their fields."""

INTERVENTION_OPERATORS = ("=", "*=", "/=", "+=", "-=")
"""In the order of the codes that samples give them."""


@dataclass(frozen=True)
class Field:
    """An array that a loader can give.

    Attributes:
        stored: Its path below a kind of rollout, or its whole path if it is `shared`.
        timed: Whether it has an axis of frames.
        kinds: The kinds of rollout that have it.
        shared: Whether it is stored once for a group, and not for each rollout.
        variable: The variable that it records, if any.
        may_be_undefined: Whether it can be NaN, so that samples need a mask for it.
        constant: Its value in every rollout, if the dataset does not store it.
    """

    stored: str
    timed: bool
    kinds: tuple[str, ...] = KINDS
    shared: bool = False
    variable: str = ""
    may_be_undefined: bool = False
    constant: float | tuple[float, ...] | None = None

    def path(self, kind: str) -> str:
        """Return its whole path for one kind of rollout."""
        return self.stored if self.shared else f"{kind}/{self.stored}"


def known_fields(dataset: Dataset) -> dict[str, Field]:
    """Return every field by name. A variable's bare name stands for its series if it has one, else for its value."""
    scene = dataset.scene
    layout = dataset.layout
    fields = {}
    for name in (*state_names(scene), *PIXEL_FIELDS):
        fields[name] = Field(name, timed=True, may_be_undefined=name in JOINT_FIELDS)
    fields["affected_from"] = Field("affected_from", timed=False, kinds=("counterfactual",))
    if dataset.holds(MOVED_FROM):
        fields["moved_from"] = Field("moved_from", timed=False, kinds=("counterfactual",))
    fields["displacement"] = Field("displacement", timed=False, kinds=("counterfactual",), may_be_undefined=True)
    fields["active_edges"] = Field("active_edges", timed=False, kinds=("observational",))
    for name, node in scene.noise.items():
        path = f"noise/{name}"
        fields[path] = Field(path, timed=node.draws_each_frame, kinds=TWIN_KINDS, shared=True)

    for name in filter(layout.knows, scene.variables):
        fullest = _variable_field(scene, layout.locate(name))
        at_start = _variable_field(scene, layout.locate_start(name))
        fields[fullest.stored] = fullest
        fields[at_start.stored] = at_start
        if name not in SAMPLE_KEYS:
            fields.setdefault(name, fullest)
    return fields


def _variable_field(scene: Scene, location: Location) -> Field:
    name = location.name
    if location.storage is Storage.CONSTANT:
        constant = location.constant if location.width else location.constant[0]
        return Field(explicit_field_name(location), timed=False, variable=name, constant=constant)
    # Only an author's own variable can follow the state of a body, which is NaN while that is absent.
    can_read_state = scene.rates[name] != Rate.EPISODE and not scene.variables[name].kind
    return Field(location.path, timed=location.timed, variable=name, may_be_undefined=can_read_state)


def explicit_field_name(location: Location) -> str:
    """Return `series/NAME` or `variables/NAME`, which no other field or key of a sample can shadow."""
    return location.path or f"variables/{location.name}"


def choose_fields(dataset: Dataset, names: str | Iterable[str], kinds: Collection[str]) -> dict[str, Field]:
    """Return the fields with these names. Each must exist for one of these kinds of rollout."""
    known = known_fields(dataset)
    chosen = {}
    for name in listed(names):
        if name not in known:
            raise InputError(f"no field {name!r} in {dataset.folder}; {suggest(str(name), known)}")
        field = known[name]
        if set(kinds).isdisjoint(field.kinds):
            raise InputError(f"only {' and '.join(field.kinds)} rollouts have {name!r}; leave it out")
        chosen[name] = field
    return chosen


def state_names(scene: Scene) -> list[str]:
    """Return the fields that hold the state of the scene's bodies and joints."""
    if scene.joints:
        return [*STATE, *JOINT_FIELDS]
    return list(STATE)


def default_variables(dataset: Dataset, *, hidden: bool, physics: bool = True, outcomes: bool = True) -> list[str]:
    """Return the variables to give unasked, which leaves out properties that are the same in every rollout.

    Args:
        dataset: The dataset.
        hidden: Include what is hidden, or gives away what is.
        physics: Include forces and properties.
        outcomes: Include outcomes.
    """
    scene = dataset.scene
    stored = {*dataset.layout.variables, *dataset.layout.series}
    targets = (target.name for target in dataset.experiment.targets)
    constant = {node.name for node in dataset.graph.nodes if node.constant}
    constant -= reach(targets, children_among(scene.equations))

    names = []
    for name, variable in scene.variables.items():
        if name not in stored or name in constant:
            continue
        if (variable.kind and not physics) or (name in scene.outcomes and not outcomes):
            continue
        if hidden or name not in dataset.hidden:
            names.append(name)
    return names


def variable_field_names(dataset: Dataset, variables: Iterable[str]) -> list[str]:
    """Return each variable's field: its bare name, unless that means something else."""
    known = known_fields(dataset)
    names = []
    for variable in variables:
        if variable in known and known[variable].variable == variable:
            names.append(variable)
        else:
            names.append(explicit_field_name(dataset.layout.locate(variable)))
    return names


@dataclass(frozen=True)
class InterventionTable:
    """What is the same in every group about each intervention of each arm, [K, I].

    Attributes:
        operator: Its place in `INTERVENTION_OPERATORS`, or -1 for a control and for padding.
        value_shown: Whether its stored value may be given to a learner.
    """

    operator: NDArray[np.int32]
    value_shown: Flags


def intervention_table(experiment: Experiment, shown: Collection[str]) -> InterventionTable:
    """Return the table for a learner who may see the hidden variables in `shown`."""
    slots = max((len(arm.interventions) for arm in experiment.arms), default=0)
    operator = np.full((len(experiment.arms), slots), -1, np.int32)
    value_shown = np.zeros(operator.shape, bool)
    for number, arm in enumerate(experiment.arms):
        for slot, intervention in enumerate(arm.interventions):
            if intervention.target:
                operator[number, slot] = INTERVENTION_OPERATORS.index(intervention.operator)
                value_shown[number, slot] = tells_value(intervention, experiment, shown)
    return InterventionTable(operator, value_shown)
