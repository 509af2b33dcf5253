"""The memory in which contacts are found and impacts are passed on. The workspace points to one `ContactScratch`."""

import mujoco
import numpy as np

from butfor.compiled.vectors import Vector
from butfor.sim.engines.mujoco.native import MOST_GEOM_CONTACTS
from butfor.sim.engines.records import CArray, table_of


class Manifold:
    """The contacts of two geoms, which follow each other in `work.contacts`."""

    first_geom: int
    second_geom: int
    start: int
    end: int  # one past the last
    joined: bool  # whether its contacts are those of a slab


class Hull:
    """A geom's outline. Only a mesh has vertices and faces here."""

    first_vertex: int
    end_vertex: int
    first_face: int
    end_face: int

    # A box around a compound's part, in the geom's own frame.
    centre: Vector
    half_size: Vector

    # The corners of a box around the geom as it was last placed, along the world's axes.
    low: Vector
    high: Vector


class ContactScratch:
    hulls: CArray[Hull]  # for each geom
    vertices: CArray[Vector]  # of all meshes, each in its geom's frame
    face_normals: CArray[Vector]
    face_corners: CArray[Vector]  # one point of each face
    manifolds: CArray[Manifold]  # those of `work.contacts`
    manifold_count: int
    refine_function: int  # the address of `refining.refine_function`
    slab: int  # a spare box among the geoms
    pieces: CArray[int]  # the manifolds that it stands in for
    owners: CArray[int]  # for each of its contacts: one of those
    smooth_acceleration: CArray[float]  # an island's `qacc_smooth`, while that holds the impulses of an impact


def contact_arrays(geom_model: mujoco.MjModel, contact_room: int, most_dofs: int) -> dict[str, np.ndarray | int]:
    """The arrays that a `ContactScratch` points to, and its `slab`, by the names of its fields."""
    hulls = table_of(Hull, geom_model.ngeom)
    hulls["centre"] = geom_model.geom_aabb[:, :3]
    hulls["half_size"] = geom_model.geom_aabb[:, 3:]
    is_mesh = geom_model.geom_type == mujoco.mjtGeom.mjGEOM_MESH
    meshes = geom_model.geom_dataid[is_mesh]
    hulls["first_vertex"][is_mesh] = geom_model.mesh_vertadr[meshes]
    hulls["end_vertex"][is_mesh] = geom_model.mesh_vertadr[meshes] + geom_model.mesh_vertnum[meshes]
    hulls["first_face"][is_mesh] = geom_model.mesh_polyadr[meshes]
    hulls["end_face"][is_mesh] = geom_model.mesh_polyadr[meshes] + geom_model.mesh_polynum[meshes]
    vertices = np.array(geom_model.mesh_vert, np.float64)
    corners_in_mesh = geom_model.mesh_polyvert[geom_model.mesh_polyvertadr]
    corners = corners_in_mesh + np.repeat(geom_model.mesh_vertadr, geom_model.mesh_polynum)
    return {
        "hulls": hulls,
        "vertices": vertices,
        "face_corners": vertices[corners],
        "slab": geom_model.ngeom - 1,
        "pieces": np.zeros(geom_model.ngeom, np.int64),
        "owners": np.zeros(MOST_GEOM_CONTACTS, np.int64),
        "face_normals": np.array(geom_model.mesh_polynormal),
        "manifolds": table_of(Manifold, contact_room),
        "smooth_acceleration": np.zeros(most_dofs),
    }
