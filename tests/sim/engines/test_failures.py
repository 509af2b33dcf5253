"""A broken world is flagged with its cause, and a sound one never is."""

import math

import numpy as np
import pytest

from benchmarks.accuracy.rig import WEIGHTLESS, Body, Joint, Rig, Setup, attempt, ball, box, floor, heap, turn
from benchmarks.stepping import billiards
from butfor.model.failures import Failure

PAIR = Setup([floor(), box((0.1,) * 3, (0, 0, 0.05)), ball(0.05, (0.2, 0, 0.05))])


@pytest.mark.parametrize("force", [math.nan, math.inf, 1e30])
def test_a_world_that_blows_up_stops_and_spares_its_neighbours(engine, force, capfd):
    rig, alone = Rig(engine, PAIR, PAIR, spare=1), Rig(engine, PAIR)
    rig.loads[0, 1, 0] = force
    rig.advance(8)
    rig.fork(0, 2)
    failed = rig.snapshot(0)
    rig.advance(8)
    alone.advance(16)
    assert list(rig.engine.failure) == [Failure.DIVERGED, Failure.NONE, Failure.DIVERGED]
    assert rig.snapshot(0) == rig.snapshot(2) == failed
    assert rig.snapshot(1) == alone.snapshot(0)
    assert capfd.readouterr() == ("", "")


def test_a_load_that_is_no_number_is_noticed_by_a_body_at_rest(engine):
    rig = Rig(engine, PAIR)
    rig.advance(120)
    rig.loads[0, 1, 0] = math.nan
    rig.advance(1)
    assert rig.engine.failure[0] == Failure.DIVERGED


def test_an_unstable_spring_diverges(engine):
    def pull(rig):
        rig.loads[..., :3] = -1e6 * rig.engine.state[..., :3]

    rig = Rig(engine, Setup([ball(0.05, (0.1, 0, 0))]))
    rig.trace(60, before=pull)
    assert rig.engine.failure[0] == Failure.DIVERGED


def test_bodies_that_start_inside_each_other_overlap(engine):
    setups = [PAIR.with_body(2, position=(x, 0, 0.05)) for x in (0.097, 0.0995, 0.0)]
    setups += [PAIR.with_body(1, position=(0, 0, z)) for z in (0.047, -3)]
    setups += [PAIR.with_body(2, position=(0, 0, 0.05), present=0)]
    assert list(Rig(engine, *setups).engine.failure == Failure.OVERLAP) == [True, False, True, True, True, False]


def test_a_change_that_puts_one_body_into_another_overlaps(engine):
    ghost = PAIR.with_body(2, position=(0, 0, 0.05), present=0)
    rig = Rig(engine, PAIR, PAIR, ghost, PAIR, PAIR)
    rig.advance(8)
    rig.change(0, state=((2, 0), 0.05))
    rig.change(1, PAIR.with_body(2, size=(0.08, 0, 0)))
    rig.change(2, PAIR)
    rig.change(3, state=((0, 2), 0.02))
    rig.change(4, state=((2, 0), 0.1))
    assert list(rig.engine.failure) == [Failure.OVERLAP] * 4 + [Failure.NONE]


def test_a_joint_that_is_set_into_a_body_overlaps(engine):
    rig = Rig(engine, Setup([floor(), ball(0.05, (0, 0, 0.5))], [Joint("slider", -1, 1, axis=(0, 0, 1))]))
    rig.change(0, joint_state=((0, 0), -0.48))
    assert rig.engine.failure[0] == Failure.OVERLAP


def test_a_change_during_a_deep_impact_is_no_overlap(engine):
    setup = Setup([floor(), ball(0.05, (0, 0, 0.093), velocity=(0, 0, -5))])
    rig = Rig(engine, setup)
    for step in range(6):
        rig.advance(1)
        rig.change(0, setup.with_body(1, mass=2 + step), state=((1, 0), 0.01 * step))
    assert not rig.engine.failure.any()


def test_fixed_bodies_may_overlap(engine):
    rig = Rig(engine, Setup([floor(), box((1, 1, 1), (0, 0, 0), fixed=True), ball(0.1, (3, 0, 1))]))
    rig.advance(8)
    assert not rig.engine.failure.any()


