"""What each task asks of Slurm."""

import os
import re
import subprocess
from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from datetime import timedelta
from typing import Self

from butfor.arrays import ceil_div
from butfor.errors import InputError
from butfor.jobs.executors.slurm_commands import nodes_out_of_service
from butfor.jobs.executors.slurm_environment import sbatch_environment, stands_for

WARNING_SECONDS = 30
"""How long before its time limit a task requeues itself. Slurm may send the signal up to a minute early."""

DEFAULT_MINUTES = 60
NO_TIME_LIMIT = 0

LEAST_MINUTES = 2
"""With less, that signal could come as soon as the task starts."""

RESERVED_OPTIONS = {
    "partition": "use --partition",
    "time": "use --time",
    "cpus-per-task": "use --cpus",
    "mem": "use --memory",
    **dict.fromkeys(("array", "nodes", "ntasks", "ntasks-per-node"), "use --tasks"),
    **dict.fromkeys(("job-name", "output", "error", "signal", "open-mode", "wrap"), "butfor sets it"),
    "no-requeue": "a task requeues itself at its time limit",
    "wait": "use --wait",
    **dict.fromkeys(("parsable", "quiet"), "butfor reads sbatch's answer itself; use --json"),
    **dict.fromkeys(("test-only", "help", "usage", "version"), "with it, sbatch queues nothing"),
}
"""The options of sbatch that a user may not pass through, each with the advice to give."""

_CLOCK_TIME = re.compile(
    r"(?:(?P<days>[0-9]{1,4})-)?(?P<hours>[0-9]{1,5}):(?P<minutes>[0-5][0-9]):(?P<seconds>[0-5][0-9])"
)

_SBATCH_TIMES = (
    r"(?P<minutes>[0-9]{1,7})(?::(?P<seconds>[0-9]{1,7}))?",
    r"(?P<hours>[0-9]{1,7}):(?P<minutes>[0-9]{1,7}):(?P<seconds>[0-9]{1,7})",
    r"(?P<days>[0-9]{1,4})-(?P<hours>[0-9]{1,7})(?::(?P<minutes>[0-9]{1,7})(?::(?P<seconds>[0-9]{1,7}))?)?",
)
"""All the forms that SBATCH_TIMELIMIT may have. `--time` takes only those that nobody misreads."""

_MEMORY = re.compile("(?P<amount>[0-9]+)(?P<unit>[KMGT])B?")
_MEGABYTES = {"K": 2**-10, "M": 1, "G": 2**10, "T": 2**20}

