"""Time series and their lagged graph, as the arguments of Tigramite's `DataFrame`."""

from collections.abc import Sequence
from dataclasses import replace
from operator import attrgetter
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray

from butfor.arrays import Flags, Indices, Singles
from butfor.datasets.exports.batch import RolloutBatch
from butfor.datasets.exports.files import StreamedArray, write_npz
from butfor.datasets.exports.graphs import adjacency, write_graph
from butfor.datasets.exports.source import LABEL_BATCH_ROLLOUTS, Source
from butfor.errors import InputError, require_whole
from butfor.model.expressions.programs import Rate
from butfor.model.graph.causal_graph import Edge
from butfor.model.projection import Projection, node_of, project
from butfor.model.properties import Role

MISSING = -(2.0**100)
"""Tigramite refuses NaN, and this is exact in float32."""


def write_tigramite(source: Source, folder: Path, variables: Sequence[str] = (), max_lag: int = 1) -> None:
    """Write `series.npz` and `graph.json`."""
    require_whole(1, max_lag=max_lag)
    nodes = _choose_nodes(source, variables)
    series = VaryingSeries(source, nodes)
    if not series.columns:
        raise InputError(f"nothing that is exported varies in {source.dataset.folder}; name more with --variable")
    # A node that never varies is projected with the rest and then removed, since nothing passes through it.
    graph = _subgraph(project(source.dataset.graph, nodes, max_lag=max_lag), series.nodes)
    effects = _direct_effects(source, nodes)

    rollouts = source.count_valid()
    shape = (rollouts, source.scene.frames, len(series.columns))
    masks = (_intervention_mask(batch, effects, series.column_nodes) for batch in source.batches())
    arrays: dict[str, StreamedArray | ArrayLike] = {
        "data": StreamedArray(shape, np.float32, map(series.values, source.batches())),
        "mask": StreamedArray(shape, bool, masks),
        "missing_flag": MISSING,
        "var_names": series.nodes,
        "columns": series.columns,
        "column_var": [series.nodes.index(node) for node in series.column_nodes],
        "graph": _link_marks(graph, max_lag),
        "confounded": _confounded_matrix(graph),
    }
    for label in ("group_id", "kind", "arm", "repeat"):
        batches = source.batches(rollouts=LABEL_BATCH_ROLLOUTS)
        arrays[label] = StreamedArray((rollouts,), np.int64, map(attrgetter(label), batches))
    write_npz(folder / "series.npz", arrays)
    write_graph(folder, graph, series.columns_by_node)


class VaryingSeries:
    """Those components of some nodes that vary in the dataset, which it takes one pass to find.

    Attributes:
        columns: The components' names.
        column_nodes: The node of each.
        columns_by_node: The same, by node.
        nodes: The nodes that have any.
    """

    def __init__(self, source: Source, nodes: list[str]) -> None:
        self._quantities: list[str] = []
        all_columns: list[str] = []
        all_nodes: list[str] = []
        for node in nodes:
            for quantity in source.state_of(node) or [node]:
                columns = source.columns(quantity)
                self._quantities.append(quantity)
                all_columns.extend(columns)
                all_nodes.extend([node] * len(columns))

        self._varying = self._find_varying(source, len(all_columns))
        self.columns = [all_columns[index] for index in self._varying]
        self.column_nodes = [all_nodes[index] for index in self._varying]
        self.columns_by_node: dict[str, list[str]] = {}
        for node, column in zip(self.column_nodes, self.columns, strict=True):
            self.columns_by_node.setdefault(node, []).append(column)
        self.nodes = list(self.columns_by_node)

    def values(self, batch: RolloutBatch) -> Singles:
        """Return [N, T, columns], with `MISSING` for what is not finite."""
        return np.nan_to_num(self._all_components(batch)[..., self._varying], nan=MISSING)

    def _all_components(self, batch: RolloutBatch) -> Singles:
        values = np.concatenate([batch.series(quantity) for quantity in self._quantities], axis=2)
        return np.where(np.isfinite(values), values, np.nan)

    def _find_varying(self, source: Source, components: int) -> Indices:
        lowest = np.full(components, np.nan)
        highest = np.full(components, np.nan)
        if components:
            for batch in source.batches():
                values = self._all_components(batch)
                lowest = np.fmin(lowest, np.fmin.reduce(values, axis=(0, 1)))
                highest = np.fmax(highest, np.fmax.reduce(values, axis=(0, 1)))
        return np.flatnonzero(lowest < highest)


def _choose_nodes(source: Source, asked: Sequence[str]) -> list[str]:
    scene = source.scene
    known = []
    for name in source.layout.series:
        # Such a force is stored as its mean up to the next frame, and so fits no frame's node.
        changes_within_frame = scene.variables[name].role == Role.LOAD and scene.rates[name] == Rate.STEP
        if not changes_within_frame:
            known.append(name)
    description = (
        "a body, a joint or a variable with one value for each frame (a force that changes within a frame has none)"
    )
    return source.choose(asked, [*known, *source.state_owners], description) or source.changing


def _subgraph(graph: Projection, nodes: list[str]) -> Projection:
    kept = set(nodes)
    return replace(
        graph,
        names=tuple(nodes),
        edges=tuple(edge for edge in graph.edges if edge.source in kept and edge.target in kept),
        confounded=tuple(pair for pair in graph.confounded if kept.issuperset(pair)),
    )


def _link_marks(graph: Projection, max_lag: int) -> NDArray[np.str_]:
    """Return the graph as PCMCI does, [source, target, lag]. An edge without a lag is marked from both ends."""
    edges = adjacency(graph, graph.names, max_lag)
    marks = np.where(edges, "-->", "")
    instantaneous = edges[:, :, 0]
    marks[instantaneous.T, 0] = "<--"
    return marks


def _confounded_matrix(graph: Projection) -> Flags:
    matrix = np.zeros((len(graph.names), len(graph.names)), bool)
    for first, second in graph.confounded:
        matrix[graph.names.index(first), graph.names.index(second)] = True
    return matrix | matrix.T


def _direct_effects(source: Source, nodes: list[str]) -> list[list[Edge]]:
    """Return for each target the edges to the nodes whose mechanisms it changes.

    That is the target's own node or, if that is not exported, those that it acts on.
    """
    graph = source.dataset.graph
    effects = []
    for target in source.experiment.targets:
        node = node_of(target.name, graph)
        if node in nodes:
            effects.append([Edge(node, node)])
        else:
            edges = project(graph, [*nodes, node]).edges
            effects.append([edge for edge in edges if edge.source == node])
    return effects


def _intervention_mask(batch: RolloutBatch, effects: list[list[Edge]], column_nodes: Sequence[str]) -> Flags:
    """Return [N, T, columns], true where an intervention changes the mechanism of a column's node."""
    is_set = batch.set_frames()
    frames = is_set.shape[1]
    mask = np.zeros((len(batch), frames, len(column_nodes)), bool)
    for target, edges in enumerate(effects):
        for edge in edges:
            columns = np.equal(column_nodes, edge.target)
            frames_with_effect = max(frames - edge.lag, 0)
            mask[:, edge.lag :, columns] |= is_set[:, :frames_with_effect, target, None]
    return mask
