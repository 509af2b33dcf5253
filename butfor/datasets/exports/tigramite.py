"""Time series and their lagged graph, as the arguments of Tigramite's `DataFrame`."""

from collections.abc import Sequence
from dataclasses import replace
from operator import attrgetter
from pathlib import Path

import numpy as np

from butfor.arrays import Flags
from butfor.datasets.exports.files import Stream, write_npz
from butfor.datasets.exports.graphs import adjacency, write_graph
from butfor.datasets.exports.source import Array, Block, Source
from butfor.errors import InputError, require_whole
from butfor.model.expressions.programs import Rate
from butfor.model.graph.causal_graph import Edge, graph_of
from butfor.model.projection import node_of, project
from butfor.model.properties import Role

MISSING = -(2.0**100)
"""Tigramite refuses NaN, and this is exact in float32."""


def write_tigramite(source: Source, folder: Path, variables: Sequence[str] = (), max_lag: int = 1) -> None:
    require_whole(1, max_lag=max_lag)
    nodes = _nodes(source, variables)
    parts = {node: source.state_of(node) or [node] for node in nodes}
    named = [(node, column) for node in nodes for part in parts[node] for column in source.columns(part)]

    def read(block: Block) -> Array:
        values = np.concatenate([block.frames(part) for node in nodes for part in parts[node]], axis=2)
        return np.where(np.isfinite(values), values, np.nan)

    low = high = np.full(len(named), np.nan)
    for values in map(read, source.blocks()) if nodes else ():
        low, high = np.fmin(low, np.fmin.reduce(values, (0, 1))), np.fmax(high, np.fmax.reduce(values, (0, 1)))
    varying = np.flatnonzero(low < high)
    if not len(varying):
        raise InputError(f"nothing that is exported varies in {source.dataset.folder}; name more with --variable")
    owners, columns = zip(*(named[place] for place in varying), strict=True)
    kept = list(dict.fromkeys(owners))
    # A node that never varies is projected with the rest and then removed, since nothing passes through it.
    graph = project(graph_of(source.scene), nodes, max_lag=max_lag)
    graph = replace(
        graph,
        names=tuple(kept),
        edges=tuple(edge for edge in graph.edges if {edge.source, edge.target} <= set(kept)),
        confounded=tuple(pair for pair in graph.confounded if set(pair) <= set(kept)),
    )
    arrows = adjacency(graph, kept, max_lag)
    links = np.where(arrows, "-->", "")
    links[arrows[:, :, 0].T, 0] = "<--"
    shape, reached = (source.count(), source.scene.frames, len(columns)), _reached(source, nodes)
    data = (np.nan_to_num(read(block)[..., varying], nan=MISSING) for block in source.blocks())
    arrays = {
        "data": Stream(shape, np.float32, data),
        "mask": Stream(shape, bool, (_mask(block, reached, owners) for block in source.blocks())),
        "missing_flag": MISSING,
        "var_names": kept,
        "columns": columns,
        "column_var": [kept.index(owner) for owner in owners],
        "graph": links,
        "confounded": [[(a, b) in graph.confounded or (b, a) in graph.confounded for b in kept] for a in kept],
    }
    for name in ("group_id", "kind", "arm", "repeat"):
        arrays[name] = Stream(shape[:1], np.int64, map(attrgetter(name), source.blocks(rows=2**16)))
    write_npz(folder / "series.npz", arrays)  # type: ignore[arg-type]
    write_graph(folder, graph, {node: [c for o, c in zip(owners, columns, strict=True) if o == node] for node in kept})


def _nodes(source: Source, chosen: Sequence[str]) -> list[str]:
    """A force that changes within a frame is stored as its mean up to the next one, and so fits no frame's node."""
    scene = source.scene
    loads = {name for name in source.experiment.series if scene.variables[name].role == Role.LOAD}
    series = [name for name in source.experiment.series if name not in loads or scene.rates[name] != Rate.STEP]
    known = [*series, *(field.owner for field in scene.state.values())]
    what = "a body, a joint or a variable with one value for each frame (a force that changes within a frame has none)"
    return source.choose(chosen, list(dict.fromkeys(known)), what) or source.changing


def _reached(source: Source, nodes: list[str]) -> list[list[Edge]]:
    """For each target, the nodes whose mechanism it changes: itself, or if it is left out, those that it acts on."""
    graph, found = graph_of(source.scene), []
    for target in source.experiment.targets:
        node = node_of(target.name, graph)
        edges = (Edge(node, node),) if node in nodes else project(graph, [*nodes, node]).edges
        found.append([edge for edge in edges if edge.source == node])
    return found


def _mask(block: Block, reached: list[list[Edge]], owners: Sequence[str]) -> Flags:
    active = block.set_frames()
    frames = active.shape[1]
    mask = np.zeros((len(block), frames, len(owners)), bool)
    for place, edges in enumerate(reached):
        for edge in edges:
            mask[:, edge.lag :, np.equal(owners, edge.target)] |= active[:, : max(frames - edge.lag, 0), place, None]
    return mask
