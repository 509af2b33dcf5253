"""What runs on a Slurm node: one task's share of the shards."""

import sys
import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from butfor.datasets.storage.folder import count_notes, shard_indices
from butfor.errors import InputError, RunError, import_extra
from butfor.jobs.building.parts import JobPart
from butfor.jobs.building.resuming import outstanding
from butfor.jobs.building.workers import Workers
from butfor.jobs.executors.local import build_locally
from butfor.jobs.executors.pickled_experiment import PickledExperiment
from butfor.jobs.executors.slurm_allocation import NO_TIME_LIMIT, Allocation
from butfor.jobs.generate import conclude
from butfor.jobs.planning.plan import plan
from butfor.model.recipe import Recipe

if TYPE_CHECKING:
    from submitit.helpers import DelayedSubmission

MOST_STALLS = 3
"""A task that times out this often in a row without finishing a shard is not requeued again."""

STALL_SHARE = 0.25
"""A task that is stopped before this share of its time limit has been preempted, and has not timed out."""


class WorkDone(NamedTuple):
    """A task's finished shards and, before there is a manifest, a filter's notes. More work compares as greater."""

    shards: int = 0
    notes: int = 0


@dataclass
class SlurmTask:
    """Builds some shards of a dataset when it is called. The folder holds all its state, so it can start over.

    Attributes:
        part: Its share of a filter's search.
        shards: The shards that it is to finish.
        stalls: How many time limits in a row it has met without getting further.
        began: When this attempt started, by the monotonic clock, or None before it has.
        done_at_start: What the folder held then.
    """

    folder: Path
    recipe: Recipe
    experiment: PickledExperiment
    part: JobPart
    shards: list[int]
    allocation: Allocation
    stalls: int = 0
    began: float | None = None
    done_at_start: WorkDone = WorkDone()  # noqa: RUF009

    def __call__(self) -> None:
        self.began = time.monotonic()
        self.done_at_start = self._work_done()
        try:
            with Workers(self.experiment.load(), self.allocation.cpus) as workers:
                manifest = plan(self.folder, self.recipe, workers, part=self.part)
                shards = outstanding(self.folder, manifest, self.shards)
                print(f"{len(shards):,} of this task's {len(self.shards):,} shards are to be built", flush=True)
                build_locally(self.folder, manifest, shards, workers, progress=False)
            print(conclude(self.folder, manifest, self.shards, part=self.part))
        except (InputError, RunError) as error:
            sys.exit(f"Error: {error}")

    def checkpoint(self) -> "DelayedSubmission | None":
        """The task to requeue, or None to give up. submitit calls this before a preemption or the time limit."""
        if self._work_done() > self.done_at_start:
            stalls = 0
        elif self._has_timed_out():
            stalls = self.stalls + 1
        else:
            stalls = self.stalls
        if stalls >= MOST_STALLS:
            print("Error: no shard fits in the time limit; submit again with a longer --time or more --cpus")
            return None
        helpers = import_extra("submitit", "slurm").helpers
        requeued: DelayedSubmission = helpers.DelayedSubmission(replace(self, stalls=stalls, began=None))
        return requeued

    def _has_timed_out(self) -> bool:
        if self.allocation.minutes == NO_TIME_LIMIT:
            return False
        limit_seconds = 60 * self.allocation.minutes
        return self.began is not None and time.monotonic() - self.began > STALL_SHARE * limit_seconds

    def _work_done(self) -> WorkDone:
        own_shards = shard_indices(self.folder).intersection(self.shards)
        return WorkDone(shards=len(own_shards), notes=count_notes(self.folder))
