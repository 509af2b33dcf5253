"""One group's rollout, run a frame at a time, whose arm is not known until it is over."""

from dataclasses import dataclass, replace

import numpy as np

from butfor.arrays import Floats
from butfor.errors import InputError
from butfor.model.arms.resolving import Arm
from butfor.model.experiment import Experiment
from butfor.model.failures import Failure
from butfor.sim.groups import needed_beforehand
from butfor.sim.interventions.schedule import Setting
from butfor.sim.interventions.timing import Timing, time_arm
from butfor.sim.noise import scene_noise
from butfor.sim.simulator import OBSERVATIONAL, Episodes, Simulator

ACTION = "action"
"""The name of the draw that stands for an action's value."""


@dataclass(frozen=True)
class Given:
    """An arm, and the frame at which the episode stood when it was given. That is -1 for one that no rewind drops."""

    frame: int
    arm: Arm
    timings: list[Timing]


class Episode:
    """Each frame is only proposed until `advance`, so that what is seen there can still be intervened on.

    `blank` has no arms. Each intervention of `actions` sets its target to the draw `ACTION`, in the frames that
    `advance` picks. Only where a running rollout cannot take something in is it replayed from time zero.
    """

    def __init__(self, simulator: Simulator, blank: Experiment, group: int, actions: Arm, always: Arm | None) -> None:
        self.scene, self.seed, self.group = blank.scene, blank.seed, group
        self._simulator, self._groups = simulator, np.array([group])
        self._noise = scene_noise(self.scene, self.seed, self._groups)
        self._known: dict[str, Floats] = {}
        self.experiment = replace(blank, arms=(actions,))
        """Its arms name every target and reading so far."""
        self.given: list[Given] = []
        self._handed_over = False
        self._actions = []
        for each in actions.interventions:
            assert each.target
            fired = np.zeros((self.scene.frames, 1), bool)
            values = np.zeros((self.scene.frames, *[each.target.width][: each.target.width], 1))
            self._actions.append(Timing(each, fired, fired, {ACTION: values}))
        if always:
            self._accept(always, -1)
        self._replay(0)

    @property
    def frame(self) -> int:
        return self.rollouts.equations.frame

    @property
    def failure(self) -> Failure:
        return Failure(self.rollouts.worlds.failure[-1])

    @property
    def over(self) -> bool:
        return self.frame == self.scene.frames - 1 or self.failure != Failure.NONE

    def read(self, name: str) -> Floats:
        """A variable or a piece of state as a vector. It is NaN if it does not exist now, or the rollout has failed."""
        equations = self.rollouts.equations
        batch = equations.state(name) if name in self.scene.state else equations.values[name]
        return np.atleast_2d(batch)[:, -1] + (np.nan if self.failure else 0.0)

    @np.errstate(all="ignore")
    def intervene(self, arm: Arm) -> None:
        acting = self.experiment.acting
        timings = self._accept(arm, self.frame)
        if arm.readings or self.experiment.acting != acting or self._handed_over:
            self._replay(self.frame)
            return
        row = self.rollouts.worlds.rows[-1:]
        new = [Setting(self.experiment, each, row, np.zeros(1, int)) for each in timings if each.intervention.target]
        self._arrange(new)
        self._propose()

    @np.errstate(all="ignore")
    def advance(self, values: list[Floats]) -> None:
        """Set each action's target, if there are values, and go to the next frame, unless this one proves invalid."""
        if values:
            self._act(values)
        self._hand_over()
        if not self.failure:
            self.rollouts.advance()
            self._propose()

    def rewind(self, frame: int) -> None:
        """Go back to the arrival at a frame, and drop what was given there and later."""
        self.given = [each for each in self.given if each.frame < frame]
        for timing in self._actions:
            timing.active[frame:] = False
        self._replay(frame)

    def _act(self, values: list[Floats]) -> None:
        for timing, value in zip(self._actions, values, strict=True):
            timing.active[self.frame], timing.draws[ACTION][self.frame, ..., 0] = True, value
        if self._handed_over:
            self._replay(self.frame)
            return
        for setting in self._acting:
            setting.fire(self.frame)
        self._bad = self.rollouts.propose()

    def _accept(self, arm: Arm, frame: int) -> list[Timing]:
        experiment = self.experiment
        if arm.readings or {each.target for each in arm.interventions} - {None, *experiment.targets}:
            experiment = replace(experiment, arms=(*experiment.arms, arm))
        if missing := [experiment.readings[name] for name in needed_beforehand(experiment) if name not in self._known]:
            # The episode's own engine must keep its place, in case the arm is refused.
            observer = Simulator(experiment)
            try:
                self._known |= observer.observe(self._noise, 1, missing)
            finally:
                observer.close()
        timings = time_arm(experiment, arm, self._groups, self._known)
        for timing in timings:
            if timing.intervention.chance:
                timing.begins[: max(frame, 0)] = timing.active[: max(frame, 0)] = False
            elif timing.begins[: max(frame, 0)].any():
                start = int(timing.begins.argmax())
                raise InputError(
                    f"{timing.intervention.text} starts at frame {start}, and the episode is at frame {frame}; "
                    f"rewind({start}) first, or leave the time out to start it now"
                )
        self.experiment = experiment
        self.given.append(Given(frame, arm, timings))
        return timings

    @np.errstate(all="ignore")
    def _replay(self, frame: int) -> None:
        self._simulator.experiment = self.experiment
        readings = {reading.name: reading for each in self.given for reading in each.arm.readings}
        live = [reading for name, reading in readings.items() if name not in self._known]
        timings = [*(timing for each in self.given for timing in each.timings), *self._actions]
        episodes = Episodes(1, self._noise, (), [timings], self._known)
        # The observational twin is stepped only for an arm that follows it.
        own = (0, -1) if timings else OBSERVATIONAL
        self.rollouts = self._simulator.begin(episodes, [OBSERVATIONAL, own] if live else [own], live)
        settings = self.rollouts.schedule.settings
        self._acting = settings[len(settings) - len(self._actions) :]
        for _ in range(frame):
            self.rollouts.settle()
            self.rollouts.advance()
        self._propose()
        self._arrange([])

    def _arrange(self, new: list[Setting]) -> None:
        """Actions stay last, so that they win a tie. Spent settings go, so that a long episode's steps stay cheap."""
        schedule = self.rollouts.schedule
        old = schedule.settings[: len(schedule.settings) - len(self._acting)]
        kept = [setting for setting in old if not self._is_spent(setting, old)]
        schedule.arrange({0: [*kept, *new, *self._acting]})

    def _is_spent(self, setting: Setting, rivals: list[Setting]) -> bool:
        """Whether, from the last frame on, it is over or a later `=` always overrides it."""
        recent = slice(max(self.frame - 1, 0), None)
        left = setting.active[recent]
        if setting.target.name in self.scene.variables and not setting.begin_frames[recent].any():
            for rival in rivals:
                if rival.intervention.hard and rival.target.covers(setting.target) and rival.since > setting.since:
                    left = left & (rival.begins[recent] | ~rival.active[recent])
        return not left.any()

    def _propose(self) -> None:
        rollouts = self.rollouts
        self._bad = rollouts.propose()
        self._handed_over = False
        rollouts.equations.evaluate_frame()
        rollouts.worlds.collect_failures()
        # Only the engine knows where the bodies go that hang from what was set.
        if self.over or self._edits_a_chain():
            self._hand_over()
        if self.over:
            rollouts.equations.finish()

    def _edits_a_chain(self) -> bool:
        worlds = self.rollouts.worlds
        if not worlds.edited:
            return False
        (bodies, joints), (new_bodies, new_joints) = worlds.snapshot(), worlds.edited
        parents = [joint.parent for joint in self.scene.joints if joint.parent >= 0]
        return bool((joints != new_joints).any() or (bodies != new_bodies)[:, parents].any())

    def _hand_over(self) -> None:
        if not self._handed_over:
            self.rollouts.commit(self._bad)
            self._handed_over = True
