"""A scene while its author is writing it: the `s` that a scene function assigns to."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, Protocol, runtime_checkable

from butfor.errors import InputError
from butfor.model.checks import check_name
from butfor.model.expressions.flattening import flatten, walk
from butfor.model.expressions.operators import shape_words
from butfor.model.expressions.programs import Node, Program, Rate, rates
from butfor.model.expressions.tree import MARKS, Expression, as_expression
from butfor.model.limits import LIMITS, require_within
from butfor.model.names import Names
from butfor.model.properties import PROPERTIES, Property, Role
from butfor.model.scene import Load, StateField, Variable
from butfor.model.visibility import hidden_names
from butfor.model.world import Joint, Solid

# The text of an arm gives these names meanings of its own.
_RESERVED = ("time", "np", "start", "pi", "inf")
_RESERVED_IN_ANY_CASE = ("none", "true", "false")


@runtime_checkable
class Declaration(Protocol):
    """Something with several variables, such as a body."""

    def declare(self, draft: Draft, name: str) -> None:
        """Add it to a scene under this name. Assigning it to `s.name` calls this."""


class Draft:
    """Collects equations in the order written, and checks each as it comes, so that mistakes show where they are.

    Attributes:
        assigned: The names that the author has assigned to.
        gives_away: For some variables, the others whose values they reveal; see `visibility.hidden_names`.
    """

    def __init__(self, name: str, fps: float) -> None:
        self.fps = fps
        self.variables: dict[str, Variable] = {}
        self.state: dict[str, StateField] = {}
        self.bodies: dict[str, Solid] = {}
        self.joints: list[Joint] = []
        self.loads: list[Load] = []
        self.cameras: list[str] = []
        self.functions: dict[str, Callable[..., Any]] = {}
        self.names = Names(name, self.variables, self.state, self.bodies)
        self.assigned: set[str] = set()
        self.gives_away: dict[str, list[str]] = {}
        self._rates: dict[str, Rate] = {}
        self._marks: dict[str, str] = {}
        self._depends_on_motion: set[str] = set()
        self._draw_owners: dict[Expression, str] = {}

    def assign(self, name: str, value: object) -> None:
        """Do what `s.name = value` does."""
        check_name(name)
        if name in _RESERVED or name.lower() in _RESERVED_IN_ANY_CASE or "." in name or name.startswith("_"):
            raise InputError(f"{name!r} cannot be assigned, because the language uses that name or form; pick another")
        is_of_world = f"world.{name}" in PROPERTIES
        if name in self.assigned:
            advice = "set it before any equation reads it" if is_of_world else "each name has one equation"
            raise InputError(f"{name!r} is assigned twice; {advice}")
        self.assigned.add(name)
        if isinstance(value, type) and isinstance(value, Declaration):
            raise InputError(f"{name}: {value.__name__} needs its arguments, as in {value.__name__}(...)")
        if is_of_world:
            self.define(name, value, f"world.{name}")
        elif isinstance(value, Declaration):
            value.declare(self, name)
        else:
            self.define(name, value)

    def read(self, name: str) -> Any:
        """Return what `s.name` is: an expression, or a handle. Reading a property of the world settles its default."""
        of_world = PROPERTIES.get(f"world.{name}")
        if of_world and name not in self.assigned:
            self.assign(name, of_world.default)
        return self.names.resolve(name)

    def define(self, name: str, value: object, kind: str = "") -> Expression:
        """Add one equation, as the property `kind` if that is given, and return a reference to it."""
        require_within(len(self.variables) + 1, LIMITS.variables, "variables")
        if name.startswith("light.") and not kind.startswith("light."):
            raise InputError("s.light is the scene's Light(...); pick another name, such as lamp")
        try:
            expression = as_expression(value)
        except InputError as error:
            raise InputError(f"{name}: {error}") from None
        if expression.op in MARKS:
            self._marks[name] = expression.op
            (expression,) = expression.args

        self._collect_functions(expression)
        program = self._flatten(name, expression)
        width = program[-1].width
        rate = rates(program, self._rates.__getitem__)[-1]
        if any(node.reads_motion or (node.reads_variable and node.name in self._depends_on_motion) for node in program):
            self._depends_on_motion.add(name)
        if kind:
            self._check_property(name, PROPERTIES[kind], program, rate)
            # Only loads reach an engine within a frame.
            if rate == Rate.STEP and PROPERTIES[kind].role != Role.LOAD:
                program = (*program, Node("each_frame", args=(len(program) - 1,), width=width))
                rate = Rate.FRAME

        self.variables[name] = Variable(name, program, kind)
        self._rates[name] = rate
        return Expression("variable", width=width, name=name)

    def define_properties(self, name: str, owner: str, values: Mapping[str, object]) -> dict[str, Expression]:
        """Add the properties of the thing `name`, which is an `owner` such as "body", and return references to them."""
        return {key: self.define(f"{name}.{key}", value, f"{owner}.{key}") for key, value in values.items()}

    def equations(self) -> tuple[Variable, ...]:
        """Return the finished variables. Visibility is settled last, because `previous` can name a later one."""
        hidden = hidden_names(self.variables, self._marks, self.gives_away)
        return tuple(
            replace(variable, hidden=name in hidden, observed=self._marks.get(name) == "observed")
            for name, variable in self.variables.items()
        )

    def index_of(self, body: Solid) -> int:
        return list(self.bodies).index(body.name)

    def _collect_functions(self, expression: Expression) -> None:
        for part in walk(expression):
            if part.function and self.functions.setdefault(part.name, part.function) != part.function:
                raise InputError(f"two different functions are called {part.name!r}; define each with its own name")

    def _flatten(self, name: str, expression: Expression) -> Program:
        """Return the program of the variable `name`, whose draws are called `name`, `name#2` and so on."""
        draws: list[Expression] = []

        def name_noise(draw: Expression) -> str:
            owner = self._draw_owners.setdefault(draw, name)
            if owner != name:
                raise InputError(
                    f"one distribution is used by both {owner} and {name}, which would link them invisibly; "
                    "name it first (s.shared = ...), or write it twice for independent draws"
                )
            draws.append(draw)
            return name if len(draws) == 1 else f"{name}#{len(draws)}"

        return flatten(expression, name_noise)

    def _check_property(self, name: str, spec: Property, program: Program, rate: Rate) -> None:
        width = program[-1].width
        if spec.width is not None and spec.width != width:
            raise InputError(f"{name} must be {shape_words(spec.width)}, not {shape_words(width)}")
        if rate == Rate.OUTCOME:
            raise InputError(f"{name} cannot depend on an outcome, which is known only when the rollout ends")
        if spec.role == Role.INITIAL and name in self._depends_on_motion:
            raise InputError(f"{name} is needed before anything moves; read initial_position and the like, not state")
        spec.require_all(name, program)


def keyword_of(property_name: str) -> str:
    """Return the keyword with which authors give a property: `position` for `initial_position`, and so on."""
    return property_name.removeprefix("initial_")


def given_values(declaration: Declaration, properties: Mapping[str, Property]) -> dict[str, object]:
    """Return a declaration's value for each of these properties. One that has no keyword takes its default."""
    return {name: getattr(declaration, keyword_of(name), row.default) for name, row in properties.items()}


class SceneNamespace:
    """The first argument of a scene function. Assigning a name writes its equation, and reading it refers to it."""

    _draft: Draft

    def __init__(self, draft: Draft) -> None:
        object.__setattr__(self, "_draft", draft)

    def __setattr__(self, name: str, value: object) -> None:
        self._draft.assign(name, value)

    def __getattr__(self, name: str) -> Any:
        return self._draft.read(name)

    __setitem__ = __setattr__
    __getitem__ = __getattr__
