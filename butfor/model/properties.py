"""The one table of the properties that bodies, joints, springs, cameras and the world have. Each is a variable."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum
from typing import Any

import numpy as np

from butfor.arrays import Flags, Floats
from butfor.errors import InputError
from butfor.model.expressions.programs import Program, constant_value, number_text, uniform_ends


class Role(Enum):
    PARAMETER = "The engine reads it at each frame."
    INITIAL = "The engine reads it at the start only."
    LOAD = "The engine reads it at each step."
    LOOK = "Only the renderer reads it."
    TERM = "Only other equations read it."


@dataclass(frozen=True)
class Range:
    words: str
    test: Callable[[Floats], Any]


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
    """`width` is None where it depends on the body's shape."""

    role: Role
    width: int | None
    unit: str
    range: Range = FINITE

    def allows(self, batch: Floats) -> Flags:
        """Which rollouts of a batch have a value in range."""
        return np.asarray(np.atleast_2d(self.range.test(batch)).all(axis=0))

    def require_all(self, name: str, program: Program) -> None:
        """Refuse an equation that is sure to leave the range: a constant, or a uniform draw between constants."""
        if value := constant_value(program):
            self.require(name, value)
        ends = uniform_ends(program)
        for end in ends:
            # A draw never falls on an end, so Uniform(0, 1) suits a mass.
            self.require(f"every draw of {name}", (end,), toward=sum(ends) / 2)

    def require(self, name: str, value: tuple[float, ...], toward: float | None = None) -> None:
        """With `toward`, the number next to `value` on that side is tested."""
        tested = np.array(value) if toward is None else np.nextafter(value, toward)
        if not self.allows(tested[:, None]).all():
            shown = ", ".join(map(number_text, value))
            raise InputError(f"{name} must be {self.range.words}, not {f'({shown})' if len(value) > 1 else shown}")


PROPERTIES = {
    "world.gravity": Property(Role.PARAMETER, 3, "m/s^2"),
    "body.present": Property(Role.PARAMETER, 0, "", TRUTH),
    "body.size": Property(Role.PARAMETER, None, "m", POSITIVE),
    "body.mass": Property(Role.PARAMETER, 0, "kg", POSITIVE),
    "body.friction": Property(Role.PARAMETER, 0, "", NOT_NEGATIVE),
    "body.restitution": Property(Role.PARAMETER, 0, "", FRACTION),
    "body.color": Property(Role.LOOK, 3, "", FRACTION),
    "body.initial_position": Property(Role.INITIAL, 3, "m"),
    "body.initial_orientation": Property(Role.INITIAL, 4, "", DIRECTION),
    "body.initial_velocity": Property(Role.INITIAL, 3, "m/s"),
    "body.initial_angular_velocity": Property(Role.INITIAL, 3, "rad/s"),
    "body.force": Property(Role.LOAD, 3, "N"),
    "body.torque": Property(Role.LOAD, 3, "N m"),
    "force.point": Property(Role.TERM, 3, "m"),
    "joint.attached": Property(Role.PARAMETER, 0, "", TRUTH),
    "joint.anchor": Property(Role.INITIAL, 3, "m"),
    "joint.axis": Property(Role.INITIAL, 3, "", DIRECTION),
    "joint.initial_angle": Property(Role.INITIAL, 0, "rad or m"),
    "joint.initial_velocity": Property(Role.INITIAL, 0, "rad/s or m/s"),
    "joint.lower": Property(Role.PARAMETER, 0, "rad or m", NUMBER),
    "joint.upper": Property(Role.PARAMETER, 0, "rad or m", NUMBER),
    "joint.target": Property(Role.PARAMETER, 0, "rad or m"),
    "joint.stiffness": Property(Role.PARAMETER, 0, "N m/rad or N/m", NOT_NEGATIVE),
    "joint.speed": Property(Role.PARAMETER, 0, "rad/s or m/s"),
    "joint.damping": Property(Role.PARAMETER, 0, "N m s/rad or N s/m", NOT_NEGATIVE),
    "joint.strength": Property(Role.PARAMETER, 0, "N m or N", UNBOUNDED),
    "joint.torque": Property(Role.LOAD, 0, "N m or N"),
    "spring.attached": Property(Role.TERM, 0, "", TRUTH),
    "spring.anchor": Property(Role.TERM, 3, "m"),
    "spring.stiffness": Property(Role.TERM, 0, "N/m", NOT_NEGATIVE),
    "spring.length": Property(Role.TERM, 0, "m", NOT_NEGATIVE),
    "spring.damping": Property(Role.TERM, 0, "N s/m", NOT_NEGATIVE),
    "robot.present": Property(Role.TERM, 0, "", TRUTH),
    "robot.initial_position": Property(Role.TERM, 3, "m"),
    "robot.initial_orientation": Property(Role.TERM, 4, "", DIRECTION),
    "camera.position": Property(Role.LOOK, 3, "m"),
    "camera.look_at": Property(Role.LOOK, 3, "m"),
    "camera.field_of_view": Property(Role.LOOK, 0, "degrees", VIEW_ANGLE),
    "light.direction": Property(Role.LOOK, 3, "", DIRECTION),
    "light.color": Property(Role.LOOK, 3, "", NOT_NEGATIVE),
    "light.ambient": Property(Role.LOOK, 0, "", FRACTION),
}

STATE_UNITS = {"position": "m", "orientation": "w-x-y-z", "velocity": "m/s", "angular_velocity": "rad/s"}
