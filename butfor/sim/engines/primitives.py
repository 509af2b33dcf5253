"""A primitive's extent and inertia, from its `size` as `butfor.model.world.Solid` defines it.

These are for compiled code. `butfor.model.geometry` has the same formulas for Python, which round differently.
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
def unit_moments(shape: int, size: Vector) -> Vector:
    """A uniform primitive's principal moments of inertia per kilogram, in m²."""
    if shape == BOX:
        x, y, z = half_size(shape, size)
        return (y * y + z * z) / 3, (x * x + z * z) / 3, (x * x + y * y) / 3
    radius, height, _ = size
    if shape == SPHERE:
        moment = 0.4 * radius * radius
        return moment, moment, moment
    # A cylinder along z, with a hemisphere on each end of a capsule. Each part counts by its share of the mass.
    cap_radius = radius if shape == CAPSULE else 0.0
    tube_share = height / (height + 4 / 3 * cap_radius)
    of_caps = 0.4 * radius * radius + height * (height / 4 + 3 / 8 * radius)
    transverse = tube_share * (3 * radius * radius + height * height) / 12 + (1 - tube_share) * of_caps
    axial = (tube_share / 2 + (1 - tube_share) * 0.4) * radius * radius
    return transverse, transverse, axial
