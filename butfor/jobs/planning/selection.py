"""Finds the candidates whose observational rollout passes a filter.

Candidates are judged in blocks. A search that is long, or shared between parts, leaves a note of each block's verdicts
in the dataset's folder, so that no block is judged twice.
"""

import hashlib
import itertools
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np

from butfor.arrays import Flags, ceil_div
from butfor.datasets.storage.checksums import CHECKSUM_BYTES, matches_checksum
from butfor.datasets.storage.deleting import tidy
from butfor.datasets.storage.folder import note_path, replacing
from butfor.datasets.storage.manifest import Manifest, Selection
from butfor.errors import InputError
from butfor.jobs.building.parts import WHOLE, JobPart
from butfor.jobs.building.progress import progress_bar
from butfor.jobs.building.shard import BATCH_ROLLOUTS
from butfor.jobs.building.workers import Workers
from butfor.model.arms.resolving import read_observation
from butfor.model.scene import Scene, Variable
from butfor.sim.engines import engine_type
from butfor.sim.noise import scene_noise
from butfor.sim.simulator import Simulator

LOWEST_ACCEPTANCE = 1e-3
FAIR_TRIAL = 10_000
"""From this many candidates on, a filter is refused as soon as it has passed under `LOWEST_ACCEPTANCE` of them."""

LONG_SEARCH = 2_000
"""A search for this many groups leaves notes, so it can be resumed."""

_SMALLEST_BLOCK = 128
_CANDIDATES_PER_WORLD = 4
"""The most candidates in a block for each world of the engine's capacity."""


def read_filter(text: str, scene: Scene) -> Variable:
    """The condition that a filter's text states, which has one value for each episode."""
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
    *,
    progress: bool,
    folder: Path | None = None,
    part: JobPart = WHOLE,
    overtaken: Callable[[], bool] = lambda: False,
) -> Selection | None:
    """Find the first candidates that pass the recipe's filter, as many as it has groups.

    A candidate whose rollout is invalid, or whose answer is undefined, does not pass.

    Args:
        workers: The workers that simulate the candidates.
        manifest: The dataset. The search goes on from the end of its selection, if it has one.
        progress: Whether to show a progress bar.
        folder: Where to leave notes, if anywhere.
        part: The share of the blocks to judge first. After those, it judges whichever have no note yet.
        overtaken: Says whether another run has finished the same search meanwhile.

    Returns:
        The selection, or None if the search was overtaken before it had found enough.
    """
    keeps_notes = part != WHOLE or manifest.groups >= LONG_SEARCH
    search = _FilterSearch(workers, manifest, folder if keeps_notes else None, overtaken, progress=progress)
    lacking = manifest.groups - int(search.known.sum())
    if part != WHOLE:
        search.judge_blocks(part, wanted=ceil_div(lacking, part.total))
    verdicts = np.concatenate([search.known, *search.judge_blocks(WHOLE, wanted=lacking)])
    passing = np.flatnonzero(verdicts)
    if len(passing) < manifest.groups:
        return None
    last_kept = passing[manifest.groups - 1]
    return Selection.of(verdicts[: last_kept + 1])


class _FilterSearch:
    """Judges the blocks of candidates that follow those whose verdicts are `known` from the manifest."""

    def __init__(
        self, workers: Workers, manifest: Manifest, notes: Path | None, overtaken: Callable[[], bool], *, progress: bool
    ) -> None:
        self.known = manifest.selection.flags if manifest.selection else np.zeros(0, bool)
        self._workers = workers
        self._manifest = manifest
        self._notes = notes
        self._overtaken = overtaken
        self._progress = progress
        self._text = str(manifest.recipe.where)
        self._condition = read_filter(self._text, workers.experiment.scene)
        most = min(BATCH_ROLLOUTS, _CANDIDATES_PER_WORLD * engine_type(workers.experiment.engine).capacity)
        self._block = min(most, max(manifest.groups, _SMALLEST_BLOCK))

    def judge_blocks(self, part: JobPart, *, wanted: int) -> list[Flags]:
        """The verdicts on a part's blocks in order, until `wanted` candidates have passed or it is overtaken."""
        starts = itertools.count(len(self.known) + part.number * self._block, step=part.total * self._block)
        calls = ((self._condition, start, self._block, self._note(start)) for start in starts)
        blocks = []
        passed = 0
        with progress_bar(wanted, shown=self._progress, label="filtering") as bar:
            for verdicts in self._workers.map(_judge_block, calls):
                blocks.append(verdicts)
                passed += int(verdicts.sum())
                tried = len(blocks) * self._block
                bar.update(min(passed, wanted) - bar.n)
                if passed >= wanted or self._overtaken():
                    break
                if tried >= FAIR_TRIAL and passed < LOWEST_ACCEPTANCE * tried:
                    if part != WHOLE:
                        # Whether a filter is refused must not depend on how the search is shared.
                        break
                    self._refuse(passed, tried)
        return blocks

    def _note(self, start: int) -> Path | None:
        if self._notes is None:
            return None
        block = f"{self._manifest.mechanism} {start} {self._block}"
        return note_path(self._notes, hashlib.sha256(block.encode()).hexdigest()[:32])

    def _refuse(self, passed: int, tried: int) -> None:
        if self._notes:
            tidy(self._notes, finished=())
        raise InputError(
            f"only {passed:,} of {tried:,} candidates pass the filter {self._text!r}, which is under "
            f"{LOWEST_ACCEPTANCE:.1%}; loosen it, or change the scene's options so that the event is commoner"
        )


def _judge_block(simulator: Simulator, condition: Variable, start: int, count: int, note: Path | None) -> Flags:
    """Which of `count` candidates from `start` on pass, from their note if there is one."""
    # A note only saves time, so one that cannot be read or written is done without.
    with suppress(OSError):
        if note and matches_checksum(note):
            return np.frombuffer(note.read_bytes()[:-CHECKSUM_BYTES], bool)
    experiment = simulator.experiment
    noise = scene_noise(experiment.scene, experiment.seed, np.arange(start, start + count))
    answers = simulator.observe(noise, count, [condition])[condition.name]
    # Unlike `!= 0`, this is false for NaN.
    verdicts: Flags = np.abs(answers) > 0
    if note:
        with suppress(OSError):
            note.parent.mkdir(parents=True, exist_ok=True)
            with replacing(note) as temporary:
                temporary.write_bytes(verdicts.tobytes())
    return verdicts
