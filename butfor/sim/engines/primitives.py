"""A primitive's extent and inertia, from its `size` as `butfor.model.world.Solid` defines it.

Python may call these too.
"""

from butfor.compiled.kernels import routine
from butfor.compiled.vectors import Vector, scale

SPHERE = 0
BOX = 1
CYLINDER = 2
CAPSULE = 3
PLANE = 4
COMPOUND = 5

SHAPES = {"sphere": SPHERE, "box": BOX, "cylinder": CYLINDER, "capsule": CAPSULE, "plane": PLANE, "compound": COMPOUND}
"""Each kind of body, as a number for compiled code. The functions below take only the first four."""


@routine
def half_size(shape: int, size: Vector) -> Vector:
    """Half the lengths of the box around a primitive, in its own frame. No point reaches beyond that box's corners."""
    if shape == BOX:
        return scale(size, 0.5)
    radius, height, _ = size
    if shape == SPHERE:
        return radius, radius, radius
    if shape == CYLINDER:
        return radius, radius, height / 2
    return radius, radius, height / 2 + radius


@routine
def unit_moments(shape: int, size: Vector, bullet_rounding: bool) -> Vector:
    """A uniform primitive's principal moments of inertia per kilogram, in m².

    `bullet_rounding` evaluates the same formulas in the order that the PyBullet engine's trajectories depend on. The
    two orders differ only in the last bits.
    """
    if shape == BOX:
        return _box_moments(size, bullet_rounding)
    radius, height, _ = size
    if shape == SPHERE:
        moment = 0.4 * (radius * radius) if bullet_rounding else radius * (0.4 * radius)
        return moment, moment, moment
    cap_radius = radius if shape == CAPSULE else 0.0
    return _tube_moments(radius, height, cap_radius, bullet_rounding)


@routine
def _box_moments(size: Vector, bullet_rounding: bool) -> Vector:
    """(b² + c²) / 12 about each axis, where b and c are the other two lengths."""
    if bullet_rounding:
        xx = size[0] * size[0] / 12
        yy = size[1] * size[1] / 12
        zz = size[2] * size[2] / 12
        return yy + zz, xx + zz, xx + yy
    x, y, z = scale(size, 0.5)
    return (y * y + z * z) / 3, (x * x + z * z) / 3, (x * x + y * y) / 3


@routine
def _tube_moments(radius: float, height: float, cap_radius: float, bullet_rounding: bool) -> Vector:
    """The moments of a cylinder along z and of a hemisphere on each end, weighted by their shares of the mass.

    Transverse: r²/4 + h²/12 for the cylinder, and 2r²/5 + h²/4 + 3hr/8 for the caps. Axial: r²/2 and 2r²/5.
    """
    if bullet_rounding:
        cap_share = 4 * cap_radius / (3 * height + 4 * radius)
        square = radius * radius
        of_caps = 0.4 * square + height * (2 * height + 3 * radius) / 8
        transverse = (1 - cap_share) * (square / 4 + height * height / 12) + cap_share * of_caps
        return transverse, transverse, (0.5 - 0.1 * cap_share) * square
    tube_share = height / (height + 4 / 3 * cap_radius)
    of_caps = 0.4 * radius * radius + height * (height / 4 + 3 / 8 * radius)
    transverse = tube_share * (3 * radius * radius + height * height) / 12 + (1 - tube_share) * of_caps
    return transverse, transverse, (tube_share / 2 + (1 - tube_share) * 0.4) * radius * radius
