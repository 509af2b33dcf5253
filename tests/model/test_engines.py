"""The registry says what each engine can do, and a scene that needs more is refused by name."""

from dataclasses import replace

import pytest

from butfor.errors import InputError
from butfor.model.engines import ENGINES, require_capable
from butfor.model.properties import PROPERTIES
from tests.model.examples import playground

WHOLE = ENGINES["mujoco"]


@pytest.mark.parametrize("spec", ENGINES.values(), ids=ENGINES)
def test_an_engine_names_only_what_exists(spec):
    assert spec.properties <= PROPERTIES.keys()
    assert spec.second_opinion in ENGINES.keys() - {spec.name}


@pytest.mark.parametrize(
    ("lacking", "named"),
    [
        ({"shapes": WHOLE.shapes - {"box"}}, "a box shape, which body crate has"),
        ({"joints": WHOLE.joints - {"hinge"}}, "a hinge joint, which pivot is"),
        ({"properties": WHOLE.properties - {"body.friction"}}, "floor.friction at any value but its default"),
    ],
)
def test_what_an_engine_lacks_is_named_with_the_engines_that_have_it(lacking, named, monkeypatch):
    monkeypatch.setitem(ENGINES, "toy", replace(WHOLE, name="toy", **lacking))
    with pytest.raises(InputError) as refusal:
        require_capable("toy", playground())
    assert str(refusal.value) == f"the toy engine cannot simulate {named}; use --engine mujoco or pybullet"


def test_a_property_at_its_default_needs_nothing_until_an_arm_sets_it(monkeypatch):
    monkeypatch.setitem(ENGINES, "toy", replace(WHOLE, name="toy", properties=WHOLE.properties - {"body.restitution"}))
    require_capable("toy", playground())
    with pytest.raises(InputError, match=r"ball\.restitution"):
        require_capable("toy", playground(), targets={"ball.restitution"})
