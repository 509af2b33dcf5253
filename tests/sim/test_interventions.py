"""Each form of the grammar does what the manual says, against closed forms."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from butfor import Body, Force, Hinge, Normal, Plane, Sphere, Uniform, each_frame, final, find_scene, scene
from tests.contract import promises
from tests.running import ENGINES, run

FRAMES = np.arange(31)


@scene(duration=1.0)
def drifting(s):
    s.gravity = (0, 0, 0)
    s.load = Uniform(1, 2)
    s.speed = s.load + Normal(0, 0.1)
    s.hue = each_frame(Uniform(0, 1))
    s.ball = Body(Sphere(0.1), mass=s.load, velocity=(s.speed, 0, 0))
    s.other = Body(Sphere(0.1), position=(0, 5, 0))
    s.thrust = Force(s.other, (0, 0, 3), start=0.2, stop=0.4)
    s.end = final(s.ball.position.x)


@scene(duration=1.0)
def falling(s):
    s.floor = Body(Plane())
    s.ball = Body(Sphere(0.1), position=(0, 0, Uniform(1, 2)), velocity=(1, 0, 0))


def twin(groups, name, body=None, arm=0):
    array = groups[f"counterfactual/{name}"][:, arm]
    return array if body is None else array[:, :, groups.experiment.scene.body_index[body]]


def seen(groups, name):
    return groups[f"observational/variables/{name}"]


@pytest.mark.parametrize("engine", ENGINES)
def test_a_fixed_force_gives_its_impulse_and_shows_one_frame_after_it_starts(engine):
    groups = run(drifting, "ball.force=(0,5,0)@0.2:0.7", engine=engine)
    pushed_for = np.clip(FRAMES - 6, 0, 15) / 30
    assert_allclose(twin(groups, "velocity", "ball")[..., 1], 5 * pushed_for / seen(groups, "load")[:, None], rtol=1e-5)
    assert groups["counterfactual/affected_from"].tolist() == [[[7, -1]]] * 2
    assert_array_equal(groups["arms/active"][0, 0, :, 0], (FRAMES >= 6) & (FRAMES < 21))
    assert (groups["arms/start"][0, 0], groups["arms/stop"][0, 0]) == (6, 21)


def test_replacing_a_force_replaces_its_window_too():
    force = twin(run(drifting, "thrust=(1,0,0)@0.3:0.6"), "series/thrust")[0]
    assert_array_equal(force[:, 0], (FRAMES >= 9) & (FRAMES < 18))
    assert_array_equal(force[:, 2], 3 * ((FRAMES >= 6) & (FRAMES < 9)))


def test_a_change_mid_run_reaches_properties_but_no_initial_state_and_then_ends():
    groups = run(drifting, "load=7@0.5:0.8")
    expected = np.where((FRAMES >= 15) & (FRAMES < 24), 7, seen(groups, "load")[:, None])
    assert_allclose(twin(groups, "series/ball.mass"), expected, rtol=1e-7)
    assert_allclose(
        twin(groups, "series/speed") - expected,
        np.repeat((seen(groups, "speed") - seen(groups, "load"))[:, None], 31, 1),
        atol=1e-6,
    )
    assert_array_equal(twin(groups, "velocity"), groups["observational/velocity"])
    assert_array_equal(twin(groups, "variables/load"), seen(groups, "load"))


def test_a_hard_intervention_cuts_parents_and_a_soft_one_keeps_them():
    groups = run(drifting, "speed=3;load=9", "speed*=2;load+=1", "speed=load*2")
    speed = seen(groups, "speed")
    load = seen(groups, "load")
    assert_allclose(groups["counterfactual/variables/end"], np.column_stack([[3, 3], 2 * (speed + 1), 2 * load]))


def test_state_is_set_once_and_the_rest_of_it_stays():
    groups = run(falling, "ball.velocity.z=0@0.2")
    velocity = twin(groups, "velocity", "ball")[:, 6:10]
    assert_allclose(velocity[0], [(1, 0, -9.81 * frame / 30) for frame in range(4)], rtol=1e-6)
    assert_array_equal(twin(groups, "position")[:, 6], groups["observational/position"][:, 6])


@pytest.mark.parametrize("engine", ENGINES)
def test_held_state_is_held_through_every_step(engine):
    groups = run(falling, "ball.position.z=3@0.2:0.5", "ball.velocity=(0,2,0)@0.2:0.5", engine=engine)
    assert (twin(groups, "position", "ball")[:, 6:16, 2] == 3).all()
    assert (twin(groups, "velocity", "ball")[:, 6:16] == (1, 0, 0)).all()
    assert (twin(groups, "position", "ball")[:, 16, 2] < 3).all()
    path = twin(groups, "position", "ball", arm=1)
    assert_allclose(path[:, 15] - path[:, 6], [(0, 0.6, 0)] * 2, atol=1e-6)


def test_a_held_spin_turns_a_body_by_its_rate_whatever_the_torque():
    turned = twin(run(drifting, "ball.torque=(1,0,0);ball.angular_velocity=(0,0,1)@0:1"), "orientation", "ball")
    assert_allclose(turned[0, -1], (np.cos(0.5), 0, 0, np.sin(0.5)), atol=2e-3)


def test_interventions_at_one_time_read_the_world_before_any_of_them():
    for when, frame in (("", 0), ("@0.5", 15)):
        groups = run(drifting, f"ball.position=other.position{when};other.position=ball.position{when}")
        assert_array_equal(twin(groups, "position")[:, frame], groups["observational/position"][:, frame, ::-1])


def test_a_later_hard_intervention_has_the_last_word_until_it_ends():
    groups = run(drifting, "load=5@0.5:0.8;load*=2@0.2;load+=1@0.6")
    load = seen(groups, "load")[0]
    expected = np.select([FRAMES < 6, FRAMES < 15, FRAMES < 18, FRAMES < 24], [load, 2 * load, 5, 6], 2 * load + 1)
    assert_allclose(twin(groups, "series/load")[0], expected, rtol=1e-6)


def test_an_absent_body_has_no_state_feels_no_force_and_leaves_the_rollout_valid():
    groups = run(drifting, "other.present=False@0.1:0.5", "ball.present=False")
    assert_array_equal(np.isnan(twin(groups, "position", "other")[0, :, 0]), (FRAMES >= 3) & (FRAMES < 15))
    assert not twin(groups, "series/thrust").any()
    assert not twin(groups, "velocity", "other")[:, -1].any()
    assert np.isnan(twin(groups, "variables/end", arm=1)).all()
    assert groups["counterfactual/valid"].all()


def test_an_event_times_an_arm_and_one_that_never_happens_leaves_it_idle():
    groups = run(
        falling,
        "ball.velocity*=2@first_time(touching(ball,floor))-0.1",
        "ball.mass=2@first_time(ball.position.x>9)",
        groups=8,
    )
    height = seen(groups, "ball.initial_position")[:, 2] - 0.1
    assert_allclose(groups["arms/start"][:, 0] + 3, np.sqrt(2 * height / 9.81) * 30 + 0.5, atol=0.7)
    assert (groups["arms/start"][:, 1] == -1).all()
    assert np.isnan(groups["arms/interventions/value"][:, 1]).all()
    promises.every_promise(groups)


def test_random_values_and_times_are_independent_of_the_scene_and_shared_by_a_sweep():
    groups = run(drifting, "load=Uniform(1,2)", "speed=sweep(1,2)@Uniform(0.1,0.9)", groups=400, repeats=1)
    dose = twin(groups, "variables/load")
    assert abs(np.corrcoef(dose, seen(groups, "load"))[0, 1]) < 0.15
    assert_array_equal(groups["interventional/variables/load"][:, 0, 0], dose)
    assert_array_equal(groups["arms/interventions/value"][:, 0, 0, 0], dose)
    assert_array_equal(groups["arms/start"][:, 1], groups["arms/start"][:, 2])
    assert set(groups["arms/start"][:, 1]) == set(range(3, 28))


def test_one_of_picks_each_alternative_about_equally_often():
    groups = run(drifting, "one_of(load=9, speed=9, none)", groups=600)
    picked = groups["arms/active"][:, 0, 0]
    assert_allclose([*picked.mean(axis=0), (~picked.any(axis=1)).mean()], 1 / 3, atol=0.06)
    assert_array_equal(twin(groups, "variables/load") == 9, picked[:, 0])
    assert_array_equal(twin(groups, "variables/speed") == 9, picked[:, 1])


def test_each_frame_fires_in_its_share_of_frames_with_a_new_draw_each_time():
    groups = run(drifting, "hue=Uniform(2,3)@each_frame(0.1)", groups=200)
    hue = twin(groups, "series/hue")
    fired = groups["arms/active"][:, 0, :, 0]
    assert fired.mean() == pytest.approx(0.1, abs=0.012)
    assert_array_equal(hue >= 2, fired)
    assert len(set(hue[fired])) > 0.99 * fired.sum()
    assert_array_equal(hue[~fired], groups["observational/series/hue"][~fired])


def test_factual_follows_the_observational_rollout():
    groups = run(drifting, "speed=0;other.position.x=factual(ball.position.x)@0.1:1")
    assert_array_equal(twin(groups, "position", "other")[:, 3:, 0], groups["observational/position"][:, 3:, 0, 0])


def test_repeats_draw_fresh_frame_noise_from_the_start_and_share_it_between_arms():
    groups = run(drifting, "none@0.5", "speed=0@0.2", repeats=2)
    hue = groups["interventional/series/hue"]
    factual = groups["observational/series/hue"][:, None]
    assert (hue[:, 0, :, :15] == factual[..., :15]).all()
    assert (hue[:, 0, :, 15:] != factual[..., 15:]).all()
    assert (hue[:, 0, 0, 15:] != hue[:, 0, 1, 15:]).all()
    assert_array_equal(hue[:, 0, :, 15:], hue[:, 1, :, 15:])
    assert_allclose(hue[:, 0, :, 15:], groups["fresh_noise/hue"][..., 15:], rtol=1e-6)


def test_resampling_all_gives_each_repeat_an_episode_of_its_own():
    groups = run(drifting, "speed=2*factual(speed)", "none", groups=300, repeats=2, resample="all")
    control = groups["control/variables/speed"]
    assert_array_equal(groups["interventional/variables/speed"], np.stack([2 * control, control], axis=1))
    assert_allclose(groups["control/variables/load"], 1 + groups["fresh_noise/load"])
    assert abs(np.corrcoef(np.column_stack([control, seen(groups, "speed")]).T) - np.eye(3)).max() < 0.15


def test_a_joint_can_be_set_held_and_broken():
    @scene(duration=1.0)
    def swing(s):
        s.bob = Body(Sphere(0.05), position=(0, 0, 1))
        s.pivot = Hinge(s.bob, axis=(0, 1, 0), anchor=(0, 0, 2), angle=0.3)

    groups = run(swing, "pivot.angle=0.5@0.2:0.6", "pivot.attached=False@0.5", groups=1)
    assert_allclose(twin(groups, "position", "bob")[0, 6:19], [(-np.sin(0.5), 0, 2 - np.cos(0.5))] * 13, atol=1e-6)
    assert_array_equal(np.isnan(twin(groups, "joint_angle", arm=1)[0, :, 0]), FRAMES >= 15)
    assert_allclose(
        np.diff(twin(groups, "velocity", "bob", arm=1)[0, 15:], axis=0), [(0, 0, -9.81 / 30)] * 15, atol=1e-5
    )


def test_adding_arms_repeats_or_groups_leaves_the_others_alone():
    push = find_scene("push")(duration=1)
    few = run(push, "effort=Uniform(6,14)@Uniform(0,0.2)", groups=[5], repeats=1)
    many = run(push, "crate.force=(0,1,0)@0.1", "effort=Uniform(6,14)@Uniform(0,0.2)", groups=7, repeats=2)
    assert_array_equal(few["observational/position"][0], many["observational/position"][5])
    assert_array_equal(few["counterfactual/position"][0, 0], many["counterfactual/position"][5, 1])
    assert_array_equal(few["interventional/position"][0, 0, 0], many["interventional/position"][5, 1, 0])


@pytest.mark.parametrize("resample", ["future", "all"])
def test_a_group_larger_than_the_engine_is_the_same_in_several_passes(monkeypatch, resample):
    billiards = find_scene("billiards")(duration=1, balls=3)
    whole = run(billiards, *billiards.default_arms, repeats=2, resample=resample)
    monkeypatch.setattr("butfor.sim.engines.mujoco.engine.MujocoEngine.capacity", 4)
    split = run(billiards, *billiards.default_arms, repeats=2, resample=resample)
    assert whole.keys() == split.keys()
    for path, array in whole.items():
        assert_array_equal(split[path], array, path)


def test_equations_see_a_body_where_setting_its_joint_has_just_put_it():
    @scene(duration=0.2)
    def swing(s):
        s.bob = Body(Sphere(0.05), position=(0, 0, 1))
        s.pivot = Hinge(s.bob, axis=(0, 1, 0), anchor=(0, 0, 2))
        s.reach = s.bob.position.x

    groups = run(swing, "pivot.angle=0.5@0.1", "pivot.angle=0.5", groups=1)
    assert_array_equal(groups["counterfactual/series/reach"], groups["counterfactual/position"][..., 0, 0])


def test_an_initial_value_stays_as_at_frame_zero_even_if_it_follows_something_that_moves():
    @scene(duration=0.2)
    def copied(s):
        s.leader = Body(Sphere(0.1), position=(0, 0, 3))
        s.ball = Body(Sphere(0.1), position=(1, 0, 0))
        s.echo = s.ball.initial_position.z + 0 * s.time

    assert (twin(run(copied, "ball.initial_position.z=factual(leader.position.z)"), "series/echo") == 3).all()


def test_a_held_position_keeps_the_observational_velocity_only_on_its_own_path():
    values = {"factual(ball.position.x)+1": 1, "factual(ball.position).x": 1, "factual(ball.position.z)": 0}
    values |= {"2*factual(ball.position.x)": 0, "1-factual(ball.position.x)": 0, "factual(ball.position.x-0.5)": 1}
    groups = run(falling, *(f"ball.position.x={value}@0.1:0.3" for value in values), groups=1)
    assert groups.body("counterfactual/velocity", "ball")[0, :, 6, 0].tolist() == list(values.values())
