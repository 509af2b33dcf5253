"""The main job."""

import os
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from butfor.datasets.storage.deleting import tidy
from butfor.datasets.storage.manifest import Manifest
from butfor.datasets.summary import Summary, summarise
from butfor.errors import RunError
from butfor.jobs.building.parts import WHOLE, JobPart, read_part
from butfor.jobs.building.resuming import outstanding, require_current
from butfor.jobs.building.workers import Workers, worker_count
from butfor.jobs.executors.dask import build_on_dask, connection
from butfor.jobs.executors.local import build_locally
from butfor.jobs.planning.plan import plan
from butfor.jobs.planning.request import SceneSource, make_request


class InvalidRollouts(RunError):
    """The dataset is written, but too many of its rollouts are invalid."""

    def __init__(self, message: str, summary: Summary) -> None:
        super().__init__(message)
        self.summary = summary


def generate(
    scene: SceneSource,
    output: str | os.PathLike[str] | None = None,
    *,
    groups: int | None = None,
    seed: int | None = None,
    do: str | Sequence[str] | None = None,
    repeats: int | None = None,
    set: Mapping[str, Any] | None = None,
    workers: int | None = None,
    part: str | tuple[int, int] | None = None,
    dask: Any = None,
    overwrite: bool = False,
    progress: bool = True,
    **settings: Any,
) -> Summary:
    """Write a dataset into the folder `output`, or finish the one that is there.

    `scene` is a built-in name, "file.py:function", a recipe file or a scene function. The keywords, with `resample`,
    `engine`, `where`, `contacts`, `shard_size`, `render` and `resolution`, are a recipe's keys. Raises `InputError`
    before writing anything, and `RunError` if the work fails or over 1% of an arm's rollouts are invalid.

    `part`, as "I/N", builds only every Nth shard. `dask` is a scheduler's address, a cluster or a client to build on.
    """
    settings |= {"groups": groups, "seed": seed, "do": do, "repeats": repeats, "set": set}
    request = make_request(scene, settings | {"output": output, "workers": workers})
    folder, share = request.folder, read_part(part, overwrite)
    with (
        nullcontext() if dask is None else connection(dask) as client,
        Workers(request.experiment, worker_count(request.workers)) as pool,
    ):
        manifest = plan(folder, request.recipe, pool, overwrite, progress, share)
        return complete(folder, manifest, pool, share, progress, client)


def complete(
    folder: Path, manifest: Manifest, workers: Workers, part: JobPart, progress: bool, client: Any = None
) -> Summary:
    """Build what a part still lacks, here or through a Dask `client`."""
    shards = outstanding(folder, manifest, part.shards(manifest.shards))
    if client is None:
        build_locally(folder, manifest, shards, workers, progress)
    else:
        build_on_dask(client, folder, manifest, shards, workers.experiment, progress)
    return conclude(folder, manifest, part)


def conclude(folder: Path, manifest: Manifest, part: JobPart = WHOLE, shards: Sequence[int] | None = None) -> Summary:
    """Tidy up after a part's shards, or these, which are finished. Raises `InvalidRollouts` if they call for it."""
    shards = part.shards(manifest.shards) if shards is None else shards
    require_current(folder, manifest)
    # Tidying lists the folder, which makes a network file system show what other machines have just written.
    tidy(folder, frozenset(shards))
    summary = summarise(folder, manifest, shards, None if len(shards) == manifest.shards else str(part))
    if complaint := summary.complaint():
        raise InvalidRollouts(complaint, summary)
    return summary
