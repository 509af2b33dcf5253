"""Options that JSON cannot hold leave the manifest small, and the dataset able to run again."""

import numpy as np
import pytest

import butfor
from butfor import Body, InputError, Sphere, Uniform, call, scene

QUIET = {"workers": 1, "progress": False}
WEIGHTS = np.ones(2)


@scene(duration=0.1)
def steered(s, policy=np.tanh, weights=WEIGHTS):
    s.ball = Body(Sphere(0.1))
    s.aim = Uniform(1, 2)
    s.action = call(policy, s.aim) * weights.sum()


def test_a_default_function_and_a_given_array_come_back_from_the_manifest(tmp_path):
    butfor.generate(steered, tmp_path / "data", groups=2, set={"weights": np.array([1.0, 2.0])}, **QUIET)
    butfor.whatif(tmp_path / "data", tmp_path / "asked", do="aim=1", scene=steered, **QUIET)
    assert butfor.load(tmp_path / "asked")["counterfactual/variables/action"] == pytest.approx(3 * np.tanh(1))


@pytest.mark.parametrize(
    ("name", "value", "stored"), [("policy", np.sin, "<sin>"), ("weights", np.ones(10**6), "<ndarray>")]
)
def test_an_option_that_is_not_stored_is_named_and_asked_for(tmp_path, name, value, stored):
    butfor.generate(steered, tmp_path / "data", groups=2, set={name: value}, **QUIET)
    assert butfor.load(tmp_path / "data").manifest.recipe.set[name] == stored
    with pytest.raises(InputError, match=f"option '{name}' was {stored}, which a dataset does not store"):
        butfor.whatif(tmp_path / "data", tmp_path / "asked", do="aim=1", scene=steered, **QUIET)
    butfor.whatif(tmp_path / "data", tmp_path / "asked", do="aim=1", scene=steered(**{name: value}), **QUIET)
    assert len(butfor.load(tmp_path / "asked")) == 2
