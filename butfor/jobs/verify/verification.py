"""Checks a whole dataset, and rebuilds the shards that are missing or damaged."""

import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from butfor.arrays import Flags, Indices
from butfor.datasets.storage.checksums import is_sound
from butfor.datasets.storage.deleting import tidy
from butfor.datasets.storage.folder import shard_path
from butfor.datasets.storage.manifest import read_manifest
from butfor.datasets.view import StorageLayout
from butfor.errors import InputError, RunError, counted, first_few, read_count
from butfor.jobs.building.progress import progress_bar
from butfor.jobs.building.resimulation import mismatches
from butfor.jobs.building.resuming import replace_shard, require_current
from butfor.jobs.building.workers import Workers, worker_count
from butfor.jobs.executors.local import build_locally
from butfor.jobs.planning.physics_version import OtherPhysics, require_same_physics
from butfor.jobs.planning.probe import require_reproduction, why_not_reproduced
from butfor.jobs.planning.replay import require_replay, require_same_mechanism
from butfor.jobs.planning.request import SceneSource
from butfor.jobs.planning.stored_experiment import runnable_experiment
from butfor.jobs.verify.integrity import TOO_SHORT, shard_problem

DEFAULT_SAMPLE = 64

Problems = dict[int, str]
"""What is wrong with each failing shard, by its index."""


@dataclass(frozen=True)
class Verdict:
    """What `verify` found.

    Attributes:
        folder: The dataset's folder.
        groups: The groups in the dataset.
        shards: The shards in it.
        damage: The problem of each shard that fails, by the name of its file.
        repaired: The problem that each rebuilt shard had.
        kept: The failing shards that match their checksums, which a repair never replaces.
        resimulated: How many groups were simulated again.
        obstacle: Why none could be, where that fails the check.
        skipped: Why none could be, where that is no fault: the dataset has another physics version.
    """

    folder: Path
    groups: int
    shards: int
    damage: dict[str, str]
    repaired: dict[str, str] = field(default_factory=dict)
    resimulated: int = 0
    obstacle: str | None = None
    skipped: str | None = None
    kept: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        lines = [f"{name} {problem}" for name, problem in self.damage.items()]
        lines += [f"rebuilt {name}, which {problem}" for name, problem in self.repaired.items()]
        if not self.damage:
            lines.append(
                f"{self.folder}: {self.groups:,} groups in {counted(self.shards, 'shard')} "
                "are complete, match their checksums, share their pasts and hold their values"
            )
            lines.append(self._resimulation_text())
        return "\n".join(lines)

    def as_json(self) -> dict[str, object]:
        return {**vars(self), "folder": str(self.folder)}

    def _resimulation_text(self) -> str:
        if self.skipped:
            return f"none were simulated again: {self.skipped}"
        if not self.resimulated:
            return "0 were simulated again"
        return f"{self.resimulated:,} were simulated again, and came out as stored"


class Unverified(RunError):
    """A dataset is damaged, or a check could not be made. `verdict` has the details."""

    def __init__(self, verdict: Verdict) -> None:
        super().__init__(_complaint(verdict))
        self.verdict = verdict


def _complaint(verdict: Verdict) -> str:
    folder = verdict.folder
    if not verdict.damage:
        return f"{folder} passes its stored checks, but was not reproduced (see --sample): {verdict.obstacle}"
    reason = verdict.obstacle or verdict.skipped
    if reason:
        advice = f"they cannot be rebuilt here: {reason}"
    elif verdict.kept:
        advice = (
            f"a repair never replaces a shard that is as it was written ({first_few(verdict.kept)}); if this machine "
            f"and scene are the dataset's own, move those out of the folder and run: butfor verify --repair {folder}"
        )
    else:
        advice = f"to rebuild them, run: butfor verify --repair {folder}"
    return (
        f"{len(verdict.damage):,} of {verdict.shards:,} shards of {folder} fail "
        f"({first_few(list(verdict.damage))}); {advice}"
    )


def verify(
    folder: str | os.PathLike[str],
    *,
    repair: bool = False,
    sample: int = DEFAULT_SAMPLE,
    scene: SceneSource | None = None,
    workers: int | None = None,
    progress: bool = True,
) -> Verdict:
    """Check every shard and every group of a dataset, and simulate a sample of the groups again.

    A dataset of another physics version gets every check but the simulation, and its verdict says so in `skipped`.

    Args:
        folder: The dataset.
        repair: Rebuild the shards that are missing or damaged, and check them again. One that matches its checksum
            is never replaced.
        sample: How many evenly spaced groups to simulate again.
        scene: The scene's file or function. It is needed only if the stored scene calls Python functions.
        workers: How many CPUs to use. By default it is all that are allowed.
        progress: Show progress bars.

    Returns:
        The verdict, which names the shards that were `repaired`.

    Raises:
        InputError: If the folder holds no dataset, or `repair` is asked under another physics version.
        RunError: Unless every check passes. Its `verdict.damage` gives the problem of each shard that fails.
    """
    sample = read_count("sample", sample, least=0)
    workers = worker_count(workers)
    checker = _Checker(Path(folder).expanduser(), progress=progress)
    manifest = checker.manifest
    skipped = None
    try:
        require_same_physics(checker.folder, manifest)
    except OtherPhysics as refusal:
        if repair:
            raise
        skipped = str(refusal)

    problems = checker.inspect(range(manifest.shards))
    verdict = replace(checker.verdict(problems), skipped=skipped)
    needs_simulation = sample > 0 or (repair and bool(problems))
    if needs_simulation and not skipped:
        places = np.linspace(0, manifest.groups - 1, min(sample, manifest.groups)).round().astype(np.int64)
        try:
            with Workers(runnable_experiment(checker.folder, manifest, scene), workers) as pool:
                pool.run(require_reproduction, manifest)
                verdict = checker.simulate(pool, places, problems, repair=repair)
        except (InputError, RunError) as error:
            verdict = replace(verdict, obstacle=str(error))
    if verdict.damage or verdict.obstacle:
        raise Unverified(verdict)
    return verdict


