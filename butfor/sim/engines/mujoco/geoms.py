"""Place one geom for MuJoCo, and call its collision function for a pair of placed geoms."""

import numpy as np

from butfor.compiled.kernels import inlined, routine
from butfor.compiled.structs import call
from butfor.compiled.vectors import Quaternion, Vector, add, compose, length, matrix, rotate, scale, subtract
from butfor.sim.engines.mujoco.native import GEOM_TYPES, MjModel
from butfor.sim.engines.mujoco.tables import RigidBody
from butfor.sim.engines.mujoco.workspace import Workspace
from butfor.sim.engines.primitives import CAPSULE, COMPOUND, CYLINDER, SPHERE


@inlined
def place_geom(work: Workspace, shape: int, geom: int, position: Vector, orientation: Quaternion) -> None:
    """Give MuJoCo the pose of a geom, whose body has this shape and pose."""
    if shape == COMPOUND:
        part = work.geoms[geom]
        position = add(position, rotate(orientation, part.position))
        orientation = compose(orientation, part.orientation)
    data = work.geom_data[0]
    data.geom_xpos[geom] = position
    data.geom_xquat[geom] = orientation
    data.geom_xmat[geom] = matrix(orientation)


@routine
def size_geom(model: MjModel, body: RigidBody, shape: int, geom: int) -> None:
    """Give MuJoCo the size of a primitive other than a plane."""
    radius, _, half_height = body.half_size
    if shape == CAPSULE:
        model.geom_size[geom] = radius, half_height - radius, 0.0
    elif shape == CYLINDER:
        model.geom_size[geom] = radius, half_height, 0.0
    else:
        model.geom_size[geom] = body.half_size
    model.geom_rbound[geom] = radius if shape == SPHERE else length(body.half_size)


@inlined
def collide_geoms(work: Workspace, first: int, second: int, margin: float) -> int:
    """Fill `work.geom_contacts` for two placed geoms, and count them. Normals point to the second geom."""
    # MuJoCo's table of functions wants the lower type first. A plane has the lowest.
    swapped = work.geoms[first].type > work.geoms[second].type
    lower = second if swapped else first
    higher = first if swapped else second

    radii = work.geom_model[0].geom_rbound
    if radii[lower] > 0:
        centres = work.geom_data[0].geom_xpos
        if length(subtract(centres[lower], centres[higher])) > radii[lower] + radii[higher] + margin:
            return 0

    collider = work.colliders[work.geoms[lower].type * GEOM_TYPES + work.geoms[higher].type]
    arguments = work.geom_model, work.geom_data, work.geom_contacts, np.int32(lower), np.int32(higher), margin
    count: int = call(collider, arguments)
    if swapped:
        for index in range(count):
            work.geom_contacts[index].normal = scale(work.geom_contacts[index].normal, -1.0)
    return count
