"""Arms and their interventions, with every name resolved against a scene."""

import ast
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from butfor.errors import InputError
from butfor.model.arms.grammar import Clause, SweptArm, arm_text, expand_sweeps, parse_arm
from butfor.model.arms.interventions import Alternative, Intervention, Target
from butfor.model.arms.meanings import ExpressionReader
from butfor.model.arms.rules import check_arm
from butfor.model.arms.syntax import dotted_name, function_name, parse, text_of
from butfor.model.expressions.flattening import flatten
from butfor.model.expressions.operators import shape_words
from butfor.model.expressions.programs import REDUCTIONS, Program, Rate, constant_value
from butfor.model.expressions.tree import Expression, as_expression, component_names
from butfor.model.limits import FORMAT_LIMITS, LIMITS, require_within
from butfor.model.names import Names
from butfor.model.scene import Scene, Variable

_CHARACTERS_SHOWN = 200


@dataclass(frozen=True)
class Arm:
    """Interventions that are applied together.

    Attributes:
        text: Its one spelling.
        family: `text` with each sweep emptied. It keys the arm's random stream, so a sweep's arms share their draws.
        readings: The expressions over the observational rollout that its `factual` nodes name.
        doses: Its value of each sweep.
    """

    text: str
    family: str
    interventions: tuple[Intervention, ...]
    readings: tuple[Variable, ...] = ()
    doses: tuple[str, ...] = ()


def read_arms(texts: Iterable[str], scene: Scene) -> tuple[Arm, ...]:
    """Return the arms that these texts describe, in order, and refuse any that may not run. A sweep gives several."""
    return _read_arms(texts, scene, to_run=True)


def read_stored_arms(texts: Iterable[str], scene: Scene) -> tuple[Arm, ...]:
    """Return a dataset's arms, whether or not today's rules would let them run; see `rules.require_may_run`."""
    return _read_arms(texts, scene, to_run=False)


def read_expression(text: str, scene: Scene) -> Variable:
    """Return an expression in the scene's names, which may hold no distribution."""
    return _reading(parse(text), Names.of(scene))


def read_observation(text: str, scene: Scene) -> Variable:
    """Return an expression over the observational rollout that has one value in each episode, such as a filter."""
    reading = read_expression(text, scene)
    if scene.rate_of(reading.equation) in (Rate.FRAME, Rate.STEP):
        raise InputError(f"{text!r} changes during an episode; reduce it with {', '.join(REDUCTIONS)}")
    return reading


@contextmanager
def blaming_arm(text: str) -> Iterator[None]:
    """Put an arm's text at the head of any `InputError` that is raised inside."""
    try:
        yield
    except InputError as error:
        shown = text if len(text) < _CHARACTERS_SHOWN else f"{text[:_CHARACTERS_SHOWN]}..."
        raise InputError(f"arm {shown!r}: {error}") from None


def _read_arms(texts: Iterable[str], scene: Scene, *, to_run: bool) -> tuple[Arm, ...]:
    limits = LIMITS if to_run else FORMAT_LIMITS
    names = Names.of(scene)
    arms: dict[str, Arm] = {}
    for text in texts:
        with blaming_arm(text):
            require_within(len(text), limits.arm_characters, "characters")
            members = expand_sweeps(parse_arm(text), limits)
            require_within(len(arms) + len(members), limits.arms, "arms")
            for member in members:
                arm = _ArmReader(scene, names).read(member)
                if to_run:
                    check_arm(arm.interventions, scene)
                if arm.text in arms:
                    raise InputError(f"{arm.text} is given twice; for more rollouts of one arm, use --repeats")
                arms[arm.text] = arm
    return tuple(arms.values())


def _reading(tree: ast.expr, names: Names) -> Variable:
    """Return an expression over the observational rollout, as a variable called `factual(...)`."""

    def refuse_noise(_: Expression) -> str:
        raise InputError(f"{text_of(tree)} reads the observational rollout, so it cannot hold a distribution")

    expression = ExpressionReader(names).expression(tree)
    return Variable(f"factual({text_of(tree)})", flatten(expression, refuse_noise))


