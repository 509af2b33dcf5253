"""Compiles the engine in two processes at once, since Numba compiles on one core and the first run waits for it."""

import functools
import subprocess
import sys

import loky

from butfor.compiled.cache import is_cached
from butfor.sim.engines.mujoco import editing, island_step, stepping
from butfor.sim.engines.mujoco.refining import refine_function
from butfor.sim.engines.mujoco.workspace import Workspace
from butfor.sim.engines.records import table_of


@functools.cache
def compile_side_by_side() -> None:
    """Have another process put the step of an island in the cache, while this one compiles the rest.

    If that process fails, this one compiles the step when it needs it.
    """
    if is_cached(island_step.step_island_at, island_step.SIGNATURE) or loky.cpu_count() < 2:
        return
    command = [sys.executable, "-c", f"from {island_step.__name__} import island_function; island_function()"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as other:
        try:
            refine_function()
            without_worlds = table_of(Workspace, 1)
            editing.edit(without_worlds.ctypes.data, False)
            stepping.advance(without_worlds.ctypes.data, 0)
            other.wait()
        finally:
            other.kill()
