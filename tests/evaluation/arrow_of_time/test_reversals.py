"""Clips get the labels that their physics implies, are exported without a tell, and are scored by a count."""

from typing import Any

import av
import numpy as np
import pytest
from click.testing import CliRunner

import butfor as bf
from butfor.cli import main
from butfor.datasets.view import StoredGroups
from butfor.evaluation.arrow_of_time.answer_key import ClipKey, ExportedClip, read_key
from butfor.evaluation.arrow_of_time.energy import mechanical_energy
from butfor.evaluation.arrow_of_time.windows import labelled_windows

LENGTH = 12


@bf.scene(duration=1.0, fps=30, substeps=8)
def story(s: Any, plot: str = "slide", aside: float = 0.0) -> None:
    """Whatever happens does so at about frame 15."""
    s.floor = bf.Body(bf.Plane(), friction=0.1)
    speed, height = (0, 0.6) if plot == "collapse" else (1.2, 0.1)
    s.box = bf.Body(bf.Box(0.2, 0.2, 0.2), friction=0.1, position=(0, aside, height), velocity=(speed, 0, 0))
    if plot == "collision":
        s.wall = bf.Body(bf.Box(0.2, 1, 0.4), position=(0.66, 0, 0.2), restitution=0.9, fixed=True)
    if plot == "push":
        s.hand = bf.Force(s.box, (0, 4, 0), start=14 / 30, stop=15 / 30)
    if plot == "collapse":
        s.clock = bf.previous("clock", initial=0) + 1
        s.pillar = bf.Body(bf.Box(0.2, 0.2, 0.5), position=(0, 0, 0.25), fixed=True, present=s.clock < 15)
    s.camera = bf.Camera(position=(0.3, -2.5, 1), look_at=(0.3, 0, 0.2))


@bf.scene(duration=1.0, fps=30, substeps=32)
def tumbling(s: Any) -> None:
    s.gravity = (0, 0, -1)
    for i, shape in enumerate([bf.Sphere(0.2), bf.Box(0.1, 0.3, 0.5), bf.Cylinder(0.1, 0.5), bf.Capsule(0.1, 0.3)]):
        s[f"body{i}"] = bf.Body(shape, mass=2, position=(i, 0, 0), angular_velocity=bf.Normal(0, 3, shape=3))
        s[f"twist{i}"] = bf.Torque(s[f"body{i}"], (0.1, 0.05, 0.02), stop=0.5)
    s.spring = bf.Spring(s.body0, s.body1, stiffness=5, length=1.3)


def windows_of(dataset):
    return [window for group in labelled_windows(dataset, LENGTH) for window in group]


@pytest.fixture(scope="module")
def pushed(make):
    return make("push", groups=30, do=(), set={"duration": 1.2})


@pytest.fixture(scope="module")
def exported(pushed, tmp_path_factory):
    folder = tmp_path_factory.mktemp("arrow")
    options = ["-n", "10", "--frames", str(LENGTH), "--resolution", "48"]
    assert CliRunner().invoke(main, ["reversals", str(pushed.folder), "-o", str(folder), *options]).exit_code == 0
    return folder


@pytest.mark.parametrize("plot", ["collision", "push", "collapse"])
def test_a_window_is_causal_only_if_it_shows_an_event(make, plot):
    windows = windows_of(make(story, groups=1, set={"plot": plot}))
    causal = {each.first for each in windows if each.events == (plot,) and each.first < 14}
    assert {8, 9, 10} <= causal <= set(range(4, 14))
    assert all(each.first + LENGTH <= 15 or each.first >= 14 for each in windows if each.label != "causal")


def test_sliding_is_non_causal_a_pendulum_symmetric_and_what_is_out_of_sight_neither(make):
    assert [each.label for each in windows_of(make(story, groups=1))] == ["non-causal"] * 20
    assert {each.label for each in windows_of(make("pendulum", groups=3, do=(), set={"duration": 1}))} == {"symmetric"}
    assert not windows_of(make(story, groups=1, set={"aside": -9}))


def test_energy_changes_by_the_work_done(make):
    dataset = make(tumbling, groups=2)
    energy = mechanical_energy(StoredGroups.of_dataset(dataset).observational).total
    power = (dataset["observational/angular_velocity"][:, :16] @ (0.1, 0.05, 0.02)).sum(axis=2)
    assert energy[:, 15] - energy[:, 0] == pytest.approx(np.trapezoid(power, dx=1 / 30), abs=0.005)
    assert np.ptp(energy[:, 15:], axis=1).max() < 0.005


