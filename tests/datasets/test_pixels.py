"""Stored pixels and those drawn on demand are the same, and show the stored state."""

from dataclasses import replace
from unittest.mock import Mock

import h5py
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import butfor as bf
from butfor.datasets.pixels import encoder
from butfor.datasets.pixels.on_demand import draw_group
from butfor.jobs.building import pixel_tasks
from butfor.jobs.building.shard import default_shard_size
from butfor.jobs.planning.request import make_request
from butfor.model.recipe import make_recipe
from butfor.render import Frames, Renderer
from tests.render.studio import contents, generate, studio

KINDS = ("observational", "counterfactual", "interventional")
CHANNELS = ("rgb", "depth", "mask", "flow")
PIXELS = {"render": CHANNELS, "resolution": "44x35"}
FRAMES = 19


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    return generate(tmp_path_factory.mktemp("pixels"), repeats=2, **PIXELS)


@pytest.fixture
def drawn(monkeypatch):
    """The number of frames in each call of the renderer."""
    counts = []
    draw = Renderer.draw

    def counted(self, frames, *rest):
        counts.append(len(frames))
        return draw(self, frames, *rest)

    monkeypatch.setattr(Renderer, "draw", counted)
    return counts


@pytest.mark.parametrize("camera", ["front", "chase"])
@pytest.mark.parametrize("kind", KINDS)
def test_stored_and_on_demand_frames_are_the_same_bytes(dataset, kind, camera):
    folder = kind if camera == "front" else f"{kind}/cameras/{camera}"
    for name, array in dataset.draw(2, kind, channels=(*CHANNELS, "intrinsics", "extrinsics"), camera=camera).items():
        stored = dataset[2][f"{folder}/{name}"]
        assert (stored.shape, stored.dtype, stored.tobytes()) == (array.shape, array.dtype, array.tobytes()), name


@settings(max_examples=15, derandomize=True, deadline=None, database=None)
@given(
    arm=st.integers(-5, 4),
    repeat=st.none() | st.integers(0, 1),
    frames=st.slices(FRAMES) | st.integers(-FRAMES, FRAMES - 1) | st.lists(st.integers(0, FRAMES - 1), max_size=4),
)
def test_any_choice_of_frames_is_that_part_of_the_stored_array(dataset, arm, repeat, frames):
    for name, array in dataset.draw(1, "interventional", arm, repeat, frames, ("rgb", "flow")).items():
        stored = dataset[1][f"interventional/{name}"][arm][:, frames]
        np.testing.assert_array_equal(array, stored if repeat is None else stored[repeat], strict=True)


def test_frames_show_the_stored_variables(dataset):
    twins = dataset[1].counterfactual
    arm = 3
    size = np.zeros((FRAMES, 3, 3), np.float32)
    size[:, 1, 0] = np.ravel(twins["series/ball.size"][arm])
    size[:, 2] = (0.4, 0.3, 0.2)
    colors = [twins[f"variables/{name}.color"][arm] for name in ("floor", "ball", "box")]
    frames = Frames(
        twins.position[arm],
        twins.orientation[arm],
        size,
        np.float32(colors),
        np.float32(twins["variables/front.position"][arm]),
        np.float32([0, 0, 0.4]),
        np.where(np.arange(FRAMES) < 3, 45, 30),
        np.float32([0.45, 0.35, -1]),
        (1, 1, 1),
        np.float32(0.9),
    )
    np.testing.assert_array_equal(twins.rgb[arm], Renderer(dataset.scene.world, 44, 35).draw(frames)["rgb"])


@pytest.mark.parametrize("in_scene", [True, False])
def test_a_look_property_that_is_not_stored_takes_its_default(dataset, in_scene):
    """As in a dataset that was written before these properties existed."""
    newer = ("light.direction", "light.color", "chase.field_of_view")
    experiment = dataset.experiment
    if not in_scene:
        equations = tuple(variable for variable in experiment.scene.equations if variable.name not in newer)
        experiment = replace(experiment, scene=replace(experiment.scene, equations=equations))

    def read(path):
        assert not path.endswith(newer)
        return dataset[0][path]

    images = draw_group(experiment, read, "observational", None, None, slice(None), "rgb", "44x35", "chase")
    np.testing.assert_array_equal(images["rgb"], dataset[0]["observational/cameras/chase/rgb"])


def test_twins_have_the_same_frames_until_the_arm_starts(dataset):
    for group in dataset:
        for arm, start in enumerate(group.arms.start):
            for rollout in (group.counterfactual.rgb[arm], *group.interventional.rgb[arm]):
                same = (rollout == group.observational.rgb).all(axis=(1, 2, 3))
                assert same[:start].all() and not same[-1]


