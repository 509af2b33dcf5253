"""The files that the Voronoi loader of CITRIS, iCITRIS and BISCUIT reads: one long sequence for each split."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import numpy as np

from butfor.datasets.exports.files import Stream, write_json, write_npz
from butfor.datasets.exports.graphs import adjacency, write_graph
from butfor.datasets.exports.source import Array, Block, Source, part_of
from butfor.datasets.splits import Split, split
from butfor.errors import InputError
from butfor.model.graph.causal_graph import graph_of
from butfor.model.projection import node_of, project

SHARES = {"train": 0.8, "val": 0.1, "test": 0.1}


def write_citris(source: Source, folder: Path, resolution: tuple[int, int], camera: str | None = None) -> None:
    latents = Latents(source)
    for name, side in zip(SHARES, split(*SHARES.values()), strict=True):
        _write_side(source, folder / f"{name}.npz", side, latents, resolution, camera)
    whole = graph_of(source.scene)
    nodes = [node_of(column, whole) for column in latents.columns]
    graph = project(whole, nodes)
    now, lagged = np.moveaxis(adjacency(graph, nodes, 1), 2, 0).astype(int).tolist()
    write_json(folder / "settings.json", {"graph_idx": 0, "causal_graph": now, "temporal_causal_graph": lagged})
    write_graph(folder, graph, {n: [c for c in latents.columns if node_of(c, whole) == n] for n in graph.names})


class Latents:
    """The causal variables: each component that any arm sets."""

    def __init__(self, source: Source) -> None:
        targets = source.experiment.targets
        if not targets:
            raise InputError(f"no arm of {source.dataset.folder} sets anything, and the targets are CITRIS's variables")
        known = [name for name in (*source.scene.state, *source.scene.variables) if name not in source.scene.outcomes]
        self._names = source.choose((target.name for target in targets), known, "something that a frame can show")
        every = [column for name in self._names for column in source.columns(name)]
        sets = np.array([np.isin(every, source.columns(target.name)[part_of(target)]) for target in targets])
        self._used = sets.any(axis=0)
        self._sets = sets[:, self._used]
        self.columns: list[str] = np.array(every)[self._used].tolist()

    def values(self, block: Block) -> Array:
        return np.concatenate([block.frames(name) for name in self._names], axis=2)[..., self._used]

    def targets(self, block: Block) -> Array:
        """Row t says what is set on the way to row t + 1. At the cut to another rollout, that is everything."""
        return np.pad(block.set_frames()[:, 1:] @ self._sets, [(0, 0), (0, 1), (0, 0)], constant_values=True)


def _write_side(
    source: Source, path: Path, side: Split, latents: Latents, resolution: tuple[int, int], camera: str | None
) -> None:
    frames, width = source.scene.frames, len(latents.columns)
    rows = source.count(side) * frames

    def blocks() -> Iterator[Block]:
        return source.blocks(side)

    images = chain.from_iterable(film for block in blocks() for film in block.films(resolution, camera))
    write_npz(
        path,
        {
            "images": Stream((rows, *resolution[::-1], 3), np.uint8, images),
            "latents": Stream((rows, width), np.float32, map(latents.values, blocks())),
            "targets": Stream((rows, width), np.float32, map(latents.targets, blocks())),
            "keys": [f"c{place}" for place in range(width)],
            "names": latents.columns,
            "group_id": Stream((rows,), np.int64, (block.group_id.repeat(frames) for block in blocks())),
            "frame": Stream((rows,), np.int32, (np.tile(np.arange(frames), len(block)) for block in blocks())),
        },
    )
