"""The environment is `generate`, a frame at a time."""

import pickle

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from hypothesis import given, settings
from hypothesis import strategies as st

import butfor as bf
from butfor.datasets.pixels.on_demand import draw_group
from butfor.jobs.environment.environment import Environment
from butfor.sim.rollouts import Rollouts
from tests.running import ENGINES, run

FPS = 20
FRAMES = 13


@bf.scene(duration=0.6, fps=FPS, substeps=8)
def yard(s):
    s.load = bf.hidden(bf.Uniform(0.5, 2))
    s.effort = 6 + 4 * s.load + bf.Normal(0, 0.5)
    s.gust = 0.5 * bf.previous("gust") + bf.each_frame(bf.Normal(0, 1))
    s.floor = bf.Body(bf.Plane(), friction=0.3)
    s.crate = bf.Body(bf.Box(0.2, 0.2, 0.1), mass=s.load, friction=0.3, position=(0, 0, 0.05))
    s.ball = bf.Body(bf.Sphere(0.05), position=(0.25, 0.01, 0.05), color=(0.5 + 0.4 * np.tanh(s.gust), 0.2, 0.2))
    s.bob = bf.Body(bf.Sphere(0.05), position=(0.3, 1, 1))
    s.pivot = bf.Hinge(s.bob, anchor=(0, 1, 1), axis=(0, 1, 0))
    s.hand = bf.Force(s.crate, (s.effort, s.gust, 0), stop=0.3)
    s.drag = bf.Force(s.crate, -0.2 * s.crate.velocity)
    s.distance = bf.final(s.crate.position.x)
    s.peak = bf.highest(s.gust)
    s.toil = bf.hidden(bf.final(s.load * s.crate.position.x))


def play(env, script=None, actions=None):
    """Each frame's observation after its arms, and the last info. `script` and `actions` go by frame."""
    seen = {}
    (observation, info) = env.rewind(env.episode.frame)
    while True:
        for arm in (script or {}).get(info["frame"], ()):
            observation, info = env.intervene(arm)
        seen[info["frame"]] = observation
        if "outcomes" in info:
            return seen, info
        observation, _, _, _, info = env.step((actions or {}).get(info["frame"]))


def assert_agrees(seen, info, groups, kind="counterfactual"):
    scene = groups.experiment.scene
    index = (0, 0) if kind == "counterfactual" else 0
    for name, field in scene.state.items():
        stored = groups[f"{kind}/{field.array}"][index][:, field.index]
        if name in seen[FRAMES - 1]:
            found = np.array([observation[name] for observation in seen.values()])
            np.testing.assert_array_equal(found, np.nan_to_num(stored[list(seen)]).reshape(found.shape), name)
    assert info["outcomes"] == {name: groups[f"{kind}/variables/{name}"][index] for name in ("distance", "peak")}


def started(seed=3, group=5, **options):
    env = Environment(yard, **options)
    env.reset(seed=seed, options={"group": group})
    return env


@pytest.mark.filterwarnings("error", "ignore:.*symmetric and normalized")
@pytest.mark.parametrize("options", [{}, {"actions": {"hand": (-1, 1), "gust": (-1, 1)}, "observe": ["rgb", "gust"]}])
def test_gymnasiums_checker_has_no_complaint(options):
    env = gymnasium.make("butfor-v0", scene=yard, resolution="24x16", render_mode="rgb_array", **options)
    check_env(env.unwrapped)


ARMS = [
    (0, "effort=Uniform(5,20);crate.initial_position.y=0.05;peak=7"),
    (4, "load=2@0.2;gust*=3@0.3:0.4"),
    (4, "crate.velocity*=Uniform(1,2)@0.2;ball.angular_velocity=(1,0,3)@0.2;ball.present=False@0.4"),
    (2, "crate.position.x=crate.position.x@0.1:0.3;ball.force=(0,1,0)@0.2"),
    (3, "pivot.angle=-0.5@0.15:0.3;pivot.attached=False@0.5"),
    (0, "gust=Normal(0,3)@each_frame(0.5)"),
    (1, "effort=0@0.05;ball.position=factual(ball.position)@0.05:"),
    (0, "crate.velocity=0@first_time(touching(crate,ball))-0.05"),
    (5, "one_of(crate.mass=9,crate.friction=1)@0.25;gust=5@0.6"),
]


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize(("frame", "arm"), ARMS)
def test_an_arm_given_on_the_way_gives_the_stored_counterfactual(frame, arm, engine):
    groups = run(yard, arm, groups=[5], seed=3, engine=engine)
    seen, info = play(started(engine=engine), {frame: [arm]})
    assert groups["counterfactual/affected_from"].max() >= 0
    assert_agrees(seen, info, groups)
    np.testing.assert_array_equal(
        [each["gust"][0] for each in seen.values()], groups["counterfactual/series/gust"][0, 0]
    )


