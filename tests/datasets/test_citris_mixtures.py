"""The CITRIS export's independent frames and triplets show what their latents say."""

import numpy as np
import pytest

import butfor as bf
from tests.running import made

SIZE = 16
ARM = "a=Uniform(0,1)@each_frame(0.4);b=Uniform(0,1)@each_frame(0.4);ball.position.x=Uniform(-1,1)@each_frame(0.4)"


def build(s, a, b, x):
    s.gravity = (0, 0, 0)
    s.a = a
    s.b = s.a if b is None else b
    s.blend = (s.a + s.b) / 2
    s.ball = bf.Body(bf.Sphere(0.4 + 0.4 * s.b), position=(x, 0, 0), color=(s.a, s.blend, 0.5))
    s.camera = bf.Camera(position=(0, -4, 0), look_at=(0, 0, 0))


@bf.scene(duration=0.5, fps=10, substeps=1)
def blob(s):
    """Unless it is set, b equals a. One colour depends on both."""
    build(s, a=bf.each_frame(bf.Uniform(0, 1)), b=None, x=0)


@bf.scene(duration=0.1, fps=10, substeps=1)
def still(s):
    build(s, a=0, b=0, x=0)


def exported(dataset, folder):
    return bf.export(dataset, folder, "citris", resolution=SIZE, progress=False)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    root = tmp_path_factory.mktemp("blob")
    return exported(made(blob, root / "data", groups=300, do=ARM, repeats=0), root / "out").folder


def test_a_mixed_frame_is_the_picture_of_a_rollout_with_its_latents(folder, tmp_path):
    independent = np.load(folder / "val_indep.npz")
    triplets = np.load(folder / "test_triplets.npz")
    images = np.concatenate([independent["images"][:6], *triplets["images"][:4]])
    latents = np.concatenate([independent["latents"][:6], *triplets["latents"][:4]])
    distinct, arm_of_image = np.unique(latents, axis=0, return_inverse=True)
    arms = [f"a={a};b={b};ball.initial_position.x={x}" for a, b, x in distinct.tolist()]
    simulated = made(still, tmp_path, groups=1, do=arms, repeats=0)
    expected = simulated.draw(0, "counterfactual", frames=0, resolution=SIZE)["rgb"]
    assert np.abs(images.astype(int) - expected[arm_of_image]).max() <= 1


def test_independent_frames_keep_each_latents_values_and_no_dependence(folder):
    stored = np.load(folder / "val.npz")["latents"]
    shuffled = np.load(folder / "val_indep.npz")["latents"]
    np.testing.assert_array_equal(np.sort(shuffled, axis=0), np.sort(stored, axis=0))
    assert abs(np.corrcoef(shuffled.T)[0, 1]) < 3 / len(stored) ** 0.5 < np.corrcoef(stored.T)[0, 1]


def test_a_triplet_takes_its_targets_from_the_second_frame_and_the_rest_from_the_first(folder):
    triplets = np.load(folder / "val_triplets.npz")
    first, second, third = triplets["latents"].swapaxes(0, 1)
    np.testing.assert_array_equal(third, np.where(triplets["targets"], second, first))
    assert set(triplets["targets"].sum(axis=1)) == {1, 2}


def test_an_action_is_what_was_set_on_the_way_to_its_row(folder):
    train = np.load(folder / "train.npz")
    np.testing.assert_array_equal(train["actions"][1:], train["targets"][:-1])


@bf.scene(duration=0.1, fps=10, substeps=1)
def flickering(s):
    s.a = bf.Uniform(0, 0.5)
    s.x = bf.Uniform(0, 1)
    s.ball = bf.Body(bf.Sphere(0.5), position=(s.x, 0, 0), color=(s.a + bf.Uniform(0, 0.5), 0, 0), fixed=True)


@pytest.mark.parametrize(
    ("arm", "reason"),
    [
        ("a=0.2", "ball.color shows in the picture"),
        ("x=0.5", "ball.initial_position"),
        ("ball.present=False", "ball.pre"),
    ],
)
def test_frames_that_cannot_be_drawn_are_left_out_and_the_export_says_why(tmp_path, arm, reason):
    result = exported(made(flickering, tmp_path / "data", groups=30, do=arm, repeats=0), tmp_path / "out")
    assert sorted(path.stem for path in result.folder.glob("*.npz")) == ["test", "train", "val"]
    assert "cannot train on this" in str(result)
    assert reason in str(result)
