"""Installed elsewhere, with no extras, the package runs the main job."""

import subprocess

import pytest

from tests.install.environments import ROOT, UV, Environment


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_package_runs_the_main_job(source, tmp_path):
    if source == "wheel":
        subprocess.run([UV, "build", "--wheel", "--out-dir", tmp_path, ROOT], check=True)
    package = next(tmp_path.glob("*.whl")) if source == "wheel" else f"butfor @ git+{ROOT.as_uri()}"
    environment = Environment.create(tmp_path, package)
    assert "20 groups of push" in environment.run("butfor generate push -n 20 -o data")
    assert '"arm"' in environment.run("butfor scenes --json")
    assert environment.run("""python -c "from butfor import *; print(len(load('data')))" """) == "20\n"
    assert next(tmp_path.glob("env/lib/*/site-packages/butfor/py.typed"))
    assert "[pybullet]" in environment.run("butfor generate push -o other --engine pybullet", status=2)
