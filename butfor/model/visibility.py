"""Which variables a learner must not see."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping

from butfor.model.arms.interventions import Intervention
from butfor.model.experiment import Experiment
from butfor.model.expressions.programs import Program
from butfor.model.graph.causal_graph import reach
from butfor.model.properties import Role
from butfor.model.scene import Scene, Variable

_SOURCES = ("noise", "frame_noise", "state", "touching")


def hidden_names(
    variables: Mapping[str, Variable], marks: Mapping[str, str], tied: Mapping[str, list[str]]
) -> set[str]:
    """Those marked "hidden", and each unmarked function of hidden variables and constants alone.

    `tied` maps a variable to those that it would give away. It is hidden if any of them is.
    """
    marks = dict(marks)
    while True:
        hidden = _spread(variables, marks)
        telling = [name for name, secrets in tied.items() if name not in hidden and hidden.intersection(secrets)]
        if not telling:
            return hidden
        marks |= dict.fromkeys(telling, "hidden")


def is_secret(variable: Variable, scene: Scene) -> bool:
    """Whether it is hidden, or is a force from which a hidden term follows, as `grip` does from `grip * pedal`."""
    return variable.hidden or (
        variable.role == Role.LOAD and any(each.hidden for each in _read_by([variable.equation], scene))
    )


def secrets_read(programs: Iterable[Program], scene: Scene) -> list[str]:
    return [each.name for each in _read_by(programs, scene) if is_secret(each, scene)]


def tells_value(intervention: Intervention, experiment: Experiment, shown: Collection[str]) -> bool:
    """Whether a learner who may see the secrets in `shown` is given its stored value.

    That must hold throughout, and neither be a secret's nor follow from one. A mere factor or shift tells nothing.
    """
    assert intervention.target
    scene, value = experiment.scene, intervention.value or ()
    readings = [experiment.readings[node.name].equation for node in value if node.op == "factual"]
    secrets = secrets_read([value, *readings], scene)
    target = scene.variables.get(intervention.target.name)
    if intervention.hard and target and is_secret(target, scene):
        secrets.append(target.name)
    return experiment.has_one_value(intervention) and all(name in shown for name in secrets)


def _spread(variables: Mapping[str, Variable], marks: Mapping[str, str]) -> set[str]:
    derived: dict[str, list[str]] = defaultdict(list)
    visible = set()
    for name, variable in variables.items():
        parents = set(_parents(variable.equation))
        varies = bool(parents - variables.keys()) or any(node.op in _SOURCES for node in variable.equation)
        if name in marks or varies:
            if marks.get(name) != "hidden" and (varies or parents):
                visible.add(name)
            continue
        for parent in parents:
            derived[parent].append(name)
    return reach((name for name, mark in marks.items() if mark == "hidden"), derived) - reach(visible, derived)


def _read_by(programs: Iterable[Program], scene: Scene) -> list[Variable]:
    return [scene.variables[name] for program in programs for name in _parents(program) if name in scene.variables]


def _parents(program: Program) -> Iterable[str]:
    return (node.name for node in program if node.op in ("variable", "previous"))
