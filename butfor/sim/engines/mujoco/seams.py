"""Seams. Where two geoms make one flush surface, the edge between them is not there for what slides or rolls over it.

Each pair of geoms collides alone. So a *rider* that lies on the face of one geom, its *bed*, meets the edge of the next
as an obstacle. That contact is a ghost if the obstacle does not rise above the plane of the face, and the rider is no
further below the plane than it has sunk into the bed. Only contacts that share a movable body are compared, and a ghost
is still reported, so locality is kept.
"""

import math

from butfor.compiled.kernels import inlined
from butfor.compiled.vectors import dot, scale
from butfor.sim.engines.mujoco.contact_scratch import Manifold
from butfor.sim.engines.mujoco.hulls import flush_tolerance, is_flat_towards, nearest_face, reach
from butfor.sim.engines.mujoco.manifolds import body_of, depth_of, normal_towards, other_geom, sign_towards
from butfor.sim.engines.mujoco.native import PLANE_GEOM, SPHERE_GEOM
from butfor.sim.engines.mujoco.workspace import Workspace

PARALLEL = math.cos(3e-4)
"""Normals whose cosine is above this are the same."""

OPPOSED = -0.5
"""Normals whose cosine is below this hold a rider from opposite sides."""

NEARLY_LEVEL = math.cos(0.2)
"""A flat rider's ghost still carries it, if the cosine of its normal with the face's is above this."""

TILT_RATIO = 16.0
"""How many times further a ghost's cosine with the face must be from 1 than the bed's. In a groove they are alike."""


@inlined
def may_have_seams(work: Workspace, geom: int) -> bool:
    """A plane has no edge, and a ball continues no surface."""
    return work.geoms[geom].type not in (PLANE_GEOM, SPHERE_GEOM)


@inlined
def may_be_seam(work: Workspace, edge: Manifold, support: Manifold, rider: int) -> bool:
    """Whether two of a rider's manifolds are in one island, and push it in directions that could be one surface's."""
    on_edge = work.contacts[edge.start]
    on_bed = work.contacts[support.start]
    if on_edge.inert or on_bed.inert or edge.joined:
        return False
    same_bodies = on_edge.first == on_bed.first and on_edge.second == on_bed.second
    if work.bodies[body_of(work, edge, rider)].fixed and not same_bodies:
        return False
    return OPPOSED < dot(normal_towards(work, edge, rider), normal_towards(work, support, rider)) < PARALLEL


@inlined
def smooth_seam(work: Workspace, edge: Manifold, support: Manifold, rider: int) -> None:
    """Level the contacts of `edge`, or make them inert, if they are ghosts beside those of `support`."""
    bed = other_geom(support, rider)
    bed_normal = normal_towards(work, support, rider)
    up = nearest_face(work, bed, bed_normal)
    down = scale(up, -1.0)
    edge_cosine = dot(normal_towards(work, edge, rider), up)
    if work.geoms[bed].type == SPHERE_GEOM or 1 - edge_cosine < TILT_RATIO * (1 - dot(bed_normal, up)):
        return

    tolerance = flush_tolerance(work, rider)
    level = reach(work, bed, up)
    if reach(work, other_geom(edge, rider), up) > level + tolerance:
        return
    lowest = -reach(work, rider, down)
    if lowest < level - depth_of(work, support) - tolerance:
        return

    carries = edge_cosine > NEARLY_LEVEL and is_flat_towards(work, rider, down)
    for index in range(edge.start, edge.end):
        work.contacts[index].normal = scale(up, sign_towards(edge, rider))
        work.contacts[index].inert = not carries
