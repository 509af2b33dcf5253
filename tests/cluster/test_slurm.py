"""A real Slurm, of one node with two CPUs, that listens on the loopback interface."""

import getpass
import ipaddress
import json
import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest

import butfor as library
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
from tests.jobs.datasets import RECIPE, arrays, assert_same, files, generate, rewritten, shard

MAX_ARRAY_TASKS = 3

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
SchedulerParameters=batch_sched_delay=0,sched_interval=1,max_array_tasks={most}
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
KillWait=2
MaxArraySize=100
NodeName={host} NodeAddr={address} CPUs=2 RealMemory=4000
PartitionName=shared Nodes={host} Default=YES PriorityTier=1
PartitionName=urgent Nodes={host} PriorityTier=2
PartitionName=secret Nodes={host} PriorityTier=1 Hidden=YES PreemptMode=CANCEL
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
        (home / "slurm.conf").write_text(CONFIGURATION.format(user=getpass.getuser(), most=MAX_ARRAY_TASKS, **settings))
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


@pytest.fixture
def submit(tmp_path):
    """Submits `PUSH` from Python, and cancels whatever is left afterwards."""
    yield lambda **changes: library.submit("push", tmp_path / "data", **RECIPE | changes)
    ask("scancel", "--user", getpass.getuser())
    until(lambda: not ask("squeue", "--all", "--noheader"))


@pytest.fixture
def wrap(tmp_path, monkeypatch):
    """Puts some lines of shell before one of Slurm's commands. They can count their calls in the file `$0.calls`."""
    folder = tmp_path / "bin"
    folder.mkdir()
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")

    def wrap(program, lines):
        real = shutil.which(program)
        (folder / program).write_text(f'#!/bin/sh\nreal={real}\n{lines}\nexec $real "$@"\n')
        (folder / program).chmod(0o755)

    return wrap


def facts(submission):
    return set(ask("scontrol", "show", "job", submission.jobs[0]).split())


SITE = {
    "SBATCH_ACCOUNT": "lab",
    "SBATCH_PARTITION": "urgent",
    "SBATCH_TIMELIMIT": "0-2",
    "SBATCH_MEM_PER_CPU": "300",
    "SBATCH_EXPORT": "NONE",
    "SBATCH_JOB_NAME": "mine",
    "SBATCH_ARRAY_INX": "7-8",
    "SBATCH_OUTPUT": os.devnull,
    "SBATCH_NO_REQUEUE": "1",
    "SBATCH_WAIT": "1",
}


def test_sbatchs_variables_apply_unless_an_option_overrides_them(submit, tmp_path, monkeypatch):
    for name, value in SITE.items():
        monkeypatch.setenv(name, value)
    held = submit(slurm={"hold": True})
    site = {"Account=lab", "Partition=urgent", "TimeLimit=02:00:00", "MinMemoryCPU=300M"}
    assert site | {f"JobName={held.name}", "Requeue=1"} <= facts(held)
    ask("scancel", *held.jobs)
    until(lambda: not ask("squeue", "--noheader"))

    given = submit(partition="shared", time=5, memory="1G", tasks=2, slurm={"acco": "other", "nice": 0})
    assert {"Account=other", "Partition=shared", "TimeLimit=00:05:00", "MinMemoryNode=1G"} <= facts(given)
    assert "#SBATCH --nice=0" in ask("scontrol", "write", "batch_script", given.jobs[0], "-")
    assert given.wait().groups == 10
    assert {name: os.environ[name] for name in SITE} == SITE


def test_jobs_are_found_in_a_hidden_partition_whatever_squeue_is_told(submit, wrap, monkeypatch):
    # Slurm hides nothing from its administrator. Every third call fails, as a busy controller's may.
    ordinary = 'exec setpriv --reuid=65534 --regid=65534 --clear-groups $real "$@"' if os.getuid() == 0 else ""
    flaky = 'echo >> $0.calls; [ $(($(wc -l < $0.calls) % 3)) = 0 ] && echo "Socket timed out" >&2 && exit 1'
    wrap("squeue", f"{flaky}\n{ordinary}")
    with monkeypatch.context() as patch:
        for name, value in {"PARTITION": "urgent", "STATES": "SUSPENDED", "USERS": "nobody", "ACCOUNT": "x"}.items():
            patch.setenv(f"SQUEUE_{name}", value)
        submission = submit(partition="secret", tasks=1, slurm={"hold": True})
        with pytest.raises(library.InputError, match="still in the queue"):
            submit(partition="secret")
        ask("scontrol", "release", *submission.jobs)
        assert submission.wait().groups == 10


