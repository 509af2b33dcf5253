"""Simulates stored groups again, and compares them with what is stored."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import nullcontext, suppress
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from butfor.arrays import Indices, slices
from butfor.datasets.storage.manifest import Manifest
from butfor.datasets.storage.shards import Shard, ShardError, first_events, is_event_column
from butfor.datasets.view import MOVED_FROM, REPEAT_VALUES
from butfor.jobs.building.progress import Advance, ignore_progress
from butfor.jobs.building.shard import batch_size
from butfor.jobs.building.workers import Workers
from butfor.sim.groups import simulate_groups


class Mismatch(NamedTuple):
    """A group, by its place in the dataset, and the path of an array in which it does not come out as stored."""

    place: int
    path: str


def mismatches(
    folder: Path,
    manifest: Manifest,
    places: Indices,
    workers: Workers,
    *,
    compared: Callable[[str], bool] = lambda _: True,
    advance: Advance = ignore_progress,
    skips_damage: bool = False,
) -> Iterator[Mismatch]:
    """Simulate the groups at these ascending places again, and yield those that differ in a `compared` array.

    Of consecutive groups in one shard, only one may be reported. A shard that cannot be read raises `ShardError`,
    unless `skips_damage`.
    """
    size = batch_size(workers.experiment, groups=len(places), workers=workers.count)
    batches = [places[rows] for rows in slices(len(places), size)]
    calls = ((manifest.ids_at(batch),) for batch in batches)
    for batch, arrays in zip(batches, workers.map(simulate_groups, calls), strict=True):
        paths = [path for path in arrays if compared(path) and manifest.stores(path)]
        yield from _batch_mismatches(folder, manifest, batch, arrays, paths, skips_damage=skips_damage)
        advance(len(batch))


def _batch_mismatches(
    folder: Path,
    manifest: Manifest,
    places: Indices,
    arrays: Mapping[str, NDArray[Any]],
    paths: list[str],
    *,
    skips_damage: bool,
) -> Iterator[Mismatch]:
    """Compare the simulated `arrays` of the groups at `places`, reading each run of consecutive groups at once."""
    shard_of_group, row_in_shard = np.divmod(places, manifest.shard_size)
    group_edges = np.arange(len(places) + 1)
    event_edges = first_events(arrays["contacts/count"]) if "contacts/count" in arrays else group_edges
    for index in np.unique(shard_of_group):
        own_groups = np.flatnonzero(shard_of_group == index)
        gaps = np.flatnonzero(np.diff(row_in_shard[own_groups]) > 1)
        with suppress(ShardError) if skips_damage else nullcontext(), Shard(folder, manifest, int(index)) as shard:
            held = [path for path in paths if path not in (MOVED_FROM, REPEAT_VALUES) or path in shard.file]
            for run in np.split(own_groups, gaps + 1):
                first = run[0]
                last = run[-1]
                for path in held:
                    stored = shard.read(path, row_in_shard[first], row_in_shard[last] + 1)
                    edges = event_edges if is_event_column(path) else group_edges
                    differing = _first_difference(stored, arrays[path], edges[first : last + 2])
                    if differing is not None:
                        yield Mismatch(int(places[run[differing]]), path)
                        break


def _first_difference(stored: NDArray[Any], simulated: NDArray[Any], edges: Indices) -> int | None:
    """Which of N consecutive groups is the first to differ, or None.

    Args:
        stored: The stored rows of exactly those groups.
        simulated: The simulated rows of a batch that has them.
        edges: The first row of each in `simulated`, and then the end of the last: [N + 1].
    """
    simulated = simulated[edges[0] : edges[-1]]
    if np.array_equal(stored, simulated, equal_nan=True):
        return None
    for group, (start, stop) in enumerate(pairwise(edges - edges[0])):
        if not np.array_equal(stored[start:stop], simulated[start:stop], equal_nan=True):
            return group
    # More events are stored than were simulated, and the surplus is the last group's.
    groups = len(edges) - 1
    return groups - 1
