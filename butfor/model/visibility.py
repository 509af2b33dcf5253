"""Which variables a learner must not see."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from butfor.model.graph import reach
from butfor.model.scene import Variable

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


def _spread(variables: Mapping[str, Variable], marks: Mapping[str, str]) -> set[str]:
    derived: dict[str, list[str]] = defaultdict(list)
    visible = set()
    for name, variable in variables.items():
        parents = set(_parents(variable))
        varies = bool(parents - variables.keys()) or any(node.op in _SOURCES for node in variable.equation)
        if name in marks or varies:
            if marks.get(name) != "hidden" and (varies or parents):
                visible.add(name)
            continue
        for parent in parents:
            derived[parent].append(name)
    return reach((name for name, mark in marks.items() if mark == "hidden"), derived) - reach(visible, derived)


def _parents(variable: Variable) -> Iterable[str]:
    return (node.name for node in variable.equation if node.op in ("variable", "previous"))
