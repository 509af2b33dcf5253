"""Time, memory, outcomes, contacts, the escape hatch and noise, as a rollout evaluates them."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import butfor as b
from butfor.sim.noise import uniforms
from tests.running import run


def test_a_force_that_reads_state_acts_at_every_step_and_is_stored_as_its_mean():
    @b.scene(duration=1.0)
    def slowing(s):
        s.gravity = (0, 0, 0)
        s.ball = b.Body(b.Sphere(0.1), mass=2, velocity=(1, 0, 0))
        s.drag = b.Force(s.ball, -6 * s.ball.velocity)

    groups = run(slowing, groups=1)
    velocity = groups["observational/velocity"][0, :, 0, 0]
    assert_allclose(velocity, (1 - 3 / 240) ** (8 * np.arange(31)), rtol=1e-6)
    assert_allclose(groups["observational/series/drag"][0, :-1, 0], 2 * np.diff(velocity) * 30, rtol=1e-4)


def test_a_window_between_steps_and_a_point_of_action_give_exact_impulses():
    @b.scene(duration=0.2)
    def tapped(s):
        s.gravity = (0, 0, 0)
        s.ball = b.Body(b.Sphere(1.0), mass=100)
        s.tap = b.Force(s.ball, (10, 0, 0), start=0.0123, stop=0.1111, point=(0, 0.5, 0))

    groups = run(tapped, groups=1)
    impulse = 10 * (0.1111 - 0.0123)
    assert_allclose(groups["observational/velocity"][0, -1, 0], (impulse / 100, 0, 0), rtol=1e-6)
    assert_allclose(groups["observational/angular_velocity"][0, -1, 0], (0, 0, -0.5 * impulse / 40), rtol=1e-5)


def test_previous_and_outcomes_follow_their_definitions():
    @b.scene(duration=1.0, fps=10)
    def walk(s):
        s.step = b.each_frame(b.Normal())
        s.place = b.previous("place", initial=1) + s.step
        s.last = b.final(s.place)
        s.top = b.highest(s.place)
        s.bottom = b.lowest(s.place)
        s.crossed = b.ever(s.place < 0)
        s.when = b.first_time(s.place < 0)
        s.span = s.top - s.bottom

    groups = run(walk, groups=50)
    place = 1 + stats.norm.ppf(groups["noise/step"]).cumsum(axis=1)
    crossed = (place < 0).any(axis=1)
    expected = {
        "last": place[:, -1],
        "span": np.ptp(place, axis=1),
        "crossed": crossed,
        "when": np.where(crossed, (place < 0).argmax(axis=1) / 10, np.inf),
    }
    assert 0 < crossed.mean() < 1
    for name, value in expected.items():
        assert_allclose(groups[f"observational/variables/{name}"], value, atol=1e-7)


def test_a_bounce_between_frames_is_one_event_with_its_impulse():
    @b.scene(duration=0.3, fps=10, substeps=24)
    def bounce(s):
        s.gravity = (0, 0, 0)
        s.floor = b.Body(b.Plane(), restitution=0.5)
        s.ball = b.Body(b.Sphere(0.1), mass=3, position=(0, 0, 0.4), velocity=(0, 0, -2), restitution=0.5)

    groups = run(bounce, "ball.velocity.z=0", groups=1)
    event = [groups[f"contacts/{name}"].tolist() for name in ("count", "rollout", "bodies", "first", "last")]
    assert event == [[1], [0], [[0, 1]], [2], [2]]
    assert_allclose(groups["contacts/impulse"], [3 * 2 * 1.5], rtol=0.02)


def test_random_wiring_is_stored_for_each_episode():
    @b.scene(duration=0.1)
    def wired(s):
        s.wire = b.Bernoulli()
        s.source = b.each_frame(b.Normal())
        s.other = b.Normal()
        s.gated = s.wire * s.source + s.other
        s.routed = np.where(s.wire, s.other, s.source)

    groups = run(wired, groups=20)
    edges = [(edge.source, edge.target) for edge in groups.experiment.edges]
    active = dict(zip(edges, groups["observational/active_edges"].T, strict=True))
    wire = groups["observational/variables/wire"] == 1
    assert_array_equal([active["source", "gated"], active["other", "routed"], ~active["source", "routed"]], [wire] * 3)
    assert active["other", "gated"].all()


def policy_scene(policy):
    @b.scene(duration=0.3)
    def steered(s):
        s.cart = b.Body(b.Sphere(0.1), position=b.Normal(shape=3))
        s.push = b.Force(s.cart, b.call(policy, s.cart.position, shape=3))

    return steered


def test_a_batched_function_gives_a_group_the_same_result_in_any_batch():
    weights = np.random.default_rng(0).normal(size=(2, 3, 64)).astype(np.float32)
    steered = policy_scene(lambda position: np.tanh(position.astype(np.float32) @ weights[0]) @ weights[1].T)
    alone = run(steered, groups=[290])
    among = run(steered, groups=300)
    assert_array_equal(alone["observational/position"][0], among["observational/position"][290])


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        (lambda x: x - x.mean(axis=0), "treat each row alone"),
        (lambda x: x[:, 0], "must return the shape"),
        (lambda x: 1 / 0, "ZeroDivisionError"),
    ],
)
def test_a_function_that_would_break_the_twins_is_refused(policy, message):
    with pytest.raises(b.InputError, match=message):
        run(policy_scene(policy), groups=3)


@settings(derandomize=True, max_examples=20, deadline=None)
@given(st.integers(0, 2**64 - 1), st.text(max_size=8), st.integers(0, 10**9))
def test_a_draw_depends_only_on_its_own_coordinates(seed, name, group):
    small = uniforms(seed, name, np.array([group]), 2, 2)
    assert_array_equal(small[..., 0], uniforms(seed, name, np.array([3, group]), 5, 4)[:2, :2, 1])


def test_draws_are_uniform_and_unrelated_across_groups_frames_names_and_seeds():
    draws = np.concatenate(
        [uniforms(seed, name, np.arange(20_000), 3, 2).reshape(6, -1) for seed in (0, 1) for name in "ab"]
    )
    assert stats.kstest(draws.ravel(), "uniform").pvalue > 0.01
    assert abs(np.corrcoef([*draws[:, 1:], *draws[:, :-1]]) - np.eye(48)).max() < 0.035
