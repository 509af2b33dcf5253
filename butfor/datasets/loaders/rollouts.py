"""Reads the chosen fields of scattered rollouts, as finite arrays with masks."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from butfor.arrays import Indices
from butfor.datasets.fields import PIXEL_FIELDS, Field
from butfor.datasets.loaders.columns import Column
from butfor.datasets.loaders.video import PixelColumn, View
from butfor.datasets.reader import Dataset
from butfor.model.experiment import KINDS
from butfor.model.world import STATE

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


class FieldReader:
    """The fields that one kind of rollout has."""

    def __init__(self, dataset: Dataset, fields: Mapping[str, Field], kind: str, view: View) -> None:
        self._fields = {name: field for name, field in fields.items() if kind in field.kinds}
        self._view, self._drawn = view, []
        self.columns: dict[str, Column | PixelColumn] = {}
        for name, field in self._fields.items():
            if name not in PIXEL_FIELDS:
                self.columns[name] = Column(dataset, field.path(kind), 1 if field.shared else 1 + KINDS.index(kind))
            elif path := view.stored_path(kind, name):
                self.columns[name] = PixelColumn(dataset, path, 1 + KINDS.index(kind))
            else:
                self._drawn.append(name)

    def read(self, rollouts: Rollouts) -> Tree:
        found = self._view.draw(self._drawn, rollouts.index, rollouts.frames) if self._drawn else {}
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
