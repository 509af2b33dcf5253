"""Flow carries each pixel to where its surface point is in the following frame."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

from butfor.render import Renderer
from tests.render import stages


def flow_of(world, frames):
    images = Renderer(world, 64, 64).draw(frames[:1], ["flow", "mask"], frames[1:2])
    return images["flow"][0], images["mask"][0]


@pytest.mark.parametrize("orbit", [0, 1.5])
def test_flow_warps_a_mask_onto_the_next(orbit):
    world, frames = stages.carousel(stages.every_shape(), 5, orbit)
    frames = replace(frames, camera_position=frames.camera_position * (0.6, 0.6, 2.2))[[0, 4]]
    renderer = Renderer(world, 256, 256)
    masks = renderer.draw(frames, ["mask"])["mask"]
    flow = renderer.draw(frames[:1], ["flow"], frames[1:])["flow"][0]
    column, row = np.moveaxis(np.rint(flow + np.dstack(np.mgrid[:256, :256][::-1])).astype(int).clip(0, 255), -1, 0)
    for number in range(2, len(world.bodies) + 1):
        body, target = masks[0] == number, masks[1] == number
        assert target[body].mean() < 0.9
        assert ndimage.binary_dilation(target)[row[body], column[body]].mean() > 0.99


def test_a_spinning_ball_has_the_flow_of_its_surface():
    world, frames = stages.carousel(stages.primitives("sphere"), 2)
    turns = [[(1, 0, 0, 0)] * 2, [(1, 0, 0, 0), (0.5**0.5, 0, 0, 0.5**0.5)]]
    frames = replace(frames, position=np.array([[(0, 0, 0), (0, 0, 0.25)]] * 2), orientation=turns)
    flow, mask = flow_of(world, replace(frames, camera_position=(0, 0, 1)))
    # Seen from above with x to the right, a quarter turn takes (right, down) to (down, -right).
    down, right = np.mgrid[:64, :64] - 31.5
    np.testing.assert_allclose(flow[mask == 2], np.dstack([down - right, -right - down])[mask == 2], atol=2e-3)
    assert (mask == 2).sum() > 300
    assert not flow[mask == 1].any()


def test_zooming_spreads_every_pixel_the_skys_too():
    world, frames = stages.carousel(stages.every_shape(), 1)
    flow, mask = flow_of(world, replace(frames[[0, 0]], field_of_view=[90, 60]))
    assert (mask == 0).any()
    np.testing.assert_allclose(flow, (3**0.5 - 1) * (np.dstack(np.mgrid[:64, :64][::-1]) - 31.5), atol=2e-3)


@pytest.mark.parametrize(("name", "value"), [("position", np.nan), ("size", 0.3)])
def test_flow_is_nan_on_a_body_that_vanishes_or_changes_its_size(name, value):
    world, frames = stages.carousel(stages.every_shape(), 2)
    getattr(frames, name)[1, 2] = value
    flow, mask = flow_of(world, frames)
    assert (mask == 3).any()
    np.testing.assert_array_equal(np.isnan(flow).all(axis=-1), mask == 3)
