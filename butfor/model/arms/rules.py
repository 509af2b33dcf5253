"""The reasons for refusing an arm before anything runs. They are never applied to reading a dataset."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from butfor.errors import InputError
from butfor.model.arms.interventions import Intervention, Target
from butfor.model.expressions.programs import Program, Rate, constant_value, uniform_ends
from butfor.model.properties import DIRECTION, FINITE, NOT_NEGATIVE, NUMBER, POSITIVE, UNBOUNDED, Property, Role
from butfor.model.scene import Scene, StateField
from butfor.model.world import NO_PARENT, Joint

_TRUE = (1.0,)
_FALSE = (0.0,)

_LATEST_ROUNDING = 0.499
"""The most frames by which a time may pass the end of the scene, and still round to its last frame."""

_ANY_NUMBER = Property(Role.TERM, None, "", NUMBER)


def check_arm(interventions: Sequence[Intervention], scene: Scene) -> None:
    """Raise `InputError` if the interventions of one arm cannot do what they say."""
    targeted = {intervention.target.name for intervention in interventions if intervention.target}
    for intervention in interventions:
        _check_times(intervention, scene)
        target = intervention.target
        if target and target.name in scene.state:
            _check_state(intervention, target, targeted, scene)
        elif target:
            _check_variable(intervention, target, targeted, scene)
    if not all(map(_changes_nothing, interventions)):
        for intervention in interventions:
            _check_held_joint(intervention, targeted, scene)
    for first, second in itertools.combinations(interventions, 2):
        if _contradict(first, second):
            raise InputError(f"{first.text} and {second.text} set one target at one time; give them as two arms")


def _contradict(first: Intervention, second: Intervention) -> bool:
    if first.target is None or first.target != second.target or not (first.hard and second.hard):
        return False
    one = first.choice
    other = second.choice
    exclude_each_other = one.term == other.term and one.option != other.option
    same_moment = not first.chance and not second.chance and first.start == second.start
    return same_moment and not exclude_each_other


def _changes_nothing(intervention: Intervention) -> bool:
    """Return whether an intervention is a control, or `x=factual(x)`."""
    if intervention.target is None:
        return True
    names_read = [node.name for node in intervention.value or ()]
    return intervention.hard and names_read == [f"factual({intervention.target.text})"]


def _known_values(program: Program | None) -> tuple[float, ...]:
    """Return the values of a time or a chance that can be checked now: a constant, or the ends of a uniform draw."""
    if program is None:
        return ()
    return constant_value(program) or uniform_ends(program)


def _constant_time(program: Program | None) -> tuple[float, ...]:
    """Return the one value of a time that is a constant, and () for any other."""
    return constant_value(program) or () if program else ()


def _nearest_frame(seconds: float, fps: float) -> float:
    return float(np.floor(seconds * fps + 0.5))


def _check_times(intervention: Intervention, scene: Scene) -> None:
    if not all(0 <= chance <= 1 for chance in _known_values(intervention.chance)):
        raise InputError("the chance in each_frame(...) must be between 0 and 1")
    starts = _known_values(intervention.start)
    stops = _known_values(intervention.stop)
    span = f"scene {scene.name!r} runs from 0 to {scene.duration:g} s"
    # A random time may fall outside the scene: before the start it becomes zero, and past the end it does nothing.
    for time in (*_constant_time(intervention.start), *_constant_time(intervention.stop)):
        if time < 0:
            raise InputError(f"{time:g} s is before the start; {span}, and a window is START:STOP")
        if math.isnan(time) or time > scene.duration + _LATEST_ROUNDING / scene.fps:
            raise InputError(f"{time:g} s is past the end; {span}")
    if starts and stops and _nearest_frame(max(stops), scene.fps) <= _nearest_frame(min(starts), scene.fps):
        raise InputError(
            f"the window from {min(starts):g} to {max(stops):g} s holds no frame; "
            f"times round to frames of {1 / scene.fps:.3g} s, and the stop must come after the start"
        )


def _check_variable(intervention: Intervention, target: Target, targeted: set[str], scene: Scene) -> None:
    variable = scene.variables[target.name]
    owner, _, _ = target.name.rpartition(".")
    if intervention.timed:
        _check_can_be_timed(target.name, scene)
    earliest = min(_constant_time(intervention.start), default=0)
    if variable.role == Role.LOAD and earliest > scene.duration - 0.5 / scene.fps:
        raise InputError("a force that starts at the last frame comes too late to move anything; start it earlier")
    if variable.kind in ("body.initial_velocity", "body.initial_angular_velocity"):
        for joint in scene.joints:
            if scene.bodies[joint.child].name == owner:
                raise InputError(f"joint {joint.name} decides how {owner} starts to move; set the joint's velocity")
    if intervention.stop:
        if variable.kind == "joint.attached" and constant_value(variable.equation) == _TRUE:
            raise InputError("a broken joint cannot be joined again; leave out the stop")
        is_presence = variable.kind in ("body.present", "robot.present")
        if is_presence and intervention.value and constant_value(intervention.value) == _FALSE:
            _check_can_return(owner, targeted, scene)
    _check_value(intervention, target, variable.spec or _ANY_NUMBER)


def _check_can_be_timed(name: str, scene: Scene) -> None:
    if scene.rates[name] == Rate.OUTCOME:
        raise InputError(f"{name} is an outcome, which has one value for the whole rollout; leave out the time")
    owner, _, field = name.rpartition(".")
    # A robot's initial values are no engine's properties, so only their names tell.
    if scene.variables[name].role == Role.INITIAL or (owner and field.startswith("initial_")):
        state = f"{owner}.{field.removeprefix('initial_')}"
        advice = f"set {state} instead" if state in scene.state else "leave out the time"
        raise InputError(f"{name} matters only at the start, so a time comes too late; {advice}")


def _always_holds(joint: Joint, targeted: set[str], scene: Scene) -> bool:
    attached = f"{joint.name}.attached"
    return attached not in targeted and constant_value(scene.variables[attached].equation) == _TRUE


def _check_can_return(owner: str, targeted: set[str], scene: Scene) -> None:
    """Refuse to bring back a body or a robot whose removal breaks a joint."""
    for joint in scene.joints:
        for end in joint.ends:
            body = scene.bodies[end].name
            robot, _, _ = body.rpartition(".")
            if owner in (body, robot) and _always_holds(joint, targeted, scene):
                raise InputError(
                    f"removing {owner} breaks joint {joint.name}, which cannot be joined again; leave out the stop"
                )


def _check_state(intervention: Intervention, target: Target, targeted: set[str], scene: Scene) -> None:
    state = scene.state[target.name]
    if not intervention.hard and intervention.windowed:
        raise InputError(
            f"{intervention.operator} changes state once, so it takes no window; hold it with =, or add a force"
        )
    if not intervention.hard and state.field == "orientation":
        raise InputError("an orientation can only be set with =, for instance to rotation((0,0,1),0.5)")
    if not state.of_joint:
        _check_body_is_free(state, targeted, scene)
    allowed = DIRECTION if state.field == "orientation" else FINITE
    _check_value(intervention, target, Property(Role.PARAMETER, state.width, "", allowed))


def _check_body_is_free(state: StateField, targeted: set[str], scene: Scene) -> None:
    if scene.bodies[state.index].fixed and state.field.endswith("velocity"):
        raise InputError(f"{state.owner} is fixed, so it has no {state.field} to set; set its position instead")
    for joint in scene.joints:
        if joint.child == state.index and _always_holds(joint, targeted, scene):
            way = "push the body with a force" if joint.kind == "fixed" else f"set {joint.name}.angle or .velocity"
            raise InputError(f"joint {joint.name} holds {state.owner}; {way}, or add {joint.name}.attached=False")


def _check_held_joint(intervention: Intervention, targeted: set[str], scene: Scene) -> None:
    """Refuse to hold a joint of a moving chain. It is put back after each step, which the rest would not feel."""
    state = scene.state.get(intervention.target.name) if intervention.target else None
    if state is None or not state.of_joint or not intervention.windowed:
        return
    held = scene.joints[state.index]
    others = [joint for joint in scene.joints if joint is not held and f"{joint.name}.attached" not in targeted]
    welded_to = {joint.child: joint.parent for joint in others if joint.kind == "fixed"}

    def root_of_welds(body: int) -> int:
        while body in welded_to:
            body = welded_to[body]
        return body

    base = root_of_welds(held.parent)
    base_moves = base != NO_PARENT and not scene.bodies[base].fixed
    carries_moving_joint = any(joint.kind != "fixed" and root_of_welds(joint.parent) == held.child for joint in others)
    if base_moves or carries_moving_joint:
        raise InputError(
            f"{held.name} is one of a chain of moving parts, so it cannot be held; set it once, "
            f"or use its motor: {held.name}.target and .stiffness, or .speed and .damping"
        )


def _check_value(intervention: Intervention, target: Target, spec: Property) -> None:
    """Refuse a value, factor or shift that is sure to take the target out of its range."""
    assert intervention.value
    if target.component is not None and spec.range is DIRECTION:
        spec = replace(spec, range=FINITE)  # One component of a direction may be zero.
    if intervention.hard:
        spec.require_all(target.text, intervention.value)
        return
    constant = constant_value(intervention.value)
    if constant is None:
        return
    divides_by_zero = intervention.operator == "/=" and 0 in constant
    if divides_by_zero or not all(map(math.isfinite, constant)):
        raise InputError(f"{intervention.text} has no finite result")
    if intervention.operator in ("*=", "/=") and spec.range in (POSITIVE, NOT_NEGATIVE, UNBOUNDED):
        spec.require(f"the factor of {target.text}", constant)
