"""Masks and depth agree with MuJoCo's OpenGL renderer, and with closed forms."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

from butfor.model.world import Solid, World
from butfor.render import Renderer, extrinsics, intrinsics
from tests.render import opengl, stages


@opengl.needed
@pytest.mark.parametrize(
    ("width", "camera"), [(256, (0.7, -1.7, 1.0)), (322, (-1.2, 1.2, 0.5)), (256, (0, 0, 2.3))], ids=str
)
def test_every_shape_matches_opengl(width, camera):
    world, frames = stages.carousel(stages.every_shape(), 60)
    frames = replace(frames, camera_position=camera)[[3, 47]]
    images = Renderer(world, width, 256).draw(frames)
    depth, mask = opengl.depth_and_mask(world, frames, width, 256)
    near = images["depth"] < 5
    flat = (ndimage.maximum_filter(depth, (1, 3, 3)) - ndimage.minimum_filter(depth, (1, 3, 3))) < 0.02 * depth
    for number, body in enumerate(world.bodies, 1):
        ours, theirs = (images["mask"] == number) & near, (mask == number) & near
        assert (ours & theirs).sum() / (ours | theirs).sum() >= 0.99, body.name
        inside = ndimage.binary_erosion(theirs, np.ones((1, 3, 3))) & flat
        assert inside.sum() > 50, body.name
        assert np.abs(images["depth"][inside] - depth[inside]).max() < 0.001, body.name


def world_points(frames, depth):
    """Pixels lifted into the world, by the documented convention."""
    height, width = depth.shape
    row, column = np.mgrid[:height, :width]
    lens, pose = intrinsics(frames.field_of_view, width, height), extrinsics(frames.camera_position, frames.look_at)
    rays = np.stack([column, row, np.ones_like(row)], axis=-1) @ np.linalg.inv(lens[0]).T
    return (rays * np.minimum(depth, 1e6)[..., None] - pose[0, :3, 3]) @ pose[0, :3, :3]


@pytest.mark.parametrize("distance", [1, 30])
def test_depth_and_camera_matrices_put_pixels_back_on_the_ball(distance):
    world, frames = stages.carousel(stages.primitives("sphere"), 1)
    centre = frames.position[0, 1]
    frames = replace(frames, look_at=centre, camera_position=centre + distance * 0.6, field_of_view=30 / distance)
    images = Renderer(world, 61, 47).draw(frames)
    points, mask = world_points(frames, images["depth"][0]), images["mask"][0]
    assert np.abs(np.linalg.norm(points[mask == 2] - centre, axis=1) - 0.12).max() < 1e-4
    assert np.abs(points[mask == 1][:, 2]).max() < 1e-4


def test_the_focal_length_follows_the_field_of_view():
    degrees = np.array([0.01, 20, 45, 90, 150, 179])
    np.testing.assert_allclose(intrinsics(degrees, 64, 48)[:, 1, 1], 24 / np.tan(np.radians(degrees / 2)), rtol=1e-12)


@pytest.mark.parametrize("body", stages.every_shape(), ids=lambda body: body.name)
def test_a_shadow_is_the_outline_that_the_light_sees(body):
    world, frames = stages.carousel([body], 1)
    centre, light = np.array([0, 0, 0.5]), np.array([1, 0.2, -1])
    scene = replace(frames, position=[[(0, 0, 0), centre]], light_direction=light)
    above = replace(scene, camera_position=(0.5, 0.1, 1.2), look_at=(0.5, 0.1, 0), field_of_view=28)
    images = Renderer(world, 128, 128).draw(above)
    assert (images["mask"] == 1).all()
    dark = images["rgb"][0, ..., 0] < 165

    from_light = replace(scene, camera_position=centre - 100 * light, look_at=centre, field_of_view=0.25)
    outline = Renderer(world, 512, 512).draw(from_light, ["mask"])["mask"][0] == 2
    pose = extrinsics(from_light.camera_position, from_light.look_at)[0]
    seen = (world_points(above, images["depth"][0]) @ pose[:3, :3].T + pose[:3, 3]) @ intrinsics([0.25], 512, 512)[0].T
    column, row = np.moveaxis(np.rint(seen[..., :2] / seen[..., 2:]).astype(int).clip(0, 511), -1, 0)
    assert (dark & outline[row, column]).sum() / (dark | outline[row, column]).sum() > 0.96


def test_no_ray_slips_between_a_meshs_triangles():
    world, frames = stages.carousel([stages.ring(around=120, across=60)], 8)
    frames = replace(frames, look_at=frames.position[:, 1], field_of_view=8)
    for mask in Renderer(world, 192, 192).draw(frames, ["mask"])["mask"] == 2:
        gaps, _ = ndimage.label(~mask, np.ones((3, 3)))
        assert mask.sum() > 3000
        assert np.bincount(gaps.ravel()).min() > 4


def test_a_patch_flush_with_the_floor_shows_whole():
    world = World((stages.FLOOR, Solid("patch", "box", fixed=True)))
    _, frames = stages.carousel(stages.primitives("box"), 1)
    frames = replace(frames, position=[[(0, 0, 0), (0, 0, -0.05)]], orientation=(1, 0, 0, 0), size=(1, 1, 0.1))
    images = Renderer(world, 96, 96).draw(frames)
    over = (np.abs(world_points(frames, images["depth"][0])[..., :2]) < 0.499).all(axis=-1)
    assert over.sum() > 500
    assert (images["mask"][0][over] == 2).all()
