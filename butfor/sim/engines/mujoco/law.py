"""The contact law: the reference accelerations that make MuJoCo's solver give Newton restitution and Coulomb friction.

MuJoCo's friction cone lifts a sliding contact at friction times its slip. Asking for that much less normal speed
cancels the lift (De Saxcé's correction). The slip depends on the solution, so it is guessed and then revised.

A contact has three rows: its normal, along which a positive speed opens it, and two tangents.
"""

import math

from butfor.compiled.kernels import routine
from butfor.compiled.vectors import Vector
from butfor.sim.engines.mujoco.native import MjData
from butfor.sim.engines.records import CArray

CONTACT_ROWS = 3

SOFTNESS = 1e-4
"""A contact's compliance, as a share of its inverse effective mass."""

RECOVERY = 0.02
"""The share of a penetration that is undone in a step."""

BOUNCE_SPEED = 0.01
"""Slower impacts, in m/s, do not bounce."""

SPEED_TOLERANCE = 1e-3
"""The error in a contact's normal speed, in m/s, at which revising stops."""

MOST_PASSES = 16

LEAST_EXTRAPOLATION = -0.5
MOST_EXTRAPOLATION = 4.0
"""How far a new guess may lie beyond the last slip, in multiples of the slip's last change."""


class ContactTarget:
    """What one contact should do in this step, and how near the passes of the solver have come. Speeds are in m/s."""

    row: int  # its normal's
    gap: float
    friction: float
    restitution: float
    normal_speed: float  # the least that it should have after the step
    guessed_slip: float
    slip: float  # in the last solution
    error: float  # in the normal speed, from the wrong guess
    previous_slip: float
    previous_error: float

    # For `rounds`.
    pair: int  # the same for the contacts of two bodies, which follow each other
    support: bool
    speed: float  # along the normal, after the last round
    colliding: bool  # in this round
    earlier_force: Vector  # the sum over the rounds so far


@routine
def target_speed(gap: float, speed: float, restitution: float, step: float, whole_step: float) -> float:
    """The least speed at which a contact may separate after the step, given the speed before it.

    An impact rebounds at -restitution * speed. Any other contact may close its gap, or must undo some of its overlap.
    """
    settling = -gap / step
    if gap < 0:
        settling *= RECOVERY * (step / whole_step)  # no faster in a part of a step than in a whole one
    if speed < -BOUNCE_SPEED:
        return -restitution * speed
    if speed > max(settling, 0.0) + BOUNCE_SPEED:
        # A contact that is opening may be reversed too; holding it open would add energy.
        return settling - restitution * (speed - settling)
    return settling


@routine
def is_impact(problem: MjData, target: ContactTarget) -> bool:
    return problem.efc_vel[target.row] < -BOUNCE_SPEED


@routine
def slip_after(problem: MjData, row: int, row_accelerations: CArray[float], step: float) -> float:
    """The sliding speed, after the step, of the contact whose rows start at `row`."""
    along = problem.efc_vel[row + 1] + step * row_accelerations[row + 1]
    across = problem.efc_vel[row + 2] + step * row_accelerations[row + 2]
    return math.sqrt(along * along + across * across)


@routine
def set_reference(problem: MjData, target: ContactTarget, step: float) -> None:
    """Ask the solver for no sliding after the step, and for the target's normal speed less the expected lift."""
    row = target.row
    lift = target.friction * target.guessed_slip
    problem.efc_aref[row] = (target.normal_speed - lift - problem.efc_vel[row]) / step
    problem.efc_aref[row + 1] = -problem.efc_vel[row + 1] / step
    problem.efc_aref[row + 2] = -problem.efc_vel[row + 2] / step


@routine
def revise_references(
    problem: MjData,
    targets: CArray[ContactTarget],
    count: int,
    row_accelerations: CArray[float],
    step: float,
    passes: int,
) -> bool:
    """Guess an island's slips again after `passes` solves, unless they are good enough. Says whether to solve again."""
    worst_error = 0.0
    for index in range(count):
        _measure_error(problem, targets[index], row_accelerations, step)
        worst_error = max(worst_error, abs(targets[index].error))
    if worst_error < SPEED_TOLERANCE or passes >= MOST_PASSES:
        return False

    extrapolation = _secant_extrapolation(targets, count) if passes > 1 else 0.0
    for index in range(count):
        target = targets[index]
        if extrapolation == 0:
            target.guessed_slip = target.slip
        else:
            target.guessed_slip = max(target.slip + extrapolation * (target.slip - target.previous_slip), 0.0)
        target.previous_slip = target.slip
        target.previous_error = target.error
        set_reference(problem, target, step)
    return True


@routine
def _measure_error(problem: MjData, target: ContactTarget, row_accelerations: CArray[float], step: float) -> None:
    """Fill a target's `slip` and `error` from the last solution. A contact that opens by itself has no error."""
    row = target.row
    target.slip = slip_after(problem, row, row_accelerations, step)
    opens = problem.efc_vel[row] + step * row_accelerations[row] >= target.normal_speed
    if opens and problem.efc_force[row] == 0:
        target.error = 0.0
    else:
        target.error = target.friction * (target.slip - target.guessed_slip)


@routine
def _secant_extrapolation(targets: CArray[ContactTarget], count: int) -> float:
    """The x that minimises |error + x (error - previous_error)| over the contacts (Anderson acceleration)."""
    error_dot_change = 0.0
    change_squared = 0.0
    for index in range(count):
        change = targets[index].error - targets[index].previous_error
        error_dot_change += targets[index].error * change
        change_squared += change * change
    if change_squared > 0:
        return min(max(-error_dot_change / change_squared, LEAST_EXTRAPOLATION), MOST_EXTRAPOLATION)
    return 0.0


@routine
def impact_delay(
    problem: MjData, targets: CArray[ContactTarget], count: int, row_accelerations: CArray[float], step: float
) -> float:
    """How long before the step an island's impulses must have acted, for its impacts to end the step at the surface.

    An impact is found only once the bodies are inside each other. Its delay is the overlap that would be left after
    the step, over the change in its speed, and is at most a step. Several impacts are averaged by their energy.
    """
    weighted_delays = 0.0
    weights = 0.0
    for index in range(count):
        target = targets[index]
        speed = problem.efc_vel[target.row]
        speed_change = step * row_accelerations[target.row]
        if is_impact(problem, target) and speed_change > 0:
            overlap = min(-target.gap, -speed * step)  # only what the last step's approach explains
            overlap_left = overlap - (speed + speed_change) * step
            delay = min(max(overlap_left / speed_change, 0.0), step)
            weight = -speed * problem.efc_force[target.row]
            weights += weight
            weighted_delays += weight * delay
    return weighted_delays / weights if weights > 0 else 0.0
