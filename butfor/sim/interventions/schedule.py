"""The do-operator: which equations are replaced, in which rollouts, and by what."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from butfor.arrays import Floats, Indices
from butfor.model.experiment import Experiment
from butfor.model.expressions.programs import Node, Rate
from butfor.sim.interventions.factual_paths import on_own_path
from butfor.sim.interventions.timing import Timing, evaluate

_SOFT_OPERATORS = {"*=": np.multiply, "/=": np.divide, "+=": np.add, "-=": np.subtract}
_NOT_BEGUN = -1

ReadFactual = Callable[[str], Floats]
"""Returns a reading, by name, in each group's observational rollout, with the G groups last."""


class ScheduledIntervention:
    """One intervention in the n rollouts of its arm, which are `rows` [n] of the batch and belong to `groups` [n]."""

    def __init__(self, experiment: Experiment, timing: Timing, rows: Indices, groups: Indices) -> None:
        intervention = timing.intervention
        assert intervention.target
        assert intervention.value
        self.intervention = intervention
        self.target = intervention.target
        self.program = intervention.value
        self.timing = timing
        self.rows = rows
        self.groups = groups

        self.begins = timing.begins[:, groups]
        self.active = timing.active[:, groups]
        self.begin_frames = np.asarray(self.begins.any(axis=1))
        """[T]: whether it begins in any rollout."""
        self.event_frames = self.begin_frames | np.diff(self.active, axis=0, prepend=False).any(axis=1)
        """[T]: whether it begins or ends in any rollout."""
        self.begun_at = np.full(len(rows), _NOT_BEGUN)
        """[n]: the latest frame at which it began."""

        self.rate = experiment.follows(intervention)
        """How often its value moves, by following the observational rollout."""
        self.on_own_path = np.array(on_own_path(experiment, intervention))
        self.reads_rollout = any(node.reads_rollout or node.is_factual for node in self.program)
        """Whether its value needs the frame's equations, in its own rollout or in the observational one."""

        self.value = self._undefined(self.program[-1])
        """The right-hand side, as a batch of n."""
        self.first_value = self.value.copy()
        """The right-hand side when it first began, which a dataset stores."""
        self._latched = {node: self._undefined(node) for node in self.program if node.reads_rollout or node.draws}

    def fire(self, frame: int) -> None:
        """Act for this one frame too, in all the rollouts."""
        self.begins[frame] = True
        self.active[frame] = True
        self.begin_frames[frame] = True
        # It begins at this frame, and ends at the next.
        self.event_frames[frame : frame + 2] = True

    def latch(self, frame: int, read_own: Callable[[Node], Floats], read_factual: ReadFactual) -> None:
        """Fix the draws and the names in the value, for the rollouts in which the intervention begins at this frame.

        `read_own` returns a name's present value as a batch of all N rollouts.
        """
        starting = np.flatnonzero(self.begins[frame])
        for node, latched in self._latched.items():
            if node.draws:
                latched[..., starting] = self.timing.draw_at(node.name, frame)[..., self.groups[starting]]
            else:
                # Clipping serves a value that all rollouts share, which has one column.
                latched[..., starting] = read_own(node).take(self.rows[starting], axis=-1, mode="clip")
        self.refresh(read_factual)
        first_time = starting[self.begun_at[starting] == _NOT_BEGUN]
        self.first_value[..., first_time] = self.value[..., first_time]
        self.begun_at[starting] = frame

    def refresh(self, read_factual: ReadFactual) -> None:
        """Evaluate the value again, from what is latched and from the observational rollout as it is now."""

        def read(node: Node) -> Floats:
            if node.is_factual:
                return read_factual(node.name)[..., self.groups]
            return self._latched[node]

        self.value[...] = evaluate(self.program, read)

    def _undefined(self, node: Node) -> Floats:
        count = len(self.rows)
        return np.full((node.width, count) if node.width else count, np.nan)


@dataclass(frozen=True, eq=False)
class Assignment:
    """An intervention that acts now, in some of its arm's rollouts. `places` index `scheduled.rows`."""

    scheduled: ScheduledIntervention
    places: Indices

    @property
    def rows(self) -> Indices:
        """The rollouts of the batch in which it acts."""
        return self.scheduled.rows[self.places]

    def result(self, old: Floats) -> Floats:
        """Return what the target becomes in these rollouts, given what it would have been."""
        intervention = self.scheduled.intervention
        value = self.scheduled.value[..., self.places]
        if intervention.hard:
            return value
        combined: Floats = _SOFT_OPERATORS[intervention.operator](old, value)
        return combined


