"""The main job."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from butfor.datasets.shards import finished_shards
from butfor.datasets.summary import Summary, summarise
from butfor.errors import InputError, RunError
from butfor.jobs.local import build_locally
from butfor.jobs.planning import plan
from butfor.jobs.request import Source, make_request
from butfor.jobs.workers import Workers, allowed_cpus


class InvalidRollouts(RunError):
    """The dataset is written, but too many of its rollouts are invalid."""

    def __init__(self, message: str, summary: Summary) -> None:
        super().__init__(message)
        self.summary = summary


def generate(
    scene: Source,
    output: str | os.PathLike[str] | None = None,
    *,
    groups: int | None = None,
    seed: int | None = None,
    do: str | Sequence[str] | None = None,
    repeats: int | None = None,
    set: Mapping[str, Any] | None = None,
    workers: int | None = None,
    overwrite: bool = False,
    progress: bool = True,
    **settings: Any,
) -> Summary:
    """Write a dataset into the folder `output`, or finish the one that is there.

    `scene` is a built-in name, "file.py:function", a recipe file or a scene function. The keywords, with `resample`,
    `engine`, `where`, `contacts`, `shard_size`, `render` and `resolution`, are a recipe's keys. Raises `InputError`
    before writing anything, and `RunError` if the work fails or over 1% of an arm's rollouts are invalid.
    """
    settings |= {"groups": groups, "seed": seed, "do": do, "repeats": repeats, "set": set}
    request = make_request(scene, settings | {"output": output, "workers": workers})
    if (folder := request.output) is None:
        raise InputError("no folder is named for the dataset; give one with -o DIR")
    with Workers(request.experiment, request.workers or allowed_cpus()) as pool:
        manifest = plan(folder, request.recipe, pool, overwrite, progress)
        finished = frozenset(finished_shards(folder, manifest))
        build_locally(folder, manifest, [i for i in range(manifest.shards) if i not in finished], pool, progress)
    summary = summarise(folder, manifest, range(manifest.shards))
    if complaint := summary.complaint():
        raise InvalidRollouts(complaint, summary)
    return summary
