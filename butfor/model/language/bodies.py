"""Rigid bodies."""

from dataclasses import KW_ONLY, dataclass

from butfor.errors import InputError
from butfor.model.expressions.flattening import flatten
from butfor.model.expressions.programs import constant_value
from butfor.model.expressions.tree import Value, as_expression
from butfor.model.language.draft import Draft
from butfor.model.language.shapes import Shape
from butfor.model.limits import LIMITS, require_within
from butfor.model.properties import body_properties
from butfor.model.scene import Load, body_fields
from butfor.model.world import Solid

ZERO = (0.0, 0.0, 0.0)
_GREY = (0.72, 0.72, 0.70)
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
    """A rigid body. `position` is its centre of mass, and all vectors are in the world frame.

    Every argument but `shape`, `fixed` and `assembly` may be an expression. Bodies that share an `assembly` name pass
    through each other. Without a `color`, which is red, green and blue from 0 to 1, the body gets one from a palette.
    """

    shape: Shape
    mass: Value = 1.0
    friction: Value = 0.5
    restitution: Value = 0.0
    position: Value = ZERO
    orientation: Value = (1.0, 0.0, 0.0, 0.0)
    velocity: Value = ZERO
    angular_velocity: Value = ZERO
    color: Value = None
    present: Value = True
    fixed: bool = False
    _: KW_ONLY
    assembly: str = ""

    def declare(self, draft: Draft, name: str) -> None:
        if not isinstance(self.shape, Shape):
            raise InputError(f"{name}: a body's first argument is its shape, such as Sphere(0.1) or Plane()")
        if not isinstance(self.fixed, bool):
            raise InputError(f"{name}: fixed must be True or False, the same in every episode")
        require_within(len(draft.bodies) + 1, LIMITS.bodies, "bodies")
        fixed = self.fixed or self.shape.kind == "plane"
        if fixed and not (_is_zero(self.velocity) and _is_zero(self.angular_velocity)):
            raise InputError(f"{name} is fixed, so it cannot have a velocity")
        body = Solid(name, self.shape.kind, fixed, self.shape.parts, self.shape.inertia, self.assembly)
        movable = sum(not other.fixed for other in draft.bodies.values())
        default_color = _GREY if fixed else _PALETTE[movable % len(_PALETTE)]
        values = {
            "size": self.shape.size,
            "color": default_color if self.color is None else self.color,
            "force": ZERO,
            "torque": ZERO,
        }
        draft.define_all(
            name,
            "body",
            {
                key: values[key] if key in values else getattr(self, key.removeprefix("initial_"))
                for key in body_properties(body)
            },
        )
        index = len(draft.bodies)
        draft.bodies[name] = body
        draft.state.update(body_fields(body, index))
        if not fixed:
            draft.loads += [Load(f"{name}.force", "force", index), Load(f"{name}.torque", "torque", index)]


def _is_zero(value: Value) -> bool:
    return constant_value(flatten(as_expression(value), lambda _: "")) == ZERO
