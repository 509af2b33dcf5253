"""Reads predicted graphs from a table of edges."""

from array import array
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from butfor.arrays import Indices
from butfor.errors import InputError, suggest
from butfor.evaluation.discovery.metrics import LaggedArrow, MixedGraph
from butfor.evaluation.scores.tables import CsvRow, CsvTable, normalised
from butfor.model.graph.causal_graph import Graph
from butfor.model.projection import node_of

EDGE_TYPES = ("directed", "undirected", "confounded")


class _CodedEdge(NamedTuple):
    """A row as integers: the variables by their places in `names`, and the type by its place in `EDGE_TYPES`."""

    group_id: int
    source: int
    target: int
    lag: int
    edge_type: int


class EdgeList:
    """The graphs that a table predicts among `names`: one in all, or with a `group_id` column one for each of `ids`."""

    def __init__(self, table: CsvTable, graph: Graph, names: Sequence[str], max_lag: int) -> None:
        table.allow_only(("group_id", "source", "target", "lag", "type"))
        self._names = names
        self._graph = graph
        self._max_lag = max_lag
        self._places = {name: place for place, name in enumerate(names)}
        codes = array("q")
        for row in table:
            codes.extend(self._read_edge(row))
        edges = np.frombuffer(codes, np.int64).reshape(-1, len(_CodedEdge._fields))
        group_ids = edges[:, _CodedEdge._fields.index("group_id")]
        order = group_ids.argsort(kind="stable")
        self._edges = edges[order]
        self._group_ids = group_ids[order]
        self.ids: Indices = np.unique(group_ids)

    def graph(self, group_id: int = 0) -> MixedGraph:
        """The graph that is predicted for one group. A table without `group_id` has its only graph under 0."""
        start, stop = np.searchsorted(self._group_ids, (group_id, group_id + 1))
        arrows: list[LaggedArrow] = []
        confounded = []
        for _, source_place, target_place, lag, edge_type in self._edges[start:stop].tolist():
            source = self._names[source_place]
            target = self._names[target_place]
            match EDGE_TYPES[edge_type]:
                case "directed":
                    arrows.append((source, target, lag))
                case "undirected":
                    arrows += [(source, target, lag), (target, source, lag)]
                case "confounded":
                    confounded.append((source, target))
        return MixedGraph.of(arrows, confounded)

    def _read_edge(self, row: CsvRow) -> _CodedEdge:
        group_id = row.whole_number("group_id") if "group_id" in row.cells else 0
        if not (row.cells["source"] or row.cells["target"]):
            # A group without edges is held as an edge from a variable to itself, which is never scored.
            return _CodedEdge(group_id, source=0, target=0, lag=0, edge_type=0)
        edge_type = normalised(row.cells.get("type", "")) or "directed"
        if edge_type not in EDGE_TYPES:
            raise row.error(f"there is no type {edge_type!r}; {suggest(edge_type, EDGE_TYPES)}")
        lag = row.whole_number("lag") if "lag" in row.cells and edge_type != "confounded" else 0
        if lag > self._max_lag:
            raise row.error(f"the lag {lag} is above {self._max_lag}; raise --max-lag")
        source = self._read_variable(row, "source")
        target = self._read_variable(row, "target")
        return _CodedEdge(group_id, source, target, lag, EDGE_TYPES.index(edge_type))

    def _read_variable(self, row: CsvRow, column: str) -> int:
        """The place in `names` of the variable in a cell, where a column such as `ball.position.x` means its body."""
        text = row.cells[column]
        if text not in self._places:
            try:
                name = node_of(text, self._graph)
            except InputError as error:
                raise row.error(f"{column}: {error}") from None
            if name not in self._places:
                raise row.error(f"{name} is not among {', '.join(self._names)}; list the model's with --variables")
            self._places[text] = self._places[name]
        return self._places[text]
