"""Turns groups into compressed pixels, a clip at a time: a few frames of one rollout, which are one row of chunks.

Twins share their past, so equal clips are drawn and compressed once, and so are the equal frames of unequal clips.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from butfor.datasets.pixels.on_demand import renderer_for
from butfor.datasets.pixels.paths import pixel_path
from butfor.datasets.pixels.renderer_inputs import Arrays, Looks, Rows, calibration, draw_rows
from butfor.datasets.storage.chunks import Chunks, encode
from butfor.model.experiment import KINDS, Experiment
from butfor.model.recipe import Recipe
from butfor.render import DEPTH_SCALE

CLIP_FRAMES, CLIP_PIXELS = 16, 2**22
STRIPE_ROWS, STRIPE_BYTES = 16, 2**14
"""Deflate looks back 32 kB, so a chunk holds a stripe of each frame that is narrow enough to find the one before."""

DRAWN_BYTES = 2**26
"""About the most pixels that one worker holds uncompressed."""

Place = tuple[str, tuple[int, ...]]
"""A kind of rollout, and the index of a clip's first frame: group in the shard, arm, repeat and time."""


@dataclass(frozen=True)
class Clips:
    """Unequal clips of one moment and camera. `rows` is [clips, frames + 1, width], and each clip has its places."""

    camera: str
    rows: Rows
    places: list[list[Place]]


@dataclass(frozen=True)
class Film:
    """The pixels of one shard, of `groups` groups. Its methods take the experiment, so that it is cheap to send."""

    recipe: Recipe
    groups: int

    @cached_property
    def size(self) -> tuple[int, int]:
        assert self.recipe.resolution
        return self.recipe.resolution

    def clip_frames(self, frames: int) -> int:
        most = min(CLIP_FRAMES, max(CLIP_PIXELS // (self.size[0] * self.size[1]), 1))
        return -(-frames // -(-frames // most))

    def clip_bytes(self, frames: int) -> int:
        return self.clip_frames(frames) * self.recipe.frame_bytes

    def calibration(self, experiment: Experiment, arrays: Mapping[str, NDArray[Any]]) -> Arrays:
        """Each camera's matrices for these groups, by path."""
        found = {}
        for camera in experiment.scene.cameras:
            looks = Looks(experiment, camera)
            for kind in KINDS:
                rows = looks.rows({name: arrays[f"{kind}/{name}"] for name in looks.names}.__getitem__)
                for name, matrices in calibration(rows[..., :-1, :], *self.size).items():
                    found[pixel_path(kind, name, camera, experiment.scene.cameras)] = matrices
        return found

    def cut(self, looks: Looks, group: Mapping[str, NDArray[Any]], index: int) -> Iterator[Clips]:
        """The clips of the shard's group `index`, in lots that fit in memory."""
        rollouts: list[tuple[str, tuple[int, ...], Rows]] = []
        for kind in KINDS:
            rows = looks.rows({name: group[f"{kind}/{name}"] for name in looks.names}.__getitem__)
            rollouts += [(kind, (index, *place), rows[place]) for place in np.ndindex(rows.shape[:-2])]
        frames = len(rollouts[0][2]) - 1
        length, lot = self.clip_frames(frames), max(DRAWN_BYTES // self.clip_bytes(frames), 1)
        for start in range(0, frames, length):
            # Only flow depends on the row after a clip. The last clip is filled up by repeating a row.
            last = min(start + length, frames) - ("flow" not in self.recipe.render)
            times = np.minimum(np.arange(start, start + length + 1), last)
            distinct: dict[bytes, tuple[Rows, list[Place]]] = {}
            for kind, place, rows in rollouts:
                clip = rows[times]
                distinct.setdefault(clip.tobytes(), (clip, []))[1].append((kind, (*place, start)))
            clips, places = zip(*distinct.values(), strict=True)
            for first in range(0, len(clips), lot):
                yield Clips(looks.camera, np.stack(clips[first : first + lot]), list(places[first : first + lot]))

    def draw(self, experiment: Experiment, clips: Clips) -> dict[str, Chunks]:
        """The chunks of these clips by path, with every kind of rollout even if it has none."""
        scene, channels = experiment.scene, self.recipe.render
        now, then = (rows.reshape(-1, rows.shape[-1]) for rows in (clips.rows[:, :-1], clips.rows[:, 1:]))
        distinct, numbers = _distinct(np.hstack([now, then]) if "flow" in channels else now)
        images = draw_rows(renderer_for(scene.world, *self.size), now[distinct], then[distinct], channels)
        numbers, leading = numbers.reshape(len(clips.rows), -1), (self.groups, len(experiment.arms), experiment.repeats)
        found = {}
        for channel, image in images.items():
            height, pixel = image.shape[1], image.shape[2:]
            rows = min(height, STRIPE_ROWS, max(STRIPE_BYTES // image[0, 0].nbytes, 1))
            if height % rows:
                image = np.pad(image, [(0, 0), (0, -height % rows), *[(0, 0)] * len(pixel)])
            pieces: dict[str, list[tuple[tuple[int, ...], bytes]]] = {kind: [] for kind in KINDS}
            for frames, places in zip(numbers, clips.places, strict=True):
                for top in range(0, height, rows):
                    piece, corner = encode(image[frames, top : top + rows], shuffle=False), (top, *[0] * len(pixel))
                    for kind, place in places:
                        pieces[kind].append((place + corner, piece))
            for axes, kind in enumerate(KINDS, 1):
                found[pixel_path(kind, channel, clips.camera, scene.cameras)] = Chunks(
                    (*leading[:axes], scene.frames, height, *pixel),
                    image.dtype,
                    (*[1] * axes, numbers.shape[1], rows, *pixel),
                    pieces[kind],
                    shuffle=False,
                    scale=DEPTH_SCALE if channel == "depth" else None,
                )
        return found


def _distinct(rows: Rows) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Where each unequal row first stands, in order, and for every row its number among those."""
    seen: dict[bytes, int] = {}
    numbers = np.array([seen.setdefault(row.tobytes(), len(seen)) for row in rows])
    return np.unique(numbers, return_index=True)[1], numbers
