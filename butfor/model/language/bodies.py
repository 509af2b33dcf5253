"""Rigid bodies."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass

from butfor.errors import InputError
from butfor.model.expressions.flattening import folded_value
from butfor.model.expressions.tree import Value
from butfor.model.language.draft import Draft, given_values
from butfor.model.language.shapes import Shape
from butfor.model.limits import LIMITS, require_within
from butfor.model.properties import DEFAULTS, ZERO_VECTOR, body_properties
from butfor.model.scene import Load, body_fields
from butfor.model.world import Solid

_PALETTE = (
    (0.86, 0.33, 0.22),
    (0.20, 0.47, 0.80),
    (0.95, 0.72, 0.18),
    (0.22, 0.63, 0.42),
    (0.58, 0.38, 0.76),
    (0.18, 0.70, 0.76),
    (0.92, 0.52, 0.68),
    (0.55, 0.38, 0.24),
)


@dataclass(frozen=True, eq=False)
class Body:
    """A rigid body. Every argument but `shape`, `fixed` and `assembly` may be an expression.

    Vectors are in the world frame, with z up.

    Args:
        shape: A `Sphere`, `Box`, `Cylinder`, `Capsule`, `Plane` or `Mesh`.
        mass: Kilograms, spread evenly through the shape.
        friction: Coulomb's coefficient. A contact uses the geometric mean of its two bodies' values.
        restitution: From 0, for no bounce, to 1. A contact uses the geometric mean too.
        position: Where its centre of mass starts, in metres.
        orientation: Its orientation at the start, as a w-x-y-z quaternion; see `rotation`.
        velocity: Its velocity at the start, in m/s.
        angular_velocity: Its angular velocity at the start, in rad/s.
        color: Red, green and blue from 0 to 1. By default a fixed body is grey, and others follow a palette.
        present: Whether it exists. An absent body touches nothing and is not drawn.
        fixed: Whether nothing can push it. A plane is always fixed.
        assembly: A name that it shares with the bodies through which it passes.
    """

    shape: Shape
    mass: Value = DEFAULTS["body.mass"]
    friction: Value = DEFAULTS["body.friction"]
    restitution: Value = DEFAULTS["body.restitution"]
    position: Value = DEFAULTS["body.initial_position"]
    orientation: Value = DEFAULTS["body.initial_orientation"]
    velocity: Value = DEFAULTS["body.initial_velocity"]
    angular_velocity: Value = DEFAULTS["body.initial_angular_velocity"]
    color: Value | None = None
    present: Value = DEFAULTS["body.present"]
    fixed: bool = False
    _: KW_ONLY
    assembly: str = ""

    def declare(self, draft: Draft, name: str) -> None:
        body = self._solid(draft, name)
        values = given_values(self, body_properties(body))
        if "size" in values:
            values["size"] = self.shape.size
        if self.color is None:
            values["color"] = DEFAULTS["body.color"] if body.fixed else _next_color(draft)
        draft.define_properties(name, "body", values)

        index = len(draft.bodies)
        draft.bodies[name] = body
        draft.state.update(body_fields(body, index))
        if not body.fixed:
            draft.loads += [Load(f"{name}.force", "force", index), Load(f"{name}.torque", "torque", index)]

    def _solid(self, draft: Draft, name: str) -> Solid:
        if not isinstance(self.shape, Shape):
            raise InputError(f"{name}: a body's first argument is its shape, such as Sphere(0.1) or Plane()")
        if not isinstance(self.fixed, bool):
            raise InputError(f"{name}: fixed must be True or False, the same in every episode")
        require_within(len(draft.bodies) + 1, LIMITS.bodies, "bodies")
        fixed = self.fixed or self.shape.kind == "plane"
        if fixed and any(folded_value(motion) != ZERO_VECTOR for motion in (self.velocity, self.angular_velocity)):
            raise InputError(f"{name} is fixed, so it cannot have a velocity")
        return Solid(name, self.shape.kind, fixed, self.shape.parts, self.shape.inertia, self.assembly)


def _next_color(draft: Draft) -> tuple[float, float, float]:
    movable = [body for body in draft.bodies.values() if not body.fixed]
    return _PALETTE[len(movable) % len(_PALETTE)]
