"""Under another physics version, a released dataset is never simulated, and everything that only reads it works."""

import json
import shutil

import numpy as np
import pytest
from click.testing import CliRunner

import butfor
from butfor import InputError, RunError
from butfor.cli import main
from butfor.datasets.storage.manifest import read_manifest, write_manifest
from butfor.jobs.building.parts import WHOLE
from butfor.jobs.executors import dask
from butfor.jobs.executors.pickled_experiment import PickledExperiment
from butfor.jobs.executors.slurm_allocation import Allocation
from butfor.jobs.executors.slurm_task import SlurmTask
from butfor.jobs.planning import physics_version
from tests.fixtures.make_format_1 import HERE, MAKERS, facts
from tests.fixtures.scenes import shove
from tests.jobs.datasets import QUIET, assert_same, files, flip_inside, generate, shard

NEXT_VERSION = physics_version.PHYSICS_VERSION + 1
REFUSAL = rf"physics version 1, and this butfor has version {NEXT_VERSION}.*install butfor 0\.1\.0"


@pytest.fixture
def released(tmp_path, monkeypatch):
    """A function that copies a dataset of release 0.1.0, for a butfor whose physics has moved on."""
    monkeypatch.setattr(physics_version, "PHYSICS_VERSION", NEXT_VERSION)
    return lambda name: shutil.copytree(HERE / name, tmp_path / name)


@pytest.fixture
def folder(released):
    """Sixteen groups of `shove` in two shards."""
    return released("format-1-resampled")


@pytest.fixture
def idle_slurm(tmp_path, monkeypatch):
    """Commands that stand for a cluster with an empty queue, which would accept any task."""
    commands = tmp_path / "bin"
    commands.mkdir()
    for name in ("scontrol", "squeue", "sbatch"):
        (commands / name).write_text("#!/bin/sh\n")
        (commands / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(commands))


def settings_of(folder):
    recipe = json.loads((folder / "manifest.json").read_text())["recipe"]
    return {key: recipe[key] for key in ("groups", "shard_size", "do", "repeats", "resample", "where")}


def assert_refused(folder, job, error=InputError):
    before = files(folder.parent)
    with pytest.raises(error, match=REFUSAL):
        job()
    assert files(folder.parent) == before


def test_a_new_dataset_records_the_version_without_a_new_key_in_its_manifest(original):
    manifest = json.loads((original / "manifest.json").read_text())
    assert manifest["versions"]["physics"] == str(physics_version.PHYSICS_VERSION)
    assert manifest.keys() == json.loads((HERE / "format-1" / "manifest.json").read_text()).keys()


def test_a_dataset_without_the_record_is_extended_under_version_1(tmp_path, expected, monkeypatch):
    monkeypatch.setattr(physics_version, "PHYSICS_VERSION", 1)
    generate(tmp_path, groups=6)
    manifest = read_manifest(tmp_path)
    del manifest.versions["physics"]
    write_manifest(tmp_path, manifest, manifest.read_scene(tmp_path))
    generate(tmp_path)
    assert_same(tmp_path, expected)


def test_a_dataset_of_later_physics_is_refused_too(tmp_path, monkeypatch):
    with monkeypatch.context() as later:
        later.setattr(physics_version, "PHYSICS_VERSION", NEXT_VERSION)
        generate(tmp_path, groups=1)
    with pytest.raises(InputError, match=f"was simulated with physics version {NEXT_VERSION}"):
        generate(tmp_path)


@pytest.mark.parametrize("change", [{}, {"groups": 30}, {"part": "1/2"}], ids=["resume", "extend", "part"])
def test_generating_is_refused(folder, change):
    shard(folder, 1).unlink()
    assert_refused(folder, lambda: butfor.generate(shove, folder, **settings_of(folder) | change, **QUIET))


def test_the_physics_is_named_even_if_the_scene_has_changed_too(folder):
    assert_refused(folder, lambda: butfor.generate(shove(duration=0.7), folder, **settings_of(folder), **QUIET))


