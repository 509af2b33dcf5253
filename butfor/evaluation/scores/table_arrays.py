"""Turns a table with a row for each group, and perhaps each arm, sample or frame, into arrays of predictions."""

from array import array
from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from butfor.arrays import Floats, Indices
from butfor.datasets.reader import Dataset
from butfor.errors import InputError, suggest
from butfor.evaluation.scores.outcomes import outcomes_of
from butfor.evaluation.scores.tables import CsvRow, CsvTable, normalised
from butfor.model.visibility import shown_arm_texts

NO_ARM = "observational"
"""What the `arm` column says in a row that predicts the outcome without any intervention."""

_MOST_CELLS_PER_ROW = 100
_SPARE_CELLS = 1e6
"""With `_MOST_CELLS_PER_ROW`, this bounds the array that a sparse table can make."""


class _KeyAxis(NamedTuple):
    """An axis of the array, and how to read a row's place on it. With no `size`, each key that occurs gets a place."""

    key_of: Callable[[CsvRow], int]
    size: int | None = None


def outcome_arrays(table: CsvTable, dataset: Dataset, kind: str) -> dict[str, Floats | Indices]:
    """Predicted outcomes by path, from the columns `group_id`, `arm`, perhaps `sample`, and one for each outcome."""
    if "arm" not in table.columns:
        raise InputError(f"{table.path} has no column 'arm'; add one with each arm's text or its number from 0")
    outcomes = {normalised(each.column): each.column for each in outcomes_of(dataset)}
    has_samples = kind == "interventional"
    keys = ["group_id", "arm", "sample"] if has_samples else ["group_id", "arm"]
    table.allow_only([*keys, *outcomes])
    columns = [name for name in table.columns if name in outcomes]
    axes = [_arm_axis(dataset)]
    if has_samples:
        axes.append(_KeyAxis(_sample_of))
    ids, values = _pivot(table, axes, columns)

    arrays: dict[str, Floats | Indices] = {"group_id": ids}
    for place, column in enumerate(columns):
        under_arms = values[:, :-1, ..., place]
        without_arm = values[:, -1, ..., place]
        arrays[f"{kind}/variables/{outcomes[column]}"] = under_arms
        if not np.isnan(without_arm).all():
            arrays[f"observational/variables/{outcomes[column]}"] = without_arm
    return arrays


def latent_arrays(table: CsvTable, dataset: Dataset) -> dict[str, Floats | Indices]:
    """Predicted latents by path, from the columns `group_id`, perhaps `frame`, and one for each latent."""
    axes = [_frame_axis(dataset.manifest.frames)] if "frame" in table.columns else []
    columns = [name for name in table.columns if name not in ("group_id", "frame")]
    ids, values = _pivot(table, axes, columns)
    return {"group_id": ids, "latents": values}


def _arm_axis(dataset: Dataset) -> _KeyAxis:
    """A place for each arm, which a row names by its text or number, and a last one for no intervention."""
    arms = dataset.manifest.arms
    texts = [*arms, NO_ARM]
    # An export's text for an arm lacks its hidden values.
    places = {normalised(text): place for place, text in enumerate(shown_arm_texts(dataset.experiment))}
    places |= {normalised(text): place for place, text in enumerate(texts)}

    @cache
    def place_of_text(text: str) -> int | None:
        return places.get(normalised(text))

    def arm_of(row: CsvRow) -> int:
        text = row.cells["arm"]
        if text[:1].isdigit():
            number = row.whole_number("arm")
            place = number if number < len(arms) else None
        else:
            place = place_of_text(text)
        if place is None:
            raise row.error(f"the dataset has no arm {text!r}; {suggest(text, texts)}")
        return place

    return _KeyAxis(arm_of, len(texts))


def _frame_axis(frames: int) -> _KeyAxis:
    def frame_of(row: CsvRow) -> int:
        frame = row.whole_number("frame")
        if frame >= frames:
            raise row.error(f"there is no frame {frame}; they run from 0 to {frames - 1}")
        return frame

    return _KeyAxis(frame_of, frames)


def _sample_of(row: CsvRow) -> int:
    return row.whole_number("sample") if "sample" in row.cells else 0


def _pivot(table: CsvTable, axes: Sequence[_KeyAxis], columns: Sequence[str]) -> tuple[Indices, Floats]:
    """The sorted group ids, and the values [G, *axes, columns] with NaN where no row gives one."""
    if not columns:
        raise InputError(f"{table.path} has no column of predictions, only {', '.join(table.columns)}")
    # Typed arrays take eight bytes a number, where lists would take several times that.
    integers = array("q")
    numbers = array("d")
    for row in table:
        integers.extend([row.line, row.whole_number("group_id"), *(axis.key_of(row) for axis in axes)])
        numbers.extend(map(row.number, columns))
    if not integers:
        raise InputError(f"{table.path} has no rows under its header")
    lines, *keys = np.frombuffer(integers, np.int64).reshape(-1, 2 + len(axes)).T
    ids = np.unique(keys[0])

    shape = []
    for key, size in zip(keys, [None, *(axis.size for axis in axes)], strict=True):
        if size is None:
            occurring = np.unique(key)
            key[:] = np.searchsorted(occurring, key)
            size = len(occurring)
        shape.append(size)
    if np.prod(shape, dtype=float) > _MOST_CELLS_PER_ROW * len(lines) + _SPARE_CELLS:
        raise InputError(f"most rows are missing from {table.path}; every group and arm needs the same samples")

    cells = np.ravel_multi_index(keys, shape)
    rows_per_cell = np.bincount(cells)
    if rows_per_cell.max() > 1:
        first, second = lines[cells == rows_per_cell.argmax()][:2]
        raise InputError(f"{table.path}: lines {first} and {second} predict the same thing; remove one")
    values = np.full((*shape, len(columns)), np.nan)
    values.reshape(-1, len(columns))[cells] = np.frombuffer(numbers).reshape(-1, len(columns))
    return ids, values
