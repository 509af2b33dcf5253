"""Forces, torques and springs. Each is an equation whose value the engine applies."""

from __future__ import annotations

import math
from dataclasses import KW_ONLY, dataclass
from typing import Literal

from butfor.errors import InputError
from butfor.model.expressions.tree import Expression, Value, as_expression, inside_marks, operation
from butfor.model.language.draft import Draft
from butfor.model.language.functions import each_frame
from butfor.model.names import Handle, solid_of
from butfor.model.properties import DEFAULTS
from butfor.model.scene import Load
from butfor.model.world import Solid

_SHORTEST_SPRING = 1e-12
"""Metres. It keeps a spring whose ends meet from dividing by zero."""

_FRAME_DECIMALS = 6
"""A time is on a frame if its frame number is whole to this many decimals."""


@dataclass(frozen=True, eq=False)
class Force:
    """A force on a movable body. Every argument but the body may be an expression.

    Args:
        body: The body that it pushes, such as `s.crate`.
        value: Three numbers, in newtons in the world frame.
        start: When it begins, in seconds.
        stop: When it ends, in seconds, or None for never.
        point: Where it acts, in metres in the body's own frame, or None for the centre of mass.
    """

    body: Handle
    value: Value
    start: Value = 0.0
    stop: Value | None = None
    point: Value | None = None

    def declare(self, draft: Draft, name: str) -> None:
        point = ""
        if self.point is not None:
            point = draft.define(f"{name}.point", self.point, "force.point").name
        _declare_load(self, draft, name, kind="force", point=point)


@dataclass(frozen=True, eq=False)
class Torque:
    """A torque on a movable body. Every argument but the body may be an expression.

    Args:
        body: The body that it turns, such as `s.wheel`.
        value: Three numbers, in newton metres in the world frame.
        start: When it begins, in seconds.
        stop: When it ends, in seconds, or None for never.
    """

    body: Handle
    value: Value
    start: Value = 0.0
    stop: Value | None = None

    def declare(self, draft: Draft, name: str) -> None:
        _declare_load(self, draft, name, kind="torque", point="")


@dataclass(frozen=True, eq=False)
class Spring:
    """A linear spring from a body's centre to another body's, or to a point. Its value is the force on `body`.

    Args:
        body: The body at one end, such as `s.ball`.
        to: The body at the other end, or a point in the world frame.
        stiffness: Newtons for each metre of stretch.
        length: Its length at rest, in metres.
        damping: Newtons for each m/s at which it stretches.
        attached: Whether it pulls at all.
    """

    body: Handle
    to: Handle | Value
    stiffness: Value
    _: KW_ONLY
    length: Value = DEFAULTS["spring.length"]
    damping: Value = DEFAULTS["spring.damping"]
    attached: Value = DEFAULTS["spring.attached"]

    def declare(self, draft: Draft, name: str) -> None:
        ends = self._ends(name)
        values: dict[str, object] = {
            "attached": self.attached,
            "stiffness": self.stiffness,
            "length": self.length,
            "damping": self.damping,
        }
        if not isinstance(self.to, Handle):
            values["anchor"] = self.to
        settings = draft.define_properties(name, "spring", values)
        # With the positions in view, the force would give a hidden stiffness or wiring away.
        draft.gives_away[name] = [setting.name for setting in settings.values()]
        draft.define(name, self._force(settings), "body.force")
        for end, sign in zip(ends, (1, -1), strict=False):
            draft.loads.append(Load(name, "force", draft.index_of(end), sign))

    def _ends(self, name: str) -> list[Solid]:
        """Return the one or two bodies that it pulls."""
        ends = [solid_of(self.body, "Spring")]
        if isinstance(self.to, Handle):
            ends.append(solid_of(self.to, "Spring"))
        if all(end.fixed for end in ends) or len({end.name for end in ends}) < len(ends):
            raise InputError(f"{name}: a spring needs two different ends, at least one of them a movable body")
        return ends

    def _force(self, settings: dict[str, Expression]) -> Expression:
        if isinstance(self.to, Handle):
            separation = self.to.position - self.body.position
            relative_velocity = self.to.velocity - self.body.velocity
        else:
            separation = settings["anchor"] - self.body.position
            relative_velocity = -self.body.velocity
        distance = operation("norm", separation)
        direction = separation / operation("maximum", distance, _SHORTEST_SPRING)
        stretch = distance - settings["length"]
        stretch_rate = operation("dot", relative_velocity, direction)
        tension = settings["stiffness"] * stretch + settings["damping"] * stretch_rate
        force: Expression = settings["attached"] * tension * direction
        return force


def _declare_load(
    load: Force | Torque, draft: Draft, name: str, *, kind: Literal["force", "torque"], point: str
) -> None:
    body = solid_of(load.body, kind.capitalize())
    value = as_expression(load.value)
    if value.width != 3:
        raise InputError(f"{name}: a {kind} is a vector of 3, as in (5, 0, 0)")
    if body.fixed:
        raise InputError(f"{name}: {body.name} is fixed, so a {kind} cannot move it")
    draft.define(name, inside_marks(lambda unmarked: _windowed(unmarked, load, draft.fps), value), f"body.{kind}")
    draft.loads.append(Load(name, kind, draft.index_of(body), point=point))


def _windowed(value: Expression, load: Force | Torque, fps: float) -> Expression:
    """Return `value` during the load's window, and zero outside it.

    A step that an end of the window cuts gets its share of the value, so the impulse is exact.
    """
    start = as_expression(load.start)
    stop = as_expression(math.inf if load.stop is None else load.stop)
    if start.width or stop.width:
        raise InputError("start and stop are times in seconds, not vectors")
    share = Expression("window", (start, stop))
    if start.op == "constant" and stop.op == "constant":
        (start_time,) = start.value
        (stop_time,) = stop.value
        if not 0 <= start_time < stop_time:
            raise InputError(f"a force needs 0 <= start < stop, not start={start_time:g} and stop={stop_time:g}")
        if start_time == 0 and stop_time == math.inf:
            return value
        if _is_on_frame(start_time, fps) and _is_on_frame(stop_time, fps):
            share = each_frame(share)  # It cuts no frame, so it need not be evaluated at each step.
    return operation("where", share, share * value, 0)


def _is_on_frame(seconds: float, fps: float) -> bool:
    return seconds == math.inf or round(seconds * fps, _FRAME_DECIMALS).is_integer()
