"""Asks Slurm about its queue, and adds job arrays to it."""

import os
import re
import subprocess
from collections.abc import Sequence
from pathlib import Path

from butfor.errors import InputError, RunError, import_extra
from butfor.jobs.executors.slurm_allocation import Allocation
from butfor.jobs.executors.slurm_task import SlurmTask

_ANY_NUMBER_OF_TIMEOUTS = 10**6
"""submitit is to requeue a task as often as it asks, since the task itself knows when to give up."""


def max_array_size() -> int:
    """The most tasks in one job array. It is 1 where arrays are switched off, and submitit then submits plain jobs."""
    match = re.search(r"^MaxArraySize\s*=\s*(?P<size>\d+)", _output_of("scontrol", "show", "config"), re.MULTILINE)
    return max(int(match["size"]), 1) if match else 1


def is_queued(name: str) -> bool:
    """Whether any job of this name is waiting or running."""
    return bool(_output_of("squeue", "--noheader", "--format=%i", f"--name={name}").strip())


def enqueue(tasks: Sequence[SlurmTask], allocation: Allocation, *, name: str, logs: Path, array_size: int) -> list[str]:
    """Submit tasks in as many arrays of `array_size` as it takes, and return those arrays' job ids."""
    submitit = import_extra("submitit", "slurm")
    executor = submitit.SlurmExecutor(logs, max_num_timeout=_ANY_NUMBER_OF_TIMEOUTS)
    executor.update_parameters(job_name=name, array_parallelism=array_size, **allocation.submitit_parameters())
    # The variables of a job that this runs in are hidden from the new ones, but sbatch must still find the cluster.
    configuration = {key: value for key, value in os.environ.items() if key.startswith("SLURM_CONF")}
    array_ids: list[str] = []
    for start in range(0, len(tasks), array_size):
        try:
            with submitit.helpers.clean_env(), executor.batch():
                os.environ.update(configuration)
                jobs = [executor.submit(task) for task in tasks[start : start + array_size]]
        except (submitit.core.utils.FailedJobError, OSError) as error:
            kept = f"; job {', '.join(array_ids)} stays queued, so submit again when it ends" if array_ids else ""
            raise RunError(f"Slurm refused the job: {' '.join(str(error).split())}{kept}") from None
        array_id, _, _task_number = jobs[0].job_id.partition("_")
        array_ids.append(array_id)
    return array_ids


def _output_of(program: str, *arguments: str) -> str:
    try:
        return subprocess.run([program, *arguments], capture_output=True, text=True, check=True).stdout
    except FileNotFoundError:
        raise InputError(
            f"there is no {program} here; submit from a Slurm login node, or use `generate --part` or `--dask`"
        ) from None
    except subprocess.CalledProcessError as error:
        raise RunError(f"{program} failed: {' '.join(error.stderr.split())}; is Slurm up?") from None
