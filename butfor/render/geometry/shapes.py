"""The shapes that a world's bodies are drawn as: one for a primitive, and one for each visible part of a compound."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from butfor.compiled.kernels import inlined
from butfor.errors import InputError
from butfor.model.world import Part, Solid, World
from butfor.render.geometry.bvh import Bvh, BvhBuilder
from butfor.render.geometry.smoothing import bulge, corner_normals

ABSENT = 0
SPHERE = 1
CAPSULE = 2
CYLINDER = 3
BOX = 4
MESH = 5
PLANE = 6

_KINDS = {"sphere": SPHERE, "capsule": CAPSULE, "cylinder": CYLINDER, "box": BOX, "mesh": MESH, "plane": PLANE}

SHAPE = np.dtype(
    [
        ("kind", np.int32),
        ("body", np.int32),
        ("is_fixed", np.bool_),
        ("is_part", np.bool_),
        ("size", np.float64, 3),  # of a part; a primitive's is given with each frame
        ("position", np.float64, 3),  # in the body's frame
        ("orientation", np.float64, 4),
        ("mesh_centre", np.float64, 3),  # of the mesh's bounding box, in the part's frame; the BVH's origin
        ("bvh_root", np.int32),
        ("bulge", np.float64),  # see `smoothing.bulge`
    ],
    align=True,
)
"""What is the same about a shape in every frame."""

_MESH_MARGIN = 1e-4
"""A mesh's boxes are grown by this share of its size, clear of rounding."""


class Geometry(NamedTuple):
    """A world's `SHAPE` records, with the planes last, and the BVH of its meshes."""

    shapes: NDArray[np.void]
    bvh: Bvh


def geometry_of(world: World) -> Geometry:
    builder = BvhBuilder()
    shapes = []
    for index, body in enumerate(world.bodies):
        if body.kind == "compound":
            shapes += [_part_shape(part, body, index, builder) for part in body.parts if part.visible]
        else:
            shapes.append(_new_shape(body.kind, body, index))
    shapes.sort(key=lambda shape: bool(shape["kind"] == PLANE))
    return Geometry(np.array(shapes, SHAPE), builder.finish())


@inlined
def is_round(kind: int) -> bool:
    """Return whether a kind of shape is a sphere, a capsule or a cylinder."""
    return SPHERE <= kind <= CYLINDER


def _new_shape(kind: str, body: Solid, body_index: int) -> NDArray[np.void]:
    shape = np.zeros((), SHAPE)
    shape["kind"] = _KINDS[kind]
    shape["body"] = body_index
    shape["is_fixed"] = body.fixed
    shape["orientation"] = (1, 0, 0, 0)
    return shape


def _part_shape(part: Part, body: Solid, body_index: int, builder: BvhBuilder) -> NDArray[np.void]:
    shape = _new_shape(part.kind, body, body_index)
    shape["is_part"] = True
    shape["size"] = part.size
    shape["position"] = part.position
    shape["orientation"] = part.orientation
    if part.kind != "mesh":
        return shape

    corners = np.empty(0) if part.mesh is None else part.mesh.vertices[part.mesh.faces].astype(np.float64)
    if not corners.size or not np.isfinite(corners).all():
        raise InputError(f"a mesh of body '{body.name}' is empty or not finite; give it triangles with finite corners")
    low = corners.min(axis=(0, 1))
    high = corners.max(axis=(0, 1))
    centre = (low + high) / 2
    margin = _MESH_MARGIN * (high - low).max()
    normals = corner_normals(corners)
    shape["size"] = high - low + 4 * margin
    shape["mesh_centre"] = centre
    shape["bvh_root"] = builder.add(corners - centre, normals, margin)
    shape["bulge"] = bulge(corners, normals)
    return shape