@pytest.mark.parametrize("fixed", [True, False])
@pytest.mark.parametrize("shot", [Body("sphere", (0.01, 0, 0)), Body("box", (0.02,) * 3)], ids=["ball", "box"])
def test_a_shot_through_a_thin_plate_is_stopped_or_flagged(engine, fixed, shot):
    setup = Setup([box((0.01, 1, 1), (0, 0, 0), fixed=fixed, mass=50), shot], gravity=WEIGHTLESS)
    starts = [(x, speed) for x in np.linspace(-0.3, -0.2, 7) for speed in (6, 15, 60)]
    states, failures = attempt(
        engine, [setup.with_body(1, position=(x, 0, 0), velocity=(v, 0, 0)) for x, v in starts], 1, 48
    )
    passed = states[1, :, 1, 0] > states[1, :, 0, 0]
    assert set(failures[passed]) <= {Failure.TUNNELLED}
    assert set(failures) <= {Failure.NONE, Failure.TUNNELLED}


def test_a_fast_near_miss_and_a_jump_across_a_wall_are_not_tunnelling(engine):
    setup = Setup([box((0.01, 1, 1), (0, 0, 0), fixed=True), ball(0.01, (-0.3, 0.52, 0))], gravity=WEIGHTLESS)
    rig = Rig(engine, setup.with_body(1, velocity=(40, 0, 0)), setup.with_body(1, position=(-0.3, 0, 0)))
    rig.advance(8)
    rig.change(1, state=((1, 0), 0.3))
    rig.advance(8)
    assert not rig.engine.failure.any()


@pytest.mark.parametrize("cause", ["attached", "present"])
def test_a_joint_cannot_come_back(engine, cause):
    setup = Setup([ball(0.05, (0, 0, 1))], [Joint("hinge", -1, 0, (0, 0, 2))])
    rig = Rig(engine, setup)
    rig.change(0, setup.with_joint(0, attached=0) if cause == "attached" else setup.with_body(0, present=0))
    rig.advance(8)
    assert not rig.engine.failure.any()
    rig.change(0, setup)
    assert rig.engine.failure[0] == Failure.REJOINED


def hard_break(seed: int) -> Setup:
    return billiards(seed, speed=4)


def dominoes(seed: int) -> Setup:
    gap = np.random.default_rng(seed).uniform(0.03, 0.06)
    row = [box((0.008, 0.04, 0.08), (gap * k, 0, 0.04), mass=0.02) for k in range(6)]
    return Setup([floor(), *row]).with_body(1, velocity=(0.3, 0, 0.03), angular_velocity=(0, 7.5, 0))


def robot(seed: int) -> Setup:
    """Seven motorised links sweep along the floor into two blocks."""
    speed = np.random.default_rng(seed).uniform(1, 2)
    lying = turn((0, 1, 0), math.pi / 2)
    links = [Body("capsule", (0.03, 0.1, 0), (0.05 + 0.1 * k, 0, 0.05), lying, assembly="arm") for k in range(7)]
    motor = {"stiffness": 2000, "damping": 50, "strength": 100}
    joints = [Joint("hinge", -1, 1, (0, 0, 0.05), (0, 0, 1), speed=speed, damping=50, strength=100)]
    joints += [Joint("hinge", k, k + 1, (0.1 * k, 0, 0.05), (0, k % 2, 1 - k % 2), **motor) for k in range(1, 7)]
    blocks = [box((0.08,) * 3, (x, 0.2, 0.04), mass=0.3) for x in (0.35, 0.55)]
    return Setup([floor(), *links, *blocks], joints)


@pytest.mark.parametrize(
    ("make", "last_body_moves"),
    [(hard_break, 0.05), (dominoes, 0.03), (robot, 0.1), (heap, 1)],
    ids=lambda x: getattr(x, "__name__", ""),
)
def test_ordinary_scenes_raise_no_alarm(engine, make, last_body_moves):
    states, failures = attempt(engine, [make(seed) for seed in range(6)], 6, every=60)
    assert not failures.any()
    assert np.linalg.norm(states[:, :, -1, :3] - states[0, :, -1, :3], axis=-1).max(0).min() > last_body_moves
