"""A group depends on nothing that ran before it or beside it, and an arm on no other arm."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from butfor import Body, Force, Normal, Plane, Sphere, Uniform, Weld, final, previous, scene, touching
from butfor.model.arms.resolving import read_arms
from butfor.model.experiment import Experiment
from butfor.sim.groups import simulate_groups
from butfor.sim.simulator import Simulator
from tests.contract import promises
from tests.running import ENGINES, run


def same_however_batched(scene, *arms, groups=8, engine="mujoco"):
    """Groups run together on a new engine, and then one at a time on that used engine."""
    simulator = Simulator(Experiment(scene, read_arms(arms, scene), engine=engine))
    together = simulate_groups(simulator, np.arange(groups))
    for group in reversed(range(groups)):
        promises.same_group(together, group, simulate_groups(simulator, np.array([group])), 0)
    simulator.close()
    return together


@scene(duration=0.4)
def fragile(s):
    """The mass is out of range in some episodes, and the ball's speed blows up in others."""
    s.load = Normal(0.6, 1)
    s.gain = np.where(Uniform(0, 1) < 0.5, 900, 0)
    s.delay = Uniform(0.1, 0.3)
    s.ball = Body(Sphere(0.1), mass=s.load, position=(0, 0, Uniform(1, 2)), velocity=(1, 0, 0))
    s.other = Body(Sphere(0.1), position=(0, 5, 0))
    s.runaway = Force(s.ball, (s.gain * s.ball.velocity.x, 0, 0))
    s.end = final(s.ball.position.x)


@pytest.mark.parametrize("engine", ENGINES)
def test_no_contact_is_left_over_from_an_earlier_batch(engine):
    @scene(duration=0.4)
    def shelf(s):
        s.floor = Body(Plane())
        s.ball = Body(Sphere(0.1), position=(0, 0, 0.2))
        s.vase = Body(Sphere(0.1), position=(1, 0, 1))
        s.shaken = previous("shaken") + touching(s.ball, s.floor)
        s.glue = Weld(s.vase, attached=s.shaken == 0)

    assert same_however_batched(shelf(), "none", groups=2, engine=engine)["observational/valid"].all()


def test_a_failed_rollout_gives_no_values():
    arms = ["load=1;other.position.z=ball.position.z", "other.velocity.x=ball.position.z@0.3"]
    arms += ["gain=0;other.position.z=factual(ball.position.z)@0:0.4", "ball.velocity.y=1@0.03:0.4"]
    groups = same_however_batched(fragile(), *arms, groups=12)
    failed = ~groups["observational/valid"]
    assert {0, 1, 6} == set(groups["observational/failure"])
    assert np.isnan(groups["arms/interventions/value"][failed, 1]).all()
    assert_array_equal(groups["counterfactual/failed_from"][:, 2], groups["observational/failed_from"])


def test_an_arm_with_an_undefined_time_does_nothing_at_all():
    groups = run(fragile, "load=1;gain=0;other.velocity.x=1@first_time(ball.position.z<5)", groups=12)
    assert_array_equal(groups["arms/start"][:, 0], np.where(groups["observational/valid"], 0, -1))
    assert_array_equal(groups["counterfactual/valid"][:, 0], groups["observational/valid"])


def test_an_arm_reads_the_same_whatever_times_the_other_arms():
    arm = "load=1;gain=0;other.mass=factual(delay)"
    alone = run(fragile, arm, groups=12)
    beside = run(fragile, arm, "none@delay", groups=12)
    assert alone["counterfactual/valid"].all()
    assert_array_equal(beside["counterfactual/position"][:, :1], alone["counterfactual/position"])


def test_held_position_and_set_velocity_both_take_their_values_whichever_came_first():
    arms = [
        "other.position.x=2@0.1:0.3;other.velocity=(1,1,0)@0.2:0.3",
        "other.position.x=2@Uniform(0,0.2):0.3;other.velocity=(1,1,0)@Uniform(0,0.2):0.3",
    ]
    groups = same_however_batched(fragile(), *(f"load=1;gain=0;{arm}" for arm in arms))
    position, velocity = (groups[f"counterfactual/{name}"][:, :, 6:10, 1] for name in ("position", "velocity"))
    assert (position[..., 0] == 2).all()
    assert (velocity == (1, 1, 0)).all()
    assert_allclose(np.diff(position[..., 1]), 1 / 30, atol=1e-6)
