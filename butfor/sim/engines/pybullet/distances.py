"""How far apart two bodies are in given poses. These queries leave Bullet's world as it is."""

import math
from typing import NamedTuple

from butfor.compiled.kernels import routine
from butfor.compiled.vectors import (
    AXES,
    X_AXIS,
    Quaternion,
    Vector,
    add,
    compose,
    cross,
    dot,
    inverse,
    length,
    matrix,
    rotate,
    scale,
    subtract,
)
from butfor.sim.engines.pairs import CONTACT_MARGIN, may_collide
from butfor.sim.engines.pybullet.c_interface import DOUBLE, INT, POINTER, VOID, c_function
from butfor.sim.engines.pybullet.contacts import query_points
from butfor.sim.engines.pybullet.world_records import (
    BodyRecord,
    BulletWorldRecord,
    PartRecord,
    StateRecord,
    c_quaternion,
    c_vector,
)

# The axes that can separate two boxes: the cross products of their edges, and then the normals of each one's faces.
EDGE_AXES = 9
FACE_AXES = 3

PARALLEL_TOLERANCE = 1e-6
"""Two edges with a shorter cross product are parallel, and give no axis."""

begin_distance_query = c_function("b3InitClosestDistanceQuery", [POINTER], returns=POINTER)
set_threshold = c_function("b3SetClosestDistanceThreshold", [POINTER, DOUBLE], returns=VOID)
set_shape_a = c_function("b3SetClosestDistanceFilterCollisionShapeA", [POINTER, INT], returns=VOID)
set_position_a = c_function("b3SetClosestDistanceFilterCollisionShapePositionA", [POINTER, POINTER], returns=VOID)
set_orientation_a = c_function("b3SetClosestDistanceFilterCollisionShapeOrientationA", [POINTER, POINTER], returns=VOID)
set_shape_b = c_function("b3SetClosestDistanceFilterCollisionShapeB", [POINTER, INT], returns=VOID)
set_position_b = c_function("b3SetClosestDistanceFilterCollisionShapePositionB", [POINTER, POINTER], returns=VOID)
set_orientation_b = c_function("b3SetClosestDistanceFilterCollisionShapeOrientationB", [POINTER, POINTER], returns=VOID)


class WorldPose(NamedTuple):
    position: Vector
    orientation: Quaternion


class OrientedBox(NamedTuple):
    centre: Vector
    orientation: Quaternion
    half_size: Vector


class Separation(NamedTuple):
    distance: float
    """In metres: negative for an overlap, and any large number beyond `CONTACT_MARGIN`."""
    normal: Vector
    """In the world frame, from the second shape to the first, where they are closest or deepest."""


@routine
def may_touch(world: BulletWorldRecord, first: int, second: int) -> bool:
    """Whether two bodies collide if they meet."""
    return may_collide(first, second, world.bodies[first], world.bodies[second])


@routine
def distance_now(world: BulletWorldRecord, first: int, second: int) -> float:
    pose = _pose_of(world.state[first])
    other_pose = _pose_of(world.state[second])
    return separation(world, world.bodies[first], pose, world.bodies[second], other_pose).distance


@routine
def previous_distance(world: BulletWorldRecord, first: int, second: int) -> float:
    """The distance between two bodies with the poses and sizes that they had before a change."""
    pose = _pose_of(world.previous_state[first])
    other_pose = _pose_of(world.previous_state[second])
    return separation(world, world.previous_bodies[first], pose, world.previous_bodies[second], other_pose).distance


@routine
def separation(
    world: BulletWorldRecord, body: BodyRecord, pose: WorldPose, other: BodyRecord, other_pose: WorldPose
) -> Separation:
    """The least separation between any part of one body and any part of another."""
    least = Separation(math.inf, X_AXIS)
    between_centres = length(subtract(pose.position, other_pose.position))
    if not between_centres <= body.bounding_radius + other.bounding_radius + CONTACT_MARGIN:
        return least
    for rank in range(body.part_count):
        part = world.parts[body.first_part + rank]
        for other_rank in range(other.part_count):
            other_part = world.parts[other.first_part + other_rank]
            if part.is_box and other_part.is_box:
                found = _box_separation(_as_box(body, part, pose), _as_box(other, other_part, other_pose))
            else:
                shape = body.first_shape + rank
                other_shape = other.first_shape + other_rank
                found = _shape_separation(world, shape, pose, other_shape, other_pose)
            if found.distance < least.distance:
                least = found
    return least


@routine
def _pose_of(state: StateRecord) -> WorldPose:
    return WorldPose(state.position, state.orientation)


@routine
def _shape_separation(
    world: BulletWorldRecord, shape: int, pose: WorldPose, other_shape: int, other_pose: WorldPose
) -> Separation:
    command = begin_distance_query(world.client)
    set_threshold(command, CONTACT_MARGIN)
    set_shape_a(command, shape)
    set_position_a(command, c_vector(world, pose.position))
    set_orientation_a(command, c_quaternion(world, pose.orientation))
    set_shape_b(command, other_shape)
    set_position_b(command, c_vector(world, other_pose.position))
    set_orientation_b(command, c_quaternion(world, other_pose.orientation))
    reply = query_points(world, command)
    if reply.count == 0:
        return Separation(math.inf, X_AXIS)
    return Separation(reply.points[0].distance, reply.points[0].normal)


@routine
def _as_box(body: BodyRecord, part: PartRecord, pose: WorldPose) -> OrientedBox:
    centre = add(pose.position, rotate(pose.orientation, part.position))
    orientation = compose(pose.orientation, part.orientation)
    half_size = body.half_size if body.is_primitive else part.half_size
    return OrientedBox(centre, orientation, half_size)


@routine
def _box_separation(box: OrientedBox, other: OrientedBox) -> Separation:
    """The separating axis test, in the frame of the first box.

    Bullet's distance query rounds off a box's edges by its margin, though its contacts between boxes do not.
    """
    offset = rotate(inverse(box.orientation), subtract(other.centre, box.centre))
    rotation = matrix(compose(inverse(other.orientation), box.orientation))
    other_edges = (
        (rotation[0], rotation[1], rotation[2]),
        (rotation[3], rotation[4], rotation[5]),
        (rotation[6], rotation[7], rotation[8]),
    )
    widest = -math.inf
    normal = X_AXIS
    for index in range(EDGE_AXES + 2 * FACE_AXES):
        axis = _candidate_axis(index, other_edges)
        axis_length = length(axis)
        if axis_length > PARALLEL_TOLERANCE:
            along = dot(axis, offset)
            gap = abs(along)
            for side in range(3):
                extent = box.half_size[side] * abs(axis[side])
                other_extent = other.half_size[side] * abs(dot(axis, other_edges[side]))
                gap -= extent + other_extent
            if gap / axis_length > widest:
                widest = gap / axis_length
                towards_first = -1.0 if along > 0 else 1.0
                normal = scale(axis, towards_first / axis_length)
    return Separation(widest, rotate(box.orientation, normal))


@routine
def _candidate_axis(index: int, other_edges: tuple[Vector, Vector, Vector]) -> Vector:
    if index < EDGE_AXES:
        return cross(AXES[index % 3], other_edges[index // 3])
    face = index - EDGE_AXES
    if face < FACE_AXES:
        return AXES[face]
    return other_edges[face - FACE_AXES]
