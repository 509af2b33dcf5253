"""Checks a whole dataset, and rebuilds the shards that fail."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from butfor.arrays import Indices
from butfor.datasets.storage.deleting import tidy
from butfor.datasets.storage.folder import shard_path
from butfor.datasets.storage.manifest import Manifest, read_manifest
from butfor.errors import InputError, RunError, read_count
from butfor.jobs.building.resuming import require_current
from butfor.jobs.building.shard import build_shard
from butfor.jobs.building.workers import Workers, worker_count
from butfor.jobs.executors.local import build_locally
from butfor.jobs.planning.physics_version import OtherPhysics, require_same_physics
from butfor.jobs.planning.probe import differences, require_reproduction
from butfor.jobs.planning.request import SceneSource
from butfor.jobs.verify.integrity import shard_problem
from butfor.jobs.verify.resimulation import mismatches, runnable_experiment
from butfor.model.experiment import Experiment

DEFAULT_SAMPLE = 64
SHOWN = 20


@dataclass(frozen=True)
class Verdict:
    """`damage` and `repaired` give each shard's problem by its file's name. `obstacle` is why none was simulated."""

    folder: Path
    groups: int
    shards: int
    damage: dict[str, str]
    repaired: dict[str, str] = field(default_factory=dict)
    resimulated: int = 0
    obstacle: str | None = None
    skipped: str | None = None

    def __str__(self) -> str:
        problems = [f"{name} {problem}" for name, problem in self.damage.items()]
        problems += [f"rebuilt {name}, which {problem}" for name, problem in self.repaired.items()]
        if self.damage:
            return "\n".join(problems)
        return "\n".join(
            [
                *problems,
                f"{self.folder}: {self.groups:,} groups in {self.shards:,} shard{'s' * (self.shards > 1)} "
                "are complete, match their checksums, share their pasts and hold their values",
                f"none were simulated again: {self.skipped}"
                if self.skipped
                else f"{self.resimulated:,} were simulated again{', and came out as stored' * bool(self.resimulated)}",
            ]
        )

    def as_json(self) -> dict[str, Any]:
        return {**vars(self), "folder": str(self.folder)}


class Unverified(RunError):
    """A dataset is damaged, or a check could not be made."""

    def __init__(self, verdict: Verdict) -> None:
        names, folder = list(verdict.damage), verdict.folder
        shown = ", ".join(names[:SHOWN]) + ", ..." * (len(names) > SHOWN)
        reason = verdict.obstacle or verdict.skipped
        way = f"they cannot be rebuilt here: {reason}" if reason else None
        super().__init__(
            f"{len(names):,} of {verdict.shards:,} shards of {folder} are missing or damaged ({shown}); "
            + (way or f"to rebuild them, run: butfor verify --repair {folder}")
            if names
            else f"{folder} passes its stored checks, but was not reproduced (see --sample): {verdict.obstacle}"
        )
        self.verdict = verdict


def verify(
    folder: str | os.PathLike[str],
    *,
    repair: bool = False,
    sample: int = DEFAULT_SAMPLE,
    scene: SceneSource | None = None,
    workers: int | None = None,
    progress: bool = True,
) -> Verdict:
    """Check every shard and every group, and simulate `sample` evenly spaced groups again.

    With `repair`, the shards that fail are rebuilt and checked again. `scene` is needed only if the dataset's scene
    calls Python functions. Raises `Unverified`, a `RunError` that has the `verdict`, unless every check passes.
    """
    folder, sample = Path(folder).expanduser(), read_count("sample", sample, least=0)
    count = worker_count(workers)
    manifest = read_manifest(folder)
    if repair:
        require_same_physics(folder, manifest)
    stored = manifest.read_experiment(folder)
    problems = _inspect(folder, manifest, stored, range(manifest.shards), progress)
    verdict = Verdict(folder, manifest.groups, manifest.shards, _named(folder, problems))
    if sample or problems:
        try:
            require_same_physics(folder, manifest)
        except OtherPhysics as error:
            verdict = replace(verdict, skipped=str(error))
    if not verdict.skipped and (sample or (repair and problems)):
        places = np.linspace(0, manifest.groups - 1, min(sample, manifest.groups)).round().astype(np.int64)
        try:
            with Workers(runnable_experiment(folder, manifest, scene), count) as pool:
                pool.run(require_reproduction, manifest)
                verdict = _simulate(verdict, manifest, pool, problems, places, repair, progress)
        except (InputError, RunError) as error:
            verdict = replace(verdict, obstacle=str(error))
    if verdict.damage or verdict.obstacle:
        raise Unverified(verdict)
    return verdict


def _simulate(
    verdict: Verdict,
    manifest: Manifest,
    workers: Workers,
    problems: dict[int, str],
    places: Indices,
    repair: bool,
    progress: bool,
) -> Verdict:
    folder = verdict.folder

    def compare(places: Indices) -> dict[int, str]:
        return {
            place // manifest.shard_size: f"does not reproduce: {path} of group {place} comes out differently"
            for place, path in mismatches(folder, manifest, places, workers)
        }

    waiting = np.isin(places // manifest.shard_size, list(problems))
    differing = compare(places[~waiting])
    # These shards are as they were written. If most differ, it is this machine that is out of line.
    if 2 * len(differing) > len(np.unique(places[~waiting] // manifest.shard_size)):
        name, problem = next(iter(_named(folder, differing).items()))
        raise RunError(
            f"most sampled shards fail here, the first being {name}, which {problem}; "
            f"{differences(workers.experiment, manifest)}; run where the dataset was generated"
        )
    problems = problems | differing
    if not (repair and problems):
        return replace(verdict, damage=_named(folder, problems), resimulated=int((~waiting).sum()))
    require_current(folder, manifest)
    build_locally(folder, manifest, sorted(problems), workers, progress, build=build_shard)
    tidy(folder, range(manifest.shards))
    left = _inspect(folder, manifest, workers.experiment, sorted(problems), progress)
    left |= compare(places[np.isin(places // manifest.shard_size, list(problems.keys() - left))])
    repaired = _named(folder, {index: problems[index] for index in problems.keys() - left})
    return replace(verdict, damage=_named(folder, left), repaired=repaired, resimulated=len(places))


def _inspect(
    folder: Path, manifest: Manifest, experiment: Experiment, shards: Sequence[int], progress: bool
) -> dict[int, str]:
    bar = tqdm(shards, desc="checking", unit=" shards", disable=not progress, leave=False, delay=0.5)
    return {index: problem for index in bar if (problem := shard_problem(folder, manifest, experiment, index))}


def _named(folder: Path, problems: dict[int, str]) -> dict[str, str]:
    return {shard_path(folder, index).name: problems[index] for index in sorted(problems)}
