"""Identification: what the causal graph says about estimating an arm's effect from the observational rollouts."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

import networkx as nx

from butfor.evaluation.selection import GroupSelection
from butfor.model.arms.interventions import Intervention, Target
from butfor.model.arms.resolving import Arm, read_observation
from butfor.model.experiment import Experiment
from butfor.model.expressions.programs import Rate
from butfor.model.graph.causal_graph import Graph, edges_into
from butfor.model.visibility import withheld

_SELECTION = "(filter)"
"""The node for whether a group passes the dataset's filter. Every estimate conditions on it."""

_SHARED_NOISE = "(shared noise)"
"""The node for the noise that a vector's components have in common."""


class NotEstimable(Exception):
    """The observational rollouts hold nothing that answers to the arm. The message says why."""


@dataclass(frozen=True)
class Adjustment:
    """A minimal back-door set, or None for `names`. An `obstacle` says why no adjusted estimate can be made."""

    names: tuple[str, ...] | None
    obstacle: str = ""


@dataclass(frozen=True)
class Observer:
    """An analyst who knows the graph and the `selection`, and sees what is not hidden and what is `revealed`."""

    experiment: Experiment
    graph: Graph
    selection: GroupSelection
    revealed: Collection[str]

    def sees(self, name: str) -> bool:
        return name not in withheld(self.experiment) or name in self.revealed

    def treatment(self, arm: Arm) -> Target:
        """The observed number whose natural variation could stand in for the arm.

        Raises:
            NotEstimable: There is none.
        """
        if not any(each.target for each in arm.interventions):
            raise NotEstimable("a control sets nothing")
        intervention, *others = arm.interventions
        target = intervention.target
        if others or not target:
            raise NotEstimable("the arm has several interventions")
        if intervention.timed:
            raise NotEstimable(f"the arm changes {target.text} during the rollout, which observation never shows")
        if not self._is_per_episode(target.name):
            raise NotEstimable(f"{target.text} has no one value that is fixed before a rollout begins")
        if target.width:
            raise NotEstimable(f"{target.text} is a vector, and only an arm on one component has a single dose")
        if _names_read(intervention, arm) - {target.name}:
            raise NotEstimable("the dose depends on other variables")
        if target.name not in self._varying:
            raise NotEstimable(f"{target.text} never varies by itself")
        if not self.sees(target.name):
            raise NotEstimable(f"{target.name} is hidden; --reveal {target.name} treats it as observed")
        return target

    def adjustment(self, treatment: Target, outcome: str) -> Adjustment:
        """A minimal set of observed per-episode variables that meets Pearl's back-door criterion.

        If the treatment is a component, the vector's name in the set means its other components.
        """
        if self.selection.chosen:
            return Adjustment(None, "the groups were chosen, perhaps by outcome, a selection that no adjustment undoes")
        cause = treatment.text
        graph = self._graph_with(treatment)
        descendants = nx.descendants(graph, cause)
        if _SELECTION in descendants:
            return Adjustment(None, f"the filter selects on what {cause} affects, which no adjustment undoes")

        # Without the treatment's own arrows, every path that is left to the outcome is a back-door path.
        graph.remove_edges_from(list(graph.out_edges(cause)))
        graph.add_node(outcome)
        covariates = {name for name in self._varying - descendants - {cause, outcome} if self._is_per_episode(name)}
        names = _minimal_d_separator(graph, cause, outcome, {name for name in covariates if self.sees(name)})
        if names is None:
            with_hidden = _minimal_d_separator(graph, cause, outcome, covariates) or ()
            hidden = [name for name in with_hidden if not self.sees(name)]
            needs = f"; it needs {', '.join(hidden)}" if hidden else ""
            return Adjustment(None, f"no back-door set is observed{needs}")
        if self._is_determined(treatment.name, by=set(names) - {treatment.name}):
            return Adjustment(names, f"{cause} is a function of {', '.join(names)}, so it never varies apart from them")
        return Adjustment(names)

    @cached_property
    def _varying_graph(self) -> "nx.DiGraph[str]":
        """The graph with the filter's node, and without what no noise reaches, since a constant confounds nothing."""
        scene = self.experiment.scene
        graph: nx.DiGraph[str] = nx.DiGraph((edge.source, edge.target) for edge in self.graph.edges)
        graph.add_nodes_from(scene.variables)
        if self.selection.where:
            condition = read_observation(self.selection.where, scene)
            for node in condition.equation:
                graph.add_edges_from((edge.source, _SELECTION) for edge in edges_into(condition, node, scene))
        noisy = [name for name in scene.variables if self._has_noise(name)]
        reached = set().union(*nx.bfs_layers(graph, noisy))
        graph.remove_nodes_from(set(graph) - reached)
        return graph

    @cached_property
    def _varying(self) -> set[str]:
        return set(self._varying_graph)

    def _graph_with(self, treatment: Target) -> "nx.DiGraph[str]":
        """A copy of the graph. A component gets a node beside its vector, with the same parents, children and noise."""
        graph = self._varying_graph.copy()
        if treatment.component is not None:
            parents = [*graph.predecessors(treatment.name), _SHARED_NOISE]
            graph.add_edges_from((parent, treatment.text) for parent in parents)
            children = list(graph.successors(treatment.name))
            graph.add_edges_from((treatment.text, child) for child in children)
            graph.add_edge(_SHARED_NOISE, treatment.name)
        return graph

    def _has_noise(self, name: str) -> bool:
        return any(node.draws for node in self.experiment.scene.variables[name].equation)

    def _is_per_episode(self, name: str) -> bool:
        return self.experiment.scene.rates.get(name) == Rate.EPISODE

    def _is_determined(self, name: str, by: set[str]) -> bool:
        """Whether all the noise that reaches a variable passes through these others, so that positivity fails."""
        unblocked = self._varying_graph.subgraph(self._varying - by)
        return not any(map(self._has_noise, {name, *nx.ancestors(unblocked, name)}))


def _names_read(intervention: Intervention, arm: Arm) -> set[str]:
    """The variables, state and contacts that an intervention's value reads, in its own rollout or the factual one."""
    nodes = list(intervention.value or ())
    for reading in arm.readings:
        nodes += reading.equation
    return {node.name for node in nodes if node.reads_scene}


def _minimal_d_separator(
    graph: "nx.DiGraph[str]", cause: str, outcome: str, candidates: set[str]
) -> tuple[str, ...] | None:
    """A minimal set of candidates that d-separates two nodes given the selection, or None if none does."""
    # Bodies that act on each other form cycles, so each cycle becomes one node. No candidate is in one.
    acyclic = nx.condensation(graph)
    node_of = acyclic.graph["mapping"]
    conditioned = {node_of[_SELECTION]} if _SELECTION in node_of else set()
    allowed = conditioned | {node_of[name] for name in candidates}
    separator = nx.find_minimal_d_separator(
        acyclic, node_of[cause], node_of[outcome], included=conditioned, restricted=allowed
    )
    if separator is None:
        return None
    return tuple(sorted(name for name in candidates if node_of[name] in separator))
