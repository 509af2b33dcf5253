"""Predicted arrays, checked against a dataset and read beside it in batches."""

import math
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

import h5py
import numpy as np
from numpy.typing import ArrayLike

from butfor.arrays import Flags, Floats, Indices
from butfor.errors import InputError, suggest
from butfor.evaluation.scores.groups import ScoredBatch, ScoredGroups
from butfor.evaluation.scores.notes import first_few
from butfor.model.visibility import shown_arm_texts

NOT_FINITE = "is missing, NaN or infinite; give a number wherever the truth has one"

RowShape = tuple[int | None, ...]
"""The shape of one group's prediction, where None is any length but zero."""


@contextmanager
def open_arrays(path: Path) -> Iterator[dict[str, ArrayLike]]:
    """The arrays of an HDF5 file, which are read when sliced, or those of an npz file, which is read whole."""
    with ExitStack() as stack:
        entries: dict[str, ArrayLike] = {}
        try:
            file = stack.enter_context(path.open("rb"))
            if path.suffix.lower() == ".npz":
                entries.update(np.lib.npyio.NpzFile(file, allow_pickle=False))
            else:
                hdf5 = stack.enter_context(h5py.File(path, "r", locking=False))
                hdf5.visititems(entries.__setitem__)
        except (OSError, ValueError, EOFError, zipfile.BadZipFile) as error:
            reason = getattr(error, "strerror", None) or error
            raise InputError(f"cannot read the predictions {path}: {reason}") from None
        yield {name: entry for name, entry in entries.items() if not isinstance(entry, h5py.Group)}


class Predictions:
    """Arrays that are named as a dataset's are, with a row for each entry of their `group_id`."""

    def __init__(self, arrays: Mapping[str, ArrayLike], groups: ScoredGroups) -> None:
        # What has a shape is kept as it is, so that an HDF5 array stays on disk.
        self._arrays: dict[str, h5py.Dataset] = {
            path: array if hasattr(array, "shape") else np.asarray(array) for path, array in arrays.items()
        }
        self._manifest = groups.dataset.manifest
        self._stored_paths = groups.dataset.paths
        self._expected = {"group_id", "arms", "bodies"}
        self._ids = self._read_ids()
        groups.require_predicted(self._ids)
        self._require_order("arms", self._manifest.arms, shown_arm_texts(groups.dataset.experiment))
        self._require_order("bodies", self._manifest.bodies)

    def __contains__(self, path: str) -> bool:
        return path in self._arrays

    def offers(self, path: str, *shapes: RowShape) -> bool:
        """Whether the model gives an array that the task can score. If so, it must hold numbers in one of `shapes`."""
        self._expected.add(path)
        if path not in self._arrays:
            return False
        array = self._arrays[path]
        allowed = [(len(self._ids), *shape) for shape in shapes]
        if not any(_fits(array.shape, shape) for shape in allowed):
            wanted = " or ".join(str(list(shape)).replace("None", "any") for shape in allowed)
            raise InputError(f"the predictions' {path!r} has the shape {list(array.shape)}; it must be {wanted}")
        if np.asarray(array[:1]).dtype.kind not in "biuf":
            raise InputError(f"the predictions' {path!r} must hold numbers, not {array.dtype}")
        return True

    def row_shape(self, path: str) -> tuple[int, ...]:
        return tuple(self._arrays[path].shape[1:])

    def row_bytes(self, path: str) -> int:
        """The memory that one group's prediction takes once it is read."""
        return np.dtype(float).itemsize * math.prod(self.row_shape(path))

    def unused_notes(self) -> list[str]:
        """A note about the arrays that `offers` was never asked for. One that the dataset lacks too is refused."""
        unused = [path for path in self._arrays if path not in self._expected and path != "manifest"]
        for path in unused:
            if path not in self._stored_paths:
                hint = suggest(path, sorted(self._expected))
                raise InputError(f"the predictions have the extra array {path!r}; {hint}")
        return [f"arrays that this task does not score: {first_few(unused)}"] if unused else []

    def read(self, path: str, batch: ScoredBatch) -> Floats:
        """A copy of an array's rows for the groups of a batch."""
        rows = np.searchsorted(self._ids, batch.groups.ids)
        try:
            # HDF5 reads a run of rows much faster than a list of them.
            run = self._arrays[path][rows[0] : rows[-1] + 1]
        except OSError as error:
            raise InputError(f"the predictions' {path!r} is damaged ({error}); write the file again") from None
        return np.asarray(run[rows - rows[0]], float)

    def refuse_any(self, wrong: Flags, path: str, batch: ScoredBatch, axes: Sequence[str], problem: str) -> None:
        """Raise an error that names the first prediction which is `wrong` [G, *axes], if any is."""
        if not wrong.any():
            return
        row, *indices = np.unravel_index(wrong.argmax(), wrong.shape)
        names = {"arm": self._manifest.arms, "body": self._manifest.bodies}
        where = [f"group {batch.groups.ids[row]}"]
        for axis, index in zip(axes, indices, strict=True):
            where.append(f"{axis} {names[axis][index] if axis in names else index}")
        raise InputError(f"the prediction of {path} for {', '.join(where)} {problem}")

    def _read_ids(self) -> Indices:
        if "group_id" not in self._arrays:
            raise InputError("the predictions have no array 'group_id'; add one that says which group each row is for")
        ids = np.asarray(self._arrays["group_id"])
        if ids.ndim != 1 or ids.dtype.kind not in "iu":
            raise InputError(f"'group_id' must be a list of integers, not {ids.dtype} of shape {ids.shape}")
        not_rising = np.flatnonzero(ids[1:] <= ids[:-1])
        if len(not_rising):
            before = ids[not_rising[0]]
            after = ids[not_rising[0] + 1]
            problem = f"have group {after} twice" if before == after else f"have group {after} after group {before}"
            raise InputError(f"the predictions {problem}; give each group once, in rising order")
        return ids

    def _require_order(self, path: str, expected: tuple[str, ...], *other_spellings: tuple[str, ...]) -> None:
        """If the predictions name their arms or their bodies, those must be the dataset's, in its order."""
        if path not in self._arrays:
            return
        given = [each.decode() if isinstance(each, bytes) else each for each in np.ravel(self._arrays[path]).tolist()]
        if tuple(given) not in (expected, *other_spellings):
            raise InputError(f"the predictions' {path} are {given}; give them in the order {list(expected)}")


def _fits(shape: tuple[int, ...], allowed: RowShape) -> bool:
    if len(shape) != len(allowed) or 0 in shape:
        return False
    return all(wanted in (None, length) for length, wanted in zip(shape, allowed, strict=True))
