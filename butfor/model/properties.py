"""The one table of the properties that bodies, joints, springs, cameras and the world have. Each is a variable.

A row's key is its *kind*, such as "body.mass": the owner, a dot, and the property's name. To add a property of bodies,
add its row, its keyword in `Body`, and its use in each engine whose entry in `engines.ENGINES` then lists it.
`defaults` says why that leaves every dataset as it was.
"""

import math
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from enum import Enum

import numpy as np

from butfor.arrays import Flags, Floats
from butfor.errors import InputError
from butfor.model.expressions.programs import Node, Program, constant_value, uniform_ends
from butfor.model.world import SIZE_WIDTHS, Joint, Solid

ZERO_VECTOR = (0.0, 0.0, 0.0)
NO_ROTATION = (1.0, 0.0, 0.0, 0.0)


class Role(Enum):
    PARAMETER = "The engine reads it at each frame."
    INITIAL = "The engine reads it at the start only."
    LOAD = "The engine reads it at each step."
    LOOK = "Only the renderer reads it."
    TERM = "Only other equations read it."


ENGINE_ROLES = (Role.PARAMETER, Role.INITIAL, Role.LOAD)


class HeldBy(Enum):
    """Which bodies, or which joints, have a property."""

    ALL = "Every one."
    MOVABLE = "Those that are not fixed."
    PRIMITIVES = "Spheres, boxes, cylinders and capsules."


@dataclass(frozen=True)
class Range:
    """The values that a property may take. `test` checks each number of a batch, and `words` are for messages."""

    words: str
    test: Callable[[Floats], Flags]


FINITE = Range("finite", np.isfinite)
NUMBER = Range("a number", lambda x: ~np.isnan(x))
POSITIVE = Range("above zero", lambda x: (x > 0) & (x < np.inf))
NOT_NEGATIVE = Range("zero or more", lambda x: (x >= 0) & (x < np.inf))
UNBOUNDED = Range("zero or more", lambda x: x >= 0)
FRACTION = Range("between 0 and 1", lambda x: (x >= 0) & (x <= 1))
TRUTH = Range("True or False", lambda x: (x == 0) | (x == 1))
DIRECTION = Range("finite and not all zero", lambda x: np.isfinite(x) & (x != 0).any(axis=0))
VIEW_ANGLE = Range("between 1 and 170 degrees", lambda x: (x >= 1) & (x <= 170))


@dataclass(frozen=True)
class Property:
    """One row of the table.

    Attributes:
        width: 0 for a number, n for a vector of n, and None where it depends on the body's shape.
        default: Its value where an author gives none, and in a dataset stored before the property existed. So it must
            do what the releases without the property did, and it never changes. None if no constant can stand in.
    """

    role: Role
    width: int | None
    unit: str
    range: Range = FINITE
    _: KW_ONLY
    default: float | tuple[float, ...] | None = None
    held_by: HeldBy = HeldBy.ALL

    @property
    def default_equation(self) -> Program | None:
        if self.default is None:
            return None
        if isinstance(self.default, tuple):
            return (Node("constant", width=len(self.default), value=tuple(map(float, self.default))),)
        return (Node("constant", value=(float(self.default),)),)

    def allows(self, batch: Floats) -> Flags:
        """Return, for a batch [N] or [width, N], which of the N rollouts have a value in range."""
        return np.asarray(np.atleast_2d(self.range.test(batch)).all(axis=0))

    def require_all(self, name: str, program: Program) -> None:
        """Refuse an equation that is sure to leave the range: a constant, or a uniform draw between constants."""
        constant = constant_value(program)
        if constant:
            self.require(name, constant)
        ends = uniform_ends(program)
        for end in ends:
            # A draw never falls on an end, so Uniform(0, 1) suits a mass.
            self.require(f"every draw of {name}", (end,), toward=sum(ends) / 2)

    def require(self, name: str, value: tuple[float, ...], toward: float | None = None) -> None:
        """Refuse a value that is out of range. With `toward`, the number next to it on that side is tested."""
        tested = np.array(value) if toward is None else np.nextafter(value, toward)
        if not self.allows(tested[:, None]).all():
            raise InputError(f"{name} must be {self.range.words}, not {_value_text(value)}")


