"""Times whole processes."""

import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

BUTFOR = str(Path(sys.executable).with_name("butfor"))


@dataclass(frozen=True)
class Cost:
    """Seconds on the clock and on the CPUs, and the peak memory of the largest process in megabytes."""

    seconds: float
    cpu: float
    memory: float


def measure(*command: object) -> Cost:
    """Run a command, which must succeed, without its output."""
    began = time.perf_counter()
    process = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, process.args)
    return Cost(time.perf_counter() - began, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)
