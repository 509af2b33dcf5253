"""Joints. Each ties a body to another body or to the world, and takes the pose that it has then as angle zero."""

import math
from dataclasses import KW_ONLY, dataclass
from typing import ClassVar

from butfor.errors import InputError
from butfor.model.expressions.programs import constant_value
from butfor.model.expressions.tree import Value
from butfor.model.language.bodies import ZERO
from butfor.model.language.draft import Draft
from butfor.model.names import Handle, solid_of
from butfor.model.properties import joint_properties
from butfor.model.scene import Load, joint_fields
from butfor.model.world import Joint, JointKind


@dataclass(frozen=True, eq=False)
class Weld:
    """A fixed joint from `body` to the body `to`, or to the world. Setting `attached` to False breaks any joint."""

    kind: ClassVar[JointKind] = "fixed"

    body: Handle
    to: Handle | None = None
    _: KW_ONLY
    attached: Value = True

    def declare(self, draft: Draft, name: str) -> None:
        joint = self._link(draft, name)
        values = {key: getattr(self, key.removeprefix("initial_")) for key in joint_properties(joint)}
        if "anchor" in values and values["anchor"] is None:
            values["anchor"] = self.body.initial_position
        draft.define_all(name, "joint", values)
        if "lower" in values:
            _check_limits(draft, name)
        draft.state.update(joint_fields(joint, len(draft.joints)))
        if "torque" in values:
            draft.loads.append(Load(f"{name}.torque", "joint", len(draft.joints)))
        draft.joints.append(joint)

    def _link(self, draft: Draft, name: str) -> Joint:
        child = solid_of(self.body, type(self).__name__)
        parent = -1 if self.to is None else draft.index_of(solid_of(self.to, type(self).__name__))
        index = draft.index_of(child)
        if child.fixed:
            raise InputError(f"{name}: {child.name} is fixed; name the moving body first, and the fixed one as to=")
        parents = {joint.child: joint.parent for joint in draft.joints}
        ancestor = parent
        while ancestor in parents and ancestor != index:
            ancestor = parents[ancestor]
        if index in parents or ancestor == index:
            raise InputError(f"{name}: a body hangs from one joint at most, and joints cannot close a loop")
        for field in ("velocity", "angular_velocity"):
            if constant_value(draft.variables[f"{child.name}.initial_{field}"].equation) != ZERO:
                raise InputError(f"{name} decides how {child.name} moves; give the {field} to the joint, not the body")
        return Joint(name, self.kind, parent, index)


@dataclass(frozen=True, eq=False, kw_only=True)
class Hinge(Weld):
    """Lets `body` turn about `axis` through `anchor`, both in the world frame. The anchor defaults to its centre.

    `angle` and `velocity` are the values at the start, and `lower` and `upper` limit the angle. `torque` is applied as
    it is. The motor adds `stiffness * (target - angle) + damping * (speed - velocity)`, at most `strength` either way.
    """

    kind: ClassVar[JointKind] = "hinge"

    axis: Value
    anchor: Value = None
    angle: Value = 0.0
    velocity: Value = 0.0
    lower: Value = -math.inf
    upper: Value = math.inf
    torque: Value = 0.0
    target: Value = 0.0
    stiffness: Value = 0.0
    speed: Value = 0.0
    damping: Value = 0.0
    strength: Value = math.inf


class Slider(Hinge):
    """Lets `body` move along `axis`. It is declared like a hinge, with `angle` in metres and `torque` in newtons."""

    kind: ClassVar[JointKind] = "slider"


def _check_limits(draft: Draft, name: str) -> None:
    equations = (draft.variables[f"{name}.{key}"].equation for key in ("lower", "initial_angle", "upper"))
    lower, angle, upper = (constant_value(equation) for equation in equations)
    known = [value for value in (lower, angle, upper) if value]
    if known != sorted(known):
        shown = ", ".join("varying" if value is None else f"{value[0]:g}" for value in (lower, angle, upper))
        raise InputError(f"{name} needs lower <= angle <= upper, but they are {shown}")
