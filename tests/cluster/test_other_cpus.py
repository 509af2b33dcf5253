"""A node without this one's vector instructions finishes a dataset that this one began."""

import os
import subprocess
import sys

import pytest
from numpy._core._multiarray_umath import __cpu_dispatch__

import butfor as library
from tests.cluster.running import finish, start
from tests.jobs.datasets import QUIET, arrays, assert_same, shard

PLAIN = os.environ | {
    "NPY_DISABLE_CPU_FEATURES": " ".join(__cpu_dispatch__),
    "NUMBA_CPU_NAME": "generic",
    "NUMBA_CPU_FEATURES": "",
    "OPENBLAS_CORETYPE": "Nehalem" if os.uname().machine == "x86_64" else "ARMV8",
}


def test_the_features_are_really_off():
    code = "from numpy._core._multiarray_umath import __cpu_features__ as f"
    check = f"{code}; import numba; print(any(f[name] for name in {__cpu_dispatch__}), numba.config.CPU_NAME)"
    assert subprocess.check_output([sys.executable, "-c", check], env=PLAIN, text=True).split() == ["False", "generic"]


def finish_elsewhere(folder, scene, engine, environment):
    """Begin a dataset here. Returns its arrays, and a process that is to rebuild its second shard."""
    library.generate(scene, folder, engine=engine, groups=4, shard_size=2, **QUIET)
    expected = arrays(folder)
    shard(folder, 1).unlink()
    return expected, start("generate", scene, "--engine", engine, "-n", 4, "-o", folder, env=environment)


@pytest.mark.parametrize(
    ("scene", "engine"), [*((name, "mujoco") for name in library.scene_names()), ("billiards", "pybullet")]
)
def test_a_plain_cpu_writes_the_same_shard(tmp_path, scene, engine):
    expected, process = finish_elsewhere(tmp_path, scene, engine, PLAIN)
    finish(process)
    assert_same(tmp_path, expected)


@pytest.mark.parametrize("engine", ["mujoco", "pybullet"])
def test_a_c_library_that_rounds_differently_writes_the_same_shard_or_none(tmp_path, engine):
    without_fma = PLAIN | {"GLIBC_TUNABLES": "glibc.cpu.hwcaps=-AVX2,-FMA,-FMA4,-AVX512F"}
    expected, process = finish_elsewhere(tmp_path, "pendulum", engine, without_fma)
    _, said = process.communicate()
    if process.returncode:
        assert "does not reproduce the dataset's probe rollout" in said
        assert not shard(tmp_path, 1).exists()
    else:
        assert_same(tmp_path, expected)
