"""Forces, torques and springs. Each is an equation whose value the engine applies."""

import math
from dataclasses import KW_ONLY, dataclass
from typing import Literal

from butfor.errors import InputError
from butfor.model.expressions.tree import Expression, Value, as_expression, inside_marks, operation
from butfor.model.language.draft import Draft
from butfor.model.language.functions import each_frame
from butfor.model.names import Handle, solid_of
from butfor.model.scene import Load


@dataclass(frozen=True, eq=False)
class Force:
    """A force in newtons, in the world frame, from `start` until `stop` seconds.

    It acts at the centre of mass, or at `point` in the body's own frame.
    """

    body: Handle
    value: Value
    start: Value = 0.0
    stop: Value = None
    point: Value = None

    def declare(self, draft: Draft, name: str) -> None:
        point = "" if self.point is None else draft.define(f"{name}.point", self.point, "force.point").name
        _declare_load(self, "force", point, draft, name)


@dataclass(frozen=True, eq=False)
class Torque:
    """A torque in newton metres, in the world frame, from `start` until `stop` seconds."""

    body: Handle
    value: Value
    start: Value = 0.0
    stop: Value = None

    def declare(self, draft: Draft, name: str) -> None:
        _declare_load(self, "torque", "", draft, name)


@dataclass(frozen=True, eq=False)
class Spring:
    """A linear spring from a body's centre to another body's, or to a point. Its value is the force on `body`."""

    body: Handle
    to: Handle | Value
    stiffness: Value
    _: KW_ONLY
    length: Value = 0.0
    damping: Value = 0.0
    attached: Value = True

    def declare(self, draft: Draft, name: str) -> None:
        ends = [solid_of(end, "Spring") for end in (self.body, self.to) if end is self.body or isinstance(end, Handle)]
        if all(end.fixed for end in ends) or len({end.name for end in ends}) < len(ends):
            raise InputError(f"{name}: a spring needs two different ends, at least one of them a movable body")
        values = {key: getattr(self, key) for key in ("attached", "stiffness", "length", "damping")}
        own = draft.define_all(name, "spring", values if len(ends) == 2 else {**values, "anchor": self.to})
        reach = (self.to.position if len(ends) == 2 else own["anchor"]) - self.body.position
        parting = self.to.velocity - self.body.velocity if len(ends) == 2 else -self.body.velocity
        distance = operation("norm", reach)
        along = reach / operation("maximum", distance, 1e-12)
        tension = own["stiffness"] * (distance - own["length"]) + own["damping"] * operation("dot", parting, along)
        force = own["attached"] * tension * along
        # With the positions in view, the force would give a hidden stiffness or wiring away.
        draft.tied[name] = [reference.name for reference in own.values()]
        draft.define(name, force, "body.force")
        draft.loads += [
            Load(name, "force", draft.index_of(end), sign) for end, sign in zip(ends, (1, -1), strict=False)
        ]


def _declare_load(load: Force | Torque, kind: Literal["force", "torque"], point: str, draft: Draft, name: str) -> None:
    body = solid_of(load.body, kind.capitalize())
    if as_expression(load.value).width != 3:
        raise InputError(f"{name}: a {kind} is a vector of 3, as in (5, 0, 0)")
    if body.fixed:
        raise InputError(f"{name}: {body.name} is fixed, so a {kind} cannot move it")
    value = inside_marks(lambda plain: _windowed(plain, load, draft.fps), as_expression(load.value))
    draft.define(name, value, f"body.{kind}")
    draft.loads.append(Load(name, kind, draft.index_of(body), point=point))


def _windowed(value: Expression, load: Force | Torque, fps: float) -> Expression:
    """A step that a window's end cuts gets its share of the force, so the impulse is exact."""
    ends = (as_expression(load.start), as_expression(math.inf if load.stop is None else load.stop))
    if any(end.width for end in ends):
        raise InputError("start and stop are times in seconds, not vectors")
    share = Expression("window", ends)
    if all(end.op == "constant" for end in ends):
        start, stop = (end.value[0] for end in ends)
        if not 0 <= start < stop:
            raise InputError(f"a force needs 0 <= start < stop, not start={start:g} and stop={stop:g}")
        if (start, stop) == (0, math.inf):
            return value
        if all(round(time * fps, 6).is_integer() for time in (start, stop) if time < math.inf):
            share = each_frame(share)
    return operation("where", share, share * value, 0)
