"""Pixel fields, which are read if they are stored as asked for, and drawn if not."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache, partial

import numpy as np

from butfor.arrays import Indices, ceil_div
from butfor.datasets.loaders.rollout_index import RolloutIndex
from butfor.datasets.pixels.paths import pixel_path
from butfor.datasets.reader import Dataset
from butfor.datasets.storage.decoding import by_chunk, read_ranges
from butfor.datasets.view import Array
from butfor.errors import InputError, suggest
from butfor.model.recipe import read_resolution


class CameraPixels:
    """The images of one camera at one resolution."""

    def __init__(self, dataset: Dataset, resolution: int | str | Sequence[int] | None, camera: str | None) -> None:
        cameras = dataset.scene.cameras
        if camera is not None and camera not in cameras:
            raise InputError(f"no camera {camera!r}; {suggest(str(camera), cameras)}")
        self._dataset = dataset
        self._camera = camera or cameras[0]
        self._resolution = dataset.default_resolution if resolution is None else read_resolution(resolution)

    def stored_path(self, kind: str, channel: str) -> str | None:
        """Return the path of a channel if the dataset stores it for this camera and resolution."""
        dataset = self._dataset
        path = pixel_path(kind, channel, self._camera, dataset.scene.cameras)
        if self._resolution == dataset.manifest.recipe.resolution and path in dataset.paths:
            return path
        return None

    def draw(self, channels: list[str], rollouts: RolloutIndex) -> dict[str, Array]:
        """Return each channel [N, L, ...], drawn from the stored state."""
        places = np.column_stack(rollouts.leading).tolist()
        spans = _frame_ranges(self._dataset, len(rollouts), rollouts.frames)
        clips = []
        for (group, *arm_and_repeat), span in zip(places, spans, strict=True):
            clip = self._dataset.draw(
                group,
                rollouts.kind,
                **dict(zip(("arm", "repeat"), arm_and_repeat, strict=False)),
                frames=span,
                channels=channels,
                resolution=self._resolution,
                camera=self._camera,
            )
            clips.append(clip)
        return {channel: np.stack([clip[channel] for clip in clips]) for channel in channels}


class PixelColumn:
    """A `Column` of stored images. A whole rollout is too much to decode for a clip, so it caches single chunks."""

    def __init__(self, dataset: Dataset, path: str, leading_axes: int) -> None:
        stored = dataset.shard(0).dataset(path)
        self.group_bytes = math.prod(stored.shape[1:]) * stored.dtype.itemsize
        self._dataset = dataset
        self._path = path
        self._dtype = stored.dtype
        self._image_shape = stored.shape[leading_axes + 1 :]
        self._chunk_frames = stored.chunks[leading_axes]
        rollouts_in_group = math.prod(stored.shape[1:leading_axes])
        self._chunks_in_group = rollouts_in_group * ceil_div(stored.shape[leading_axes], self._chunk_frames)
        self._capacity = 0

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "_cached_chunk"}

    def reserve(self, groups: float) -> None:
        self._capacity = math.ceil(groups * self._chunks_in_group)

    def take(self, leading: Sequence[Indices], frames: Indices | None = None) -> Array:
        places = np.column_stack(leading).tolist()
        spans = _frame_ranges(self._dataset, len(places), frames)
        clips = np.empty((len(spans), len(spans[0]), *self._image_shape), self._dtype)
        for clip, place, span in zip(clips, places, spans, strict=True):
            for first_frame, in_chunk, in_clip in by_chunk(span, self._chunk_frames):
                clip[in_clip] = self._cached_chunk(first_frame, *place)[in_chunk]
        return clips

    @cached_property
    def _cached_chunk(self) -> Callable[..., Array]:
        return lru_cache(self._capacity)(partial(_read_chunk, self._dataset, self._path, self._chunk_frames))


def _read_chunk(dataset: Dataset, path: str, length: int, first_frame: int, group: int, *arm_and_repeat: int) -> Array:
    """Return up to `length` images of one rollout."""
    place, row = divmod(group, dataset.manifest.shard_size)
    rollout = [range(index, index + 1) for index in (row, *arm_and_repeat)]
    frames = range(first_frame, min(first_frame + length, dataset.manifest.frames))
    images = read_ranges(dataset.shard(place), path, [*rollout, frames])
    return images.reshape(images.shape[len(rollout) :])


def _frame_ranges(dataset: Dataset, count: int, frames: Indices | None) -> list[range]:
    """Return the evenly spaced frames of each of `count` rollouts."""
    if frames is None:
        return [range(dataset.manifest.frames)] * count
    stride = int(frames[0, 1] - frames[0, 0]) if frames.shape[1] > 1 else 1
    return [range(clip[0], clip[-1] + 1, stride) for clip in frames.tolist()]