_NO_NODE_NOW = re.compile("node configuration is not available|node not available", re.IGNORECASE)
"""Slurm says this when no node could ever run a task, but also when those that could are out of service."""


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
        time: int | str | None,
        cpus: int,
        partition: str | None = None,
        memory: str | None = None,
        extra: Mapping[str, object] | None = None,
    ) -> Self:
        """The allocation that a user's arguments to `submit` describe. Raises `InputError` for a malformed one."""
        if memory is not None and not _MEMORY.fullmatch(str(memory).upper()):
            raise InputError(f"memory {memory!r} cannot be used; give a whole number and a unit, as in 4G or 500M")
        given = _with_sbatch_names(extra or {}) | {"partition": partition, "mem": memory}
        options: dict[str, str | bool] = {}
        for name, value in given.items():
            if value is None or value is False:
                continue
            if not re.fullmatch("[a-z][a-z-]+", name) or not str(value).isprintable():
                raise InputError(f"Slurm's option {name!r} cannot be used; write NAME or NAME=VALUE, on one line")
            options[name] = True if value is True else str(value)
        return cls(_default_minutes() if time is None else _read_minutes(time), cpus, options)

    def submitit_parameters(self) -> dict[str, object]:
        return {
            "time": self.minutes,
            "cpus_per_task": self.cpus,
            # Under --export=NONE, srun would not pass on what the script itself sets for submitit.
            "srun_args": [f"--cpus-per-task={self.cpus}", "--export=ALL"],
            "signal_delay_s": WARNING_SECONDS,
            "stderr_to_stdout": True,
            "additional_parameters": {"requeue": True, **self.options},
        }

    @property
    def clusters(self) -> str | None:
        """The clusters that the tasks may go to, if not to this machine's own."""
        return self._setting("clusters", "SBATCH_CLUSTERS") or os.environ.get("SLURM_CLUSTERS")

    def environment(self) -> AbstractContextManager[None]:
        """While it is entered, sbatch reads those of its variables that neither butfor nor the user overrides."""
        butfors_own = RESERVED_OPTIONS.keys() - {"partition", "mem"}
        return sbatch_environment({*butfors_own, "requeue", *self.options})

    def require_accepted(self, array_size: int) -> None:
        """Ask Slurm whether it would take an array of so many such tasks, before anything is written."""
        options = {"time": self.minutes, "cpus-per-task": self.cpus, **self.options}
        if array_size > 1:
            options["array"] = f"0-{array_size - 1}"
        flags = [f"--{name}" if value is True else f"--{name}={value}" for name, value in options.items()]
        with self.environment():
            answer = subprocess.run(["sbatch", "--test-only", *flags, "--wrap=true"], capture_output=True, text=True)
        if answer.returncode and not (_NO_NODE_NOW.search(answer.stderr) and self._fits_node_out_of_service()):
            raise InputError(f"Slurm refuses {' '.join(flags)}: {' '.join(answer.stderr.split())}")

    def _fits_node_out_of_service(self) -> bool:
        """Whether a task could run once the drained or reserved nodes of its partitions return."""
        partitions = self._setting("partition", "SBATCH_PARTITION")
        memory = _MEMORY.fullmatch(str(self.options.get("mem")).upper())
        megabytes = int(memory["amount"]) * _MEGABYTES[memory["unit"]] if memory else 0
        for node in nodes_out_of_service(self.clusters):
            is_default = node.partition.endswith("*")
            is_chosen = node.partition.rstrip("*") in partitions.split(",") if partitions else is_default
            if is_chosen and node.cpus >= self.cpus and node.megabytes >= megabytes:
                return True
        return False

    def _setting(self, option: str, variable: str) -> str | None:
        given = (str(value) for name, value in self.options.items() if stands_for(name, option))
        return next(given, os.environ.get(variable))


def _with_sbatch_names(extra: Mapping[str, object]) -> dict[str, object]:
    """The options under sbatch's spelling, so that `--mail-type` and `mail_type` both become `mail-type`."""
    options = {str(name).lstrip("-").replace("_", "-"): value for name, value in extra.items()}
    for name in options:
        for reserved, advice in RESERVED_OPTIONS.items():
            if name and stands_for(name, reserved):
                raise InputError(f"Slurm's option {name} cannot be given; {advice}")
    return options


def _default_minutes() -> int:
    """The time limit where none is given: that of SBATCH_TIMELIMIT, as sbatch reads it, or else butfor's own."""
    text = os.environ.get("SBATCH_TIMELIMIT")
    if not text:
        return DEFAULT_MINUTES
    if text.upper() in ("0", "-1", "INFINITE", "UNLIMITED"):
        return NO_TIME_LIMIT
    for form in _SBATCH_TIMES:
        if (match := re.fullmatch(form, text)) and _whole_minutes(match) >= LEAST_MINUTES:
            return _whole_minutes(match)
    raise InputError(f"SBATCH_TIMELIMIT={text} cannot be used; give at least {LEAST_MINUTES} minutes with --time")


def _whole_minutes(match: re.Match[str]) -> int:
    length = timedelta(**{unit: int(amount) for unit, amount in match.groupdict(default="0").items()})
    return ceil_div(int(length.total_seconds()), 60)


def _read_minutes(time: int | str) -> int:
    """A time limit in whole minutes, rounded up, from minutes or from "[D-]H:MM:SS"."""
    minutes = None
    if re.fullmatch("[0-9]{1,7}", str(time)):
        minutes = int(time)
    elif clock := _CLOCK_TIME.fullmatch(str(time)):
        minutes = _whole_minutes(clock)
    if minutes is None or minutes < LEAST_MINUTES:
        raise InputError(
            f"time {time!r} cannot be used; give at least {LEAST_MINUTES} minutes, as in 90, 1:30:00 or 2-00:00:00"
        )
    return minutes
