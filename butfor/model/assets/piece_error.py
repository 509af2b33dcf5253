"""How far some convex pieces are from the surface that they stand for in collisions."""

from collections.abc import Sequence

import numpy as np
import trimesh
from scipy.spatial import ConvexHull, KDTree
from trimesh import Trimesh

from butfor.arrays import Floats

_SURFACE_SAMPLES = 40_000
_PROBES = 10_000
_NEAREST_SAMPLES = 6

_SUSPECTS = 100
"""At most so many of the worst probes are cleared for lying inside the solid, which takes a pass over all triangles."""

_RAYS = 64
"""In so many directions a point looks for a way out of a surface that is not closed."""

_SIDESTEP = 0.003
"""How far from a face its two sides are looked at, as a share of the surface's size."""


class PieceError:
    """Measures pieces against one surface, at seeded random points."""

    def __init__(self, surface: Trimesh) -> None:
        self._triangles = np.array(surface.triangles)
        self._samples, self._sampled_faces = trimesh.sample.sample_surface(surface, _SURFACE_SAMPLES, seed=0)
        self._tree = KDTree(self._samples)
        self._sidestep = _SIDESTEP * surface.extents.max()
        self._sample_normals = surface.face_normals[self._sampled_faces]
        self._is_closed = surface.is_watertight
        self._rays = np.random.default_rng(0).normal(size=(3, _RAYS)).astype(np.float32)

    def of(self, pieces: Sequence[Trimesh]) -> float:
        """Return the largest distance by which the pieces stand proud of the surface, bury it, or leave it bare."""
        planes = [ConvexHull(piece.vertices).equations for piece in pieces]

        joined = trimesh.util.concatenate(pieces)
        on_pieces, faces = trimesh.sample.sample_surface(joined, _PROBES, seed=0)
        sideways = self._sidestep * joined.face_normals[faces]
        exposed = on_pieces[_height_above(on_pieces + sideways, planes) > 0]
        proud = self._worst_outside(self._distance_to_surface(exposed), exposed[:, None])

        on_surface = self._samples[:_PROBES]
        heights = _height_above(on_surface, planes)
        sideways = self._sidestep * self._sample_normals[:_PROBES]
        buried = self._worst_outside(-heights, np.stack([on_surface + sideways, on_surface - sideways], axis=1))
        return max(proud, buried, float(heights.max()))

    def _worst_outside(self, errors: Floats, witnesses: Floats) -> float:
        """Return the largest of `errors` [N] that is not inside the solid, by one of its `witnesses` [N, W, 3]."""
        worst_first = np.argsort(-errors)
        # Spread over all ranks, most densely among the worst, since a mesh can have thousands of inner faces.
        ranks = np.unique(np.geomspace(1, len(errors), _SUSPECTS).astype(int)) - 1
        for suspect in worst_first[ranks]:
            if not all(map(self._is_inside, witnesses[suspect])):
                return float(errors[suspect])
        return 0.0

    def _distance_to_surface(self, points: Floats) -> Floats:
        _, nearest = self._tree.query(points, _NEAREST_SAMPLES)
        repeated = np.repeat(points, _NEAREST_SAMPLES, axis=0)
        closest = trimesh.triangles.closest_point(self._triangles[self._sampled_faces[nearest.ravel()]], repeated)
        distances: Floats = np.linalg.norm(closest - repeated, axis=1).reshape(-1, _NEAREST_SAMPLES).min(axis=1)
        return distances

    def _is_inside(self, point: Floats) -> bool:
        """Return whether rays from a point cross a closed surface an odd number of times, or all meet any other.

        Real files have cracks and inner walls, for which counting means nothing.
        """
        a, b, c = (self._triangles[:, corner] - point for corner in range(3))
        side_normals = np.array([np.cross(a, b), np.cross(b, c), np.cross(c, a)])
        # Each triangle spans a cone from the point. These normals of the cone's sides face into it.
        side_normals *= np.sign(np.vecdot(side_normals[0], c))[:, None]
        rays = self._rays[:, :1] if self._is_closed else self._rays
        crossings = (side_normals.astype(np.float32) @ rays > 0).all(axis=0).sum(axis=0)
        return bool(crossings[0] % 2 if self._is_closed else crossings.all())


def _height_above(points: Floats, planes: Sequence[Floats]) -> Floats:
    """Return how far points are outside the nearest hull, by its faces' planes [F, 4]. Inside one it is negative."""
    heights = np.full(len(points), np.inf)
    for of_hull in planes:
        above = np.full(len(points), -np.inf)
        # A few hundred planes at a time bound the memory for a finely curved hull.
        for some in np.array_split(of_hull, len(of_hull) // 256 + 1):
            above = np.maximum(above, (points @ some[:, :3].T + some[:, 3]).max(axis=1))
        heights = np.minimum(heights, above)
    return heights
