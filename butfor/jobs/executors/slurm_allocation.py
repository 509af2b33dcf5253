"""What each task asks of Slurm."""

import math
import re
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from butfor.errors import InputError

WARNING_SECONDS = 30
"""How long before its time limit a task requeues itself. Slurm may send the signal up to a minute early."""

OWN_OPTIONS = {
    **{name: f"use --{name}" for name in ("partition", "time")},
    "cpus-per-task": "use --cpus",
    "mem": "use --memory",
    **dict.fromkeys(("array", "nodes", "ntasks", "ntasks-per-node"), "use --tasks"),
    **dict.fromkeys(("job-name", "output", "error", "signal", "wrap"), "butfor sets it"),
}


@dataclass(frozen=True)
class Allocation:
    """`options` are long options of sbatch, with True for one that takes no value."""

    minutes: int
    cpus: int
    options: Mapping[str, str | bool]

    @classmethod
    def of(
        cls, partition: str | None, time: int | str, cpus: int, memory: str | None, extra: Mapping[str, Any]
    ) -> "Allocation":
        if memory is not None and not re.fullmatch("[0-9]+[KMGT]B?", str(memory).upper()):
            raise InputError(f"memory {memory!r} cannot be used; give a whole number and a unit, as in 4G or 500M")
        options = {str(key).lstrip("-").replace("_", "-"): value for key, value in extra.items()}
        for key in options.keys() & OWN_OPTIONS:
            raise InputError(f"Slurm's option {key} cannot be given; {OWN_OPTIONS[key]}")
        options |= {"partition": partition, "mem": memory}
        given = {key: value is True or str(value) for key, value in options.items() if value not in (None, False)}
        for key, value in given.items():
            if not re.fullmatch("[a-z][a-z-]+", key) or not str(value).isprintable():
                raise InputError(f"Slurm's option {key!r} cannot be used; write NAME or NAME=VALUE, on one line")
        return cls(_minutes(time), cpus, given)

    def parameters(self) -> dict[str, Any]:
        """For submitit."""
        return {
            "time": self.minutes,
            "cpus_per_task": self.cpus,
            "srun_args": [f"--cpus-per-task={self.cpus}"],
            "signal_delay_s": WARNING_SECONDS,
            "stderr_to_stdout": True,
            "additional_parameters": {"requeue": True, **self.options},
        }

    def require_accepted(self) -> None:
        """Ask Slurm whether it would take such a task, before anything is written or deleted."""
        options = {"time": self.minutes, "cpus-per-task": self.cpus, **self.options}
        flags = [f"--{key}" if value is True else f"--{key}={value}" for key, value in options.items()]
        answer = subprocess.run(["sbatch", "--test-only", *flags, "--wrap=true"], capture_output=True, text=True)
        if answer.returncode:
            raise InputError(f"Slurm refuses {' '.join(flags)}: {' '.join(answer.stderr.split())}")


def _minutes(time: int | str) -> int:
    match = re.fullmatch(r"([0-9]{1,7})|(?:([0-9]{1,4})-)?([0-9]{1,5}):([0-5][0-9]):([0-5][0-9])", str(time))
    minutes, days, hours, more, seconds = (int(each or 0) for each in match.groups()) if match else [0] * 5
    total = minutes + (days * 24 + hours) * 60 + more + math.ceil(seconds / 60)
    if total < 2:
        raise InputError(f"time {time!r} cannot be used; give at least 2 minutes, as in 90, 1:30:00 or 2-00:00:00")
    return total
