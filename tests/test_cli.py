"""The command line: results on stdout, and for bad input one message, status 2 and no output."""

import json
import re
import subprocess
import sys

import h5py
import numba
import pytest
from click.testing import CliRunner

from butfor import load, scene_names
from butfor.cli import main
from butfor.commands.printing import show_dataset

SCENE = """
from butfor import *

@scene(duration=0.2)
def drop(s, height: float = 1.0, sides=(1, 1, 1)):
    s.box = Body(Box(*sides), mass=MASS, position=(0, 0, height))
"""


def butfor(*words):
    return CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.py").write_text(SCENE.replace("MASS", "Uniform(1, 2)"))
    (tmp_path / "negative.py").write_text(SCENE.replace("MASS", "-1"))
    (tmp_path / "typo.yaml").write_text("scene: push\nsed: 3\n")
    (tmp_path / "twice.yaml").write_text("scene: push\nseed: 3\nseed: 4\n")
    (tmp_path / "bomb.yaml").write_text("scene: &a push\nset: {a: *a}\n")
    (tmp_path / "deep.yaml").write_text("scene: " + "[" * 5000)
    return tmp_path


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["psh"], "no scene 'psh'; did you mean 'push'?"),
        (["mine.py:dorp"], "did you mean 'drop'?"),
        (["absent.py"], "there is no file absent.py"),
        (["negative.py"], "negative.py, line 6: box.mass must be above zero, not -1"),
        (["typo.yaml"], "no setting 'sed'; did you mean 'seed'"),
        (["twice.yaml"], "'seed' is given twice, the second time on line 3"),
        (["bomb.yaml"], "write the value out"),
        (["deep.yaml"], "too many nested lists"),
        (["absent.yaml"], "cannot read the recipe"),
        (["push", "--do", "crate.mas=2"], "did you mean 'crate.mass'"),
        (["push", "--do", "crate.mass=-1"], "must be above zero"),
        (["push", "--do", "load=-1"], "crate.mass must be above zero"),
        (["push", "--do", "effort=1@9"], "9 s is past the end"),
        (["push", "--do", "hand=(1,2)"], "hand is a vector of 3, not a vector of 2"),
        (["push", "--do", "crate.initial_position=(0,0,1)@1"], "too late"),
        (["push", "--set", "confound=1"], "did you mean 'confounding'"),
        (["push", "--set", "confounding=0,5"], "a point for decimals"),
        (["push", "--where", "crate.position.x>1"], "changes during an episode"),
        (["push", "--where", "distance>1 & load<1"], "bracket it, as in (a>1)&(b<2)"),
        (["push", "--where", "~distance>1"], "bind before a comparison"),
        (["push", "--where", "distance>1 AND load<1"], "join conditions with and, or, not"),
        (["push", "--where", "distance=1"], "compare with =="),
        (["push", "--where", "distance>0,5"], "decimals with a point"),
        (["push", "--do", "effort=2^3"], "write ** for a power"),
        (["push", "-n", "1000000001"], "groups should be less than or equal to 1000000000"),
        (["push", "-n", "100001", "--shard-size", "1"], "too many shards"),
        (["push", "--repeats", "1001"], "repeats should be less than or equal to 1000"),
        (["push", "--repeats", "1000", "--set", "duration=999"], "too many bytes in one group"),
        (["push", "--render", "rgb", "--resolution", "2049"], "give 1 to 2,048 pixels"),
        (["push", "-n", "0"], "groups should be greater than or equal to 1"),
        (["push", "--seed", "-1"], "seed should be greater than or equal to 0"),
        (["push", "--set", "duration=1e9"], "too many frames"),
        (["push", "-o", "mine.py/data"], "mine.py is not a folder"),
    ],
)
def test_bad_input_gets_one_message_and_leaves_nothing(folder, words, message):
    before = set(folder.iterdir())
    result = butfor("generate", "-o", "data", *words)
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr
    assert result.stderr.count("\n") == 1
    assert set(folder.iterdir()) == before


def test_flags_override_a_recipe_whose_paths_are_relative_to_itself(folder):
    (folder / "é d").mkdir()
    recipe = (
        "scene: ../mine.py\noutput: out\ngroups: 010\nseed: 5\nset: {height: 2e0, sides: [1, 2, 3]}\ndo: box.mass=3\n"
    )
    (folder / "é d" / "recipe.yaml").write_bytes(recipe.replace("\n", "\r\n").encode("utf-16"))
    result = butfor("generate", "é d/recipe.yaml", "--seed", 0, "--set", "duration=0.1", "--json")
    assert json.loads(result.stdout)["finished_groups"] == 10
    dataset = load("é d/out")
    assert (dataset.manifest.recipe.seed, dataset.manifest.frames, dataset.manifest.arms) == (0, 4, ("box.mass=3",))
    assert dataset.manifest.recipe.scene == "mine.py"
    assert dataset[9].observational.position[0, 0].tolist() == [0, 0, 2]
    assert dataset[0].observational.variables["box.size"].tolist() == [1, 2, 3]


