"""The extent and the faces of a geom, in the pose and size that `narrow_phase` last gave it."""

import math

from butfor.compiled.kernels import inlined, routine
from butfor.compiled.vectors import Vector, dot, inverse, rotate, subtract
from butfor.sim.engines.mujoco.native import BOX_GEOM, CAPSULE_GEOM, CYLINDER_GEOM, MESH_GEOM, PLANE_GEOM
from butfor.sim.engines.mujoco.workspace import Workspace
from butfor.sim.engines.records import CArray

FLUSH = 2.5e-4
"""Faces are flush if their heights differ by less than this, in metres,"""

FLUSH_SHARE = 0.02
"""and by less than this share of the radius of a ball around what lies on them."""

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
    if work.geoms[geom].type == CYLINDER_GEOM:
        return abs(rotate(inverse(work.geom_data[0].geom_xquat[geom]), direction)[2]) > CAP_COSINE
    return is_polyhedron(work, geom)


@inlined
def is_polyhedron(work: Workspace, geom: int) -> bool:
    return work.geoms[geom].type in (BOX_GEOM, MESH_GEOM)


@routine
def contains(work: Workspace, geom: int, point: Vector, tolerance: float) -> bool:
    """Whether a point is less than `tolerance` above every face of a box or a mesh."""
    data = work.geom_data[0]
    local = rotate(inverse(data.geom_xquat[geom]), subtract(point, data.geom_xpos[geom]))
    if work.geoms[geom].type == BOX_GEOM:
        x, y, z = subtract((abs(local[0]), abs(local[1]), abs(local[2])), work.geom_model[0].geom_size[geom])
        return max(x, y, z) < tolerance
    scratch = work.contact_scratch[0]
    for face in range(scratch.hulls[geom].first_face, scratch.hulls[geom].end_face):
        if dot(subtract(local, scratch.face_corners[face]), scratch.face_normals[face]) >= tolerance:
            return False
    return True


@inlined
def flush_tolerance(work: Workspace, rider: int) -> float:
    """The greatest difference in height, in metres, between faces that are flush for a geom that lies on them."""
    return min(FLUSH, FLUSH_SHARE * work.geom_model[0].geom_rbound[rider])


@routine
def _farthest(vectors: CArray[Vector], start: int, end: int, direction: Vector) -> Vector:
    best = vectors[start]
    for index in range(start + 1, end):
        if dot(vectors[index], direction) > dot(best, direction):
            best = vectors[index]
    return best
