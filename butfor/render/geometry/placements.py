"""Where each shape is in one frame, relative to the camera."""

import numpy as np

from butfor.arrays import Floats
from butfor.compiled.kernels import inlined
from butfor.compiled.lane_vectors import (
    MatrixRows,
    read_matrix,
    read_vector,
    rotation_matrix,
    splat_vector,
    transform,
    write_vector,
)
from butfor.compiled.structs import Record
from butfor.compiled.vectors import ZERO, Vector, add, dot
from butfor.render.geometry.shapes import ABSENT, PLANE, SPHERE, is_round

PLACEMENT = np.dtype(
    [
        ("kind", np.int32),  # as in `SHAPE`, or ABSENT, and then the other fields mean nothing
        ("body", np.int32),
        ("bvh_root", np.int32),
        ("bulge", np.float32),
        ("axes", np.float32, (3, 3)),  # the shape's x, y and z in the camera's frame
        ("eye", np.float32, 3),  # the camera in the shape's frame
        ("half_size", np.float32, 3),  # without a capsule's caps; for a round shape, x and y are its radius
    ]
)
"""All that a ray needs to know of one shape in one frame."""


@inlined
def place_shape(
    shape: Record, position: Floats, orientation: Floats, size: Floats, extrinsics: Floats, placement: Record
) -> None:
    """Fill in a shape's placement, from its body's position, orientation and size and the camera's extrinsics."""
    part_to_body = rotation_matrix(shape.orientation)
    body_to_world = rotation_matrix(orientation)
    world_to_camera = read_matrix(extrinsics)
    centre_in_body = add(read_vector(shape.position), transform(part_to_body, read_vector(shape.mesh_centre)))
    centre_in_world = add(read_vector(position), transform(body_to_world, centre_in_body))
    centre = add(transform(world_to_camera, centre_in_world), read_vector(extrinsics[:, 3]))
    half_size = _half_size(shape.kind, read_vector(shape.size) if shape.is_part else read_vector(size))
    if not np.isfinite(dot(centre, centre) + dot(half_size, half_size)):
        placement.kind = ABSENT
        return

    placement.kind = shape.kind
    placement.body = shape.body
    placement.bvh_root = shape.bvh_root
    placement.bulge = shape.bulge
    write_vector(placement.half_size, half_size)
    for index in range(3):
        axis_in_body = (part_to_body[0][index], part_to_body[1][index], part_to_body[2][index])
        axis = transform(world_to_camera, transform(body_to_world, axis_in_body))
        write_vector(placement.axes[index], axis)
        placement.eye[index] = -dot(axis, centre)


@inlined
def _half_size(kind: int, size: Vector) -> Vector:
    if kind == PLANE:
        return ZERO
    if is_round(kind):
        radius, height, _ = size
        return radius, radius, 0.0 if kind == SPHERE else height / 2
    return size[0] / 2, size[1] / 2, size[2] / 2


@inlined
def radius_of(placement: Record) -> float:
    """Return a round shape's radius."""
    radius: float = placement.half_size[0]
    return radius


@inlined
def axes_of(placement: Record) -> MatrixRows:
    """Return the rotation from the camera's frame to the shape's, in every lane."""
    return splat_vector(placement.axes[0]), splat_vector(placement.axes[1]), splat_vector(placement.axes[2])