def test_the_shards_tell_the_version_when_the_manifest_is_lost(folder):
    settings = settings_of(folder)
    (folder / "manifest.json").unlink()
    assert_refused(folder, lambda: butfor.generate(shove, folder, **settings, **QUIET))


def test_overwriting_begins_a_dataset_of_this_version(folder):
    generate(folder, groups=1, overwrite=True)
    assert read_manifest(folder).physics_version == NEXT_VERSION


def test_submitting_is_refused(folder, idle_slurm):
    shard(folder, 1).unlink()
    assert_refused(folder, lambda: butfor.submit(shove, folder, **settings_of(folder)))


def test_a_task_on_a_node_with_other_physics_is_refused(folder):
    shard(folder, 1).unlink()
    manifest = read_manifest(folder)
    pickled = PickledExperiment.of(manifest.read_experiment(folder))
    slurm_task = SlurmTask(folder, manifest.recipe, pickled, WHOLE, [1], Allocation(10, 1, {}))
    assert_refused(folder, slurm_task, SystemExit)
    assert_refused(folder, lambda: dask.DaskJob(folder, manifest, pickled)(1))


@pytest.mark.parametrize("name", MAKERS)
def test_new_questions_labels_and_repairs_are_refused(released, tmp_path, name):
    folder = released(name)
    assert_refused(folder, lambda: butfor.whatif(folder, tmp_path / "new", do="gravity.z=-5", **QUIET))
    assert_refused(folder, lambda: butfor.label_trust(folder, **QUIET))
    shard(folder, 0).unlink()
    assert_refused(folder, lambda: butfor.verify(folder, repair=True, **QUIET))


@pytest.mark.parametrize("name", MAKERS)
def test_verify_passes_a_sound_dataset_and_says_what_it_skipped(released, name):
    result = CliRunner().invoke(main, ["verify", str(released(name))])
    assert result.exit_code == 0
    assert "match their checksums" in result.stdout
    assert "none were simulated again" in result.stdout
    assert "install butfor 0.1.0" in result.stdout


@pytest.mark.parametrize("sample", [0, 64])
def test_verify_still_finds_damage_and_says_which_release_repairs_it(folder, sample):
    flip_inside(shard(folder, 1), "counterfactual/position")
    with pytest.raises(RunError, match=rf"\(shard-00001.h5\); they cannot be rebuilt here: .*{REFUSAL}"):
        butfor.verify(folder, sample=sample, **QUIET)


@pytest.mark.parametrize("name", MAKERS)
def test_reading_drawing_and_loading_work(released, name):
    folder = released(name)
    dataset = butfor.load(folder)
    assert {path: facts(dataset[path]) for path in dataset.paths} == json.loads((HERE / f"{name}.json").read_text())
    assert CliRunner().invoke(main, ["info", str(folder)]).exit_code == 0
    assert dataset.draw(0, frames=0, resolution=8)["rgb"].shape == (8, 8, 3)
    assert butfor.Pairs(dataset)[0]


def test_pixels_are_added_and_the_dataset_keeps_its_version(folder):
    butfor.add_pixels(folder, "mask", 8, **QUIET)
    dataset = butfor.load(folder)
    assert dataset["observational/mask"].any()
    assert dataset.manifest.versions == read_manifest(HERE / folder.name).versions


def test_exports_effects_scores_and_stored_labels_work(folder, tmp_path):
    dataset = butfor.load(folder)
    butfor.export(folder, to="csv", output=tmp_path / "table")
    assert any((tmp_path / "table").glob("*.csv"))
    assert "distance" in str(butfor.effects(folder))
    np.savez(tmp_path / "perfect.npz", **{path: dataset[path] for path in ("group_id", "counterfactual/position")})
    assert butfor.score(folder, tmp_path / "perfect.npz").as_json()
    assert "answerable" in str(butfor.load_trust(folder))
