"""A few frames of some equations, evaluated on terms. State, contacts and the time are known to a learner."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial

from butfor.model.arms.interventions import Intervention
from butfor.model.disclosure.operations import Operations, Terms, as_value, each
from butfor.model.disclosure.start import initial_variables, starting_state
from butfor.model.disclosure.terms import Term, Unknown, constant, generic, opaque
from butfor.model.expressions.programs import Node, Program, Rate
from butfor.model.scene import Scene, Variable

_SOFT_OPERATIONS = {"*=": "multiply", "/=": "divide", "+=": "add", "-=": "subtract"}

_FRAMES_BEFORE_END = {"highest": 1, "lowest": 2}
"""An extreme is the value at some frame, and any will do that is neither frame 0 nor another outcome's."""


class Unrolled:
    """One rollout.

    Args:
        scene: The scene.
        variables: Those to evaluate, in order, with all that they read.
        frames: How many frames to evaluate.
        operations: What computes, and collects the discrete unknowns.
        interventions: Those that act.
        factual: The same rollout without them, which their values read.
        changed: The variables that they can reach.
    """

    def __init__(
        self,
        scene: Scene,
        variables: Sequence[Variable],
        frames: int,
        operations: Operations,
        interventions: Sequence[Intervention] = (),
        factual: "Unrolled | None" = None,
        changed: Collection[str] = (),
    ) -> None:
        self.operations = operations
        self.factual = factual
        self._scene = scene
        self._frames = frames
        self._interventions = sorted(interventions, key=lambda intervention: not intervention.hard)
        self._history: dict[str, list[Terms]] = {variable.name: [] for variable in variables}
        self._extremes: dict[tuple[str, Node], Terms] = {}
        self._outcomes = {variable.name for variable in variables if scene.rate_of(variable.equation) == Rate.OUTCOME}
        self._changed = changed
        for frame in range(frames):
            for variable in variables:
                self._history[variable.name].append(self._value(variable, frame))

    def history(self, name: str) -> list[Terms]:
        """Return each distinct value of a variable's equation, frame by frame."""
        return list({id(value): value for value in self._history[name]}.values())

    def values(self, name: str) -> list[Terms]:
        """Return those that a learner would see. Of an outcome, that is only the last."""
        return self._history[name][-1:] if name in self._outcomes else self.history(name)

    def _value(self, variable: Variable, frame: int) -> Terms:
        name = variable.name
        history = self._history[name]
        if self.factual and name not in self._changed:
            return self.factual._history[name][frame]
        if history and self._is_as_before(variable, frame):
            return history[-1]
        self.operations.owner = name
        value = self._evaluate(variable.equation, partial(self._node, frame=frame))
        for intervention in self._acting_on(name):
            if frame >= self._first_frame(intervention):
                value = self._intervened(value, intervention, frame)

        if not self.operations.discrete:
            return value
        if not variable.hidden:
            return each(self._without_lost_detail, value)
        starts_series = frame == 0 and self._scene.rates.get(name) != Rate.EPISODE
        is_switched_off = (self.factual is not None or starts_series) and all(term.constant == 0 for term in value.flat)
        if is_switched_off or any(term.gradient for term in value.flat):
            return value
        # A hidden constant is an unknown too. A zero that an arm sets, or that a series starts at, masks nothing.
        unknowns = [Unknown(name, generic(place, term.value)) for place, term in enumerate(value.flat)]
        terms = [Term(term.value, {unknown: 1}) for term, unknown in zip(value.flat, unknowns, strict=True)]
        return as_value(terms, variable.width)

    def _is_as_before(self, variable: Variable, frame: int) -> bool:
        if self._scene.rates.get(variable.name) != Rate.EPISODE or any(self._acting_on(variable.name)):
            return False
        parents = (self._history[node.name] for node in variable.equation if node.reads_variable)
        return all(history[frame] is history[frame - 1] for history in parents)

    def _without_lost_detail(self, term: Term) -> Term:
        """Return a discrete result of comparisons as an unknown of its own, since it is only evidence of its causes."""
        return self.operations.stand_in(term.value, [term]) if term.coarse and not term.continuous else term

    def _acting_on(self, name: str) -> Iterator[Intervention]:
        return (each for each in self._interventions if each.target and each.target.name == name)

    def _first_frame(self, intervention: Intervention) -> int:
        return self._frames // 2 if shows_before_and_after(intervention, self._scene) else 0

    def _intervened(self, old: Terms, intervention: Intervention, frame: int) -> Terms:
        assert intervention.target
        assert intervention.value
        factual = self.factual
        assert factual
        begun = frame if intervention.chance else self._first_frame(intervention)

        def read(node: Node, *arguments: Terms) -> Terms:
            if node.draws:
                return self._draw(node, intervention.text, begun)
            if node.is_factual:
                return factual._history[node.name][-1 if node.name in factual._outcomes else frame]
            return factual._node(node, *arguments, frame=begun)

        value = self._evaluate(intervention.value, read)
        component = intervention.target.component
        part = slice(None) if component is None else component
        new = old.copy()
        if intervention.hard:
            new[part] = value
        else:
            new[part] = self.operations.apply(_SOFT_OPERATIONS[intervention.operator], old[part], value)
        return new

    def _evaluate(self, program: Program, read: Callable[..., Terms]) -> Terms:
        """Return a program's value. `read` takes each node that is not pure, and its arguments."""
        values: list[Terms] = []
        for node in program:
            arguments = [values[index] for index in node.args]
            values.append(self.operations.apply(node.op, *arguments) if node.is_pure else read(node, *arguments))
        return values[-1]

    def _node(self, node: Node, *arguments: Terms, frame: int) -> Terms:
        components = range(node.width or 1)
        match node.op:
            case "constant":
                return as_value([constant(number) for number in node.value], node.width)
            case "noise" | "frame_noise":
                return self._draw(node, "scene", frame if node.draws_each_frame else 0)
            case "variable":
                return self._history[node.name][frame]
            case "previous" if frame and node.name in self._history:
                return self._history[node.name][frame - 1]
            case "previous" if frame:
                return self._node(Node("state", width=node.width, name=node.name), frame=frame - 1)
            case "time" if not frame:
                return as_value([constant(0)], 0)
            case "state" | "time":
                known = [Term(generic(node.name, frame, place), continuous=True) for place in components]
                return as_value(known if frame else self._at_start(node.name, known), node.width)
            case "touching":
                gap = self._node(replace(node, op="state"), frame=frame)
                return self.operations.apply("less", gap, as_value([constant(0)], 0))
            case "window":
                return as_value([constant(1)], 0)  # A force shows most while it is on.
            case "item":
                return as_value([arguments[0][node.component, 0]], 0)
            case "call":
                parents = [term for argument in arguments for term in argument.flat]
                return as_value([opaque(f"{node.name} {place}", *parents) for place in components], node.width)
            case "ever" | "first_time":
                return each(partial(self.operations.step, node.op), *arguments)
            case "highest" | "lowest":
                key = (self.operations.owner, node)
                if key not in self._extremes or frame <= 1 or frame < self._frames - _FRAMES_BEFORE_END[node.op]:
                    self._extremes[key] = arguments[0]
                return self._extremes[key]
        # `each_frame`, `final`, and `previous` at frame 0.
        return arguments[0]

    def _at_start(self, name: str, arbitrary: list[Term]) -> list[Term]:
        """Return a piece of state at frame 0, or the `arbitrary` terms where the equations do not give it."""
        sources = initial_variables(self._scene, name)
        if name not in self._scene.state or not all(self._history.get(source) for source in sources):
            return arbitrary
        return starting_state(self._scene, name, arbitrary, {source: self._history[source][0] for source in sources})

    def _draw(self, node: Node, stream: str, frame: int) -> Terms:
        identities = [generic(stream, node.name, frame, place) for place in range(node.width or 1)]
        owner = self.operations.owner
        terms = [Term(identity, {Unknown(owner, identity): 1}, continuous=True) for identity in identities]
        return as_value(terms, node.width)


def shows_before_and_after(intervention: Intervention, scene: Scene) -> bool:
    """Return whether a learner is taken to compare a rollout's frames with and without an intervention.

    It is not where the target is hidden. Such an arm is there to show what the hidden value does, as a twin is.
    """
    target = scene.variables.get(intervention.target.name) if intervention.target else None
    return intervention.timed and not (target and target.hidden)
