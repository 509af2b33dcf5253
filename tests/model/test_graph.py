"""The graph is derived from the equations, and is acyclic within a frame."""

import json

import networkx as nx
import pytest

from butfor.model.graph.causal_graph import Edge, graph_of
from butfor.model.graph.text import FORMATS, as_text
from butfor.scenes.push import push
from tests.model.examples import playground


def test_parents_are_the_names_that_an_equation_mentions():
    graph = graph_of(push())
    expected = {"load": [], "effort": ["load"], "gauge": ["effort"], "hand": ["effort"], "drag": ["bumps", "crate"]}
    expected["hand"].append("crate.present")
    expected["drag"].append("crate.present")
    assert {name: graph.parents(name) for name in expected} == expected


def test_a_term_that_an_option_makes_zero_is_no_edge():
    assert graph_of(push(confounding=0)).parents("effort") == []


def test_feedback_carries_a_lag():
    edges = graph_of(playground()).edges
    assert {Edge("hits", "hits", 1), Edge("crate", "drag", 0), Edge("drag", "crate", 1, "physics")} <= set(edges)
    assert nx.is_directed_acyclic_graph(nx.DiGraph([(edge.source, edge.target) for edge in edges if not edge.lag]))


def test_a_fixed_body_passes_nothing_on_and_a_gauge_moves_nothing():
    graph = graph_of(playground())
    network = nx.DiGraph([(edge.source, edge.target) for edge in graph.edges])
    assert set(network) <= {node.name for node in graph.nodes}
    assert all(name.startswith("floor.") for name in nx.ancestors(network, "floor"))
    assert not nx.descendants(network, "gauge")
    assert {"load", "effort", "floor.friction", "gravity"} <= nx.ancestors(network, "distance")


def test_the_text_reads_like_the_scene():
    lines = as_text(graph_of(push()).without_constant_properties()).splitlines()
    assert lines[:2] == ["load = Uniform(0.5, 2)  [hidden]", "effort = 6 + 4 * load + Normal(0, 0.5)"]
    assert "hand = (effort, 0, 0) from 0 to 0.3 s  [force]" in lines
    assert "drag = -(0.2 + bumps) * crate.velocity  [force]" in lines


@pytest.mark.parametrize("form", FORMATS)
def test_every_format_shows_every_node(form):
    graph = graph_of(playground())
    text = FORMATS[form](graph)
    assert all(node.name in text for node in graph.nodes)
    if form == "json":
        assert len(json.loads(text)["edges"]) == len(graph.edges)
