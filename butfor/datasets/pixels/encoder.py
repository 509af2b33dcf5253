"""Turns groups into compressed pixels, a *clip* at a time: a few frames of one rollout, which are one row of chunks.

Twins share their past, so equal clips are drawn and compressed once, and so are the equal frames of unequal clips.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from butfor.arrays import Arrays, ceil_div
from butfor.datasets.pixels.on_demand import renderer_for
from butfor.datasets.pixels.paths import pixel_path
from butfor.datasets.pixels.renderer_inputs import InputRows, RendererInputs, calibration, draw_rows
from butfor.datasets.storage.chunks import Chunks, encode
from butfor.datasets.view.layout import LEADING_AXES
from butfor.model.experiment import KINDS, Experiment
from butfor.model.recipe import Recipe
from butfor.render import DEPTH_SCALE

MOST_CLIP_FRAMES = 16
MOST_CLIP_PIXELS = 2**22

# Deflate looks back 32 kB, so a chunk holds a stripe of each frame that is narrow enough to find the one before.
MOST_STRIPE_ROWS = 16
MOST_STRIPE_BYTES = 2**14

DRAWN_BYTES = 2**26
"""About the most pixels that one worker holds uncompressed."""


class ClipPlace(NamedTuple):
    """Where a clip belongs in a shard."""

    kind: str
    corner: tuple[int, ...]
    """The index of its first frame: the group in the shard, any arm and repeat, and the time."""


@dataclass(frozen=True)
class ClipBatch:
    """Unequal clips of one moment and camera.

    Attributes:
        rows: The renderer's inputs [clips, frames + 1, width]. The extra frame is for flow.
        places: For each clip, all the places that show it.
    """

    camera: str
    rows: InputRows
    places: list[list[ClipPlace]]


@dataclass(frozen=True)
class PixelEncoder:
    """Makes the pixels of a shard of `groups` groups. Its methods take the experiment, so it is cheap to send."""

    recipe: Recipe
    groups: int

    @cached_property
    def size(self) -> tuple[int, int]:
        """The width and the height."""
        assert self.recipe.resolution
        return self.recipe.resolution

    def clip_frames(self, frames: int) -> int:
        """Return the length of the clips of a rollout with this many frames: as few as fit, of equal length."""
        width, height = self.size
        longest = min(MOST_CLIP_FRAMES, max(MOST_CLIP_PIXELS // (width * height), 1))
        clips = ceil_div(frames, longest)
        return ceil_div(frames, clips)

    def clip_bytes(self, frames: int) -> int:
        """Return the uncompressed size of one clip of a rollout with this many frames."""
        return self.clip_frames(frames) * self.recipe.frame_bytes

    def calibration(self, experiment: Experiment, arrays: Mapping[str, NDArray[Any]]) -> Arrays:
        """Return each camera's matrices for the groups in `arrays`, by path."""
        cameras = experiment.scene.cameras
        found = {}
        for camera in cameras:
            inputs = RendererInputs(experiment, camera)
            for kind in KINDS:
                rows = _rows_of_kind(inputs, arrays, kind)[..., :-1, :]
                for name, matrices in calibration(rows, *self.size).items():
                    found[pixel_path(kind, name, camera, cameras)] = matrices
        return found

    def cut(self, inputs: RendererInputs, group: Mapping[str, NDArray[Any]], index: int) -> Iterator[ClipBatch]:
        """Yield the clips of the shard's group `index`, whose arrays are `group`, in batches that fit in memory."""
        rows_by_kind = {kind: _rows_of_kind(inputs, group, kind) for kind in KINDS}
        frames = len(rows_by_kind["observational"]) - 1
        length = self.clip_frames(frames)
        batch_size = max(DRAWN_BYTES // self.clip_bytes(frames), 1)
        for start in range(0, frames, length):
            times = self._clip_times(start, length, frames)
            clips = []
            places: dict[bytes, list[ClipPlace]] = {}
            for kind, rows in rows_by_kind.items():
                for rollout in np.ndindex(rows.shape[:-2]):
                    clip = rows[rollout][times]
                    same_clips = places.setdefault(clip.tobytes(), [])
                    if not same_clips:
                        clips.append(clip)
                    same_clips.append(ClipPlace(kind, (index, *rollout, start)))
            places_by_clip = list(places.values())
            for first in range(0, len(clips), batch_size):
                batch = slice(first, first + batch_size)
                yield ClipBatch(inputs.camera, np.stack(clips[batch]), places_by_clip[batch])

    def _clip_times(self, start: int, length: int, frames: int) -> NDArray[np.intp]:
        """Return the indices of a clip's `length + 1` rows. Rows that nothing depends on repeat the one before."""
        last = min(start + length, frames) - 1
        if "flow" in self.recipe.render:
            last += 1
        return np.asarray(np.minimum(np.arange(start, start + length + 1), last))

    def draw(self, experiment: Experiment, clips: ClipBatch) -> dict[str, Chunks]:
        """Return the chunks of these clips by path, with every kind of rollout even if it has none."""
        scene = experiment.scene
        images, image_indices = self._draw_distinct_frames(experiment, clips)
        _, clip_length = image_indices.shape
        rollout_axes = (self.groups, len(experiment.arms), experiment.repeats)
        found = {}
        for channel, image in images.items():
            _, height, *row_shape = image.shape
            stripe_rows = min(height, MOST_STRIPE_ROWS, max(MOST_STRIPE_BYTES // image[0, 0].nbytes, 1))
            pieces = _encode_stripes(image, image_indices, clips.places, stripe_rows)
            for kind in KINDS:
                axes = LEADING_AXES[kind]
                found[pixel_path(kind, channel, clips.camera, scene.cameras)] = Chunks(
                    shape=(*rollout_axes[:axes], scene.frames, height, *row_shape),
                    dtype=image.dtype,
                    chunk=(1,) * axes + (clip_length, stripe_rows, *row_shape),
                    pieces=pieces[kind],
                    shuffle=False,
                    scale=DEPTH_SCALE if channel == "depth" else None,
                )
        return found

    def _draw_distinct_frames(self, experiment: Experiment, clips: ClipBatch) -> tuple[Arrays, NDArray[np.intp]]:
        """Return each channel's images of the unequal frames, and the index of each frame's image [clips, frames]."""
        count, _, width = clips.rows.shape
        rows = clips.rows[:, :-1].reshape(-1, width)
        following = clips.rows[:, 1:].reshape(-1, width)
        compared = np.hstack([rows, following]) if "flow" in self.recipe.render else rows
        # Numbering frames as they first appear keeps neighbours together, which the renderer draws fastest.
        seen: dict[bytes, int] = {}
        image_indices = np.array([seen.setdefault(row.tobytes(), len(seen)) for row in compared])
        _, distinct = np.unique(image_indices, return_index=True)
        renderer = renderer_for(experiment.scene.world, *self.size)
        images = draw_rows(renderer, rows[distinct], following[distinct], self.recipe.render)
        return images, image_indices.reshape(count, -1)


def _rows_of_kind(inputs: RendererInputs, arrays: Mapping[str, NDArray[Any]], kind: str) -> InputRows:
    return inputs.rows(lambda name: arrays[f"{kind}/{name}"])


def _encode_stripes(
    images: NDArray[Any], image_indices: NDArray[np.intp], places: list[list[ClipPlace]], stripe_rows: int
) -> dict[str, list[tuple[tuple[int, ...], bytes]]]:
    """Compress each stripe of each clip once, and return the pieces of `Chunks` for each kind of rollout."""
    _, height, *row_shape = images.shape
    missing_rows = ceil_div(height, stripe_rows) * stripe_rows - height
    if missing_rows:
        images = np.pad(images, [(0, 0), (0, missing_rows)] + [(0, 0)] * len(row_shape))
    start_of_row = (0,) * len(row_shape)
    pieces: dict[str, list[tuple[tuple[int, ...], bytes]]] = {kind: [] for kind in KINDS}
    for frames, clip_places in zip(image_indices, places, strict=True):
        for top in range(0, height, stripe_rows):
            piece = encode(images[frames, top : top + stripe_rows], shuffle=False)
            for place in clip_places:
                pieces[place.kind].append(((*place.corner, top, *start_of_row), piece))
    return pieces
