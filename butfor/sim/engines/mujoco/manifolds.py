"""Read and replace the contacts of one pair of geoms."""

from butfor.compiled.kernels import inlined, routine
from butfor.compiled.vectors import Vector, scale
from butfor.sim.engines.mujoco.contact_scratch import Manifold
from butfor.sim.engines.mujoco.workspace import Workspace
from butfor.sim.engines.reporting import DROPPED_CONTACTS, fail


@inlined
def other_geom(manifold: Manifold, geom: int) -> int:
    return manifold.first_geom + manifold.second_geom - geom


@inlined
def has_geom(manifold: Manifold, geom: int) -> bool:
    return geom in (manifold.first_geom, manifold.second_geom)


@inlined
def sign_towards(manifold: Manifold, geom: int) -> float:
    """The factor that makes a manifold's normals point to one of its geoms."""
    return 1.0 if geom == manifold.second_geom else -1.0


@inlined
def normal_towards(work: Workspace, manifold: Manifold, geom: int) -> Vector:
    return scale(work.contacts[manifold.start].normal, sign_towards(manifold, geom))


@inlined
def body_of(work: Workspace, manifold: Manifold, geom: int) -> int:
    """The body that one of a manifold's geoms belongs to."""
    contact = work.contacts[manifold.start]
    return contact.second if geom == manifold.second_geom else contact.first


@inlined
def depth_of(work: Workspace, manifold: Manifold) -> float:
    """How far a manifold's geoms are inside each other, or zero."""
    depth = 0.0
    for index in range(manifold.start, manifold.end):
        depth = max(depth, -work.contacts[index].gap)
    return depth


@routine
def resize_manifold(work: Workspace, index: int, count: int) -> None:
    """Give a manifold `count` contacts, at least one, by moving the later ones. New contacts are copies of its first.

    If there is no room, the world fails.
    """
    scratch = work.contact_scratch[0]
    manifold = scratch.manifolds[index]
    growth = manifold.start + count - manifold.end
    if work.contact_count + growth > work.contact_room:
        fail(work, DROPPED_CONTACTS)
        return
    for rank in range(work.contact_count - manifold.end):
        source = work.contact_count - 1 - rank if growth > 0 else manifold.end + rank
        work.contacts[source + growth] = work.contacts[source]
    for added in range(manifold.end, manifold.end + growth):
        work.contacts[added] = work.contacts[manifold.start]
    work.contact_count += growth
    manifold.end += growth
    for later in range(index + 1, scratch.manifold_count):
        scratch.manifolds[later].start += growth
        scratch.manifolds[later].end += growth
