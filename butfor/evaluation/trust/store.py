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
from butfor.errors import InputError, RunError, suggest

VERDICTS = {"chaos": "clear", "engine": "agrees", "answerability": "answerable"}
"""Each label's array of yes or no."""


def label_path(dataset: Dataset, label: str, shard: int) -> Path:
    return dataset.folder / TRUST / f"{label}-{shard:05d}.h5"


def write_labels(dataset: Dataset, label: str, shard: int, arrays: Mapping[str, Any], scales: dict[str, float]) -> None:
    path = label_path(dataset, label, shard)
    with reporting_faults(path):
        path.parent.mkdir(exist_ok=True)
        with replacing(path) as temporary, h5py.File(temporary, "w", locking=False) as file:
            file.attrs["dataset"] = _stamp(dataset)
            file["scales"] = json.dumps(scales)
            for name, array in {**arrays, "group_id": dataset.manifest.group_ids(shard)}.items():
                file.create_dataset(name, data=array, fletcher32=bool(array.size))


def is_written(dataset: Dataset, label: str, shard: int, scales: dict[str, float]) -> bool:
    """Whether a sound file labels exactly this shard, against these scales."""
    try:
        with _opened(dataset, label, shard) as file:
            arrays = {name: array[()] for name, array in file.items()}
            return bool(json.loads(arrays["scales"]) == scales)
    except RunError:
        return False


@contextmanager
def _opened(dataset: Dataset, label: str, shard: int) -> Iterator[h5py.File]:
    path = label_path(dataset, label, shard)
    problem = "labels other groups than the dataset now holds"
    try:
        with h5py.File(path, "r", locking=False) as file:
            own = np.array_equal(file["group_id"], dataset.manifest.group_ids(shard))
            if own and file.attrs["dataset"] == _stamp(dataset):
                yield file
                return
    except (OSError, KeyError):
        problem = "is damaged" if path.exists() else "is missing"
    raise RunError(f"{path} {problem}; run: butfor trust {dataset.folder} --label {label}")


def _stamp(dataset: Dataset) -> str:
    return f"{dataset.manifest.fingerprint} {dataset.manifest.probe}"


def load_trust(dataset: DatasetSource) -> "Trust":
    """The trust labels that `label_trust` has stored for a dataset."""
    dataset = opened(dataset)
    labels = [name for name in VERDICTS if any(label_path(dataset, name, shard).exists() for shard in dataset.shards)]
    if not labels:
        raise InputError(f"{dataset.folder} has no trust labels; run: butfor trust {dataset.folder}")
    return Trust(dataset, tuple(labels))


class Trust:
    """`trust["chaos/clear"]` is that array for all groups, in the dataset's order."""

    def __init__(self, dataset: Dataset, labels: tuple[str, ...]) -> None:
        self.dataset, self.labels = dataset, labels

    def __getitem__(self, path: str) -> NDArray[Any]:
        return np.concatenate(list(self.batches(path)))

    def batches(self, path: str) -> Iterator[NDArray[Any]]:
        """An array, one shard at a time."""
        label, _, name = path.partition("/")
        if label not in self.labels or name not in self._names(label):
            raise InputError(f"no trust label {path!r} in {self.dataset.folder}; {suggest(path, self.paths)}")
        for shard in self.dataset.shards:
            with _opened(self.dataset, label, shard) as file:
                rows = file[name][()]
            yield rows

    @property
    def paths(self) -> list[str]:
        return [f"{label}/{name}" for label in self.labels for name in self._names(label)]

    def shares(self) -> dict[str, dict[str, float]]:
        """For each arm, the share of groups that are clear, that agree, and that are answerable."""
        totals = {
            VERDICTS[label]: np.sum([batch.sum(axis=0) for batch in self.batches(f"{label}/{VERDICTS[label]}")], axis=0)
            for label in self.labels
        }
        return {
            arm: {verdict: float(total[k] / len(self.dataset)) for verdict, total in totals.items()}
            for k, arm in enumerate(self.dataset.manifest.arms)
        }

    as_json = shares

    def __str__(self) -> str:
        lines = ["".join(f"{VERDICTS[label]:>11}" for label in self.labels) + "  arm"]
        for arm, shares in self.shares().items():
            lines.append("".join(f"{share:>11.1%}" for share in shares.values()) + f"  {arm}")
        return "\n".join(lines)

    def _names(self, label: str) -> list[str]:
        with _opened(self.dataset, label, self.dataset.shards[0]) as file:
            return [name for name in file if name not in ("group_id", "scales")]
