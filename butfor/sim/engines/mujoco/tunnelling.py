"""Find bodies that passed through each other within a step, by looking at poses between its two ends."""

from numba.cpython.unsafe.numbers import trailing_zeros

from butfor.compiled.kernels import routine
from butfor.compiled.structs import Record
from butfor.compiled.vectors import ZERO, add_scaled, dot, length, scale, subtract, turned
from butfor.sim.engines.mujoco.native import SPHERE
from butfor.sim.engines.mujoco.neighbours import WORD, enlist, neighbours
from butfor.sim.engines.mujoco.shapes import depth, may_collide

MOST_SAMPLES = 4096
ONES = (1.0, 1.0, 1.0)


@routine
def core(work: Record, index: int) -> float:
    """Half the thickness of a body's thinnest part."""
    kind = work.kinds[index]
    x, y, z = work.bodies[index].half_size
    thinnest: float = min(x, y, z)
    if not kind.primitive:
        for geom in range(kind.first_geom, kind.last_geom):
            thinnest = min(thinnest, work.geoms[geom].core)
    return thinnest


@routine
def swing(work: Record, index: int) -> float:
    """The most that turning has moved a body's surface in this step."""
    body, kind = work.bodies[index], work.kinds[index]
    if not body.awake or (kind.primitive and work.geoms[kind.first_geom].type == SPHERE):
        return 0.0
    return length(body.spin) * length(body.half_size) * work.step  # type: ignore[no-any-return]


@routine
def rewind(work: Record, index: int, time: float) -> Record:
    """A copy of a body as it was `time` ago."""
    work.spare_bodies[index] = work.bodies[index]
    body = work.spare_bodies[index]
    if body.awake:
        body.position = add_scaled(body.position, body.velocity, -time)
        body.orientation = turned(body.orientation, scale(body.spin, -time))
    return body


@routine
def passed_through(work: Record, first: int, second: int) -> bool:
    """Whether two bodies went deep into each other, and no contact now pushes them back the way that they came."""
    a, b = work.bodies[first], work.bodies[second]
    shift = scale(subtract(a.velocity if a.awake else ZERO, b.velocity if b.awake else ZERO), work.step)
    turning, thickness = swing(work, first) + swing(work, second), core(work, first) + core(work, second)
    travel = length(shift) + turning
    if travel <= thickness:
        return False
    for axis in range(3):
        if max(a.low[axis] - b.high[axis], b.low[axis] - a.high[axis]) > abs(shift[axis]) + turning:
            return False
    samples = int(min(4 * travel / thickness, MOST_SAMPLES)) + 1
    entry, initial, deepest = ZERO, 0.0, 0.0
    for sample in range(samples + 1):
        time = work.step * (samples - sample) / samples
        inside = depth(work, first, second, rewind(work, first, time), rewind(work, second, time))
        if sample == 0:
            initial = inside
        if inside > 0 and deepest == 0:
            entry = work.touches[0].normal
        deepest = max(deepest, inside)
    held = work.touch_count > 0 and dot(entry, work.touches[0].normal) > 0
    return deepest - initial > thickness / 2 and not held


@routine
def stride(work: Record, index: int) -> float:
    """The most that any point of a body has moved in this step."""
    body = work.bodies[index]
    return length(body.velocity) * work.step + swing(work, index) if body.awake else 0.0


@routine
def fast(work: Record, index: int) -> bool:
    return work.bodies[index].awake and stride(work, index) > core(work, index)


@routine
def tunnelled(work: Record) -> bool:
    """Whether a body has just passed through another. Nothing passes a plane, which is solid below."""
    for second in range(work.body_count):
        body, travel = work.bodies[second], stride(work, second)
        enlist(work, second, add_scaled(body.low, ONES, -travel), add_scaled(body.high, ONES, travel))
        for start in range(0, second, WORD):
            found = neighbours(work, second, start)
            while found:
                first, found = start + trailing_zeros(found), found & (found - 1)
                if work.kinds[first].plane or work.kinds[second].plane or not may_collide(work, first, second):
                    continue
                if (fast(work, first) or fast(work, second)) and passed_through(work, first, second):
                    return True
    return False
