"""Predicted arrays, checked against a dataset and read beside it in batches."""

import math
import zipfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from butfor.arrays import Flags, Floats, Indices
from butfor.datasets.reader import Dataset
from butfor.datasets.splits import Split
from butfor.errors import InputError, suggest

BATCH_BYTES = 2**23
BATCH_GROUPS = 512


@contextmanager
def open_arrays(path: Path) -> Iterator[dict[str, Any]]:
    """The arrays of an HDF5 file, which are read when sliced, or those of an npz file, which is read whole."""
    with ExitStack() as stack:
        arrays: dict[str, Any] = {}
        try:
            file = stack.enter_context(path.open("rb"))
            if path.suffix.lower() == ".npz":
                arrays.update(np.lib.npyio.NpzFile(file, allow_pickle=False))
            else:
                stack.enter_context(h5py.File(path, "r", locking=False)).visititems(arrays.__setitem__)
        except (OSError, ValueError, EOFError, zipfile.BadZipFile) as error:
            reason = getattr(error, "strerror", None) or error
            raise InputError(f"cannot read the predictions {path}: {reason}") from None
        yield {name: each for name, each in arrays.items() if not isinstance(each, h5py.Group)}


def some(items: Sequence[Any] | NDArray[Any]) -> str:
    """The first few of a list, for a message."""
    return ", ".join(map(str, items[:5])) + (f" and {len(items) - 5:,} more" if len(items) > 5 else "")


