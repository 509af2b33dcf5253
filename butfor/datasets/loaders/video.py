"""Pixel fields, which are read if they are stored as asked for, and drawn if not."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, lru_cache, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from butfor.arrays import Indices
from butfor.datasets.pixels.paths import pixel_path
from butfor.datasets.reader import Dataset
from butfor.datasets.storage.decoding import by_chunk, read_ranges
from butfor.errors import InputError, suggest
from butfor.model.experiment import KINDS
from butfor.model.recipe import DEFAULT_RESOLUTION, read_resolution


class View:
    """One camera at one resolution."""

    def __init__(self, dataset: Dataset, resolution: Any, camera: str | None) -> None:
        cameras, stored = dataset.scene.cameras, dataset.manifest.recipe.resolution
        if camera is not None and camera not in cameras:
            raise InputError(f"no camera {camera!r}; {suggest(str(camera), cameras)}")
        self._dataset, self._camera = dataset, camera or cameras[0]
        self._size = (stored or DEFAULT_RESOLUTION) if resolution is None else read_resolution(resolution)

    def stored_path(self, kind: str, name: str) -> str | None:
        path = pixel_path(kind, name, self._camera, self._dataset.scene.cameras)
        return path if self._size == self._dataset.manifest.recipe.resolution and path in self._dataset.paths else None

    def draw(self, names: list[str], index: Sequence[Indices], frames: Indices | None) -> dict[str, Any]:
        drawn = []
        for (group, *inner), span in _spans(self._dataset, index, frames):
            arm, repeat = (*inner, None, None)[:2]
            kind = KINDS[len(inner)]
            drawn.append(self._dataset.draw(group, kind, arm, repeat, span, names, self._size, self._camera))
        return {name: np.stack([each[name] for each in drawn]) for name in names}


class PixelColumn:
    """As a `Column`, but a whole rollout is too much to decode for a clip, so a slab is one chunk long in time too."""

    def __init__(self, dataset: Dataset, path: str, axes: int) -> None:
        stored = dataset.shard(0).dataset(path)
        self._dataset, self._path, self._dtype, self._frame = dataset, path, stored.dtype, stored.shape[axes + 1 :]
        self._length, self._capacity = stored.chunks[axes], 0
        self._slabs_in_group = math.prod(stored.shape[1:axes]) * math.ceil(stored.shape[axes] / self._length)
        self.group_bytes = math.prod(stored.shape[1:]) * stored.dtype.itemsize

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_slab"}

    def reserve(self, groups: float) -> None:
        self._capacity = math.ceil(groups * self._slabs_in_group)

    def take(self, index: Sequence[Indices], frames: Indices | None) -> NDArray[Any]:
        spans = list(_spans(self._dataset, index, frames))
        found = np.empty((len(spans), len(spans[0][1]), *self._frame), self._dtype)
        for clip, (place, span) in zip(found, spans, strict=True):
            for start, source, target in by_chunk(span, self._length):
                clip[target] = self._slab(start, *place)[source]
        return found

    @cached_property
    def _slab(self) -> Callable[..., NDArray[Any]]:
        return lru_cache(self._capacity)(partial(_read_frames, self._dataset, self._path, self._length))


def _read_frames(dataset: Dataset, path: str, length: int, start: int, group: int, *inner: int) -> NDArray[Any]:
    place, row = divmod(group, dataset.manifest.shard_size)
    rollout = [range(each, each + 1) for each in (row, *inner)]
    frames = range(start, min(start + length, dataset.manifest.frames))
    return read_ranges(dataset.shard(place), path, [*rollout, frames]).squeeze(tuple(range(len(rollout))))


def _spans(dataset: Dataset, index: Sequence[Indices], frames: Indices | None) -> Iterator[tuple[list[int], range]]:
    """Each rollout's place, and its evenly spaced frames."""
    rows = [range(dataset.manifest.frames)] * len(index[0]) if frames is None else frames.tolist()
    for place, row in zip(np.column_stack(index).tolist(), rows, strict=True):
        yield place, range(row[0], row[-1] + 1, row[1] - row[0] if len(row) > 1 else 1)
