"""The causal graph that a dataset's manifest records."""

from butfor.datasets.reader import Dataset
from butfor.model.graph.causal_graph import Edge, Graph, GraphNode


def stored_graph(dataset: Dataset) -> Graph:
    """The graph as it was when the dataset was written, whose equation edges are the last axis of `active_edges`.

    `graph_of(dataset.scene)` can have more nodes and edges, since a loaded scene gains the properties that it lacks.
    """
    recorded = dataset.manifest.graph
    nodes = tuple(GraphNode(**node) for node in recorded["nodes"])
    return Graph(nodes, tuple(Edge(**edge) for edge in recorded["edges"]))
