import json
import os
import shutil

import h5py
import numpy as np
import pytest
from click.testing import CliRunner

import butfor
from butfor import InputError, RunError
from butfor.cli import main
from butfor.datasets.storage.manifest import read_manifest, write_manifest
from butfor.jobs.building import workers
from tests.jobs.datasets import (
    QUIET,
    RECIPE,
    arrays,
    assert_same,
    files,
    flip,
    generate,
    rewritten,
    shard,
    truncate,
)


def test_workers_and_shard_size_change_no_array(tmp_path, expected):
    generate(tmp_path, workers=2, shard_size=7)
    assert_same(tmp_path, expected)


def test_worker_processes_write_what_one_thread_does(tmp_path, expected, monkeypatch):
    monkeypatch.setattr(workers, "MOST_THREADS", 1)
    generate(tmp_path, workers=2)
    assert_same(tmp_path, expected)


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="this system has no CPU affinity")
def test_the_default_worker_count_follows_affinity():
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(before)})
    try:
        assert workers.worker_count() == 1
    finally:
        os.sched_setaffinity(0, before)


def test_a_finished_dataset_is_left_alone(copy):
    before = files(copy)
    generate(copy)
    assert files(copy) == before


@pytest.mark.parametrize("damage", [os.remove, truncate])
def test_a_rerun_rebuilds_only_a_lost_shard(copy, expected, damage):
    damage(shard(copy, 1))
    before = files(copy)
    generate(copy)
    assert rewritten(copy, before) == ["shard-00001.h5"]
    assert_same(copy, expected)


def test_a_rerun_does_not_replace_another_recipes_shard(copy, other):
    shutil.copy(shard(other, 1), copy)
    before = files(copy)
    with pytest.raises(RunError, match=r"shard-00001.h5 was made from another recipe.*verify --repair"):
        generate(copy)
    assert files(copy) == before


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"seed": 5}, r"seed \(0 there, 5 here\)"),
        ({"do": "effort=9"}, "the arms"),
        ({"set": {"duration": 0.4}}, "the scene or its options"),
        ({"shard_size": 5}, "shard_size"),
        ({"groups": 9}, "10 groups, more than 9"),
    ],
)
def test_another_recipe_is_refused(copy, change, message):
    before = files(copy)
    with pytest.raises(InputError, match=message):
        generate(copy, **change)
    assert files(copy) == before


def test_a_larger_count_extends_a_dataset(tmp_path, expected):
    generate(tmp_path, groups=6)
    before = files(tmp_path)
    generate(tmp_path)
    assert rewritten(tmp_path, before) == ["manifest.json", "shard-00001.h5", "shard-00002.h5"]
    assert_same(tmp_path, expected)


def test_a_short_shard_in_the_middle_counts_as_missing(tmp_path, expected):
    generate(tmp_path, groups=6)
    generate(tmp_path, part="0/2")
    with pytest.raises(RunError, match=r"incomplete.*shard-00001"):
        butfor.load(tmp_path)
    facts = json.loads(CliRunner().invoke(main, ["info", str(tmp_path), "--json"]).stdout)
    assert (facts["finished_shards"], facts["missing_shards"]) == (2, [1])
    generate(tmp_path, part=(1, 2))
    assert_same(tmp_path, expected)


def test_info_lists_missing_and_damaged_shards(copy):
    shard(copy, 0).unlink()
    truncate(shard(copy, 2))
    lines = CliRunner().invoke(main, ["info", str(copy)]).stdout.splitlines()
    assert {"finished shards: 1", "missing shards: 0", "damaged shards (see butfor verify): 2"} <= set(lines)


def test_a_filter_keeps_the_first_candidates_that_pass(tmp_path, expected):
    wanted = np.flatnonzero(expected["observational/variables/load"] > 1)
    generate(tmp_path, where="load > 1", groups=2)
    generate(tmp_path, where="load > 1", groups=len(wanted))
    found = arrays(tmp_path)
    assert found["group_id"].tolist() == wanted.tolist()
    assert np.array_equal(found["counterfactual/position"], expected["counterfactual/position"][wanted])