def test_a_reversed_file_holds_the_same_pictures_and_nothing_that_tells_it_apart(exported, pushed):
    key, files = read_key(exported), sorted((exported / "clips").iterdir())
    assert [path.stem for path in files] == sorted(name for each in key.clips for name in (each.forward, each.reversed))
    assert [path.stat().st_mtime_ns for path in files] == sorted(path.stat().st_mtime_ns for path in files)
    assert len({each.group_id for each in key.clips}) == len(key.clips) == 20
    assert 4 <= sum(each.forward < each.reversed for each in key.clips) <= 16
    for clip in key.clips[:4]:
        videos, sizes = [], []
        for path in (exported / "clips" / f"{name}.mp4" for name in (clip.forward, clip.reversed)):
            with av.open(str(path)) as container:
                videos.append(np.array([frame.to_ndarray(format="rgb24") for frame in container.decode()]))
            sizes.append(path.stat().st_size)
        drawn = pushed.draw(clip.group_id, frames=clip.first_frame + np.arange(LENGTH), resolution=48)["rgb"]
        errors = [np.square(video - drawn.astype(float)).mean() for video in videos]
        assert np.array_equal(videos[0], videos[1][::-1])
        assert errors[0] < errors[1]
        assert abs(sizes[0] - sizes[1]) <= LENGTH


def test_a_friction_detector_sees_the_arrow_but_no_causes(exported, pushed):
    losses, path = {}, pushed["observational/position"][:, :, 1, 0]
    for clip in read_key(exported).clips:
        steps = np.diff(path[clip.group_id, clip.first_frame : clip.first_frame + LENGTH])
        losses[clip.forward] = steps[-3:].sum() - steps[:3].sum()
        losses[clip.reversed] = -losses[clip.forward]
    scores = bf.score(exported, losses)
    assert (scores["rsi"], scores["cci"]) == (1, 0)


def write_key(folder, labels):
    common = {"events": (), "scene": "", "fingerprint": "", "group_id": 0, "first_frame": 0}
    clips = [
        ExportedClip(
            forward=f"f{i}", reversed=f"r{i}", label=label, pair=None if label == "symmetric" else i // 2, **common
        )
        for i, label in enumerate(labels)
    ]
    (folder / "key.json").write_text(ClipKey(frames=8, fps=30, offered={}, clips=clips).model_dump_json())


def test_rsi_and_cci_match_a_count(tmp_path):
    write_key(tmp_path, ["causal", "non-causal"] * 2 + ["symmetric"])
    rows = [f"clips/f{i}.mp4,1\nr{i},{loss}" for i, loss in enumerate([2, 0, 1, 1, 3])]
    (tmp_path / "losses.csv").write_text("\n".join(["clip,loss", *rows]))
    found = {each.metric: (each.value, each.count) for each in bf.score(tmp_path, tmp_path / "losses.csv").scores}
    assert found == {
        "rsi": (0.5, 4),
        "rsi_causal": (0.75, 2),
        "rsi_non_causal": (0.25, 2),
        "cci": (0.5, 2),
        "rsi_symmetric": (1, 1),
    }


def test_random_losses_score_chance_and_wrong_ones_are_named(tmp_path):
    write_key(tmp_path, ["causal", "non-causal"] * 300)
    random = np.random.default_rng(0)
    losses = {f"{side}{i}": random.random() for i in range(600) for side in "fr"}
    rsi, cci = map(bf.score(tmp_path, losses).get, ("rsi", "cci"))
    assert rsi.value == pytest.approx(np.mean([losses[f"r{i}"] > losses[f"f{i}"] for i in range(600)]))
    for found, chance, error in ((rsi, 0.5, 0.5 / 600**0.5), (cci, 0, 1 / 600**0.5)):
        assert abs(found.value - chance) < 3 * error
        assert found.high - found.low == pytest.approx(2 * 1.96 * error, rel=0.1)
    for wrong, message in (
        (losses | {"x": 1}, "extra clip 'x'"),
        (losses | {"r7": np.nan}, "NaN or infinite for 'r7'"),
        (losses | {"r7.mp4": 1}, "r7 twice"),
        (dict(list(losses.items())[1:]), "lack the clip 'f0'"),
    ):
        with pytest.raises(bf.InputError, match=message):
            bf.score(tmp_path, wrong)


def test_an_export_without_matches_is_refused_before_anything_is_written(make, tmp_path):
    with pytest.raises(bf.InputError, match="0 groups have a causal one, and 2 a non-causal one"):
        bf.export_reversals(make(story, groups=2), tmp_path / "arrow")
    assert not (tmp_path / "arrow").exists()


def test_an_interrupted_export_leaves_no_clips_without_their_key(pushed, tmp_path, monkeypatch):
    clips = [b"one", b"two"]
    monkeypatch.setattr("butfor.evaluation.arrow_of_time.reversals.mp4_bytes", lambda *_, **__: clips.pop())
    with pytest.raises(IndexError):
        bf.export_reversals(pushed, tmp_path / "arrow", pairs=2, frames=LENGTH, resolution=8, progress=False)
    assert not list(tmp_path.iterdir())
