"""What `submit` decides without a cluster. The tests in tests/cluster use a real one."""

import time

import pytest

import butfor
from butfor import InputError
from butfor.jobs.building.parts import WHOLE
from butfor.jobs.executors.slurm_allocation import Allocation
from butfor.jobs.executors.slurm_task import SlurmTask
from tests.jobs.datasets import shard


@pytest.mark.parametrize(("text", "minutes"), [(90, 90), ("1:30:00", 90), ("0:02:01", 3), ("2-01:00:00", 2940)])
def test_times_are_read_as_slurm_reads_them(text, minutes):
    assert Allocation.of(time=text, cpus=1).minutes == minutes


@pytest.mark.parametrize(
    ("text", "minutes"), [("", 60), ("90", 90), ("2:30", 3), ("1:30:00", 90), ("1-2", 1560), ("1-2:3", 1563)]
)
def test_the_time_limit_defaults_to_sbatchs_variable(monkeypatch, text, minutes):
    monkeypatch.setenv("SBATCH_TIMELIMIT", text)
    assert Allocation.of(time=None, cpus=1).minutes == minutes
    assert Allocation.of(time=7, cpus=1).minutes == 7


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"time": "1:30"}, "1:30:00"),
        ({"time": 1}, "at least 2 minutes"),
        ({"memory": "4"}, "4G"),
        ({"cpus": 0}, "cpus must be a whole number"),
        ({"tasks": 0}, "tasks must be a whole number"),
        ({"slurm": {"array": "0-3"}}, "use --tasks"),
        ({"slurm": {"comment": "two\nlines"}}, "on one line"),
        *(({"slurm": {name: True}}, "cannot be given") for name in ("parsable", "pars", "quiet", "test-only", "wait")),
        ({"slurm": {"job": "mine"}}, "butfor sets it"),
        ({"partition": "two\nlines"}, "on one line"),
        ({}, "there is no scontrol"),
    ],
)
def test_a_bad_request_is_refused_before_anything_is_written(tmp_path, monkeypatch, settings, message):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(InputError, match=message):
        butfor.submit("push", tmp_path / "data", **settings)
    assert not any(tmp_path.iterdir())


def test_a_task_requeues_until_it_times_out_three_times_with_nothing_done(tmp_path):
    def after(task, seconds):
        task.began = time.monotonic() - seconds
        requeued = task.checkpoint()
        return requeued and requeued.function

    task = SlurmTask(tmp_path, None, None, WHOLE, [0, 1], Allocation(10, 1, {}))
    for _ in range(5):
        task = after(task, 20)
    stalled = after(after(task, 570), 570)
    assert after(stalled, 570) is None
    shard(tmp_path, 1).touch()
    assert after(stalled, 570).stalls == 0
