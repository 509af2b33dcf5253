"""When each intervention of an arm acts in each group. It is known before the arm's rollouts begin."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from operator import itemgetter

import numpy as np

from butfor.arrays import Flags, Floats, Indices
from butfor.model.arms.interventions import Intervention
from butfor.model.arms.resolving import Arm
from butfor.model.experiment import Experiment
from butfor.model.expressions.operators import OPERATORS
from butfor.model.expressions.programs import Node, Program
from butfor.sim.noise import uniforms


def pure_function(node: Node) -> Callable[..., Floats]:
    return itemgetter(int(node.value[0])) if node.op == "item" else OPERATORS[node.op].function


def evaluate(program: Program, read: Callable[[Node], Floats]) -> Floats:
    """The value of one of an arm's expressions. `read` gives its names and draws."""
    slots: list[Floats] = []
    for node in program:
        if node.args:
            slots.append(pure_function(node)(*(slots[index] for index in node.args)))
        else:
            slots.append(node.array if node.op == "constant" else read(node))
    return slots[-1]


@dataclass(frozen=True, eq=False)
class Timing:
    """One intervention in G groups. `begins` and `active` are [T, G]; `draws` are by name, with frames first."""

    intervention: Intervention
    begins: Flags
    active: Flags
    draws: dict[str, Floats]


def window_of(active: Flags) -> tuple[Indices, Indices]:
    """The first frame that is set and the one after the last, or -1 for both. Frames are the first axis."""
    ever = active.any(axis=0)
    return np.where(ever, active.argmax(axis=0), -1), np.where(ever, len(active) - active[::-1].argmax(axis=0), -1)


def time_arm(experiment: Experiment, arm: Arm, groups: Indices, known: Mapping[str, Floats]) -> list[Timing]:
    """`known` holds the readings of the observational rollout that the arm's times mention."""
    scene, count = experiment.scene, len(groups)
    frames = np.arange(scene.frames)[:, None]

    def draw(name: str, width: int = 0, length: int = 1) -> Floats:
        return uniforms(experiment.seed, f"arm {arm.family} {name}", groups, length, width)

    def number(program: Program) -> Floats:
        value = evaluate(
            program, lambda node: draw(node.name, node.width)[0] if node.op == "noise" else known[node.name]
        )
        return np.broadcast_to(value, count)

    def frame(program: Program) -> Floats:
        return np.maximum(np.floor(number(program) * scene.fps + 0.5), 0)

    timings, defined = [], np.ones(count, bool)
    for place, each in enumerate(arm.interventions):
        if each.chance:
            chance = number(each.chance)
            begins = active = draw(f"{place} fires", length=scene.frames) < chance
            undefined = np.isnan(chance)
        else:
            start = frame(each.start)
            lasts = each.windowed or (each.target is not None and each.target.name in scene.variables)
            stop = frame(each.stop) if each.stop else np.inf if lasts else start + 1
            active = (frames >= start) & (frames < stop)
            begins = active & (frames == start)
            undefined = np.isnan(start) | (np.isnan(stop) & (start < scene.frames))
        term, option, options = each.choice
        chosen = (draw(f"{term} choice")[0] * options).astype(int) == option
        defined &= ~(undefined & chosen)
        length = scene.frames if each.chance else 1
        draws = {node.name: draw(node.name, node.width, length) for node in each.value or () if node.op == "noise"}
        timings.append(Timing(each, begins & chosen, active & chosen, draws))
    # With one time unknown, the rest of the arm would pass for the whole.
    return [replace(each, begins=each.begins & defined, active=each.active & defined) for each in timings]
