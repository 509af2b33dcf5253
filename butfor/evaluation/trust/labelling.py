"""Simulates a dataset's groups again, in other ways, and stores what that says about each counterfactual."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from tqdm import tqdm

from butfor.datasets.reader import Dataset, DatasetSource, opened
from butfor.errors import InputError, listed, suggest
from butfor.evaluation.effects.measures import measures_of
from butfor.evaluation.trust.agreement import Agreement
from butfor.evaluation.trust.answerability import Answerability, unseen_causes
from butfor.evaluation.trust.chaos import Chaos
from butfor.evaluation.trust.likeness import Label, Scales
from butfor.evaluation.trust.store import VERDICTS, Trust, is_written, write_labels
from butfor.jobs.building.workers import Workers, worker_count
from butfor.jobs.planning.probe import require_reproduction
from butfor.jobs.planning.request import SceneSource
from butfor.jobs.verify.resimulation import runnable_experiment
from butfor.model.experiment import Experiment
from butfor.sim.engines import engine_type
from butfor.sim.recording.recorder import Arrays
from butfor.sim.simulator import slices

BATCH_BYTES = 2**25


def label_trust(
    dataset: DatasetSource,
    labels: str | Sequence[str] = tuple(VERDICTS),
    *,
    scene: SceneSource | None = None,
    workers: int | None = None,
    progress: bool = True,
) -> Trust:
    """Store any of the labels "chaos", "engine" and "answerability" beside a dataset's shards, or finish doing so.

    `scene` is needed only if the dataset's scene calls a Python function.
    """
    dataset = opened(dataset)
    names = tuple(listed(labels))
    for name in names:
        if name not in VERDICTS:
            raise InputError(f"no trust label {name!r}; {suggest(name, VERDICTS)}")
    if not dataset.manifest.arms:
        raise InputError(f"{dataset.folder} has no arms, so it has no counterfactuals; generate it with --do ARM")
    count = worker_count(workers)
    experiment = replace(runnable_experiment(dataset.folder, dataset.manifest, scene), repeats=0, contacts=False)
    chosen = {name: _label(name, dataset, experiment) for name in names}
    with Workers(experiment, 1) as pool:
        pool.run(require_reproduction, dataset.manifest)
    for name, (label, scales) in chosen.items():
        _write(dataset, name, label, scales, count, progress)
    return Trust(dataset, names)


def _label(name: str, dataset: Dataset, experiment: Experiment) -> tuple[Label, list[Scales]]:
    if name == "chaos":
        return Chaos.of(experiment), []
    outcomes = Scales.of(dataset, measures_of(experiment))
    if name == "engine":
        agreement = Agreement.of(experiment, outcomes)
        engine_type(agreement.experiment.engine)
        return agreement, [outcomes]
    shown = (unseen_causes(experiment.scene) | set(experiment.scene.outcomes)) - set(dataset.manifest.hidden)
    seen = [name for name in experiment.variables if name in shown]
    visible = Scales.of(dataset, measures_of(experiment, seen) if seen else [])
    return Answerability(experiment, outcomes, visible), [outcomes, visible]


def _write(dataset: Dataset, name: str, label: Label, scales: list[Scales], workers: int, progress: bool) -> None:
    pairs = [pair for each in scales for pair in zip(each.measures, each.deviations, strict=True)]
    deviations = {measure.name: deviation for measure, deviation in pairs}
    quantities = {"position", "orientation", "valid", *(f"variables/{measure.variable}" for measure, _ in pairs)}
    paths = ["group_id", *(f"{kind}/{each}" for kind in ("observational", "counterfactual") for each in quantities)]
    size = max(1, min(BATCH_BYTES // (label.rollouts * label.experiment.rollout_bytes), len(dataset) // workers))

    def calls(place: int) -> Iterator[tuple[Arrays]]:
        shard = dataset.shard(place)
        for part in slices(shard.groups, size):
            yield ({path: shard.read(path, part.start, part.stop) for path in paths},)

    with (
        Workers(label.experiment, workers) as pool,
        tqdm(total=len(dataset), desc=name, unit=" groups", disable=not progress, leave=False, delay=1) as bar,
    ):
        for place, shard in enumerate(dataset.shards):
            if is_written(dataset, name, shard, deviations):
                bar.update(len(dataset.manifest.group_ids(shard)))
                continue
            parts = []
            for part in pool.map(label.judge, calls(place)):
                parts.append(part)
                bar.update(len(part[VERDICTS[name]]))
            arrays = {key: np.concatenate([part[key] for part in parts]) for key in parts[0]}
            write_labels(dataset, name, shard, arrays, deviations)
