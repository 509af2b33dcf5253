"""How far apart two bodies are in given poses. These questions leave Bullet's world as it is."""

import math

from butfor.compiled.kernels import routine
from butfor.compiled.structs import Record, Rows, Struct, pointer_to
from butfor.compiled.vectors import (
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
from butfor.sim.engines.pybullet.native import external, submit
from butfor.sim.engines.pybullet.tables import CONTACT_MARGIN

Pose = tuple[Vector, Quaternion]

POINT = Struct(
    {
        **dict.fromkeys(("flags", "first_uid", "second_uid", "first_link", "second_link"), "i4"),
        **dict.fromkeys(("on_first", "on_second", "normal"), "3f8"),
        **dict.fromkeys(("gap", "force"), "f8"),
        "friction": "8f8",
    }
)
"""Bullet's `b3ContactPointData`."""

AXES = ((1.0, 0.0, 0.0), (0.0, 1.0, 0.0), (0.0, 0.0, 1.0))

points_at = pointer_to(POINT)
get_points = external("b3GetContactPointInformation", "v pp")
distance_command = external("b3InitClosestDistanceQuery", "p p")
set_threshold = external("b3SetClosestDistanceThreshold", "v pd")
set_first_shape = external("b3SetClosestDistanceFilterCollisionShapeA", "v pi")
set_first_position = external("b3SetClosestDistanceFilterCollisionShapePositionA", "v pp")
set_first_orientation = external("b3SetClosestDistanceFilterCollisionShapeOrientationA", "v pp")
set_second_shape = external("b3SetClosestDistanceFilterCollisionShapeB", "v pi")
set_second_position = external("b3SetClosestDistanceFilterCollisionShapePositionB", "v pp")
set_second_orientation = external("b3SetClosestDistanceFilterCollisionShapeOrientationB", "v pp")


@routine
def ask_points(work: Record, command: int) -> tuple[Rows, int]:
    """The points that answer a command, and their number. They last until the next such question."""
    submit(work.client, command)
    work.answers[0] = 0
    get_points(work.client, int(work.answers))
    return points_at(work.answers[1]), work.answers[0]


@routine
def may_collide(work: Record, first: int, second: int) -> bool:
    a, b = work.bodies[first], work.bodies[second]
    related = a.parent == second or b.parent == first or (a.assembly >= 0 and a.assembly == b.assembly)
    return bool(first != second and a.solid and b.solid and not (a.fixed and b.fixed) and not related)


@routine
def box_gap(half: Vector, pose: Pose, other_half: Vector, other_pose: Pose) -> tuple[float, Vector]:
    """The widest gap on the 15 axes that can part two boxes. Bullet's own query rounds off their edges."""
    back = inverse(pose[1])
    offset, turn = rotate(back, subtract(other_pose[0], pose[0])), matrix(compose(inverse(other_pose[1]), pose[1]))
    edges = (turn[0], turn[1], turn[2]), (turn[3], turn[4], turn[5]), (turn[6], turn[7], turn[8])
    widest, normal = -math.inf, AXES[0]
    for index in range(15):
        own, other = AXES[index % 3], edges[index // 3 % 3]
        axis = cross(own, other) if index < 9 else own if index < 12 else edges[index % 3]
        size, along = length(axis), dot(axis, offset)
        if size > 1e-6:
            gap = abs(along)
            for side in range(3):
                gap -= half[side] * abs(axis[side]) + other_half[side] * abs(dot(axis, edges[side]))
            if gap / size > widest:
                widest, normal = gap / size, scale(axis, -1 / size if along > 0 else 1 / size)
    return widest, rotate(pose[1], normal)


@routine
def shape_gap(work: Record, shape: int, pose: Pose, other_shape: int, other_pose: Pose) -> tuple[float, Vector]:
    numbers, command = work.numbers, distance_command(work.client)
    (numbers[0], numbers[1], numbers[2]), (numbers[6], numbers[3], numbers[4], numbers[5]) = pose
    (numbers[7], numbers[8], numbers[9]), (numbers[13], numbers[10], numbers[11], numbers[12]) = other_pose
    set_threshold(command, CONTACT_MARGIN)
    set_first_shape(command, shape)
    set_first_position(command, int(numbers))
    set_first_orientation(command, int(numbers + 3))
    set_second_shape(command, other_shape)
    set_second_position(command, int(numbers + 7))
    set_second_orientation(command, int(numbers + 10))
    points, count = ask_points(work, command)
    return (points[0].gap, points[0].normal) if count else (math.inf, AXES[0])


@routine
def as_box(body: Record, piece: Record, pose: Pose) -> tuple[Vector, Pose]:
    placed = add(pose[0], rotate(pose[1], piece.position)), compose(pose[1], piece.orientation)
    return body.half_size if body.primitive else piece.half_size, placed


@routine
def gap(work: Record, a: Record, pose: Pose, b: Record, other_pose: Pose) -> float:
    """The distance between two bodies: negative inside each other, and any large number beyond `CONTACT_MARGIN`.

    `work.normal` becomes the normal where they are deepest.
    """
    least = math.inf
    if not length(subtract(pose[0], other_pose[0])) <= a.reach + b.reach + CONTACT_MARGIN:
        return least
    for one in range(a.piece_count):
        for other in range(b.piece_count):
            piece, other_piece = work.pieces[a.first_piece + one], work.pieces[b.first_piece + other]
            if piece.box and other_piece.box:
                (half, placed), (other_half, other_placed) = as_box(a, piece, pose), as_box(b, other_piece, other_pose)
                apart, normal = box_gap(half, placed, other_half, other_placed)
            else:
                apart, normal = shape_gap(work, a.first_shape + one, pose, b.first_shape + other, other_pose)
            if apart < least:
                least, work.normal = apart, normal
    return least


@routine
def gap_in(work: Record, bodies: Rows, state: Rows, first: int, second: int) -> float:
    one, other = state[first], state[second]
    pose, other_pose = (one.position, one.orientation), (other.position, other.orientation)
    return gap(work, bodies[first], pose, bodies[second], other_pose)
