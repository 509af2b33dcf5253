"""Which of the graph's equation edges act in each episode. A factor that is zero all episode cuts an edge."""

from functools import reduce

import numpy as np

from butfor.arrays import Flags, Indices
from butfor.model.expressions.programs import Rate
from butfor.model.graph.causal_graph import Edge, edges_into
from butfor.sim.equations.evaluation import Equation, Equations

_NO: Flags = np.zeros(1, bool)
_YES = ~_NO


def active_edges(equations: Equations, edges: tuple[Edge, ...], rows: Indices) -> Flags:
    """[rows, edges], for rollouts without interventions."""
    active = dict.fromkeys(edges, _NO)
    zero: dict[str, Flags] = {}
    for variable in equations.scene.equations:
        equation, program = equations.equations[variable.name], variable.equation
        zeros = _zeros(equation, zero)
        zero[variable.name] = zeros[-1]
        matters = [_NO] * (len(program) - 1) + [_YES]
        for index, node in reversed(list(enumerate(program))):
            for edge in edges_into(variable, node, equations.scene):
                active[edge] = active[edge] | matters[index]
            for place, argument in enumerate(node.args):
                cut = _NO
                if node.op in ("multiply", "logical_and") or (node.op == "divide" and place):
                    cut = zeros[node.args[1 - place]]
                elif node.op == "where" and place == 1:
                    cut = zeros[node.args[0]]
                elif node.op == "where" and place == 2 and equation.rates[node.args[0]] == Rate.EPISODE:
                    cut = _throughout(equation.slots[node.args[0]] != 0)
                matters[argument] = matters[argument] | (matters[index] & ~cut)
    return np.array([active[edge].take(rows, mode="clip") for edge in edges], bool).reshape(len(edges), len(rows)).T


def _throughout(truth: Flags) -> Flags:
    """The rollouts in which it holds for every component."""
    return np.asarray(np.atleast_2d(truth).all(axis=0))


def _zeros(equation: Equation, zero: dict[str, Flags]) -> list[Flags]:
    """For each node, the rollouts in which it is zero throughout."""
    found: list[Flags] = []
    for index, node in enumerate(equation.variable.equation):
        given = [found[argument] for argument in node.args]
        if equation.rates[index] == Rate.EPISODE:
            found.append(_throughout(equation.slots[index] == 0))
        elif node.op in ("multiply", "logical_and"):
            found.append(reduce(np.logical_or, given))
        elif node.op in ("divide", "negative", "item", "each_frame"):
            found.append(given[0])
        else:
            found.append(zero[node.name] if node.op == "variable" else _NO)
    return found
