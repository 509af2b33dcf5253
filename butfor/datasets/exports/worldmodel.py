"""The HDF5 layout of stable-worldmodel: all episodes end to end, with one array for each column."""

from collections.abc import Sequence
from pathlib import Path

import h5py
import numpy as np

from butfor.datasets.exports.source import Array, Block, Source, part_of
from butfor.datasets.storage.chunks import encode
from butfor.model.arms.interventions import Target
from butfor.model.graph.causal_graph import reach
from butfor.model.properties import Role


def write_worldmodel(
    source: Source, folder: Path, resolution: tuple[int, int], camera: str | None = None, action: Sequence[str] = ()
) -> None:
    columns = Columns(source, action)
    count, frames = source.count(), source.scene.frames
    with h5py.File(folder / "episodes.h5", "w", libver=("v110", "v110"), locking=False) as file:
        lengths = file.create_dataset("ep_len", (count,), np.int32)
        offsets = file.create_dataset("ep_offset", (count,), np.int64)
        picture = (*resolution[::-1], 3)
        pixels = file.create_dataset(
            "pixels", (count * frames, *picture), np.uint8, chunks=(1, *picture), compression="gzip", fletcher32=True
        )
        first = 0
        for block in source.blocks():
            episodes = np.arange(first, first + len(block))
            lengths[first : first + len(block)], offsets[first : first + len(block)] = frames, episodes * frames
            for name, values in columns.of(block, episodes).items():
                stored = file.require_dataset(name, (count * frames, *values.shape[2:]), values.dtype)
                stored[first * frames : (first + len(block)) * frames] = values.reshape(-1, *values.shape[2:])
            drawn = (frame for film in block.films(resolution, camera) for piece in film for frame in piece)
            for row, frame in enumerate(drawn, first * frames):
                pixels.id.write_direct_chunk((row, 0, 0, 0), encode(frame, shuffle=False))
            first += len(block)
        for name, names in columns.names.items():
            if names:
                file[name].attrs["columns"] = np.array(names, h5py.string_dtype())


class Columns:
    """What an episode has besides pixels. `names` has the components of `state` and of `action`."""

    def __init__(self, source: Source, action: Sequence[str]) -> None:
        self._source, scene, series = source, source.scene, source.experiment.series
        self._action = source.choose(action, series, "a variable with a value for each frame")
        self._targets = () if action else source.experiment.targets
        self._bodies = [owner for owner in source.moving if owner in scene.body_index]
        self._state = [name for owner in source.moving for name in source.state_of(owner)]
        state = [column for name in self._state for column in source.columns(name)]
        action = [column for name in self._action for column in source.columns(name)]
        for target in self._targets:
            action += [f"do.{target.text}", *source.columns(target.name)[part_of(target)] * self._has_value(target)]
        self.names = {"state": state + [f"{body}.present" for body in self._bodies], "action": action}

    def of(self, block: Block, episodes: Array) -> dict[str, Array]:
        """Arrays [N, T, ...]. What is undefined is zero."""
        present = [np.isfinite(block.frames(f"{body}.position")[..., :1]) for body in self._bodies]
        parts = {
            "state": [*map(block.frames, self._state), *present],
            "action": [*map(block.frames, self._action), *self._interventions(block)],
            **{f"series.{name}": [block.frames(name)] for name in self._source.series},
        }
        found = {name: np.concatenate(each, axis=2, dtype=np.float32) for name, each in parts.items() if each}
        found = {name: np.nan_to_num(values) for name, values in found.items()}
        steps = np.arange(self._source.scene.frames)
        labels = {name: getattr(block, name) for name in ("group_id", "kind", "arm", "repeat")} | {"ep_idx": episodes}
        found |= {name: values[:, None].repeat(len(steps), axis=1) for name, values in labels.items()}
        return found | {"step_idx": np.tile(steps, (len(block), 1))}

    def _interventions(self, block: Block) -> list[Array]:
        """Row t has what first shows in frame t + 1: for each target, whether it is set, and then its value."""
        active, found = block.set_frames(), []
        for place, target in enumerate(self._targets):
            flag = active[..., place, None]
            value = (
                [np.where(flag, block.frames(target.name)[..., part_of(target)], 0)] if self._has_value(target) else []
            )
            both = np.concatenate([flag, *value], axis=2, dtype=np.float32)
            found.append(np.pad(both[:, 1:], [(0, 0), (0, 1), (0, 0)]) if self._shows_at_once(target) else both)
        return found

    def _has_value(self, target: Target) -> bool:
        return self._source.shows(target.name) and target.name not in self._source.scene.outcomes

    def _shows_at_once(self, target: Target) -> bool:
        """State and looks show in the frame in which they are set; forces and masses only in the next."""
        scene = self._source.scene
        if target.name in scene.state:
            return True
        changed = [scene.variables[name] for name in reach([target.name], self._source.experiment.children)]
        return any(each.role == Role.LOOK or each.kind in ("body.present", "body.size") for each in changed)
