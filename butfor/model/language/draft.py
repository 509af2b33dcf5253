"""A scene while its author is writing it: the `s` that a scene function assigns to."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any, Protocol, runtime_checkable

from butfor.errors import InputError
from butfor.model.checks import check_name
from butfor.model.expressions.flattening import flatten, walk
from butfor.model.expressions.operators import shape_words
from butfor.model.expressions.programs import Node, Program, Rate, rates
from butfor.model.expressions.tree import MARKS, Expression, Value, as_expression
from butfor.model.limits import LIMITS, require_within
from butfor.model.names import Names
from butfor.model.properties import PROPERTIES, Role
from butfor.model.scene import Load, StateField, Variable
from butfor.model.visibility import hidden_names
from butfor.model.world import Joint, Solid

DEFAULT_GRAVITY = (0.0, 0.0, -9.81)
RESERVED = ("time", "np", "start", "pi", "inf")


@runtime_checkable
class Declaration(Protocol):
    """Something with several variables, such as a body."""

    def declare(self, draft: Draft, name: str) -> None: ...


class Draft:
    """Collects equations in the order written, and checks each as it comes, so that mistakes show where they are."""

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
        self.tied: dict[str, list[str]] = {}
        self._rates: dict[str, Rate] = {}
        self._marks: dict[str, str] = {}
        self._moving: set[str] = set()
        self._draws: dict[Expression, str] = {}

    def assign(self, name: str, value: Any) -> None:
        check_name(name)
        if name in RESERVED or name.lower() in ("none", "true", "false") or "." in name or name.startswith("_"):
            raise InputError(f"{name!r} cannot be assigned, because the language uses that name or form; pick another")
        if name in self.assigned:
            advice = "set it before any equation reads it" if name == "gravity" else "each name has one equation"
            raise InputError(f"{name!r} is assigned twice; {advice}")
        self.assigned.add(name)
        if isinstance(value, type) and isinstance(value, Declaration):
            raise InputError(f"{name}: {value.__name__} needs its arguments, as in {value.__name__}(...)")
        if name == "gravity":
            self.define(name, value, "world.gravity")
        elif isinstance(value, Declaration):
            value.declare(self, name)
        else:
            self.define(name, value)

    def read(self, name: str) -> Any:
        if name == "gravity" and name not in self.assigned:
            self.assign(name, DEFAULT_GRAVITY)
        return self.names.resolve(name)

    def define(self, name: str, value: Value, kind: str = "") -> Expression:
        """Add one equation, as the property `kind` if that is given, and return a reference to it."""
        require_within(len(self.variables) + 1, LIMITS.variables, "variables")
        if name.startswith("light.") and not kind.startswith("light."):
            raise InputError("s.light is the scene's Light(...); pick another name, such as lamp")
        try:
            expression = as_expression(value)
        except InputError as error:
            raise InputError(f"{name}: {error}") from None
        mark = expression.op if expression.op in MARKS else ""
        program = self._store(name, expression.args[0] if mark else expression)
        rate = rates(program, self._rates.__getitem__)[-1]
        parents = {node.name for node in program if node.op in ("variable", "previous")} - {name}
        if parents & self._moving or any(node.op in ("state", "touching") for node in program):
            self._moving.add(name)
        if kind:
            self._check_property(name, kind, program, rate)
            if rate == Rate.STEP and PROPERTIES[kind].role != Role.LOAD:
                program, rate = (*program, Node("each_frame", (len(program) - 1,), program[-1].width)), Rate.FRAME

        if mark:
            self._marks[name] = mark
        self.variables[name] = Variable(name, program, kind)
        self._rates[name] = rate
        return Expression("variable", width=program[-1].width, name=name)

    def define_all(self, owner: str, kind: str, values: dict[str, Value]) -> dict[str, Expression]:
        """Add the properties of one thing."""
        return {key: self.define(f"{owner}.{key}", value, f"{kind}.{key}") for key, value in values.items()}

    def equations(self) -> tuple[Variable, ...]:
        """Visibility is settled last, because `previous` can name a variable that is written later."""
        hidden = hidden_names(self.variables, self._marks, self.tied)
        return tuple(replace(variable, hidden=name in hidden) for name, variable in self.variables.items())

    def index_of(self, body: Solid) -> int:
        return list(self.bodies).index(body.name)

    def _store(self, name: str, expression: Expression) -> Program:
        draws: list[Expression] = []

        def name_noise(draw: Expression) -> str:
            owner = self._draws.setdefault(draw, name)
            if owner != name:
                raise InputError(
                    f"one distribution is used by both {owner} and {name}, which would link them invisibly; "
                    "name it first (s.shared = ...), or write it twice for independent draws"
                )
            draws.append(draw)
            return name if len(draws) == 1 else f"{name}#{len(draws)}"

        for part in walk(expression):
            if part.function and self.functions.setdefault(part.name, part.function) != part.function:
                raise InputError(f"two different functions are called {part.name!r}; define each with its own name")
        return flatten(expression, name_noise)

    def _check_property(self, name: str, kind: str, program: Program, rate: Rate) -> None:
        spec, width = PROPERTIES[kind], program[-1].width
        if spec.width is not None and spec.width != width:
            raise InputError(f"{name} must be {shape_words(spec.width)}, not {shape_words(width)}")
        if rate == Rate.OUTCOME:
            raise InputError(f"{name} cannot depend on an outcome, which is known only when the rollout ends")
        if spec.role == Role.INITIAL and name in self._moving:
            raise InputError(f"{name} is needed before anything moves; read initial_position and the like, not state")
        spec.require_all(name, program)


class Equations:
    """The first argument of a scene function. Assigning a name writes its equation, and reading it refers to it."""

    _draft: Draft

    def __init__(self, draft: Draft) -> None:
        object.__setattr__(self, "_draft", draft)

    def __setattr__(self, name: str, value: Any) -> None:
        self._draft.assign(name, value)

    def __getattr__(self, name: str) -> Any:
        return self._draft.read(name)

    __setitem__ = __setattr__
    __getitem__ = __getattr__
