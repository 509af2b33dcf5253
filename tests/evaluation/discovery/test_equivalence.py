"""A CPDAG is the union of all the graphs with the same skeleton and unshielded colliders."""

import itertools
from collections import defaultdict

import networkx as nx

from butfor.evaluation.discovery.equivalence import equivalence_class


def test_equivalence_classes_match_an_enumeration_of_all_graphs_on_four_nodes():
    pairs, classes = list(itertools.combinations("abcd", 2)), defaultdict(list)
    for choice in itertools.product(*([(), (pair,), (pair[::-1],)] for pair in pairs)):
        arrows = frozenset(itertools.chain(*choice))
        if nx.is_directed_acyclic_graph(graph := nx.DiGraph(list(arrows))):
            colliders = frozenset((frozenset((a, c)), b) for a, b, c in nx.dag.v_structures(graph))
            classes[frozenset(map(frozenset, arrows)), colliders].append(arrows)
    assert len(classes) == 185
    for members in classes.values():
        assert {equivalence_class(each) for each in members} == {frozenset().union(*members)}
