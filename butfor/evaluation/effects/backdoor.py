"""What the graph says about estimating an arm's effect from the observational rollouts."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

import networkx as nx

from butfor.model.arms.interventions import Target
from butfor.model.arms.resolving import Arm, read_observation
from butfor.model.experiment import Experiment
from butfor.model.expressions.programs import Rate
from butfor.model.graph.causal_graph import edges_into, graph_of

_FILTER, _SHARED_NOISE = "(filter)", "(shared noise)"


class NoAnalogue(Exception):
    """The observational rollouts hold nothing that answers to the arm. The message says why."""


@dataclass(frozen=True)
class Adjustment:
    """`names` is a minimal back-door set, or None. With an `obstacle`, no adjusted estimate can be made."""

    names: tuple[str, ...] | None
    obstacle: str = ""


@dataclass(frozen=True)
class Observer:
    """Someone who knows the graph, and sees the variables that are not hidden and those that are `revealed`."""

    experiment: Experiment
    where: str | None
    revealed: Collection[str]

    def sees(self, name: str) -> bool:
        return not self.experiment.scene.variables[name].hidden or name in self.revealed

    def treatment(self, arm: Arm) -> Target:
        """The observed number whose natural variation could stand in for the arm."""
        scene, (each, *others) = self.experiment.scene, arm.interventions
        if not any(one.target for one in arm.interventions):
            raise NoAnalogue("a control sets nothing")
        if others or not (target := each.target):
            raise NoAnalogue("the arm has several interventions")
        if each.timed:
            raise NoAnalogue(f"the arm changes {target.text} during the rollout, which observation never shows")
        if scene.rates.get(target.name) != Rate.EPISODE:
            raise NoAnalogue(f"{target.text} has no one value that is fixed before a rollout begins")
        if target.width:
            raise NoAnalogue(f"{target.text} is a vector, and only an arm on one component has a single dose")
        programs = [each.value or (), *(reading.equation for reading in arm.readings)]
        reads = (node for program in programs for node in program)
        if any(node.op in ("variable", "state", "touching") and node.name != target.name for node in reads):
            raise NoAnalogue("the dose depends on other variables")
        if target.name not in self._varying:
            raise NoAnalogue(f"{target.text} never varies by itself")
        if not self.sees(target.name):
            raise NoAnalogue(f"{target.name} is hidden; --reveal {target.name} treats it as observed")
        return target

    def adjustment(self, target: Target, outcome: str) -> Adjustment:
        """For a component, the vector's name in the set means its other components."""
        graph, cause = self._graph.copy(), target.text
        if target.component is not None:
            graph.add_edges_from((parent, cause) for parent in [*graph.pred[target.name], _SHARED_NOISE])
            graph.add_edges_from((cause, child) for child in list(graph[target.name]))
            graph.add_edge(_SHARED_NOISE, target.name)
        later = nx.descendants(graph, cause)
        if _FILTER in later:
            return Adjustment(None, f"the filter selects on what {cause} affects, which no adjustment undoes")
        graph.remove_edges_from(list(graph.out_edges(cause)))
        graph.add_node(outcome)
        usable = {name for name in self._varying - later - {cause, outcome} if self._is_steady(name)}
        names = _separator(graph, cause, outcome, {name for name in usable if self.sees(name)})
        if names is None:
            hidden = [name for name in _separator(graph, cause, outcome, usable) or () if not self.sees(name)]
            return Adjustment(None, "no back-door set is observed" + f"; it needs {', '.join(hidden)}" * bool(hidden))
        if self._is_decided(target.name, set(names) - {target.name}):
            return Adjustment(names, f"{cause} is a function of {', '.join(names)}, so it never varies apart from them")
        return Adjustment(names)

    @cached_property
    def _graph(self) -> "nx.DiGraph[str]":
        """Without what is the same in every episode, which confounds nothing."""
        scene = self.experiment.scene
        graph: nx.DiGraph[str] = nx.DiGraph((edge.source, edge.target) for edge in graph_of(scene).edges)
        graph.add_nodes_from(scene.variables)
        if self.where:
            condition = read_observation(self.where, scene)
            edges = (edge for node in condition.equation for edge in edges_into(condition, node, scene))
            graph.add_edges_from((edge.source, _FILTER) for edge in edges)
        varying = set().union(*nx.bfs_layers(graph, [name for name in scene.variables if self._has_noise(name)]))
        graph.remove_nodes_from(set(graph) - varying)
        return graph

    @cached_property
    def _varying(self) -> set[str]:
        return set(self._graph)

    def _has_noise(self, name: str) -> bool:
        return any(node.op in ("noise", "frame_noise") for node in self.experiment.scene.variables[name].equation)

    def _is_steady(self, name: str) -> bool:
        return self.experiment.scene.rates.get(name) == Rate.EPISODE

    def _is_decided(self, name: str, given: set[str]) -> bool:
        free = self._graph.subgraph(self._varying - given)
        return not any(map(self._has_noise, {name, *nx.ancestors(free, name)}))


def _separator(graph: "nx.DiGraph[str]", cause: str, outcome: str, usable: set[str]) -> tuple[str, ...] | None:
    """Bodies that act on each other form loops, so each loop becomes one node. No usable variable is in one."""
    loopless = nx.condensation(graph)
    place = loopless.graph["mapping"]
    given = {place[_FILTER]} if _FILTER in place else set()
    allowed = given | {place[name] for name in usable}
    found = nx.find_minimal_d_separator(loopless, place[cause], place[outcome], included=given, restricted=allowed)
    return None if found is None else tuple(sorted(name for name in usable if place[name] in found))
