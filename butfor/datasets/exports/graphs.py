"""The true graph among what an export holds."""

import itertools
from collections.abc import Mapping, Sequence
from pathlib import Path

import networkx as nx
import numpy as np

from butfor.arrays import Flags
from butfor.datasets.exports.files import write_json
from butfor.model.projection import Projection


def write_graph(folder: Path, graph: Projection, columns: Mapping[str, Sequence[str]]) -> None:
    """Write `graph.json`. `columns` has the names of each node's columns."""
    edges = [vars(edge) for edge in graph.edges]
    write_json(folder / "graph.json", {"nodes": dict(columns), "edges": edges, "confounded": graph.confounded})


def write_gml(path: Path, graph: Projection, columns: Mapping[str, Sequence[str]]) -> None:
    """Write a DAG over columns. Each confounded pair has an unobserved parent, as have the components of a vector."""
    dag: nx.DiGraph[str] = nx.DiGraph()
    dag.add_nodes_from(itertools.chain.from_iterable(columns.values()))
    for edge in graph.edges:
        dag.add_edges_from(itertools.product(columns[edge.source], columns[edge.target]))
    vectors = [(name,) for name, own in columns.items() if len(own) > 1]
    for number, children in enumerate([*graph.confounded, *vectors]):
        for name in children:
            dag.add_edges_from((f"unobserved-{number}", column) for column in columns[name])
    nx.write_gml(dag, path)


def adjacency(graph: Projection, names: Sequence[str], max_lag: int) -> Flags:
    """Return the edges as [source, target, lag], with a row and a column for each of `names`, which may repeat."""
    places = {name: place for place, name in enumerate(graph.names)}
    edges = np.zeros((len(places), len(places), max_lag + 1), bool)
    for edge in graph.edges:
        if edge.lag <= max_lag:
            edges[places[edge.source], places[edge.target], edge.lag] = True
    rows = [places[name] for name in names]
    return edges[np.ix_(rows, rows)]
