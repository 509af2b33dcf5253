"""An engine's parameters follow the table of properties, and an engine is never given what it would ignore."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from butfor import Body, Environment, InputError, Plane, Sphere, Weld, scene
from butfor.model.engines import DEFAULT_ENGINE, ENGINES
from butfor.model.properties import NOT_NEGATIVE, PROPERTIES, Property, Role
from butfor.model.scene import Variable
from butfor.sim.equations.engine_inputs import EngineInputs
from tests.running import run


@scene(duration=0.2)
def resting(s):
    s.floor = Body(Plane())
    s.ball = Body(Sphere(0.1), position=(0, 0, 0.1))
    s.lamp = Body(Sphere(0.1), position=(0, 0, 2))
    s.hook = Weld(s.lamp)


def test_a_new_row_of_the_table_becomes_a_parameter_with_its_default_and_its_range(monkeypatch):
    built = resting()
    row = Property(Role.PARAMETER, 2, "m", NOT_NEGATIVE, default=(0.25, 0.5))
    monkeypatch.setitem(PROPERTIES, "body.tread", row)
    built = replace(built, equations=(*built.equations, Variable("ball.tread", row.default_equation, "body.tread")))
    complaints = set()
    inputs = EngineInputs(built, rows=3, complaints=complaints)

    change = inputs.update({"ball.tread": np.array([[0.25, 1, -1], [0.5, 2, 3]])}, ["ball.tread"])

    assert list(change.parameters) == ["tread"]
    assert_array_equal(inputs.parameters["tread"][1], [(0.25, 0.5), (1, 2), (0.25, 0.5)])
    assert change.rollouts.tolist() == [False, True, True]
    assert change.bad.tolist() == [False, False, True]
    assert complaints == {"ball.tread must be zero or more"}


def test_what_a_fixed_body_or_a_weld_lacks_is_harmless_to_an_engine():
    parameters = EngineInputs(resting(), rows=1, complaints=set()).parameters
    assert parameters["mass"][0, 0] > 0
    assert np.linalg.norm(parameters["axis"][0, 0]) == 1
    assert parameters["lower"][0, 0] == -np.inf
    assert parameters["upper"][0, 0] == np.inf


@pytest.fixture
def engine_without_bounce(monkeypatch):
    spec = ENGINES[DEFAULT_ENGINE]
    monkeypatch.setitem(ENGINES, DEFAULT_ENGINE, replace(spec, properties=spec.properties - {"body.restitution"}))


@pytest.mark.usefixtures("engine_without_bounce")
def test_an_arm_on_a_property_that_the_engine_lacks_is_refused():
    assert run(resting, "ball.mass=2")["counterfactual/valid"].all()
    with pytest.raises(InputError, match=r"cannot simulate ball\.restitution"):
        run(resting, "ball.restitution=0.5")


@pytest.mark.usefixtures("engine_without_bounce")
def test_the_environment_refuses_such_an_arm_or_action_too():
    with pytest.raises(InputError, match=r"cannot simulate ball\.restitution"):
        Environment(resting, actions={"ball.restitution": (0, 1)})
    env = Environment(resting)
    env.reset(seed=0)
    with pytest.raises(InputError, match=r"cannot simulate ball\.restitution"):
        env.intervene("ball.restitution=0.5")
    assert env.arms == []
