"""A node without this one's vector instructions finishes a dataset that this one began."""

import os
import subprocess
import sys

import pytest
from numpy._core._multiarray_umath import __cpu_dispatch__

import butfor as library
from tests.cluster.running import butfor
from tests.jobs.datasets import QUIET, arrays, assert_same, shard

PLAIN = os.environ | {
    "NPY_DISABLE_CPU_FEATURES": " ".join(__cpu_dispatch__),
    "NUMBA_CPU_NAME": "generic",
    "NUMBA_CPU_FEATURES": "",
    "GLIBC_TUNABLES": "glibc.cpu.hwcaps=-AVX2,-FMA,-FMA4,-AVX512F",
    "OPENBLAS_CORETYPE": "Nehalem" if os.uname().machine == "x86_64" else "ARMV8",
}


def test_the_features_are_really_off():
    code = "from numpy._core._multiarray_umath import __cpu_features__ as f"
    check = f"{code}; import numba; print(any(f[name] for name in {__cpu_dispatch__}), numba.config.CPU_NAME)"
    assert subprocess.check_output([sys.executable, "-c", check], env=PLAIN, text=True).split() == ["False", "generic"]


@pytest.mark.parametrize("scene", library.scene_names())
def test_a_plain_cpu_writes_the_same_shard(tmp_path, scene):
    library.generate(scene, tmp_path, groups=4, shard_size=2, **QUIET)
    expected = arrays(tmp_path)
    shard(tmp_path, 1).unlink()
    butfor("generate", scene, "-n", 4, "-o", tmp_path, "--workers", 1, env=PLAIN)
    assert_same(tmp_path, expected)
