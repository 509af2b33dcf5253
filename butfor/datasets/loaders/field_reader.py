"""Reads the chosen fields of scattered rollouts, as finite arrays with masks."""

from collections.abc import Mapping

import numpy as np

from butfor.datasets.fields import PIXEL_FIELDS, Field
from butfor.datasets.loaders.columns import Column, ConstantColumn, StoredColumn
from butfor.datasets.loaders.rollout_index import RolloutIndex
from butfor.datasets.loaders.trees import Tree
from butfor.datasets.loaders.video import CameraPixels, PixelColumn
from butfor.datasets.reader import Dataset
from butfor.datasets.view import LEADING_AXES
from butfor.model.properties import NO_ROTATION
from butfor.model.world import STATE


class FieldReader:
    """Reads those of a loader's fields that one kind of rollout has.

    Attributes:
        columns: By field, all but the pixels that have to be drawn.
    """

    def __init__(self, dataset: Dataset, fields: Mapping[str, Field], kind: str, pixels: CameraPixels) -> None:
        self._fields = {name: field for name, field in fields.items() if kind in field.kinds}
        self._pixels = pixels
        self._drawn: list[str] = []
        self.columns: dict[str, Column] = {}
        for name, field in self._fields.items():
            if name in PIXEL_FIELDS:
                path = pixels.stored_path(kind, name)
                if path:
                    self.columns[name] = PixelColumn(dataset, path, LEADING_AXES[kind])
                else:
                    self._drawn.append(name)
            elif field.constant is not None:
                self.columns[name] = ConstantColumn(field.constant)
            else:
                leading_axes = 1 if field.shared else LEADING_AXES[kind]
                self.columns[name] = StoredColumn(dataset, field.path(kind), leading_axes)

    def read(self, rollouts: RolloutIndex) -> Tree:
        """Return each field [N, ...] by name, with the masks `present` and `defined` if any field needs them."""
        batch = self._pixels.draw(self._drawn, rollouts) if self._drawn else {}
        for name, column in self.columns.items():
            field = self._fields[name]
            leading = (rollouts.groups,) if field.shared else rollouts.leading
            values = column.take(leading, rollouts.frames if field.timed else None)
            # Noise, which is what is shared, keeps its precision, since a draw near 1 would round to 1.
            if values.dtype == np.float64 and not field.shared:
                values = values.astype(np.float32)
            batch[name] = values
            if name in STATE:
                _mask_absent_bodies(batch, name)
            elif field.may_be_undefined:
                _mask_undefined(batch, name)
        return batch


def _mask_absent_bodies(batch: Tree, name: str) -> None:
    values = batch[name]
    if "present" not in batch:
        batch["present"] = ~np.isnan(values[..., 0])
    present = batch["present"]
    if not present.all():
        values[~present] = NO_ROTATION if name == "orientation" else 0


def _mask_undefined(batch: Tree, name: str) -> None:
    values = batch[name]
    defined = ~np.isnan(values)
    values[~defined] = 0
    batch.setdefault("defined", {})[name] = defined