@dataclass
class _ArmReader:
    """Resolves one arm, and collects its readings and its draws' names on the way."""

    scene: Scene
    names: Names
    readings: dict[str, Variable] = field(default_factory=dict)
    draw_names: dict[Expression, str] = field(default_factory=dict)

    def read(self, written: SweptArm) -> Arm:
        interventions = []
        for term_index, term in enumerate(written.terms):
            for option, clauses in enumerate(term):
                choice = Alternative(term_index, option, len(term))
                for clause_index, clause in enumerate(clauses):
                    interventions.append(self._intervention(clause, choice, f"{term_index}.{option}.{clause_index}"))
        return Arm(
            text=arm_text(written.terms),
            family=written.family,
            interventions=tuple(interventions),
            readings=tuple(self.readings.values()),
            doses=tuple(map(text_of, written.doses)),
        )

    def _intervention(self, clause: Clause, choice: Alternative, label: str) -> Intervention:
        """Resolve one clause. `label` begins its draws' names, which key their noise, so its form never changes."""
        target = None
        value = None
        if clause.target and clause.value:
            target = self._target(clause.target)
            expression = ExpressionReader(self.names, self._factual).expression(clause.value)
            value = self._store(expression, f"{label} value")
            self._check_value(clause, target, value)

        chance = None
        start_time = as_expression(0)
        if isinstance(clause.start, ast.Call) and function_name(clause.start) == "each_frame":
            if len(clause.start.args) != 1 or clause.stop or clause.until_end:
                raise InputError("write @each_frame(P), where P is the chance of firing in a frame, with no stop")
            chance = self._store(self._time(clause.start.args[0]), f"{label} chance")
        elif clause.start:
            start_time = self._time(clause.start)
        start = self._store(start_time, f"{label} start")
        stop = self._store(self._time(clause.stop, start_time), f"{label} stop") if clause.stop else None

        windowed = stop is not None or clause.until_end
        return Intervention(str(clause), target, clause.operator, value, start, stop, windowed, chance, choice)

    def _target(self, tree: ast.expr) -> Target:
        if isinstance(tree, ast.Name | ast.Attribute | ast.Subscript):
            named = ExpressionReader(self.names).expression(tree)
            whole = named.args[0] if named.op == "item" else named
            if whole.op in ("variable", "state"):
                if whole is named:
                    return Target(whole.name, whole.name, component=None, width=whole.width)
                component = int(named.value[0])
                return Target(component_names(whole.name, whole.width)[component], whole.name, component, width=0)
        raise InputError(f"{text_of(tree)!r} cannot be set; name a variable, a property or a body's state")

    def _check_value(self, clause: Clause, target: Target, value: Program) -> None:
        width = value[-1].width
        # A number scales a whole vector, and zero is zero in any shape.
        broadcasts = width == 0 and (clause.operator in ("*=", "/=") or constant_value(value) == (0.0,))
        if width != target.width and not broadcasts:
            has_decimal_comma = isinstance(clause.value, ast.Tuple) and width > target.width
            hint = "; write decimals with a point" if has_decimal_comma else ""
            raise InputError(f"{target.text} is {shape_words(target.width)}, not {shape_words(width)}{hint}")
        if any(node.is_reduction or self.scene.rates.get(node.name) == Rate.OUTCOME for node in value):
            raise InputError("an outcome is unknown when the value is set; factual(...) reads the observational one")

    def _factual(self, tree: ast.expr) -> Expression | None:
        """Return the meaning of a call of `factual`, and None for any other tree."""
        if not isinstance(tree, ast.Call) or function_name(tree) != "factual":
            return None
        if len(tree.args) != 1 or tree.keywords:
            raise InputError("factual takes one argument, as in factual(effort)")
        return self._observe(tree.args[0])

    def _observe(self, tree: ast.expr) -> Expression:
        """Add a reading of the observational rollout, and return a reference to it."""
        reading = _reading(tree, self.names)
        self.scene.rate_of(reading.equation)  # This refuses an outcome that is mixed with what moves.
        self.readings[reading.name] = reading
        return Expression("factual", width=reading.width, name=reading.name)

    def _time(self, tree: ast.expr, start: Expression | None = None) -> Expression:
        """Return a time or a chance. In a stop, the name `start` is the intervention's own `start`."""
        time = ExpressionReader(self.names, lambda part: self._part_of_time(part, start)).expression(tree)
        if time.width:
            raise InputError(f"the time {text_of(tree)} is not one number; write decimals with a point")
        return time

    def _part_of_time(self, tree: ast.expr, start: Expression | None) -> Expression | None:
        """Return a name or an event in a time as a reading of the observational rollout, and None for all else."""
        name = dotted_name(tree)
        if name == "start" and start is not None:
            return start
        reading = self._factual(tree)
        if reading is None:
            if name is None and function_name(tree) not in (*REDUCTIONS, "touching"):
                return None
            meaning = ExpressionReader(self.names).expression(tree)
            if meaning.op == "constant":
                return meaning
            reading = self._observe(tree)
        # This refuses a reading that changes during an episode.
        read_observation(reading.name.removeprefix("factual"), self.scene)
        return reading

    def _store(self, expression: Expression, label: str) -> Program:
        """Flatten an expression, and number its new draws under `label`. A stop shares the draws of its start."""
        named_before = len(self.draw_names)

        def name_noise(draw: Expression) -> str:
            return self.draw_names.setdefault(draw, f"{label} {len(self.draw_names) - named_before}")

        return flatten(expression, name_noise)
