"""Pinhole cameras, with OpenCV's axes: x right, y down, z forward. The top left pixel's centre is (0, 0).

Only +, -, *, / and square roots are used here: matrix products and trigonometry differ between CPUs in the last bit.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from butfor.arrays import Floats
from butfor.render.frames import Frames, Numbers, refuse
from butfor.render.vector_arrays import inner, unit

VIEW = np.dtype(
    [
        ("pixel_size", np.float32),  # at a depth of 1
        ("ambient", np.float32),
        ("up", np.float32, 3),
        ("to_light", np.float32, 3),
        ("light_x", np.float32, 3),  # with `light_y`, the axes of the plane that faces the light
        ("light_y", np.float32, 3),
        ("light_color", np.float32, 3),
    ]
)
"""All that a ray needs to know of one frame's camera and light. Directions are unit vectors in the camera's frame."""

_X_AXIS = (1.0, 0.0, 0.0)
_Y_AXIS = (0.0, 1.0, 0.0)
_Z_AXIS = (0.0, 0.0, 1.0)
_VERTICAL_SQUARED_SINE = 1e-18
_NEARLY_PARALLEL_COSINE = 0.99


class Pinholes(NamedTuple):
    """Each frame's camera: its focal length [F] in pixels, and its `extrinsics` [F, 4, 4]."""

    focal_length: Floats
    extrinsics: Floats


def intrinsics(field_of_view: Numbers, width: int, height: int) -> Floats:
    """Return the matrices that project from the camera's frame to pixels.

    Args:
        field_of_view: The vertical angle [F], in degrees.
        width: The image's width in pixels.
        height: The image's height in pixels.

    Returns:
        Matrices [F, 3, 3] that take a point to (column, row, 1) times its depth.
    """
    focal_length = _focal_length(field_of_view, height)
    matrices = np.zeros((len(focal_length), 3, 3))
    matrices[:, 0, 0] = focal_length
    matrices[:, 1, 1] = focal_length
    matrices[:, :, 2] = (width - 1) / 2, (height - 1) / 2, 1
    return matrices


def extrinsics(camera_position: Numbers, look_at: Numbers) -> Floats:
    """Return the matrices from the world to the camera's frame.

    The horizon is level. A camera that looks straight down or up has the world's x to its right.

    Args:
        camera_position: Where the camera is [F, 3].
        look_at: The point at the centre of the image [F, 3].

    Returns:
        Homogeneous matrices [F, 4, 4].
    """
    position = np.asarray(camera_position, np.float64)
    forward = look_at - position
    refuse("look_at", look_at, (forward == 0).all(axis=1), "give a point other than the camera's position")
    forward = unit(forward)
    right = np.cross(forward, _Z_AXIS)
    right[inner(right, right) < _VERTICAL_SQUARED_SINE] = _X_AXIS
    right = unit(right)
    down = np.cross(forward, right)
    rotation = np.stack([right, down, forward], axis=1)
    matrices = np.zeros((len(position), 4, 4))
    matrices[:, :3, :3] = rotation
    matrices[:, :3, 3] = -inner(rotation, position[:, None])
    matrices[:, 3, 3] = 1
    return matrices


def pinholes_of(frames: Frames, height: int) -> Pinholes:
    return Pinholes(_focal_length(frames.field_of_view, height), extrinsics(frames.camera_position, frames.look_at))


def views_of(frames: Frames, cameras: Pinholes) -> NDArray[np.void]:
    """Return a `VIEW` for each frame."""
    direction = np.asarray(frames.light_direction, np.float64)
    refuse("light_direction", direction, (direction == 0).all(axis=1), "give the way that the light travels")
    rotation = cameras.extrinsics[:, :3, :3]
    to_light = -inner(rotation, unit(direction)[:, None])
    other_direction = np.where(np.abs(to_light[:, :1]) < _NEARLY_PARALLEL_COSINE, _X_AXIS, _Y_AXIS)
    light_y = unit(np.cross(to_light, other_direction))
    views = np.empty(len(frames), VIEW)
    views["pixel_size"] = 1 / cameras.focal_length
    views["ambient"] = frames.ambient
    views["up"] = rotation[:, :, 2]
    views["to_light"] = to_light
    views["light_x"] = np.cross(light_y, to_light)
    views["light_y"] = light_y
    views["light_color"] = frames.light_color
    return views


def undefined_frames(views: NDArray[np.void]) -> NDArray[np.intp]:
    """Return the indices of the views that hold a number that is not finite."""
    numbers = views[:, None].view(np.float32)
    return np.flatnonzero(~np.isfinite(numbers).all(axis=1))


def _focal_length(field_of_view: Numbers, height: int) -> Floats:
    degrees = np.asarray(field_of_view, np.float64)
    refuse("field_of_view", degrees, (degrees <= 0) | (degrees >= 180), "give degrees between 0 and 180")
    half_angle = degrees * (np.pi / 360)
    return height / 2 / _tangent(half_angle)


def _tangent(angle: Floats) -> Floats:
    """Evaluate Lambert's continued fraction, which has converged to double precision up to a right angle."""
    square = angle * angle
    tail = np.zeros_like(angle)
    for odd in range(23, 1, -2):
        tail = square / (odd - tail)
    return angle / (1 - tail)
