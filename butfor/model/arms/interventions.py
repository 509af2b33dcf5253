"""One intervention, and the reasons for refusing one before anything runs."""

import itertools
import math
from dataclasses import dataclass, replace

from butfor.errors import InputError
from butfor.model.expressions.programs import Program, Rate, constant_value, uniform_ends
from butfor.model.properties import DIRECTION, FINITE, NOT_NEGATIVE, NUMBER, POSITIVE, UNBOUNDED, Property, Role
from butfor.model.scene import Scene, StateField
from butfor.model.world import Joint


@dataclass(frozen=True)
class Target:
    """The variable or state `name`, or one `component` of it. `width` is that of what is set."""

    text: str
    name: str
    component: int | None
    width: int

    def covers(self, other: "Target") -> bool:
        return self.name == other.name and self.component in (None, other.component)


@dataclass(frozen=True)
class Intervention:
    """`target operator value`, where the operator is =, *=, /=, += or -=. A control has no target and no value.

    It lasts from `start` to `stop`, or to the end. State that is not `windowed` is set once. With a `chance`, it fires
    for one frame at a time instead. `choice` is (the term's place in its arm, this alternative, how many there are).
    """

    text: str
    target: Target | None
    operator: str
    value: Program | None
    start: Program
    stop: Program | None
    windowed: bool
    chance: Program | None
    choice: tuple[int, int, int]

    @property
    def hard(self) -> bool:
        return self.operator == "="

    @property
    def timed(self) -> bool:
        """Whether it can begin or end during the rollout."""
        return constant_value(self.start) != (0.0,) or self.stop is not None or self.chance is not None


def nearest_frame(seconds: float, fps: float) -> int:
    return math.floor(seconds * fps + 0.5)


def check_arm(interventions: list[Intervention], scene: Scene) -> None:
    targets = {each.target.name for each in interventions if each.target}
    for each in interventions:
        _check_times(each, scene)
        if each.target and each.target.name in scene.state:
            _check_state(each, scene.state[each.target.name], targets, scene)
        elif each.target:
            _check_variable(each, each.target, targets, scene)
    if not all(map(_restates, interventions)):
        for each in interventions:
            _check_held_joint(each, targets, scene)
    for a, b in itertools.combinations(interventions, 2):
        together = a.choice[0] != b.choice[0] or a.choice == b.choice
        same_moment = not a.chance and not b.chance and a.start == b.start
        if a.target and a.target == b.target and a.hard and b.hard and together and same_moment:
            raise InputError(f"{a.text} and {b.text} set one target at one time; give them as two arms")


def _bounds(time: Program | None) -> tuple[float, ...]:
    """The times that can be checked now: a constant, or the constant ends of a uniform draw."""
    if time is None:
        return ()
    return constant_value(time) or uniform_ends(time)


def _check_times(each: Intervention, scene: Scene) -> None:
    if not all(0 <= chance <= 1 for chance in _bounds(each.chance)):
        raise InputError("the chance in each_frame(...) must be between 0 and 1")
    for time in (*_bounds(each.start), *_bounds(each.stop)):
        if not 0 <= time <= scene.duration + 0.499 / scene.fps:
            where, hint = ("before the start", ", and a window is START:STOP") if time < 0 else ("past the end", "")
            raise InputError(f"{time:g} s is {where}; scene {scene.name!r} runs from 0 to {scene.duration:g} s{hint}")
    starts, stops = _bounds(each.start), _bounds(each.stop)
    if starts and stops and nearest_frame(max(stops), scene.fps) <= nearest_frame(min(starts), scene.fps):
        raise InputError(
            f"the window from {min(starts):g} to {max(stops):g} s holds no frame; "
            f"times round to frames of {1 / scene.fps:.3g} s, and the stop must come after the start"
        )


