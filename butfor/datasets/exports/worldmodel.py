"""The HDF5 layout of stable-worldmodel: all episodes end to end, with one array for each column."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import h5py
import numpy as np

from butfor.arrays import Indices, Singles
from butfor.datasets.exports.batch import RGB_CHANNELS, Images, RolloutBatch, components_of
from butfor.datasets.exports.source import Source
from butfor.datasets.storage.chunks import encode
from butfor.datasets.storage.hdf5_output import new_hdf5
from butfor.datasets.view import Array
from butfor.model.arms.interventions import Target
from butfor.model.graph.causal_graph import reach
from butfor.model.properties import Role

VISIBLE_PARAMETERS = ("body.present", "body.size")
"""The properties that the engine reads and that also show in an image."""


def write_worldmodel(
    source: Source, folder: Path, resolution: tuple[int, int], camera: str | None = None, action: Sequence[str] = ()
) -> None:
    """Write `episodes.h5`, which has a row for each frame of each rollout."""
    columns = EpisodeColumns(source, action)
    episode_count = source.count_valid()
    frames = source.scene.frames
    row_count = episode_count * frames
    width, height = resolution
    image_shape = (height, width, RGB_CHANNELS)

    with new_hdf5(folder / "episodes.h5") as (file, require_written):
        lengths = file.create_dataset("ep_len", (episode_count,), np.int32)
        offsets = file.create_dataset("ep_offset", (episode_count,), np.int64)
        pixels = file.create_dataset(
            "pixels", (row_count, *image_shape), np.uint8, chunks=(1, *image_shape), compression="gzip", fletcher32=True
        )
        start = 0
        for batch in source.batches():
            stop = start + len(batch)
            episodes = np.arange(start, stop)
            lengths[start:stop] = frames
            offsets[start:stop] = episodes * frames
            for name, values in columns.arrays(batch, episodes).items():
                row_shape = values.shape[2:]
                stored = file.require_dataset(name, (row_count, *row_shape), values.dtype)
                stored[start * frames : stop * frames] = values.reshape(-1, *row_shape)
            for row, image in enumerate(_images(batch, resolution, camera), start * frames):
                pixels.id.write_direct_chunk((row, 0, 0, 0), encode(image, shuffle=False))
            start = stop
            require_written()
        for name, components in columns.components.items():
            if components:
                file[name].attrs["columns"] = np.array(components, h5py.string_dtype())


def _images(batch: RolloutBatch, resolution: tuple[int, int], camera: str | None) -> Iterator[Images]:
    for video in batch.videos(resolution, camera):
        for piece in video:
            yield from piece


class EpisodeColumns:
    """What an episode has besides pixels.

    Attributes:
        components: The names of the components of `state` and of `action`.
    """

    def __init__(self, source: Source, action: Sequence[str]) -> None:
        """`action` names the variables that make up the action. Without any, it is the interventions."""
        self._source = source
        self._action_variables = source.choose(action, source.layout.series, "a variable with a value for each frame")
        self._targets = () if action else source.experiment.targets
        self._bodies = [owner for owner in source.moving if owner in source.scene.body_index]
        self._state = [name for owner in source.moving for name in source.state_of(owner)]

        state_components = [column for name in self._state for column in source.columns(name)]
        state_components.extend(f"{body}.present" for body in self._bodies)
        action_components = [column for name in self._action_variables for column in source.columns(name)]
        for target in self._targets:
            action_components.append(f"do.{target.text}")
            if self._has_value(target):
                action_components.extend(source.columns(target.name)[components_of(target)])
        self.components = {"state": state_components, "action": action_components}

    def arrays(self, batch: RolloutBatch, episodes: Indices) -> dict[str, Array]:
        """Return each column [N, T, ...] of the episodes with these numbers. What is undefined is zero."""
        present = [np.isfinite(batch.series(f"{body}.position.x")) for body in self._bodies]
        parts_by_column: dict[str, list[Array]] = {
            "state": [*map(batch.series, self._state), *present],
            "action": [*map(batch.series, self._action_variables), *self._interventions(batch)],
        }
        for name in self._source.series:
            parts_by_column[f"series.{name}"] = [batch.series(name)]

        arrays: dict[str, Array] = {}
        for name, parts in parts_by_column.items():
            if parts:
                arrays[name] = np.nan_to_num(np.concatenate(parts, axis=2, dtype=np.float32))

        frames = self._source.scene.frames
        labels = {
            "group_id": batch.group_id,
            "kind": batch.kind,
            "arm": batch.arm,
            "repeat": batch.repeat,
            "ep_idx": episodes,
        }
        for name, values in labels.items():
            arrays[name] = values[:, None].repeat(frames, axis=1)
        arrays["step_idx"] = np.tile(np.arange(frames), (len(batch), 1))
        return arrays

    def _interventions(self, batch: RolloutBatch) -> list[Singles]:
        """Return for each target [N, T, 1 + components]: whether it is set, and then its value or zeros.

        Row t has what first shows in frame t + 1.
        """
        set_frames = batch.set_frames()
        actions = []
        for number, target in enumerate(self._targets):
            is_set = set_frames[..., number, None]
            parts: list[Array] = [is_set]
            if self._has_value(target):
                values = batch.series(target.name)[..., components_of(target)]
                parts.append(np.where(is_set, values, 0))
            action = np.concatenate(parts, axis=2, dtype=np.float32)
            if self._shows_at_once(target):
                action = np.pad(action[:, 1:], [(0, 0), (0, 1), (0, 0)])
            actions.append(action)
        return actions

    def _has_value(self, target: Target) -> bool:
        return self._source.shows(target.name) and target.name not in self._source.scene.outcomes

    def _shows_at_once(self, target: Target) -> bool:
        """Return whether a target shows in the frame in which it is set, as state and looks do, and forces do not."""
        scene = self._source.scene
        if target.name in scene.state:
            return True
        changed = [scene.variables[name] for name in reach([target.name], self._source.experiment.children)]
        return any(variable.role == Role.LOOK or variable.kind in VISIBLE_PARAMETERS for variable in changed)
