"""A real Slurm, of one node with two CPUs, that listens on the loopback interface."""

import getpass
import ipaddress
import json
import os
import socket
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.cluster.running import (
    PUSH,
    assert_loopback_only,
    butfor,
    close_gate,
    gated,
    leftovers,
    open_gate,
    until,
    waiting,
)
from tests.jobs.datasets import arrays, assert_same, files, generate, rewritten, shard

MAX_ARRAY_SIZE = 3

CONFIGURATION = """
ClusterName=test
SlurmctldHost={host}({address})
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser={user}
SlurmdUser={user}
AuthInfo=socket={home}/munge.socket,cred_expire=5
StateSaveLocation={home}/state
SlurmdSpoolDir={home}/spool
SlurmctldPidFile={home}/slurmctld.pid
SlurmdPidFile={home}/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
KillWait=2
MaxArraySize={most}
NodeName={host} NodeAddr={address} CPUs=2 RealMemory=4000
PartitionName=shared Nodes={host} Default=YES PriorityTier=1
PartitionName=urgent Nodes={host} PriorityTier=2
"""


def ask(*command):
    return subprocess.run(command, capture_output=True, text=True).stdout.strip()


def free_ports(address):
    with socket.create_server((address, 0)) as first, socket.create_server((address, 0)) as second:
        return first.getsockname()[1], second.getsockname()[1]


@pytest.fixture(scope="module", autouse=True)
def slurm():
    # Slurm's daemons can be bound only to the address of the machine's own name.
    host = socket.gethostname()
    address = socket.gethostbyname(host)
    if not ipaddress.ip_address(address).is_loopback:
        pytest.fail(f"Slurm would listen on {address}; give {host} the address 127.0.0.1 in /etc/hosts")
    with ExitStack() as stack, pytest.MonkeyPatch.context() as patch:
        home = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="slurm-")))
        home.chmod(0o755)
        (home / "key").touch(0o600)
        (home / "key").write_bytes(os.urandom(128))
        settings = {"host": host.partition(".")[0], "address": address, "ports": free_ports(address), "home": home}
        (home / "slurm.conf").write_text(CONFIGURATION.format(user=getpass.getuser(), most=MAX_ARRAY_SIZE, **settings))
        patch.setenv("SLURM_CONF", str(home / "slurm.conf"))

        def daemon(name, *arguments):
            log = stack.enter_context((home / f"{name}.out").open("w"))
            process = stack.enter_context(subprocess.Popen([f"/usr/sbin/{name}", *arguments], stdout=log, stderr=log))
            stack.callback(process.terminate)
            return process.pid

        paths = {"socket": "munge.socket", "key-file": "key", "pid-file": "munged.pid", "seed-file": "seed"}
        daemon("munged", "--foreground", *(f"--{name}={home / path}" for name, path in paths.items()))
        until((home / "munge.socket").exists, 30)
        daemons = [daemon("slurmctld", "-D"), daemon("slurmd", "-D")]
        until(lambda: ask("sinfo", "--noheader", "--partition=shared", "--format=%t") == "idle", 60)
        assert_loopback_only(daemons)
        yield
        ask("scancel", "--user", getpass.getuser())
        until(lambda: not ask("squeue", "--noheader"))


def logs(folder):
    return "".join(path.read_text() for path in (folder / "logs").glob("*.out"))


def test_more_shards_than_an_array_holds_and_then_only_what_is_missing(tmp_path, expected):
    options = ["-o", tmp_path, "--partition", "shared", "--time", "0:10:00", "--memory", "1G", "--slurm", "comment=a b"]
    submission = json.loads(butfor("submit", *PUSH, *options, "--json"))
    assert (submission["shards"], submission["tasks"], len(submission["jobs"])) == (8, 8, 3)
    job = ask("scontrol", "show", "job", submission["jobs"][-1])
    assert all(fact in job for fact in ("TimeLimit=00:10:00", "MinMemoryNode=1G", "Comment=a b", "Requeue=1"))
    until(lambda: not ask("squeue", "--noheader"), 300)
    assert_same(tmp_path, expected)
    assert len(list((tmp_path / "logs").glob("*.out"))) == 8

    shard(tmp_path, 5).unlink()
    before = files(tmp_path)
    assert "submitted 1 shard as 1 task" in butfor("submit", *PUSH, *options, "--cpus", "2", "--wait")
    assert [name for name in rewritten(tmp_path, before) if not name.startswith("logs/")] == ["shard-00005.h5"]
    assert_same(tmp_path, expected)
    assert "nothing was submitted" in butfor("submit", *PUSH, *options)


def test_a_task_is_requeued_mid_shard_by_its_time_limit_and_by_preemption(tmp_path, expected_gated):
    close_gate(tmp_path)
    (job,) = json.loads(butfor("submit", *gated(tmp_path), "--tasks", "1", "--json"))["jobs"]
    until(lambda: len(waiting(tmp_path)) == 1)
    first = shard(tmp_path, 0).stat().st_ino
    assert "still in the queue" in butfor("submit", *gated(tmp_path), status=2)
    assert "missing shards: 1-2" in butfor("info", tmp_path)

    # This is the signal that Slurm sends shortly before the time limit.
    ask("scancel", "--signal=USR2", job)
    until(lambda: len(waiting(tmp_path)) == 2)
    ask("sbatch", "--partition=urgent", "--cpus-per-task=2", "--output=/dev/null", "--wrap=true")
    until(lambda: "Restarts=2" in ask("scontrol", "show", "job", job))
    until(lambda: ask("squeue", "--noheader", "--format=%T", f"--jobs={job}") == "PENDING")
    open_gate(tmp_path)
    until(lambda: not ask("squeue", "--noheader"))

    assert "JobState=COMPLETED" in ask("scontrol", "show", "job", job)
    assert "PREEMPTION" in logs(tmp_path)
    assert shard(tmp_path, 0).stat().st_ino == first
    assert leftovers(tmp_path) == []
    assert_same(tmp_path, expected_gated)


def test_the_tasks_share_a_filters_search(tmp_path):
    generate(tmp_path / "here", groups=30, where="load > 1.9")
    butfor("submit", *PUSH, "--where", "load > 1.9", "-o", tmp_path / "there", "--tasks", "2", "--wait")
    assert leftovers(tmp_path / "there") == []
    assert_same(tmp_path / "there", arrays(tmp_path / "here"))


def test_a_request_that_slurm_refuses_deletes_nothing(tmp_path):
    generate(tmp_path)
    before = files(tmp_path)
    assert "nowhere" in butfor("submit", *PUSH, "-o", tmp_path, "--partition=nowhere", "--overwrite", status=2)
    assert files(tmp_path) == before
