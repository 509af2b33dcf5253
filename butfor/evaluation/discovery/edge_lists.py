"""Reads predicted graphs from a table of edges."""

from array import array
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from butfor.arrays import Indices
from butfor.errors import InputError, suggest
from butfor.evaluation.scores.tables import Row, Table, plain
from butfor.model.graph.causal_graph import Graph
from butfor.model.projection import node_of

TYPES = ("directed", "undirected", "confounded")
Link = tuple[str, str, int]
"""A source, a target and a lag."""


@dataclass(frozen=True)
class Links:
    """A graph to score. An undirected edge is an arrow each way, and a confounded pair is in sorted order."""

    arrows: frozenset[Link]
    confounded: frozenset[tuple[str, str]]

    @classmethod
    def of(cls, arrows: Iterable[Link], confounded: Iterable[tuple[str, str]]) -> "Links":
        """A variable's edges to itself are left out, since every moving body has one."""
        pairs = ((min(pair), max(pair)) for pair in confounded if pair[0] != pair[1])
        return cls(frozenset(link for link in arrows if link[0] != link[1]), frozenset(pairs))


class EdgeList:
    """One graph, or with a `group_id` column one for each of `ids`."""

    def __init__(self, table: Table, graph: Graph, names: Sequence[str], max_lag: int) -> None:
        table.allow_only(("group_id", "source", "target", "lag", "type"))
        self.names, self._graph, self._max_lag = names, graph, max_lag
        self._places = {name: place for place, name in enumerate(names)}
        numbers = array("q")
        for row in table:
            numbers.extend(self._read(row))
        edges = np.frombuffer(numbers, np.int64).reshape(-1, 5)
        self._edges = edges[edges[:, 0].argsort(kind="stable")]
        self._groups = self._edges[:, 0].copy()
        self.ids: Indices = np.unique(self._groups)

    def links(self, group: int = 0) -> Links:
        first, last = np.searchsorted(self._groups, (group, group + 1))
        rows = [(self.names[a], self.names[b], lag, kind) for _, a, b, lag, kind in self._edges[first:last].tolist()]
        arrows = [(a, b, lag) for a, b, lag, kind in rows if TYPES[kind] != "confounded"]
        arrows += [(b, a, lag) for a, b, lag, kind in rows if TYPES[kind] == "undirected"]
        return Links.of(arrows, ((a, b) for a, b, _, kind in rows if TYPES[kind] == "confounded"))

    def _read(self, row: Row) -> list[Any]:
        group = row.whole("group_id") if "group_id" in row.cells else 0
        if not (row.cells["source"] or row.cells["target"]):
            # A group without edges is held as an edge from a variable to itself, which is never scored.
            return [group, 0, 0, 0, 0]
        kind = plain(row.cells.get("type", "")) or TYPES[0]
        if kind not in TYPES:
            raise row.problem(f"there is no type {kind!r}; {suggest(kind, TYPES)}")
        lag = row.whole("lag") if "lag" in row.cells and kind != "confounded" else 0
        if lag > self._max_lag:
            raise row.problem(f"the lag {lag} is above {self._max_lag}; raise --max-lag")
        return [group, self._place(row, "source"), self._place(row, "target"), lag, TYPES.index(kind)]

    def _place(self, row: Row, column: str) -> int:
        text = row.cells[column]
        if text not in self._places:
            try:
                name = node_of(text, self._graph)
            except InputError as error:
                raise row.problem(f"{column}: {error}") from None
            if name not in self._places:
                raise row.problem(f"{name} is not among {', '.join(self.names)}; list the model's with --variables")
            self._places[text] = self._places[name]
        return self._places[text]
