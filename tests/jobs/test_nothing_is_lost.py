"""Overwrites that fail, disks that fill up, and runs that are killed."""

import subprocess
import sys
import time

import numpy as np
import pytest

import butfor
from butfor import InputError, RunError
from butfor.datasets.storage.folder import new_folder, replacing
from butfor.jobs.building import resuming
from tests.jobs.datasets import QUIET, arrays, assert_same, files, generate

REPLACED = ".butfor-replaced"


def fail_at_shard(monkeypatch, failing, error):
    build_shard = resuming.build_shard

    def build(folder, manifest, index, *rest, **keywords):
        if index >= failing:
            while len(list(folder.glob("shard-*"))) < failing:
                time.sleep(0.01)
            raise error
        build_shard(folder, manifest, index, *rest, **keywords)

    monkeypatch.setattr(resuming, "build_shard", build)


def test_a_function_that_fails_in_a_later_shard_leaves_the_old_dataset(copy):
    def fragile(aim):
        if len(np.unique(aim)) == 3:
            raise ValueError("the last shard")
        return aim

    @butfor.scene(duration=0.1)
    def doomed(s):
        s.aim = butfor.Uniform(1, 2)
        s.ball = butfor.Body(butfor.Sphere(0.1), mass=butfor.call(fragile, s.aim))

    before = files(copy)
    with pytest.raises(InputError, match="the last shard"):
        butfor.generate(doomed, copy, groups=19, shard_size=16, do=[], overwrite=True, **QUIET)
    assert files(copy) == before


def test_a_replacement_that_gets_no_shard_leaves_the_old_dataset(copy, original, monkeypatch):
    fail_at_shard(monkeypatch, 0, RunError("no room"))
    before = files(copy)
    with pytest.raises(RunError, match="no room"):
        generate(copy, seed=1, overwrite=True)
    with pytest.raises(RunError, match="no room"):
        butfor.whatif(original, copy, do="effort=1", overwrite=True, **QUIET)
    assert files(copy) == before


def test_the_old_dataset_waits_until_a_resumed_replacement_is_complete(copy, expected, other, monkeypatch):
    with monkeypatch.context() as patch:
        fail_at_shard(patch, 1, RunError("no room"))
        for seed in (2, 1):
            with pytest.raises(RunError, match=f"no room.*{REPLACED}"):
                generate(copy, seed=seed, overwrite=True)
    assert_same(copy / REPLACED, expected)
    assert len(butfor.load(copy / REPLACED)) == 10
    generate(copy, seed=1, part="1/3")
    assert (copy / REPLACED).exists()
    generate(copy, seed=1, part="2/3")
    assert not (copy / REPLACED).exists()
    assert_same(copy, arrays(other))


FILLING = """
import resource, sys
from click.testing import CliRunner
from butfor.cli import main

def run(*arguments):
    return CliRunner().invoke(main, [*arguments, "--workers", "1"] if arguments[0] != "export" else arguments)

commands = [
    ("trust", "copy", "--label", "chaos"),
    ("generate", "push", "-n", "2", "--set", "duration=0.1", "--do", "effort=1", "-o", "new"),
    ("render", "copy", "--resolution", "8"),
    ("export", "copy", "--to", "worldmodel", "--resolution", "8", "-o", "exported"),
]
for limit in (0, 100, 1500, 20_000):
    resource.setrlimit(resource.RLIMIT_FSIZE, (limit, resource.RLIM_INFINITY))
    for command in commands[limit > 1500 :]:
        result = run(*command)
        assert result.exit_code in (1, 2) and result.stderr.count("Error: cannot write") == 1, (command, result.output)
        assert "File too large" in result.stderr, result.output
"""


def test_a_full_disk_gives_one_message_from_every_writer(copy, expected):
    ended = subprocess.run([sys.executable, "-c", FILLING], cwd=copy.parent, capture_output=True, text=True)
    assert (ended.returncode, ended.stderr) == (0, "")
    assert not list(copy.parent.rglob("*.butfor-tmp"))
    assert_same(copy, expected)


def test_what_killed_runs_left_goes_when_they_are_run_again(copy, tmp_path):
    killed = f"{'0' * 16}.butfor-tmp"
    (tmp_path / f".table[1].{killed}" / "part").mkdir(parents=True)
    (tmp_path / f".table[1].old.{killed}").mkdir()
    (copy / "trust").mkdir()
    (copy / "trust" / f".chaos-00001.h5.{killed}").touch()
    butfor.export(copy, tmp_path / "table[1]", "csv", progress=False)
    butfor.label_trust(copy, "chaos", **QUIET)
    assert [path.name for path in tmp_path.rglob(".*")] == [f".table[1].old.{killed}"]


def test_an_export_that_another_takes_over_publishes_nothing(tmp_path):
    with pytest.raises(RunError, match="taken it over"), new_folder(tmp_path / "out") as first:
        (first / "lost").touch()
        with pytest.raises(KeyboardInterrupt), new_folder(tmp_path / "out"):
            raise KeyboardInterrupt
        (first / "videos").mkdir(parents=True)
    assert not any(tmp_path.iterdir())


def test_two_runs_that_write_one_file_both_succeed(tmp_path):
    with replacing(tmp_path / "report.html") as first:
        first.write_text("first")
        with replacing(tmp_path / "report.html") as second:
            second.write_text("second")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["second"]


@pytest.mark.parametrize(
    "line",
    [
        "where: !falls",
        "where: ! falls",
        "where: !!str falls",
        "where: &falls",
        "where: &a falls",
        "!x where: falls",
        "do: [!a effort=1]",
        "do: ! [effort=1]",
        "set: {blocks: ! 3}",
        "contacts: ! true",
    ],
)
def test_a_recipe_loses_no_word_to_yamls_markup(tmp_path, line):
    (tmp_path / "recipe.yaml").write_text(f"scene: tower\n{line}\n")
    with pytest.raises(InputError, match=r"line 2 begins a YAML"):
        butfor.generate(tmp_path / "recipe.yaml", tmp_path / "data")


def test_an_overwrite_whose_rollouts_are_invalid_keeps_the_old_dataset(copy, expected):
    with pytest.raises(RunError, match="is kept in") as caught:
        generate(copy, overwrite=True, do="crate.position.z=-0.04@0.1")
    assert caught.value.summary
    assert_same(copy / ".butfor-replaced", expected)
