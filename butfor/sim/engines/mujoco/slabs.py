"""Let a geom that lies across several flush pieces of one rigid surface touch them where it would touch one slab.

The pieces would add contacts along their seams, which move the pressure, and so change how a spinning body slows and
where a tumbling one is struck. So the *rider* is collided with a spare box that continues their face. Its contacts
replace theirs, provided that each lies in one of the pieces.
"""

from butfor.compiled.kernels import inlined
from butfor.compiled.vectors import Vector, add_scaled, dot, length, scale, unit
from butfor.sim.engines.mujoco.geoms import collide_geoms, place_geom
from butfor.sim.engines.mujoco.hulls import contains, flush_tolerance, is_polyhedron, nearest_face, reach
from butfor.sim.engines.mujoco.manifolds import (
    body_of,
    has_geom,
    normal_towards,
    other_geom,
    resize_manifold,
    sign_towards,
)
from butfor.sim.engines.mujoco.workspace import Workspace
from butfor.sim.engines.pairs import CONTACT_MARGIN
from butfor.sim.engines.primitives import BOX

NO_PIECE = -1


@inlined
def join_pieces(work: Workspace, index: int, rider: int) -> None:
    """Replace a manifold by a slab's, along with the rider's others on the same face, if there are any."""
    scratch = work.contact_scratch[0]
    manifold = scratch.manifolds[index]
    bed = other_geom(manifold, rider)
    if manifold.joined or not is_polyhedron(work, bed):
        return
    surface = body_of(work, manifold, bed)
    # A movable surface of one geom has no seams, and one that is smaller than the rider cannot cover its contacts.
    is_wide = length(work.shapes[surface].half_size) > work.geom_model[0].geom_rbound[rider]
    if not (work.bodies[surface].fixed or is_wide):
        return
    up = nearest_face(work, bed, normal_towards(work, manifold, rider))
    level = reach(work, bed, up)
    piece_count = _find_pieces(work, rider, surface, up, level)
    if piece_count < 2:
        return

    _place_slab(work, rider, up, level)
    count = collide_geoms(work, scratch.slab, rider, CONTACT_MARGIN)
    covered = count > 0
    for point in range(count):
        scratch.owners[point] = NO_PIECE
        for rank in range(piece_count):
            piece = other_geom(scratch.manifolds[scratch.pieces[rank]], rider)
            # A contact that lies in two pieces goes to the later.
            if contains(work, piece, work.geom_contacts[point].pos, flush_tolerance(work, rider)):
                scratch.owners[point] = scratch.pieces[rank]
        covered &= scratch.owners[point] != NO_PIECE
    if covered:
        for rank in range(piece_count):
            _take_own_contacts(work, scratch.pieces[rank], rider, count)


@inlined
def _find_pieces(work: Workspace, rider: int, surface: int, up: Vector, level: float) -> int:
    """Fill `pieces` with a rider's manifolds on geoms that move with body `surface` and end at a level. Count them."""
    scratch = work.contact_scratch[0]
    count = 0
    for index in range(scratch.manifold_count):
        manifold = scratch.manifolds[index]
        if not has_geom(manifold, rider):
            continue
        piece = other_geom(manifold, rider)
        body = body_of(work, manifold, piece)
        is_rigid = body == surface or (work.bodies[body].fixed and work.bodies[surface].fixed)
        may_join = is_rigid and is_polyhedron(work, piece) and not manifold.joined
        if may_join and abs(reach(work, piece, up) - level) < flush_tolerance(work, rider):
            scratch.pieces[count] = index
            count += 1
    return count


@inlined
def _place_slab(work: Workspace, rider: int, up: Vector, level: float) -> None:
    """Make the spare box a cube that is wider than the rider, and lies under it with a face at the level."""
    slab = work.contact_scratch[0].slab
    model = work.geom_model[0]
    half_side = 2 * model.geom_rbound[rider]
    model.geom_size[slab] = half_side, half_side, half_side
    model.geom_rbound[slab] = 2 * half_side
    above = work.geom_data[0].geom_xpos[rider]
    centre = add_scaled(above, up, level - half_side - dot(above, up))
    # The shortest turn of the z axis onto the nearer end of that line.
    x, y, z = up if up[2] > 0 else scale(up, -1.0)
    place_geom(work, BOX, slab, centre, unit((1 + z, -y, x, 0.0)))


@inlined
def _take_own_contacts(work: Workspace, index: int, rider: int, count: int) -> None:
    """Give a manifold those of the slab's `count` contacts that it owns, or else one that is inert."""
    scratch = work.contact_scratch[0]
    manifold = scratch.manifolds[index]
    manifold.joined = True
    owned = 0
    for point in range(count):
        owned += scratch.owners[point] == index
    resize_manifold(work, index, max(owned, 1))
    work.contacts[manifold.start].inert = True
    slot = manifold.start
    for point in range(count):
        if scratch.owners[point] == index and slot < manifold.end:
            found = work.geom_contacts[point]
            contact = work.contacts[slot]
            contact.gap = found.dist
            contact.point = found.pos
            contact.normal = scale(found.normal, sign_towards(manifold, rider))
            contact.inert = False
            slot += 1
