import os
import subprocess
import sys
from pathlib import Path

import av
import numpy as np
import pytest
from PIL import Image, ImageSequence

from butfor import InputError
from butfor.datasets.pixels.video import write_video

ENCODE = """
import hashlib
import numpy as np
from butfor.datasets.pixels.video import mp4_bytes

for height, width in [(48, 64), (33, 51), (100, 180), (128, 392)]:
    time, y, x = np.mgrid[:40, :height, :width]
    ball = (x - time) ** 2 + (y - height / 2) ** 2 < 90
    frames = np.stack([3 * x + 2 * time, 2 * y + time, 255 * ball], axis=-1).astype(np.uint8)
    for options in [{}, {"stills": True}, {"causal": True}]:
        print(hashlib.sha256(mp4_bytes(frames, 30, **options)).hexdigest())
"""


def moving_bar(count, height=33, width=47):
    frames = np.full((count, height, width, 3), (40, 120, 200), np.uint8)
    for index, frame in enumerate(frames):
        frame[:, index : index + 8] = 230, 60, 40
    return frames


def test_an_mp4_keeps_the_frames_their_rate_and_their_colours(tmp_path):
    frames = moving_bar(20)
    write_video(tmp_path / "new" / "bar.mp4", frames, 12.5)
    with av.open(tmp_path / "new" / "bar.mp4") as container:
        assert container.streams.video[0].average_rate == 12.5
        decoded = np.array([frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)])
    assert decoded.shape == (20, 34, 48, 3)
    assert np.median(np.abs(decoded[:, :33, :47].astype(int) - frames), axis=(1, 2)).max() <= 3


def test_the_same_frames_give_the_same_mp4_whatever_a_process_has_in_its_memory():
    def digests(fill):
        # glibc fills the memory that it hands out with a byte that this sets.
        environment = os.environ | {"MALLOC_PERTURB_": str(fill)}
        root = Path(__file__).parents[2]
        return subprocess.check_output([sys.executable, "-c", ENCODE], env=environment, cwd=root).split()

    first = digests(77)
    assert len(set(first)) == 12
    assert digests(154) == first


@pytest.mark.parametrize(("count", "fps", "step"), [(30, 30, 1), (30, 120, 3), (1, 10, 1)])
def test_a_gif_plays_in_real_time(tmp_path, count, fps, step):
    frames = moving_bar(count)
    write_video(tmp_path / "bar.gif", frames, fps)
    with Image.open(tmp_path / "bar.gif") as image:
        shown = [(np.asarray(each.convert("RGB")), each.info["duration"]) for each in ImageSequence.Iterator(image)]
    np.testing.assert_array_equal([frame for frame, _ in shown], frames[::step])
    assert min(duration for _, duration in shown) >= 20
    assert sum(duration for _, duration in shown) == 1000 * count / fps


def test_another_ending_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"\.gif or \.mp4"):
        write_video(tmp_path / "bar.avi", moving_bar(2), 30)
