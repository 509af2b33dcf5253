"""Markov equivalence of directed acyclic graphs. A graph is a set of arrows, with both for an undirected edge."""

import itertools
from collections import defaultdict
from collections.abc import Set

import networkx as nx

Arrow = tuple[str, str]


def is_acyclic(arrows: Set[Arrow]) -> bool:
    return nx.is_directed_acyclic_graph(nx.DiGraph(list(arrows)))


def equivalence_class(arrows: Set[Arrow]) -> frozenset[Arrow]:
    """The CPDAG of an acyclic graph: an edge keeps its direction only if every equivalent graph agrees on it.

    The arrows into unshielded colliders are compelled, and Meek's first three rules then find those that follow.
    """
    parents = defaultdict(set)
    neighbours = defaultdict(set)
    for source, target in arrows:
        parents[target].add(source)
        neighbours[target].add(source)
        neighbours[source].add(target)
    compelled = {(source, target) for source, target in arrows if parents[target] - neighbours[source] - {source}}

    def is_undirected(first: str, second: str) -> bool:
        return (first, second) not in compelled and (second, first) not in compelled

    def follows_by_meek(source: str, target: str) -> bool:
        into_source = {node for node in parents[source] if (node, source) in compelled}
        into_target = {node for node in parents[target] if (node, target) in compelled}
        # Rule 1: the reverse would make a new collider at the source.
        if into_source - neighbours[target]:
            return True
        # Rule 2: the reverse would close a cycle.
        if any((source, node) in compelled for node in into_target):
            return True
        # Rule 3: the source has undirected edges to both parents of an unshielded collider at the target.
        beside_source = {node for node in into_target & neighbours[source] if is_undirected(source, node)}
        return any(first not in neighbours[second] for first, second in itertools.combinations(beside_source, 2))

    while True:
        implied = {arrow for arrow in arrows if arrow not in compelled and follows_by_meek(*arrow)}
        if not implied:
            break
        compelled |= implied
    reversible = {(target, source) for source, target in arrows if (source, target) not in compelled}
    return frozenset({*arrows, *reversible})
