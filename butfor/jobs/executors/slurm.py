"""Submits a dataset's missing shards to Slurm, as job arrays whose tasks requeue themselves."""

import hashlib
import os
import re
import subprocess
import sys
import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from butfor.datasets.storage.deleting import tidy
from butfor.datasets.storage.folder import LOGS, shard_indices
from butfor.datasets.storage.manifest import Manifest, read_manifest
from butfor.datasets.storage.shards import survey
from butfor.datasets.summary import Summary
from butfor.errors import InputError, RunError, import_extra, read_count
from butfor.jobs.building.parts import JobPart
from butfor.jobs.building.resuming import outstanding
from butfor.jobs.building.workers import Workers
from butfor.jobs.executors.local import build_locally
from butfor.jobs.executors.pickled_experiment import Parcel
from butfor.jobs.executors.slurm_allocation import Allocation
from butfor.jobs.generate import conclude
from butfor.jobs.planning.plan import clear, draft, plan
from butfor.jobs.planning.request import SceneSource, make_request
from butfor.model.recipe import Recipe

DEFAULT_TASKS = 256

MOST_STALLS = 3
"""A task that times out this often in a row without finishing a shard is not requeued again."""


@dataclass(frozen=True)
class Submission:
    """`jobs` are the ids of the arrays. They hold `tasks` tasks, which build `shards` shards."""

    folder: Path
    name: str
    jobs: list[str]
    tasks: int
    shards: int

    def __str__(self) -> str:
        if not self.jobs:
            return f"{self.folder} has every shard, so nothing was submitted"
        return (
            f"submitted {self.shards:,} shard{'s' * (self.shards > 1)} as {self.tasks:,} task{'s' * (self.tasks > 1)} "
            f"of job {', '.join(self.jobs)}, named {self.name}\n"
            f"logs: {self.folder / LOGS}\nprogress: butfor info {self.folder}"
        )

    def as_json(self) -> dict[str, Any]:
        return {**vars(self), "folder": str(self.folder)}

    def wait(self) -> Summary:
        """Returns when no task is left in the queue. Raises `RunError` as `generate` does."""
        pause = 1.0
        while _queued(self.name):
            time.sleep(pause := min(pause * 1.1, 60))
        try:
            manifest = read_manifest(self.folder)
        except InputError:
            raise RunError(f"the tasks ended before the dataset was begun; see {self.folder / LOGS}") from None
        if lacking := outstanding(self.folder, manifest, range(manifest.shards)):
            raise RunError(
                f"the tasks ended with {len(lacking):,} of {manifest.shards:,} shards missing; "
                f"see {self.folder / LOGS}, and submit again"
            )
        return conclude(self.folder, manifest)


def submit(
    scene: SceneSource,
    output: str | os.PathLike[str] | None = None,
    *,
    partition: str | None = None,
    time: int | str = 60,
    cpus: int | None = None,
    memory: str | None = None,
    tasks: int = DEFAULT_TASKS,
    slurm: Mapping[str, Any] | None = None,
    overwrite: bool = False,
    **settings: Any,
) -> Submission:
    """Queue what `generate` would write with these `settings`, as at most `tasks` tasks, and return.

    `time` (minutes, or "H:MM:SS"), `cpus` and `memory` ("4G") are for each task. `slurm` has further options of sbatch.
    """
    submitit = import_extra("submitit", "slurm")
    request = make_request(scene, settings | {"output": output})
    cpus = read_count("cpus", request.workers or 1 if cpus is None else cpus)
    allocation, tasks = Allocation.of(partition, time, cpus, memory, slurm or {}), read_count("tasks", tasks)
    folder = request.folder.resolve()
    if re.search(r"[%\\\n\"']", str(folder)):
        raise InputError(f"Slurm cannot write logs under {str(folder)!r}; choose a path without %, \\ or quotes")
    name = f"butfor-{hashlib.sha256(bytes(folder)).hexdigest()[:12]}"
    array_size, parcel = _max_array_size(), Parcel.of(request.experiment)
    if _queued(name):
        raise InputError(f"tasks for {folder} are still in the queue; wait for them, or run: scancel --name {name}")
    allocation.require_accepted()
    with Workers(request.experiment, 1) as workers:
        manifest = _begin(folder, request.recipe, workers, overwrite)
    shards = _lacking(folder, manifest)
    count = min(tasks, len(shards))
    work = [
        Task(folder, manifest.recipe, parcel, JobPart(number, count), shards[number::count], allocation)
        for number in range(count)
    ]
    executor = submitit.SlurmExecutor(folder / LOGS, max_num_timeout=10**6)
    executor.update_parameters(job_name=name, array_parallelism=array_size, **allocation.parameters())
    jobs: list[str] = []
    # The variables of a job that this runs in are hidden from the new ones, but sbatch must still find the cluster.
    configuration = {key: value for key, value in os.environ.items() if key.startswith("SLURM_CONF")}
    for start in range(0, count, array_size):
        try:
            with submitit.helpers.clean_env(), executor.batch():
                os.environ.update(configuration)
                first, *_ = [executor.submit(task) for task in work[start : start + array_size]]
        except (submitit.core.utils.FailedJobError, OSError) as error:
            kept = f"; job {', '.join(jobs)} stays queued, so submit again when it ends" if jobs else ""
            raise RunError(f"Slurm refused the job: {' '.join(str(error).split())}{kept}") from None
        jobs.append(first.job_id.partition("_")[0])
    return Submission(folder, name, jobs, count, len(shards))


