"""Normals that make a mesh look round where it is meant to be, and leave its creases sharp."""

import numpy as np

from butfor.arrays import Floats
from butfor.render.vector_arrays import inner, unit

_CREASE_COSINE = 0.766
"""Faces that meet at under 40 degrees are taken to be one curved surface."""

_MOST_NEIGHBOURS = 24
"""A corner is averaged with this many of its vertex's other corners on either side, which bounds a fan's cost."""


def corner_normals(corners: Floats) -> Floats:
    """Return unit normals [N, 3, 3] for triangles [N, 3, 3], weighted by area. Corners at one place are one vertex."""
    points = corners.reshape(-1, 3)
    # Sorting brings each vertex's corners together. The arrays below are in this order.
    order = np.lexsort(points.T)
    starts_vertex = (np.diff(points[order], axis=0, prepend=np.nan) != 0).any(axis=1)
    vertex = np.cumsum(starts_vertex)
    triangle = order // 3
    area_normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])[triangle]
    face_normals = unit(area_normals)

    totals = area_normals.copy()
    for gap in range(1, _MOST_NEIGHBOURS + 1):
        first = np.flatnonzero(vertex[:-gap] == vertex[gap:])
        first = first[inner(face_normals[first], face_normals[first + gap]) > _CREASE_COSINE]
        second = first + gap
        totals[first] += area_normals[second]
        totals[second] += area_normals[first]
    return unit(totals)[np.argsort(order)].reshape(corners.shape)


def bulge(corners: Floats, normals: Floats) -> float:
    """Return a little more than the height of the curved surface above the flat triangles, for nine in ten of them."""
    edges = corners - np.roll(corners, 1, axis=1)
    turns = normals - np.roll(normals, 1, axis=1)
    # An arc rises above its chord by an eighth of this product. A fifth leaves a margin.
    products = np.abs(inner(turns, edges)).max(axis=1)
    return float(np.quantile(products, 0.9, method="higher") / 5)
