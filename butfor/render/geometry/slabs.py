"""The slab test: a ray is inside an axis-aligned box while it is between all three pairs of faces."""

from typing import NamedTuple

from butfor.compiled.kernels import inlined
from butfor.compiled.lane_vectors import Vectors
from butfor.compiled.lanes import Lanes, absolute, maximum, minimum, where
from butfor.compiled.vectors import multiply, subtract

_SMALLEST_SLOPE = 1e-12


class SlabCrossing(NamedTuple):
    """Distances along rays. A ray meets the box if `enter <= leave`."""

    enter: Lanes
    leave: Lanes
    enter_by_axis: Vectors


@inlined
def reciprocal(values: Lanes) -> Lanes:
    """Return `1 / values`, but finite for zero too, so that a ray along a face gives no NaN."""
    return 1 / where(absolute(values) < _SMALLEST_SLOPE, _SMALLEST_SLOPE, values)


@inlined
def reciprocals(direction: Vectors) -> Vectors:
    return reciprocal(direction[0]), reciprocal(direction[1]), reciprocal(direction[2])


@inlined
def slab_test(low: Vectors, high: Vectors, origin: Vectors, inverse_direction: Vectors) -> SlabCrossing:
    """Return where rays enter and leave the boxes with these corners."""
    low_x, low_y, low_z = multiply(subtract(low, origin), inverse_direction)
    high_x, high_y, high_z = multiply(subtract(high, origin), inverse_direction)
    enter_x = minimum(low_x, high_x)
    enter_y = minimum(low_y, high_y)
    enter_z = minimum(low_z, high_z)
    enter = maximum(maximum(enter_x, enter_y), enter_z)
    leave = minimum(minimum(maximum(low_x, high_x), maximum(low_y, high_y)), maximum(low_z, high_z))
    return SlabCrossing(enter, leave, (enter_x, enter_y, enter_z))
