"""The test of whether two bodies passed through each other within a step.

An engine rewinds the pair to poses between the step's two ends, and measures their overlap in each:

    sweep = UNSWEPT
    intervals = interval_count(travel, thickness)
    for sample in range(intervals + 1):
        depth, normal = ...  # in the poses of `time_before(step, sample, intervals)` seconds ago
        sweep = with_sample(sweep, sample, depth, normal)
    passed_through(sweep, thickness, touching, deepest_hold)

`travel` is the most that their surfaces moved against each other in the step. `thickness` is the sum of half the
thickness of each one's thinnest part. A pair whose travel is within its thickness needs no test. Lengths are in metres.
"""

from typing import NamedTuple

from butfor.compiled.kernels import routine
from butfor.compiled.vectors import ZERO, Vector, dot

SAMPLES_PER_THICKNESS = 4
MOST_SAMPLES = 4096


class Sweep(NamedTuple):
    """What the samples so far have shown."""

    initial_depth: float
    greatest_depth: float
    final_depth: float
    entry_normal: Vector
    """The contact normal in the first pose in which the bodies overlapped."""

    final_normal: Vector


UNSWEPT = Sweep(0.0, 0.0, 0.0, ZERO, ZERO)


@routine
def interval_count(travel: float, thickness: float) -> int:
    """Into how many equal parts to cut the step."""
    return int(min(SAMPLES_PER_THICKNESS * travel / thickness, MOST_SAMPLES)) + 1


@routine
def time_before(step: float, sample: int, intervals: int) -> float:
    """How long before the end of the step a sample lies, in seconds."""
    return step * (intervals - sample) / intervals


@routine
def with_sample(sweep: Sweep, sample: int, depth: float, normal: Vector) -> Sweep:
    """The sweep after one more pose. `depth` is zero for bodies that are apart."""
    initial_depth = depth if sample == 0 else sweep.initial_depth
    entering = depth > 0 and sweep.greatest_depth == 0
    entry_normal = normal if entering else sweep.entry_normal
    return Sweep(initial_depth, max(sweep.greatest_depth, depth), depth, entry_normal, normal)


@routine
def passed_through(sweep: Sweep, thickness: float, touching: bool, deepest_hold: float) -> bool:
    """Whether the bodies went deep into each other, and no contact now pushes them back the way that they came.

    Args:
        sweep: All the samples, of which the last is the present pose.
        thickness: The pair's, as above.
        touching: Whether the engine has a contact between them in the present pose.
        deepest_hold: The depth from which the engine's contact could push either way, or infinity.
    """
    went_deep = sweep.greatest_depth - sweep.initial_depth > thickness / 2
    pushed_back = touching and sweep.final_depth < deepest_hold and dot(sweep.entry_normal, sweep.final_normal) > 0
    return went_deep and not pushed_back
