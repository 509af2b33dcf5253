"""Which variables a learner must not see."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping

from butfor.model.arms.interventions import Intervention
from butfor.model.experiment import Experiment
from butfor.model.expressions.programs import Program
from butfor.model.graph.causal_graph import reach
from butfor.model.properties import Role
from butfor.model.scene import Scene, Variable


def hidden_names(
    variables: Mapping[str, Variable], marks: Mapping[str, str], gives_away: Mapping[str, list[str]]
) -> set[str]:
    """Return the variables marked "hidden", and each unmarked function of hidden variables and constants alone.

    Args:
        variables: A scene's equations, by name.
        marks: "hidden" or "observed", for the variables that the author has marked.
        gives_away: For some variables, the others whose values they reveal. Each is hidden if any of those is.
    """
    marks = dict(marks)
    while True:
        hidden = _spread_marks(variables, marks)
        revealing = [name for name, others in gives_away.items() if name not in hidden and hidden.intersection(others)]
        if not revealing:
            return hidden
        marks |= dict.fromkeys(revealing, "hidden")


def is_secret(variable: Variable, scene: Scene) -> bool:
    """Return whether a variable is hidden, or is a force that reveals a hidden term, as `grip * pedal` does `grip`."""
    if variable.hidden:
        return True
    return variable.role == Role.LOAD and any(term.hidden for term in _variables_read([variable.equation], scene))


def secrets_read(programs: Iterable[Program], scene: Scene) -> list[str]:
    """Return the names of the secret variables that these programs mention."""
    return [variable.name for variable in _variables_read(programs, scene) if is_secret(variable, scene)]


def tells_value(intervention: Intervention, experiment: Experiment, shown: Collection[str]) -> bool:
    """Return whether a learner who may see the secrets in `shown` is given an intervention's stored value.

    The value must hold throughout, and neither be a secret's nor follow from one. A mere factor or shift of a secret
    reveals nothing of it.
    """
    assert intervention.target
    scene = experiment.scene
    value = intervention.value or ()
    readings = [experiment.readings[node.name].equation for node in value if node.is_factual]
    secrets = secrets_read([value, *readings], scene)
    target = scene.variables.get(intervention.target.name)
    if intervention.hard and target and is_secret(target, scene):
        secrets.append(target.name)
    return experiment.has_one_value(intervention) and all(name in shown for name in secrets)


def _spread_marks(variables: Mapping[str, Variable], marks: Mapping[str, str]) -> set[str]:
    """Return what hidden marks reach, and no visible variable does, along unmarked functions of other variables."""
    derived_from: dict[str, list[str]] = defaultdict(list)
    visible = set()
    for name, variable in variables.items():
        parents = set(_names_read(variable.equation))
        reads_past_state = bool(parents - variables.keys())
        has_own_source = reads_past_state or any(node.draws or node.reads_motion for node in variable.equation)
        if name not in marks and not has_own_source:
            for parent in parents:
                derived_from[parent].append(name)
        elif marks.get(name) != "hidden" and (has_own_source or parents):
            visible.add(name)
    marked_hidden = (name for name, mark in marks.items() if mark == "hidden")
    return reach(marked_hidden, derived_from) - reach(visible, derived_from)


def _variables_read(programs: Iterable[Program], scene: Scene) -> list[Variable]:
    names = (name for program in programs for name in _names_read(program))
    return [scene.variables[name] for name in names if name in scene.variables]


def _names_read(program: Program) -> Iterable[str]:
    return (node.name for node in program if node.reads_variable)
