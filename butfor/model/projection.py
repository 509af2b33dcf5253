"""The graph among some of a scene's variables, as it appears to someone who sees only those."""

import heapq
import itertools
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Final

from butfor.errors import InputError, suggest
from butfor.model.graph.causal_graph import Edge, Graph

_KINDS: Final = ("equation", "physics", "contact")


@dataclass(frozen=True)
class Projection:
    """An edge stands for a path on which all else was left out. Its kind is "contact" if it needs a contact, and
    "physics" if it needs motion. `confounded` pairs share the noise of something left out, and follow `names`' order.
    """

    names: tuple[str, ...]
    edges: tuple[Edge, ...]
    confounded: tuple[tuple[str, str], ...]


def project(
    graph: Graph,
    names: Iterable[str],
    active: Collection[bool] | None = None,
    *,
    touched: Iterable[tuple[str, str]] | None = None,
    max_lag: int = 1,
    within_episode: bool = False,
) -> Projection:
    """Project a scene's whole graph onto these nodes.

    `active` is one group's `observational/active_edges`, and `touched` has the pairs of bodies that touch in it;
    without them, every edge that can act is kept. A pair gets an edge for each of its lags up to `max_lag`, or else for
    its shortest. `within_episode` is for frames of one episode, in which only per-frame noise can confound.
    """
    kept = dict.fromkeys(names)
    known = {node.name for node in graph.nodes}
    if unknown := [name for name in kept if name not in known]:
        raise InputError(f"the graph has no variable {unknown[0]!r}; {suggest(unknown[0], sorted(known))}")
    children = defaultdict(list)
    for edge in _acting(graph, active, touched):
        children[edge.source].append(edge)
    edges = tuple(edge for name in kept for edge in _paths_from(name, children, kept, max_lag))
    pairs: set[tuple[str, str]] = set()
    for node in graph.nodes:
        if node.name not in kept and node.noise in (("frame",) if within_episode else ("frame", "episode")):
            reached = {edge.target for edge in _paths_from(node.name, children, kept, 0)}
            pairs.update(itertools.combinations([name for name in kept if name in reached], 2))
    return Projection(tuple(kept), edges, tuple(sorted(pairs)))


def node_of(column: str, graph: Graph) -> str:
    """The node that a stored quantity belongs to: `crate` for `crate.position.x`, and `hand` for `hand.x`."""
    known = {node.name for node in graph.nodes}
    whole = column.partition("[")[0]
    if whole not in known and whole.rpartition(".")[2] in ("w", "x", "y", "z"):
        whole = whole.rpartition(".")[0]
    owner, _, field = whole.rpartition(".")
    if whole not in known and field in ("position", "orientation", "velocity", "angular_velocity", "angle"):
        whole = owner
    if whole not in known:
        raise InputError(f"the graph has no variable {column!r}; {suggest(column, sorted(known))}")
    return whole


def _acting(graph: Graph, active: Collection[bool] | None, touched: Iterable[tuple[str, str]] | None) -> list[Edge]:
    equations = [edge for edge in graph.edges if edge.kind == "equation"]
    if active is not None:
        equations = [edge for edge, acts in zip(equations, active, strict=True) if acts]
    pairs = None if touched is None else set(map(frozenset, touched))
    return equations + [
        edge
        for edge in graph.edges
        if edge.kind == "physics" or (edge.kind == "contact" and (pairs is None or {edge.source, edge.target} in pairs))
    ]


def _paths_from(source: str, children: dict[str, list[Edge]], kept: Collection[str], max_lag: int) -> list[Edge]:
    found: list[Edge] = []
    seen, reached = set(), set()
    frontier = sorted((edge.lag, _KINDS.index(edge.kind), edge.target) for edge in children.get(source, ()))
    while frontier:
        lag, kind, name = heapq.heappop(frontier)
        if (state := (name, min(lag, max_lag + 1))) in seen:
            continue
        seen.add(state)
        if name not in kept:
            for edge in children.get(name, ()):
                heapq.heappush(frontier, (lag + edge.lag, max(kind, _KINDS.index(edge.kind)), edge.target))
        elif lag <= max_lag or name not in reached:
            reached.add(name)
            found.append(Edge(source, name, lag, _KINDS[kind]))
    return found
