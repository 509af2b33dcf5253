"""The plain look draws the bytes that the first release drew, from the states that it stored."""

import hashlib

import numpy as np
import pytest

import butfor
from tests.fixtures.make_format_1 import HERE

CHANNELS = ("rgb", "depth", "mask", "flow")
DIGESTS = {
    "format-1-pixels": {
        "rgb": "76bbd7dee86eb632",
        "depth": "10a00a071f417d19",
        "mask": "738174ad00ff54b7",
        "flow": "326a580a3c47fbd6",
    },
    "format-1-robot": {
        "rgb": "86b0cc6591ce1f67",
        "depth": "0b16978f95eb763f",
        "mask": "d565e861c6d12ccb",
        "flow": "24830cddfca75ba2",
    },
}


@pytest.mark.parametrize(("camera", "prefix"), [("camera", ""), ("top", "cameras/top/")])
def test_every_shape_is_drawn_as_it_was_stored(camera, prefix):
    dataset = butfor.load(HERE / "format-1-pixels")
    channels = (*CHANNELS, "intrinsics", "extrinsics")
    drawn = dataset.draw(0, "counterfactual", channels=channels, camera=camera)
    for channel in channels:
        np.testing.assert_array_equal(drawn[channel], dataset[0][f"counterfactual/{prefix}{channel}"], channel)


@pytest.mark.parametrize("name", DIGESTS)
def test_larger_pictures_have_the_recorded_bytes(name):
    drawn = butfor.load(HERE / name).draw(0, "counterfactual", channels=CHANNELS, resolution="160x120")
    digests = {channel: hashlib.sha256(pixels.tobytes()).hexdigest()[:16] for channel, pixels in drawn.items()}
    assert digests == DIGESTS[name]
