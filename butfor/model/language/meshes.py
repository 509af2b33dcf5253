"""Shapes from mesh files. A scene keeps the triangles and never the path."""

from __future__ import annotations

import math
import numbers
import os
from dataclasses import dataclass
from typing import Literal

import numpy as np

from butfor.errors import InputError
from butfor.model.assets.numbers import as_tensor, as_triangles, as_vector
from butfor.model.expressions.tree import Expression
from butfor.model.language.paths import asset_file
from butfor.model.language.shapes import Shape
from butfor.model.limits import LIMITS, require_within
from butfor.model.world import Part, Vector

_TO_Z_UP = {
    "x": np.array([[0, -1, 0], [0, 0, -1], [1, 0, 0]]),
    "y": np.array([[1, 0, 0], [0, 0, -1], [0, 1, 0]]),
    "z": np.eye(3),
}

_FINEST_TOLERANCE = 0.005
"""CoACD makes no finer pieces."""


@dataclass(frozen=True, kw_only=True)
class MeshShape(Shape):
    """The shape of a mesh, with the measurements that help to place it.

    Attributes:
        center: The centre of mass, in metres from the file's origin.
        low: The least corner of the box around it, relative to that centre.
        high: The greatest corner.
        volume: Cubic metres.
    """

    center: Vector
    low: Vector
    high: Vector
    volume: float


def Mesh(
    path: str | os.PathLike[str],
    scale: float | Vector = 1.0,
    up: Literal["y", "z"] | None = None,
    *,
    tolerance: float = 0.02,
) -> MeshShape:
    """Return the shape of a solid of uniform density from a mesh file, for `Body`.

    It collides as it is drawn. A concave mesh is split into convex pieces for that, which takes from seconds to minutes
    the first time. A surface that encloses nothing, such as a single sheet, has the mass distribution of its hull.

    Args:
        path: An OBJ, STL, PLY, glTF, GLB or DAE file. A relative path starts at the folder of the file that names it.
        scale: Metres for each of the file's units: one number, or one for each of its axes. It is no expression.
            The units that a DAE file states have been applied already.
        up: The file's vertical axis. By default it is y for glTF, what a DAE file states, and z for the others.
        tolerance: How far what collides may be from what is drawn, as a share of the longest side. At 1, each closed
            piece collides as its convex hull.

    Returns:
        A shape whose origin is its centre of mass, with the attributes `center`, `low`, `high` and `volume`.
    """
    # These import libraries that are slow to load, and that only a scene with a mesh needs.
    from butfor.model.assets.decomposition import convex_pieces
    from butfor.model.assets.mesh_files import read_mesh_file
    from butfor.model.assets.surfaces import enclosed_solid, shells_of, welded

    if up not in (None, "y", "z"):
        raise InputError(f'up must be "y" or "z", not {up!r}')
    if not (isinstance(tolerance, numbers.Real) and _FINEST_TOLERANCE <= tolerance <= 1):
        raise InputError(f"tolerance is a share of the mesh's size, from {_FINEST_TOLERANCE} to 1, not {tolerance!r}")
    factors = _scale_factors(scale)
    file = asset_file(path)
    drawn = read_mesh_file(file)
    surface = welded((drawn.corners * factors) @ _TO_Z_UP[up or drawn.up or "z"].T)
    shells = shells_of(surface, file)
    solid = enclosed_solid(shells)
    center = solid.center_mass
    low, high = surface.bounds - center

    parts = []
    for shell in shells:
        pieces = convex_pieces(shell, tolerance * surface.extents.max(), file)
        centred = tuple(as_triangles(piece.vertices - center, piece.faces) for piece in pieces)
        mesh = as_triangles(shell.vertices - center, shell.faces)
        parts.append(Part("mesh", mesh=mesh, pieces=centred, tolerance=float(tolerance) if pieces else 0.0))
    require_within(sum(len(part.pieces) or 1 for part in parts), LIMITS.pieces, f"convex pieces in {file}")
    return MeshShape(
        "compound",
        parts=tuple(parts),
        inertia=as_tensor(solid.moment_inertia / solid.volume),
        center=as_vector(center),
        low=as_vector(low),
        high=as_vector(high),
        volume=float(solid.volume),
    )


def _scale_factors(scale: float | Vector) -> Vector:
    factors = tuple(scale) if isinstance(scale, tuple | list | np.ndarray) else (scale, scale, scale)
    if any(isinstance(factor, Expression) for factor in factors):
        raise InputError("a mesh has the same scale in every episode; give a number, or an option of the scene")
    if len(factors) != 3 or not all(np.isreal(factor) and 0 < factor < math.inf for factor in factors):
        raise InputError(f"scale must be one number above zero, or three, not {scale!r}")
    return as_vector(factors)
