"""Arms and their interventions, with every name resolved against a scene."""

import ast
from collections.abc import Iterable
from dataclasses import dataclass, field

from butfor.errors import InputError
from butfor.model.arms.grammar import Clause, Term, arm_text, expand_sweeps, parse_arm
from butfor.model.arms.interventions import Intervention, Target, check_arm
from butfor.model.arms.syntax import Reader, dotted, function_name, parse, text_of
from butfor.model.expressions.flattening import flatten
from butfor.model.expressions.operators import shape_words
from butfor.model.expressions.programs import REDUCTIONS, Program, Rate, constant_value, rates
from butfor.model.expressions.tree import Expression, as_expression, component_names
from butfor.model.limits import LIMITS, require_within
from butfor.model.names import Names
from butfor.model.scene import Scene, Variable


@dataclass(frozen=True)
class Arm:
    """Interventions that are applied together.

    `family` is `text` with each sweep emptied. It keys the arm's random stream, so a sweep's arms share their draws.
    `doses` has this arm's value of each sweep, and `readings` are what its `factual` nodes name.
    """

    text: str
    family: str
    interventions: tuple[Intervention, ...]
    readings: tuple[Variable, ...] = ()
    doses: tuple[str, ...] = ()


def read_arms(texts: Iterable[str], scene: Scene) -> tuple[Arm, ...]:
    """The arms that these texts describe, in order. A sweep gives several."""
    arms: dict[str, Arm] = {}
    names = Names.of(scene)
    for text in texts:
        try:
            family, members = expand_sweeps(parse_arm(text))
            require_within(len(arms) + len(members), LIMITS.arms, "arms")
            for terms, doses in members:
                arm = _ArmReader(scene, names).arm(terms, family, doses)
                if arm.text in arms:
                    raise InputError(f"{arm.text} is given twice; for more rollouts of one arm, use --repeats")
                arms[arm.text] = arm
        except InputError as error:
            raise InputError(f"arm {text if len(text) < 200 else text[:200] + '...'!r}: {error}") from None
    return tuple(arms.values())


def read_expression(text: str, scene: Scene) -> Variable:
    """An expression in the scene's names, without distributions."""
    return _reading(parse(text), Names.of(scene))


def read_observation(text: str, scene: Scene) -> Variable:
    """An expression over the observational rollout that has one value in each episode, such as a filter."""
    reading = read_expression(text, scene)
    if rates(reading.equation, scene.rates.__getitem__)[-1] in (Rate.FRAME, Rate.STEP):
        raise InputError(f"{text!r} changes during an episode; reduce it with {', '.join(REDUCTIONS)}")
    return reading


def _reading(tree: ast.expr, names: Names) -> Variable:
    def refuse(_: Expression) -> str:
        raise InputError(f"{text_of(tree)} reads the observational rollout, so it cannot hold a distribution")

    return Variable(f"factual({text_of(tree)})", flatten(Reader(names).expression(tree), refuse))