PROPERTIES = {
    "world.gravity": Property(Role.PARAMETER, 3, "m/s^2", default=(0.0, 0.0, -9.81)),
    "body.present": Property(Role.PARAMETER, 0, "", TRUTH, default=True),
    "body.size": Property(Role.PARAMETER, None, "m", POSITIVE, held_by=HeldBy.PRIMITIVES),
    "body.mass": Property(Role.PARAMETER, 0, "kg", POSITIVE, default=1.0, held_by=HeldBy.MOVABLE),
    "body.friction": Property(Role.PARAMETER, 0, "", NOT_NEGATIVE, default=0.5),
    "body.restitution": Property(Role.PARAMETER, 0, "", FRACTION, default=0.0),
    "body.color": Property(Role.LOOK, 3, "", FRACTION, default=(0.72, 0.72, 0.70)),
    "body.initial_position": Property(Role.INITIAL, 3, "m", default=ZERO_VECTOR),
    "body.initial_orientation": Property(Role.INITIAL, 4, "", DIRECTION, default=NO_ROTATION),
    "body.initial_velocity": Property(Role.INITIAL, 3, "m/s", default=ZERO_VECTOR, held_by=HeldBy.MOVABLE),
    "body.initial_angular_velocity": Property(Role.INITIAL, 3, "rad/s", default=ZERO_VECTOR, held_by=HeldBy.MOVABLE),
    "body.force": Property(Role.LOAD, 3, "N", default=ZERO_VECTOR, held_by=HeldBy.MOVABLE),
    "body.torque": Property(Role.LOAD, 3, "N m", default=ZERO_VECTOR, held_by=HeldBy.MOVABLE),
    "force.point": Property(Role.TERM, 3, "m"),
    "joint.attached": Property(Role.PARAMETER, 0, "", TRUTH, default=True),
    "joint.anchor": Property(Role.INITIAL, 3, "m", held_by=HeldBy.MOVABLE),
    "joint.axis": Property(Role.INITIAL, 3, "", DIRECTION, held_by=HeldBy.MOVABLE),
    "joint.initial_angle": Property(Role.INITIAL, 0, "rad or m", default=0.0, held_by=HeldBy.MOVABLE),
    "joint.initial_velocity": Property(Role.INITIAL, 0, "rad/s or m/s", default=0.0, held_by=HeldBy.MOVABLE),
    "joint.lower": Property(Role.PARAMETER, 0, "rad or m", NUMBER, default=-math.inf, held_by=HeldBy.MOVABLE),
    "joint.upper": Property(Role.PARAMETER, 0, "rad or m", NUMBER, default=math.inf, held_by=HeldBy.MOVABLE),
    "joint.target": Property(Role.PARAMETER, 0, "rad or m", default=0.0, held_by=HeldBy.MOVABLE),
    "joint.stiffness": Property(Role.PARAMETER, 0, "N m/rad or N/m", NOT_NEGATIVE, default=0.0, held_by=HeldBy.MOVABLE),
    "joint.speed": Property(Role.PARAMETER, 0, "rad/s or m/s", default=0.0, held_by=HeldBy.MOVABLE),
    "joint.damping": Property(
        Role.PARAMETER, 0, "N m s/rad or N s/m", NOT_NEGATIVE, default=0.0, held_by=HeldBy.MOVABLE
    ),
    "joint.strength": Property(Role.PARAMETER, 0, "N m or N", UNBOUNDED, default=math.inf, held_by=HeldBy.MOVABLE),
    "joint.torque": Property(Role.LOAD, 0, "N m or N", default=0.0, held_by=HeldBy.MOVABLE),
    "spring.attached": Property(Role.TERM, 0, "", TRUTH, default=True),
    "spring.anchor": Property(Role.TERM, 3, "m"),
    "spring.stiffness": Property(Role.TERM, 0, "N/m", NOT_NEGATIVE),
    "spring.length": Property(Role.TERM, 0, "m", NOT_NEGATIVE, default=0.0),
    "spring.damping": Property(Role.TERM, 0, "N s/m", NOT_NEGATIVE, default=0.0),
    "robot.present": Property(Role.TERM, 0, "", TRUTH, default=True),
    "robot.initial_position": Property(Role.TERM, 3, "m", default=ZERO_VECTOR),
    "robot.initial_orientation": Property(Role.TERM, 4, "", DIRECTION, default=NO_ROTATION),
    "camera.position": Property(Role.LOOK, 3, "m", default=(1.6, -2.4, 1.5)),
    "camera.look_at": Property(Role.LOOK, 3, "m", default=(0.0, 0.0, 0.1)),
    "camera.field_of_view": Property(Role.LOOK, 0, "degrees", VIEW_ANGLE, default=45.0),
    "light.direction": Property(Role.LOOK, 3, "", DIRECTION, default=(0.45, 0.35, -1.0)),
    "light.color": Property(Role.LOOK, 3, "", NOT_NEGATIVE, default=(1.0, 1.0, 1.0)),
    "light.ambient": Property(Role.LOOK, 0, "", FRACTION, default=0.45),
}

DEFAULTS = {kind: row.default for kind, row in PROPERTIES.items() if row.default is not None}

STATE_UNITS = {"position": "m", "orientation": "w-x-y-z", "velocity": "m/s", "angular_velocity": "rad/s"}


def properties_of(owner: str) -> dict[str, Property]:
    """Return the rows of one owner, such as "body" or "light", by the property's name."""
    prefix = f"{owner}."
    return {kind.removeprefix(prefix): row for kind, row in PROPERTIES.items() if kind.startswith(prefix)}


def body_properties(body: Solid) -> dict[str, Property]:
    """Return the properties that this body has, by name."""
    holds = {HeldBy.ALL: True, HeldBy.MOVABLE: not body.fixed, HeldBy.PRIMITIVES: body.kind in SIZE_WIDTHS}
    return {name: row for name, row in properties_of("body").items() if holds[row.held_by]}


def joint_properties(joint: Joint) -> dict[str, Property]:
    """Return the properties that this joint has, by name."""
    holds = {HeldBy.ALL: True, HeldBy.MOVABLE: joint.kind != "fixed"}
    return {name: row for name, row in properties_of("joint").items() if holds[row.held_by]}


def _value_text(value: tuple[float, ...]) -> str:
    # Adding zero turns -0.0 into 0.0.
    numbers = ", ".join(repr(number + 0.0).removesuffix(".0") for number in value)
    return f"({numbers})" if len(value) > 1 else numbers
