"""What a learner must not see. Every loader, export, graph, environment, estimate and trust label asks here.

A scene stores which variables are *hidden*: by the author's mark, or as functions of hidden ones alone. What is
*withheld* is those and whatever would give one of them back. It is worked out on reading, for old datasets too.
"""

import ast
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from weakref import WeakKeyDictionary

from butfor.model.arms.grammar import Clause, arm_text, parse_arm
from butfor.model.arms.interventions import Intervention
from butfor.model.arms.resolving import Arm
from butfor.model.disclosure.search import revealing_names
from butfor.model.experiment import Experiment
from butfor.model.expressions.programs import Program
from butfor.model.graph.causal_graph import Graph, reach
from butfor.model.properties import Role
from butfor.model.scene import Scene, Variable

_withheld: WeakKeyDictionary[Experiment, tuple[str, ...]] = WeakKeyDictionary()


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


def withheld(experiment: Experiment) -> tuple[str, ...]:
    """Return the variables that a learner is not given, in the scene's order.

    They are the hidden ones, the forces that read those, and enough others that no hidden value follows exactly from
    the rest of one rollout, under any of the arms. What the author has marked as observed is never among them.
    """
    if experiment not in _withheld:
        scene = experiment.scene
        names = {variable.name for variable in scene.equations if variable.hidden}
        if names:
            observed = _observed_names(scene)
            loads = (each for each in scene.equations if each.role == Role.LOAD and each.name not in observed)
            names |= {load.name for load in loads if names.intersection(_names_read(load.equation))}
            names |= revealing_names(experiment, observed=observed, left_out=names)
        _withheld[experiment] = tuple(name for name in scene.variables if name in names)
    return _withheld[experiment]


def with_withheld_marked(graph: Graph, experiment: Experiment) -> Graph:
    """Return a graph of the experiment's scene in which exactly the withheld variables are marked as hidden."""
    names = set(withheld(experiment))
    return replace(graph, nodes=tuple(replace(node, hidden=node.name in names) for node in graph.nodes))


def secrets_read(programs: Iterable[Program], secrets: Collection[str]) -> list[str]:
    """Return those of the `secrets` that these programs mention."""
    return [name for program in programs for name in _names_read(program) if name in secrets]


def tells_value(intervention: Intervention, experiment: Experiment, shown: Collection[str]) -> bool:
    """Return whether a learner who may see the withheld variables in `shown` is given an intervention's stored value.

    The value must hold throughout, and neither be a secret's nor follow from one. A mere factor or shift of a secret
    reveals nothing of it.
    """
    secrets = [name for name in withheld(experiment) if name not in shown]
    value = intervention.value or ()
    readings = [experiment.readings[node.name].equation for node in value if node.is_factual]
    is_secret = _sets_secret(intervention, secrets) or secrets_read([value, *readings], secrets)
    return experiment.has_one_value(intervention) and not is_secret


def shown_arm_text(arm: Arm, secrets: Collection[str]) -> str:
    """Return an arm's text with the word `hidden` for each value that it sets one of the `secrets` to."""
    # The interventions are in the order of the clauses.
    interventions = iter(arm.interventions)

    def shown(clause: Clause) -> Clause:
        return replace(clause, value=ast.Name("hidden")) if _sets_secret(next(interventions), secrets) else clause

    return arm_text([tuple(tuple(map(shown, clauses)) for clauses in term) for term in parse_arm(arm.text)])


def shown_arm_texts(experiment: Experiment) -> tuple[str, ...]:
    """Return each arm's `shown_arm_text`, with the arm's number after it where it would otherwise be another's too."""
    texts = [shown_arm_text(arm, withheld(experiment)) for arm in experiment.arms]
    return tuple(f"{text} (arm {number})" if texts.count(text) > 1 else text for number, text in enumerate(texts))


def _sets_secret(intervention: Intervention, secrets: Collection[str]) -> bool:
    return intervention.hard and intervention.target is not None and intervention.target.name in secrets


def _observed_names(scene: Scene) -> set[str]:
    """Return the variables that are marked as observed.

    Release 0.1.0 did not store that mark. It shows only where it has kept a function of hidden ones alone visible.
    """
    hidden = {variable.name for variable in scene.equations if variable.hidden}
    marked = {variable.name for variable in scene.equations if variable.observed}
    marks = dict.fromkeys(hidden, "hidden") | dict.fromkeys(marked, "observed")
    would_be_hidden = _spread_marks(scene.variables, marks) - hidden
    evident = {
        name for name in would_be_hidden if would_be_hidden.isdisjoint(_names_read(scene.variables[name].equation))
    }
    return marked | evident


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


def _names_read(program: Program) -> Iterable[str]:
    return (node.name for node in program if node.reads_variable)
