"""Find bodies that passed through each other in the last step. `butfor.sim.engines.tunnelling` gives the test."""

import math

from butfor.compiled.kernels import inlined, routine
from butfor.compiled.vectors import ZERO, add_scaled, length, scale, subtract, turned
from butfor.sim.engines.mujoco.broad_phase import enter_box, find_neighbours
from butfor.sim.engines.mujoco.narrow_phase import overlap_depth
from butfor.sim.engines.mujoco.tables import RigidBody
from butfor.sim.engines.mujoco.workspace import Workspace
from butfor.sim.engines.pairs import may_collide
from butfor.sim.engines.primitives import COMPOUND, PLANE, SPHERE
from butfor.sim.engines.tunnelling import UNSWEPT, interval_count, passed_through, time_before, with_sample

DIAGONAL = (1.0, 1.0, 1.0)

DEEPEST_HOLD = math.inf
"""A contact's normal is trusted at any depth."""


@routine
def has_tunnelled(work: Workspace) -> bool:
    """Whether a body has just passed through another. It replaces `work.contacts`."""
    any_fast = False
    for index in range(work.body_count):
        any_fast |= _is_fast(work, index)
    if not any_fast:
        return False

    for second in range(work.body_count):
        body = work.bodies[second]
        travel = _travel(work, second)
        enter_box(work, second, add_scaled(body.low, DIAGONAL, -travel), add_scaled(body.high, DIAGONAL, travel))
        for rank in range(find_neighbours(work, second)):
            first = work.neighbours[rank]
            if _may_tunnel(work, first, second) and _pair_tunnelled(work, first, second):
                return True
    return False


@routine
def _may_tunnel(work: Workspace, first: int, second: int) -> bool:
    # Nothing passes a plane, which is solid below.
    if work.shapes[first].shape == PLANE or work.shapes[second].shape == PLANE:
        return False
    if not may_collide(first, second, work.bodies[first], work.bodies[second]):
        return False
    return _is_fast(work, first) or _is_fast(work, second)


@routine
def _pair_tunnelled(work: Workspace, first: int, second: int) -> bool:
    a = work.bodies[first]
    b = work.bodies[second]
    relative_velocity = subtract(a.velocity if a.awake else ZERO, b.velocity if b.awake else ZERO)
    displacement = scale(relative_velocity, work.step)
    turning_travel = _turning_travel(work, first) + _turning_travel(work, second)
    travel = length(displacement) + turning_travel
    thickness = _half_thickness(work, first) + _half_thickness(work, second)
    if travel <= thickness:
        return False
    for axis in range(3):
        gap = max(a.low[axis] - b.high[axis], b.low[axis] - a.high[axis])
        if gap > abs(displacement[axis]) + turning_travel:
            return False

    sweep = UNSWEPT
    intervals = interval_count(travel, thickness)
    for sample in range(intervals + 1):
        time = time_before(work.step, sample, intervals)
        depth = overlap_depth(work, first, second, _rewound(work, first, time), _rewound(work, second, time))
        sweep = with_sample(sweep, sample, depth, work.contacts[0].normal)
    touching = work.contact_count > 0
    return passed_through(sweep, thickness, touching, DEEPEST_HOLD)


@routine
def _rewound(work: Workspace, index: int, time: float) -> RigidBody:
    """A copy of a body in the pose that it had `time` ago."""
    work.earlier_bodies[index] = work.bodies[index]
    body = work.earlier_bodies[index]
    if body.awake:
        body.position = add_scaled(body.position, body.velocity, -time)
        body.orientation = turned(body.orientation, scale(body.angular_velocity, -time))
    return body


@inlined
def _is_fast(work: Workspace, index: int) -> bool:
    return work.bodies[index].awake and _travel(work, index) > _half_thickness(work, index)


@routine
def _travel(work: Workspace, index: int) -> float:
    """The most that any point of a body's surface has moved in this step."""
    body = work.bodies[index]
    if not body.awake:
        return 0.0
    return length(body.velocity) * work.step + _turning_travel(work, index)


@routine
def _turning_travel(work: Workspace, index: int) -> float:
    """The most that turning has moved a body's surface in this step."""
    body = work.bodies[index]
    if not body.awake or work.shapes[index].shape == SPHERE:
        return 0.0
    return length(body.angular_velocity) * length(body.half_size) * work.step


@inlined
def _half_thickness(work: Workspace, index: int) -> float:
    """Half the thickness of a body's thinnest part."""
    shape = work.shapes[index]
    x, y, z = work.bodies[index].half_size
    thinnest = min(x, y, z)
    if shape.shape == COMPOUND:
        for geom in range(shape.first_geom, shape.end_geom):
            thinnest = min(thinnest, work.geoms[geom].half_thickness)
    return thinnest
