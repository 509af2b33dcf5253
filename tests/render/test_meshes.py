"""A mesh looks like the shape that it stands for."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

from butfor.model.world import Part, Solid, Triangles
from butfor.render import Renderer
from tests.render import stages


def close_up(part):
    world, frames = stages.carousel([Solid("body", "compound", parts=(part,))], 40)
    frames = replace(frames, look_at=frames.position[:, 1], field_of_view=12)[::13]
    return Renderer(world, 96, 96).draw(frames)


def difference(part, expected):
    """The largest difference in colour on the body, away from its outline and its creases."""
    found, wanted = close_up(part), close_up(expected)
    smooth = ndimage.morphological_gradient(wanted["rgb"], (1, 3, 3, 1)).max(axis=-1) < 20
    inside = ndimage.binary_erosion(wanted["mask"] == 2, np.ones((1, 5, 5))) & smooth
    assert inside.sum() > 4000
    return np.abs(found["rgb"].astype(int) - wanted["rgb"])[inside].max()


def test_a_ball_of_triangles_shows_no_facets_and_does_not_shade_itself():
    assert difference(Part("mesh", mesh=stages.faceted("sphere")), Part("sphere", stages.SIZES["sphere"])) <= 12


def test_a_box_of_triangles_keeps_its_creases():
    assert difference(Part("mesh", mesh=stages.faceted("box")), Part("box", stages.SIZES["box"])) <= 1


@pytest.mark.parametrize(
    "rewrite",
    [
        lambda mesh: Triangles(mesh.vertices, mesh.faces[:, ::-1]),
        lambda mesh: Triangles(mesh.vertices[mesh.faces.ravel()], np.arange(mesh.faces.size).reshape(-1, 3)),
        lambda mesh: Triangles(mesh.vertices, np.concatenate([mesh.faces, [(0, 0, 0), (0, 1, 1)]])),
    ],
    ids=["wound inwards", "vertices not shared", "triangles without area"],
)
def test_the_way_a_surface_is_written_does_not_show(rewrite):
    ball = stages.faceted("sphere")
    assert difference(Part("mesh", mesh=rewrite(ball)), Part("mesh", mesh=ball)) <= 1


def test_a_mesh_shades_itself():
    """A roof over a slab, in one mesh and as two boxes."""
    box, size, lift = stages.faceted("box"), stages.SIZES["box"], (0.1, 0.05, 0.16)
    both = Triangles(np.vstack([box.vertices, box.vertices + lift]), np.vstack([box.faces, box.faces + 400]))
    pictures = []
    for parts in [(Part("mesh", mesh=both),), (Part("box", size), Part("box", size, lift))]:
        world, frames = stages.carousel([Solid("body", "compound", parts=parts)], 1)
        frames = replace(frames, orientation=(1, 0, 0, 0), look_at=frames.position[:, 1], field_of_view=20)
        pictures.append(Renderer(world, 96, 96).draw(replace(frames, light_direction=(-0.5, 0.1, -1)))["rgb"])
    assert np.abs(pictures[0].astype(int) - pictures[1]).mean() < 0.05
