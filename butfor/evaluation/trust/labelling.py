"""`label_trust`: simulates a dataset's groups again, in other ways, and labels each counterfactual."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from tqdm import tqdm

from butfor.arrays import Arrays
from butfor.datasets.reader import Dataset, DatasetSource, opened
from butfor.datasets.view import StorageLayout, StoredGroups, group_batches
from butfor.errors import InputError, listed, suggest
from butfor.evaluation.measures import default_measures
from butfor.evaluation.trust.agreement import Agreement
from butfor.evaluation.trust.answerability import Answerability
from butfor.evaluation.trust.chaos import Chaos
from butfor.evaluation.trust.distances import StandardisedMeasures
from butfor.evaluation.trust.protocol import LabelArrays, TrustLabel
from butfor.evaluation.trust.store import VERDICTS, Trust, is_written, write_labels
from butfor.jobs.building.workers import Workers, worker_count
from butfor.jobs.planning.replay import require_same_mechanism
from butfor.jobs.planning.request import SceneSource
from butfor.jobs.planning.stored_experiment import runnable_experiment
from butfor.model.experiment import Experiment
from butfor.sim.simulator import Simulator


def label_trust(
    dataset: DatasetSource,
    labels: str | Sequence[str] = tuple(VERDICTS),
    *,
    scene: SceneSource | None = None,
    workers: int | None = None,
    progress: bool = True,
) -> Trust:
    """Label how far each counterfactual can be trusted, and store the labels beside the dataset's shards.

    Running it again finishes an interrupted run. It simulates the groups again, so it refuses a dataset of another
    physics version, and a machine that cannot reproduce the dataset, before it writes anything.

    Args:
        dataset: A dataset, or its folder.
        labels: Any of "chaos", "engine" and "answerability".
        scene: The dataset's scene, which is needed only if that calls a Python function.
        workers: How many workers to use. The default is all allowed CPUs.
        progress: Whether to show a progress bar.

    Returns:
        These labels, as `load_trust` would give them.
    """
    dataset = opened(dataset)
    names = tuple(listed(labels))
    for name in names:
        if name not in VERDICTS:
            raise InputError(f"no trust label {name!r}; {suggest(name, VERDICTS)}")
    if not dataset.manifest.arms:
        raise InputError(f"{dataset.folder} has no arms, so it has no counterfactuals; generate it with --do ARM")
    workers = worker_count(workers)
    stored = runnable_experiment(dataset.folder, dataset.manifest, scene)
    experiment = replace(stored, repeats=0, contacts=False)
    chosen = {name: _make_label(name, dataset, experiment) for name in names}
    with Workers(stored, 1) as pool:
        require_same_mechanism(dataset.folder, dataset.manifest, pool)

    layout = StorageLayout.of_manifest(dataset.manifest, experiment)
    for name, label in chosen.items():
        _label_shards(dataset, layout, name, label, workers=workers, progress=progress)
    return Trust(dataset, names)


def _make_label(name: str, dataset: Dataset, experiment: Experiment) -> TrustLabel:
    if name == "chaos":
        return Chaos.of(experiment)
    outcomes = StandardisedMeasures.of(dataset, default_measures(dataset.layout))
    if name == "engine":
        return Agreement.of(experiment, outcomes)
    return Answerability.of(dataset, experiment, outcomes)


def _label_shards(
    dataset: Dataset, layout: StorageLayout, name: str, label: TrustLabel, *, workers: int, progress: bool
) -> None:
    """Write one label's file for each shard that lacks a sound one."""
    deviations: dict[str, float] = {}
    for scale in label.scales:
        deviations |= {each.name: value for each, value in zip(scale.measures, scale.deviations, strict=True)}
    paths = _paths_needed(label, layout)
    shard_size = dataset.manifest.shard_size

    def calls(place: int) -> Iterator[tuple[TrustLabel, StorageLayout, Arrays]]:
        for groups in group_batches(
            dataset,
            size=max(len(dataset) // workers, 1),
            bytes_per_group=label.rollouts_per_group * label.experiment.rollout_bytes,
            start=place * shard_size,
            stop=(place + 1) * shard_size,
        ):
            yield label, layout, {path: groups.read(path) for path in paths}

    with (
        Workers(label.experiment, workers) as pool,
        tqdm(total=len(dataset), desc=name, unit=" groups", disable=not progress, leave=False, delay=1) as bar,
    ):
        for place, shard in enumerate(dataset.shards):
            if is_written(dataset, name, shard, deviations):
                bar.update(len(dataset.manifest.group_ids(shard)))
                continue
            parts = []
            for part in pool.map(_judge, calls(place)):
                parts.append(part)
                bar.update(len(part[VERDICTS[name]]))
            arrays = {key: np.concatenate([part[key] for part in parts]) for key in parts[0]}
            write_labels(dataset, name, shard, arrays, deviations)


def _paths_needed(label: TrustLabel, layout: StorageLayout) -> list[str]:
    """The stored arrays that a worker is sent. It does not open the dataset itself."""
    quantities = {"position", "orientation", "valid"}
    for scale in label.scales:
        quantities |= {layout.locate_start(measure.variable).path for measure in scale.measures}
    return ["group_id", *(f"{kind}/{each}" for kind in ("observational", "counterfactual") for each in quantities)]


def _judge(simulator: Simulator, label: TrustLabel, layout: StorageLayout, arrays: Arrays) -> LabelArrays:
    return label.judge(simulator, StoredGroups.of_arrays(layout, arrays))
