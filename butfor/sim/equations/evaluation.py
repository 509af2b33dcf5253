"""Evaluates a scene's equations for N rollouts at once, each operation no more often than its result can change."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial

import numpy as np

from butfor.arrays import Flags, Floats
from butfor.errors import InputError
from butfor.model.experiment import Experiment
from butfor.model.expressions.programs import REDUCTIONS, Node, Rate, needed, rates
from butfor.model.graph.causal_graph import reach
from butfor.model.properties import Role
from butfor.model.scene import Variable
from butfor.model.world import pair_index
from butfor.sim.equations.calls import call_batched
from butfor.sim.equations.reductions import reduce_frame
from butfor.sim.interventions.schedule import Schedule
from butfor.sim.interventions.timing import pure_function
from butfor.sim.noise import Noise
from butfor.sim.worlds import Worlds

Operation = tuple[int, Callable[..., Floats], tuple[int, ...]]


@dataclass(eq=False)
class Equation:
    """`slots` has each node's latest value. `work[rate]` is what must be done again when that much time has passed."""

    variable: Variable
    rates: list[Rate]
    slots: list[Floats]
    work: dict[Rate, list[Operation]]

    def run(self, rate: Rate) -> None:
        slots = self.slots
        for index, function, args in self.work[rate]:
            slots[index] = function(*[slots[argument] for argument in args])