class Schedule:
    """The interventions on a batch of `rows` rollouts. `arms` lists them by the number of their arm."""

    def __init__(self, experiment: Experiment, arms: Mapping[int, list[ScheduledIntervention]], rows: int) -> None:
        self._scene = experiment.scene
        self._rows = rows
        self._frame = 0
        self._assignments: dict[str, list[Assignment]] = {}
        """For each target, what acts on it now, in order."""
        self._stale: set[str] = set()
        self.arrange(arms)

    def arrange(self, arms: Mapping[int, list[ScheduledIntervention]]) -> None:
        """Replace the interventions. In a running batch, those may join that have not begun, and spent ones leave."""
        self.interventions = [scheduled for arm in arms.values() for scheduled in arm]
        self.followed: set[str] = set()
        """The readings that interventions follow as they move."""
        for scheduled in self.interventions:
            if scheduled.rate != Rate.EPISODE:
                self.followed.update(node.name for node in scheduled.program if node.is_factual)

        self._by_target_and_arm: dict[str, dict[int, list[ScheduledIntervention]]] = defaultdict(dict)
        for number, arm in arms.items():
            for scheduled in sorted(arm, key=_order_among_simultaneous):
                self._by_target_and_arm[scheduled.target.name].setdefault(number, []).append(scheduled)

    def end_interventions(self, frame: int) -> None:
        """Move to a frame. What stops there has ended, and what starts there has not yet begun."""
        self._frame = frame
        self._reassign(with_starting=False)

    def begin_interventions(self) -> None:
        """Let the interventions that start at this frame take effect. They must have latched their values."""
        self._reassign(with_starting=True)

    def starting(self) -> list[ScheduledIntervention]:
        """Return the interventions that start at this frame in any rollout."""
        return [scheduled for scheduled in self.interventions if scheduled.begin_frames[self._frame]]

    def following_each_frame(self) -> list[ScheduledIntervention]:
        """Return the active interventions whose values move with the observational rollout."""
        return [
            scheduled
            for scheduled in self.interventions
            if scheduled.rate != Rate.EPISODE and scheduled.active[self._frame].any()
        ]

    def following_each_step(self) -> list[ScheduledIntervention]:
        """Return the active interventions whose values move within the frame, and whose targets can too."""
        return [
            scheduled
            for scheduled in self.following_each_frame()
            if scheduled.rate == Rate.STEP and self._target_rate(scheduled) >= Rate.STEP
        ]

    def refresh(self, following: list[ScheduledIntervention], read_factual: ReadFactual) -> None:
        """Give interventions that follow the observational rollout its present values."""
        for scheduled in following:
            scheduled.refresh(read_factual)
            self._stale.add(scheduled.target.name)

    def take_stale(self) -> set[str]:
        """Return the targets whose interventions have begun, ended or moved since the last call."""
        stale = self._stale
        self._stale = set()
        return stale

    def apply(self, name: str, value: Floats) -> Floats:
        """Return a variable's value under the interventions, given its equation's. Both are batches."""
        assignments = self._assignments.get(name)
        if not assignments:
            return value
        result = np.empty((*value.shape[:-1], self._rows))
        result[...] = value
        for assignment in assignments:
            component = assignment.scheduled.target.component
            target = result if component is None else result[component]
            rows = assignment.rows
            target[..., rows] = assignment.result(target[..., rows])
        return result

    def state_assignments(self) -> list[Assignment]:
        """Return what sets state at the start of this frame."""
        found = []
        for name, assignments in self._assignments.items():
            if name in self._scene.state:
                found += assignments
        return found

    def holds(self) -> list[Assignment]:
        """Return what sets state again after each step of this frame."""
        return [each for each in self.state_assignments() if each.scheduled.intervention.windowed]

    def _target_rate(self, scheduled: ScheduledIntervention) -> Rate:
        name = scheduled.target.name
        return Rate.STEP if name in self._scene.state else self._scene.rates[name]

    def _reassign(self, *, with_starting: bool) -> None:
        targets = {scheduled.target.name for scheduled in self.interventions if scheduled.event_frames[self._frame]}
        for name in targets:
            self._assignments[name] = []
            for rivals in self._by_target_and_arm[name].values():
                self._assignments[name] += self._in_order_of_beginning(rivals, with_starting=with_starting)
        self._stale |= targets

    def _in_order_of_beginning(
        self, rivals: list[ScheduledIntervention], *, with_starting: bool
    ) -> Iterator[Assignment]:
        """Yield one arm's assignments to one target as they began, so that a later `=` has the last word.

        Times may be random, so each rollout has an order of its own.
        """
        # Row i says, for each rollout, which rival acts i-th.
        turns = np.argsort([scheduled.begun_at for scheduled in rivals], axis=0, kind="stable")
        for whose_turn in turns:
            for index, scheduled in enumerate(rivals):
                acts = scheduled.active[self._frame] & (whose_turn == index)
                if not with_starting:
                    acts &= ~scheduled.begins[self._frame]
                if acts.any():
                    yield Assignment(scheduled, np.flatnonzero(acts))


def _order_among_simultaneous(scheduled: ScheduledIntervention) -> tuple[bool, bool]:
    """Sort `=` before the operators that modify a value, and then a whole vector before one of its components."""
    is_soft = not scheduled.intervention.hard
    is_component = scheduled.target.component is not None
    return is_soft, is_component
