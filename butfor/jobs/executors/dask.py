"""Builds shards on a Dask cluster that is already running. Each shard is one task, on one of a worker's threads."""

import operator
import os
import pickle
import platform
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from butfor.datasets.storage.manifest import Manifest
from butfor.errors import InputError, RunError, import_extra
from butfor.jobs.building.progress import progress_bar
from butfor.jobs.building.resuming import finish_shard, require_current
from butfor.jobs.building.workers import Workers
from butfor.jobs.executors.pickled_experiment import PickledExperiment
from butfor.jobs.planning.physics_version import require_same_physics
from butfor.jobs.planning.probe import require_reproduction
from butfor.jobs.planning.replay import require_same_mechanism
from butfor.model.experiment import Experiment

if TYPE_CHECKING:
    from distributed import Client
    from distributed.deploy.cluster import Cluster

DaskTarget: TypeAlias = "str | Cluster | Client"
"""A scheduler's address, a cluster or a client."""

CONNECTION_SECONDS = 10


@dataclass
class DaskJob:
    """What every task needs. A worker keeps one, and calls it for each shard.

    Attributes:
        replayed_by: The host and process that last simulated stored groups again, which each need do only once.
    """

    folder: Path
    manifest: Manifest
    experiment: PickledExperiment
    replayed_by: str | None = None

    def __call__(self, index: int) -> int:
        """Finish one shard, and return its number of groups. The worker may have another butfor and another CPU."""
        require_same_physics(self.folder, self.manifest)
        require_current(self.folder, self.manifest)
        this_process = f"{platform.node()} {os.getpid()}"
        with Workers(self.experiment.load(), 1) as workers:
            if self.replayed_by == this_process:
                workers.run(require_reproduction, self.manifest)
            else:
                require_same_mechanism(self.folder, self.manifest, workers)
                self.replayed_by = this_process
            finish_shard(self.folder, self.manifest, index, workers)
        return self.manifest.groups_in([index])


@contextmanager
def connection(target: DaskTarget) -> Iterator["Client"]:
    """A client for a scheduler's address or a cluster object. A client that is given stays open."""
    distributed = import_extra("distributed", "dask")
    if isinstance(target, distributed.Client):
        yield target
        return
    try:
        if isinstance(target, str):
            # Dask would take a malformed address for a slow scheduler, and an empty one for a wish to start its own.
            _host, port = distributed.comm.get_address_host_port(target, strict=False)
            if not port:
                raise ValueError("it has no port")
        client = distributed.Client(target, timeout=CONNECTION_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise InputError(
            f"cannot reach a Dask scheduler at {target!r} ({error}); give its address, as in tcp://HOST:8786"
        ) from None
    with client:
        yield client


def build_on_dask(
    client: "Client", folder: Path, manifest: Manifest, shards: Sequence[int], experiment: Experiment, *, progress: bool
) -> None:
    """Build these shards, and return when all are written. Dask itself sends a dead worker's task to another."""
    distributed = import_extra("distributed", "dask")
    job = DaskJob(folder.absolute(), manifest, PickledExperiment.of(experiment))
    # As a task's result, the job crosses the network once for each worker, and is made again if a worker is lost.
    # The scheduler sees only bytes and functions of the standard library, so it need not have butfor.
    shared_job = client.submit(pickle.loads, pickle.dumps(job), pure=False)
    tasks = client.map(operator.call, [shared_job] * len(shards), shards, pure=False)
    try:
        with progress_bar(manifest.groups_in(shards), shown=progress) as bar:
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
            client.cancel(tasks)  # type: ignore[no-untyped-call]
