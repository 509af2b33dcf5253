"""Turns a table with a row for each group, and perhaps each arm, sample or frame, into arrays of predictions."""

from array import array
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from butfor.arrays import Floats, Indices
from butfor.datasets.reader import Dataset
from butfor.errors import InputError, suggest
from butfor.evaluation.scores.outcomes import outcomes_of
from butfor.evaluation.scores.tables import Row, Table, plain

NO_ARM = "observational"
"""What the `arm` column says in a row that predicts the outcome without any intervention."""


def outcome_arrays(table: Table, dataset: Dataset, kind: str) -> dict[str, NDArray[Any]]:
    """From the columns `group_id`, `arm`, perhaps `sample`, and one for each outcome."""
    if "arm" not in table.columns:
        raise InputError(f"{table.path} has no column 'arm'; add one with each arm's text or its number from 0")
    outcomes = {plain(each.column): each.column for each in outcomes_of(dataset.experiment)}
    samples = ["sample"] * (kind == "interventional")
    table.allow_only(["group_id", "arm", *samples, *outcomes])
    columns = [name for name in table.columns if name in outcomes]
    arms = [*dataset.manifest.arms, NO_ARM]
    known = {plain(text): place for place, text in enumerate(arms)}
    find = cache(lambda text: known.get(plain(text)))

    def arm_of(row: Row) -> int:
        text = row.cells["arm"]
        place = row.whole("arm") if text[:1].isdigit() else find(text)
        if place is None or (text[:1].isdigit() and place >= len(arms) - 1):
            raise row.problem(f"the dataset has no arm {text!r}; {suggest(text, arms)}")
        return place

    keys: list[Callable[[Row], int]] = [arm_of, lambda row: row.whole("sample") if "sample" in row.cells else 0]
    ids, values = _dense(table, keys, [len(arms), None], columns)
    arrays: dict[str, NDArray[Any]] = {"group_id": ids}
    for place, name in enumerate(columns):
        label, column = outcomes[name], values[..., place] if samples else values[..., 0, place]
        arrays[f"{kind}/variables/{label}"] = column[:, :-1]
        if not np.isnan(column[:, -1]).all():
            arrays[f"observational/variables/{label}"] = column[:, -1]
    return arrays


def latent_arrays(table: Table, dataset: Dataset) -> dict[str, NDArray[Any]]:
    """From the columns `group_id`, perhaps `frame`, and one for each latent."""
    frames = dataset.manifest.frames

    def frame_of(row: Row) -> int:
        if (frame := row.whole("frame")) >= frames:
            raise row.problem(f"there is no frame {frame}; they run from 0 to {frames - 1}")
        return frame

    timed = "frame" in table.columns
    columns = [name for name in table.columns if name not in ("group_id", "frame")]
    ids, values = _dense(table, [frame_of] * timed, [frames] * timed, columns)
    return {"group_id": ids, "latents": values}


def _dense(
    table: Table, keys: Sequence[Callable[[Row], int]], sizes: Sequence[int | None], columns: Sequence[str]
) -> tuple[Indices, Floats]:
    """The sorted group ids, and values [G, *sizes, columns] with NaN where no row gives one.

    An axis of size None has a place for each key that occurs.
    """
    if not columns:
        raise InputError(f"{table.path} has no column of predictions, only {', '.join(table.columns)}")
    wholes, numbers = array("q"), array("d")
    for row in table:
        wholes.extend([row.line, row.whole("group_id"), *(key(row) for key in keys)])
        numbers.extend(map(row.number, columns))
    if not wholes:
        raise InputError(f"{table.path} has no rows under its header")
    lines, *places = np.frombuffer(wholes, np.int64).reshape(-1, 2 + len(keys)).T
    ids, shape = np.unique(places[0]), []
    for axis, size in enumerate([None, *sizes]):
        if size is None:
            found = np.unique(places[axis])
            places[axis][:], size = np.searchsorted(found, places[axis]), len(found)
        shape.append(size)
    if np.prod(shape, dtype=float) > 100 * len(lines) + 1e6:
        raise InputError(f"most rows are missing from {table.path}; every group and arm needs the same samples")
    flat = np.ravel_multi_index(places, shape)
    if (counts := np.bincount(flat)).max() > 1:
        first, second = lines[flat == counts.argmax()][:2]
        raise InputError(f"{table.path}: lines {first} and {second} predict the same thing; remove one")
    values = np.full((*shape, len(columns)), np.nan)
    values.reshape(-1, len(columns))[flat] = np.frombuffer(numbers).reshape(-1, len(columns))
    return ids, values
