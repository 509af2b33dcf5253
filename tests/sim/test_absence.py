"""Bodies and joints that come and go, by their own equations or by an arm."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from butfor import Body, Force, Slider, Sphere, previous, scene
from butfor.model.failures import Failure
from tests.contract import promises
from tests.running import ENGINES, run

FRAMES = np.arange(13)


@scene(duration=0.4)
def visitors(s):
    s.gravity = (0, 0, 0)
    s.late = Body(Sphere(0.1), mass=2, present=s.time > 0.19)
    s.early = Body(Sphere(0.1), position=(0, 5, 0), present=s.time < 0.19)
    s.cart = Body(Sphere(0.1), position=(0, 9, 0))
    s.rail = Slider(s.cart, axis=(1, 0, 0), torque=3, attached=s.time < 0.19)
    s.welcome = Force(s.late, (4, 0, 0))
    s.farewell = Force(s.early, (4, 0, 0))
    s.meter = s.welcome.x


@pytest.mark.parametrize("engine", ENGINES)
def test_a_constant_force_acts_just_while_its_body_s_own_equation_has_it_present(engine):
    groups = run(visitors, "welcome=factual(welcome)", "meter=factual(meter)", groups=1, engine=engine)
    assert_allclose(groups.body("observational/velocity", "late")[0, 6:, 0], 2 * np.arange(7) / 30, rtol=1e-5)
    assert_array_equal(groups["observational/series/meter"][0], 4 * (FRAMES >= 6))
    assert_array_equal(groups["observational/series/farewell"][0, :, 0], 4 * (FRAMES < 6))
    assert_array_equal(groups["observational/series/rail.torque"][0], 3 * (FRAMES < 6))
    promises.nothing_changed(groups)


def test_a_body_that_appears_cannot_take_an_undefined_state():
    groups = run(visitors, "late.present=True@0.1;late.velocity=late.velocity+(1,0,0)@0.1", groups=1)
    assert groups["counterfactual/failure"] == Failure.BAD_VALUE


def test_a_force_that_remembers_an_absent_body_is_off():
    @scene(duration=0.4)
    def chase(s):
        s.hare = Body(Sphere(0.1), position=(5, 0, 0))
        s.hound = Body(Sphere(0.1))
        s.pull = Force(s.hound, previous("hare.position", initial=(5, 0, 0)))

    groups = run(chase, "hare.present=False@0.2", groups=1)
    assert groups["counterfactual/valid"].all()
    assert_array_equal(groups["counterfactual/series/pull"][0, 0, :, 0], 5 * (FRAMES <= 6))


def test_setting_a_joint_that_has_let_go_breaks_no_promise():
    promises.every_promise(run(visitors, "rail.angle=1@0.3", "rail.velocity=2@0.1:0.3", "rail.torque=5", groups=1))
