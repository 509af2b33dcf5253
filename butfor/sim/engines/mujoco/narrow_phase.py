"""The points at which two bodies touch, from MuJoCo's collision function for each pair of their geoms."""

import numpy as np

from butfor.compiled.kernels import inlined, routine
from butfor.compiled.structs import call
from butfor.compiled.vectors import add, compose, length, matrix, rotate, scale, subtract
from butfor.sim.engines.mujoco.native import GEOM_TYPES, MjModel
from butfor.sim.engines.mujoco.tables import BodyShape, RigidBody
from butfor.sim.engines.mujoco.workspace import Workspace
from butfor.sim.engines.pairs import CONTACT_MARGIN
from butfor.sim.engines.primitives import CAPSULE, COMPOUND, CYLINDER, PLANE, SPHERE


@routine
def collide(work: Workspace, first: int, second: int, a: RigidBody, b: RigidBody) -> None:
    """Add the contacts of two bodies, posed as `a` and `b`, to `work.contacts`. Those with no room are only counted."""
    first_shape = work.shapes[first]
    second_shape = work.shapes[second]
    for second_geom in range(second_shape.first_geom, second_shape.end_geom):
        _place_geom(work, b, second_shape, second_geom)
    for first_geom in range(first_shape.first_geom, first_shape.end_geom):
        _place_geom(work, a, first_shape, first_geom)
        for second_geom in range(second_shape.first_geom, second_shape.end_geom):
            for index in range(_collide_geoms(work, first_geom, second_geom)):
                found = work.geom_contacts[index]
                contact = work.contacts[min(work.contact_count, work.contact_room)]
                contact.first = first
                contact.second = second
                contact.gap = found.dist
                contact.point = found.pos
                contact.normal = found.normal
                work.contact_count += 1


@routine
def overlap_depth(work: Workspace, first: int, second: int, a: RigidBody, b: RigidBody) -> float:
    """How far two bodies, posed as `a` and `b`, are inside each other, or zero.

    It replaces `work.contacts`. Their deepest contact, if they have one, is left first.
    """
    work.contact_count = 0
    collide(work, first, second, a, b)
    if work.contact_count == 0:
        return 0.0
    for index in range(1, min(work.contact_count, work.contact_room)):
        if work.contacts[index].gap < work.contacts[0].gap:
            work.contacts[0] = work.contacts[index]
    return max(-work.contacts[0].gap, 0.0)


@inlined
def _place_geom(work: Workspace, body: RigidBody, shape: BodyShape, geom: int) -> None:
    """Give MuJoCo the pose of one of a body's geoms, and its size if that can change."""
    position = body.position
    orientation = body.orientation
    if shape.shape == COMPOUND:
        part = work.geoms[geom]
        position = add(position, rotate(orientation, part.position))
        orientation = compose(orientation, part.orientation)
    elif shape.shape != PLANE:
        _size_geom(work.geom_model[0], body, shape.shape, geom)
    data = work.geom_data[0]
    data.geom_xpos[geom] = position
    data.geom_xquat[geom] = orientation
    data.geom_xmat[geom] = matrix(orientation)


@routine
def _size_geom(model: MjModel, body: RigidBody, shape: int, geom: int) -> None:
    radius, _, half_height = body.half_size
    if shape == CAPSULE:
        model.geom_size[geom] = radius, half_height - radius, 0.0
    elif shape == CYLINDER:
        model.geom_size[geom] = radius, half_height, 0.0
    else:
        model.geom_size[geom] = body.half_size
    model.geom_rbound[geom] = radius if shape == SPHERE else length(body.half_size)


@inlined
def _collide_geoms(work: Workspace, first: int, second: int) -> int:
    """Fill `work.geom_contacts` for two placed geoms, and count them. Normals point to the second geom."""
    # MuJoCo's table of functions wants the lower type first. A plane has the lowest.
    swapped = work.geoms[first].type > work.geoms[second].type
    lower = second if swapped else first
    higher = first if swapped else second

    radii = work.geom_model[0].geom_rbound
    if radii[lower] > 0:
        centres = work.geom_data[0].geom_xpos
        if length(subtract(centres[lower], centres[higher])) > radii[lower] + radii[higher] + CONTACT_MARGIN:
            return 0

    collider = work.colliders[work.geoms[lower].type * GEOM_TYPES + work.geoms[higher].type]
    arguments = work.geom_model, work.geom_data, work.geom_contacts, np.int32(lower), np.int32(higher), CONTACT_MARGIN
    count: int = call(collider, arguments)
    if swapped:
        for index in range(count):
            work.geom_contacts[index].normal = scale(work.geom_contacts[index].normal, -1.0)
    return count