def _check_variable(each: Intervention, target: Target, targets: set[str], scene: Scene) -> None:
    variable = scene.variables[target.name]
    owner, _, name = target.name.rpartition(".")
    if scene.rates[target.name] == Rate.OUTCOME and each.timed:
        raise InputError(f"{target.name} is an outcome, which has one value for the whole rollout; leave out the time")
    if (variable.role == Role.INITIAL or (name.startswith("initial_") and owner)) and each.timed:
        moving = f"{owner}.{name.removeprefix('initial_')}"
        advice = f"set {moving} instead" if moving in scene.state else "leave out the time"
        raise InputError(f"{target.name} matters only at the start, so a time comes too late; {advice}")
    if variable.role == Role.LOAD and min(_bounds(each.start), default=0) > scene.duration - 0.5 / scene.fps:
        raise InputError("a force that starts at the last frame comes too late to move anything; start it earlier")
    if variable.kind in ("body.initial_velocity", "body.initial_angular_velocity"):
        for joint in scene.joints:
            if scene.bodies[joint.child].name == owner:
                raise InputError(f"joint {joint.name} decides how {owner} starts to move; set the joint's velocity")
    if each.stop and variable.kind == "joint.attached" and constant_value(variable.equation) == (1.0,):
        raise InputError("a broken joint cannot be joined again; leave out the stop")
    if each.stop and variable.kind in ("body.present", "robot.present") and constant_value(each.value or ()) == (0.0,):
        _check_return(owner, targets, scene)
    _check_constant(each, target, variable.spec or Property(Role.TERM, None, "", NUMBER))


def _always_holds(joint: Joint, targets: set[str], scene: Scene) -> bool:
    attached = f"{joint.name}.attached"
    return attached not in targets and constant_value(scene.variables[attached].equation) == (1.0,)


def _check_return(owner: str, targets: set[str], scene: Scene) -> None:
    for joint in scene.joints:
        ends = [scene.bodies[index].name for index in (joint.parent, joint.child) if index >= 0]
        if _always_holds(joint, targets, scene) and any(owner in (end, end.rpartition(".")[0]) for end in ends):
            raise InputError(
                f"removing {owner} breaks joint {joint.name}, which cannot be joined again; leave out the stop"
            )


def _check_state(each: Intervention, field: StateField, targets: set[str], scene: Scene) -> None:
    assert each.target
    if not each.hard and each.windowed:
        raise InputError(f"{each.operator} changes state once, so it takes no window; hold it with =, or add a force")
    if not each.hard and field.field == "orientation":
        raise InputError("an orientation can only be set with =, for instance to rotation((0,0,1),0.5)")
    if not field.of_joint and scene.bodies[field.index].fixed and field.field.endswith("velocity"):
        raise InputError(f"{field.owner} is fixed, so it has no {field.field} to set; set its position instead")
    for joint in scene.joints:
        if not field.of_joint and joint.child == field.index and _always_holds(joint, targets, scene):
            way = "push the body with a force" if joint.kind == "fixed" else f"set {joint.name}.angle or .velocity"
            raise InputError(f"joint {joint.name} holds {field.owner}; {way}, or add {joint.name}.attached=False")
    spec = Property(Role.PARAMETER, field.width, "", DIRECTION if field.field == "orientation" else FINITE)
    _check_constant(each, each.target, spec)


def _restates(each: Intervention) -> bool:
    """Whether it is a control, or `x=factual(x)`."""
    return not each.target or (each.hard and [n.name for n in each.value or ()] == [f"factual({each.target.text})"])


def _check_held_joint(each: Intervention, targets: set[str], scene: Scene) -> None:
    """A joint is held by putting it back after each step, which the rest of a moving chain would not feel."""
    field = scene.state.get(each.target.name) if each.target else None
    if not field or not field.of_joint or not each.windowed:
        return
    held = scene.joints[field.index]
    others = [joint for joint in scene.joints if joint is not held and f"{joint.name}.attached" not in targets]
    welds = {joint.child: joint.parent for joint in others if joint.kind == "fixed"}

    def carrier(body: int) -> int:
        return carrier(welds[body]) if body in welds else body

    base = carrier(held.parent)
    if (base >= 0 and not scene.bodies[base].fixed) or any(
        joint.kind != "fixed" and carrier(joint.parent) == held.child for joint in others
    ):
        raise InputError(
            f"{held.name} is one of a chain of moving parts, so it cannot be held; set it once, "
            f"or use its motor: {held.name}.target and .stiffness, or .speed and .damping"
        )


def _check_constant(each: Intervention, target: Target, spec: Property) -> None:
    value = constant_value(each.value or ())
    if target.component is not None and spec.range is DIRECTION:
        spec = replace(spec, range=FINITE)
    if each.hard:
        spec.require_all(target.text, each.value or ())
    elif value is not None:
        if not all(map(math.isfinite, value)) or (each.operator == "/=" and 0 in value):
            raise InputError(f"{each.text} has no finite result")
        if each.operator in ("*=", "/=") and spec.range in (POSITIVE, NOT_NEGATIVE, UNBOUNDED):
            spec.require(f"the factor of {target.text}", value)
