"""The files of trust labels: one for each label and shard, in a folder of their own. Shards are only ever read."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from butfor.datasets.reader import Dataset, DatasetSource, opened
from butfor.datasets.storage.folder import TRUST, replacing, reporting_faults
from butfor.datasets.storage.hdf5_output import new_hdf5
from butfor.errors import InputError, RunError, suggest

VERDICTS = {"chaos": "clear", "engine": "agrees", "answerability": "answerable"}
"""The name of each label's array of yes or no."""

_COLUMN_WIDTH = 11


class Trust:
    """A dataset's stored trust labels. `trust["chaos/clear"]` is that array for all groups, in the dataset's order.

    Attributes:
        dataset: The dataset that is labelled.
        labels: Which of "chaos", "engine" and "answerability" it has.
    """

    def __init__(self, dataset: Dataset, labels: tuple[str, ...]) -> None:
        self.dataset = dataset
        self.labels = labels

    def __getitem__(self, path: str) -> NDArray[Any]:
        return np.concatenate(list(self.batches(path)))

    def batches(self, path: str) -> Iterator[NDArray[Any]]:
        """Read an array one shard at a time.

        Args:
            path: One of `paths`, such as "chaos/ratio".

        Returns:
            An iterator over the array's rows for each shard.
        """
        label, _, name = path.partition("/")
        if label not in self.labels or name not in self._array_names(label):
            raise InputError(f"no trust label {path!r} in {self.dataset.folder}; {suggest(path, self.paths)}")
        for shard in self.dataset.shards:
            with _open_labels(self.dataset, label, shard) as file:
                rows = file[name][()]
            yield rows

    @property
    def paths(self) -> list[str]:
        """The names of the stored arrays."""
        return [f"{label}/{name}" for label in self.labels for name in self._array_names(label)]

    def shares(self) -> dict[str, dict[str, float]]:
        """Count the counterfactuals that pass each label.

        Returns:
            For each arm's text, the share of groups that are "clear", that "agrees", and that are "answerable".
        """
        arms = self.dataset.manifest.arms
        shares: dict[str, dict[str, float]] = {arm: {} for arm in arms}
        for label in self.labels:
            verdict = VERDICTS[label]
            passed = np.zeros(len(arms), int)
            for batch in self.batches(f"{label}/{verdict}"):
                passed += batch.sum(axis=0)
            for arm, count in zip(arms, passed, strict=True):
                shares[arm][verdict] = float(count / len(self.dataset))
        return shares

    def as_json(self) -> dict[str, dict[str, float]]:
        """What `butfor trust --json` prints, which is `shares()`."""
        return self.shares()

    def __str__(self) -> str:
        header = "".join(VERDICTS[label].rjust(_COLUMN_WIDTH) for label in self.labels)
        lines = [f"{header}  arm"]
        for arm, shares in self.shares().items():
            cells = "".join(f"{share:>{_COLUMN_WIDTH}.1%}" for share in shares.values())
            lines.append(f"{cells}  {arm}")
        return "\n".join(lines)

    def _array_names(self, label: str) -> list[str]:
        with _open_labels(self.dataset, label, self.dataset.shards[0]) as file:
            return [name for name in file if name not in ("group_id", "scales")]


def load_trust(dataset: DatasetSource) -> Trust:
    """Open the trust labels that `label_trust` has stored. This simulates nothing, so any physics version will do.

    Args:
        dataset: A dataset, or its folder.

    Returns:
        The labels, whose arrays are read when asked for.
    """
    dataset = opened(dataset)
    labels = [name for name in VERDICTS if any(_label_path(dataset, name, shard).exists() for shard in dataset.shards)]
    if not labels:
        raise InputError(f"{dataset.folder} has no trust labels; run: butfor trust {dataset.folder}")
    # Release 0.1.0 took as evidence some variables that give a hidden value back.
    given_away = [name for name in dataset.hidden if name not in dataset.manifest.hidden]
    evidence = [name for name in given_away if name in dataset.manifest.variables]
    if evidence and "answerability" in labels:
        labels.remove("answerability")
        if not labels:
            raise InputError(
                f"the answerability in {dataset.folder} was judged with {evidence[0]} in view, which gives a hidden "
                "value back; generate the dataset again, and run butfor trust on that"
            )
    return Trust(dataset, tuple(labels))


def write_labels(
    dataset: Dataset, label: str, shard: int, arrays: Mapping[str, NDArray[np.generic]], deviations: dict[str, float]
) -> None:
    """Write one label's arrays for one shard, with the standard deviations by which they were judged."""
    path = _label_path(dataset, label, shard)
    with reporting_faults(path):
        path.parent.mkdir(exist_ok=True)
        with replacing(path) as temporary, new_hdf5(temporary) as (file, _):
            file.attrs["dataset"] = _dataset_identity(dataset)
            file["scales"] = json.dumps(deviations)
            for name, array in {**arrays, "group_id": dataset.manifest.group_ids(shard)}.items():
                file.create_dataset(name, data=array, fletcher32=array.size > 0)


def is_written(dataset: Dataset, label: str, shard: int, deviations: dict[str, float]) -> bool:
    """Whether a sound file labels exactly this shard, by these standard deviations."""
    try:
        with _open_labels(dataset, label, shard) as file:
            # Reading every array checks its checksum.
            arrays = {name: array[()] for name, array in file.items()}
            return bool(json.loads(arrays["scales"]) == deviations)
    except RunError:
        return False


def _label_path(dataset: Dataset, label: str, shard: int) -> Path:
    return dataset.folder / TRUST / f"{label}-{shard:05d}.h5"


@contextmanager
def _open_labels(dataset: Dataset, label: str, shard: int) -> Iterator[h5py.File]:
    """Open one label's file. If it is missing or stale, or a read from it fails, a `RunError` says how to mend it."""
    path = _label_path(dataset, label, shard)
    advice = f"run: butfor trust {dataset.folder} --label {label}"
    try:
        with h5py.File(path, "r", locking=False) as file:
            same_groups = np.array_equal(file["group_id"], dataset.manifest.group_ids(shard))
            if not same_groups or file.attrs["dataset"] != _dataset_identity(dataset):
                raise RunError(f"{path} labels other groups than the dataset now holds; {advice}")
            yield file
    except (OSError, KeyError):
        problem = "is damaged" if path.exists() else "is missing"
        raise RunError(f"{path} {problem}; {advice}") from None


def _dataset_identity(dataset: Dataset) -> str:
    return f"{dataset.manifest.fingerprint} {dataset.manifest.probe}"
