"""Adds job arrays to Slurm's queue."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from butfor.errors import RunError, import_extra
from butfor.jobs.executors.slurm_allocation import Allocation
from butfor.jobs.executors.slurm_task import SlurmTask

_ANY_NUMBER_OF_TIMEOUTS = 10**6
"""submitit is to requeue a task as often as it asks, since the task itself knows when to give up."""


def enqueue(
    tasks: Sequence[SlurmTask], allocation: Allocation, *, name: str, logs: Path, array_size: int
) -> Iterator[str]:
    """Submit tasks in as many arrays of `array_size` as it takes, and yield each array's job id as it is accepted."""
    submitit = import_extra("submitit", "slurm")
    executor = submitit.SlurmExecutor(logs, max_num_timeout=_ANY_NUMBER_OF_TIMEOUTS)
    executor.update_parameters(job_name=name, array_parallelism=array_size, **allocation.submitit_parameters())
    for start in range(0, len(tasks), array_size):
        try:
            with allocation.environment(), executor.batch():
                jobs = [executor.submit(task) for task in tasks[start : start + array_size]]
        # submitit's own errors are RuntimeErrors.
        except (RuntimeError, OSError) as error:
            raise RunError(f"Slurm refused the job: {' '.join(str(error).split())}") from None
        array_id, _, _task_number = jobs[0].job_id.partition("_")
        yield array_id
