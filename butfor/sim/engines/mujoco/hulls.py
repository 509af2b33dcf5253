"""The extent and the faces of a geom, in the pose and size that `narrow_phase` last gave it."""

import math

from butfor.compiled.kernels import routine
from butfor.compiled.vectors import Vector, dot, inverse, rotate
from butfor.sim.engines.mujoco.native import BOX_GEOM, CAPSULE_GEOM, CYLINDER_GEOM, MESH_GEOM, PLANE_GEOM
from butfor.sim.engines.mujoco.workspace import Workspace
from butfor.sim.engines.records import CArray

CAP_COSINE = math.sqrt(0.5)
"""A direction whose cosine with a cylinder's axis is above this faces a cap, and not the side."""


@routine
def reach(work: Workspace, geom: int, direction: Vector) -> float:
    """The greatest coordinate of a geom's points along a unit vector. For a plane, that must be its normal."""
    data = work.geom_data[0]
    local = rotate(inverse(data.geom_xquat[geom]), direction)
    x, y, z = local
    size = work.geom_model[0].geom_size[geom]
    kind = work.geoms[geom].type
    if kind == PLANE_GEOM:
        extent = 0.0
    elif kind == BOX_GEOM:
        extent = dot(size, (abs(x), abs(y), abs(z)))
    elif kind == CYLINDER_GEOM:
        extent = size[0] * math.sqrt(x * x + y * y) + size[1] * abs(z)
    elif kind == CAPSULE_GEOM:
        extent = size[0] + size[1] * abs(z)
    elif kind == MESH_GEOM:
        scratch = work.contact_scratch[0]
        hull = scratch.hulls[geom]
        extent = dot(_farthest(scratch.vertices, hull.first_vertex, hull.end_vertex, local), local)
    else:
        extent = size[0]
    return dot(data.geom_xpos[geom], direction) + extent


@routine
def nearest_face(work: Workspace, geom: int, direction: Vector) -> Vector:
    """The outward normal of the geom's face that looks most nearly along a unit vector. A curved one looks along it."""
    orientation = work.geom_data[0].geom_xquat[geom]
    local = rotate(inverse(orientation), direction)
    x, y, z = local
    kind = work.geoms[geom].type
    if kind == MESH_GEOM:
        scratch = work.contact_scratch[0]
        hull = scratch.hulls[geom]
        local = _farthest(scratch.face_normals, hull.first_face, hull.end_face, local)
    elif kind == BOX_GEOM and abs(x) >= abs(y) and abs(x) >= abs(z):
        local = math.copysign(1.0, x), 0.0, 0.0
    elif kind == BOX_GEOM and abs(y) >= abs(z):
        local = 0.0, math.copysign(1.0, y), 0.0
    elif kind == BOX_GEOM or (kind == CYLINDER_GEOM and abs(z) > CAP_COSINE):
        local = 0.0, 0.0, math.copysign(1.0, z)
    return rotate(orientation, local)


@routine
def is_flat_towards(work: Workspace, geom: int, direction: Vector) -> bool:
    """Whether the side of a geom that looks along a unit vector has flat faces, and is not curved."""
    kind = work.geoms[geom].type
    if kind == CYLINDER_GEOM:
        return abs(rotate(inverse(work.geom_data[0].geom_xquat[geom]), direction)[2]) > CAP_COSINE
    return kind in (BOX_GEOM, MESH_GEOM)


@routine
def _farthest(vectors: CArray[Vector], start: int, end: int, direction: Vector) -> Vector:
    best = vectors[start]
    for index in range(start + 1, end):
        if dot(vectors[index], direction) > dot(best, direction):
            best = vectors[index]
    return best
