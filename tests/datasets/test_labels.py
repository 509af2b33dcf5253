"""Labels say what happened, and what is withheld stays so in every reader."""

import csv
import json

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import butfor
import butfor as bf
from butfor.datasets.view import MOVED_FROM, StorageLayout, StoredGroups
from butfor.model.failures import Failure
from tests.fixtures.make_format_1 import HERE
from tests.running import made, run


@bf.scene(duration=0.5, fps=10, substeps=24)
def lump(s, mark=lambda value: value):
    s.density = bf.hidden(bf.Uniform(500, 5000))
    s.radius = bf.Uniform(0.08, 0.1)
    s.p = bf.Uniform(0.2, 0.8)
    s.coin = bf.Bernoulli(s.p)
    s.floor = bf.Body(bf.Plane())
    mass = mark(s.density * s.radius**3)
    s.ball = bf.Body(bf.Sphere(s.radius), mass=mass, position=(0, 0, s.radius), velocity=(1, 0, 0))
    s.distance = bf.final(s.ball.position.x)


@pytest.fixture(scope="module")
def lumps(tmp_path_factory):
    return made(lump, tmp_path_factory.mktemp("lumps"), groups=4, do=["ball.force=(0,8,0)", "density=1234"])


def test_no_loader_gives_a_mass_from_which_the_density_follows(lumps):
    assert lumps.hidden == ("density", "ball.mass")
    assert {node.name for node in lumps.graph.nodes if node.hidden} == {"density", "ball.mass"}
    assert {"radius", "ball.mass"} & set(bf.Pairs(lumps).fields) == {"radius"}
    assert "mass" not in bf.Graphs(lumps).fields
    assert "ball.mass" in bf.Pairs(lumps, hidden=True).fields


def test_an_export_has_neither_the_mass_nor_an_arms_hidden_value(lumps, tmp_path):
    bf.export(lumps, tmp_path / "table", "csv", progress=False)
    (table,) = (tmp_path / "table").glob("*.csv")
    rows = list(csv.DictReader(table.read_text().splitlines()))
    assert {"radius", "ball.mass"} & set(rows[0]) == {"radius"}
    assert {row["arm"] for row in rows} == {"", "ball.force=(0,8,0)", "density=hidden"}
    record = json.loads((tmp_path / "table/export.json").read_text())
    assert record["arms"] == record["recipe"]["do"] == ["ball.force=(0,8,0)", "density=hidden"]


def test_a_push_on_an_unknown_mass_is_not_answerable_unless_the_mass_is_observed(lumps, tmp_path):
    def answerable(dataset):
        return bf.label_trust(dataset, "answerability", workers=1, progress=False)["answerability/answerable"][:, 0]

    assert not answerable(lumps).any()
    weighed = made(lump(mark=bf.observed), tmp_path, groups=4, do=["ball.force=(0,8,0)"])
    assert weighed.hidden == ("density",)
    assert answerable(weighed).all()


def test_the_environment_shows_neither_the_mass_nor_the_density():
    environment = bf.Environment(lump, do="density=1234")
    observation, _ = environment.reset(seed=0)
    assert {"radius", "ball.mass"} & set(observation) == {"radius"}
    assert environment.arms == ["density=hidden"]
    with pytest.raises(bf.InputError, match=r"reads ball\.mass"):
        environment.intervene("p=ball.mass")


def test_an_agent_cannot_remove_the_noise_that_masks_a_hidden_value():
    @bf.scene(duration=0.5)
    def gauge(s):
        s.load = bf.hidden(bf.Uniform(1, 2))
        s.spread = bf.Uniform(0.1, 0.2)
        s.reading = s.load + bf.each_frame(bf.Normal(0, s.spread))
        s.ball = bf.Body(bf.Sphere(0.1))

    environment = bf.Environment(gauge)
    assert "reading" in environment.reset(seed=0)[0]
    environment.intervene("spread=0.5")
    with pytest.raises(bf.InputError, match="reading would give a hidden value back"):
        environment.intervene("spread*=0")
    assert "reading" not in bf.Environment(gauge, actions={"spread": (0, 1)}).reset(seed=0)[0]


