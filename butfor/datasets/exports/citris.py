"""The files that the Voronoi loader of CITRIS, iCITRIS and BISCUIT reads: one long sequence for each split."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from butfor.arrays import Flags, Singles
from butfor.datasets.exports.batch import RGB_CHANNELS, Images, RolloutBatch, components_of
from butfor.datasets.exports.files import StreamedArray, write_json, write_npz
from butfor.datasets.exports.graphs import adjacency, write_graph
from butfor.datasets.exports.source import Source
from butfor.datasets.splits import Split, split
from butfor.errors import InputError
from butfor.model.graph.causal_graph import graph_of
from butfor.model.projection import node_of, project

SHARES = {"train": 0.8, "val": 0.1, "test": 0.1}


def write_citris(source: Source, folder: Path, resolution: tuple[int, int], camera: str | None = None) -> None:
    """Write `train.npz`, `val.npz`, `test.npz`, `settings.json` and `graph.json`."""
    latents = CausalVariables(source)
    for name, side in zip(SHARES, split(*SHARES.values()), strict=True):
        _write_side(source, folder / f"{name}.npz", side, latents, resolution, camera)

    whole_graph = graph_of(source.scene)
    nodes = [node_of(column, whole_graph) for column in latents.columns]
    graph = project(whole_graph, nodes)
    edges = adjacency(graph, nodes, max_lag=1).astype(int)
    settings = {
        "graph_idx": 0,
        "causal_graph": edges[:, :, 0].tolist(),
        "temporal_causal_graph": edges[:, :, 1].tolist(),
    }
    write_json(folder / "settings.json", settings)

    columns_by_node: dict[str, list[str]] = {node: [] for node in graph.names}
    for node, column in zip(nodes, latents.columns, strict=True):
        columns_by_node[node].append(column)
    write_graph(folder, graph, columns_by_node)


class CausalVariables:
    """CITRIS's latents: each component that any arm sets.

    Attributes:
        columns: Their names.
    """

    def __init__(self, source: Source) -> None:
        scene = source.scene
        targets = source.experiment.targets
        if not targets:
            raise InputError(f"no arm of {source.dataset.folder} sets anything, and the targets are CITRIS's variables")
        known = [name for name in (*scene.state, *scene.variables) if name not in scene.outcomes]
        self._names = source.choose((target.name for target in targets), known, "something that a frame can show")

        components = [column for name in self._names for column in source.columns(name)]
        target_sets = np.zeros((len(targets), len(components)), bool)
        for row, target in enumerate(targets):
            target_sets[row] = np.isin(components, source.columns(target.name)[components_of(target)])
        self._is_latent = target_sets.any(axis=0)
        self._target_sets = target_sets[:, self._is_latent]
        self.columns: list[str] = np.array(components)[self._is_latent].tolist()

    def values(self, batch: RolloutBatch) -> Singles:
        """Return the latents, [N, T, columns]."""
        components = np.concatenate([batch.series(name) for name in self._names], axis=2)
        return components[..., self._is_latent]

    def targets(self, batch: RolloutBatch) -> Flags:
        """Return [N, T, columns], where row t says what is set on the way to row t + 1.

        After the last frame comes another rollout, so there everything is.
        """
        set_in_next_frame = batch.set_frames()[:, 1:] @ self._target_sets
        return np.pad(set_in_next_frame, [(0, 0), (0, 1), (0, 0)], constant_values=True)


def _write_side(
    source: Source, path: Path, side: Split, latents: CausalVariables, resolution: tuple[int, int], camera: str | None
) -> None:
    """Write one split's file. Each array goes through the rollouts again, since a zip file takes one at a time."""
    frames = source.scene.frames
    rows = source.count_valid(side) * frames
    width, height = resolution
    variables = len(latents.columns)

    def images() -> Iterator[Images]:
        for batch in source.batches(side):
            for video in batch.videos(resolution, camera):
                yield from video

    group_ids = (batch.group_id.repeat(frames) for batch in source.batches(side))
    frame_numbers = (np.tile(np.arange(frames), len(batch)) for batch in source.batches(side))
    write_npz(
        path,
        {
            "images": StreamedArray((rows, height, width, RGB_CHANNELS), np.uint8, images()),
            "latents": StreamedArray((rows, variables), np.float32, map(latents.values, source.batches(side))),
            "targets": StreamedArray((rows, variables), np.float32, map(latents.targets, source.batches(side))),
            "keys": [f"c{number}" for number in range(variables)],
            "names": latents.columns,
            "group_id": StreamedArray((rows,), np.int64, group_ids),
            "frame": StreamedArray((rows,), np.int32, frame_numbers),
        },
    )