def test_an_arm_without_a_time_starts_now_and_a_standing_arm_survives_rewinding():
    env = started(do="effort+=Uniform(1,2)")
    play(env, {4: ["crate.mass=Uniform(2,3)"]})
    assert env.arms == ["effort+=Uniform(1,2)", "crate.mass=Uniform(2,3)@0.2"]
    env.rewind()
    assert_agrees(*play(env), run(yard, "effort+=Uniform(1,2)", groups=[5], seed=3))


@pytest.mark.parametrize("engine", ENGINES)
def test_actions_are_interventions_of_one_frame(engine):
    random = np.random.default_rng(0)
    actions = {frame: random.uniform(-1, 1, 5) for frame in (0, 1, 2, 5, 6, 11)}
    bounds = {"ball.force": (-1, 1), "gust": (-1, 1), "crate.velocity.y": (-1, 1)}
    terms = []
    for frame, action in actions.items():
        *force, gust, speed = action.tolist()
        for target, value in zip(bounds, (tuple(force), gust, speed), strict=True):
            terms.append(f"{target}={value}@{frame / FPS}:{(frame + 1) / FPS}")
    arm = ";".join(terms)
    seen, info = play(started(actions=bounds, engine=engine), {5: ["pivot.angle=1"], 6: ["gust*=2"]}, actions)
    # An observation comes before its frame's action, which a dataset's frame includes.
    unacted = {frame: observation for frame, observation in seen.items() if frame not in actions}
    assert_agrees(unacted, info, run(yard, f"{arm};pivot.angle=1@0.25;gust*=2@0.3", groups=[5], seed=3, engine=engine))


MOVES = ["gust=1", "gust=gust+1", "gust+=1", "gust*=-2", "effort=9", "effort*=1.2", "hand.x=3", "crate.velocity*=2"]


@settings(max_examples=15, derandomize=True, deadline=None)
@given(st.dictionaries(st.integers(0, FRAMES - 2), st.tuples(st.sampled_from(MOVES), st.integers(0, 4)), min_size=2))
def test_arms_given_one_by_one_equal_the_arm_that_joins_them(moves):
    script = {}
    for frame, (move, length) in moves.items():
        stop = f":{min(frame + length, FRAMES - 1) / FPS}" if length and "velocity" not in move else ""
        script[frame] = [f"{move}@{frame / FPS}{stop}"]
    env = started()
    assert_agrees(*play(env, script), run(yard, ";".join(env.arms), groups=[5], seed=3))


def test_rewinding_drops_what_came_after_and_keeps_the_noise():
    env = started(actions={"gust": (-9, 9)})
    play(env, {2: ["effort=20"], 4: ["ball.present=False"]}, {4: [9], 7: [9]})
    env.rewind(4)
    expected = run(yard, "effort=20@0.1;crate.mass=5@0.3", groups=[5], seed=3)
    assert_agrees(*play(env, {6: ["crate.mass=5"]}), expected)
    env.rewind()
    assert_agrees(*play(env), expected, "observational")


def test_resets_count_through_the_groups_of_a_seed():
    env = pickle.loads(pickle.dumps(Environment("push", observe="effort")))
    efforts = [env.reset(seed=seed)[0]["effort"][0] for seed in (7, None, None)]
    expected = run(bf.find_scene("push")(duration=0.1), groups=3, seed=7)["observational/variables/effort"]
    np.testing.assert_array_equal(efforts, expected.astype(np.float32))


def test_the_work_of_a_step_does_not_grow(monkeypatch):
    env = Environment(yard, set={"duration": 2}, actions={"hand.y": (-1, 1)})
    steps = []
    sizes = []
    env.reset(seed=0)
    advance = Rollouts.advance
    monkeypatch.setattr(Rollouts, "advance", lambda self: (steps.append(1), advance(self)))
    for frame in range(40):
        env.intervene(f"effort={frame % 3};crate.velocity*=0.9")
        env.step([0.5])
        sizes.append(len(env.episode.rollouts.schedule.interventions))
    assert len(steps) == 40
    assert max(sizes) == max(sizes[:6])


