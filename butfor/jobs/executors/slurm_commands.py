"""Runs Slurm's commands that only report, and reads their answers."""

import os
import re
import subprocess
from collections.abc import Sequence
from time import sleep
from typing import NamedTuple

from butfor.errors import InputError, RunError

BRIEF_PAUSES = (1.0, 3.0)
PATIENT_PAUSES = (1.0, 3.0, 10.0, 30.0, 60.0, 120.0, 240.0)
"""Seconds to wait before asking again, since a busy or restarting controller fails a request now and then."""

_IN_SERVICE = ("idle", "mixed", "allocated", "completing")


class Node(NamedTuple):
    """A node in one partition, whose name ends in * if it is the default."""

    partition: str
    cpus: int
    megabytes: int


def max_array_size() -> int:
    """The most tasks in one job array. It is 1 where arrays are switched off, and submitit then submits plain jobs."""
    configuration = _output_of("scontrol", "show", "config")
    limits = re.findall(
        r"(?:^MaxArraySize\s*=\s*|\bmax_array_tasks=)(\d+)", configuration, re.MULTILINE | re.IGNORECASE
    )
    return max(min(map(int, limits), default=1), 1)


def is_queued(name: str, clusters: str | None, pauses: Sequence[float] = BRIEF_PAUSES) -> bool:
    """Whether any job of this name is waiting or running, in a hidden partition too."""
    listing = _output_of(
        "squeue", "--all", "--noheader", "--format=%i", f"--name={name}", *_on(clusters), pauses=pauses
    )
    # Each cluster's jobs follow a line with its name.
    return any(line[:1].isdigit() for line in listing.splitlines())


def cancel(name: str, clusters: str | None) -> None:
    """Cancel the jobs of this name. Those that are running take a while to end."""
    _output_of("scancel", f"--name={name}", *_on(clusters))


def nodes_out_of_service(clusters: str | None) -> list[Node]:
    """The nodes that take no job for now: those that are drained, down or reserved."""
    listing = _output_of("sinfo", "--all", "--Node", "--noheader", "--format=%P %c %m %T", *_on(clusters))
    rows = re.findall(r"^(\S+) (\d+) (\d+) (\S+)$", listing, re.MULTILINE)
    return [
        Node(partition, int(cpus), int(megabytes))
        for partition, cpus, megabytes, state in rows
        if state not in _IN_SERVICE
    ]


def _on(clusters: str | None) -> list[str]:
    return [f"--clusters={clusters}"] if clusters else []


def _output_of(program: str, *arguments: str, pauses: Sequence[float] = BRIEF_PAUSES) -> str:
    # A user's defaults, such as SQUEUE_PARTITION, would hide jobs and nodes.
    environment = {key: value for key, value in os.environ.items() if not key.startswith(f"{program.upper()}_")}
    remaining = list(pauses)
    while True:
        try:
            answer = subprocess.run([program, *arguments], capture_output=True, text=True, env=environment)
        except FileNotFoundError:
            raise InputError(
                f"there is no {program} here; submit from a Slurm login node, or use `generate --part` or `--dask`"
            ) from None
        # squeue can print an error, list nothing and still exit 0.
        if answer.returncode == 0 and (answer.stdout.strip() or "error" not in answer.stderr):
            return answer.stdout
        if not remaining:
            raise RunError(f"{program} failed: {' '.join(answer.stderr.split())}; is Slurm up?")
        sleep(remaining.pop(0))
