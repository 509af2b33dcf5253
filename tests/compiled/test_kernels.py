"""The cache of compiled code: shared by many processes, never stale, and not needed for a run."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import butfor

PROGRAM = """
from butfor.compiled.kernels import kernel, routine

@routine
def scaled(x):
    return x * {factor}

@kernel
def compute(x):
    return scaled(x) + 1

print(compute(10), len(compute.stats.cache_hits))
"""


@pytest.fixture
def launch(tmp_path):
    """Start processes that each print a kernel's result, and whether it came from the cache."""

    def run(factor: int = 2, count: int = 1) -> list[str]:
        (tmp_path / "program.py").write_text(PROGRAM.format(factor=factor))
        environment = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
        home = str(tmp_path / "home")
        environment |= {"HOME": home, "XDG_CACHE_HOME": home, "PYTHONPATH": str(Path(butfor.__file__).parents[1])}
        command = [sys.executable, str(tmp_path / "program.py")]
        processes = [
            subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) for _ in range(count)
        ]
        return [process.communicate()[0].strip() for process in processes]

    return run


def test_processes_that_start_together_share_one_cache_until_a_callee_changes(launch, tmp_path):
    assert set(launch(count=3)) <= {"21 0", "21 1"}
    assert launch() == ["21 1"]
    assert launch(factor=3) == ["31 0"]
    assert len(list((tmp_path / "__pycache__").iterdir())) == 1


def test_a_read_only_install_caches_in_the_users_folder(launch, tmp_path):
    (tmp_path / "__pycache__").touch()  # a file in the folder's place stops root too, as permissions do not
    assert launch() + launch() == ["21 0", "21 1"]


def test_a_run_needs_no_writable_folder(launch, tmp_path):
    (tmp_path / "__pycache__").touch()
    (tmp_path / "home").touch()
    assert launch() == ["21 0"]
