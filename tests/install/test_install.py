"""Installed elsewhere, with no extras, the package runs the main job."""

import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
UV = Path(sys.executable).with_name("uv")


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_package_runs_the_main_job(source, tmp_path):
    def run(*words):
        return subprocess.run(words, cwd=tmp_path, check=True, stdout=subprocess.PIPE, text=True).stdout

    run(UV, "venv", "--python", sys.executable, "env")
    if source == "wheel":
        run(UV, "build", "--wheel", "--out-dir", tmp_path, ROOT)
    package = next(tmp_path.glob("*.whl")) if source == "wheel" else f"butfor @ git+{ROOT.as_uri()}"
    run(UV, "pip", "install", "--python", "env/bin/python", package)
    assert "20 groups of push" in run("env/bin/butfor", "generate", "push", "-n", "20", "-o", "data")
    assert '"arm"' in run("env/bin/butfor", "scenes", "--json")
    assert run("env/bin/python", "-c", "import butfor; print(len(butfor.load('data')))") == "20\n"
    assert next(tmp_path.glob("env/lib/*/site-packages/butfor/py.typed"))
    extra = ["env/bin/butfor", "generate", "push", "-o", "other", "--engine", "pybullet"]
    refusal = subprocess.run(extra, cwd=tmp_path, capture_output=True, text=True)
    assert refusal.returncode == 2
    assert "[pybullet]" in refusal.stderr
