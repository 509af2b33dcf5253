"""Joints. Each ties a body to another body or to the world, and takes the pose that it has then as angle zero."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass
from typing import ClassVar

from butfor.errors import InputError
from butfor.model.expressions.programs import constant_value
from butfor.model.expressions.tree import Value
from butfor.model.language.draft import Draft, given_values
from butfor.model.names import Handle, solid_of
from butfor.model.properties import DEFAULTS, ZERO_VECTOR, joint_properties
from butfor.model.scene import Load, joint_fields
from butfor.model.world import NO_PARENT, Joint, JointKind


@dataclass(frozen=True, eq=False)
class Weld:
    """A fixed joint, which keeps a body in the pose that it starts in, relative to another body or to the world.

    Args:
        body: The movable body that it holds, such as `s.rod`. A body hangs from one joint at most.
        to: The body that carries it, or None for the world.
        attached: Whether it holds. Once it has let go, it cannot hold again.
    """

    kind: ClassVar[JointKind] = "fixed"

    body: Handle
    to: Handle | None = None
    _: KW_ONLY
    attached: Value = DEFAULTS["joint.attached"]

    def declare(self, draft: Draft, name: str) -> None:
        joint = self._wiring(draft, name)
        index = len(draft.joints)
        values = given_values(self, joint_properties(joint))
        if "anchor" in values and values["anchor"] is None:
            values["anchor"] = self.body.initial_position
        draft.define_properties(name, "joint", values)
        if joint.kind != "fixed":
            _check_limits(draft, name)
            draft.loads.append(Load(f"{name}.torque", "joint", index))
        draft.state.update(joint_fields(joint, index))
        draft.joints.append(joint)

    def _wiring(self, draft: Draft, name: str) -> Joint:
        caller = type(self).__name__
        child = solid_of(self.body, caller)
        parent_index = NO_PARENT if self.to is None else draft.index_of(solid_of(self.to, caller))
        joint = Joint(name, self.kind, parent_index, draft.index_of(child))
        if child.fixed:
            raise InputError(f"{name}: {child.name} is fixed; name the moving body first, and the fixed one as to=")
        if not _extends_forest(joint, draft.joints):
            raise InputError(f"{name}: a body hangs from one joint at most, and joints cannot close a loop")
        for field in ("velocity", "angular_velocity"):
            if constant_value(draft.variables[f"{child.name}.initial_{field}"].equation) != ZERO_VECTOR:
                raise InputError(f"{name} decides how {child.name} moves; give the {field} to the joint, not the body")
        return joint


@dataclass(frozen=True, eq=False, kw_only=True)
class Hinge(Weld):
    """A joint that lets a body turn about an axis. Every argument but the two bodies may be an expression.

    Its motor adds `stiffness * (target - angle) + damping * (speed - velocity)`, at most `strength` either way.

    Args:
        body: The movable body that it holds, such as `s.bob`. The pose in which that was declared is angle zero.
        to: The body that carries it, or None for the world.
        attached: Whether it holds. Once it has let go, it cannot hold again.
        axis: The direction of the axis, in the world frame.
        anchor: A point on the axis, in the world frame. The default is the centre of `body`.
        angle: The angle at the start, in radians.
        velocity: The rate of turning at the start, in rad/s.
        lower: The least angle.
        upper: The greatest angle.
        torque: A torque about the axis, in N m, which is applied as it is.
        target: The angle that the motor pulls towards.
        stiffness: The motor's N m for each radian of error.
        speed: The velocity that the motor pulls towards.
        damping: The motor's N m for each rad/s of error.
        strength: The motor's greatest torque, in N m.
    """

    kind: ClassVar[JointKind] = "hinge"

    axis: Value
    anchor: Value | None = None
    angle: Value = DEFAULTS["joint.initial_angle"]
    velocity: Value = DEFAULTS["joint.initial_velocity"]
    lower: Value = DEFAULTS["joint.lower"]
    upper: Value = DEFAULTS["joint.upper"]
    torque: Value = DEFAULTS["joint.torque"]
    target: Value = DEFAULTS["joint.target"]
    stiffness: Value = DEFAULTS["joint.stiffness"]
    speed: Value = DEFAULTS["joint.speed"]
    damping: Value = DEFAULTS["joint.damping"]
    strength: Value = DEFAULTS["joint.strength"]


class Slider(Hinge):
    """A joint that lets a body move along an axis. It has the names of `Hinge`, with metres and newtons as units.

    Its motor adds `stiffness * (target - angle) + damping * (speed - velocity)`, at most `strength` either way.

    Args:
        body: The movable body that it holds, such as `s.piston`. The pose in which that was declared is zero.
        to: The body that carries it, or None for the world.
        attached: Whether it holds. Once it has let go, it cannot hold again.
        axis: The direction of travel, in the world frame.
        anchor: A point on the axis, in the world frame. The default is the centre of `body`.
        angle: The displacement at the start, in metres.
        velocity: The velocity at the start, in m/s.
        lower: The least displacement.
        upper: The greatest displacement.
        torque: A force along the axis, in newtons, which is applied as it is.
        target: The displacement that the motor pulls towards.
        stiffness: The motor's newtons for each metre of error.
        speed: The velocity that the motor pulls towards.
        damping: The motor's newtons for each m/s of error.
        strength: The motor's greatest force, in newtons.
    """

    kind: ClassVar[JointKind] = "slider"


def _extends_forest(joint: Joint, earlier: list[Joint]) -> bool:
    """Return whether a new joint gives no body a second parent, and closes no loop."""
    parent_of = {each.child: each.parent for each in earlier}
    if joint.child in parent_of:
        return False
    root = joint.parent
    while root in parent_of:
        root = parent_of[root]
    return root != joint.child


def _check_limits(draft: Draft, name: str) -> None:
    values = [constant_value(draft.variables[f"{name}.{key}"].equation) for key in ("lower", "initial_angle", "upper")]
    known = [value for value in values if value is not None]
    if known != sorted(known):
        shown = ", ".join("varying" if value is None else f"{value[0]:g}" for value in values)
        raise InputError(f"{name} needs lower <= angle <= upper, but they are {shown}")
