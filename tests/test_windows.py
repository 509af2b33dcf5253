"""On a simulated Windows, what needs no simulator works as it does here, and the rest says to use WSL."""

import json
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import butfor
from butfor.cli import main
from tests.install import reading
from tests.running import made

ROOT = Path(__file__).parent.parent
FIXTURES = ROOT / "tests/fixtures"

WORKING = [
    "scenes push",
    "graph push",
    "info push",
    "info greek",
    "graph greek",
    "effects greek",
    "chains robot",
    "verify push --sample 0",
    "score push edges.csv --variables effort,gauge,distance",
    "preview robot --resolution 16 -o robot.mp4",
    "report greek -o greek.html",
    "reversals push --pairs 1 --frames 8 --resolution 16 -o arrow",
    "export greek --to csv -o empty",
    "export push --to parquet -o parquet",
    "export push --to worldmodel --resolution 8 -o worldmodel",
    "export robot --to mp4 --resolution 16 -o mp4",
]
NEEDING_WSL = [
    "generate push -o new",
    "generate push --dry-run",
    "graph robot_scene.py:lever",
    "submit push -o new",
    "preview billiards",
    "render push",
    "trust push",
    "verify push",
    "whatif push --do effort=1 -o new",
]

RUN_COMMANDS = """
import importlib, io, json, pkgutil, sys
from contextlib import redirect_stderr

import butfor
from butfor import *
from butfor.cli import main
from tests.install import reading

for module in pkgutil.walk_packages(butfor.__path__, "butfor."):
    if not module.name.startswith(("butfor.sim.engines.mujoco.", "butfor.sim.engines.pybullet.")):
        importlib.import_module(module.name)

reading.read("robot")
for name, words in json.loads(sys.argv[1]).items():
    with redirect_stderr(io.StringIO()) as errors:
        status = main(words, standalone_mode=False) or 0
    print("RESULT", json.dumps([name, status, errors.getvalue()]))
try:
    Environment("push").reset()
except RunError as error:
    print("RESULT", json.dumps(["Environment", 1, str(error)]))
"""


@butfor.scene(duration=0.2, fps=10, arms=["μάζα=2"])
def greek(s):
    s.μάζα = butfor.Uniform(1, 2)
    s.σφαίρα = butfor.Body(butfor.Sphere(0.1), mass=s.μάζα, velocity=(s.μάζα, 0, 0))
    s.θέση = butfor.final(s.σφαίρα.position.x)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("windows")
    made("push", folder / "push", groups=12, set={"duration": 1}, do="effort=12")
    made(greek, folder / "greek", groups=2)
    shutil.copytree(FIXTURES / "format-1-robot", folder / "robot")
    (folder / "robot_scene.py").write_text("from tests.install.robot_scene import lever")
    (folder / "empty").mkdir()
    (folder / "edges.csv").write_text("source,target\neffort,distance\n")
    return folder


@pytest.fixture(scope="module")
def output(folder):
    """What one process prints that reads a dataset and runs every command."""
    (folder / "commands.py").write_text(RUN_COMMANDS)
    commands = json.dumps({command: shlex.split(command) for command in WORKING + NEEDING_WSL})
    words = [sys.executable, "-X", "warn_default_encoding", ROOT / "tests/install/windows.py", "commands.py", commands]
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    finished = subprocess.run(words, cwd=folder, env=environment, capture_output=True, encoding="cp1252")
    assert finished.returncode == 0, finished.stderr
    return finished.stdout


def result_of(command, output):
    """Return a command's exit status, and what it wrote as errors."""
    results = [json.loads(line.removeprefix("RESULT")) for line in output.splitlines() if line.startswith("RESULT")]
    return next((status, errors) for name, status, errors in results if name == command)


def test_every_command_is_tried():
    assert {command.split()[0] for command in WORKING + NEEDING_WSL} == set(main.commands)


def test_reading_gives_what_it_gives_here(folder, output, capsys):
    reading.read(folder / "robot")
    assert output.startswith(capsys.readouterr().out)


@pytest.mark.parametrize("command", WORKING)
def test_a_command_that_simulates_nothing_works(command, output):
    status, errors = result_of(command, output)
    assert status == 0, errors


@pytest.mark.parametrize("command", [*NEEDING_WSL, "Environment"])
def test_the_rest_says_to_use_wsl_and_writes_nothing(command, folder, output):
    status, errors = result_of(command, output)
    assert status != 0
    assert "WSL" in errors
    assert not (folder / "new").exists()
