"""Seams. Where two geoms make one flush surface, the edge between them is not there for what slides or rolls over it.

Each pair of geoms collides alone. So a *rider* that lies on the face of one geom, its *bed*, meets the edge of the next
as an obstacle. That contact is a ghost if the obstacle does not rise above the plane of the face, and the rider is no
further below the plane than it has sunk into the bed. Only contacts that share a movable body are compared, and a ghost
is still reported, so locality is kept.
"""

import math

from butfor.compiled.kernels import inlined, routine
from butfor.compiled.vectors import Vector, dot, scale
from butfor.sim.engines.mujoco.contact_scratch import Manifold
from butfor.sim.engines.mujoco.hulls import is_flat_towards, nearest_face, reach
from butfor.sim.engines.mujoco.native import PLANE_GEOM, SPHERE_GEOM
from butfor.sim.engines.mujoco.workspace import Workspace

FLUSH = 2.5e-4
"""Faces are flush if their heights differ by less than this, in metres,"""

FLUSH_SHARE = 0.02
"""and by less than this share of the radius of a ball around the rider."""

PARALLEL = math.cos(3e-4)
"""Normals whose cosine is above this are the same."""

OPPOSED = -0.5
"""Normals whose cosine is below this hold a rider from opposite sides."""

NEARLY_LEVEL = math.cos(0.2)
"""A flat rider's ghost still carries it, if the cosine of its normal with the face's is above this."""

TILT_RATIO = 16.0
"""How many times further a ghost's cosine with the face must be from 1 than the bed's. In a groove they are alike."""


@routine
def smooth_seams(work: Workspace) -> None:
    """Level the ghosts among `work.contacts`, or make them inert. Call it before geoms are collided again."""
    scratch = work.contact_scratch[0]
    if work.contact_count == 0:
        return
    for index in range(scratch.manifold_count):
        edge = scratch.manifolds[index]
        for side in range(2):
            rider = edge.second_geom if side else edge.first_geom
            obstacle = _other_geom(edge, rider)
            # A plane has no edge, and a ball continues no surface.
            if work.geoms[obstacle].type == PLANE_GEOM or work.geoms[obstacle].type == SPHERE_GEOM:
                continue
            for other in range(scratch.manifold_count):
                support = scratch.manifolds[other]
                shares_rider = support.first_geom == rider or support.second_geom == rider
                if shares_rider and other != index and _may_be_seam(work, edge, support, rider):
                    _smooth_seam(work, edge, support, rider)


@inlined
def _other_geom(manifold: Manifold, geom: int) -> int:
    return manifold.first_geom + manifold.second_geom - geom


@inlined
def _normal_towards(work: Workspace, manifold: Manifold, geom: int) -> Vector:
    return scale(work.contacts[manifold.start].normal, 1.0 if geom == manifold.second_geom else -1.0)


@inlined
def _may_be_seam(work: Workspace, edge: Manifold, support: Manifold, rider: int) -> bool:
    """Whether two of a rider's manifolds are in one island, and push it in directions that could be one surface's."""
    on_edge = work.contacts[edge.start]
    on_bed = work.contacts[support.start]
    if on_edge.inert or on_bed.inert:
        return False
    body = on_edge.second if rider == edge.second_geom else on_edge.first
    same_bodies = on_edge.first == on_bed.first and on_edge.second == on_bed.second
    if work.bodies[body].fixed and not same_bodies:
        return False
    return OPPOSED < dot(_normal_towards(work, edge, rider), _normal_towards(work, support, rider)) < PARALLEL


@inlined
def _smooth_seam(work: Workspace, edge: Manifold, support: Manifold, rider: int) -> None:
    """Take the sting out of the contacts of `edge`, if they are ghosts beside those of `support`."""
    bed = _other_geom(support, rider)
    bed_normal = _normal_towards(work, support, rider)
    up = nearest_face(work, bed, bed_normal)
    down = scale(up, -1.0)
    edge_cosine = dot(_normal_towards(work, edge, rider), up)
    if work.geoms[bed].type == SPHERE_GEOM or 1 - edge_cosine < TILT_RATIO * (1 - dot(bed_normal, up)):
        return

    tolerance = min(FLUSH, FLUSH_SHARE * work.geom_model[0].geom_rbound[rider])
    level = reach(work, bed, up)
    if reach(work, _other_geom(edge, rider), up) > level + tolerance:
        return
    sunk = 0.0
    for index in range(support.start, support.end):
        sunk = max(sunk, -work.contacts[index].gap)
    lowest = -reach(work, rider, down)
    if lowest < level - sunk - tolerance:
        return

    carries = edge_cosine > NEARLY_LEVEL and is_flat_towards(work, rider, down)
    for index in range(edge.start, edge.end):
        work.contacts[index].normal = up if rider == edge.second_geom else down
        work.contacts[index].inert = not carries
