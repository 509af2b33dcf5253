"""Reads the chosen fields of scattered rollouts, as finite arrays with masks."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from butfor.datasets.decoding import read_into
from butfor.datasets.loaders.columns import Column
from butfor.datasets.loaders.fields import PIXEL_FIELDS, Field
from butfor.datasets.pixel_paths import KINDS, pixel_path
from butfor.datasets.reader import Dataset
from butfor.errors import InputError, suggest
from butfor.model.recipe import DEFAULT_RESOLUTION, read_resolution
from butfor.model.world import STATE, Indices

Tree = dict[str, Any]
"""Arrays by name, in nested dictionaries."""


@dataclass(frozen=True)
class Rollouts:
    """N rollouts of one kind. `index` has their groups, and their arms and repeats if the kind has those.

    `frames` is [N, L], evenly spaced, or None for all.
    """

    index: tuple[Indices, ...]
    frames: Indices | None = None

    @property
    def kind(self) -> str:
        return KINDS[len(self.index) - 1]


class Pixels:
    """Pixel fields. They are read if they are stored as asked for, and drawn if not; none are cached."""

    def __init__(self, dataset: Dataset, resolution: Any, camera: str | None) -> None:
        cameras, stored = dataset.scene.cameras, dataset.manifest.recipe.resolution
        if camera is not None and camera not in cameras:
            raise InputError(f"no camera {camera!r}; {suggest(str(camera), cameras)}")
        self._dataset, self._camera = dataset, camera or cameras[0]
        self._size = (stored or DEFAULT_RESOLUTION) if resolution is None else read_resolution(resolution)
        self._paths = frozenset(dataset.paths if self._size == stored else ())

    def read(self, names: list[str], rollouts: Rollouts) -> Tree:
        dataset, index = self._dataset, np.column_stack(rollouts.index).tolist()
        if rollouts.frames is None:
            spans = [range(dataset.manifest.frames)] * len(index)
        else:
            spans = [range(row[0], row[-1] + 1, max(row[:2][-1] - row[0], 1)) for row in rollouts.frames.tolist()]
        paths = {name: pixel_path(rollouts.kind, name, self._camera, dataset.scene.cameras) for name in names}
        found = {name: self._stored(path, index, spans) for name, path in paths.items() if path in self._paths}
        if missing := [name for name in names if name not in found]:
            drawn = [self._drawn(missing, rollouts.kind, each, span) for each, span in zip(index, spans, strict=True)]
            found |= {name: np.stack([each[name] for each in drawn]) for name in missing}
        return found

    def _stored(self, path: str, index: list[list[int]], spans: list[range]) -> NDArray[Any]:
        axes, size = len(index[0]), self._dataset.manifest.shard_size
        stored = self._dataset.shard(index[0][0] // size).dataset(path)
        found = np.empty((len(index), len(spans[0]), *stored.shape[axes + 1 :]), stored.dtype)
        for out, (group, *inner), span in zip(found, index, spans, strict=True):
            wanted = [*(range(each, each + 1) for each in (group % size, *inner)), span]
            read_into(out[(None,) * axes], self._dataset.shard(group // size), path, wanted)
        return found

    def _drawn(self, names: list[str], kind: str, index: list[int], span: range) -> Tree:
        group, arm, repeat = (*index, None, None)[:3]
        assert group is not None
        return self._dataset.draw(
            group,
            kind=kind,
            arm=arm,
            repeat=repeat,
            frames=span,
            channels=names,
            resolution=self._size,
            camera=self._camera,
        )


class FieldReader:
    """The fields that one kind of rollout has."""

    def __init__(self, dataset: Dataset, fields: Mapping[str, Field], kind: str, pixels: Pixels) -> None:
        self._fields = {name: field for name, field in fields.items() if kind in field.kinds}
        self._pixels, self._channels = pixels, [name for name in self._fields if name in PIXEL_FIELDS]
        self.columns = {
            name: Column(dataset, field.path(kind), 1 if field.shared else 1 + KINDS.index(kind))
            for name, field in self._fields.items()
            if name not in PIXEL_FIELDS
        }

    def read(self, rollouts: Rollouts) -> Tree:
        found = self._pixels.read(self._channels, rollouts) if self._channels else {}
        for name, column in self.columns.items():
            field = self._fields[name]
            values = column.take(
                rollouts.index[: 1 if field.shared else None], rollouts.frames if field.timed else None
            )
            # Noise keeps its precision, since a draw near 1 would round to it.
            found[name] = values.astype(np.float32) if values.dtype == np.float64 and not field.shared else values
            _mask(found, name, field)
        return found


def _mask(found: Tree, name: str, field: Field) -> None:
    """Replace NaN with zero, or with no rotation, and add the mask that says where."""
    values = found[name]
    if name in STATE:
        if "present" not in found:
            found["present"] = ~np.isnan(values[..., 0])
        if not found["present"].all():
            values[~found["present"]] = (1, 0, 0, 0) if name == "orientation" else 0
    elif field.may_be_undefined:
        defined = found.setdefault("defined", {})[name] = ~np.isnan(values)
        values[~defined] = 0
