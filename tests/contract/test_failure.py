"""A rollout that goes wrong is stored as invalid, from the right frame, and takes no other with it."""

import numpy as np
import pytest

from butfor import Body, Box, Force, Hinge, InputError, Plane, RunError, Sphere, Uniform, final, generate, load, scene
from butfor.model.failures import Failure
from tests.contract import promises
from tests.running import ENGINES, run


@scene(duration=0.5)
def yard(s):
    s.load = Uniform(1, 2)
    s.gain = 0.0
    s.floor = Body(Plane())
    s.wall = Body(Box(0.01, 2, 2), position=(1, 0, 1), fixed=True)
    s.ball = Body(Sphere(0.01), mass=s.load, position=(0, 0, 1.5))
    s.feedback = Force(s.ball, (0, 0, s.gain * s.ball.velocity.z))
    s.end = final(s.ball.position.x)


@pytest.mark.parametrize("engine", ENGINES)
def test_each_failure_has_its_reason_and_its_frame(engine):
    cases = {
        "ball.position.z=-0.005@0.2": (Failure.OVERLAP, 6),
        "ball.initial_position=(1,0,1)": (Failure.OVERLAP, 0),
        "ball.size=1.2@0.1": (Failure.OVERLAP, 3),
        "load-=5@0.3": (Failure.BAD_VALUE, 9),
        "ball.force=(1/gain,0,0)@0.1": (Failure.BAD_VALUE, 4),
        "gain=1e9@0.1": (Failure.DIVERGED, 4),
        "load=3": (Failure.NONE, -1),
    }
    groups = run(yard, *cases, groups=1, engine=engine, repeats=1)
    found = zip(groups["counterfactual/failure"][0], groups["counterfactual/failed_from"][0], strict=True)
    assert dict(zip(cases, found, strict=True)) == cases
    assert groups["observational/valid"].all()
    promises.every_promise(groups)


@pytest.mark.parametrize("engine", ENGINES)
def test_a_fast_ball_stays_on_its_side_of_a_thin_wall_or_is_invalid(engine):
    groups = run(yard, "ball.velocity.x=Uniform(5,40)", groups=12, engine=engine)
    assert (groups["counterfactual/variables/end"][groups["counterfactual/valid"]] < 1).all()


def test_too_many_invalid_rollouts_fail_the_run_with_advice_and_keep_the_data(tmp_path):
    with pytest.raises(RunError, match=r"of ball\.position\.z=.* are invalid.*move them apart"):
        generate(yard, tmp_path, groups=20, do="ball.position.z=Uniform(-1,2)@0.1", workers=1)
    assert 0 < np.mean(load(tmp_path)["counterfactual/valid"]) < 1


def test_an_arm_that_always_leaves_a_range_is_refused_before_anything_is_written(tmp_path):
    with pytest.raises(InputError, match=r"arm 'load=-1' fails in every group: ball\.mass must be above zero"):
        generate(yard, tmp_path / "data", do="load=-1", workers=1)
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize("engine", ENGINES)
def test_a_joint_that_is_put_past_a_limit_is_invalid_but_not_one_that_swings_into_it(engine):
    @scene(duration=0.3)
    def gate(s):
        s.gravity = (0, 0, 0)
        s.leaf = Body(Sphere(0.05), position=(0, 0, 1))
        s.pin = Hinge(s.leaf, axis=(0, 1, 0), anchor=(0, 0, 2), angle=0.5, lower=-1, upper=1)

    cases = {
        "pin.angle=2@0.1": 3,
        "pin.initial_angle=2": 0,
        "pin.lower=0.8@0.2": 6,
        "pin.velocity=4@0:0.3": 4,
        "pin.lower=0.8;pin.angle=0.9": -1,
        "pin.attached=False@0.1;pin.upper=0@0.2": -1,
        "pin.velocity=9;pin.lower=-2@each_frame(0.5)": -1,
    }
    groups = run(gate, *cases, groups=1, engine=engine)
    assert dict(zip(cases, groups["counterfactual/failed_from"][0], strict=True)) == cases
