"""Everything that decides what a group holds: a scene, its arms, the seed and how repeats are drawn."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from butfor.errors import InputError, suggest
from butfor.model.arms.interventions import Intervention, Target
from butfor.model.arms.resolving import Arm
from butfor.model.engines import DEFAULT_ENGINE
from butfor.model.expressions.programs import Rate, constant_value
from butfor.model.graph.causal_graph import Edge, children_among, equation_edges, reach
from butfor.model.numbering import RolloutKind, RolloutNumbering
from butfor.model.properties import Role
from butfor.model.scene import Scene, Variable
from butfor.model.world import JOINT_STATE, STATE_WIDTH

KINDS = tuple(kind.name.lower() for kind in RolloutKind)
"""The names of the kinds of rollout. Their arrays begin with the axes [G], [G, K] and [G, K, R]."""

Resample = Literal["future", "all"]

_FLOAT32_BYTES = 4
_FLOAT64_BYTES = 8


def require_kind(kind: str) -> None:
    if kind not in KINDS:
        raise InputError(f"no kind of rollout {kind!r}; {suggest(str(kind), KINDS)}")


@dataclass(frozen=True, eq=False)
class Experiment:
    """A scene with its arms and the settings of the same names in a recipe."""

    scene: Scene
    arms: tuple[Arm, ...] = ()
    seed: int = 0
    repeats: int = 1
    resample: Resample = "future"
    engine: str = DEFAULT_ENGINE
    contacts: bool = True

    @cached_property
    def numbering(self) -> RolloutNumbering:
        return RolloutNumbering(len(self.arms), self.repeats)

    @property
    def rollouts(self) -> int:
        """The number of rollouts in a group."""
        return self.numbering.count

    @cached_property
    def interventions(self) -> tuple[Intervention, ...]:
        """The interventions of all the arms, in order."""
        return tuple(intervention for arm in self.arms for intervention in arm.interventions)

    @cached_property
    def targets(self) -> tuple[Target, ...]:
        """What any arm sets, in the order of the last axis of `arms/active`."""
        return tuple(dict.fromkeys(each.target for each in self.interventions if each.target))

    @cached_property
    def value_width(self) -> int:
        """The components of the widest target, which is the length of the last axis of `arms/interventions/value`."""
        return max((target.width or 1 for target in self.targets), default=1)

    @cached_property
    def readings(self) -> dict[str, Variable]:
        """What the arms read from the observational rollout, by the names of their `factual` nodes."""
        return {reading.name: reading for arm in self.arms for reading in arm.readings}

    def rate(self, variable: Variable) -> Rate:
        """Return how often a reading, or another expression in the scene's names, can change."""
        return self.scene.rate_of(variable.equation)

    def follows(self, intervention: Intervention) -> Rate:
        """Return how often an intervention's value moves, which it does only by following the observational rollout."""
        readings = (self.readings[node.name] for node in intervention.value or () if node.is_factual)
        return max((rate for rate in map(self.rate, readings) if rate != Rate.OUTCOME), default=Rate.EPISODE)

    def has_one_value(self, intervention: Intervention) -> bool:
        """Return whether the value that an intervention first takes, which is the one stored, holds throughout."""
        is_constant = all(node.is_constant for node in intervention.value or () if node.is_leaf)
        differs_between_firings = intervention.chance is not None and not is_constant
        return not differs_between_firings and self.follows(intervention) == Rate.EPISODE

    @cached_property
    def children(self) -> dict[str, list[str]]:
        """For each variable, those to evaluate again when it changes during a rollout."""
        children = children_among(each for each in self.scene.equations if each.role != Role.INITIAL)
        for name, switches in self.scene.switches.items():
            if name in self.scene.variables:
                for switch in switches:
                    children.setdefault(switch, []).append(name)
        return children

    @cached_property
    def edges(self) -> tuple[Edge, ...]:
        """The graph's equation edges, which come first in it, and are the last axis of `active_edges`."""
        return equation_edges(self.scene)

    @cached_property
    def variables(self) -> tuple[str, ...]:
        """What is stored once for a rollout: values as at frame 0, and outcomes."""
        return tuple(
            variable.name
            for variable in self._recorded
            if self.scene.rates[variable.name] in (Rate.EPISODE, Rate.OUTCOME) or variable.role == Role.INITIAL
        )

    @cached_property
    def series(self) -> tuple[str, ...]:
        """What is stored for each frame: forces, what varies by itself, and what an arm can change mid-run."""
        set_mid_run = [
            intervention.target.name
            for intervention in self.interventions
            if intervention.target and (intervention.timed or self.follows(intervention) != Rate.EPISODE)
        ]
        changed_mid_run = reach(set_mid_run, self.children)

        def is_series(variable: Variable) -> bool:
            rate = self.scene.rates[variable.name]
            if rate == Rate.OUTCOME or variable.role == Role.INITIAL:
                return False
            if variable.role == Role.LOAD:
                return variable.is_declared_load or variable.name in self.acting
            return rate != Rate.EPISODE or variable.name in changed_mid_run

        return tuple(variable.name for variable in self._recorded if is_series(variable))

    @cached_property
    def acting(self) -> frozenset[str]:
        """The loads that can be other than zero."""
        targeted = {target.name for target in self.targets}
        acting = set()
        for load in self.scene.loads:
            constant = constant_value(self.scene.variables[load.variable].equation)
            if constant is None or any(constant) or load.variable in targeted:
                acting.add(load.variable)
        return frozenset(acting)

    @cached_property
    def rollout_bytes(self) -> int:
        """About how much memory the stored arrays of one rollout take."""
        scene = self.scene
        state = STATE_WIDTH * len(scene.bodies) + len(JOINT_STATE) * len(scene.joints)
        series = _count_numbers(scene.variables[name].width for name in self.series)
        noise = _count_numbers(node.width for node in scene.noise.values() if node.draws_each_frame)
        once = _count_numbers(scene.variables[name].width for name in self.variables)
        frame_bytes = _FLOAT32_BYTES * (state + series) + _FLOAT64_BYTES * noise
        return scene.frames * frame_bytes + _FLOAT64_BYTES * once

    @cached_property
    def _recorded(self) -> tuple[Variable, ...]:
        """The variables that arrays may hold: all but the implied ones that no arm sets or reads."""
        programs = [intervention.value or () for intervention in self.interventions]
        programs += [reading.equation for reading in self.readings.values()]
        used = {node.name for program in programs for node in program if node.reads_variable}
        used |= {target.name for target in self.targets}
        return tuple(variable for variable in self.scene.equations if not variable.implied or variable.name in used)


def _count_numbers(widths: Iterable[int]) -> int:
    return sum(max(width, 1) for width in widths)
