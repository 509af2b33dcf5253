"""One group's rollout, run a frame at a time, whose arm is not known until it is over."""

from contextlib import closing
from dataclasses import dataclass, replace

import numpy as np

from butfor.arrays import Floats
from butfor.errors import InputError
from butfor.model.arms.interventions import Intervention
from butfor.model.arms.resolving import Arm
from butfor.model.experiment import Experiment
from butfor.model.failures import Failure
from butfor.model.world import NO_PARENT
from butfor.sim.groups import needed_beforehand
from butfor.sim.interventions.schedule import ScheduledIntervention
from butfor.sim.interventions.timing import Timing, time_arm
from butfor.sim.noise import scene_noise
from butfor.sim.rollouts import Rollouts
from butfor.sim.simulator import OBSERVATIONAL, Episodes, RolloutKey, Simulator, require_capable_engine

ACTION = "action"
"""The name of the draw that stands for an action's value."""

_BEFORE_THE_START = -1
"""The frame at which an arm counts as given if no rewind is to drop it."""

_AGENTS_ARM = 0
"""All that the agent does is one arm to the simulator."""

_AGENTS_ROW = -1
"""The agent's rollout is the batch's last. It is the only one, unless an arm follows the observational twin."""


@dataclass(frozen=True)
class GivenArm:
    """An arm, the frame at which the episode stood when it was given, and when its interventions act."""

    frame: int
    arm: Arm
    timings: list[Timing]


