"""Finds the candidates whose observational rollout passes a filter."""

import hashlib
import itertools
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np
from tqdm import tqdm

from butfor.arrays import Flags
from butfor.datasets.storage.checksums import SEAL_BYTES, is_sealed
from butfor.datasets.storage.deleting import tidy
from butfor.datasets.storage.folder import replacing
from butfor.datasets.storage.manifest import Manifest, Selection
from butfor.errors import InputError
from butfor.jobs.building.parts import WHOLE, JobPart
from butfor.jobs.building.shard import BATCH_ROLLOUTS
from butfor.jobs.building.workers import Workers
from butfor.model.arms.resolving import read_observation
from butfor.model.scene import Scene, Variable
from butfor.sim.engines import engine_type
from butfor.sim.noise import scene_noise
from butfor.sim.simulator import Simulator

RAREST = 1e-3
"""The lowest acceptance rate. It is judged after `FIRST_VERDICT` candidates, and then as the search goes on."""

FIRST_VERDICT = 10_000

LONG_SEARCH = 2_000
"""A search for this many groups can be resumed."""


def read_filter(text: str, scene: Scene) -> Variable:
    try:
        condition = read_observation(text, scene)
    except InputError as error:
        raise InputError(f"filter {text[:200]!r}: {error}") from None
    if condition.width:
        raise InputError(
            f"filter {text!r} is a vector; write decimals with a point, and reduce a vector with all(...) or any(...)"
        )
    return condition


def select(
    workers: Workers,
    manifest: Manifest,
    progress: bool,
    folder: Path | None = None,
    part: JobPart = WHOLE,
    overtaken: Callable[[], bool] = lambda: False,
) -> Selection | None:
    """The first candidates that pass the recipe's filter, or None once the search is `overtaken` by another run's.

    A candidate whose rollout is invalid, or whose answer is undefined, does not pass. A search that is long or shared
    leaves notes in `folder`: each part judges its share of the blocks first, and then whatever has no note yet.
    """
    text, groups = str(manifest.recipe.where), manifest.groups
    condition = read_filter(text, workers.experiment.scene)
    size = min(BATCH_ROLLOUTS, 4 * engine_type(workers.experiment.engine).capacity, max(groups, 128))
    notes = folder if part != WHOLE or groups >= LONG_SEARCH else None
    known = manifest.selection.flags if manifest.selection else np.zeros(0, bool)

    def note(start: int) -> Path | None:
        key = hashlib.sha256(f"{manifest.fingerprint} {manifest.probe} {start} {size}".encode()).hexdigest()
        return notes and notes / f".filter-{key[:32]}.butfor-note"

    def search(share: JobPart, wanted: int) -> Iterator[Flags]:
        starts = itertools.count(len(known) + share.number * size, share.total * size)
        passed = tried = 0
        with tqdm(total=wanted, desc="filtering", unit=" groups", disable=not progress, leave=False, delay=1) as bar:
            for found in workers.map(_judge, ((condition, start, size, note(start)) for start in starts)):
                yield found
                passed, tried = passed + int(found.sum()), tried + size
                bar.update(min(passed, wanted) - bar.n)
                if passed >= wanted or overtaken():
                    return
                if tried >= FIRST_VERDICT and passed < RAREST * tried:
                    if share != WHOLE:
                        return
                    if notes:
                        tidy(notes, finished=())
                    raise InputError(
                        f"only {passed:,} of {tried:,} candidates pass the filter {text!r}, which is under "
                        f"{RAREST:.1%}; loosen it, or change the scene's options so that the event is commoner"
                    )

    lacking = groups - int(known.sum())
    if part != WHOLE:
        deque(search(part, -(-lacking // part.total)), maxlen=0)
    kept = np.concatenate([known, *search(WHOLE, lacking)])
    return Selection.of(kept[: np.flatnonzero(kept)[groups - 1] + 1]) if kept.sum() >= groups else None


def _judge(simulator: Simulator, condition: Variable, start: int, count: int, note: Path | None) -> Flags:
    # A note only saves time, so one that cannot be read or written is done without.
    with suppress(OSError):
        if note and is_sealed(note):
            return np.frombuffer(note.read_bytes()[:-SEAL_BYTES], bool)
    experiment = simulator.experiment
    noise = scene_noise(experiment.scene, experiment.seed, np.arange(start, start + count))
    passed: Flags = np.abs(simulator.observe(noise, count, [condition])[condition.name]) > 0
    if note:
        with suppress(OSError):
            note.parent.mkdir(parents=True, exist_ok=True)
            with replacing(note) as temporary:
                temporary.write_bytes(passed.tobytes())
    return passed
