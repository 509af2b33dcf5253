"""What each task asks of Slurm."""

import re
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import timedelta
from typing import Self

from butfor.arrays import ceil_div
from butfor.errors import InputError

WARNING_SECONDS = 30
"""How long before its time limit a task requeues itself. Slurm may send the signal up to a minute early."""

LEAST_MINUTES = 2
"""With less, that signal could come as soon as the task starts."""

RESERVED_OPTIONS = {
    "partition": "use --partition",
    "time": "use --time",
    "cpus-per-task": "use --cpus",
    "mem": "use --memory",
    **dict.fromkeys(("array", "nodes", "ntasks", "ntasks-per-node"), "use --tasks"),
    **dict.fromkeys(("job-name", "output", "error", "signal", "wrap"), "butfor sets it"),
}
"""The options of sbatch that a user may not pass through, each with the advice to give."""

_CLOCK_TIME = re.compile(
    r"(?:(?P<days>[0-9]{1,4})-)?(?P<hours>[0-9]{1,5}):(?P<minutes>[0-5][0-9]):(?P<seconds>[0-5][0-9])"
)


@dataclass(frozen=True)
class Allocation:
    """One task's time limit and CPUs, and further long `options` of sbatch, with True for one that takes no value."""

    minutes: int
    cpus: int
    options: Mapping[str, str | bool]

    @classmethod
    def of(
        cls,
        *,
        time: int | str,
        cpus: int,
        partition: str | None = None,
        memory: str | None = None,
        extra: Mapping[str, object] | None = None,
    ) -> Self:
        """The allocation that a user's arguments to `submit` describe. Raises `InputError` for a malformed one."""
        if memory is not None and not re.fullmatch("[0-9]+[KMGT]B?", str(memory).upper()):
            raise InputError(f"memory {memory!r} cannot be used; give a whole number and a unit, as in 4G or 500M")
        given = _with_sbatch_names(extra or {}) | {"partition": partition, "mem": memory}
        options: dict[str, str | bool] = {}
        for name, value in given.items():
            if value in (None, False):
                continue
            if not re.fullmatch("[a-z][a-z-]+", name) or not str(value).isprintable():
                raise InputError(f"Slurm's option {name!r} cannot be used; write NAME or NAME=VALUE, on one line")
            options[name] = True if value is True else str(value)
        return cls(_read_minutes(time), cpus, options)

    def submitit_parameters(self) -> dict[str, object]:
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
        flags = [f"--{name}" if value is True else f"--{name}={value}" for name, value in options.items()]
        answer = subprocess.run(["sbatch", "--test-only", *flags, "--wrap=true"], capture_output=True, text=True)
        if answer.returncode:
            raise InputError(f"Slurm refuses {' '.join(flags)}: {' '.join(answer.stderr.split())}")


def _with_sbatch_names(extra: Mapping[str, object]) -> dict[str, object]:
    """The options under sbatch's spelling, so that `--mail-type` and `mail_type` both become `mail-type`."""
    options = {str(name).lstrip("-").replace("_", "-"): value for name, value in extra.items()}
    for name in options:
        if name in RESERVED_OPTIONS:
            raise InputError(f"Slurm's option {name} cannot be given; {RESERVED_OPTIONS[name]}")
    return options


def _read_minutes(time: int | str) -> int:
    """A time limit in whole minutes, rounded up, from minutes or from "[D-]H:MM:SS"."""
    minutes = None
    if re.fullmatch("[0-9]{1,7}", str(time)):
        minutes = int(time)
    elif clock := _CLOCK_TIME.fullmatch(str(time)):
        length = timedelta(**{unit: int(amount) for unit, amount in clock.groupdict(default="0").items()})
        minutes = ceil_div(int(length.total_seconds()), 60)
    if minutes is None or minutes < LEAST_MINUTES:
        raise InputError(
            f"time {time!r} cannot be used; give at least {LEAST_MINUTES} minutes, as in 90, 1:30:00 or 2-00:00:00"
        )
    return minutes
