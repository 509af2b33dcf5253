"""Evaluates a scene's equations for N rollouts at once, each operation no more often than its result can change."""

from collections.abc import Callable, Iterable
from functools import partial

import numpy as np

from butfor.arrays import Flags, Floats
from butfor.errors import InputError
from butfor.model.experiment import Experiment
from butfor.model.expressions.programs import Node, Rate
from butfor.model.graph.causal_graph import reach
from butfor.model.properties import Role
from butfor.model.scene import Variable
from butfor.model.world import pair_index
from butfor.sim.equations.calls import call_batched
from butfor.sim.equations.reductions import Reduction
from butfor.sim.equations.state_reader import StateReader
from butfor.sim.equations.work_lists import CompiledEquation, compile_equation
from butfor.sim.interventions.schedule import Schedule
from butfor.sim.interventions.timing import pure_function
from butfor.sim.noise import Noise
from butfor.sim.worlds import Worlds

_FRAMES_BETWEEN_CALL_CHECKS = 16
"""How often an author's function is checked for treating each row alone, which costs a second call."""

_STEP_DECIMALS = 6
"""A time is rounded to this many decimals of a step, so that one which is meant to fall on a step does."""


class Equations:
    """The values of a scene's variables, and of further `expressions`, in N rollouts under their interventions.

    A value is a batch: [N] for a number and [width, N] for a vector, with 1 for N if all rollouts share it.
    """

    def __init__(
        self,
        experiment: Experiment,
        expressions: Iterable[Variable],
        noise: Noise,
        schedule: Schedule,
        worlds: Worlds,
    ) -> None:
        self.scene = experiment.scene
        self.worlds = worlds
        self.frame = 0
        self.substep = 0
        self.values: dict[str, Floats] = {}
        self.changed: set[str] = set()
        """The variables that have been evaluated since the caller last cleared this."""
        self._noise = noise
        self._schedule = schedule
        self._children = experiment.children
        self._state: dict[str, Floats] = {}
        """The state that has been read since it last may have changed."""
        self._previous: dict[str, Floats] = {}
        self._switches = {name for names in self.scene.switches.values() for name in names}
        self._off: dict[str, Flags] = {}
        """For each switch, such as `ball.present`, that is off anywhere, the rollouts [N] in which it is."""

        variables = (*self.scene.equations, *expressions)
        self.compiled = {each.name: compile_equation(each, self.scene, self.function) for each in variables}
        self._order = {name: place for place, name in enumerate(self.compiled)}
        self._changeable = {each.name for each in variables if each.role != Role.INITIAL}
        self._each_frame = self._due_each_frame(experiment)

        parents = _names_read(variables, lambda node: node.reads_present_value)
        needed_each_step = reach([*experiment.acting, *schedule.followed], parents)
        self._each_step = [
            equation
            for name, equation in self.compiled.items()
            if name in needed_each_step and equation.work[Rate.STEP]
        ]
        self._state_reader = StateReader(self.scene, worlds, needed_each_step)

        self._parents_now_or_before = _names_read(variables, lambda node: node.reads_value)
        self._remembered = {node.name for each in variables for node in each.equation if node.op == "previous"}
        self._reductions = [
            Reduction(equation, slot)
            for equation in self.compiled.values()
            for slot, node in enumerate(equation.variable.equation)
            if node.is_reduction
        ]

    @property
    def time(self) -> float:
        """The seconds since the rollouts began."""
        return (self.frame + self.substep / self.scene.substeps) / self.scene.fps

    def evaluate_all(self) -> None:
        """Evaluate everything but the outcomes, from scratch."""
        self._forget_state()
        for equation in self.compiled.values():
            self._evaluate(equation, Rate.EPISODE)

    def evaluate_frame(self) -> None:
        """Evaluate what moves, and the descendants of targets whose interventions have begun, ended or moved."""
        self._forget_state()
        stale = reach(self._schedule.take_stale(), self._children) & self._changeable
        for name in sorted(stale | self._each_frame, key=self._order.__getitem__):
            self._evaluate(self.compiled[name], Rate.EPISODE if name in stale else Rate.FRAME)

    def evaluate_step(self) -> None:
        """Evaluate what moves within a frame, as far as a load or an intervention depends on it."""
        self._forget_state()
        for equation in self._each_step:
            self._evaluate(equation, Rate.STEP)

    def update_outcomes(self) -> None:
        """Let the reductions take in this frame."""
        for reduction in self._reductions:
            reduction.take_frame(self.time)

    def finish_outcomes(self) -> None:
        """Put the outcomes among the `values`, after the last frame."""
        for name, equation in self.compiled.items():
            if equation.rate == Rate.OUTCOME:
                self.values[name] = self._schedule.apply(name, equation.run(Rate.OUTCOME))

    def remembered(self) -> dict[str, Floats]:
        """Return the present value of everything that `previous` names."""
        return {name: self.read(name) for name in self._remembered}

    def next_frame(self, previous: dict[str, Floats]) -> None:
        """Move the clock to the next frame, in which `previous` gives these values."""
        self._previous = previous
        self.frame += 1
        self.substep = 0

    def read(self, name: str) -> Floats:
        """Return the present value of a variable or of a piece of state. State that does not exist is NaN."""
        return self.values[name] if name in self.values else self._read_state(name)

    def off(self, name: str) -> Flags | None:
        """Return the rollouts [N] in which a piece of state or a load does not exist now, or None if it does in all."""
        if not self._off:
            return None
        found = [self._off[switch] for switch in self.scene.switches[name] if switch in self._off]
        return np.logical_or.reduce(found) if found else None

    def nan_where_off(self, name: str, value: Floats) -> Floats:
        """Return a piece of state's `value` with NaN in the rollouts in which it does not exist now."""
        off = self.off(name)
        return value if off is None else np.where(off, np.nan, value)

    def function(self, node: Node) -> Callable[..., Floats]:
        """Return the function that computes a node's present value from its arguments'."""
        if node.draws:
            return lambda: self._noise.read(node, self.frame)
        match node.op:
            case "variable":
                return partial(self.values.__getitem__, node.name)
            case "state":
                return partial(self._read_state, node.name)
            case "time":
                return lambda: np.full(1, self.time)
            case "previous":
                return partial(self._read_previous, node.name)
            case "touching":
                first, second = (self.scene.body_index[name] for name in node.touching_bodies)
                return partial(self.worlds.touching, pair_index(first, second))
            case "each_frame":
                # Its value is its argument's. It differs only in not being evaluated between frames.
                return np.asarray
            case "window":
                return self._share_of_step_between
            case "call":
                return partial(self._call, node)
        return pure_function(node)

    def _due_each_frame(self, experiment: Experiment) -> set[str]:
        moving = {name for name in self._changeable if self.compiled[name].work[Rate.FRAME]}
        # A constant load has no work for a frame, but goes on and off with what it acts on.
        switched = {name for name in experiment.series if self.scene.rates[name] == Rate.FRAME}
        return moving | switched

    def _evaluate(self, equation: CompiledEquation, rate: Rate) -> None:
        value = equation.run(rate)
        if equation.rate == Rate.OUTCOME:
            return
        name = equation.name
        value = self._schedule.apply(name, value)
        if self._off and equation.variable.role == Role.LOAD:
            value = self._zero_where_off(name, value)
        if name in self._switches:
            self._set_switch(name, value)
        self.values[name] = value
        self.changed.add(name)

    def _set_switch(self, name: str, value: Floats) -> None:
        if value.all():
            self._off.pop(name, None)
        else:
            self._off[name] = np.broadcast_to(value == 0, self.worlds.count)

    def _zero_where_off(self, name: str, load: Floats) -> Floats:
        """Return a load with zeros where what it acts on is off, and where it is NaN for reading an absent body."""
        off = self.off(name)
        if off is not None:
            load = np.where(off, 0.0, load)
        undefined = np.atleast_2d(np.isnan(load)).any(axis=0)
        if not undefined.any():
            return load
        for state in reach([name], self._parents_now_or_before) & self.scene.state.keys():
            absent = self.off(state)
            if absent is not None:
                load = np.where(absent & undefined, 0.0, load)
        return load

    def _read_state(self, name: str) -> Floats:
        if name not in self._state:
            value = self._state_reader.read(name) if self.worlds.started else self._initial_state(name)
            self._state[name] = self.nan_where_off(name, value)
        return self._state[name]

    def _initial_state(self, name: str) -> Floats:
        """Return what stands for a piece of state until the worlds are built. A fixed body's velocity is zero."""
        field = self.scene.state[name]
        zero = np.zeros((field.width, 1) if field.width else 1)
        return self.values.get(f"{field.owner}.initial_{field.field}", zero)

    def _read_previous(self, name: str, at_first_frame: Floats) -> Floats:
        return self._previous.get(name, at_first_frame)

    def _forget_state(self) -> None:
        self._state.clear()
        self._state_reader.forget()

    def _share_of_step_between(self, start: Floats, stop: Floats) -> Floats:
        """Return the share of the coming physics step that lies between two times."""
        return np.maximum(self._share_of_step_before(stop) - self._share_of_step_before(start), 0)

    def _share_of_step_before(self, time: Floats) -> Floats:
        steps_taken = self.frame * self.scene.substeps + self.substep
        return np.clip(np.round(time / self.scene.world.step, _STEP_DECIMALS) - steps_taken, 0, 1)

    def _call(self, node: Node, *parents: Floats) -> Floats:
        if node.name not in self.scene.functions:
            raise InputError(
                f"scene {self.scene.name!r} calls the Python function {node.name}, which a dataset does not store; "
                "name the scene's file again to simulate it"
            )
        check = self.frame % _FRAMES_BETWEEN_CALL_CHECKS == 0
        return call_batched(self.scene.functions[node.name], node, parents, self.worlds.count, check=check)


def _names_read(variables: Iterable[Variable], reads: Callable[[Node], bool]) -> dict[str, list[str]]:
    """Return, for each variable, the names in those nodes of its equation that `reads` accepts."""
    return {variable.name: [node.name for node in variable.equation if reads(node)] for variable in variables}