@dataclass
class Task:
    """Some shards of a dataset. `stalls` counts the time limits in a row that it has met without finishing one."""

    folder: Path
    recipe: Recipe
    parcel: Parcel
    part: JobPart
    shards: list[int]
    allocation: Allocation
    stalls: int = 0
    began: float = 0.0
    held: int = 0

    def __call__(self) -> None:
        self.began, self.held = time.monotonic(), self._held()
        try:
            with Workers(self.parcel.open(), self.allocation.cpus) as workers:
                manifest = plan(self.folder, self.recipe, workers, False, False, self.part)
                shards = outstanding(self.folder, manifest, self.shards)
                print(f"{len(shards):,} of this task's {len(self.shards):,} shards are to be built", flush=True)
                build_locally(self.folder, manifest, shards, workers, progress=False)
            print(conclude(self.folder, manifest, self.part, self.shards))
        except (InputError, RunError) as error:
            sys.exit(f"Error: {error}")

    def checkpoint(self) -> Any:
        """What submitit requeues on a warning of preemption or of the time limit. The shards are the only state."""
        timed_out = self.began and time.monotonic() - self.began > self.allocation.minutes * 60 / 4
        stalls = 0 if self._held() > self.held else self.stalls + bool(timed_out)
        if stalls >= MOST_STALLS:
            print("Error: no shard fits in the time limit; submit again with a longer --time or more --cpus")
            return None
        return import_extra("submitit", "slurm").helpers.DelayedSubmission(replace(self, stalls=stalls, began=0.0))

    def _held(self) -> int:
        """Grows with each of this task's shards and, before there is a manifest, with a filter's notes."""
        notes = sum(1 for _ in self.folder.glob(".filter-*"))
        return notes + 10**9 * len(shard_indices(self.folder).intersection(self.shards))


def _begin(folder: Path, recipe: Recipe, workers: Workers, overwrite: bool) -> Manifest:
    """A filter's search is work for the cluster, so with one it is the tasks that write the manifest."""
    manifest, _ = draft(folder, recipe, workers, overwrite)
    if not manifest.awaits_filter:
        return plan(folder, recipe, workers, overwrite, progress=False)
    if overwrite:
        clear(folder)
    return manifest


def _lacking(folder: Path, manifest: Manifest) -> list[int]:
    if manifest.awaits_filter:
        whole = len(manifest.selection.ids) // manifest.shard_size if manifest.selection else 0
        return sorted(set(range(manifest.shards)) - set(survey(folder, manifest, range(whole)).finished))
    shards = outstanding(folder, manifest, range(manifest.shards))
    tidy(folder, set(range(manifest.shards)) - set(shards))
    return shards


def _max_array_size() -> int:
    """One, where arrays are switched off, since submitit then submits plain jobs."""
    match = re.search(r"^MaxArraySize\s*=\s*(\d+)", _ask("scontrol", "show", "config"), re.MULTILINE)
    return max(int(match[1]), 1) if match else 1


def _queued(name: str) -> bool:
    return bool(_ask("squeue", "--noheader", "--format=%i", f"--name={name}").strip())


def _ask(*command: str) -> str:
    try:
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout
    except FileNotFoundError:
        raise InputError(
            f"there is no {command[0]} here; submit from a Slurm login node, or use `generate --part` or `--dask`"
        ) from None
    except subprocess.CalledProcessError as error:
        raise RunError(f"{command[0]} failed: {' '.join(error.stderr.split())}; is Slurm up?") from None
