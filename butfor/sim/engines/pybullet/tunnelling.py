"""Find bodies that passed through each other within a step. `butfor.sim.engines.tunnelling` describes the test."""

from butfor.compiled.kernels import routine
from butfor.compiled.vectors import ZERO, Vector, add_scaled, length, scale, subtract, turned
from butfor.sim.engines.pybullet.contacts import bodies_of, is_contact
from butfor.sim.engines.pybullet.distances import WorldPose, may_touch, separation
from butfor.sim.engines.pybullet.world_records import BulletContactPoint, BulletWorldRecord
from butfor.sim.engines.tunnelling import UNSWEPT, interval_count, passed_through, time_before, with_sample

DEEPEST_HOLD = 0.99
"""A share of a pair's thickness. Deeper bodies are half-way through each other, and Bullet could push either way."""


@routine
def is_half_way_through(world: BulletWorldRecord, point: BulletContactPoint) -> bool:
    """Whether a contact is too deep to hold. Bodies that are that deep can slip through each other at any speed."""
    first, second = bodies_of(world, point)
    body = world.bodies[first]
    other = world.bodies[second]
    if body.is_plane or other.is_plane or not is_contact(world, point):
        return False
    return -point.distance >= DEEPEST_HOLD * (body.half_thickness + other.half_thickness)


@routine
def has_tunnelled(world: BulletWorldRecord, index: int) -> bool:
    """Whether a body has just passed through another. Nothing passes a plane, which is solid below."""
    travel = length(_displacement(world, index)) + _turning_travel(world, index)
    if travel <= world.bodies[index].half_thickness:
        return False
    for other in range(world.body_count):
        if world.bodies[other].is_plane or not may_touch(world, index, other):
            continue
        if _pair_tunnelled(world, index, other):
            return True
    return False


@routine
def _pair_tunnelled(world: BulletWorldRecord, first: int, second: int) -> bool:
    body = world.bodies[first]
    other = world.bodies[second]
    travel = length(subtract(_displacement(world, first), _displacement(world, second)))
    travel += _turning_travel(world, first)
    travel += _turning_travel(world, second)
    thickness = body.half_thickness + other.half_thickness
    between_centres = length(subtract(world.state[first].position, world.state[second].position))
    if travel <= thickness or between_centres > body.bounding_radius + other.bounding_radius + travel:
        return False

    sweep = UNSWEPT
    intervals = interval_count(travel, thickness)
    for sample in range(intervals + 1):
        time = time_before(world.step, sample, intervals)
        found = separation(world, body, _pose_before(world, first, time), other, _pose_before(world, second, time))
        sweep = with_sample(sweep, sample, max(-found.distance, 0.0), found.normal)
    return passed_through(sweep, thickness, touching=sweep.final_depth > 0, deepest_hold=DEEPEST_HOLD * thickness)


@routine
def _displacement(world: BulletWorldRecord, index: int) -> Vector:
    """How far a body's centre of mass has moved in this step."""
    if world.bodies[index].fixed:
        return ZERO
    return scale(world.state[index].velocity, world.step)


@routine
def _turning_travel(world: BulletWorldRecord, index: int) -> float:
    """The most that turning has moved a body's outline in this step."""
    body = world.bodies[index]
    if body.fixed or body.is_sphere:
        return 0.0
    return length(world.state[index].angular_velocity) * body.bounding_radius * world.step


@routine
def _pose_before(world: BulletWorldRecord, index: int, time: float) -> WorldPose:
    """A body's pose `time` seconds ago, at its present velocities."""
    state = world.state[index]
    elapsed = 0.0 if world.bodies[index].fixed else -time
    position = add_scaled(state.position, state.velocity, elapsed)
    orientation = turned(state.orientation, scale(state.angular_velocity, elapsed))
    return WorldPose(position, orientation)
