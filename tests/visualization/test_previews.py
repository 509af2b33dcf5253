"""A preview shows the stored rollouts side by side, and marks what the arm set and when."""

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

import butfor as bf
from butfor.cli import main
from butfor.visualization import twins
from butfor.visualization.marks import bodies_under
from butfor.visualization.panels import ACCENT
from butfor.visualization.previews import twins_of
from tests.render.studio import generate, studio

WIDTH, HEIGHT = 96, 72


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    return generate(tmp_path_factory.mktemp("previews"), groups=2)


def panels(video):
    """[3, T, H, W, 3], and the timelines [3, W] as at the last frame."""
    columns = [slice(6 + place * (WIDTH + 6), 6 + place * (WIDTH + 6) + WIDTH) for place in range(3)]
    return np.array([video[:, 50 : 50 + HEIGHT, each] for each in columns]), [
        video[-1, HEIGHT + 56, c] for c in columns
    ]


@pytest.mark.parametrize(("arm", "body", "start", "stop"), [(4, "ball", 6, 9), (2, "box", 9, 19)])
def test_the_three_rollouts_stand_in_order_with_the_target_and_moment_marked(dataset, arm, body, start, stop):
    video, fps = twins_of(dataset, 1).video(arm, (WIDTH, HEIGHT))
    shown, timelines = panels(video)
    plain = [
        dataset.draw(1, *rollout, channels=("rgb", "mask"), resolution=(WIDTH, HEIGHT))
        for rollout in (("observational",), ("counterfactual", arm), ("interventional", arm, 0))
    ]
    assert fps == 30 and (shown[0] == plain[0]["rgb"]).all() and not (timelines[0] == ACCENT).all(axis=1).any()
    for side in (1, 2):
        marked = (shown[side] != plain[side]["rgb"]).any(axis=-1)
        assert marked.any(axis=(1, 2)).tolist() == [frame >= start for frame in range(19)]
        target = plain[0]["mask"][start] == dataset.scene.body_index[body] + 1
        np.testing.assert_allclose(np.argwhere(marked[start]).mean(axis=0), np.argwhere(target).mean(axis=0), atol=1.5)
        lit = np.flatnonzero((timelines[side] == ACCENT).all(axis=1))
        np.testing.assert_allclose(lit[[0, -1]] * 19 / WIDTH, (start, stop), atol=0.5)


def test_a_scene_previews_as_its_dataset_does(dataset, tmp_path):
    made = [
        bf.preview(source, tmp_path / f"{place}.gif", group=1, resolution=48)
        for place, source in enumerate([studio, dataset.folder])
    ]
    assert made[0].path.read_bytes() == made[1].path.read_bytes()
    assert made[0].arms[made[0].arm].startswith("box.present"), "the first arm that changes any body's state"


def test_a_filter_chooses_the_group_that_generate_would(tmp_path):
    settings = {"where": "red > 0.9", "do": []}
    kept = generate(tmp_path, groups=2, **settings)["group_id"]
    assert twins_of(studio, 1, **settings).read("group_id") == kept[1] > 1


@pytest.mark.parametrize(
    ("target", "bodies"), [("effort", [1]), ("gauge", []), ("crate.color", [1]), ("floor.friction", [])]
)
def test_a_variable_marks_the_body_that_it_reaches_first(target, bodies):
    assert bodies_under(target, bf.find_scene("push")()) == bodies


def test_a_redrawn_repeat_is_marked_at_its_own_time():
    found = twins_of(studio, do="ball.velocity=(0,0,0)@Uniform(0,0.6)*red", resample="all")
    starts = found.read("arms/start")[0], found.read("interventional/arms/start")[0, 0]
    timelines = panels(found.video(0, (WIDTH, HEIGHT))[0])[1][1:]
    assert starts[0] != starts[1]
    assert [(line == ACCENT).all(axis=1).argmax() for line in timelines] == [start * WIDTH // 19 for start in starts]


def test_a_repeat_is_captioned_with_its_own_value(monkeypatch):
    @bf.scene(duration=0.3, fps=10)
    def gusty(s):
        s.gust = bf.each_frame(bf.Normal())
        s.level = bf.Uniform()

    monkeypatch.setattr(twins, "side_by_side", lambda shown, *_: [panel.note for panel in shown])
    found = twins_of(gusty, do=["level=2@0.1", "level=gust@0.1"])
    gust = found.read("observational/series/gust")[1]
    assert found.video(0, (8, 8))[0] == ["", "level = 2 at 0.10 s", "level = 2 at 0.10 s"]
    fresh_gust = found.read("interventional/series/gust")[1, 0, 1]
    assert found.video(1, (8, 8))[0] == ["", *(f"level = {each:.3g} at 0.10 s" for each in (gust, fresh_gust))]


def test_a_long_video_leaves_out_frames_and_keeps_its_length(dataset, monkeypatch):
    monkeypatch.setattr(twins, "VIDEO_BYTES", 10 * 9 * WIDTH * HEIGHT)
    video, fps = twins_of(dataset).video(2, (WIDTH, HEIGHT))
    assert (len(video), fps) == (10, 15)


def test_the_command_names_its_file_after_the_scene(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = CliRunner().invoke(main, ["preview", "push", "--set", "duration=0.2", "--do", "effort=9"])
    assert (result.exit_code, result.stdout) == (0, "push.gif\n")
    with Image.open("push.gif") as image:
        assert image.n_frames == 7 and image.width > 3 * 320


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"group": 2}, "no group 2"),
        ({"arm": 5}, "no arm 5"),
        ({"seed": 1}, "preview its scene"),
        ({"output": "twins.png"}, r"\.gif or \.mp4"),
        ({"camera": "top"}, "no camera"),
    ],
)
def test_bad_requests_are_refused(dataset, tmp_path, given, message):
    with pytest.raises(bf.InputError, match=message):
        bf.preview(dataset.folder, **{"output": tmp_path / "twins.gif", **given})
