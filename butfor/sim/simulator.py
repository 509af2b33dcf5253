"""Runs chosen rollouts of chosen groups on an engine."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from butfor.arrays import Floats
from butfor.model.experiment import Experiment
from butfor.model.scene import Variable
from butfor.sim.engines import engine_type
from butfor.sim.engines.protocol import Engine
from butfor.sim.interventions.schedule import Schedule, Setting
from butfor.sim.interventions.timing import Timing
from butfor.sim.noise import Noise
from butfor.sim.recording.recorder import play
from butfor.sim.rollouts import Rollouts
from butfor.sim.worlds import Worlds

Variant = tuple[int, int]
"""A rollout of a group: its arm and its repeat, with -1 for none."""

OBSERVATIONAL: Variant = (-1, -1)


@dataclass(frozen=True)
class Episodes:
    """G groups, as far as they are known before their arms run.

    `noise` has their own draws and `fresh` each repeat's. `timings` has a list for each arm. `known` has the readings
    that needed a whole observational rollout.
    """

    count: int
    noise: dict[str, Floats]
    fresh: Sequence[dict[str, Floats]] = ()
    timings: Sequence[list[Timing]] = ()
    known: Mapping[str, Floats] = field(default_factory=dict)


class Simulator:
    """Owns one engine, so one thread at a time uses it. Without `share`, every rollout is stepped from time zero."""

    def __init__(self, experiment: Experiment, share: bool = True) -> None:
        self.experiment, self.share = experiment, share
        self.engine_type = engine_type(experiment.engine)
        self.tick: Callable[[], None] = lambda: None
        """Called after each frame. It may raise, to abandon the work."""
        self.complaints: set[str] = set()
        """A sentence for each variable that has been out of its range in any rollout."""
        self._engine: Engine | None = None
        self._contacts = False

    def close(self) -> None:
        if self._engine:
            self._engine.close()
            self._engine = None

    def begin(self, episodes: Episodes, variants: Sequence[Variant], extra: Iterable[Variable]) -> Rollouts:
        """Rollouts at frame 0: for each group in turn, these variants, of which the first is the observational one."""
        experiment, count, width = self.experiment, episodes.count, len(variants)
        group = np.repeat(np.arange(count), width)
        arm, repeat = (np.tile(column, count) for column in zip(*variants, strict=True))
        places = {variant: place for place, variant in enumerate(variants)}
        leaders = [places.get((k, -1), 0) if r >= 0 else 0 for k, r in variants] if self.share else list(range(width))
        settings, columns = {}, np.tile(group, (experiment.scene.frames, 1))
        used = sorted({r for _, r in variants if r >= 0})
        for k in sorted({k for k, _ in variants if k >= 0}):
            rows, timings = np.flatnonzero(arm == k), episodes.timings[k]
            settings[k] = [Setting(experiment, each, rows, group[rows]) for each in timings if each.intervention.target]
            rows = rows[repeat[rows] >= 0]
            begun = np.logical_or.accumulate(np.any([each.active for each in timings], axis=0))[:, group[rows]]
            columns[:, rows] += begun * count * (1 + np.searchsorted(used, repeat[rows]))
        tables = {
            name: np.concatenate([own, *(episodes.fresh[r][name] for r in used)], axis=-1)
            for name, own in episodes.noise.items()
        }
        extra = tuple(extra)
        contacts = self._needs_contacts(extra)
        worlds = Worlds(self._engine_for(len(group), contacts), group * width + np.tile(leaders, count))
        schedule, observed = Schedule(experiment, settings, len(group)), np.arange(count) * width
        noise = Noise(tables, group, columns)
        rollouts = Rollouts(experiment, worlds, noise, schedule, observed, episodes.known, extra, self._contacts)
        rollouts.inputs.complaints = self.complaints
        return rollouts

    def observe(self, noise: dict[str, Floats], count: int, readings: Sequence[Variable]) -> dict[str, Floats]:
        """Expressions with one value for each episode, over observational rollouts. NaN where one is invalid."""
        found: dict[str, list[Floats]] = {reading.name: [] for reading in readings}
        for part in slices(count, self.engine_type.capacity) if readings else ():
            size = part.stop - part.start
            episodes = Episodes(size, {name: table[..., part] for name, table in noise.items()})
            rollouts = self.begin(episodes, [OBSERVATIONAL], readings)
            play(rollouts, self.tick)
            for name, values in found.items():
                values.append(np.where(rollouts.worlds.failure == 0, rollouts.equations.values[name], np.nan))
        return {name: np.concatenate(values, axis=-1) for name, values in found.items()}

    def _needs_contacts(self, extra: tuple[Variable, ...]) -> bool:
        experiment, state = self.experiment, self.experiment.scene.state
        programs = [each.equation for each in (*experiment.scene.equations, *extra)]
        programs += [each.value for each in experiment.interventions if each.value]
        holds = any(each.windowed and each.target and each.target.name in state for each in experiment.interventions)
        return experiment.contacts or holds or any(node.op == "touching" for program in programs for node in program)

    def _engine_for(self, rows: int, contacts: bool) -> Engine:
        if self._engine is None or len(self._engine.state) < rows or contacts > self._contacts:
            rows = max(rows, len(self._engine.state) if self._engine else 0)
            self.close()
            self._contacts |= contacts
            self._engine = self.engine_type(self.experiment.scene.world, rows, self._contacts)
        return self._engine


def slices(count: int, size: int) -> list[slice]:
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]
