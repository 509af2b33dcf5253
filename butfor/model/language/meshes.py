"""Shapes from OBJ and STL files. A scene keeps the triangles and never the path."""

from __future__ import annotations

import math
import os
from dataclasses import dataclass
from typing import Literal

import numpy as np

from butfor.errors import InputError
from butfor.model.assets.meshes import convex_pieces, enclosed_solid, read_surface
from butfor.model.assets.numbers import as_tensor, as_triangles, as_vector
from butfor.model.expressions.tree import Expression
from butfor.model.language.paths import asset_file
from butfor.model.language.shapes import Shape
from butfor.model.world import Part, Vector

_TO_Z_UP = {"z": np.eye(3), "y": np.array([[1, 0, 0], [0, 0, -1], [0, 1, 0]])}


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


def Mesh(path: str | os.PathLike[str], scale: float | Vector = 1.0, up: Literal["y", "z"] = "z") -> MeshShape:
    """Return the shape of a solid of uniform density from a mesh file, for `Body`.

    Each closed piece of the surface collides as its convex hull. A surface with holes collides as one hull, and has
    that hull's centre of mass and inertia.

    Args:
        path: An OBJ or STL file. A relative path starts at the folder of the file that names it.
        scale: Metres for each of the file's units: one number, or one for each of its axes. It is no expression.
        up: The file's vertical axis.

    Returns:
        A shape whose origin is its centre of mass, with the attributes `center`, `low`, `high` and `volume`.
    """
    if up not in _TO_Z_UP:
        raise InputError(f'up must be "y" or "z", not {up!r}')
    file = asset_file(path)
    surface = read_surface(file, _TO_Z_UP[up] * _scale_factors(scale))
    pieces = convex_pieces(surface, file)
    solid = enclosed_solid(pieces)
    center = solid.center_mass
    low, high = surface.bounds - center
    return MeshShape(
        "compound",
        parts=tuple(Part("mesh", mesh=as_triangles(piece.vertices - center, piece.faces)) for piece in pieces),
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