def test_a_shard_reads_alone_with_plain_h5py_and_info_and_graph_need_no_scene_file(folder):
    assert butfor("generate", "mine.py", "-n", 3, "-o", "data", "--do", "box.mass=3", "--repeats", 2).exit_code == 0
    (folder / "mine.py").unlink()
    with h5py.File("data/shard-00000.h5") as shard:
        assert shard["interventional/position"].shape == (3, 1, 2, 7, 1, 3)
        assert shard["counterfactual/variables/box.mass"][:].tolist() == [[3]] * 3
        assert json.loads(shard["manifest"][:].tobytes())["bodies"] == ["box"]
    assert "no per-frame noise, so they equal the counterfactual" in butfor("info", "data").stdout
    assert "box.mass = Uniform(1, 2)" in butfor("graph", "data").stdout


def test_a_repeated_filter_or_channel_adds_to_the_first():
    filters = ["--where", "box.mass>1.4 or box.mass<0", "--where", "box.mass<1.6"]
    pixels = ["--render", "mask", "--render", "depth", "--resolution", 8]
    assert butfor("generate", "mine.py", "-n", 8, "-o", "data", "--workers", 1, *filters, *pixels).exit_code == 0
    assert (abs(load("data")["observational/variables/box.mass"] - 1.5) < 0.1).all()
    assert load("data").manifest.recipe.render == ("depth", "mask")


def test_an_export_names_only_the_kinds_that_it_holds():
    butfor("generate", "mine.py", "-n", 2, "-o", "data", "--do", "box.mass=3", "--repeats", 0, "--workers", 1)
    assert "4 rollouts (observational, counterfactual) " in butfor("export", "data", "--to", "csv", "-o", "out").stdout


@pytest.mark.parametrize(
    ("words", "resumes"),
    [("generate push", True), ("generate push --dry-run", False), ("export data --to csv -o out", False)],
)
def test_ctrl_c_promises_to_resume_only_where_work_is_kept(monkeypatch, words, resumes):
    def interrupt(**_):
        raise KeyboardInterrupt

    monkeypatch.setattr(main.commands[words.split()[0]], "callback", interrupt)
    monkeypatch.setattr("os._exit", sys.exit)
    result = butfor(*words.split())
    assert (result.exit_code, "Finished work is kept" in result.stderr) == (130, resumes)


def test_a_random_graphs_equations_have_no_zero_terms():
    assert not re.search(r"^x\d = (.* )?-?0( |$)", butfor("graph", "random_graph").stdout, re.MULTILINE)


@pytest.mark.parametrize(
    ("words", "completion"),
    [
        ("butfor gen", "plain,generate"),
        ("butfor generate push --wh", "plain,--where"),
        ("butfor generate bill", "plain,billiards"),
        ("butfor graph mi", "file,mi"),
    ],
)
def test_the_shell_completes_commands_flags_scenes_and_files(words, completion):
    asked = {"_BUTFOR_COMPLETE": "bash_complete", "COMP_WORDS": words, "COMP_CWORD": str(words.count(" "))}
    assert CliRunner().invoke(main, prog_name="butfor", env=asked).stdout == f"{completion}\n"


def test_a_file_in_place_of_a_dataset_is_told_apart():
    assert "name the folder that holds manifest.json, not a file" in butfor("info", "mine.py").stderr


@pytest.mark.parametrize("terminal", [True, False])
def test_a_terminal_is_told_once_why_a_first_run_waits(capsys, monkeypatch, terminal):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    show_dataset(numba.njit(lambda: 1), as_json=False)
    assert capsys.readouterr().err.count("Compiling") == terminal


def test_scenes_lists_and_describes_the_library():
    assert [line.split()[0] for line in butfor("scenes").stdout.splitlines()] == scene_names()
    assert json.loads(butfor("scenes", "push", "--json").stdout)["outcomes"] == ["distance"]
    assert "confounding=1.0" in butfor("scenes", "push").stdout


@pytest.mark.parametrize("command", sorted(main.commands))
def test_every_command_shows_an_example(command):
    assert f"butfor {command} " in butfor(command, "--help").stdout.partition("Example")[2]


def test_help_imports_no_numerical_library_and_reading_imports_no_engine():
    butfor("generate", "mine.py", "-n", 1, "-o", "data")
    code = (
        "import sys, butfor.cli; assert 'numpy' not in sys.modules;"
        "dataset = butfor.load('data'); dataset[0].observational.position, dataset.scene;"
        "assert not {'mujoco', 'pybullet', 'butfor.sim'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr == ""
