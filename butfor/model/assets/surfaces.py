"""Turns a file's loose triangles into shells, which are closed where the file allows, and finds what they enclose."""

from pathlib import Path

import numpy as np
import trimesh
from trimesh import Trimesh

from butfor.arrays import Floats, Indices
from butfor.errors import InputError
from butfor.model.limits import LIMITS, require_within

FEWEST_VERTICES = 4
"""Fewer points than a tetrahedron's enclose nothing."""

_FLATNESS = 1e-6
"""Points are flat if their least spread is at most this share of their greatest."""

_WELD = 2.0**-24
"""Corners that round to the same multiple of this share of the mesh's size are one vertex."""

_LEAK = 0.02
"""A surface with small holes counts as closed while they change its volume by less than this share."""


def welded(corners: Floats) -> Trimesh:
    """Return triangles [F, 3, 3] as a surface, in the same order, with one vertex wherever corners coincide."""
    points = corners.reshape(-1, 3)
    cells = np.round(points / (_WELD * np.ptp(points, axis=0).max())).astype(np.int64)
    first, vertex_of_corner = trimesh.grouping.unique_rows(cells)
    faces = vertex_of_corner.reshape(-1, 3)
    has_three_vertices = (faces != np.roll(faces, 1, axis=1)).all(axis=1)
    return _surface(points[first], _one_sided(faces[has_three_vertices]))


def shells_of(surface: Trimesh, file: Path) -> list[Trimesh]:
    """Return the closed pieces of a surface, facing outwards, or else the whole surface as the only one.

    A piece that lies inside another, and faces the other way, is a cavity. It is returned as a part of that other.
    `file` is for messages.
    """
    if _is_flat(surface.vertices):
        raise InputError(f"{file} is flat, so it encloses nothing; give it a thickness, or use Plane() or Box(...)")
    runs = _closed_runs(surface)
    if not runs:
        return [surface]
    too_many = f"separate pieces in {file}"
    require_within(len(runs), LIMITS.pieces, too_many)
    require_within(sum(run.body_count for run in runs), LIMITS.pieces, too_many)
    shells = [shell for run in runs for shell in run.split(only_watertight=False, repair=False)]
    if not all(shell.is_watertight and not _is_flat(shell.vertices) for shell in shells):
        return [surface]
    for shell in shells:
        trimesh.repair.fix_winding(shell)
    return _with_cavities(shells)


def enclosed_solid(shells: list[Trimesh]) -> Trimesh:
    """Return a surface with the volume and inertia of what `shells_of` gave. If that encloses nothing, its hull."""
    whole: Trimesh = trimesh.util.concatenate(shells)
    if all(shell.is_watertight for shell in shells):
        return whole
    return capped(whole) if is_nearly_closed(whole) else whole.convex_hull


def capped(surface: Trimesh) -> Trimesh:
    """Return a surface that faces outwards, with each of its holes closed by a fan of triangles around its middle."""
    is_open = trimesh.grouping.group_rows(surface.edges_sorted, require_count=1)
    open_edges = surface.edges[is_open].reshape(-1, 2)
    rim_of_vertex = trimesh.graph.connected_component_labels(open_edges, node_count=len(surface.vertices))
    rims, rim_of_edge = np.unique(rim_of_vertex[open_edges[:, 0]], return_inverse=True)
    middles = np.zeros((len(rims), 3))
    np.add.at(middles, rim_of_edge, surface.vertices[open_edges[:, 0]])
    middles /= np.bincount(rim_of_edge)[:, None]

    fans = np.column_stack([open_edges[:, ::-1], len(surface.vertices) + rim_of_edge])
    closed = Trimesh(np.vstack([surface.vertices, middles]), np.vstack([surface.faces, fans]), process=False)
    if closed.volume < 0:
        closed.invert()
    return closed


def _surface(vertices: Floats, faces: Indices) -> Trimesh:
    used, renumbered = np.unique(faces, return_inverse=True)
    return Trimesh(vertices[used], renumbered.reshape(-1, 3), process=False)


def _one_sided(faces: Indices) -> Indices:
    """Return each face once, if the exporter has written every one twice so that both of its sides show."""
    _, first, copies = np.unique(np.sort(faces, axis=1), axis=0, return_index=True, return_counts=True)
    return faces[np.sort(first)] if (copies > 1).all() else faces


def _closed_runs(surface: Trimesh) -> list[Trimesh]:
    """Cut the list of faces wherever those so far leave no edge open. Returns nothing if the last leaves one.

    Exporters write a file's pieces one after another, so this parts pieces that touch and share vertices.
    """
    _, edge_numbers = trimesh.grouping.unique_rows(surface.edges_sorted)
    # An edge's two uses cancel, so the running sum is zero just where every edge so far has been closed.
    tags = np.random.default_rng(0).integers(2**63, size=len(edge_numbers))[edge_numbers]
    open_after_face = np.bitwise_xor.accumulate(tags)[2::3]
    if open_after_face[-1]:
        return []
    ends = np.flatnonzero(open_after_face == 0) + 1
    if len(ends) > len(surface.faces) // FEWEST_VERTICES:
        return []
    return [_surface(surface.vertices, faces) for faces in np.split(surface.faces, ends[:-1])]


def _with_cavities(shells: list[Trimesh]) -> list[Trimesh]:
    # A volume is negative if its surface faces inwards.
    volumes = [shell.volume for shell in shells]
    groups: dict[int, list[Trimesh]] = {}
    for index in np.argsort(-np.abs(volumes), kind="stable").tolist():
        shell = shells[index]
        hosts = [host for host in groups if volumes[host] * volumes[index] < 0 and _surrounds(shells[host], shell)]
        is_cavity = bool(hosts)
        if (volumes[index] < 0) != is_cavity:
            shell.invert()
        groups.setdefault(hosts[-1] if is_cavity else index, []).append(shell)
    return [trimesh.util.concatenate(groups[index]) for index in sorted(groups)]


def _surrounds(outer: Trimesh, inner: Trimesh) -> bool:
    """Return whether the box around one piece lies strictly inside that around another."""
    outer_low, outer_high = outer.bounds
    inner_low, inner_high = inner.bounds
    return bool((outer_low < inner_low).all() and (inner_high < outer_high).all())


def is_nearly_closed(surface: Trimesh) -> bool:
    """Over a closed surface, the integral of the normal is zero, and that of position times normal is the volume."""
    areas = surface.triangles_cross / 2
    moments = (surface.triangles_center - surface.bounds.mean(axis=0)).T @ areas
    volume = np.trace(moments) / 3
    unevenness = np.abs(moments - volume * np.eye(3)).max()
    leak = np.abs(areas.sum(axis=0)).max() * surface.extents.max() / 2
    return bool(max(unevenness, leak) < _LEAK * abs(volume))


def _is_flat(points: Floats) -> bool:
    if len(points) < FEWEST_VERTICES:
        return True
    spreads = np.linalg.svd(points - points.mean(axis=0), compute_uv=False)
    return bool(spreads.min() <= _FLATNESS * spreads.max())
