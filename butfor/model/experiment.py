"""Everything that decides what a group holds: a scene, its arms, the seed and how repeats are drawn."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from butfor.errors import InputError, suggest
from butfor.model.arms.interventions import Intervention, Target
from butfor.model.arms.resolving import Arm
from butfor.model.expressions.programs import Rate, constant_value, rates
from butfor.model.graph.causal_graph import Edge, children_among, graph_of, reach
from butfor.model.numbering import RolloutNumbering
from butfor.model.properties import Role
from butfor.model.scene import Scene, Variable
from butfor.model.world import STATE_WIDTH

KINDS = ("observational", "counterfactual", "interventional")
"""The kinds of rollout. Their arrays begin with the axes [G], [G, K] and [G, K, R]."""

Resample = Literal["future", "all"]


def require_kind(kind: str) -> None:
    if kind not in KINDS:
        raise InputError(f"no kind of rollout {kind!r}; {suggest(str(kind), KINDS)}")


@dataclass(frozen=True, eq=False)
class Experiment:
    """A group's rollouts are numbered: 0 is observational, 1 + k counterfactual, and 1 + K + k R + r interventional."""

    scene: Scene
    arms: tuple[Arm, ...] = ()
    seed: int = 0
    repeats: int = 1
    resample: Resample = "future"
    engine: str = "mujoco"
    contacts: bool = True

    @cached_property
    def numbering(self) -> RolloutNumbering:
        return RolloutNumbering(len(self.arms), self.repeats)

    @property
    def rollouts(self) -> int:
        return self.numbering.count

    @cached_property
    def interventions(self) -> tuple[Intervention, ...]:
        return tuple(each for arm in self.arms for each in arm.interventions)

    @cached_property
    def targets(self) -> tuple[Target, ...]:
        """What any arm sets, in the order of the last axis of `arms/active`."""
        return tuple(dict.fromkeys(each.target for each in self.interventions if each.target))

    @cached_property
    def readings(self) -> dict[str, Variable]:
        """What the arms read from the observational rollout."""
        return {reading.name: reading for arm in self.arms for reading in arm.readings}

    def rate(self, variable: Variable) -> Rate:
        return rates(variable.equation, self.scene.rates.__getitem__)[-1]

    def follows(self, intervention: Intervention) -> Rate:
        """How often an intervention's value moves, which it does only by following the observational rollout."""
        read = (self.rate(self.readings[node.name]) for node in intervention.value or () if node.op == "factual")
        return max((rate for rate in read if rate != Rate.OUTCOME), default=Rate.EPISODE)

    def has_one_value(self, intervention: Intervention) -> bool:
        """Whether the value that it first takes, which is the one stored, is its value throughout."""
        reads = any(not node.args and node.op != "constant" for node in intervention.value or ())
        return not (intervention.chance and reads) and not self.follows(intervention)

    @cached_property
    def children(self) -> dict[str, list[str]]:
        """The variables to evaluate again when each one changes during a rollout."""
        found = children_among(each for each in self.scene.equations if each.role != Role.INITIAL)
        for name, switches in self.scene.switches.items():
            for switch in switches if name in self.scene.variables else ():
                found.setdefault(switch, []).append(name)
        return found

    @cached_property
    def edges(self) -> tuple[Edge, ...]:
        """The graph's equation edges, which come first in it, and are the last axis of `active_edges`."""
        return tuple(edge for edge in graph_of(self.scene).edges if edge.kind == "equation")

    @cached_property
    def variables(self) -> tuple[str, ...]:
        """What is stored once for a rollout: values as at frame 0, and outcomes."""
        return tuple(
            each.name
            for each in self.scene.equations
            if self.scene.rates[each.name] in (Rate.EPISODE, Rate.OUTCOME) or each.role == Role.INITIAL
        )

    @cached_property
    def series(self) -> tuple[str, ...]:
        """What is stored for each frame: forces, what varies by itself, and what an arm can change mid-run."""
        timed = [each.target.name for each in self.interventions if each.target and (each.timed or self.follows(each))]
        changed = reach(timed, self.children)
        return tuple(
            each.name
            for each in self.scene.equations
            if self.scene.rates[each.name] != Rate.OUTCOME
            and each.role != Role.INITIAL
            and (
                each.name in self.acting
                if each.role == Role.LOAD and "." in each.name
                else each.role == Role.LOAD or each.name in changed or self.scene.rates[each.name] != Rate.EPISODE
            )
        )

    @cached_property
    def acting(self) -> frozenset[str]:
        """The loads that can be other than zero."""
        targets = {target.name for target in self.targets}
        names = {load.variable for load in self.scene.loads}
        return frozenset(
            name
            for name in names
            if name in targets or any(constant_value(self.scene.variables[name].equation) or (1,))
        )

    @cached_property
    def rollout_bytes(self) -> int:
        """About how much memory the stored arrays of one rollout take."""
        scene = self.scene
        series = sum(max(scene.variables[name].width, 1) for name in self.series)
        noise = sum(2 * max(node.width, 1) for node in scene.noise.values() if node.op == "frame_noise")
        once = sum(2 * max(scene.variables[name].width, 1) for name in self.variables)
        return 4 * (scene.frames * (STATE_WIDTH * len(scene.bodies) + 2 * len(scene.joints) + series + noise) + once)
