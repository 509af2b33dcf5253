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

    The arrows into unshielded colliders are fixed, and Meek's first three rules then fix those that follow.
    """
    parents, neighbours = defaultdict(set), defaultdict(set)
    for source, target in arrows:
        parents[target].add(source)
        neighbours[target].add(source)
        neighbours[source].add(target)
    fixed = {(a, b) for a, b in arrows if parents[b] - neighbours[a] - {a}}

    def follows(a: str, b: str) -> bool:
        into_b = {c for c in parents[b] if (c, b) in fixed}
        beside_a = {c for c in into_b & neighbours[a] if (a, c) not in fixed and (c, a) not in fixed}
        return (
            any((c, a) in fixed and c not in neighbours[b] for c in parents[a])
            or any((a, c) in fixed for c in into_b)
            or any(c not in neighbours[d] for c, d in itertools.combinations(beside_a, 2))
        )

    while found := {arrow for arrow in arrows if arrow not in fixed and follows(*arrow)}:
        fixed |= found
    return frozenset({*arrows, *((b, a) for a, b in arrows if (a, b) not in fixed)})