class _Checker:
    """The phases of checking one dataset."""

    def __init__(self, folder: Path, *, progress: bool) -> None:
        self.folder = folder
        self.manifest = read_manifest(folder)
        self._layout = StorageLayout.of_manifest(self.manifest, self.manifest.read_experiment(folder))
        self._progress = progress

    def verdict(self, damage: Problems, *, repaired: Problems | None = None, resimulated: int = 0) -> Verdict:
        return Verdict(
            self.folder,
            groups=self.manifest.groups,
            shards=self.manifest.shards,
            damage=self._by_name(damage),
            repaired=self._by_name(repaired or {}),
            resimulated=resimulated,
            kept=list(self._by_name(self._sound(damage))),
        )

    def inspect(self, shards: Collection[int]) -> Problems:
        """The problems that these shards show without any simulation."""
        problems = {}
        with progress_bar(len(shards), shown=self._progress, label="checking", unit="shards") as bar:
            for index in sorted(shards):
                problem = shard_problem(self.folder, self.manifest, self._layout, index)
                if problem:
                    problems[index] = problem
                bar.update()
        return problems

    def simulate(self, workers: Workers, places: Indices, problems: Problems, *, repair: bool) -> Verdict:
        """The verdict after simulating the groups at `places` again, given the problems that `inspect` found."""
        readable = places[~self._lie_in(places, problems)]
        differing = self._compare(workers, readable)
        self._require_majority(workers, readable, differing)
        problems = problems | differing
        sound = self._sound(problems)
        broken = {index: problem for index, problem in problems.items() if index not in sound}
        # Where a sound shard does not reproduce, a rebuilt one might not be what was lost.
        if not (repair and broken) or differing:
            return self.verdict(problems, resimulated=len(readable))

        self._rebuild(workers, broken)
        remaining = self.inspect(broken)
        now_readable = places[self._lie_in(places, broken.keys() - remaining.keys())]
        remaining |= self._compare(workers, now_readable)
        repaired = {index: problem for index, problem in broken.items() if index not in remaining}
        return self.verdict(sound | remaining, repaired=repaired, resimulated=len(readable) + len(now_readable))

    def _sound(self, problems: Problems) -> Problems:
        """The problems of the shards that are as they were written. A short one is lengthened, and loses nothing."""
        return {
            index: problem
            for index, problem in problems.items()
            if problem != TOO_SHORT and is_sound(shard_path(self.folder, index))
        }

    def _compare(self, workers: Workers, places: Indices) -> Problems:
        return {
            place // self.manifest.shard_size: f"does not reproduce: {path} of group {place} comes out differently"
            for place, path in mismatches(self.folder, self.manifest, places, workers)
        }

    def _require_majority(self, workers: Workers, places: Indices, differing: Problems) -> None:
        """Raise `RunError` if most sampled shards differ. They are as written, so this machine is out of line."""
        sampled_shards = np.unique(places // self.manifest.shard_size)
        if len(differing) > len(sampled_shards) / 2:
            first = min(differing)
            raise RunError(
                f"most sampled shards fail here, the first being {shard_path(self.folder, first).name}, "
                f"which {differing[first]}; {why_not_reproduced(workers.experiment, self.manifest)}; "
                "run where the dataset was generated"
            )

    def _rebuild(self, workers: Workers, broken: Problems) -> None:
        require_current(self.folder, self.manifest)
        require_same_mechanism(self.folder, self.manifest, workers)
        short = sorted(index for index, problem in broken.items() if problem == TOO_SHORT)
        require_replay(self.folder, self.manifest, short, workers)
        build_locally(self.folder, self.manifest, sorted(broken), workers, progress=self._progress, build=replace_shard)
        tidy(self.folder, range(self.manifest.shards))

    def _lie_in(self, places: Indices, shards: Collection[int]) -> Flags:
        return np.isin(places // self.manifest.shard_size, list(shards))

    def _by_name(self, problems: Mapping[int, str]) -> dict[str, str]:
        return {shard_path(self.folder, index).name: problems[index] for index in sorted(problems)}
