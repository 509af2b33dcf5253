"""Submits a dataset's missing shards to Slurm, as job arrays whose tasks requeue themselves."""

import hashlib
import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from time import sleep

from butfor.datasets.storage.deleting import tidy
from butfor.datasets.storage.folder import LOGS, REPLACED, reporting_faults
from butfor.datasets.storage.manifest import Manifest, read_manifest, write_manifest
from butfor.datasets.storage.overwriting import has_replaced, put_back, set_aside, undoing_failed_overwrite
from butfor.datasets.storage.shards import survey
from butfor.datasets.summary import Summary
from butfor.errors import InputError, RunError, counted, import_extra, read_count
from butfor.installation import require_simulation
from butfor.jobs.building.parts import JobPart
from butfor.jobs.building.resuming import outstanding
from butfor.jobs.building.workers import Workers
from butfor.jobs.executors.pickled_experiment import PickledExperiment
from butfor.jobs.executors.slurm_allocation import Allocation
from butfor.jobs.executors.slurm_commands import PATIENT_PAUSES, cancel, is_queued, max_array_size
from butfor.jobs.executors.slurm_queue import enqueue
from butfor.jobs.executors.slurm_task import SlurmTask
from butfor.jobs.generate import conclude
from butfor.jobs.planning.keywords import recipe_settings, takes_recipe
from butfor.jobs.planning.plan import plan, propose
from butfor.jobs.planning.request import SceneSource, make_request
from butfor.jobs.planning.selection import select
from butfor.model.experiment import Resample
from butfor.model.recipe import Recipe

DEFAULT_TASKS = 256

PILOT_GROUPS = 10
"""Before it overwrites a dataset, a filter must find this many groups on the submitting machine."""

FIRST_POLL_SECONDS = 1.0
LONGEST_POLL_SECONDS = 60.0
POLL_GROWTH = 1.1
"""The longer a job has run, the less often Slurm is asked whether it has ended."""


@dataclass(frozen=True)
class Submission:
    """What `submit` has queued.

    Attributes:
        folder: The dataset's folder.
        name: The name that all its jobs have in the queue.
        jobs: The ids of the job arrays. There are none if no shard was missing.
        tasks: How many tasks the arrays hold.
        shards: How many shards those are to build.
        clusters: The clusters that they went to, or None for this machine's own.
    """

    folder: Path
    name: str
    jobs: list[str]
    tasks: int
    shards: int
    clusters: str | None = None

    def __str__(self) -> str:
        if not self.jobs:
            return f"{self.folder} has every shard, so nothing was submitted"
        return (
            f"submitted {counted(self.shards, 'shard')} as {counted(self.tasks, 'task')} "
            f"of job {', '.join(self.jobs)}, named {self.name}\n"
            f"logs: {self.folder / LOGS}\n"
            f"progress: butfor info {self.folder}"
        )

    def as_json(self) -> dict[str, object]:
        return {**vars(self), "folder": str(self.folder)}

    def wait(self) -> Summary:
        """Wait until no task is left in the queue.

        Returns:
            The summary of the whole dataset.

        Raises:
            RunError: If shards are still missing, or over 1% of an arm's rollouts are invalid.
        """
        _wait_until_gone(self.name, self.clusters)
        kept = f"; the old dataset is kept in {self.folder / REPLACED}" if has_replaced(self.folder) else ""
        try:
            manifest = read_manifest(self.folder)
        except InputError:
            raise RunError(f"the tasks ended before the dataset was begun; see {self.folder / LOGS}{kept}") from None
        missing = outstanding(self.folder, manifest, range(manifest.shards))
        if missing:
            raise RunError(
                f"the tasks ended with {len(missing):,} of {manifest.shards:,} shards missing, since they failed or "
                f"Slurm cancelled them; see {self.folder / LOGS}, and submit again, without --overwrite{kept}"
            )
        return conclude(self.folder, manifest, range(manifest.shards))


