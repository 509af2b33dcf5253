"""Which components of a held pose follow their own observational path, and so move at that path's velocity."""

from butfor.model.arms.interventions import Intervention
from butfor.model.experiment import Experiment
from butfor.model.expressions.programs import Program, Rate, rates

STEADY, OTHER = -1, -2
"""What a number can be, besides component i of the target's observational path plus something steady."""


def on_own_path(experiment: Experiment, intervention: Intervention) -> list[bool]:
    """For each component that the intervention sets."""
    target = intervention.target
    assert target
    assert intervention.value
    sources = _sources(experiment, intervention.value, target.name, observational=False)
    return [source == place for place, source in enumerate(sources, target.component or 0)]


def _sources(experiment: Experiment, program: Program, name: str, observational: bool) -> list[int]:
    # Names outside `factual` are fixed when the intervention begins.
    own = rates(program, experiment.scene.rates.__getitem__) if observational else [Rate.EPISODE] * len(program)
    found: list[list[int]] = []
    for node, rate in zip(program, own, strict=True):
        given, width = [found[index] for index in node.args], node.width or 1
        moves = rate in (Rate.FRAME, Rate.STEP) if observational else any(set(each) != {STEADY} for each in given)
        if node.op == "factual":
            found.append(_sources(experiment, experiment.readings[node.name].equation, name, observational=True))
        elif not moves:
            found.append([STEADY] * width)
        elif node.op == "state" and node.name == name:
            found.append(list(range(width)))
        elif node.op == "item":
            found.append([given[0][int(node.value[0])]])
        elif node.op == "vector":
            found.append([source for each in given for source in each])
        elif node.op in ("add", "subtract"):
            pairs = zip(*(each * (width // len(each)) for each in given), strict=True)
            found.append([a if b == STEADY else b if a == STEADY and node.op == "add" else OTHER for a, b in pairs])
        else:
            found.append([OTHER] * width)
    return found[-1]
