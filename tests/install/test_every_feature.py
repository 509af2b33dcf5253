"""Each command, and each use of a dependency, once. `make test-lowest` runs this on the lowest allowed versions."""

import shlex
from pathlib import Path

import av
import distributed
import numpy as np
import pytest
import trimesh
from click.testing import CliRunner
from gymnasium.utils.env_checker import check_env
from PIL import Image

import butfor
from butfor.cli import main
from butfor.datasets.exports.exporting import FORMATS
from tests.install import reading

FIXTURES = Path(__file__).parents[1] / "fixtures"
PUSH = "push -n 12 --set duration=1 --do effort=12 --workers 1"

COMMANDS = {
    "chains push": "effort=12",
    "effects push": "distance",
    "generate recipe.yaml -o from-recipe --workers 1": "3 groups of push",
    f"generate {PUSH} --dry-run": "MB",
    f"generate {PUSH} --engine pybullet -o bullet": "12 groups of push",
    "graph push --format dot": "digraph",
    "info push": "12 groups of push",
    "render push --render rgb,depth,mask,flow --resolution 16 --workers 1": "",
    "reversals push --pairs 1 --frames 8 --resolution 32 -o arrow": "",
    "scenes": "billiards",
    "score push edges.csv --variables effort,gauge,distance": "precision",
    "trust push --workers 1": "answerab",
    "verify push --workers 1": "",
    "whatif push --do crate.mass*=2 -o heavier --workers 1": "12 groups of push",
}
"""Each command line, with some of what it prints."""

TESTED_APART = {"export", "preview", "report", "submit"}
"""The first three are below. `submit` needs a Slurm, which `tests/cluster` starts."""

EXPORTS = {
    "parquet": "push",
    "csv": "push",
    "tigramite": "factors",
    "worldmodel": "push --resolution 16",
    "citris": "factors --resolution 16",
    "mp4": "push --kind observational --resolution 16",
}

BAR = (0.1, 0.2, 0.4)
COLLADA = """<COLLADA xmlns="http://www.collada.org/2005/11/COLLADASchema" version="1.4.1">
<asset><up_axis>Z_UP</up_axis></asset>
<library_geometries><geometry id="bar"><mesh>
  <source id="points">
    <float_array id="numbers" count="24">{vertices}</float_array>
    <technique_common><accessor source="#numbers" count="8" stride="3">
      <param name="X" type="float"/><param name="Y" type="float"/><param name="Z" type="float"/>
    </accessor></technique_common>
  </source>
  <vertices id="corners"><input semantic="POSITION" source="#points"/></vertices>
  <triangles count="12"><input semantic="VERTEX" source="#corners" offset="0"/><p>{faces}</p></triangles>
</mesh></geometry></library_geometries>
<library_visual_scenes><visual_scene id="all"><node><instance_geometry url="#bar"/></node></visual_scene>
</library_visual_scenes>
<scene><instance_visual_scene url="#all"/></scene>
</COLLADA>"""


def run(command):
    result = CliRunner().invoke(main, shlex.split(command), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


@pytest.fixture(scope="module", autouse=True)
def _in_a_folder_of_datasets(tmp_path_factory):
    folder = tmp_path_factory.mktemp("features")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.setenv("XDG_CACHE_HOME", str(folder / "cache"))
        run(f"generate {PUSH} -o push")
        run("generate factors -n 20 --workers 1 -o factors")
        Path("recipe.yaml").write_text("scene: push\ngroups: 3\n")
        Path("edges.csv").write_text("source,target\neffort,distance\n")
        yield


def test_no_command_or_format_is_left_out():
    assert {command.split()[0] for command in COMMANDS} | TESTED_APART == set(main.commands)
    assert set(EXPORTS) == set(FORMATS)


@pytest.mark.parametrize("command", COMMANDS)
def test_a_command(command):
    assert COMMANDS[command] in run(command)


def test_reading(capsys):
    reading.read("push")
    assert "Graphs" in capsys.readouterr().out


@pytest.mark.parametrize("name", EXPORTS)
def test_an_export(name):
    run(f"export {EXPORTS[name]} --to {name} -o {name}")
    assert any(path.stat().st_size > 0 for path in Path(name).iterdir())


def test_previews():
    run("preview push --resolution 32 -o twins.mp4")
    run("preview push --resolution 32 -o twins.gif")
    with av.open("twins.mp4") as video, Image.open("twins.gif") as gif:
        frames = list(video.decode(video=0))
        assert len(frames) == 31
        assert abs(frames[0].width - gif.width) <= 1


def test_a_report():
    run("report push -o push.html")
    page = Path("push.html").read_text(encoding="utf-8")
    assert "<svg" in page or "image/svg" in page
    assert "video/mp4" in page


@pytest.mark.parametrize("suffix", ["obj", "stl", "ply", "gltf", "glb", "dae"])
def test_a_mesh(suffix, tmp_path):
    bar = trimesh.creation.box(BAR)
    file = tmp_path / f"bar.{suffix}"
    if suffix == "dae":
        vertices = " ".join(map(str, bar.vertices.flat))
        faces = " ".join(map(str, bar.faces.flat))
        file.write_text(COLLADA.format(vertices=vertices, faces=faces))
    else:
        bar.export(file)
    assert butfor.Mesh(file).volume == pytest.approx(np.prod(BAR), rel=1e-5)


def test_a_ball_falls_into_a_concave_mesh(tmp_path):
    wall = 0.01
    radius = 0.02
    profile = [(0, 0), (0.06, 0), (0.06, 0.1), (0.06 - wall, 0.1), (0.06 - wall, wall), (0, wall)]
    trimesh.creation.revolve(profile, sections=6).export(tmp_path / "cup.stl")
    cup = butfor.Mesh(tmp_path / "cup.stl")

    @butfor.scene(duration=1.0)
    def dropped(s):
        s.cup = butfor.Body(cup, position=(0, 0, -cup.low[2]), fixed=True)
        s.ball = butfor.Body(butfor.Sphere(radius), mass=0.05, position=(0, 0, 0.2))

    butfor.generate(dropped, "cup", groups=1, workers=1)
    assert butfor.load("cup")[0].observational.position[-1, 1, 2] == pytest.approx(wall + radius, abs=0.003)


@pytest.mark.parametrize("engine", ["mujoco", "pybullet"])
def test_a_robot_reaches_its_target(engine):
    @butfor.scene(duration=2.0)
    def turning(s):
        s.arm = butfor.Robot(FIXTURES / "lever.urdf", position=(0, 0, 1), target={"turn": 0.5})
        s.angle = butfor.final(s.arm.turn.angle)

    butfor.generate(turning, f"robot-{engine}", groups=1, engine=engine, workers=1)
    assert butfor.load(f"robot-{engine}")["observational/variables/angle"] == pytest.approx(0.5, abs=0.05)


def test_the_environment_passes_gymnasiums_checks():
    environment = butfor.Environment("push", actions={"hand.x": (-1, 1)}, set={"duration": 1})
    check_env(environment, skip_render_check=True)


def test_dask_and_worker_processes_write_what_one_thread_does():
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "worker_dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=1, threads_per_worker=1, **loopback) as dask:
        run(f"generate {PUSH} -o on-dask --dask {dask.scheduler_address}")
    # More than four workers are processes.
    run(f"generate {PUSH} -o in-processes --workers 5")
    expected = butfor.load("push")["counterfactual/position"]
    for folder in ["on-dask", "in-processes"]:
        np.testing.assert_array_equal(butfor.load(folder)["counterfactual/position"], expected)
