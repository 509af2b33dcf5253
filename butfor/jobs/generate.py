"""Writes a dataset, or finishes one."""

import os
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

from butfor.datasets.storage.deleting import tidy
from butfor.datasets.storage.folder import REPLACED
from butfor.datasets.storage.manifest import Manifest
from butfor.datasets.storage.overwriting import discard_replaced, has_replaced, undoing_failed_overwrite
from butfor.datasets.summary import Summary, summarise
from butfor.errors import RunError
from butfor.jobs.building.parts import WHOLE, JobPart, read_part
from butfor.jobs.building.resuming import outstanding, require_current
from butfor.jobs.building.workers import Workers, worker_count
from butfor.jobs.executors.dask import DaskTarget, build_on_dask, connection
from butfor.jobs.executors.local import build_locally
from butfor.jobs.planning.keywords import recipe_settings, takes_recipe
from butfor.jobs.planning.plan import plan
from butfor.jobs.planning.request import SceneSource, make_request
from butfor.model.experiment import Resample

if TYPE_CHECKING:
    from distributed import Client


class InvalidRollouts(RunError):
    """The dataset is written, but too many of its rollouts are invalid. `summary` says which."""

    def __init__(self, message: str, summary: Summary) -> None:
        super().__init__(message)
        self.summary = summary


@takes_recipe
def generate(
    scene: SceneSource,
    output: str | os.PathLike[str] | None = None,
    *,
    groups: int | None = None,
    seed: int | None = None,
    do: str | Sequence[str] | None = None,
    repeats: int | None = None,
    resample: Resample | None = None,
    set: Mapping[str, object] | None = None,
    where: str | None = None,
    engine: str | None = None,
    contacts: bool | None = None,
    render: str | Sequence[str] | None = None,
    resolution: int | str | Sequence[int] | None = None,
    shard_size: int | None = None,
    workers: int | None = None,
    part: str | tuple[int, int] | None = None,
    dask: "DaskTarget | None" = None,
    overwrite: bool = False,
    progress: bool = True,
) -> Summary:
    """Write a dataset into the folder `output`, or finish or extend the one that is there.

    Args:
        {recipe}
        workers: How many CPUs to use. By default it is all that are allowed.
        part: "I/N" or (I, N), to build only shards I, I + N, I + 2N and so on, with I from 0.
        dask: The address of a Dask scheduler, a cluster or a client, to build the shards on.
        overwrite: Replace the dataset that the folder holds. It is deleted only once the new one is complete.
        progress: Show a progress bar.

    Returns:
        The summary of the dataset, or of this part's shards.

    Raises:
        InputError: If the scene, a setting or the folder cannot be used. Nothing is written.
        RunError: If the work fails, or over 1% of an arm's rollouts are invalid. Finished shards are kept.
    """
    request = make_request(scene, recipe_settings(locals()))
    folder = request.folder
    job_part = read_part(part, overwrite=overwrite)
    with (
        nullcontext() if dask is None else connection(dask) as client,
        undoing_failed_overwrite(folder, overwrite=overwrite),
        Workers(request.experiment, worker_count(request.workers)) as pool,
    ):
        manifest = plan(folder, request.recipe, pool, overwrite=overwrite, progress=progress, part=job_part)
        return complete(folder, manifest, pool, part=job_part, progress=progress, client=client)


def complete(
    folder: Path, manifest: Manifest, workers: Workers, *, part: JobPart, progress: bool, client: "Client | None" = None
) -> Summary:
    """Build the shards that a part still lacks, here or through a Dask `client`, and `conclude`."""
    shards = part.shards(manifest.shards)
    missing = outstanding(folder, manifest, shards)
    if client is None:
        build_locally(folder, manifest, missing, workers, progress=progress)
    else:
        build_on_dask(client, folder, manifest, missing, workers.experiment, progress=progress)
    return conclude(folder, manifest, shards, part=part)


def conclude(folder: Path, manifest: Manifest, shards: Sequence[int], *, part: JobPart = WHOLE) -> Summary:
    """Tidy up after these finished shards, and return their summary. Raises `InvalidRollouts` if too many are."""
    require_current(folder, manifest)
    # Tidying lists the folder, which makes a network file system show what other machines have just written.
    tidy(folder, frozenset(shards))
    part_name = None if len(shards) == manifest.shards else str(part)
    summary = summarise(folder, manifest, shards, part=part_name)
    complaint = summary.complaint()
    if complaint:
        if has_replaced(folder):
            complaint += f"\nThe dataset that this one replaces is kept in {folder / REPLACED}"
        raise InvalidRollouts(complaint, summary)
    discard_replaced(folder)
    return summary
