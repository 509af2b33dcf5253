"""Turn the contacts of single geoms into those of the surfaces that they form.

This is compiled by itself and called by its address, so that Numba does not build it again with each of its callers.
"""

import functools

from numba import types

from butfor.compiled.kernels import Callback, callback, inlined
from butfor.compiled.structs import call
from butfor.sim.engines.mujoco.first_touch import restore_first_touch
from butfor.sim.engines.mujoco.manifolds import has_geom, other_geom
from butfor.sim.engines.mujoco.native import PLANE_GEOM
from butfor.sim.engines.mujoco.seams import may_be_seam, may_have_seams, smooth_seam
from butfor.sim.engines.mujoco.slabs import join_pieces
from butfor.sim.engines.mujoco.workspace import Workspace, workspace_at


@inlined
def refine_contacts(work: Workspace) -> None:
    """Refine `work.contacts`, whose geoms must still be placed as they were when they collided."""
    scratch = work.contact_scratch[0]
    if work.contact_count > 0:
        call(scratch.refine_function, (work,))


@functools.cache
def refine_function() -> Callback:
    """The compiled function whose address is a `ContactScratch`'s `refine_function`."""
    return callback(types.int32(types.intp))(_refine)


@inlined
def _may_ride_seams(work: Workspace, geom: int) -> bool:
    """Whether a geom touches several others. A plane's contacts are right as they are."""
    if work.geoms[geom].type == PLANE_GEOM:
        return False
    scratch = work.contact_scratch[0]
    touched = 0
    for index in range(scratch.manifold_count):
        touched += has_geom(scratch.manifolds[index], geom)
    return touched > 1


def _refine(address: int) -> int:
    work: Workspace = workspace_at(address)[0]
    scratch = work.contact_scratch[0]
    for index in range(scratch.manifold_count):
        restore_first_touch(work, index)
    for index in range(scratch.manifold_count):
        edge = scratch.manifolds[index]
        for side in range(2):
            rider = edge.second_geom if side else edge.first_geom
            if not (may_have_seams(work, other_geom(edge, rider)) and _may_ride_seams(work, rider)):
                continue
            join_pieces(work, index, rider)
            for other in range(scratch.manifold_count):
                support = scratch.manifolds[other]
                if other != index and has_geom(support, rider) and may_be_seam(work, edge, support, rider):
                    smooth_seam(work, edge, support, rider)
    return 0
