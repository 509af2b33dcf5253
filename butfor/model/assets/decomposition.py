"""Splits a concave shell into the convex pieces that engines collide, and keeps them in the user's cache folder."""

import contextlib
import hashlib
import tempfile
from pathlib import Path

import numpy as np
import platformdirs
from scipy.optimize import linprog
from scipy.spatial import ConvexHull, HalfspaceIntersection, QhullError
from trimesh import Trimesh
from trimesh.convex import convex_hull

from butfor.arrays import Floats
from butfor.errors import InputError
from butfor.model.assets.coacd_process import Attempt, run_coacd
from butfor.model.assets.piece_error import PieceError
from butfor.model.assets.surfaces import capped, is_nearly_closed
from butfor.model.limits import LIMITS

_METHOD = 2
"""Part of a cached result's name. Raise it when a change here should replace what users have cached."""

_GRID = 2.0**-16
"""A shell is recognised by its vertices at this share of its size, so that one result serves it at every scale."""

_MOST_SECONDS = 600.0
"""Of CPU time for one run of CoACD."""

_THINNEST = 1e-5
"""A piece that holds no ball of this radius, as a share of the shell's size, is dropped."""


def convex_pieces(shell: Trimesh, tolerance: float, file: Path) -> list[Trimesh]:
    """Return convex pieces that are within `tolerance` metres of a shell, or nothing if its own hull is.

    No piece reaches outside that hull, so a mesh rests on a floor exactly as it is drawn. `file` is for messages.
    """
    size = shell.extents.max()
    if tolerance >= size or _is_convex(shell):
        return []
    middle = shell.bounds.mean(axis=0)
    unit_shell = Trimesh((shell.vertices - middle) / size, shell.faces, process=False)
    entry = _cache_entry(unit_shell, tolerance / size)
    pieces = _read_cached(entry)
    if pieces is None:
        pieces = _decompose(unit_shell, tolerance / size, file)
        _write_cached(entry, pieces)
    return [convex_hull(middle + size * vertices) for vertices in pieces]


def _is_convex(shell: Trimesh) -> bool:
    return bool(shell.is_watertight and shell.volume > (1 - 1e-6) * shell.convex_hull.volume)


def _decompose(shell: Trimesh, tolerance: float, file: Path) -> list[Floats]:
    """Return the vertices of each piece of a shell of size 1. CoACD only estimates its error, so that is measured."""
    error = PieceError(shell)
    least_error = error.of([shell.convex_hull])
    if least_error <= tolerance:
        return []
    # Left open, a scan with a small hole would be split as a hollow skin, slowly and into many pieces.
    solid = capped(shell) if not shell.is_watertight and is_nearly_closed(shell) else shell
    for number, attempt in enumerate(_attempts(solid, tolerance), start=1):
        label = f"Splitting {file.name} into convex pieces, once; attempt {number}"
        found = run_coacd(solid.vertices, solid.faces, attempt, label)
        if len(found) > LIMITS.pieces:
            break
        pieces = _inside_hull(found, shell)
        if not pieces:
            continue
        found_error = error.of(pieces)
        if found_error <= tolerance:
            return [np.array(piece.vertices) for piece in pieces]
        least_error = min(least_error, found_error)
    raise InputError(
        f"{file} cannot be made to collide as it is drawn: with up to {LIMITS.pieces} convex pieces, the error is "
        f"{least_error / tolerance:.2g} times the tolerance; give Mesh a larger tolerance=, or simplify the mesh"
    )


def _attempts(shell: Trimesh, tolerance: float) -> list[Attempt]:
    """Return settings from the quickest to the finest. Remaking a surface thickens it by up to a voxel."""
    voxels = int(np.clip(1.4 / tolerance, 20, 100))
    remade = [Attempt(share * tolerance, voxels, _MOST_SECONDS) for share in (0.75, 0.45)]
    if shell.is_watertight:
        return [Attempt(share * tolerance, 0, _MOST_SECONDS) for share in (0.85, 0.5)] + remade
    # CoACD either splits an open surface as quickly as a closed one, or never ends.
    seconds = min(10 + len(shell.faces) / 500, _MOST_SECONDS)
    return [Attempt(0.85 * tolerance, 0, seconds), *remade]


def _inside_hull(pieces: list[Floats], shell: Trimesh) -> list[Trimesh]:
    """Return the pieces, given by their vertices, cut back to a shell's hull."""
    outer_planes = ConvexHull(shell.vertices).equations
    kept = []
    for vertices in pieces:
        # Qhull refuses a flat piece, which has no part to play.
        with contextlib.suppress(QhullError):
            heights = (vertices @ outer_planes[:, :3].T + outer_planes[:, 3]).max(axis=0)
            planes = np.vstack([ConvexHull(vertices).equations, outer_planes[heights > 1e-12]])
            centre, radius = _largest_ball(planes)
            if radius > _THINNEST:
                is_cut = (heights > 1e-12).any()
                kept.append(convex_hull(HalfspaceIntersection(planes, centre).intersections if is_cut else vertices))
    return kept


def _largest_ball(planes: Floats) -> tuple[Floats, float]:
    """Return the centre and the radius of the largest ball below all `planes` [N, 4]. It is negative if none fits."""
    distances = np.column_stack([planes[:, :3], np.ones(len(planes))])
    solution = linprog([0, 0, 0, -1], distances, -planes[:, 3], bounds=(None, None)).x
    return solution[:3], float(solution[3])


def _cache_entry(shell: Trimesh, tolerance: float) -> Path:
    digest = hashlib.sha256(f"{_METHOD} {tolerance:.5g}".encode())
    digest.update(np.round(shell.vertices[shell.faces] / _GRID).astype("<i4").tobytes())
    return platformdirs.user_cache_path("butfor") / "pieces" / f"{digest.hexdigest()[:32]}.npz"


def _read_cached(entry: Path) -> list[Floats] | None:
    try:
        with np.load(entry) as stored:
            return list(stored.values())
    except Exception:  # A missing or damaged archive fails in many ways, and is made again.
        return None


def _write_cached(entry: Path, pieces: list[Floats]) -> None:
    """A cache that cannot be written only costs time. Others may read it meanwhile, so an entry appears whole."""
    with contextlib.suppress(OSError):
        entry.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=entry.parent) as folder:
            np.savez(Path(folder, entry.name), *pieces)
            Path(folder, entry.name).replace(entry)
