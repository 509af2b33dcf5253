"""The renderer's channels, its look, and what it refuses."""

from dataclasses import replace

import numpy as np
import pytest

from butfor.errors import InputError
from butfor.model.world import Part, Solid, World
from butfor.render import DEPTH_SCALE, Renderer
from tests.render import stages

WORLD, FRAMES = stages.carousel(stages.every_shape(), 3)


@pytest.mark.parametrize(("width", "height", "count"), [(1, 1, 1), (33, 18, 3), (8, 8, 0)])
def test_channels_have_the_documented_shapes_and_types(width, height, count):
    channels = {"rgb": ("u1", 3), "depth": ("f4",), "depth_mm": ("u2",), "mask": ("u1",), "flow": ("f4", 2)}
    images = Renderer(WORLD, width, height).draw(FRAMES[:count], channels, FRAMES[:count])
    for name, (dtype, *pixel) in channels.items():
        assert (images[name].dtype, images[name].shape) == (dtype, (count, height, width, *pixel))
        assert images[name].flags.c_contiguous


def test_millimetres_are_within_half_of_one_and_saturate():
    images = Renderer(WORLD, 64, 256).draw(FRAMES, ["depth", "depth_mm", "mask"])
    np.testing.assert_array_equal(np.isinf(images["depth"]), images["mask"] == 0)
    assert (images["mask"] == 0).any()
    assert np.abs(images["depth_mm"] * DEPTH_SCALE - np.minimum(images["depth"], 65.535)).max() < 0.00051


def test_masks_number_500_bodies():
    world, frames = stages.carousel(stages.primitives(*["sphere"] * 499), 1)
    grid = np.stack([*np.divmod(np.arange(500), 25), np.zeros(500)], axis=-1) * 0.3
    frames = replace(frames, position=grid[None], camera_position=(3, 3.6, 10), look_at=(3, 3.6, 0))
    np.testing.assert_array_equal(np.unique(Renderer(world, 128, 128).draw(frames)["mask"]), np.arange(1, 501))


def test_a_frame_without_a_camera_is_blank():
    images = Renderer(WORLD, 16, 16).draw(replace(FRAMES, field_of_view=[45, np.nan, 45]))
    assert [image.any() for image in images["rgb"]] == [image.any() for image in images["mask"]] == [True, False, True]
    assert np.isinf(images["depth"][1]).all()


def jaggedness(world, frames, side):
    """Each frame's error against 25 samples a pixel, as a share of the error that one sample a pixel has."""
    fine = Renderer(world, 5 * side, 5 * side).draw(frames)["rgb"].astype(float)
    truth = np.sqrt((fine**2).reshape(-1, side, 5, side, 5, 3).mean(axis=(2, 4)))
    coarse = Renderer(world, side, side).draw(frames)["rgb"]
    return np.std(coarse - truth, axis=(1, 2, 3)) / np.std(fine[:, 2::5, 2::5] - truth, axis=(1, 2, 3))


def test_colour_is_anti_aliased():
    assert jaggedness(WORLD, FRAMES[:1], 64) < 0.4


def test_an_outline_is_anti_aliased_in_any_colour_and_on_an_overexposed_floor():
    world, frames = stages.carousel(stages.primitives("box"), 1)
    colors = np.ones((40, 2, 3))
    colors[:, 1] = np.linspace(0, 0.6, 40)[:, None]
    centre = frames.position[0, 1]
    frames = replace(frames[[0] * 40], color=colors, orientation=(1, 0, 0, 0.1), light_direction=(0, 0, -1), ambient=1)
    frames = replace(frames, camera_position=np.add(centre, (0, 0, 1)), look_at=centre, field_of_view=20)
    assert jaggedness(world, frames, 24).max() < 0.4


def test_the_far_floor_does_not_shimmer():
    world, frames = stages.carousel(stages.primitives("sphere"), 2)
    shift = np.array([(0, 0, 0), (0.1, 0.07, 0)])
    frames = replace(frames, camera_position=frames.camera_position + shift, look_at=frames.look_at + shift)
    images = Renderer(world, 128, 128).draw(frames)
    far = (images["depth"][0] > 10) & (images["mask"][0] == 1)
    assert far.sum() > 1000
    assert np.abs(np.diff(images["rgb"].astype(int), axis=0)[0][far]).max() <= 1


@pytest.mark.parametrize("color", [(0.8, 0.2, 0.2), (1, 1, 1), (0, 0, 0)])
@pytest.mark.parametrize("axis", np.eye(3).tolist())
def test_a_balls_spin_shows_about_every_axis(axis, color):
    world, frames = stages.carousel(stages.primitives("sphere"), 1)
    turns = [[(1, 0, 0, 0)] * 2, [(1, 0, 0, 0), (2, *axis)]]
    frames = replace(frames[[0, 0]], orientation=turns, color=color, look_at=frames.position[0, 1], field_of_view=10)
    before, after = Renderer(world, 32, 32).draw(frames)["rgb"].astype(int)
    assert (np.abs(after - before).max(axis=-1) > 40).sum() > 10


def test_the_light_tints_what_it_reaches():
    frames = replace(FRAMES, light_color=(1, 0, 0), ambient=0)
    rgb = Renderer(WORLD, 32, 32).draw(frames)["rgb"]
    assert rgb[..., 0].mean() > 100
    assert not rgb[..., 1:].any()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"field_of_view": [45, 180, 45]}, "field_of_view is 180.0 in frame 1"),
        ({"look_at": FRAMES.camera_position}, "look_at is .* other than the camera's position"),
        ({"light_direction": (0, 0, 0)}, "light_direction is"),
        ({"size": -FRAMES.size}, r"size of body 1 is \[-0.12"),
        ({"color": np.zeros(4)}, r"color has shape \(4,\)"),
        ({"position": np.zeros(3)}, r"position has shape \(3,\)"),
    ],
)
def test_bad_frames_are_refused(change, message):
    with pytest.raises(InputError, match=message):
        Renderer(WORLD, 8, 8).draw(replace(FRAMES, **change))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Renderer(WORLD, 0, 8), "0x8"),
        (lambda: Renderer(WORLD, 8, 8).draw(FRAMES, ["dept"]), "did you mean 'depth'"),
        (lambda: Renderer(WORLD, 8, 8).draw(FRAMES, ["flow"], FRAMES[1:]), "following"),
        (lambda: Renderer(World((stages.FLOOR,)), 8, 8).draw(FRAMES), "7 bodies"),
        (lambda: Renderer(World((Solid("arm", "compound", parts=(Part("mesh"),)),)), 8, 8), "'arm'"),
    ],
)
def test_bad_requests_are_refused(call, message):
    with pytest.raises(InputError, match=message):
        call()
