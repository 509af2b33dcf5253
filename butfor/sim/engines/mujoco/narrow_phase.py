"""The points at which two bodies touch, from MuJoCo's collision function for each pair of their geoms."""

from butfor.compiled.kernels import inlined, routine
from butfor.compiled.vectors import add, rotate, subtract
from butfor.sim.engines.mujoco.broad_phase import UNBOUNDED, box_extent, boxes_meet
from butfor.sim.engines.mujoco.geoms import collide_geoms, place_geom, size_geom
from butfor.sim.engines.mujoco.tables import BodyShape, RigidBody
from butfor.sim.engines.mujoco.workspace import Workspace
from butfor.sim.engines.pairs import CONTACT_MARGIN
from butfor.sim.engines.primitives import COMPOUND, PLANE


@routine
def collide(work: Workspace, first: int, second: int, a: RigidBody, b: RigidBody) -> None:
    """Add the contacts of two bodies, posed as `a` and `b`, to `work.contacts`. Those with no room are only counted."""
    scratch = work.contact_scratch[0]
    if work.contact_count == 0:
        scratch.manifold_count = 0
    first_shape = work.shapes[first]
    second_shape = work.shapes[second]
    _place_geoms(work, a, first_shape)
    _place_geoms(work, b, second_shape)
    has_parts = first_shape.shape == COMPOUND or second_shape.shape == COMPOUND
    if has_parts:
        _fit_boxes(work, a, first_shape)
        _fit_boxes(work, b, second_shape)

    for first_geom in range(first_shape.first_geom, first_shape.end_geom):
        for second_geom in range(second_shape.first_geom, second_shape.end_geom):
            if has_parts and not boxes_meet(scratch.hulls[first_geom], scratch.hulls[second_geom]):
                continue
            count = collide_geoms(work, first_geom, second_geom, CONTACT_MARGIN)
            if count == 0:
                continue
            if work.contact_count < work.contact_room:
                manifold = scratch.manifolds[scratch.manifold_count]
                manifold.first_geom = first_geom
                manifold.second_geom = second_geom
                manifold.start = work.contact_count
                manifold.end = work.contact_count + count
                manifold.joined = False
                scratch.manifold_count += 1
            _add_contacts(work, first, second, count)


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
def _place_geoms(work: Workspace, body: RigidBody, shape: BodyShape) -> None:
    if shape.shape != COMPOUND and shape.shape != PLANE:
        size_geom(work.geom_model[0], body, shape.shape, shape.first_geom)
    for geom in range(shape.first_geom, shape.end_geom):
        place_geom(work, shape.shape, geom, body.position, body.orientation)


@routine
def _fit_boxes(work: Workspace, body: RigidBody, shape: BodyShape) -> None:
    """Fit `low` and `high` to each of a body's placed geoms."""
    data = work.geom_data[0]
    for geom in range(shape.first_geom, shape.end_geom):
        hull = work.contact_scratch[0].hulls[geom]
        centre = data.geom_xpos[geom]
        half_size = body.half_size
        if shape.shape == COMPOUND:
            centre = add(centre, rotate(data.geom_xquat[geom], hull.centre))
            half_size = hull.half_size
        extent = UNBOUNDED if shape.shape == PLANE else box_extent(data.geom_xmat[geom], half_size)
        hull.low = subtract(centre, extent)
        hull.high = add(centre, extent)


@inlined
def _add_contacts(work: Workspace, first: int, second: int, count: int) -> None:
    """Append the first `count` of `work.geom_contacts` as contacts of two bodies."""
    for index in range(count):
        found = work.geom_contacts[index]
        contact = work.contacts[min(work.contact_count, work.contact_room)]
        contact.first = first
        contact.second = second
        contact.gap = found.dist
        contact.point = found.pos
        contact.normal = found.normal
        contact.inert = False
        work.contact_count += 1
