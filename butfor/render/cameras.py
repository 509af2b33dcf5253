"""Pinhole cameras, with OpenCV's axes: x right, y down, z forward. The top left pixel's centre is (0, 0).

Only +, -, *, / and square roots are used here: matrix products and trigonometry differ between CPUs in the last bit.
"""

import numpy as np

from butfor.arrays import Floats
from butfor.compiled.lane_vectors import inner, unit
from butfor.render.frames import Frames, Numbers, refuse

# The columns of a view. Vectors are in the camera's frame; ACROSS and ALONG span the plane that faces the light.
PIXEL, AMBIENT, UP, TO_LIGHT, ACROSS, ALONG, LIGHT = 0, 1, 2, 5, 8, 11, 14


def intrinsics(field_of_view: Numbers, width: int, height: int) -> Floats:
    """Matrices [F, 3, 3] from the camera's frame to (column, row, 1) times depth, for vertical degrees [F]."""
    degrees = np.asarray(field_of_view, np.float64)
    refuse("field_of_view", degrees, (degrees <= 0) | (degrees >= 180), "give degrees between 0 and 180")
    matrices = np.zeros((len(degrees), 3, 3))
    matrices[:, 0, 0] = matrices[:, 1, 1] = height / 2 / _tangent(degrees * (np.pi / 360))
    matrices[:, :, 2] = (width - 1) / 2, (height - 1) / 2, 1
    return matrices


def extrinsics(camera_position: Numbers, look_at: Numbers) -> Floats:
    """Matrices [F, 4, 4] from the world to the camera's frame. The horizon is level; seen from above, x is right."""
    position = np.asarray(camera_position, np.float64)
    forward = look_at - position
    refuse("look_at", look_at, (forward == 0).all(axis=1), "give a point other than the camera's position")
    forward = unit(forward)
    right = np.cross(forward, (0.0, 0.0, 1.0))
    right[inner(right, right) < 1e-18] = 1, 0, 0
    right = unit(right)
    matrices = np.zeros((len(position), 4, 4))
    matrices[:, :3, :3] = np.stack([right, np.cross(forward, right), forward], axis=1)
    matrices[:, :3, 3] = -inner(matrices[:, :3, :3], position[:, None])
    matrices[:, 3, 3] = 1
    return matrices


def cameras(frames: Frames, width: int, height: int) -> tuple[Floats, Floats]:
    """Each frame's focal length in pixels [F], and its extrinsics."""
    focal = intrinsics(frames.field_of_view, width, height)[:, 0, 0].copy()
    return focal, extrinsics(frames.camera_position, frames.look_at)


def views(frames: Frames, focal: Floats, poses: Floats) -> Numbers:
    """One float32 row a frame, with all that a ray needs to know of the camera and the light."""
    direction = np.asarray(frames.light_direction, np.float64)
    refuse("light_direction", direction, (direction == 0).all(axis=1), "give the way that the light travels")
    to_light = -inner(poses[:, :3, :3], unit(direction)[:, None])
    along = unit(np.cross(to_light, np.where(np.abs(to_light[:, :1]) < 0.99, (1.0, 0.0, 0.0), (0.0, 1.0, 0.0))))
    columns = [1 / focal, frames.ambient, poses[:, :3, 2], to_light, np.cross(along, to_light), along]
    return np.column_stack([*columns, frames.light_color]).astype(np.float32, order="C")


def _tangent(angle: Floats) -> Floats:
    """Lambert's continued fraction, which has converged to double precision up to a right angle."""
    square, rest = angle * angle, np.zeros_like(angle)
    for odd in range(23, 1, -2):
        rest = square / (odd - rest)
    return angle / (1 - rest)
