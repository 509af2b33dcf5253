"""Which of the graph's equation edges act in each episode. A factor that is zero all episode cuts an edge."""

from functools import reduce

import numpy as np

from butfor.arrays import Flags, Indices
from butfor.model.expressions.programs import Node, Rate
from butfor.model.graph.causal_graph import Edge, edges_into
from butfor.sim.equations.evaluation import Equations
from butfor.sim.equations.work_lists import CompiledEquation

# Flags are batches here: [N], or [1] for what all rollouts share.
_NOWHERE: Flags = np.zeros(1, bool)
_EVERYWHERE: Flags = np.ones(1, bool)

# The places of the arguments of `where`.
_CONDITION, _IF_TRUE, _IF_FALSE = range(3)


def active_edges(equations: Equations, edges: tuple[Edge, ...], rows: Indices) -> Flags:
    """Return whether each edge acts in each of some finished rollouts without interventions: [rows, edges]."""
    active = dict.fromkeys(edges, _NOWHERE)
    zero_variables: dict[str, Flags] = {}
    for variable in equations.scene.equations:
        equation = equations.compiled[variable.name]
        zero_nodes = _zero_throughout(equation, zero_variables)
        zero_variables[variable.name] = zero_nodes[-1]
        for node, matters in zip(variable.equation, _reaches_result(equation, zero_nodes), strict=True):
            for edge in edges_into(variable, node, equations.scene):
                active[edge] = active[edge] | matters

    table = np.empty((len(edges), len(rows)), bool)
    for place, edge in enumerate(edges):
        table[place] = active[edge].take(rows, mode="clip")
    return table.T


def _zero_throughout(equation: CompiledEquation, zero_variables: dict[str, Flags]) -> list[Flags]:
    """Return, for each node, the rollouts in which it is sure to be zero all episode."""
    zero: list[Flags] = []
    for slot, node in enumerate(equation.variable.equation):
        if equation.node_rates[slot] == Rate.EPISODE:
            zero.append(_in_every_component(equation.slots[slot] == 0))
        elif node.traits.zero_if_any_is:
            zero.append(reduce(np.logical_or, [zero[argument] for argument in node.args]))
        elif node.traits.zero_if_first_is:
            zero.append(zero[node.args[0]])
        elif node.op == "variable":
            zero.append(zero_variables[node.name])
        else:
            zero.append(_NOWHERE)
    return zero


def _reaches_result(equation: CompiledEquation, zero: list[Flags]) -> list[Flags]:
    """Return, for each node, the rollouts in which some path from it to the equation's result is not cut."""
    program = equation.variable.equation
    reaches = [_NOWHERE] * len(program)
    reaches[-1] = _EVERYWHERE
    for slot in reversed(range(len(program))):
        node = program[slot]
        for place, argument in enumerate(node.args):
            ignored = _ignores_argument(equation, node, place, zero)
            reaches[argument] = reaches[argument] | (reaches[slot] & ~ignored)
    return reaches


def _ignores_argument(equation: CompiledEquation, node: Node, place: int, zero: list[Flags]) -> Flags:
    """Return the rollouts in which a node's value never depends on its argument at `place`."""
    if node.traits.zero_if_any_is:
        others = [zero[argument] for other, argument in enumerate(node.args) if other != place]
        by_another_factor: Flags = reduce(np.logical_or, others)
        return by_another_factor
    if node.traits.zero_if_first_is and place > 0:
        return zero[node.args[0]]
    if node.op == "where":
        condition = node.args[_CONDITION]
        if place == _IF_TRUE:
            return zero[condition]
        if place == _IF_FALSE and equation.node_rates[condition] == Rate.EPISODE:
            return _in_every_component(equation.slots[condition] != 0)
    return _NOWHERE


def _in_every_component(truth: Flags) -> Flags:
    return np.asarray(np.atleast_2d(truth).all(axis=0))
