"""Runs chosen rollouts of chosen groups on an engine."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from butfor.arrays import Floats, Indices, slices
from butfor.model.engines import require_capable
from butfor.model.experiment import Experiment
from butfor.model.numbering import NOT_APPLICABLE
from butfor.model.scene import Variable
from butfor.sim.audit.auditor import AuditedEngine
from butfor.sim.engines import engine_type
from butfor.sim.interventions.schedule import Schedule, ScheduledIntervention
from butfor.sim.interventions.timing import Timing, any_active
from butfor.sim.noise import Draws, Noise, select_groups
from butfor.sim.recording.recorder import play
from butfor.sim.rollouts import Rollouts
from butfor.sim.worlds import Worlds


class RolloutKey(NamedTuple):
    """Names a rollout of a group: the observational one without an arm, and a counterfactual without a repeat."""

    arm: int = NOT_APPLICABLE
    repeat: int = NOT_APPLICABLE


OBSERVATIONAL = RolloutKey()


@dataclass(frozen=True)
class Episodes:
    """G groups, as far as they are known before their arms run.

    Attributes:
        count: G.
        noise: The groups' own draws.
        fresh_noise: For each repeat, the draws that it uses from the start of its arm on.
        timings: For each arm, when each of its interventions acts.
        known_readings: The readings that needed a whole observational rollout, with G last.
    """

    count: int
    noise: Draws
    fresh_noise: Sequence[Draws] = ()
    timings: Sequence[list[Timing]] = ()
    known_readings: Mapping[str, Floats] = field(default_factory=dict)


class Simulator:
    """Runs an experiment's rollouts. It owns one engine, so one thread at a time uses it.

    Args:
        experiment: What to run. It is refused if it needs what its engine cannot do.
        share: Whether twins share a world until their inputs differ. If not, each is stepped from time zero.
    """

    def __init__(self, experiment: Experiment, *, share: bool = True) -> None:
        require_capable_engine(experiment)
        self.experiment = experiment
        self.engine_type = engine_type(experiment.engine)
        self.tick: Callable[[], None] = lambda: None
        """Called after each frame. It may raise, to abandon the work."""
        self.complaints: set[str] = set()
        """A sentence for each variable that has been out of its range in any rollout."""
        self._share = share
        self._audited: AuditedEngine | None = None

    def close(self) -> None:
        """Free the engine. The simulator makes another if it is used again."""
        if self._audited:
            self._audited.engine.close()
            self._audited = None

    def begin(self, episodes: Episodes, keys: Sequence[RolloutKey], expressions: Iterable[Variable]) -> Rollouts:
        """Return rollouts that are ready for frame 0. They take over the engine from any earlier ones.

        Args:
            episodes: The groups.
            keys: The rollouts of each group. The batch has these for the first group, then for the second, and so on.
                `factual(...)` reads the first, so that must be the observational one if any arm has readings.
            expressions: What to evaluate besides the scene's equations.
        """
        layout = _BatchLayout(episodes, keys)
        engine = self._engine_for(layout.count)
        leaders = layout.leaders() if self._share else np.arange(layout.count)
        return Rollouts(
            self.experiment,
            Worlds(engine, leaders),
            layout.noise(self.experiment.scene.frames),
            layout.schedule(self.experiment),
            observational_rows=layout.first_rows,
            known_readings=episodes.known_readings,
            expressions=expressions,
            complaints=self.complaints,
        )

    def observe(self, noise: Draws, count: int, readings: Sequence[Variable]) -> dict[str, Floats]:
        """Run the observational rollouts of `count` groups, and return expressions that have one value for each.

        The values are by name, with the groups last, and are NaN where a rollout is invalid.
        """
        if not readings:
            return {}
        parts: dict[str, list[Floats]] = {reading.name: [] for reading in readings}
        for part in slices(count, self.engine_type.capacity):
            episodes = Episodes(part.stop - part.start, select_groups(noise, part))
            rollouts = self.begin(episodes, [OBSERVATIONAL], readings)
            play(rollouts, self.tick)
            for name, values in parts.items():
                values.append(np.where(rollouts.worlds.valid, rollouts.equations.values[name], np.nan))
        return {name: np.concatenate(values, axis=-1) for name, values in parts.items()}

    def _engine_for(self, worlds: int) -> AuditedEngine:
        """Return an engine with room for this many worlds."""
        if self._audited is None or len(self._audited.engine.state) < worlds:
            self.close()
            scene = self.experiment.scene
            # The audit reads the contacts, whether or not they are stored.
            self._audited = AuditedEngine(self.engine_type(scene.world, worlds, True), scene)
        return self._audited


def require_capable_engine(experiment: Experiment) -> None:
    """Refuse an experiment whose scene or arms need what its engine cannot do."""
    require_capable(experiment.engine, experiment.scene, {target.name for target in experiment.targets})


class _BatchLayout:
    """The N rows of a batch: for each group in turn, one for each of the `keys`."""

    def __init__(self, episodes: Episodes, keys: Sequence[RolloutKey]) -> None:
        self.count = episodes.count * len(keys)
        self.first_rows = np.arange(episodes.count) * len(keys)
        self._episodes = episodes
        self._keys = keys
        self._group_of_row = np.repeat(np.arange(episodes.count), len(keys))
        self._arm_of_row = np.tile([key.arm for key in keys], episodes.count)
        self._repeat_of_row = np.tile([key.repeat for key in keys], episodes.count)
        self._arms = sorted({key.arm for key in keys} - {NOT_APPLICABLE})
        self._repeats = sorted({key.repeat for key in keys} - {NOT_APPLICABLE})

    def leaders(self) -> Indices:
        """Return the row [N] whose world each may share: a repeat's counterfactual, or else its group's first row."""
        places = {key: place for place, key in enumerate(self._keys)}
        within_group = np.zeros(len(self._keys), np.int64)
        for place, key in enumerate(self._keys):
            if key.repeat != NOT_APPLICABLE:
                # When a group runs in several passes, the counterfactual may be in another.
                within_group[place] = places.get(RolloutKey(key.arm), 0)
        return (self.first_rows[:, None] + within_group).ravel()

    def schedule(self, experiment: Experiment) -> Schedule:
        arms = {}
        for arm in self._arms:
            rows = np.flatnonzero(self._arm_of_row == arm)
            arms[arm] = [
                ScheduledIntervention(experiment, timing, rows, self._group_of_row[rows])
                for timing in self._episodes.timings[arm]
                if timing.intervention.target
            ]
        return Schedule(experiment, arms, self.count)

    def noise(self, frames: int) -> Noise:
        """Return the rows' draws. A repeat reads its group's until its arm starts, and its fresh ones from then on."""
        episodes = self._episodes
        # Each table has a block of G columns for the groups' own draws, and then one for each repeat.
        blocks = [episodes.noise, *(episodes.fresh_noise[repeat] for repeat in self._repeats)]
        tables = {name: np.concatenate([block[name] for block in blocks], axis=-1) for name in episodes.noise}

        frame_columns = np.tile(self._group_of_row, (frames, 1))
        for arm in self._arms:
            rows = np.flatnonzero((self._arm_of_row == arm) & (self._repeat_of_row != NOT_APPLICABLE))
            groups = self._group_of_row[rows]
            has_started = np.logical_or.accumulate(any_active(episodes.timings[arm]))[:, groups]
            block = 1 + np.searchsorted(self._repeats, self._repeat_of_row[rows])
            frame_columns[:, rows] = np.where(has_started, block * episodes.count + groups, groups)
        return Noise(tables, self._group_of_row, frame_columns)