@takes_recipe
def submit(
    scene: SceneSource,
    output: str | os.PathLike[str] | None = None,
    *,
    groups: int | None = None,
    seed: int | None = None,
    do: str | Sequence[str] | None = None,
    repeats: int | None = None,
    resample: Resample | None = None,
    set: Mapping[str, object] | None = None,
    where: str | None = None,
    engine: str | None = None,
    contacts: bool | None = None,
    render: str | Sequence[str] | None = None,
    resolution: int | str | Sequence[int] | None = None,
    shard_size: int | None = None,
    workers: int | None = None,
    partition: str | None = None,
    time: int | str | None = None,
    cpus: int | None = None,
    memory: str | None = None,
    tasks: int = DEFAULT_TASKS,
    slurm: Mapping[str, object] | None = None,
    overwrite: bool = False,
) -> Submission:
    """Queue on Slurm the shards that `generate` would write and the folder lacks, and return without waiting.

    Args:
        {recipe}
        workers: The CPUs for each task, unless `cpus` is given.
        partition: The partition to run in. By default it is the cluster's.
        time: Each task's time limit, in minutes or as "[D-]H:MM:SS". A task that reaches it is requeued.
            By default it is SBATCH_TIMELIMIT, or else 60.
        cpus: The CPUs for each task. By default it is 1.
        memory: The memory for each task, as in "4G". By default it is the cluster's.
        tasks: The most tasks to share the shards between.
        slurm: Further long options of sbatch by name, with True for one that takes no value. These, and
            the arguments above, override sbatch's SBATCH_ variables.
        overwrite: Replace the dataset that the folder holds. It is deleted only once the new one is complete.

    Returns:
        The submission, which has the ids of its `jobs`, and can `wait()` for them.

    Raises:
        InputError: If the request cannot be used, or tasks for the folder are still in the queue. Nothing is written.
        RunError: If Slurm fails, or refuses the job.
    """
    settings = recipe_settings(locals())
    require_simulation()
    import_extra("submitit", "slurm")
    request = make_request(scene, settings)
    if cpus is None:
        cpus = request.workers or 1
    allocation = Allocation.of(
        time=time, cpus=read_count("cpus", cpus), partition=partition, memory=memory, extra=slurm
    )
    most_tasks = read_count("tasks", tasks)
    folder = request.folder.resolve()
    _require_plain_path(folder)
    name = _job_name(folder)
    array_size = max_array_size()
    # Pickling can be refused, so it is tried before the folder is touched.
    PickledExperiment.of(request.experiment)
    if is_queued(name, allocation.clusters):
        raise InputError(f"tasks for {folder} are still in the queue; wait for them, or run: scancel --name {name}")

    with undoing_failed_overwrite(folder, overwrite=overwrite), Workers(request.experiment, 1) as pool:
        proposed = propose(folder, request.recipe, pool, overwrite=overwrite).manifest
        allocation.require_accepted(min(array_size, most_tasks, proposed.shards))
        earlier = None if overwrite else _manifest_if_any(folder)
        manifest = _prepare_folder(folder, request.recipe, proposed, pool, overwrite=overwrite)
        shards = _shards_to_build(folder, manifest)
    # Planning may have given the scene the dataset's own convex pieces.
    experiment = PickledExperiment.of(pool.experiment)

    count = min(most_tasks, len(shards))
    work = [
        SlurmTask(folder, manifest.recipe, experiment, JobPart(number, count), shards[number::count], allocation)
        for number in range(count)
    ]
    jobs: list[str] = []
    try:
        for job in enqueue(work, allocation, name=name, logs=folder / LOGS, array_size=array_size):
            jobs.append(job)
    except RunError as refusal:
        if overwrite and has_replaced(folder):
            cancel(name, allocation.clusters)
            _wait_until_gone(name, allocation.clusters)
            put_back(folder)
        elif jobs:
            raise RunError(f"{refusal}; job {', '.join(jobs)} stays queued, so submit again when it ends") from None
        elif earlier and earlier.groups != manifest.groups:
            # Under the larger manifest, a dataset that was complete would not open.
            write_manifest(folder, earlier, pool.experiment.scene)
        raise
    return Submission(folder, name, jobs, tasks=count, shards=len(shards), clusters=allocation.clusters)


def _wait_until_gone(name: str, clusters: str | None) -> None:
    pause = FIRST_POLL_SECONDS
    while is_queued(name, clusters, PATIENT_PAUSES):
        pause = min(pause * POLL_GROWTH, LONGEST_POLL_SECONDS)
        sleep(pause)


def _manifest_if_any(folder: Path) -> Manifest | None:
    with suppress(InputError, RunError):
        return read_manifest(folder)
    return None


def _require_plain_path(folder: Path) -> None:
    if re.search(r"[%\\\n\"']", str(folder)):
        raise InputError(f"Slurm cannot write logs under {str(folder)!r}; choose a path without %, \\ or quotes")


def _job_name(folder: Path) -> str:
    """A name that depends only on the folder, so that a later submission finds this one's tasks in the queue."""
    return f"butfor-{hashlib.sha256(bytes(folder)).hexdigest()[:12]}"


def _prepare_folder(folder: Path, recipe: Recipe, proposed: Manifest, workers: Workers, *, overwrite: bool) -> Manifest:
    """The dataset's manifest. A filter's search is work for the cluster, so with one it is the tasks that write it."""
    if not proposed.awaits_filter:
        return plan(folder, recipe, workers, overwrite=overwrite)
    if overwrite and folder.exists():
        # This raises if the filter passes next to nothing.
        select(workers, proposed.resized(min(proposed.groups, PILOT_GROUPS)), progress=False)
        with reporting_faults(folder):
            set_aside(folder)
    return proposed


def _shards_to_build(folder: Path, manifest: Manifest) -> list[int]:
    every_shard = set(range(manifest.shards))
    if manifest.awaits_filter:
        # Only a shard whose groups have all been found can be finished.
        found_groups = len(manifest.selection.ids) if manifest.selection else 0
        finished = survey(folder, manifest, range(found_groups // manifest.shard_size)).finished
        return sorted(every_shard.difference(finished))
    shards = outstanding(folder, manifest, every_shard)
    tidy(folder, every_shard.difference(shards))
    return shards
