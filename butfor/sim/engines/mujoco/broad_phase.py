"""Boxes around the bodies, along the world's axes, and the pairs whose boxes meet."""

import math

from butfor.compiled.bits import first_bit, without_first_bit
from butfor.compiled.kernels import inlined, routine
from butfor.compiled.vectors import Matrix, Vector, add, matrix, subtract
from butfor.sim.engines.mujoco.contact_scratch import Hull
from butfor.sim.engines.mujoco.tables import RigidBody
from butfor.sim.engines.mujoco.workspace import Workspace
from butfor.sim.engines.pairs import CONTACT_MARGIN
from butfor.sim.engines.primitives import PLANE, SPHERE

UNBOUNDED = (math.inf, math.inf, math.inf)
MARGINS = (CONTACT_MARGIN, CONTACT_MARGIN, CONTACT_MARGIN)

BODIES_PER_WORD = 62
"""How many bodies are tested at once, for a bit each of a positive 64-bit integer."""


@routine
def update_box(work: Workspace, index: int) -> None:
    """Fit a body's `low` and `high` to its pose and size, with the contact margin around it."""
    body = work.bodies[index]
    shape = work.shapes[index].shape
    if shape == PLANE:
        extent = UNBOUNDED
    elif shape == SPHERE:
        extent = add(body.half_size, MARGINS)
    else:
        extent = box_extent(matrix(body.orientation), body.half_size)
    body.low = subtract(body.position, extent)
    body.high = add(body.position, extent)


@inlined
def box_extent(rotation: Matrix, half_size: Vector) -> Vector:
    """How far a turned box and its contact margin reach from its centre, along each of the world's axes."""
    x, y, z = half_size
    extent = (
        abs(rotation[0]) * x + abs(rotation[1]) * y + abs(rotation[2]) * z,
        abs(rotation[3]) * x + abs(rotation[4]) * y + abs(rotation[5]) * z,
        abs(rotation[6]) * x + abs(rotation[7]) * y + abs(rotation[8]) * z,
    )
    return add(extent, MARGINS)


@routine
def boxes_meet(a: RigidBody | Hull, b: RigidBody | Hull) -> bool:
    ax, ay, az = subtract(a.high, b.low)
    bx, by, bz = subtract(b.high, a.low)
    return (ax > 0) & (bx > 0) & (ay > 0) & (by > 0) & (az > 0) & (bz > 0)


@routine
def enter_box(work: Workspace, index: int, low: Vector, high: Vector) -> None:
    """Give a body the box by which `find_neighbours` knows it."""
    for axis in range(3):
        work.box_lows[axis * work.body_count + index] = low[axis]
        work.box_highs[axis * work.body_count + index] = high[axis]


@routine
def find_neighbours(work: Workspace, index: int) -> int:
    """Fill `work.neighbours` with the bodies before this one whose entered boxes meet its own, and count them."""
    count = 0
    for start in range(0, index, BODIES_PER_WORD):
        bits = _meeting_bits(work, index, start)
        while bits:
            work.neighbours[count] = start + first_bit(bits)
            count += 1
            bits = without_first_bit(bits)  # clears that bit
    return count


@inlined
def _meeting_bits(work: Workspace, index: int, start: int) -> int:
    """A word whose bit k is set if body `start + k` comes before body `index` and their boxes meet."""
    low_x = work.box_lows
    low_y = low_x + work.body_count
    low_z = low_y + work.body_count
    high_x = work.box_highs
    high_y = high_x + work.body_count
    high_z = high_y + work.body_count
    low = low_x[index], low_y[index], low_z[index]
    high = high_x[index], high_y[index], high_z[index]
    bits = 0
    # Without branches, this loop becomes vector instructions.
    for other in range(start, min(start + BODIES_PER_WORD, index)):
        starts_below = (low_x[other] < high[0]) & (low_y[other] < high[1]) & (low_z[other] < high[2])
        ends_above = (high_x[other] > low[0]) & (high_y[other] > low[1]) & (high_z[other] > low[2])
        bits |= (starts_below & ends_above) << (other - start)
    return bits