class Episode:
    """A rollout in which each frame is only proposed until `advance`, so that what is seen can still be intervened on.

    Only where a running rollout cannot take something in is it replayed from time zero.

    Args:
        simulator: Lends its engine. The episode replaces its experiment.
        experiment: The scene, the seed and the engine, with no arms.
        group: The index of the group whose noise the episode has.
        actions: Each of its interventions sets a target to the draw `ACTION`, in the frames that `advance` picks.
        standing_arm: An arm that no rewind drops.
    """

    rollouts: Rollouts

    def __init__(
        self, simulator: Simulator, experiment: Experiment, group: int, actions: Arm, standing_arm: Arm | None
    ) -> None:
        self.scene = experiment.scene
        self.seed = experiment.seed
        self.group = group
        self.experiment = replace(experiment, arms=(actions,))
        """Its arms name every target and reading so far."""
        self.given: list[GivenArm] = []
        self._simulator = simulator
        self._groups = np.array([group])
        self._noise = scene_noise(self.scene, self.seed, self._groups)
        self._known_readings: dict[str, Floats] = {}
        self._action_timings = [_idle_timing(each, self.scene.frames) for each in actions.interventions]
        """The record of the actions so far, from which they can be replayed."""
        self._scheduled_actions: list[ScheduledIntervention] = []
        self._committed = False
        if standing_arm:
            self._accept(standing_arm, _BEFORE_THE_START)
        self._replay(0)

    @property
    def frame(self) -> int:
        return self.rollouts.equations.frame

    @property
    def failure(self) -> Failure:
        return Failure(self.rollouts.worlds.failure[_AGENTS_ROW])

    @property
    def over(self) -> bool:
        return self.frame == self.scene.frames - 1 or self.failure != Failure.NONE

    def read(self, name: str) -> Floats:
        """Return a variable or a piece of state as a vector: NaN if it does not exist, or the rollout has failed."""
        value = np.atleast_2d(self.rollouts.equations.read(name))[:, _AGENTS_ROW]
        if self.failure:
            return np.full_like(value, np.nan)
        # Adding zero makes a copy, and turns -0.0 into 0.0 as a dataset does.
        return value + 0.0

    @np.errstate(all="ignore")
    def intervene(self, arm: Arm) -> None:
        """Add an arm, and propose the present frame again."""
        loads_before = self.experiment.acting
        timings = self._accept(arm, self.frame)
        # The readings and the loads of a batch are fixed when it begins, and a committed frame cannot be taken back.
        if arm.readings or self.experiment.acting != loads_before or self._committed:
            self._replay(self.frame)
            return
        rows = np.array([self.rollouts.worlds.count - 1])
        joining = [
            ScheduledIntervention(self.experiment, timing, rows, groups=np.zeros(1, int))
            for timing in timings
            if timing.intervention.target
        ]
        self._rearrange_schedule(joining)
        self._propose()

    @np.errstate(all="ignore")
    def advance(self, values: list[Floats]) -> None:
        """Set each action's target, if there are values, and go to the next frame, unless this one proves invalid."""
        if values:
            self._act(values)
        self._commit()
        if not self.failure:
            self.rollouts.advance()
            self._propose()

    def rewind(self, frame: int) -> None:
        """Go back to the arrival at a frame, and drop what was given there and later."""
        self.given = [given for given in self.given if given.frame < frame]
        for timing in self._action_timings:
            timing.begins[frame:] = False
            timing.active[frame:] = False
        self._replay(frame)

    def _act(self, values: list[Floats]) -> None:
        frame = self.frame
        for timing, value in zip(self._action_timings, values, strict=True):
            timing.begins[frame] = True
            timing.active[frame] = True
            timing.draws[ACTION][frame, ..., 0] = value
        if self._committed:
            self._replay(frame)
            return
        for scheduled in self._scheduled_actions:
            scheduled.fire(frame)
        self.rollouts.propose()

    def _accept(self, arm: Arm, frame: int) -> list[Timing]:
        """Record an arm that is given at a frame, and return its timings. A refused arm leaves no trace."""
        experiment = self.experiment
        targets = {each.target for each in arm.interventions if each.target}
        # Keeping the experiment where possible keeps what it has worked out.
        if arm.readings or not targets <= set(experiment.targets):
            experiment = replace(experiment, arms=(*experiment.arms, arm))
            require_capable_engine(experiment)
        self._take_missing_readings(experiment)
        timings = time_arm(experiment, arm, self._groups, self._known_readings)
        if frame != _BEFORE_THE_START:
            for timing in timings:
                _keep_out_of_the_past(timing, frame)
        self.experiment = experiment
        self.given.append(GivenArm(frame, arm, timings))
        return timings

    def _take_missing_readings(self, experiment: Experiment) -> None:
        missing = [reading for reading in needed_beforehand(experiment) if reading.name not in self._known_readings]
        if missing:
            # The episode's own engine must keep its place, in case the arm is refused.
            with closing(Simulator(experiment)) as observer:
                self._known_readings |= observer.observe(self._noise, 1, missing)

    @np.errstate(all="ignore")
    def _replay(self, frame: int) -> None:
        """Run from time zero, under all the arms and actions on record, and propose a frame."""
        self._begin_rollouts()
        for _ in range(frame):
            self.rollouts.settle()
            self.rollouts.advance()
        self._propose()
        self._rearrange_schedule(joining=[])

    def _begin_rollouts(self) -> None:
        readings = {reading.name: reading for given in self.given for reading in given.arm.readings}
        live_readings = [reading for name, reading in readings.items() if name not in self._known_readings]
        timings = [timing for given in self.given for timing in given.timings] + self._action_timings
        keys = [RolloutKey(_AGENTS_ARM) if timings else OBSERVATIONAL]
        if live_readings:
            keys.insert(0, OBSERVATIONAL)
        episodes = Episodes(1, self._noise, timings=[timings], known_readings=self._known_readings)
        self._simulator.experiment = self.experiment
        self.rollouts = self._simulator.begin(episodes, keys, live_readings)
        scheduled = self.rollouts.schedule.interventions
        self._scheduled_actions = [each for each in scheduled if each.timing in self._action_timings]

    def _rearrange_schedule(self, joining: list[ScheduledIntervention]) -> None:
        """Add interventions, and drop the spent ones, so that a long episode's steps stay cheap."""
        schedule = self.rollouts.schedule
        of_arms = [each for each in schedule.interventions if each not in self._scheduled_actions]
        kept = [each for each in of_arms if not self._is_spent(each, of_arms)]
        # Actions stay last, so that they win a tie.
        schedule.arrange({_AGENTS_ARM: [*kept, *joining, *self._scheduled_actions]})

    def _is_spent(self, scheduled: ScheduledIntervention, rivals: list[ScheduledIntervention]) -> bool:
        """Return whether, from the last frame on, an intervention is over or a later `=` always overrides it."""
        remaining = slice(max(self.frame - 1, 0), None)
        matters = scheduled.active[remaining]
        can_be_overridden = (
            scheduled.target.name in self.scene.variables and not scheduled.begin_frames[remaining].any()
        )
        if can_be_overridden:
            for rival in rivals:
                began_later = rival.begun_at > scheduled.begun_at
                if began_later and rival.intervention.hard and rival.target.covers(scheduled.target):
                    # In the frame in which the rival begins, its value may still read the target as it was.
                    overridden = rival.active[remaining] & ~rival.begins[remaining]
                    matters = matters & ~overridden
        return not matters.any()

    def _propose(self) -> None:
        """Propose the present frame, and bring up to date all that an observation of it reads."""
        rollouts = self.rollouts
        rollouts.propose()
        self._committed = False
        rollouts.equations.evaluate_frame()
        rollouts.worlds.collect_failures()
        # Only the engine knows where the bodies go that hang from what was set.
        if self.over or self._edits_a_chain():
            self._commit()
        if self.over:
            rollouts.equations.finish_outcomes()

    def _edits_a_chain(self) -> bool:
        """Return whether the proposed edits move a joint, or a body that another hangs from."""
        edited = self.rollouts.worlds.edited
        if not edited:
            return False
        before = self.rollouts.worlds.snapshot()
        parents = [joint.parent for joint in self.scene.joints if joint.parent != NO_PARENT]
        return bool((before.joints != edited.joints).any() or (before.bodies != edited.bodies)[:, parents].any())

    def _commit(self) -> None:
        if not self._committed:
            self.rollouts.commit()
            self._committed = True


def _idle_timing(action: Intervention, frames: int) -> Timing:
    """Return the timing, in one group, of an action that has not been taken in any frame."""
    assert action.target
    width = action.target.width
    values = np.zeros((frames, width, 1) if width else (frames, 1))
    return Timing(
        action, begins=np.zeros((frames, 1), bool), active=np.zeros((frames, 1), bool), draws={ACTION: values}
    )


def _keep_out_of_the_past(timing: Timing, frame: int) -> None:
    """Let an intervention that fires by chance do so only from a frame on, and refuse any other that starts before."""
    if timing.intervention.chance:
        timing.begins[:frame] = False
        timing.active[:frame] = False
    elif timing.begins[:frame].any():
        start = int(timing.begins.argmax())
        raise InputError(
            f"{timing.intervention.text} starts at frame {start}, and the episode is at frame {frame}; "
            f"rewind({start}) first, or leave the time out to start it now"
        )
