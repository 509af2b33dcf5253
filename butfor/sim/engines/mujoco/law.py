"""The contact law: the reference accelerations that make MuJoCo's solver give Newton restitution and Coulomb friction.

MuJoCo's friction cone lifts a sliding contact at friction times its slip. Asking for that much less normal speed
cancels the lift (De Saxcé's correction). The slip depends on the solution, so it is guessed and then revised.
"""

import math

from butfor.compiled.kernels import routine
from butfor.compiled.structs import Record, Rows, Struct

MARGIN = 1e-4
"""Bodies this close, in metres, are in contact."""

SOFTNESS = 1e-4
"""A contact's compliance, as a share of its inverse mass."""

RECOVERY = 0.02
"""The share of a penetration that is undone in a step."""

BOUNCE_SPEED = 0.01
"""Slower impacts, in m/s, do not bounce."""

SPEED_TOLERANCE = 1e-3
"""The error in a contact's normal speed, in m/s, at which revising stops."""

MOST_PASSES = 16

IMPACT = Struct(
    {
        "row": "i8",
        **dict.fromkeys(("gap", "friction", "wanted", "guess", "slip", "error", "last_slip", "last_error"), "f8"),
    }
)
"""A contact's first row in the solver, the normal speed that it should have after the step, and its guessed slip."""


@routine
def wanted_speed(gap: float, speed: float, restitution: float, step: float) -> float:
    """The least speed at which a contact may separate after the step, given the speed before it."""
    settling = -gap / step * (RECOVERY if gap < 0 else 1.0)
    if speed < -BOUNCE_SPEED:
        return -restitution * speed
    if speed > max(settling, 0.0) + BOUNCE_SPEED:
        # A contact that is opening may be reversed too; holding it open would add energy.
        return settling - restitution * (speed - settling)
    return settling


@routine
def slip_after(data: Record, row: int, response: Rows, step: float) -> float:
    """A contact's sliding speed after the step, where `response` is the acceleration of each row."""
    along = data.efc_vel[row + 1] + step * response[row + 1]
    across = data.efc_vel[row + 2] + step * response[row + 2]
    return math.sqrt(along * along + across * across)


@routine
def aim(data: Record, impact: Record, step: float) -> None:
    row = impact.row
    data.efc_aref[row] = (impact.wanted - impact.friction * impact.guess - data.efc_vel[row]) / step
    data.efc_aref[row + 1] = -data.efc_vel[row + 1] / step
    data.efc_aref[row + 2] = -data.efc_vel[row + 2] / step


@routine
def revise(data: Record, impacts: Rows, count: int, response: Rows, step: float, passes: int) -> bool:
    """Aim one island's contacts again after a solve, unless they are good enough. Says whether to solve again."""
    worst, along, square = 0.0, 0.0, 0.0
    for index in range(count):
        impact = impacts[index]
        impact.slip = slip_after(data, impact.row, response, step)
        opening = data.efc_vel[impact.row] + step * response[impact.row] >= impact.wanted
        idle = opening and data.efc_force[impact.row] == 0
        impact.error = 0.0 if idle else impact.friction * (impact.slip - impact.guess)
        worst = max(worst, abs(impact.error))
        if passes > 1:
            along += impact.error * (impact.error - impact.last_error)
            square += (impact.error - impact.last_error) * (impact.error - impact.last_error)
    if worst < SPEED_TOLERANCE or passes >= MOST_PASSES:
        return False
    # The secant through the last two passes (Anderson acceleration).
    leap = min(max(-along / square, -0.5), 4.0) if square > 0 else 0.0
    for index in range(count):
        impact = impacts[index]
        impact.guess = max(impact.slip + leap * (impact.slip - impact.last_slip), 0.0) if leap else impact.slip
        impact.last_slip, impact.last_error = impact.slip, impact.error
        aim(data, impact, step)
    return True


@routine
def lateness(data: Record, impacts: Rows, count: int, response: Rows, step: float) -> float:
    """How long before the step one island's impulses must have acted, for its impacts to end the step at the surface.

    An impact is found only once the bodies are inside each other. Several impacts count by their energy.
    """
    total, weights = 0.0, 0.0
    for index in range(count):
        row = impacts[index].row
        speed, change = data.efc_vel[row], step * response[row]
        if speed < -BOUNCE_SPEED and change > 0:
            left = min(-impacts[index].gap, -speed * step) - (speed + change) * step
            weights -= speed * data.efc_force[row]
            total -= speed * data.efc_force[row] * min(max(left / change, 0.0), step)
    return total / weights if weights > 0 else 0.0
