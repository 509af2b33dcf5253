"""Normals that make a mesh look round where it is meant to be, and leave its creases sharp."""

import numpy as np

from butfor.arrays import Floats
from butfor.compiled.lane_vectors import inner, unit

# Faces that meet at under 40 degrees are taken to be one curved surface.
_COS_CREASE = 0.766
# A corner hears from this many of its vertex's other corners on either side, which bounds the work at a fan's hub.
_NEIGHBOURS = 24


def corner_normals(corners: Floats) -> Floats:
    """Unit normals [N, 3, 3] for triangles [N, 3, 3], weighted by area. Corners at one place are one vertex."""
    points = corners.reshape(-1, 3)
    order = np.lexsort(points.T)
    vertex = np.cumsum((np.diff(points[order], axis=0, prepend=np.nan) != 0).any(axis=1))
    area = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])[order // 3]
    facing, total = unit(area), area.copy()
    for gap in range(1, _NEIGHBOURS + 1):
        first = np.flatnonzero(vertex[:-gap] == vertex[gap:])
        first = first[inner(facing[first], facing[first + gap]) > _COS_CREASE]
        total[first] += area[first + gap]
        total[first + gap] += area[first]
    return unit(total)[np.argsort(order)].reshape(corners.shape)


def bulge(corners: Floats, normals: Floats) -> float:
    """A little more than the height of the curved surface above the flat triangles, for nine in ten of them."""
    heights = inner(normals - np.roll(normals, 1, axis=1), corners - np.roll(corners, 1, axis=1))
    return float(np.quantile(np.abs(heights).max(axis=1), 0.9, method="higher") / 5)
