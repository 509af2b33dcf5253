"""Real processes, real signals and a disk that really refuses."""

import multiprocessing
import os
import random
import resource
import signal
import time

import pytest

from butfor.datasets.storage.checksums import matches_checksum
from butfor.jobs.building import workers
from tests.cluster.running import (
    PUSH,
    butfor,
    close_gate,
    finish,
    gated,
    leftovers,
    open_gate,
    session,
    start,
    until,
    waiting,
)
from tests.jobs.datasets import assert_same, files, generate, shard

KILLS = 50


def victim(folder, begun, processes):
    """Begins a dataset and then extends it, so that a kill can fall in either."""
    os.setsid()
    workers.MOST_THREADS = 1 if processes else 2
    begun.set()
    for groups in (30,) if processes else (10, 30):
        generate(folder, groups=groups, workers=2)


def test_after_a_kill_at_any_moment_a_rerun_gives_the_same_dataset(tmp_path, expected):
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["tests.cluster.warm_up", __name__])

    def run(folder, processes, seconds=None):
        """Whether a victim was killed before it ended, and how many seconds it ran."""
        begun = context.Event()
        process = context.Process(target=victim, args=(folder, begun, processes))
        process.start()
        assert begun.wait(120)
        began = time.monotonic()
        process.join(seconds)
        process.kill()
        process.join()
        taken = time.monotonic() - began
        until(lambda: not session(process.pid), 60)
        return process.exitcode == -signal.SIGKILL, taken

    lengths = [run(tmp_path / f"whole-{processes}", processes)[1] for processes in (False, True)]
    chance = random.Random(0)
    kills = 0
    mid_shard = 0
    for attempt in range(4 * KILLS):
        folder = tmp_path / str(attempt)
        processes = attempt % 10 == 0
        killed, taken = run(folder, processes, chance.random() * lengths[processes])
        if not killed:
            lengths[processes] = taken
            continue
        assert all(map(matches_checksum, folder.glob("shard-*.h5")))
        mid_shard += any(folder.glob(".shard-*"))
        generate(folder, groups=30)
        assert_same(folder, expected)
        assert len(files(folder)) == 9
        kills += 1
        if kills == KILLS:
            break
    assert kills == KILLS
    assert mid_shard >= 10


def held_mid_shard(folder, *options):
    close_gate(folder)
    process = start("generate", *gated(folder), *options)
    until(lambda: waiting(folder))
    return process


@pytest.mark.parametrize("count", [1, 5], ids=["thread", "processes"])
def test_ctrl_c_stops_within_two_seconds_and_says_how_to_resume(tmp_path, count):
    process = held_mid_shard(tmp_path, "--workers", count)
    os.killpg(process.pid, signal.SIGINT)
    process.wait(timeout=2)
    assert "run the same command again to resume" in finish(process, 130)
    until(lambda: not session(process.pid), 5)
    assert leftovers(tmp_path) == []


def test_a_killed_worker_gives_one_message_and_a_rerun_finishes(tmp_path, expected_gated):
    process = held_mid_shard(tmp_path, "--workers", 5)
    os.kill(min(waiting(tmp_path)), signal.SIGKILL)
    assert "a worker process was killed" in finish(process, 1)
    until(lambda: not session(process.pid), 5)
    open_gate(tmp_path)
    butfor("generate", *gated(tmp_path))
    assert_same(tmp_path, expected_gated)


def test_two_processes_on_one_shard_both_succeed(tmp_path, expected_gated):
    first = held_mid_shard(tmp_path, "--workers", 1)
    second = start("generate", *gated(tmp_path), "--workers", 1)
    until(lambda: len(waiting(tmp_path)) == 2)
    assert len(list(tmp_path.glob(".shard-00001.*"))) == 2
    open_gate(tmp_path)
    finish(first)
    finish(second)
    assert leftovers(tmp_path) == []
    assert_same(tmp_path, expected_gated)


def test_three_parts_that_start_at_once(tmp_path, expected):
    for process in [start("generate", *PUSH, "-o", tmp_path / "new", "--part", f"{number}/3") for number in range(3)]:
        finish(process)
    assert len(files(tmp_path / "new")) == 9
    assert_same(tmp_path / "new", expected)


@pytest.mark.parametrize("share", [0.02, 0.5, 0.98])
def test_a_disk_that_fills_gives_one_message_and_no_shard(tmp_path, expected, share):
    """A limit on the size of files makes writes fail part of the way through, as a full disk does."""
    generate(tmp_path, groups=30)
    room = int(share * shard(tmp_path, 1).stat().st_size)
    shard(tmp_path, 1).unlink()

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    said = butfor("generate", *PUSH, "-o", tmp_path, status=1, preexec_fn=limit)
    assert said.count("Error") == 1
    assert "cannot write" in said
    assert len(files(tmp_path)) == 8
    generate(tmp_path, groups=30)
    assert_same(tmp_path, expected)