def test_pictures_are_the_datasets():
    arm = "ball.present=False@0.3;crate.color=(0,0,1)@0.1;pivot.angle=1@0.2"
    groups = run(yard, arm, groups=[5], seed=3)
    stored = draw_group(
        groups.experiment, lambda path: groups[path][0], "counterfactual", 0, None, slice(None), "rgb", "48x32", None
    )
    env = started(observe="rgb", resolution="48x32", render_mode="rgb_array")
    seen, _ = play(env, {2: [arm]})
    np.testing.assert_array_equal([each["rgb"] for each in seen.values()], stored["rgb"])
    np.testing.assert_array_equal(env.render(), stored["rgb"][-1])


def test_hidden_variables_can_be_set_but_neither_seen_nor_read():
    env = started()
    assert not {"load", "crate.mass"} & set(env.observation_space)
    for arm in ("effort=load", "effort=factual(crate.mass)", "effort=0@load/4"):
        with pytest.raises(bf.InputError, match="hidden"):
            env.intervene(arm)
    assert "toil" not in play(env, {0: ["load=1"]})[1]["outcomes"]
    observation, _ = started(hidden=True).intervene("effort=load")
    assert observation["effort"] == observation["load"] == observation["crate.mass"]


def test_a_reward_is_read_on_arrival_and_an_outcome_is_paid_at_the_end():
    env = started(reward="crate.position.x - load", actions={"crate.velocity.x": (-2, 2)})
    env.intervene("load=1")
    assert env.step([5])[1] == pytest.approx(2 / FPS - 1)
    env = started(reward="2*distance")
    results = [env.step() for _ in range(FRAMES - 1)]
    distance = run(yard, groups=[5], seed=3)["observational/variables/distance"][0]
    assert [each[1:4] for each in results] == [(0, False, False)] * (FRAMES - 2) + [(2 * distance, True, False)]


def test_an_invalid_rollout_is_truncated_with_its_reason_and_can_be_rewound():
    env = started()
    env.step()
    env.intervene("ball.position=crate.position")
    _, _, terminated, truncated, info = env.step()
    assert (terminated, truncated, info["failure"], info["frame"]) == (False, True, "overlap", 1)
    with pytest.raises(bf.InputError, match="overlap"):
        env.step()
    env.rewind(1)
    assert_agrees(*play(env), run(yard, groups=[5], seed=3), "observational")


def test_an_episode_that_is_invalid_from_the_start_is_truncated_by_its_first_step():
    env = started(do="ball.initial_position=(0,0,0.05)")
    assert env.step()[2:] == (False, True, {"group": 5, "frame": 0, "failure": "overlap"})


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda env: env.intervene("effort=3@0.05"), r"rewind\(1\)"),
        (lambda env: env.intervene("effort=3@first_time(crate.position.x>=0)"), r"rewind\(0\)"),
        (lambda env: env.intervene("crate.initial_position.x=1"), "too late"),
        (lambda env: env.intervene("effort=sweep(1,2)"), "2 arms"),
        (lambda env: env.intervene("efort=1"), "effort"),
        (lambda env: env.step([1, 2]), "1 numbers"),
        (lambda env: env.step([np.nan]), "numbers"),
        (lambda env: env.step("effort=1"), "intervene"),
        (lambda env: env.rewind(5), "ahead"),
        (lambda env: env.reset(options={"groups": 1}), "'group'"),
    ],
)
def test_a_refused_call_leaves_the_episode_as_it_was(call, message):
    env = started(actions={"gust": (-1, 1)})
    env.step()
    env.step()
    with pytest.raises(bf.InputError, match=message):
        call(env)
    assert_agrees(*play(env), run(yard, groups=[5], seed=3), "observational")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"actions": {"crate.mass": (0, 1)}}, "above zero"),
        ({"actions": {"effort": (2, 1)}}, "low, high"),
        ({"actions": {"hand": ((0, 0), (1, 1))}}, "vector of 3"),
        ({"actions": {"distance": (0, 1)}}, "outcome"),
        ({"observe": ["load"]}, "hidden=True"),
        ({"observe": ["distance"]}, "outcome"),
        ({"reward": "crate.position"}, "vector"),
        ({"camera": "other"}, "no camera"),
    ],
)
def test_bad_settings_are_refused_at_once(options, message):
    with pytest.raises(bf.InputError, match=message):
        Environment(yard, **options)
