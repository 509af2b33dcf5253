"""OBJ and STL files, read by trimesh. It is imported late, because that is slow and only writing a scene needs it."""

from __future__ import annotations

import warnings
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from butfor.arrays import Floats
from butfor.errors import InputError
from butfor.model.limits import LIMITS, require_within

if TYPE_CHECKING:
    from trimesh import Trimesh

MESH_SUFFIXES = (".obj", ".stl")

FEWEST_VERTICES = 4
"""Fewer points than a tetrahedron's enclose nothing."""

_FLATNESS = 1e-6
"""Points are flat if their least spread is at most this share of their greatest."""


def read_surface(file: Path, transform: Floats) -> Trimesh:
    """Return a file's triangles, with the 3x3 matrix `transform` applied to their corners."""
    import trimesh

    if file.suffix.lower() not in MESH_SUFFIXES:
        raise InputError(f"{file} is not an OBJ or STL file; export it as one")
    require_within(file.stat().st_size, LIMITS.asset_bytes, f"bytes in {file}")
    try:
        # Materials and texture coordinates would split the surface along their seams, and trimesh warns about them.
        with warnings.catch_warnings(action="ignore"):
            loaded = trimesh.load_mesh(
                file, process=False, maintain_order=True, group_material=False, skip_materials=True
            )
        surface = trimesh.Trimesh(loaded.vertices @ transform.T, loaded.faces, process=False)
        surface.remove_unreferenced_vertices()
    except Exception as error:
        raise InputError(f"{file} cannot be read as a mesh ({error}); export it again") from error
    if len(surface.faces) == 0 or not np.isfinite(surface.vertices).all():
        raise InputError(f"{file} holds no triangles, or has corners that are not finite; export it again")
    require_within(len(surface.faces), LIMITS.triangles, f"triangles in {file}")
    # Pieces that touch stay apart where the file gives each its own corners. STL gives every triangle its own.
    if not surface.is_watertight:
        surface.merge_vertices()
    return surface


def convex_pieces(surface: Trimesh, file: Path) -> list[Trimesh]:
    """Return the pieces whose convex hulls stand for a surface in collisions. `file` is for messages."""
    if _is_flat(surface.vertices):
        raise InputError(f"{file} is flat, so it encloses nothing; give it a thickness, or use Plane() or Box(...)")
    if not surface.is_watertight:
        return [surface]
    require_within(surface.body_count, LIMITS.pieces, f"separate pieces in {file}")
    pieces = list(surface.split(only_watertight=False, repair=False))
    return [surface] if any(_is_flat(piece.vertices) for piece in pieces) else pieces


def enclosed_solid(pieces: list[Trimesh]) -> Trimesh:
    """Return one closed surface with the volume and inertia of `convex_pieces`, which are turned to face outwards.

    A piece that lies inside another, and faces the other way, is a cavity, and is left facing inwards.
    """
    import trimesh

    if not pieces[0].is_watertight:
        return pieces[0].convex_hull
    for piece in pieces:
        trimesh.repair.fix_winding(piece)
    # A volume is negative if its surface faces inwards.
    with_volumes = [(piece, piece.volume) for piece in pieces]
    for piece, volume in with_volumes:
        is_cavity = any(_surrounds(other, piece) and volume * other_volume < 0 for other, other_volume in with_volumes)
        faces_inwards = volume < 0
        if faces_inwards != is_cavity:
            piece.invert()
    return trimesh.util.concatenate(pieces)


def _surrounds(outer: Trimesh, inner: Trimesh) -> bool:
    """Return whether the box around one piece lies strictly inside that around another."""
    outer_low, outer_high = outer.bounds
    inner_low, inner_high = inner.bounds
    return bool((outer_low < inner_low).all() and (inner_high < outer_high).all())


def _is_flat(points: Floats) -> bool:
    spreads = np.linalg.svd(points - points.mean(axis=0), compute_uv=False)
    return len(points) < FEWEST_VERTICES or bool(spreads.min() <= _FLATNESS * spreads.max())