class Equations:
    """`values` holds every variable, and each of the `extra` expressions, as a batch; see `operators`."""

    def __init__(
        self, experiment: Experiment, extra: Iterable[Variable], noise: Noise, schedule: Schedule, worlds: Worlds
    ) -> None:
        self.experiment, self.scene = experiment, experiment.scene
        self.noise, self.schedule, self.worlds = noise, schedule, worlds
        self.frame = self.substep = 0
        self.values: dict[str, Floats] = {}
        self.changed: set[str] = set()
        """The variables that have been evaluated since the caller last cleared this."""
        self._off: dict[str, Flags] = {}
        self._state: dict[str, Floats] = {}
        self._previous: dict[str, Floats] = {}
        self._reduced: dict[tuple[str, int], Floats] = {}
        self._switches = {name for names in self.scene.switches.values() for name in names}
        self.equations = {each.name: self._compile(each) for each in (*self.scene.equations, *extra)}
        everything = self.equations.values()
        self._place = {name: place for place, name in enumerate(self.equations)}
        self._changeable = {e.variable.name for e in everything if e.variable.role != Role.INITIAL}
        self._moving = {e.variable.name for e in everything if e.work[Rate.FRAME]} & self._changeable
        self._moving |= {name for name in experiment.series if self.scene.rates[name] == Rate.FRAME}
        self._remembered = {n.name for e in everything for n in e.variable.equation if n.op == "previous"}
        self._reductions = [
            (equation, index, node)
            for equation in everything
            for index, node in enumerate(equation.variable.equation)
            if node.op in REDUCTIONS
        ]
        self._parents = {
            name: [node.name for node in equation.variable.equation if node.op in ("variable", "state")]
            for name, equation in self.equations.items()
        }
        self._sources = {
            name: [node.name for node in equation.variable.equation if node.op in ("variable", "state", "previous")]
            for name, equation in self.equations.items()
        }
        stepping = reach([*experiment.acting, *schedule.followed], self._parents)
        self._stepping = [e for e in everything if e.variable.name in stepping and e.work[Rate.STEP]]
        # Reading bodies' state in one pass spares the cache, which is most of the cost of a step's equations.
        self._columns: list[int] = []
        self._spans: dict[str, slice] = {}
        for name, field in self.scene.state.items():
            if name in stepping and not field.of_joint:
                self._spans[name] = slice(len(self._columns), len(self._columns) + field.width)
                self._columns += range(field.column, field.column + field.width)
        self._block: Floats | None = None

    @property
    def time(self) -> float:
        return (self.frame + self.substep / self.scene.substeps) / self.scene.fps

    def evaluate_all(self) -> None:
        self._forget_state()
        for equation in self.equations.values():
            self._evaluate(equation, Rate.EPISODE)

    def evaluate_frame(self) -> None:
        """Evaluate what moves, and the descendants of targets whose interventions have begun, ended or moved."""
        self._forget_state()
        stale = reach(self.schedule.take_stale(), self.experiment.children) & self._changeable
        for name in sorted(stale | self._moving, key=self._place.__getitem__):
            self._evaluate(self.equations[name], Rate.EPISODE if name in stale else Rate.FRAME)

    def evaluate_step(self) -> None:
        self._forget_state()
        for equation in self._stepping:
            self._evaluate(equation, Rate.STEP)

    def reduce(self) -> None:
        """Let the outcomes take in this frame."""
        for equation, index, node in self._reductions:
            key = (equation.variable.name, index)
            value = equation.slots[node.args[0]]
            self._reduced[key] = equation.slots[index] = reduce_frame(node.op, self._reduced.get(key), value, self.time)

    def remembered(self) -> dict[str, Floats]:
        """The present values of what `previous` names."""
        return {name: self.values[name] if name in self.values else self.state(name) for name in self._remembered}

    def next_frame(self, previous: dict[str, Floats]) -> None:
        self._previous = previous
        self.frame, self.substep = self.frame + 1, 0

    def finish(self) -> None:
        """Evaluate the outcomes."""
        for name, equation in self.equations.items():
            if equation.rates[-1] == Rate.OUTCOME:
                equation.run(Rate.OUTCOME)
                self.values[name] = self.schedule.apply(name, equation.slots[-1])

    def off(self, name: str) -> Flags | None:
        """The rollouts in which a piece of state or a load does not exist now, if there are any."""
        if not self._off:
            return None
        found = [self._off[switch] for switch in self.scene.switches[name] if switch in self._off]
        return np.logical_or.reduce(found) if found else None

    def state(self, name: str) -> Floats:
        if name not in self._state:
            field = self.scene.state[name]
            if self.worlds.started and name in self._spans:
                if self._block is None:
                    self._block = self.worlds.read_columns(np.array(self._columns), of_joint=False)
                value = self._block[self._spans[name]]
            elif self.worlds.started:
                value = self.worlds.read(field)
            else:
                still = np.zeros((field.width, 1) if field.width else 1)
                value = self.values.get(f"{field.owner}.initial_{field.field}", still)
            off = self.off(name)
            self._state[name] = value if off is None else np.where(off, np.nan, value)
        return self._state[name]

    def function(self, node: Node) -> Callable[..., Floats]:
        """What computes a node from its arguments."""
        match node.op:
            case "variable":
                return partial(self.values.__getitem__, node.name)
            case "state":
                return partial(self.state, node.name)
            case "noise" | "frame_noise":
                return lambda: self.noise.read(node, self.frame)
            case "time":
                return lambda: np.full(1, self.time)
            case "previous":
                return partial(self._earlier, node.name)
            case "touching":
                return partial(
                    self.worlds.touching, pair_index(*map(self.scene.body_index.__getitem__, node.name.split()))
                )
            case "each_frame":
                return np.asarray
            case "window":
                return self._window
            case "call":
                return partial(self._call, node)
        return pure_function(node)

    def _forget_state(self) -> None:
        self._state.clear()
        self._block = None

    def _compile(self, variable: Variable) -> Equation:
        program = variable.equation
        own = rates(program, self.scene.rates.__getitem__)
        operations = {
            index: (index, self.function(node), node.args)
            for index, node in enumerate(program)
            if node.op not in ("constant", *REDUCTIONS)
        }
        chosen = {
            Rate.EPISODE: [index for index in operations if own[index] != Rate.OUTCOME],
            Rate.FRAME: [index for index in operations if own[index] in (Rate.FRAME, Rate.STEP)],
            Rate.STEP: needed(program, lambda index: own[index] == Rate.STEP),
            Rate.OUTCOME: [index for index in operations if own[index] == Rate.OUTCOME],
        }
        work = {rate: [operations[index] for index in indices] for rate, indices in chosen.items()}
        slots = [node.array if node.op == "constant" else np.empty(0) for node in program]
        return Equation(variable, own, slots, work)

    def _evaluate(self, equation: Equation, rate: Rate) -> None:
        equation.run(rate)
        if equation.rates[-1] == Rate.OUTCOME:
            return
        name = equation.variable.name
        value = self.schedule.apply(name, equation.slots[-1])
        if self._off and equation.variable.role == Role.LOAD:
            value = self._without_absent(name, value)
        if name in self._switches:
            self._off.pop(name, None)
            if not value.all():
                self._off[name] = np.broadcast_to(value == 0, len(self.worlds.owner))
        self.values[name] = value
        self.changed.add(name)

    def _without_absent(self, name: str, load: Floats) -> Floats:
        """A load is off with what it acts on, and when it is undefined because it reads an absent body."""
        if (off := self.off(name)) is not None:
            load = np.where(off, 0.0, load)
        undefined = np.atleast_2d(np.isnan(load)).any(axis=0)
        for source in reach([name], self._sources) & self.scene.state.keys() if undefined.any() else ():
            if (off := self.off(source)) is not None:
                load = np.where(off & undefined, 0.0, load)
        return load

    def _earlier(self, name: str, initial: Floats) -> Floats:
        return self._previous.get(name, initial)

    def _window(self, start: Floats, stop: Floats) -> Floats:
        step = self.frame * self.scene.substeps + self.substep
        ends = [np.clip(np.round(end / self.scene.world.step, 6) - step, 0, 1) for end in (start, stop)]
        return np.maximum(ends[1] - ends[0], 0)

    def _call(self, node: Node, *parents: Floats) -> Floats:
        if node.name not in self.scene.functions:
            raise InputError(
                f"scene {self.scene.name!r} calls the Python function {node.name}, which a dataset does not store; "
                "name the scene's file again to simulate it"
            )
        rows = len(self.worlds.owner)
        return call_batched(self.scene.functions[node.name], node, list(parents), rows, check=self.frame % 16 < 1)
