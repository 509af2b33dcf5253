"""Several runs in one folder, and a file system that fails."""

import errno
import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from butfor import InputError, RunError
from butfor.datasets.storage import folder as folders
from butfor.datasets.storage.deleting import tidy
from butfor.jobs.building import resuming
from butfor.jobs.planning import plan as planning
from butfor.jobs.planning import selection
from tests.jobs.datasets import arrays, assert_same, files, generate, shard

COMPLETE = ["manifest.json", "shard-00000.h5", "shard-00001.h5", "shard-00002.h5"]


def once_before(monkeypatch, module, name, interruption):
    """Run `interruption` just before the first call of a function, as another process might."""
    real = getattr(module, name)

    def interrupted(*arguments, **keywords):
        monkeypatch.setattr(module, name, real)
        interruption()
        return real(*arguments, **keywords)

    monkeypatch.setattr(module, name, interrupted)


def test_parts_that_start_at_once_write_one_dataset(tmp_path, expected):
    with ThreadPoolExecutor(4) as pool:
        summaries = list(pool.map(lambda number: generate(tmp_path / "new", part=f"{number}/4"), range(4)))
    assert [summary.shards for summary in summaries] == [[0], [1], [2], []]
    assert sorted(files(tmp_path / "new")) == COMPLETE
    assert_same(tmp_path / "new", expected)


@pytest.mark.parametrize("part", ["3/3", "1", "-1/2", "0/0", "a/b", (1, 2, 3)])
def test_a_malformed_part_is_refused(tmp_path, part):
    with pytest.raises(InputError, match="I from 0 to N-1"):
        generate(tmp_path, part=part)


def test_a_part_may_not_overwrite(copy):
    with pytest.raises(InputError, match="each part would delete"):
        generate(copy, part="0/2", overwrite=True)


def test_of_two_recipes_that_race_into_a_folder_one_is_refused(tmp_path, other, monkeypatch):
    once_before(monkeypatch, planning, "write_manifest", lambda: generate(tmp_path, seed=1))
    with pytest.raises(InputError, match="another recipe"):
        generate(tmp_path)
    assert sorted(files(tmp_path)) == COMPLETE
    assert_same(tmp_path, arrays(other))


def test_a_file_system_without_hard_links_will_do(tmp_path, expected, monkeypatch):
    def refuse(*_):
        raise OSError(errno.EPERM, "no links here")

    monkeypatch.setattr(os, "link", refuse)
    generate(tmp_path)
    assert_same(tmp_path, expected)


def test_a_run_stops_when_its_dataset_is_replaced(tmp_path, other, monkeypatch):
    once_before(monkeypatch, resuming, "survey", lambda: generate(tmp_path, seed=1, groups=1, overwrite=True))
    with pytest.raises(RunError, match=r"another recipe|another run has replaced"):
        generate(tmp_path)
    assert sorted(files(tmp_path)) == COMPLETE[:2]


def test_a_short_shard_that_lands_after_an_extension_is_reported_and_rebuilt(tmp_path, expected, monkeypatch):
    once_before(monkeypatch, resuming, "build_shard", lambda: generate(tmp_path))
    with pytest.raises(RunError, match=r"resized.*-n 10"):
        generate(tmp_path, groups=3)
    assert generate(tmp_path).groups == 10
    assert_same(tmp_path, expected)


def test_two_runs_on_one_shard_both_succeed(copy, expected, monkeypatch):
    """The second finishes first, and tidies away the file that the first is about to rename."""
    shard(copy, 1).unlink()
    once_before(monkeypatch, folders, "append_checksum", lambda: generate(copy))
    generate(copy)
    assert sorted(files(copy)) == COMPLETE
    assert_same(copy, expected)


def test_leftovers_go_only_once_their_shard_is_finished(copy):
    shard(copy, 1).unlink()
    for name in COMPLETE:
        (copy / f".{name}.0123456789abcdef.butfor-tmp").write_text("half")
    generate(copy, part="0/2")
    assert sorted(set(files(copy)) - set(COMPLETE)) == [".shard-00001.h5.0123456789abcdef.butfor-tmp"]
    generate(copy)
    assert sorted(files(copy)) == COMPLETE


def test_a_manifest_whose_temporary_file_is_tidied_away_is_written_again(tmp_path, expected, monkeypatch):
    once_before(monkeypatch, folders, "_sync", lambda: tidy(tmp_path, ()))
    generate(tmp_path)
    assert_same(tmp_path, expected)


@pytest.mark.parametrize("code", [errno.ESTALE, errno.ENOSPC])
def test_a_passing_fault_is_retried_and_a_full_disk_is_reported(copy, expected, monkeypatch, code):
    def fail():
        raise OSError(code, os.strerror(code))

    shard(copy, 1).unlink()
    once_before(monkeypatch, os, "fsync", fail)
    if code == errno.ENOSPC:
        with pytest.raises(RunError, match=r"shard-00001.h5.*No space left"):
            generate(copy)
        assert len(files(copy)) == 3
    generate(copy)
    assert sorted(files(copy)) == COMPLETE
    assert_same(copy, expected)


def test_parts_share_a_filters_search_through_notes(tmp_path, monkeypatch):
    settings = {"where": "load > 1.97", "groups": 12}
    generate(tmp_path / "whole", **settings)
    judged = []
    scene_noise = selection.scene_noise

    def noting_each_block(scene, seed, ids):
        judged.append(ids[0])
        return scene_noise(scene, seed, ids)

    monkeypatch.setattr(selection, "scene_noise", noting_each_block)

    def preempt():
        raise KeyboardInterrupt

    once_before(monkeypatch, planning, "write_manifest", preempt)
    with pytest.raises(KeyboardInterrupt):
        generate(tmp_path / "parts", part="0/2", **settings)
    first = len(judged)
    notes = sorted((tmp_path / "parts").glob(".filter-*"))
    shutil.copy(tmp_path / "whole" / "manifest.json", notes[0])
    for part in ("1/2", "0/2"):
        generate(tmp_path / "parts", part=part, **settings)
    assert first > 3
    assert len(judged) - len(set(judged)) <= 2
    assert sorted(files(tmp_path / "parts")) == COMPLETE
    assert_same(tmp_path / "parts", arrays(tmp_path / "whole"))
