"""Finds overlaps that are deep or that last, and bodies that have come out on the far side of another.

An engine finds an impact only once the bodies overlap, by up to a step's travel, and then undoes a few percent of the
overlap in each step. That much is explained. The shares below are of the body's own thickness.
"""

from butfor.compiled.kernels import routine
from butfor.compiled.vectors import dot, inverse, rotate, subtract
from butfor.model.failures import Failure
from butfor.sim.audit.tables import Ledger, convict
from butfor.sim.engines.protocol import OVERLAP_TOLERANCE

DEEP = 0.1
LASTING = 0.02

STEPS_OF_TRAVEL = 2.0
"""How many steps' travel an impact explains. Speeds are seen only at frames, and both bodies may move."""

SLOWEST_RECOVERY = 0.01
"""The share by which an explained overlap must shrink in each step."""

STEPS_TO_HALVE = 100
"""An overlap lasts if it does not halve in this many steps."""

STEADY_COSINE = 0.99
"""Two orientations whose quaternions have at least this product are within 16 degrees of each other."""

SUNK = int(Failure.SUNK)
TUNNELLED = int(Failure.TUNNELLED)


@routine
def is_overlapping(ledger: Ledger, index: int) -> bool:
    """Whether a movable body is further inside another than it may stay."""
    body = ledger.bodies[index]
    harmless = max(LASTING * body.thickness, min(OVERLAP_TOLERANCE, DEEP * body.thickness))
    return ledger.overlap[index] > body.placed_depth + harmless and body.present and not ledger.body_facts[index].fixed


@routine
def judge_overlap(ledger: Ledger, index: int, speed: float) -> None:
    """Fail the world if a movable body is too far inside another. `speed` is the greatest in its system this frame."""
    body = ledger.bodies[index]
    depth = ledger.overlap[index]
    remaining = body.explained_depth / (1 + SLOWEST_RECOVERY * ledger.substeps)
    body.explained_depth = max(remaining, STEPS_OF_TRAVEL * speed * ledger.step)
    body.depth = depth

    is_unexplained = depth > body.explained_depth and is_overlapping(ledger, index)
    if not is_unexplained or not body.lasting_depth / 2 < depth < body.lasting_depth * 2:
        body.lasting_depth = depth
        body.lasting_steps = 0
    else:
        body.lasting_steps += ledger.substeps
    is_deep = depth > body.placed_depth + body.explained_depth + DEEP * body.thickness
    if is_deep or body.lasting_steps >= STEPS_TO_HALVE:
        convict(ledger, SUNK, index)


@routine
def judge_crossing(ledger: Ledger, index: int, other: int) -> None:
    """Fail the world if a body's centre has passed the middle of another body, which it has touched, in this frame.

    The centre must be opposite the same face of the box inside the other at both ends of the frame, so that it cannot
    have gone around an edge.
    """
    body = ledger.bodies[index]
    wall = ledger.bodies[other]
    wall_state = ledger.state[other]
    if wall.inner_box[0] == 0 or not ledger.body_facts[index].is_convex:
        return
    # A sphere has the same box inside it however it has turned.
    now_turned = wall.start_orientation if ledger.body_facts[other].is_round else wall_state.orientation
    before = rotate(inverse(wall.start_orientation), subtract(body.start_position, wall.start_position))
    now = rotate(inverse(now_turned), subtract(ledger.state[index].position, wall_state.position))
    inside_count = 0
    crossed_inside = False
    crossed_outside = False
    for axis in range(3):
        inside = max(abs(before[axis]), abs(now[axis])) < wall.inner_box[axis]
        crossed = before[axis] * now[axis] < 0
        inside_count += inside
        crossed_outside |= crossed and not inside
        # A body that slides along within the other, as after a fast impact, crosses only its longer axes.
        crossed_inside |= crossed and 2 * wall.inner_box[axis] <= wall.thickness
    if (inside_count == 2 and crossed_outside) or (inside_count == 3 and crossed_inside):
        start = wall.start_orientation
        alignment = start[0] * now_turned[0] + dot(start[1:], now_turned[1:])
        if abs(alignment) > STEADY_COSINE:
            convict(ledger, TUNNELLED, index)
