import h5py
import numpy as np
import pytest
from click.testing import CliRunner

import butfor
from butfor import InputError, RunError
from butfor.cli import main
from tests.fixtures.scenes import rig
from tests.jobs.datasets import QUIET, arrays, assert_same, files, generate, shard

QUESTION = "crate.mass*=2@0.1"

POLICY = """
from pathlib import Path
from butfor import Body, Force, Sphere, Uniform, call, final, scene

Path(__file__).with_name("imported").touch()

def policy(x):
    return GAIN * x

@scene(duration=0.2)
def steered(s):
    s.aim = Uniform(1, 2)
    s.ball = Body(Sphere(0.1))
    s.thrust = Force(s.ball, (call(policy, s.aim), 0, 0))
    s.reach = final(s.ball.position.x)
"""


@pytest.fixture(scope="module")
def direct(tmp_path_factory):
    folder = tmp_path_factory.mktemp("direct")
    generate(folder, do=QUESTION)
    return arrays(folder)


def test_the_answer_is_what_generate_would_have_written(original, direct, tmp_path):
    before = files(original)
    butfor.whatif(original, tmp_path, do=QUESTION, **QUIET)
    assert_same(tmp_path, direct)
    assert files(original) == before


def test_chosen_groups_keep_their_ids_through_a_second_question(original, direct, tmp_path):
    command = ["whatif", str(original), "--do", "effort=9", "--groups", "9,2-4,7", "-o", str(tmp_path / "first")]
    assert CliRunner().invoke(main, [*command, "--workers", "1"]).exit_code == 0
    mask = np.array([True, False, False, True, True])
    butfor.whatif(tmp_path / "first", tmp_path / "second", do=QUESTION, groups=mask, shard_size=2, **QUIET)
    found = arrays(tmp_path / "second")
    assert found["group_id"].tolist() == [2, 7, 9]
    assert np.array_equal(found["interventional/position"], direct["interventional/position"][[2, 7, 9]])
    assert butfor.verify(tmp_path / "second", **QUIET).resimulated == 3


def test_an_answer_resumes_but_takes_no_other_choice(original, tmp_path):
    asked = {"do": QUESTION, "shard_size": 4, **QUIET}
    butfor.whatif(original, tmp_path, groups=range(1, 9), part="0/2", **asked)
    with pytest.raises(InputError, match="the chosen groups"):
        butfor.whatif(original, tmp_path, groups=range(8), **asked)
    with pytest.raises(InputError, match="the chosen groups"):
        generate(tmp_path, do=QUESTION, groups=8)
    assert butfor.whatif(original, tmp_path, groups=range(1, 9), **asked).groups == 8


@pytest.mark.parametrize("array", ["noise/load", "observational/velocity"])
def test_nothing_is_written_unless_the_factual_episode_reproduces(copy, tmp_path, array):
    with h5py.File(shard(copy, 2), "r+") as file:
        file[array][1] += 1e-3
    with pytest.raises(RunError, match=rf"group 9 .* does not reproduce here \({array}"):
        butfor.whatif(copy, tmp_path / "new", do=QUESTION, **QUIET)
    assert not (tmp_path / "new").exists()


@pytest.mark.parametrize("groups", ["10", "3-1", "1;2", "", [], [-1], [0.5], [True], [[1]]])
def test_groups_that_are_not_there_are_refused(original, tmp_path, groups):
    with pytest.raises(InputError, match="group"):
        butfor.whatif(original, tmp_path, do=QUESTION, groups=groups)


def test_the_source_cannot_be_overwritten(copy):
    with pytest.raises(InputError, match="itself"):
        butfor.whatif(copy, copy / ".." / copy.name, do=QUESTION, overwrite=True)


def test_a_mesh_travels_with_the_answer_and_a_rerun_restores_it(tmp_path):
    generate(tmp_path / "old", rig, do="weight=1", groups=2)
    butfor.whatif(tmp_path / "old", tmp_path / "new", do="pivot.angle=0.3@0.1", **QUIET)
    (mesh,) = (tmp_path / "new" / "assets").iterdir()
    mesh.write_bytes(mesh.read_bytes()[:100])
    with pytest.raises(RunError, match=r"mesh .* damaged"):
        butfor.verify(tmp_path / "new", **QUIET)
    butfor.whatif(tmp_path / "old", tmp_path / "new", do="pivot.angle=0.3@0.1", **QUIET)
    assert butfor.verify(tmp_path / "new", **QUIET).resimulated == 2


def test_a_scenes_file_is_imported_only_when_it_is_named_again(tmp_path):
    file = tmp_path / "steered.py"
    old = tmp_path / "old"
    new = tmp_path / "new"
    file.write_text(POLICY.replace("GAIN", "2"))
    generate(old, file, do="aim=1", groups=2, set={})
    (tmp_path / "imported").unlink()
    with pytest.raises(InputError, match="--scene"):
        butfor.whatif(old, new, do="aim=3", **QUIET)
    with pytest.raises(RunError, match="--scene"):
        butfor.verify(old, **QUIET)
    butfor.verify(old, sample=0, **QUIET)
    assert not (tmp_path / "imported").exists()

    butfor.whatif(old, new, do="aim=3", scene=file, **QUIET)
    assert np.all(butfor.load(new)["counterfactual/series/thrust"][:, 0, 0, 0] == 6)
    file.write_text(POLICY.replace("GAIN", "2.5"))
    with pytest.raises(RunError, match="does not reproduce"):
        butfor.whatif(old, tmp_path / "changed", do="aim=3", scene=file, **QUIET)
