"""The law of a joint's motor and limits.

A motor is a spring and a damper, integrated implicitly so that any gain is stable. Over a step in which the joint's
acceleration is `a`, it applies

    clip(motor_force - motor_inertia * a, -force_limit, force_limit)

Units are those of a slider (m, N, kg) or of a hinge (rad, N m, kg m²).
"""

from typing import Protocol

from butfor.compiled.kernels import routine

LIMIT_RECOVERY = 0.2
"""The share of the way back to its limit that a joint goes in a step, if it is beyond."""

UNLIMITED_FORCE = 1e20
"""What a solver is given in place of an infinite strength."""


class Motor(Protocol):
    target: float
    stiffness: float
    speed: float
    damping: float
    strength: float


@routine
def motor_force(motor: Motor, angle: float, velocity: float) -> float:
    """The force at the start of a step, before it is clipped."""
    return motor.stiffness * (motor.target - angle) + motor.damping * (motor.speed - velocity)


@routine
def motor_inertia(motor: Motor, step: float) -> float:
    """By how much the force falls for each unit of the joint's acceleration. It is zero for a motor that is off.

    The spring's share acts as added inertia, which keeps any stiffness stable and takes no energy.
    """
    return step * (motor.damping + step * motor.stiffness / 3)


@routine
def force_limit(motor: Motor) -> float:
    """The motor's strength, as a finite number."""
    return min(motor.strength, UNLIMITED_FORCE)