@dataclass
class _ArmReader:
    scene: Scene
    names: Names
    readings: dict[str, Variable] = field(default_factory=dict)
    draws: dict[Expression, str] = field(default_factory=dict)

    def arm(self, terms: list[Term], family: str, doses: list[ast.expr]) -> Arm:
        interventions = [
            self._intervention(clause, f"{place}.{option}.{rank}", (place, option, len(term)))
            for place, term in enumerate(terms)
            for option, alternative in enumerate(term)
            for rank, clause in enumerate(alternative)
        ]
        check_arm(interventions, self.scene)
        texts = tuple(map(text_of, doses))
        return Arm(arm_text(terms), family, tuple(interventions), tuple(self.readings.values()), texts)

    def _intervention(self, clause: Clause, label: str, choice: tuple[int, int, int]) -> Intervention:
        target = value = chance = None
        if clause.target and clause.value:
            target = self._target(clause.target)
            value = self._store(Reader(self.names, self._factual).expression(clause.value), f"{label} value")
            self._check_value(clause, target, value)
        if isinstance(clause.start, ast.Call) and function_name(clause.start) == "each_frame":
            if len(clause.start.args) != 1 or clause.stop or clause.until_end:
                raise InputError("write @each_frame(P), where P is the chance of firing in a frame, with no stop")
            chance = self._store(self._time(clause.start.args[0]), f"{label} chance")
        begin = self._time(clause.start) if clause.start and not chance else as_expression(0)
        start = self._store(begin, f"{label} start")
        stop = self._store(self._time(clause.stop, begin), f"{label} stop") if clause.stop else None
        windowed = bool(stop) or clause.until_end
        return Intervention(str(clause), target, clause.operator, value, start, stop, windowed, chance, choice)

    def _target(self, tree: ast.expr) -> Target:
        if not isinstance(tree, ast.Name | ast.Attribute | ast.Subscript):
            raise InputError(f"{text_of(tree)!r} cannot be set; name a variable, a property or a body's state")
        whole, component = Reader(self.names).expression(tree), None
        if whole.op == "item":
            whole, component = whole.args[0], int(whole.value[0])
        if whole.op not in ("variable", "state"):
            raise InputError(f"{text_of(tree)!r} cannot be set; name a variable, a property or a body's state")
        if component is None:
            return Target(whole.name, whole.name, None, whole.width)
        return Target(component_names(whole.name, whole.width)[component], whole.name, component, 0)

    def _check_value(self, clause: Clause, target: Target, value: Program) -> None:
        width = value[-1].width
        # A number scales a whole vector, and zero is zero in any shape.
        scales = not width and (clause.operator in ("*=", "/=") or constant_value(value) == (0.0,))
        if width != target.width and not scales:
            hint = (
                "; write decimals with a point" if isinstance(clause.value, ast.Tuple) and width > target.width else ""
            )
            raise InputError(f"{target.text} is {shape_words(target.width)}, not {shape_words(width)}{hint}")
        own = (node for node in value if node.op != "factual")
        if any(node.op in REDUCTIONS or self.scene.rates.get(node.name) == Rate.OUTCOME for node in own):
            raise InputError("an outcome is unknown when the value is set; factual(...) reads the observational one")

    def _factual(self, tree: ast.expr) -> Expression | None:
        if not isinstance(tree, ast.Call) or function_name(tree) != "factual":
            return None
        if len(tree.args) != 1 or tree.keywords:
            raise InputError("factual takes one argument, as in factual(effort)")
        return self._observe(tree.args[0])

    def _observe(self, tree: ast.expr) -> Expression:
        reading = _reading(tree, self.names)
        rates(reading.equation, self.scene.rates.__getitem__)
        self.readings[reading.name] = reading
        return Expression("factual", width=reading.width, name=reading.name)

    def _time(self, tree: ast.expr, start: Expression | None = None) -> Expression:
        """Names in a time read the observational rollout. In a stop, `start` is the intervention's own start."""

        def special(node: ast.expr) -> Expression | None:
            name = dotted(node)
            if name == "start" and start is not None:
                return start
            reading = self._factual(node)
            if reading is None and (name or function_name(node) in (*REDUCTIONS, "touching")):
                meaning = Reader(self.names).expression(node)
                reading = meaning if meaning.op == "constant" else self._observe(node)
            if reading is not None and reading.op == "factual":
                read_observation(reading.name.removeprefix("factual"), self.scene)
            return reading

        time = Reader(self.names, special).expression(tree)
        if time.width:
            raise InputError(f"the time {text_of(tree)} is not one number; write decimals with a point")
        return time

    def _store(self, expression: Expression, label: str) -> Program:
        known = len(self.draws)
        return flatten(expression, lambda draw: self.draws.setdefault(draw, f"{label} {len(self.draws) - known}"))