def test_a_number_that_stands_for_a_vector_fills_it_in_new_and_old_datasets():
    arrays = run(lump, "ball.velocity=0@0.2", "ball.velocity*=2@0.2", "ball.velocity=(1,2,3)@0.2", "p=0.5")
    expected = np.broadcast_to([[0, 0, 0], [2, 2, 2], [1, 2, 3], [0.5, np.nan, np.nan]], (2, 4, 3))
    assert_array_equal(arrays["arms/interventions/value"][:, :, 0], expected)
    arrays["arms/interventions/value"][:, :2, :, 1:] = np.nan
    as_released = StoredGroups.of_arrays(StorageLayout.of_experiment(arrays.experiment), arrays)
    assert_array_equal(as_released.counterfactual.labels.interventions.value[:, :, 0], expected)


def test_only_a_real_difference_moves_a_body():
    arms = ("ball.mass*=5", "ball.velocity.y=0.5@0.2", "ball.present=False@0.3", "ball.initial_position.y=1e-5")
    arrays = run(lump, *arms)
    assert (arrays["counterfactual/affected_from"][:, 3, 1] == 0).all()
    assert (arrays[MOVED_FROM] == [[-1, -1], [-1, 2], [-1, 3], [-1, -1]]).all()


@pytest.mark.parametrize("name", ["format-1", "format-1-resampled", "format-1-robot"])
def test_an_old_dataset_moves_where_its_stored_states_say(name):
    dataset = bf.load(HERE / name)
    limits = {"position": 1e-4, "orientation": 1e-4, "velocity": 1e-3, "angular_velocity": 1e-3}
    apart = False
    for field, limit in limits.items():
        own = dataset[f"observational/{field}"][:, None]
        twin = dataset[f"counterfactual/{field}"]
        apart |= ((np.abs(twin - own) > limit + 1e-6 * np.abs(own)) | (np.isnan(own) != np.isnan(twin))).any(axis=-1)
    expected = np.where(apart.any(axis=2), apart.argmax(axis=2), -1)
    valid = dataset["observational/valid"][:, None] & dataset["counterfactual/valid"]
    assert (expected[valid] > 0).any()
    assert_array_equal(StoredGroups.of_dataset(dataset).moved_from[valid], expected[valid])


@pytest.mark.parametrize(
    "arm",
    ["camera.field_of_view*=5", "ball.color*=3@0.2", "light.ambient+=1", "light.direction*=0", "ball.color.x=9*p"],
)
def test_a_look_out_of_its_range_is_invalid(arm):
    arrays = run(lump, arm)
    assert arrays["observational/valid"].all()
    assert (arrays["counterfactual/failure"] == Failure.BAD_VALUE).all()


def test_a_parameter_out_of_its_range_makes_a_draw_undefined():
    arrays = run(
        lump, "p=1.5", "p=-0.1", "coin=Normal(0,inf*p)", "coin=Choice([1,2],p=(inf*p,1))", "p=0@each_frame(9*p)"
    )
    assert np.isnan(arrays["counterfactual/variables/coin"][:, :4]).all()
    assert (arrays["arms/start"][:, 4] == -1).all()


def test_a_random_time_past_the_end_does_nothing():
    arrays = run(lump, "ball.velocity.y=1@Uniform(0,1.1)", groups=64)
    never = arrays["arms/start"][:, 0] == -1
    assert never.mean() == pytest.approx(0.5, abs=0.2)
    assert_array_equal(arrays["counterfactual/affected_from"][:, 0, 1] == -1, never)


def test_an_export_does_not_show_an_option_that_is_a_hidden_value(tmp_path):
    @butfor.scene(duration=0.1)
    def optional(s, density: float = 1.0, size: float = 0.25):
        s.density = butfor.hidden(density)
        s.ball = butfor.Body(butfor.Sphere(size), mass=s.density * butfor.Uniform(1, 2))

    butfor.generate(optional, tmp_path / "data", groups=2, set={"density": 1234.5}, workers=1, progress=False)
    butfor.export(tmp_path / "data", tmp_path / "out", "csv")
    described = (tmp_path / "out" / "export.json").read_text()
    assert "1234.5" not in described
    assert "0.25" in described
