"""The files that the Voronoi loader of CITRIS, iCITRIS and BISCUIT reads."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from butfor.arrays import Flags, Indices, Singles
from butfor.datasets.exports.batch import RGB_CHANNELS, Images, RolloutBatch, components_of
from butfor.datasets.exports.files import StreamedArray, write_json, write_npz
from butfor.datasets.exports.graphs import adjacency, write_graph
from butfor.datasets.exports.mixed_frames import FrameMixer, Values
from butfor.datasets.exports.source import Source
from butfor.datasets.splits import Split, split
from butfor.errors import InputError
from butfor.model.projection import node_of, project

SHARES = {"train": 0.8, "val": 0.1, "test": 0.1}
EVALUATED = ("val", "test")

MOST_MIXED_FRAMES = 5000
"""The most samples in a file of independent frames, or of triplets."""

SEED = 0


def write_citris(source: Source, folder: Path, resolution: tuple[int, int], camera: str | None = None) -> list[str]:
    """Write each split's sequence, the files for evaluation, `settings.json` and `graph.json`.

    Returns:
        A note if the files for evaluation cannot be drawn for this scene.
    """
    latents = CausalVariables(source)
    mixer = FrameMixer(source, latents.names, resolution, camera)
    sides = dict(zip(SHARES, split(*SHARES.values()), strict=True))
    rows = {name: source.count_valid(side) * source.scene.frames for name, side in sides.items()}
    obstacle = mixer.obstacle() if all(rows.values()) else "a split has no group; generate more"
    for name, side in sides.items():
        _write_sequence(source, folder / f"{name}.npz", side, rows[name], latents, resolution, camera)
        if name in EVALUATED and not obstacle:
            sample = _FrameSample(mixer, latents, side, rows[name], resolution)
            sample.write_independent(folder / f"{name}_indep.npz")
            sample.write_triplets(folder / f"{name}_triplets.npz")
    _write_graphs(source, folder, latents)
    if obstacle:
        return [f"CITRIS and BISCUIT cannot train on this, as it lacks their _indep and _triplets files: {obstacle}"]
    return []


def _write_graphs(source: Source, folder: Path, latents: "CausalVariables") -> None:
    whole_graph = source.dataset.graph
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
        keys: The names that the loader knows them by.
        names: The variables and pieces of state that they are components of.
    """

    def __init__(self, source: Source) -> None:
        scene = source.scene
        targets = source.experiment.targets
        if not targets:
            raise InputError(f"no arm of {source.dataset.folder} sets anything, and the targets are CITRIS's variables")
        known = [name for name in (*scene.state, *scene.variables) if name not in scene.outcomes]
        self.names = source.choose((target.name for target in targets), known, "something that a frame can show")

        components = [column for name in self.names for column in source.columns(name)]
        target_sets = np.zeros((len(targets), len(components)), bool)
        for row, target in enumerate(targets):
            target_sets[row] = np.isin(components, source.columns(target.name)[components_of(target)])
        self._is_latent = target_sets.any(axis=0)
        self._target_sets = target_sets[:, self._is_latent]
        self.columns: list[str] = np.array(components)[self._is_latent].tolist()
        self.keys = [f"c{number}" for number in range(len(self.columns))]

    def values(self, batch: RolloutBatch) -> Singles:
        """Return the latents, [N, T, columns]."""
        return self.among({name: batch.series(name) for name in self.names})

    def among(self, values: Values) -> Singles:
        """Return the latents [..., columns] from the values of `names`."""
        return self._components(values)[..., self._is_latent]

    def replaced(self, values: Values, latents: Singles) -> Values:
        """Return the values of N frames with other `latents` [N, columns]."""
        components = self._components(values)
        components[:, self._is_latent] = latents
        ends = np.cumsum([values[name].shape[1] for name in self.names])
        return {**values, **dict(zip(self.names, np.split(components, ends[:-1], axis=1), strict=True))}

    def targets(self, batch: RolloutBatch) -> Flags:
        """Return [N, T, columns], where row t says what is set on the way to row t + 1.

        After the last frame comes another rollout, so there everything is.
        """
        set_in_next_frame = batch.set_frames()[:, 1:] @ self._target_sets
        return np.pad(set_in_next_frame, [(0, 0), (0, 1), (0, 0)], constant_values=True)

    def actions(self, batch: RolloutBatch) -> Flags:
        """Return [N, T, columns], where row t says what was set on the way to it."""
        return np.roll(self.targets(batch), 1, axis=1)

    def _components(self, values: Values) -> Singles:
        return np.concatenate([values[name] for name in self.names], axis=-1)


