"""A real Dask cluster of two worker processes, on the loopback interface."""

import os
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack

import pytest
from distributed import Client, LocalCluster

from butfor import InputError
from tests.cluster.running import (
    PUSH,
    assert_loopback_only,
    butfor,
    close_gate,
    finish,
    gated,
    leftovers,
    open_gate,
    start,
    until,
    waiting,
    write_helped_scene,
)
from tests.jobs.datasets import assert_same, generate


@pytest.fixture(scope="module")
def client():
    settings = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "worker_dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, threads_per_worker=1, **settings) as cluster, Client(cluster) as client:
        assert_loopback_only([os.getpid(), *client.run(os.getpid).values()])
        yield client


def test_both_workers_write_what_one_process_does(client, tmp_path, expected):
    butfor("generate", *PUSH, "-o", "relative", "--dask", client.scheduler.address, cwd=tmp_path)
    assert_same(tmp_path / "relative", expected)
    assert all(client.run(lambda: "butfor.jobs.executors.dask" in __import__("sys").modules).values())


def test_a_callers_client_stays_open(client, tmp_path, expected):
    generate(tmp_path, groups=30, dask=client)
    assert_same(tmp_path, expected)
    assert client.submit(abs, -1).result() == 1


def test_the_shard_of_a_killed_worker_goes_to_another(client, tmp_path, expected_gated):
    close_gate(tmp_path)
    process = start("generate", *gated(tmp_path), "--dask", client.scheduler.address)
    os.kill(min(until(lambda: waiting(tmp_path))), signal.SIGKILL)
    open_gate(tmp_path)
    finish(process)
    assert leftovers(tmp_path) == []
    assert_same(tmp_path, expected_gated)


def test_a_worker_that_still_has_an_earlier_helper_writes_nothing(client, tmp_path):
    on_dask = ["-n", "4", "--shard-size", "1", "--dask", client.scheduler.address]
    scene = write_helped_scene(tmp_path, limit=50)
    butfor("generate", scene, "-o", tmp_path / "first", *on_dask)
    client.run(lambda: __import__("sys").path.append(str(tmp_path)) or bool(__import__("clipping")))
    write_helped_scene(tmp_path, limit=500)
    assert "clip.LIMIT" in butfor("generate", scene, "-o", tmp_path / "second", *on_dask, status=1)
    assert not list((tmp_path / "second").glob("shard-*"))


WITHOUT_BUTFOR = """
import asyncio, sys
from distributed import Scheduler
sys.modules["butfor"] = None

async def serve():
    async with Scheduler(host="127.0.0.1", port=0, dashboard_address="127.0.0.1:0") as scheduler:
        print(scheduler.address, flush=True)
        await scheduler.finished()

asyncio.run(serve())
"""


def test_the_scheduler_need_not_have_butfor(tmp_path, expected):
    with ExitStack() as stack:

        def run(*arguments):
            process = stack.enter_context(subprocess.Popen([sys.executable, *arguments], stdout=subprocess.PIPE))
            stack.callback(process.kill)
            return process

        address = run("-c", WITHOUT_BUTFOR).stdout.readline().decode().strip()
        on_loopback = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard"]
        run("-m", "distributed.cli.dask_worker", address, "--no-nanny", "--nthreads", "1", *on_loopback)
        generate(tmp_path, groups=30, dask=address)
    assert_same(tmp_path, expected)


@pytest.mark.parametrize("address", ["", "127.0.0.1", "nonsense://127.0.0.1:1"])
def test_a_malformed_address_is_refused_before_writing(tmp_path, address):
    with pytest.raises(InputError, match="cannot reach a Dask scheduler"):
        generate(tmp_path, dask=address)
    assert not any(tmp_path.iterdir())


def test_a_scheduler_that_does_not_answer_gives_one_message(tmp_path):
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        assert "cannot reach a Dask" in butfor("generate", *PUSH, "-o", tmp_path, "--dask", address, status=2)
    assert not any(tmp_path.iterdir())
