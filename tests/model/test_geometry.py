"""A primitive's inertia and bounds are those of the points inside it."""

import numpy as np
import pytest

from butfor.model.geometry import part_reach, primitive_half_size, primitive_moments
from butfor.model.world import Part, Solid, can_collide

PRIMITIVES = {
    "sphere": ((0.7, 0, 0), lambda x, y, z: x**2 + y**2 + z**2 < 0.7**2),
    "box": ((0.8, 1.2, 1.8), lambda x, y, z: (abs(x) < 0.4) & (abs(y) < 0.6) & (abs(z) < 0.9)),
    "cylinder": ((0.5, 1.6, 0), lambda x, y, z: (x**2 + y**2 < 0.5**2) & (abs(z) < 0.8)),
    "capsule": ((0.4, 1.0, 0), lambda x, y, z: x**2 + y**2 + np.maximum(abs(z) - 0.5, 0) ** 2 < 0.4**2),
}


@pytest.mark.parametrize("kind", PRIMITIVES)
def test_moments_and_bounds_match_a_grid_of_points(kind):
    size, contains = PRIMITIVES[kind]
    centres = np.linspace(-0.99, 0.99, 100)
    grid = np.array(np.meshgrid(centres, centres, centres)).reshape(3, -1)
    points = grid[:, contains(*grid)]
    x, y, z = (points**2).mean(axis=1)

    assert primitive_moments(kind, size) == pytest.approx([y + z, x + z, x + y], rel=0.01)
    assert primitive_half_size(kind, size) == pytest.approx(points.max(axis=1), abs=0.011)
    farthest_point = np.linalg.norm(points, axis=0).max()
    corner_of_box = np.linalg.norm(points.max(axis=1) + 0.011)
    assert farthest_point <= part_reach(Part(kind, size)) <= corner_of_box


def test_bodies_collide_unless_both_are_fixed_or_they_share_an_assembly():
    floor = Solid("floor", "plane", fixed=True)
    link = Solid("link", "box", assembly="arm")
    assert can_collide(floor, link)
    assert can_collide(Solid("ball", "sphere"), Solid("crate", "box"))
    assert can_collide(link, Solid("finger", "box", assembly="hand"))
    assert not can_collide(link, Solid("elbow", "box", assembly="arm"))
    assert not can_collide(floor, Solid("wall", "box", fixed=True))