def test_tasks_queue_for_drained_nodes_but_not_for_nodes_that_do_not_exist(submit):
    node = f"NodeName={socket.gethostname().partition('.')[0]}"
    ask("scontrol", "update", node, "State=DRAIN", "Reason=test")
    try:
        for too_much in ({"cpus": 9}, {"memory": "9G"}):
            with pytest.raises(library.InputError, match="Slurm refuses"):
                submit(**too_much)
        assert "JobState=PENDING" in facts(submit(cpus=2, memory="1G"))
    finally:
        ask("scancel", "--user", getpass.getuser())
        ask("scontrol", "update", node, "State=RESUME")


@pytest.mark.parametrize(
    ("changes", "accepted"),
    [
        ({"seed": 1, "overwrite": True}, 0),
        ({"seed": 1, "overwrite": True, "shard_size": 2}, 1),
        ({"seed": 1, "overwrite": True, "where": "load > 1.5"}, 0),
        ({"groups": 20}, 0),
    ],
)
def test_an_array_that_is_refused_after_the_check_leaves_the_dataset(submit, wrap, tmp_path, changes, accepted):
    generate(tmp_path / "data")
    before = arrays(tmp_path / "data")
    refusal = f'echo >> $0.calls; [ $(wc -l < $0.calls) -gt {accepted} ] && exec $real --partition=nowhere "$@"'
    wrap("sbatch", f'[ "$1" = --test-only ] && exec $real "$@"\n{refusal}')
    with pytest.raises(library.RunError, match="Slurm refused the job"):
        submit(**changes)
    assert not ask("squeue", "--noheader")
    assert library.verify(tmp_path / "data", sample=0, progress=False).groups == 10
    assert_same(tmp_path / "data", before)
    assert leftovers(tmp_path / "data") == []


def test_an_overwrite_needs_a_filter_that_passes_and_deletes_only_at_its_end(submit, tmp_path):
    folder = tmp_path / "data"
    generate(folder)
    before = files(folder)
    with pytest.raises(library.InputError, match="pass the filter"):
        submit(where="load > 100", overwrite=True)
    assert files(folder) == before

    submission = submit(where="load > 1.5", overwrite=True, tasks=2, slurm={"hold": True})
    assert files(folder / ".butfor-replaced") == before
    ask("scontrol", "release", *submission.jobs)
    until(lambda: not ask("squeue", "--noheader"), 300)
    assert leftovers(folder) == []
    assert (library.load(folder)["observational/variables/load"] > 1.5).all()


def test_a_task_that_preemption_cancels_is_reported_and_can_be_submitted_again(tmp_path, expected_gated):
    close_gate(tmp_path)
    process = start("submit", *gated(tmp_path), "--tasks", "1", "--partition", "secret", "--wait")
    until(lambda: waiting(tmp_path))
    ask("sbatch", "--partition=urgent", "--cpus-per-task=2", "--output=/dev/null", "--wrap=true")
    assert "2 of 3 shards missing, since they failed or Slurm cancelled them" in finish(process, status=1)
    open_gate(tmp_path)
    butfor("submit", *gated(tmp_path), "--tasks", "1", "--wait")
    assert_same(tmp_path, expected_gated)


def test_a_helper_that_is_edited_while_a_task_waits_writes_nothing(tmp_path):
    scene = write_helped_scene(tmp_path, limit=50)
    command = ["submit", scene, "-n", "4", "-o", tmp_path / "data", "--slurm", "hold", "--json"]
    (job,) = json.loads(butfor(*command))["jobs"]
    write_helped_scene(tmp_path, limit=500)
    ask("scontrol", "release", job)
    until(lambda: not ask("squeue", "--noheader"))
    assert "has changed since the dataset was begun (clip.LIMIT)" in logs(tmp_path / "data")
    assert not shard(tmp_path / "data", 0).exists()
