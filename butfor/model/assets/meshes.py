"""Shapes read from OBJ and STL files. A scene keeps the triangles and never the path."""

import inspect
import math
import os
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np

from butfor.arrays import Floats
from butfor.errors import InputError
from butfor.model.expressions.tree import Expression
from butfor.model.language.shapes import Shape
from butfor.model.limits import LIMITS, require_within
from butfor.model.world import Part, Triangles

MESH_SUFFIXES = (".obj", ".stl")
Vector = tuple[float, float, float]
_UPRIGHT = {"z": np.eye(3), "y": np.array([[1, 0, 0], [0, 0, -1], [0, 1, 0]])}


@dataclass(frozen=True, kw_only=True)
class MeshShape(Shape):
    """`center` is the centre of mass in the file's frame. `low` and `high` bound the shape, relative to that centre."""

    center: Vector
    low: Vector
    high: Vector
    volume: float


def Mesh(path: str | os.PathLike[str], scale: float | Vector = 1.0, up: Literal["y", "z"] = "z") -> MeshShape:
    """A solid of uniform density. `scale` turns the file's units into metres, and `up` names its vertical axis.

    Each closed piece of the surface collides as its convex hull. A surface with holes collides as one hull, and has
    that hull's centre of mass and inertia. A relative path starts at the folder of the file that names it.
    """
    if up not in _UPRIGHT:
        raise InputError(f'up must be "y" or "z", not {up!r}')
    file = asset_file(path)
    surface = read_surface(file, _UPRIGHT[up] * _scale_factors(scale))
    pieces = convex_pieces(surface, file)
    solid = _enclosed(pieces)
    center = solid.center_mass
    low, high = surface.bounds - center
    return MeshShape(
        "compound",
        parts=tuple(Part("mesh", mesh=triangles(piece.vertices - center, piece.faces)) for piece in pieces),
        inertia=tensor(solid.moment_inertia / solid.volume),
        center=vector(center),
        low=vector(low),
        high=vector(high),
        volume=float(solid.volume),
    )


def asset_file(path: str | os.PathLike[str]) -> Path:
    """The file that an author means. Where the author's code has no file, paths start at the working directory."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"a file is named by its path, the same in every episode, and not by {path!r}")
    frame = inspect.currentframe()
    while frame and frame.f_globals.get("__name__", "").startswith("butfor.model."):
        frame = frame.f_back
    author = Path(frame.f_code.co_filename if frame else "")
    file = (author.parent if author.is_file() else Path.cwd()) / Path(path).expanduser()
    if not file.is_file():
        raise InputError(f"there is no file {file}; a relative path starts at the folder of the scene's file")
    return file


def read_surface(file: Path, transform: Floats) -> Any:
    """A file's triangles as a `trimesh.Trimesh`, through a 3x3 matrix."""
    import trimesh  # It is slow to import, and only writing a scene needs it.

    if file.suffix.lower() not in MESH_SUFFIXES:
        raise InputError(f"{file} is not an OBJ or STL file; export it as one")
    require_within(file.stat().st_size, LIMITS.asset_bytes, f"bytes in {file}")
    try:
        # Materials and texture coordinates would split the surface along their seams, and trimesh warns about them.
        with warnings.catch_warnings(action="ignore"):
            options = {"maintain_order": True, "group_material": False, "skip_materials": True}
            loaded = trimesh.load_mesh(file, process=False, **options)
        surface = trimesh.Trimesh(loaded.vertices @ transform.T, loaded.faces, process=False)
        surface.remove_unreferenced_vertices()
    except Exception as error:
        raise InputError(f"{file} cannot be read as a mesh ({error}); export it again") from error
    if not len(surface.faces) or not np.isfinite(surface.vertices).all():
        raise InputError(f"{file} holds no triangles, or has corners that are not finite; export it again")
    require_within(len(surface.faces), LIMITS.triangles, f"triangles in {file}")
    # Pieces that touch stay apart where the file gives each its own corners. STL gives every triangle its own.
    if not surface.is_watertight:
        surface.merge_vertices()
    return surface


def convex_pieces(surface: Any, file: Path) -> list[Any]:
    """The pieces whose hulls stand for a surface in collisions."""
    if is_flat(surface.vertices):
        raise InputError(f"{file} is flat, so it encloses nothing; give it a thickness, or use Plane() or Box(...)")
    if not surface.is_watertight:
        return [surface]
    require_within(surface.body_count, LIMITS.pieces, f"separate pieces in {file}")
    pieces = list(surface.split(only_watertight=False, repair=False))
    return [surface] if any(is_flat(piece.vertices) for piece in pieces) else pieces


def _enclosed(pieces: list[Any]) -> Any:
    """A closed surface that faces outwards. A piece inside another, and facing the other way, is a cavity."""
    import trimesh

    if not pieces[0].is_watertight:
        return pieces[0].convex_hull
    for piece in pieces:
        trimesh.repair.fix_winding(piece)
    volumes = [piece.volume for piece in pieces]
    for piece, volume in zip(pieces, volumes, strict=True):
        around = (np.sign(each.bounds - piece.bounds).tolist() == [[-1] * 3, [1] * 3] for each in pieces)
        cavity = any(inside and volume * other < 0 for inside, other in zip(around, volumes, strict=True))
        if cavity != (volume < 0):
            piece.invert()
    return trimesh.util.concatenate(pieces)


def is_flat(points: Floats) -> bool:
    spread = np.linalg.svd(points - points.mean(axis=0), compute_uv=False)
    return len(points) < 4 or bool(spread[-1] <= 1e-6 * spread[0])


def triangles(vertices: Any, faces: Any) -> Triangles:
    return Triangles(np.array(vertices, np.float64), np.array(faces, np.int64))


def vector(values: Any) -> Vector:
    x, y, z = map(float, values)
    return x, y, z


def tensor(matrix: Floats) -> tuple[Vector, ...]:
    return tuple(map(vector, (matrix + matrix.T) / 2))


def _scale_factors(scale: Any) -> Vector:
    factors = tuple(scale) if isinstance(scale, tuple | list | np.ndarray) else (scale,) * 3
    if any(isinstance(factor, Expression) for factor in factors):
        raise InputError("a mesh has the same scale in every episode; give a number, or an option of the scene")
    if len(factors) != 3 or not all(np.isreal(factor) and 0 < factor < math.inf for factor in factors):
        raise InputError(f"scale must be one number above zero, or three, not {scale!r}")
    return vector(factors)
