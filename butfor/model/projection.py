"""The graph among some of a scene's variables, as it appears to someone who sees only those."""

import heapq
import itertools
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from butfor.errors import InputError, suggest
from butfor.model.expressions.tree import COMPONENT_LETTERS
from butfor.model.graph.causal_graph import Edge, EdgeKind, Graph
from butfor.model.world import JOINT_STATE, STATE

_KINDS_BY_RANK: tuple[EdgeKind, ...] = ("equation", "physics", "contact")
"""A path has the kind of its edge that ranks highest here."""


@dataclass(frozen=True)
class Projection:
    """The latent projection of a graph onto some of its nodes.

    Attributes:
        names: The nodes that were kept.
        edges: Each stands for a path through nodes that were left out. Its kind is "contact" if the path needs a
            contact, "physics" if it needs motion, and else "equation".
        confounded: The pairs that share the noise of something left out, each in the order of `names`.
    """

    names: tuple[str, ...]
    edges: tuple[Edge, ...]
    confounded: tuple[tuple[str, str], ...]


class _Path(NamedTuple):
    """A path that is being followed. Paths sort by lag, and then by kind."""

    lag: int
    kind_rank: int
    end: str


def project(
    graph: Graph,
    names: Iterable[str],
    active: Collection[bool] | None = None,
    *,
    touched: Iterable[tuple[str, str]] | None = None,
    max_lag: int = 1,
    within_episode: bool = False,
) -> Projection:
    """Project a scene's whole graph onto some of its nodes.

    Args:
        graph: The result of `graph_of`.
        names: The nodes to keep.
        active: One group's `observational/active_edges`. Without it, every equation edge counts.
        touched: The pairs of bodies that touch in that group. Without it, every contact edge counts.
        max_lag: A pair gets an edge for each of its lags up to this many frames, or else one for its shortest.
        within_episode: Whether the samples are frames of one episode, in which only per-frame noise can confound.

    Returns:
        The edges among `names`, and the pairs of them that are confounded.
    """
    kept = dict.fromkeys(names)
    known = {node.name for node in graph.nodes}
    for name in kept:
        if name not in known:
            raise _unknown(name, known)

    edges_from = defaultdict(list)
    for edge in _acting_edges(graph, active, touched):
        edges_from[edge.source].append(edge)
    edges = tuple(edge for name in kept for edge in _paths_from(name, edges_from, kept, max_lag))

    confounding_noise = ("frame",) if within_episode else ("frame", "episode")
    confounded: set[tuple[str, str]] = set()
    for node in graph.nodes:
        if node.name not in kept and node.noise in confounding_noise:
            reached = {edge.target for edge in _paths_from(node.name, edges_from, kept, max_lag=0)}
            confounded.update(itertools.combinations([name for name in kept if name in reached], 2))
    return Projection(tuple(kept), edges, tuple(sorted(confounded)))


def node_of(column: str, graph: Graph) -> str:
    """Return the node that a stored quantity belongs to: `crate` for `crate.position.x`, and `hand` for `hand.x`.

    Args:
        column: A variable, a piece of state, or a component of either.
        graph: The result of `graph_of`.
    """
    known = {node.name for node in graph.nodes}
    name, _, _index = column.partition("[")
    for suffixes in (COMPONENT_LETTERS, (*STATE, *JOINT_STATE)):
        owner, _, suffix = name.rpartition(".")
        if name not in known and suffix in suffixes:
            name = owner
    if name not in known:
        raise _unknown(column, known)
    return name


def _unknown(name: str, known: set[str]) -> InputError:
    return InputError(f"the graph has no variable {name!r}; {suggest(name, sorted(known))}")


def _acting_edges(
    graph: Graph, active: Collection[bool] | None, touched: Iterable[tuple[str, str]] | None
) -> list[Edge]:
    acting = [edge for edge in graph.edges if edge.kind == "equation"]
    if active is not None:
        acting = [edge for edge, acts in zip(acting, active, strict=True) if acts]
    touching_pairs = None if touched is None else set(map(frozenset, touched))
    for edge in graph.edges:
        touches = edge.kind == "contact" and (touching_pairs is None or {edge.source, edge.target} in touching_pairs)
        if edge.kind == "physics" or touches:
            acting.append(edge)
    return acting


def _paths_from(source: str, edges_from: Mapping[str, list[Edge]], kept: Collection[str], max_lag: int) -> list[Edge]:
    """Return an edge for each path from `source` that ends at the first kept node it meets, shortest lag first."""
    found: list[Edge] = []
    visited: set[tuple[str, int]] = set()
    reached: set[str] = set()
    frontier = [_Path(edge.lag, _KINDS_BY_RANK.index(edge.kind), edge.target) for edge in edges_from.get(source, ())]
    heapq.heapify(frontier)
    while frontier:
        lag, kind_rank, end = heapq.heappop(frontier)
        # All lags beyond `max_lag` count as one, so that loops through time come to an end.
        visit = (end, min(lag, max_lag + 1))
        if visit in visited:
            continue
        visited.add(visit)
        if end not in kept:
            for edge in edges_from.get(end, ()):
                rank = max(kind_rank, _KINDS_BY_RANK.index(edge.kind))
                heapq.heappush(frontier, _Path(lag + edge.lag, rank, edge.target))
        elif lag <= max_lag or end not in reached:
            reached.add(end)
            found.append(Edge(source, end, lag, _KINDS_BY_RANK[kind_rank]))
    return found
