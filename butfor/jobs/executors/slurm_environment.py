"""The environment in which sbatch is run.

sbatch lets its command line override the SBATCH_ variables, and those override a script. submitit puts every option in
a script, so a variable is hidden wherever an option is given that should override it.
"""

import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager

from butfor.errors import import_extra

_PREFIX = "SBATCH_"

_OPTION_OF_VARIABLE = {
    "SBATCH_ARRAY_INX": "array",
    "SBATCH_BURST_BUFFER": "bb",
    "SBATCH_CPU_FREQ_REQ": "cpu-freq",
    "SBATCH_MEM_PER_NODE": "mem",
    "SBATCH_REQ_SWITCH": "switches",
    "SBATCH_TIMELIMIT": "time",
    "SLURM_CLUSTERS": "clusters",
    "SLURM_HINT": "hint",
}
"""The variables that sbatch reads and that are not named after their options."""

_EXCLUSIVE_OPTIONS = ({"mem", "mem-per-cpu", "mem-per-gpu"}, {"cpus-per-task", "cpus-per-gpu"})
"""Giving one option of such a set overrides the variables of all."""

_NO_ABBREVIATIONS = ("gpus", "gres", "mem", "wait")
"""Options whose whole names begin those of others."""


@contextmanager
def sbatch_environment(given: Collection[str]) -> Iterator[None]:
    """Hide the variables of a job that this runs in, and those of sbatch that the `given` long options override."""
    kept = {key: value for key, value in os.environ.items() if _is_kept(key, given)}
    with import_extra("submitit", "slurm").helpers.clean_env():
        os.environ.update(kept)
        yield


def _is_kept(variable: str, given: Collection[str]) -> bool:
    if variable.startswith("SLURM_CONF"):
        return True
    if not variable.startswith(_PREFIX) and variable not in _OPTION_OF_VARIABLE:
        return False
    option = _OPTION_OF_VARIABLE.get(variable, variable.removeprefix(_PREFIX).lower().replace("_", "-"))
    rivals = next((options for options in _EXCLUSIVE_OPTIONS if option in options), {option})
    return not any(stands_for(name, rival) for name in given for rival in rivals)


def stands_for(name: str, option: str) -> bool:
    """Whether sbatch may take a name for this long option. It accepts abbreviations."""
    return name == option or (name not in _NO_ABBREVIATIONS and option.startswith(name))
