"""Beside MuJoCo 3, butfor reads datasets and leaves MuJoCo alone. Where the two are mixed, its repairs work."""

import hashlib
import re
import shlex

import pytest

from tests.install import reading
from tests.install.environments import ROOT, Environment
from tests.running import made

OLD_VERSION = "3.3.7"
OLD_MUJOCO = f"mujoco=={OLD_VERSION}"
CHECKOUT = shlex.quote(str(ROOT))
ROBOT = ROOT / "tests/fixtures/format-1-robot"

GENERATE = "butfor generate push -n 2 --workers 1 -o data"

STEP_MUJOCO = """python -c "
import mujoco
model = mujoco.MjModel.from_xml_string('<mujoco/>')
mujoco.mj_step(model, mujoco.MjData(model))
print(mujoco.__version__)"
"""

REMOVE_MUJOCO = "pip uninstall -y mujoco mujoco-core mujoco-studio"
ONLY_OLD_MUJOCO = f"{REMOVE_MUJOCO} && pip install {OLD_MUJOCO}"

MIXINGS = {
    "MuJoCo 3 after butfor": f"pip install {OLD_MUJOCO}",
    "mujoco-core after MuJoCo 3": f"{ONLY_OLD_MUJOCO} && pip install mujoco-core==4.2.0",
}
DAMAGES = {
    "upgraded by pip": f"{ONLY_OLD_MUJOCO} && pip install mujoco==4.2.0",
    "MuJoCo 3 removed again": f"pip install {OLD_MUJOCO} && pip uninstall -y mujoco",
}


def mujocos_files(environment):
    """Return a digest of each of MuJoCo's files, by path."""
    files = (path for path in environment.folder.glob("env/lib/*/site-packages/mujoco*/**/*") if path.is_file())
    return {path: hashlib.sha256(path.read_bytes()).digest() for path in files if path.suffix != ".pyc"}


def repairs(environment):
    """Return the commands that butfor's refusal to simulate offers, in order."""
    refusal = environment.run(GENERATE.replace("data", "refused"), status=1)
    assert refusal.count("Error") == 1
    assert not (environment.folder / "refused").exists()
    offered = re.findall(r"run: (pip .*)", refusal)
    for_a_robot = environment.run(f"butfor graph {CHECKOUT}/tests/install/robot_scene.py", status=2)
    assert re.findall(r"run: (pip .*)", for_a_robot) == offered
    return offered


def assert_simulates(environment):
    assert "2 groups of push" in environment.run(f"{GENERATE} --overwrite")
    environment.run("pip check")


@pytest.fixture(scope="module")
def working(tmp_path_factory):
    """An environment that simulates. Each test breaks it, and mends it again."""
    return Environment.create(tmp_path_factory.mktemp("working"), ROOT)


@pytest.mark.parametrize("installer", ["pip", "uv pip"])
def test_installing_leaves_mujoco_3_as_it_was_and_reading_works(installer, tmp_path, capsys):
    environment = Environment.create(tmp_path, OLD_MUJOCO)
    before = mujocos_files(environment)
    environment.run(f"{installer} install {CHECKOUT}")
    environment.run("pip check")
    assert mujocos_files(environment) == before != {}
    assert environment.run(STEP_MUJOCO).split() == [OLD_VERSION]

    elsewhere = made("push", tmp_path / "elsewhere", groups=12, set={"duration": 1}).folder
    reading.read(elsewhere)
    reading.read(ROBOT)
    program = shlex.join(["python", reading.__file__, str(elsewhere), str(ROBOT)])
    assert environment.run(program) == capsys.readouterr().out

    (replace,) = repairs(environment)
    assert OLD_VERSION not in replace


def test_mujoco_3_can_be_replaced_as_the_refusal_says(working):
    working.run(ONLY_OLD_MUJOCO)
    (replace,) = repairs(working)
    working.run(replace)
    assert_simulates(working)


@pytest.mark.parametrize("mixing", MIXINGS)
def test_both_repairs_of_mixed_files_work(mixing, working):
    working.run(MIXINGS[mixing])
    keep_old, _ = repairs(working)
    working.run(keep_old)
    assert working.run(STEP_MUJOCO).split() == [OLD_VERSION]

    working.run("pip uninstall -y mujoco && pip install mujoco==4.2.0")
    working.run(MIXINGS[mixing])
    _, simulate = repairs(working)
    working.run(simulate)
    assert_simulates(working)


@pytest.mark.parametrize("damage", DAMAGES)
def test_the_repair_of_lost_files_works(damage, working):
    working.run(DAMAGES[damage])
    (repair,) = repairs(working)
    working.run(repair)
    assert_simulates(working)


def test_an_opengl_that_mujoco_cannot_use_does_not_stop_a_job(working):
    assert "2 groups of push" in working.run(f"MUJOCO_GL=wgl {GENERATE} --overwrite")