@pytest.mark.parametrize("damage", [os.remove, truncate, lambda path: flip(path, path.read_bytes().index(b"crate"))])
def test_a_rerun_restores_the_manifest_and_keeps_the_shards(copy, original, damage):
    damage(copy / "manifest.json")
    with pytest.raises((InputError, RunError), match=r"manifest\.json"):
        butfor.load(copy)
    with pytest.raises(InputError, match="another recipe"):
        generate(copy, seed=1)
    before = files(copy)
    generate(copy)
    assert rewritten(copy, before) == ["manifest.json"]
    assert (copy / "manifest.json").read_text() == (original / "manifest.json").read_text()


def test_a_newer_format_is_refused_by_every_job(copy, tmp_path):
    path = copy / "manifest.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format_version": 2}))
    for job in (generate, butfor.load, butfor.verify, lambda at: butfor.whatif(at, tmp_path / "new", do="effort=9")):
        with pytest.raises(InputError, match=r"format version 2.*upgrade butfor"):
            job(copy)


def test_a_machine_that_cannot_reproduce_the_probe_writes_nothing(copy):
    manifest = read_manifest(copy)
    write_manifest(copy, manifest.model_copy(update={"probe": "0" * 32}), manifest.read_scene(copy))
    shard(copy, 1).unlink()
    before = files(copy)
    with pytest.raises(RunError, match="does not reproduce"):
        generate(copy)
    with pytest.raises(RunError, match="cannot be rebuilt here"):
        butfor.verify(copy, repair=True, **QUIET)
    assert files(copy) == before


def test_overwrite_deletes_only_what_butfor_wrote(copy, other):
    theirs = ["notes.txt", "shard-extra.h5", ".hidden", "assets/mine.npz", ".plot.png.0123456789abcdef.butfor-tmp"]
    (copy / "assets").mkdir()
    for name in theirs:
        (copy / name).write_text("mine")
    truncate(shard(copy, 2))
    generate(copy, seed=1, groups=4, overwrite=True)
    assert sorted(files(copy)) == sorted([*theirs, "manifest.json", "shard-00000.h5"])
    assert np.array_equal(butfor.load(copy)["noise/load"], butfor.load(other)["noise/load"][:4])


@pytest.mark.parametrize("overwrite", [False, True])
@pytest.mark.parametrize("name", ["manifest.json", "shard-00000.h5"])
def test_another_programs_file_of_the_same_name_survives(tmp_path, name, overwrite):
    if name.endswith(".h5"):
        h5py.File(tmp_path / name, "w").close()
    else:
        (tmp_path / name).write_text('{"name": "a web page"}')
    before = files(tmp_path)
    with pytest.raises(InputError, match="left alone"):
        generate(tmp_path, overwrite=overwrite)
    assert files(tmp_path) == before


def test_a_refused_overwrite_keeps_the_old_dataset(copy):
    before = files(copy)
    with pytest.raises(InputError, match="fails in every group"):
        generate(copy, do="crate.mass=-load", overwrite=True)
    assert files(copy) == before


@pytest.mark.parametrize("where", [None, "load > 1"])
def test_a_dry_run_predicts_the_bytes_and_writes_nothing(tmp_path, monkeypatch, where):
    monkeypatch.setattr("butfor.jobs.estimate.SAMPLE_SECONDS", 0)
    monkeypatch.setattr("butfor.jobs.building.shard.BATCH_ROLLOUTS", 128)
    settings = RECIPE | {"groups": 200, "shard_size": 80, "where": where}
    estimate = butfor.estimate("push", output=tmp_path / "data", workers=1, **settings)
    assert not any(tmp_path.iterdir())
    assert estimate.sampled < 50
    assert estimate.size == pytest.approx(generate(tmp_path, **settings).size, rel=0.1)
