"""When each intervention of an arm acts in each group. It is known before the arm's rollouts begin."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from butfor.arrays import Flags, Floats, Indices
from butfor.model.arms.interventions import Intervention
from butfor.model.arms.resolving import Arm
from butfor.model.experiment import Experiment
from butfor.model.expressions.operators import OPERATORS
from butfor.model.expressions.programs import Node, Program
from butfor.sim.noise import Draws, uniforms


def pure_function(node: Node) -> Callable[..., Floats]:
    """Return the function that computes a node from its arguments alone."""
    if node.op == "item":
        return itemgetter(node.component)
    return OPERATORS[node.op].function


def evaluate(program: Program, read: Callable[[Node], Floats]) -> Floats:
    """Return the value of one of an arm's expressions, as a batch. `read` gives its names and draws."""
    values: list[Floats] = []
    for node in program:
        if node.args:
            arguments = [values[index] for index in node.args]
            values.append(pure_function(node)(*arguments))
        elif node.is_constant:
            values.append(node.array)
        else:
            values.append(read(node))
    return values[-1]


@dataclass(frozen=True, eq=False)
class Timing:
    """One intervention in G groups.

    `begins` [T, G] marks the frames at which it takes a new value, and `active` [T, G] those in which it acts. `draws`
    are the ones that its value uses.
    """

    intervention: Intervention
    begins: Flags
    active: Flags
    draws: Draws

    def draw_at(self, name: str, frame: int) -> Floats:
        """Return a draw, with G last. Only an intervention that can begin again has a new one for each frame."""
        table = self.draws[name]
        draw: Floats = table[frame] if len(table) > 1 else table[0]
        return draw


def time_arm(experiment: Experiment, arm: Arm, groups: Indices, known_readings: Mapping[str, Floats]) -> list[Timing]:
    """Return the timing of each of an arm's interventions. `known_readings` has those that its times mention."""
    timer = _ArmTimer(experiment, arm, groups, known_readings)
    timings = []
    defined = np.ones(len(groups), bool)
    for place, intervention in enumerate(arm.interventions):
        if intervention.chance:
            frames = timer.frames_by_chance(intervention.chance, place)
        else:
            frames = timer.frames_by_clock(intervention)
        chosen = timer.is_chosen(intervention)
        defined &= ~(frames.undefined & chosen)
        timings.append(Timing(intervention, frames.begins & chosen, frames.active & chosen, timer.draws(intervention)))
    # With one time unknown, the rest of the arm would pass for the whole.
    return [replace(timing, begins=timing.begins & defined, active=timing.active & defined) for timing in timings]


def any_active(timings: list[Timing]) -> Flags:
    """Return the frames [T, G] in which any of an arm's interventions acts."""
    return np.asarray(np.any([timing.active for timing in timings], axis=0))


class _ActingFrames(NamedTuple):
    """`begins` and `active` are as in `Timing`. `undefined` [G] marks the groups in which a time is NaN."""

    begins: Flags
    active: Flags
    undefined: Flags


@dataclass(frozen=True, eq=False)
class _ArmTimer:
    """Evaluates an arm's times and choices in G groups, with draws from the arm's own stream."""

    experiment: Experiment
    arm: Arm
    groups: Indices
    known_readings: Mapping[str, Floats]

    def frames_by_chance(self, chance: Program, place: int) -> _ActingFrames:
        """Time an intervention that fires in each frame with some probability. It is at `place` in its arm."""
        probability = self._number(chance)
        fires = self._uniforms(f"{place} fires", frames=self.experiment.scene.frames) < probability
        return _ActingFrames(begins=fires, active=fires, undefined=~((probability >= 0) & (probability <= 1)))

    def frames_by_clock(self, intervention: Intervention) -> _ActingFrames:
        """Time an intervention that has a start, and perhaps a stop."""
        scene = self.experiment.scene
        start = self._nearest_frame(intervention.start)
        sets_variable = intervention.target is not None and intervention.target.name in scene.variables
        if intervention.stop:
            stop = self._nearest_frame(intervention.stop)
        elif intervention.windowed or sets_variable:
            stop = np.full(1, np.inf)
        else:
            stop = start + 1
        frame = np.arange(scene.frames)[:, None]
        active = (frame >= start) & (frame < stop)
        undefined = np.isnan(start) | (np.isnan(stop) & (start < scene.frames))
        return _ActingFrames(begins=active & (frame == start), active=active, undefined=undefined)

    def is_chosen(self, intervention: Intervention) -> Flags:
        """Return the groups [G] in which `one_of` picks this intervention; all of them, outside `one_of`."""
        term, alternative, alternatives = intervention.choice
        draw = self._uniforms(f"{term} choice")[0]
        chosen: Flags = (draw * alternatives).astype(int) == alternative
        return chosen

    def draws(self, intervention: Intervention) -> Draws:
        """Return the draws in an intervention's value."""
        frames = self.experiment.scene.frames if intervention.chance else 1
        nodes = [node for node in intervention.value or () if node.draws]
        return {node.name: self._uniforms(node.name, frames=frames, width=node.width) for node in nodes}

    def _uniforms(self, name: str, *, frames: int = 1, width: int = 0) -> Floats:
        return uniforms(self.experiment.seed, f"arm {self.arm.family} {name}", self.groups, frames, width)

    def _number(self, program: Program) -> Floats:
        return np.broadcast_to(evaluate(program, self._read), len(self.groups))

    def _read(self, node: Node) -> Floats:
        if not node.draws:
            return self.known_readings[node.name]
        draw: Floats = self._uniforms(node.name, width=node.width)[0]
        return draw

    def _nearest_frame(self, time: Program) -> Floats:
        """Return a time as frames [G]. They are floats, since an event that never happens is at infinity."""
        return np.maximum(np.floor(self._number(time) * self.experiment.scene.fps + 0.5), 0)