class ScoredGroups:
    """The groups to score: those that were asked for, less any whose observational rollout is invalid."""

    def __init__(self, dataset: Dataset, chosen: Iterable[int] | Split | None = None) -> None:
        self.dataset, self.stored = dataset, dataset["group_id"]
        self._side = chosen if isinstance(chosen, Split) else None
        if isinstance(chosen, Split):
            chosen = self.stored[chosen.groups(dataset)]
        elif isinstance(chosen, range):
            chosen = filter(chosen.__contains__, map(int, self.stored))
        self.chosen = self.stored if chosen is None else np.unique(np.fromiter(chosen, np.int64))
        if len(unknown := np.setdiff1d(self.chosen, self.stored)):
            raise InputError(f"{dataset.folder} has no group with the id {some(unknown)}; choose other groups")
        self.kept = np.isin(self.stored, self.chosen) & dataset["observational/valid"]
        self.ids = self.stored[self.kept]
        if not len(self.ids):
            raise InputError(f"{dataset.folder} has no valid group among those chosen, so there is nothing to score")
        invalid = np.setdiff1d(self.chosen, self.ids)
        note = f"not scored, as the observational rollout is invalid: group {some(invalid)}"
        self.notes = [note] if len(invalid) else []

    def require_all(self, predicted: Indices) -> None:
        """Refuse predictions that lack any of these groups, or have others."""
        problems = []
        if len(missing := np.setdiff1d(self.ids, predicted)):
            problems.append(f"lack group {some(missing)}")
        if len(extra := np.setdiff1d(predicted, self.chosen)):
            problems.append(f"have the extra group {some(extra)}")
        if problems:
            raise InputError(
                f"the predictions {' and '.join(problems)}; predict every group, or choose some with --groups or --test"
            )

    def batches(self, bytes_per_group: int = 1) -> Iterator["Batch"]:
        """No batch crosses a shard's end."""
        shard, size = self.dataset.manifest.shard_size, max(1, min(BATCH_GROUPS, BATCH_BYTES // bytes_per_group))
        for first in range(0, len(self.stored), shard):
            for start in range(first, min(first + shard, len(self.stored)), size):
                part = slice(start, min(start + size, first + shard))
                if (kept := self.kept[part]).any():
                    yield Batch(self.dataset, start, kept, self.stored[part][kept], self._arms(part)[kept])

    def _arms(self, part: slice) -> Flags:
        """A split that holds out a target, a dose or a range has only some of a group's arms on each side."""
        arms = len(self.dataset.manifest.arms)
        if self._side:
            return self._side.keeps(self.dataset, part.start, part.stop)[:, 1 : 1 + arms]
        return np.ones((len(self.stored[part]), arms), bool)


@dataclass(frozen=True)
class Batch:
    """The groups that are `kept` among those from the dataset's place `start` on. `arms` [G, K] are those to score."""

    dataset: Dataset
    start: int
    kept: Flags
    ids: Indices
    arms: Flags

    @property
    def places(self) -> Indices:
        return self.start + np.flatnonzero(self.kept)

    def truth(self, path: str) -> NDArray[Any]:
        rows = self.dataset.read(path, self.start, self.start + len(self.kept))
        return rows if self.kept.all() else rows[self.kept]

    def contacts(self, *columns: str) -> list[NDArray[Any]]:
        """Of the observational rollouts' contact events: each one's row in the batch, and then these columns."""
        counts, rollouts, *found = (
            self.dataset.read(f"contacts/{name}", self.start, self.start + len(self.kept))
            for name in ("count", "rollout", *columns)
        )
        chosen = np.repeat(self.kept, counts) & (rollouts == 0)
        return [each[chosen] for each in (np.repeat(np.cumsum(self.kept) - 1, counts), *found)]


class Predictions:
    """Arrays named as a dataset's are, with a row for each of `group_id`."""

    def __init__(self, arrays: Mapping[str, Any], groups: ScoredGroups) -> None:
        self.arrays = {path: each if hasattr(each, "shape") else np.asarray(each) for path, each in arrays.items()}
        self.manifest, self._used = groups.dataset.manifest, {"group_id", "arms", "bodies"}
        self._stored = groups.dataset.paths
        if "group_id" not in arrays:
            raise InputError("the predictions have no array 'group_id'; add one that says which group each row is for")
        self.ids = ids = np.asarray(self.arrays["group_id"])
        if ids.ndim != 1 or ids.dtype.kind not in "iu":
            raise InputError(f"'group_id' must be a list of integers, not {ids.dtype} of shape {ids.shape}")
        if len(wrong := np.flatnonzero(ids[1:] <= ids[:-1])):
            before, after = ids[wrong[0] : wrong[0] + 2]
            problem = f"have group {after} twice" if before == after else f"have group {after} after group {before}"
            raise InputError(f"the predictions {problem}; give each group once, in rising order")
        groups.require_all(ids)
        for name, expected in (("arms", self.manifest.arms), ("bodies", self.manifest.bodies)):
            names = np.ravel(self.arrays.get(name, expected)).tolist()
            given = tuple(each.decode() if isinstance(each, bytes) else each for each in names)
            if given != expected:
                raise InputError(f"the predictions' {name} are {list(given)}; give them in the order {list(expected)}")

    def has(self, path: str, *shapes: tuple[int | None, ...]) -> bool:
        """Whether this array is predicted. If so, its rows must have one of these shapes, where None is any length."""
        self._used.add(path)
        if (found := self.arrays.get(path)) is None:
            return False
        allowed = [(len(self.ids), *shape) for shape in shapes]
        fits = (
            len(shape) == len(found.shape)
            and all(size in (None, n) and n for size, n in zip(shape, found.shape, strict=True))
            for shape in allowed
        )
        if not any(fits):
            wanted = " or ".join(str(list(shape)).replace("None", "any") for shape in allowed)
            raise InputError(f"the predictions' {path!r} has the shape {list(found.shape)}; it must be {wanted}")
        if np.asarray(found[:1]).dtype.kind not in "biuf":
            raise InputError(f"the predictions' {path!r} must hold numbers, not {found.dtype}")
        return True

    def row_bytes(self, path: str) -> int:
        return 8 * math.prod(self.arrays[path].shape[1:])

    def unused(self) -> list[str]:
        """A note about the arrays that `has` was never asked for. One that the dataset lacks too is a mistake."""
        unused = [path for path in self.arrays if path not in self._used and path != "manifest"]
        if unknown := [path for path in unused if path not in self._stored]:
            wanted = sorted(self._used)
            raise InputError(f"the predictions have the extra array {unknown[0]!r}; {suggest(unknown[0], wanted)}")
        return [f"arrays that this task does not score: {some(unused)}"] if unused else []

    def read(self, path: str, batch: Batch) -> Floats:
        rows = np.searchsorted(self.ids, batch.ids)
        try:
            return np.asarray(self.arrays[path][rows[0] : rows[-1] + 1][rows - rows[0]], float)
        except OSError as error:
            raise InputError(f"the predictions' {path!r} is damaged ({error}); write the file again") from None

    def refuse(self, wrong: Flags, path: str, batch: Batch, axes: Sequence[str], problem: str) -> None:
        """Name the first prediction that is `wrong` [G, *axes], if any is."""
        if wrong.any():
            group, *places = np.unravel_index(wrong.argmax(), wrong.shape)
            names = {"arm": self.manifest.arms, "body": self.manifest.bodies}
            where = (f"{axis} {names[axis][i] if axis in names else i}" for axis, i in zip(axes, places, strict=True))
            raise InputError(
                f"the prediction of {path} for {', '.join([f'group {batch.ids[group]}', *where])} {problem}"
            )


NOT_FINITE = "is missing, NaN or infinite; give a number wherever the truth has one"