class _FrameSample:
    """N of a side's `rows` frames, at random, from which the files for evaluation are mixed."""

    def __init__(
        self, mixer: FrameMixer, latents: CausalVariables, side: Split, rows: int, resolution: tuple[int, int]
    ) -> None:
        self._mixer = mixer
        self._latents = latents
        self._random = np.random.default_rng(SEED)
        self._count = min(rows, MOST_MIXED_FRAMES)
        width, height = resolution
        self._image_shape = (height, width, RGB_CHANNELS)
        self._values = mixer.stored_values(side, np.sort(self._random.choice(rows, self._count, replace=False)))
        self._stored = latents.among(self._values)

    def write_independent(self, path: Path) -> None:
        """Write frames in which each latent is shuffled by itself, which keeps its distribution and no dependence."""
        shuffled = self._random.permuted(self._stored, axis=0)
        frames = self._frames(self._random.permutation(self._count), shuffled)
        images = StreamedArray((self._count, *self._image_shape), np.uint8, self._mixer.draw(frames))
        self._write(path, images, shuffled, targets=np.ones(shuffled.shape, bool))

    def write_triplets(self, path: Path) -> None:
        """Write two stored frames, and a third that takes the latents marked as targets from the second."""
        first = self._random.permutation(self._count)
        second = np.roll(first, 1)
        from_second = self._proper_subsets()
        mixed = np.where(from_second, self._stored[second], self._stored[first])
        members = [(first, self._stored[first]), (second, self._stored[second]), (first, mixed)]
        pieces = zip(*(self._mixer.draw(self._frames(rows, latents)) for rows, latents in members), strict=True)
        shape = (self._count, len(members), *self._image_shape)
        images = StreamedArray(shape, np.uint8, (np.stack(piece, axis=1) for piece in pieces))
        self._write(path, images, np.stack([latents for _, latents in members], axis=1), from_second)

    def _proper_subsets(self) -> Flags:
        """Return [N, columns] at random, with some of both values in each row if there are two columns or more."""
        chosen = self._random.random(self._stored.shape) < 0.5
        if chosen.shape[1] > 1:
            while (uniform := (chosen == chosen[:, :1]).all(axis=1)).any():
                chosen[uniform] = self._random.random(chosen[uniform].shape) < 0.5
        return chosen

    def _frames(self, rows: Indices, latents: Singles) -> Values:
        """Return these frames of the sample, with other latents."""
        return self._latents.replaced({name: values[rows] for name, values in self._values.items()}, latents)

    def _write(self, path: Path, images: StreamedArray, latents: Singles, targets: Flags) -> None:
        write_npz(
            path,
            {
                "images": images,
                "latents": latents,
                "targets": targets.astype(np.float32),
                "keys": self._latents.keys,
                "names": self._latents.columns,
            },
        )


def _write_sequence(
    source: Source,
    path: Path,
    side: Split,
    rows: int,
    latents: CausalVariables,
    resolution: tuple[int, int],
    camera: str | None,
) -> None:
    """Write one split's frames. Each array goes through the rollouts again, since a zip file takes one at a time."""
    frames = source.scene.frames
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
            "actions": StreamedArray((rows, variables), np.float32, map(latents.actions, source.batches(side))),
            "keys": latents.keys,
            "names": latents.columns,
            "group_id": StreamedArray((rows,), np.int64, group_ids),
            "frame": StreamedArray((rows,), np.int32, frame_numbers),
        },
    )
