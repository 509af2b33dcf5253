"""Which components of a held pose follow their own observational path, and so move at that path's velocity.

`ball.position.x=factual(ball.position.x)+1` does, and `ball.position.x=2*factual(ball.position.x)` does not. The value
is traced symbolically. Each number in it has a *source*: i, if it is component i of the target's observational path
plus something steady, and else one of the two constants below.
"""

from butfor.model.arms.interventions import Intervention
from butfor.model.experiment import Experiment
from butfor.model.expressions.programs import Node, Program, Rate, rates

_STEADY = -1
"""The source of a number that stays the same while the intervention acts."""

_OTHER_MOTION = -2
"""The source of a number that moves in any other way."""

Sources = list[int]
"""The source of each component of a value."""


def on_own_path(experiment: Experiment, intervention: Intervention) -> list[bool]:
    """Return, for each component that an intervention sets, whether it follows its own observational path."""
    target = intervention.target
    assert target
    assert intervention.value
    sources = _trace_value(experiment, intervention.value, target.name)
    first_component = target.component or 0
    return [source == component for component, source in enumerate(sources, first_component)]


def _trace_value(experiment: Experiment, program: Program, target: str) -> Sources:
    """Trace an intervention's value. Only `factual` moves there, since other names are latched when it begins."""
    traced: list[Sources] = []
    for node in program:
        arguments = [traced[index] for index in node.args]
        if node.is_factual:
            traced.append(_trace_reading(experiment, experiment.readings[node.name].equation, target))
        elif all(set(sources) == {_STEADY} for sources in arguments):
            traced.append([_STEADY] * (node.width or 1))
        else:
            traced.append(_trace_operation(node, arguments))
    return traced[-1]


def _trace_reading(experiment: Experiment, program: Program, target: str) -> Sources:
    """Trace the expression inside `factual`, where each name moves as it does in the observational rollout."""
    traced: list[Sources] = []
    for node, rate in zip(program, rates(program, experiment.scene.rates.__getitem__), strict=True):
        width = node.width or 1
        if rate in (Rate.EPISODE, Rate.OUTCOME):
            traced.append([_STEADY] * width)
        elif node.op == "state" and node.name == target:
            traced.append(list(range(width)))
        else:
            traced.append(_trace_operation(node, [traced[index] for index in node.args]))
    return traced[-1]


def _trace_operation(node: Node, arguments: list[Sources]) -> Sources:
    """Trace an operation whose result moves."""
    width = node.width or 1
    if node.op == "item":
        (vector,) = arguments
        return [vector[node.component]]
    if node.op == "vector":
        return [source for sources in arguments for source in sources]
    if node.op in ("add", "subtract"):
        left, right = (_broadcast(sources, width) for sources in arguments)
        return [_trace_sum(node.op, first, second) for first, second in zip(left, right, strict=True)]
    return [_OTHER_MOTION] * width


def _broadcast(sources: Sources, width: int) -> Sources:
    return sources * width if len(sources) == 1 else sources


def _trace_sum(op: str, left: int, right: int) -> int:
    if right == _STEADY:
        return left
    if left == _STEADY and op == "add":
        return right
    return _OTHER_MOTION
