"""Finds loads that follow the state faster than the steps can: stiff springs, and strong damping on light bodies.

A load is evaluated before a step and held through it. That is right only if the step changes it little. The test reads
the loads' values and not their equations, so it treats a `Spring`, a force of the author's and an arm that replays
either alike. Each error is an energy, to be compared with the body's own.
"""

from butfor.compiled.kernels import routine
from butfor.compiled.vectors import Vector, dot, subtract
from butfor.sim.audit.tables import Feedback

STIFFNESS_WEIGHT = 1 / 6
"""A spring of frequency w makes the energy swing by (w step)² / 4 of itself, which is k (v step)² / 8 at the top speed.
The weight is a little more, because the error is the least over several steps."""

DAMPING_WEIGHT = 1 / 8

MOST_DAMPING = 0.5
"""The share of a velocity that damping may take in one step. At 1 it stops a body dead, and beyond that it rings."""

RINGING_FLIPS = 2
RINGING_WEIGHT = 50.0
"""Ringing is no part of the true motion, so it counts from about 1% of the body's greatest speed."""

NEGLIGIBLE_CHANGE = 1e-4
"""A force is watched only once (change * step)² / mass is this share of its body's energy. Less can fail no test."""

WATCHED_STEPS = 6
"""For how many steps it is then watched, which is as many as a test looks back."""


@routine
def step_error(
    past: Feedback, load: Vector, velocity: Vector, inertia: float, step: float, load_is_smooth: bool
) -> float:
    """Take in the load for the coming step, and return the error, in joules, that its change reveals in the last.

    Args:
        past: The same load's earlier steps.
        load: A force or a torque.
        velocity: The velocity, or the angular velocity, that it acts along.
        inertia: A lower bound on the mass, or on the moment of inertia, that it moves.
        step: Seconds.
        load_is_smooth: Whether only the state can have changed the load. If not, one step proves nothing.
    """
    change = subtract(load, past.load)
    # These two are k (v step)² for a spring, and c dv² step for a damper.
    against_motion = -dot(change, velocity) * step
    against_acceleration = -dot(change, subtract(velocity, past.velocity)) * step

    # A load that is switched changes in two steps at most, so it cannot show in all three pairs of steps.
    older = past.errors
    error = STIFFNESS_WEIGHT * min(max(against_motion, older[0]), max(older[1], older[2]), max(older[3], older[4]))

    overreacts = against_acceleration > 0 and dot(change, change) * step * step > (
        MOST_DAMPING * inertia * against_acceleration
    )
    past.flips = past.flips + 1 if overreacts and dot(change, past.change) < 0 else 0
    if past.flips > RINGING_FLIPS:
        error = max(error, RINGING_WEIGHT * against_acceleration)
    elif overreacts and load_is_smooth:
        error = max(error, DAMPING_WEIGHT * against_acceleration)

    past.load = load
    past.change = change
    past.velocity = velocity
    past.errors = against_motion, older[0], older[1], older[2], older[3]
    return error