def test_plain_h5py_finds_a_ball_where_the_camera_matrices_put_it(dataset):
    dataset.close()
    with h5py.File(dataset.folder / "shard-00000.h5") as file:
        own = file["observational"]
        metres = own["depth"][0] * own["depth"].attrs["scale"]
        for frame in range(FRAMES):
            centre = own["extrinsics"][0, frame] @ np.append(own["position"][0, frame, 1], 1)
            column, row = np.round((own["intrinsics"][0, frame] @ centre[:3])[:2] / centre[2]).astype(int)
            assert own["mask"][0, frame, row, column] == 2
            point = metres[frame, row, column] * np.linalg.solve(own["intrinsics"][0, frame], (column, row, 1))
            radius = own["variables/ball.size"][0].item()
            assert np.linalg.norm(point - centre[:3]) == pytest.approx(radius, abs=1e-3)


def test_flow_is_the_step_to_the_next_frame_and_the_last_has_none(dataset):
    own = dataset[0].observational
    on_ball = own.mask[5] == 2
    expected = own.intrinsics[5, 0, 0] * (1 / 30) / (own.depth[5][on_ball] / 1000)
    np.testing.assert_allclose(own.flow[5][on_ball][:, 0], expected, rtol=0.01)
    assert np.isnan(own.flow[-1]).all() and not np.isnan(own.flow[:-1]).any()


def test_pixels_do_not_depend_on_shards_workers_or_the_memory_allowed(dataset, tmp_path, monkeypatch, drawn):
    for module in (encoder, pixel_tasks):
        monkeypatch.setattr(module, "DRAWN_BYTES", 30 * 44 * 35 * 14)
    assert contents(generate(tmp_path, repeats=2, shard_size=2, workers=2, **PIXELS)) == contents(dataset)
    assert max(drawn) <= 30


def test_pixels_do_not_depend_on_the_other_arms(dataset, tmp_path):
    """Without arms the sizes and colours are stored as float64 variables, not as float32 series."""
    alone = generate(tmp_path, do=[], **PIXELS)
    assert alone["counterfactual/rgb"].shape == (3, 0, FRAMES, 35, 44, 3)
    for name in CHANNELS:
        assert alone[f"observational/{name}"].tobytes() == dataset[f"observational/{name}"].tobytes()


def test_frames_that_twins_share_are_drawn_and_compressed_once(tmp_path, monkeypatch, drawn):
    encode = Mock(wraps=encoder.encode)
    monkeypatch.setattr(encoder, "encode", encode)
    arms = ["ball.color=(0,0,1)@0.5", "none@0.1"]
    generate(tmp_path, groups=1, do=arms, repeats=0, render="rgb", resolution=16)
    cameras = 2
    changed = FRAMES - 15
    assert sum(drawn) == cameras * (FRAMES + changed)
    assert encode.call_count == cameras * 3


def test_an_invalid_rollout_is_black_from_its_failure_on(tmp_path):
    with pytest.raises(bf.RunError, match="invalid"):
        generate(tmp_path, do="ball.position=(0.7,0,0.15)@0.3", **PIXELS)
    twins = bf.load(tmp_path)[0].counterfactual
    assert twins.failed_from[0] == 9
    assert twins.rgb[0, :9].any(axis=(1, 2, 3)).all() and not twins.rgb[0, 9:].any() and not twins.mask[0, 9:].any()


def test_default_shards_shrink_with_the_pixels_in_a_group():
    requests = [make_request(studio, {"render": "rgb", "resolution": side}) for side in (128, 256, 512)]
    small, medium, large = (default_shard_size(each.experiment, each.recipe) for each in requests)
    assert small == 4 * medium == 16 * large < default_shard_size(requests[0].experiment)


@pytest.mark.parametrize(
    ("given", "size"), [(None, (128, 128)), (64, (64, 64)), ("256x192", (256, 192)), (["32", "24"], (32, 24))]
)
def test_a_recipe_spells_pixels_one_way(given, size):
    recipe = make_recipe({"scene": "push", "render": "mask, rgb,mask", "resolution": given})
    assert (recipe.render, recipe.resolution) == (("rgb", "mask"), size)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"render": "rbg"}, "did you mean 'rgb'"),
        ({"render": "rgb", "resolution": "0"}, "1 to 2,048 pixels"),
        ({"render": "rgb", "resolution": "4096x16"}, "1 to 2,048 pixels"),
        ({"render": "rgb", "resolution": 12.5}, "256x192"),
        ({"resolution": 64}, "add --render"),
    ],
)
def test_bad_pixel_settings_are_refused_before_any_writing(tmp_path, given, message):
    with pytest.raises(bf.InputError, match=message):
        generate(tmp_path, **given)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"kind": "counterfactuals"}, "did you mean 'counterfactual'"),
        ({"arm": 0}, "have no arm"),
        ({"kind": "counterfactual", "repeat": 0}, "have no repeat"),
        ({"kind": "counterfactual", "arm": 5}, "the dataset has 5"),
        ({"frames": [FRAMES]}, "below 19"),
        ({"channels": ["masks"]}, "did you mean 'mask'"),
        ({"camera": "frond"}, "did you mean 'front'"),
    ],
)
def test_bad_requests_to_draw_are_refused(dataset, given, message):
    with pytest.raises(bf.InputError, match=message):
        dataset.draw(0, **given)
