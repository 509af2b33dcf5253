"""Builds shards on a Dask cluster that is already running. Each shard is one task, on one of a worker's threads."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tqdm import tqdm

from butfor.datasets.storage.manifest import Manifest
from butfor.errors import InputError, RunError, import_extra
from butfor.jobs.building.resuming import finish_shard
from butfor.jobs.building.workers import Workers
from butfor.jobs.executors.pickled_experiment import Parcel
from butfor.jobs.planning.physics_version import require_same_physics
from butfor.jobs.planning.probe import require_reproduction
from butfor.model.experiment import Experiment

CONNECTION_SECONDS = 10


@contextmanager
def connection(cluster: Any) -> Iterator[Any]:
    """A client for a scheduler's address or a cluster object. A client that is given stays open."""
    distributed = import_extra("distributed", "dask")
    if isinstance(cluster, distributed.Client):
        yield cluster
        return
    try:
        # Dask would take a malformed address for a scheduler that is slow to answer, and none for a wish to start one.
        if isinstance(cluster, str) and not distributed.comm.get_address_host_port(cluster, strict=False)[1]:
            raise ValueError("it has no port")
        client = distributed.Client(cluster, timeout=CONNECTION_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise InputError(
            f"cannot reach a Dask scheduler at {cluster!r} ({error}); give its address, as in tcp://HOST:8786"
        ) from None
    with client:
        yield client


def build_on_dask(
    client: Any, folder: Path, manifest: Manifest, shards: Sequence[int], experiment: Experiment, progress: bool
) -> None:
    """Dask itself sends the task of a worker that dies to another."""
    distributed = import_extra("distributed", "dask")
    # As a task's result, the job crosses the network once for each worker, and is made again if a worker is lost.
    job = client.submit(_as_given, Job(folder.absolute(), manifest, Parcel.of(experiment)), pure=False)
    tasks = client.map(_finish, shards, job=job, pure=False)
    groups = sum(len(manifest.group_ids(index)) for index in shards)
    try:
        with tqdm(total=groups, unit=" groups", disable=not progress, leave=False, smoothing=0) as bar:
            for task in distributed.as_completed(tasks, loop=client.loop):
                bar.update(task.result())
    except (InputError, RunError):
        raise
    except Exception as error:
        raise RunError(
            f"the Dask cluster failed ({type(error).__name__}: {error}); its workers need this version of butfor and "
            "enough memory. Finished shards are kept, so run the same command again"
        ) from error
    finally:
        if client.status == "running":
            client.cancel(tasks)


class Job:
    """What every task needs. Dask would search a tuple or a dataclass for other tasks."""

    def __init__(self, folder: Path, manifest: Manifest, parcel: Parcel) -> None:
        self.folder, self.manifest, self.parcel = folder, manifest, parcel


def _as_given(job: Job) -> Job:
    return job


def _finish(index: int, job: Job) -> int:
    require_same_physics(job.folder, job.manifest)
    with Workers(job.parcel.open(), 1) as workers:
        workers.run(require_reproduction, job.manifest)
        finish_shard(job.folder, job.manifest, index, workers)
    return len(job.manifest.group_ids(index))
