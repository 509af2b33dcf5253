import json
import re
import shutil

import h5py
import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

import butfor
from butfor import RunError
from butfor.cli import main
from butfor.datasets.storage.checksums import append_checksum, matches_checksum
from butfor.datasets.storage.manifest import read_manifest
from butfor.datasets.view import StorageLayout, StoredGroups
from butfor.jobs.verify.guarantees import broken_guarantees
from butfor.jobs.verify.integrity import shard_problem
from butfor.jobs.verify.verification import Unverified
from tests.fixtures.scenes import rig
from tests.jobs.datasets import QUIET, assert_same, files, flip, flip_inside, rewritten, shard, truncate
from tests.running import run


def forge(path, array, place, change):
    """Change a number and give the file a good checksum, as a faulty writer would."""
    with h5py.File(path, "r+") as file:
        file[array][place] += change
    append_checksum(path)


def newer(path):
    with h5py.File(path, "r+") as file:
        file.attrs["format_version"] = 2


DAMAGE = {
    "is missing": lambda path, _: path.unlink(),
    "truncated": lambda path, _: truncate(path),
    "is damaged": lambda path, _: flip_inside(path, "counterfactual/position"),
    "checksum does not match": lambda path, _: flip(path, -3),
    "another recipe": lambda path, other: shutil.copy(shard(other, 1), path),
    "holds other groups": lambda path, _: shutil.copy(shard(path.parent, 0), path),
    "format version 2": lambda path, _: newer(path),
    "group 6: .* position differs": lambda path, _: forge(path, "counterfactual/position", (2, 1, 2, 1, 0), 1e-6),
    "group 5: .*repeat 0.* crate.velocity does not have": lambda path, _: forge(
        path, "interventional/velocity", (1, 1, 0, 5, 1, 1), 1e-3
    ),
    "group 4: .* effort does not have": lambda path, _: forge(path, "counterfactual/variables/effort", (0, 0), 0.1),
    "not reproduce: .*distance of group 7": lambda path, _: forge(path, "observational/variables/distance", 3, 1e-9),
}


def test_a_sound_dataset_passes_untouched(original):
    before = files(original)
    verdict = butfor.verify(original, repair=True, **QUIET)
    assert (verdict.damage, verdict.repaired, verdict.resimulated) == ({}, {}, 10)
    assert files(original) == before


@pytest.mark.parametrize("problem", DAMAGE)
def test_damage_is_named_and_exactly_that_shard_is_rebuilt(copy, other, expected, problem):
    DAMAGE[problem](shard(copy, 1), other)
    before = files(copy)
    with pytest.raises(Unverified, match=r"1 of 3 shards.*\(shard-00001.h5\)") as caught:
        butfor.verify(copy, sample=10 * problem.startswith("not reproduce"), **QUIET)
    assert re.search(problem, caught.value.verdict.damage["shard-00001.h5"])
    assert files(copy) == before
    if shard(copy, 1).exists() and matches_checksum(shard(copy, 1)):
        with pytest.raises(Unverified, match=r"never replaces .*\(shard-00001.h5\)"):
            butfor.verify(copy, repair=True, **QUIET)
        assert files(copy) == before
        shard(copy, 1).unlink()
    verdict = butfor.verify(copy, repair=True, sample=10 * problem.startswith("not reproduce"), **QUIET)
    assert list(verdict.repaired) == rewritten(copy, before) == ["shard-00001.h5"]
    assert_same(copy, expected)


def test_nothing_is_rebuilt_while_a_sound_shard_does_not_reproduce(copy):
    forge(shard(copy, 0), "observational/variables/distance", 0, 1e-9)
    flip(shard(copy, 1), -3)
    before = files(copy)
    with pytest.raises(Unverified, match="never replaces"):
        butfor.verify(copy, repair=True, **QUIET)
    assert files(copy) == before


def test_the_command_exits_1_and_names_the_shard(copy):
    flip_inside(shard(copy, 2), "observational/velocity")
    with pytest.raises(RunError, match=r"shard-00002.h5 is damaged"):
        butfor.load(copy)["observational/velocity"]
    result = CliRunner().invoke(main, ["verify", str(copy), "--json", "--sample", "0"])
    assert result.exit_code == 1
    assert list(json.loads(result.stdout)["damage"]) == ["shard-00002.h5"]
    assert "verify --repair" in result.stderr


@settings(max_examples=15, derandomize=True, deadline=None)
@given(st.integers(0, 2**32))
def test_any_flipped_byte_is_found(original, tmp_path_factory, seed):
    folder = tmp_path_factory.mktemp("flipped")
    manifest = read_manifest(original)
    path = shutil.copy(shard(original, 0), shard(folder, 0))
    assert matches_checksum(path)
    flip(path, np.random.default_rng(seed).integers(path.stat().st_size))
    assert shard_problem(folder, manifest, butfor.load(original).layout, 0)


def test_a_machine_that_disagrees_with_most_shards_repairs_none(copy):
    for index in (0, 1):
        forge(shard(copy, index), "observational/variables/distance", 0, 1e-9)
    before = files(copy)
    with pytest.raises(Unverified, match="most sampled shards fail here"):
        butfor.verify(copy, repair=True, **QUIET)
    assert files(copy) == before


AWKWARD_ARMS = (
    "ball.position.z=0.6@0.1:0.3; ball.velocity=(1,0,0)@0.2:0.4",
    "ball.orientation=(2,0,0,2)@0.1:0.2",
    "ball.force=(1,0,0)@0.1; ball.present=False@0.2:0.3",
    "ball.mass=Uniform(1,2)@each_frame(0.3)",
    "ball.mass=2@0.1; ball.mass=3@0.2:0.3; ball.mass*=2@0.4",
    "ball.velocity=factual(ball.velocity)@0.1:0.3",
    "wind=wind+1@0.1; ball.velocity.x=ball.velocity.y@0.3",
    "pivot.angle=0.3@0.1:0.3",
    "pivot.velocity=Normal(0,1)@Uniform(0,0.4)",
    "one_of(ball.initial_position.z=0.4, weight=1.5, none)",
    "ball.mass=Normal(0,1)@0.2",
    "ball.velocity=0@first_time(ball.position.z>9)",
    "height=3",
    "gravity=0@0.5",
)


def breaches(groups):
    return list(broken_guarantees(StoredGroups.of_arrays(StorageLayout.of_experiment(groups.experiment), groups)))


@pytest.mark.parametrize("resample", ["future", "all"])
def test_sound_groups_under_awkward_arms_raise_no_alarm(resample):
    groups = run(rig, *AWKWARD_ARMS, groups=12, repeats=2, resample=resample)
    assert not groups["counterfactual/valid"].all()
    assert breaches(groups) == []
    groups["counterfactual/joint_angle"][3, 7, 2] += 0.01
    groups["counterfactual/series/ball.force"][2, 2, 4, 0] = 0
    assert [breach.row for breach in breaches(groups)] == [2, 3]
