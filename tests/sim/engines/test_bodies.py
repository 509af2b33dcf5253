"""Shapes, loads, contacts, absence and writes to state."""

import math
from itertools import product

import numpy as np
import pytest
from pytest import approx

from benchmarks.accuracy.rig import GRAVITY, STEP, WEIGHTLESS, Body, Rig, Setup, ball, box, floor, rotate, turn
from butfor.model.world import Part, Triangles, pair_index

CRATE = box((0.2, 0.2, 0.1), (0, 0, 0.05))
ROUND = ((0.004, 0, 0), (0, 0.004, 0), (0, 0, 0.004))
CUBE = Triangles(
    np.array(list(product((-0.05, 0.05), repeat=3))),
    np.array(
        [
            [int(c) for c in face]
            for face in ["013", "032", "467", "475", "045", "051", "237", "276", "026", "064", "157", "173"]
        ]
    ),
)


def compound(*parts: Part, position=(0, 0, 0), inertia=ROUND, **values) -> Body:
    return Body("compound", position=position, parts=parts, inertia=inertia, **values)


@pytest.mark.parametrize(
    ("body", "height"),
    [
        (Body("sphere", (0.05, 0, 0)), 0.05),
        (Body("box", (0.3, 0.2, 0.1)), 0.05),
        (Body("cylinder", (0.05, 0.2, 0)), 0.1),
        (Body("cylinder", (0.05, 0.2, 0), orientation=turn((1, 0, 0), math.pi / 2)), 0.05),
        (Body("capsule", (0.05, 0.2, 0), orientation=turn((1, 0, 0), math.pi / 2)), 0.05),
        (compound(Part("mesh", mesh=CUBE)), 0.05),
        (compound(Part("mesh", position=(0, 0, -0.03), mesh=CUBE), Part("sphere", (1, 0, 0), collides=False)), 0.08),
        (
            compound(*(Part("box", (0.2, 0.04, 0.1), (x, 0, 0), turn((0, 0, 1), math.pi / 2)) for x in (-0.1, 0.1))),
            0.05,
        ),
    ],
    ids=["sphere", "box", "upright cylinder", "lying cylinder", "capsule", "hull", "offset hull", "two feet"],
)
def test_a_shape_comes_to_rest_on_its_true_surface(engine, body, height):
    rig = Rig(engine, Setup([floor(), body]).with_body(1, position=(0, 0, height + 0.02)))
    state = rig.advance(240)[0, 1]
    assert not rig.engine.failure.any()
    assert state[2] == approx(height, abs=3e-4)
    assert state[:2] == approx([0, 0], abs=5e-3)
    assert state[7:10] == approx([0, 0, 0], abs=5e-3)


@pytest.mark.parametrize(
    ("body", "moments"),
    [
        (Body("sphere", (0.1, 0, 0)), [0.004] * 3),
        (Body("box", (0.1, 0.2, 0.3)), [0.13 / 12, 0.1 / 12, 0.05 / 12]),
        (Body("cylinder", (0.1, 0.4, 0)), [0.19 / 12, 0.19 / 12, 0.005]),
        (Body("capsule", (0.1, 0.4, 0)), [0.75 * 0.19 / 12 + 0.25 * (0.004 + 0.04 + 0.015)] * 2 + [0.00475]),
    ],
    ids=["sphere", "box", "cylinder", "capsule"],
)
def test_loads_act_in_the_world_frame_on_a_uniform_solid(engine, body, moments):
    quarter = turn((0, 0, 1), math.pi / 2)
    rig = Rig(engine, Setup([body], gravity=WEIGHTLESS).with_body(0, mass=2, position=(1, 2, 3), orientation=quarter))
    rig.loads[0, 0] = (1, 2, 3, 1e-3, 2e-3, 3e-3)
    state = rig.advance(4)[0, 0]
    assert state[7:10] == approx(np.array([1, 2, 3]) / 2 * 4 * STEP)
    assert state[10:] == approx(rig.loads[0, 0, 3:] / 2 / np.array(moments)[[1, 0, 2]] * 4 * STEP, rel=1e-3)


def test_a_compound_turns_by_its_full_inertia_tensor(engine):
    tensor = ((0.01, 0.002, 0.001), (0.002, 0.012, -0.003), (0.001, -0.003, 0.015))
    rig = Rig(engine, Setup([compound(Part("mesh", mesh=CUBE), inertia=tensor, mass=2)], gravity=WEIGHTLESS))
    assert rig.engine.state[0, 0, 3:7] == approx([1, 0, 0, 0])
    rig.loads[0, 0, 3:] = (1e-3, 0, 0)
    state = rig.advance(4)[0, 0]
    assert state[10:] == approx(np.linalg.solve(2 * np.array(tensor), [1e-3 * 4 * STEP, 0, 0]), rel=1e-3)
    assert state[3:7] == approx([1, 0, 0, 0], abs=1e-4)


def test_a_ball_falls_into_a_compound_cup(engine):
    walls = [Part("box", (0.02, 0.2, 0.2), (x, 0, 0.1)) for x in (-0.1, 0.1)]
    cup = compound(Part("box", (0.2, 0.2, 0.02)), *walls, fixed=True)
    rig = Rig(engine, Setup([cup, ball(0.03, (0, 0, 0.15), velocity=(0.8, 0, 0))]))
    x, _, z = rig.advance(120)[0, 1, :3]
    assert not rig.engine.failure.any()
    assert abs(x) < 0.061
    assert z == approx(0.04, abs=5e-4)


def test_a_plane_has_no_edge(engine):
    rig = Rig(engine, Setup([floor(), CRATE, ball(0.05, (-300, 200, 0.05))]).with_body(1, position=(400, 0, 0.05)))
    assert rig.advance(60)[0, 1:, 2] == approx([0.05, 0.05], abs=3e-4)


def test_bodies_of_one_assembly_pass_through_each_other(engine):
    bodies = [ball(0.1, (x, 0, 0), velocity=(-x * 10, 0, 0), assembly="robot") for x in (-0.05, 0.05)]
    rig = Rig(engine, Setup(bodies, gravity=WEIGHTLESS))
    assert rig.advance(120)[0, :, 7] == approx([0.5, -0.5])
    assert not rig.engine.touched.any()
    assert not rig.engine.failure.any()


def test_contacts_are_reported_from_the_start_and_carry_the_weight(engine):
    post = box((0.1, 0.1, 0.4), (2, 0, 0.1), fixed=True)
    rig = Rig(engine, Setup([floor(), CRATE, box((0.1,) * 3, (0, 0, 0.15), mass=2), post, ball(0.05, (1, 0, 9))]))
    pairs = [pair_index(0, 1), pair_index(1, 2)]
    assert list(np.flatnonzero(rig.engine.touched[0])) == pairs
    assert not rig.engine.impulse.any()
    for _ in range(3):
        rig.engine.touched[:], rig.engine.impulse[:] = False, 0
        rig.advance(80)
        assert list(np.flatnonzero(rig.engine.touched[0])) == pairs
        assert rig.engine.impulse[0, pairs] == approx(np.array([3, 2]) * GRAVITY / 3, rel=0.02)


def test_a_bounce_between_two_reads_is_reported_with_its_impulse(engine):
    bodies = [ball(0.05, (-0.2, 0, 0), velocity=(2, 0, 0), restitution=0.8), ball(0.05, (0, 0, 0), restitution=0.8)]
    rig = Rig(engine, Setup(bodies, gravity=WEIGHTLESS))
    rig.advance(8)
    assert not rig.engine.touched.any()
    state = rig.advance(40)
    assert rig.engine.touched[0, 0]
    assert rig.engine.impulse[0, 0] == approx(state[0, 1, 7], rel=1e-3)
    rig.engine.touched[:] = False
    rig.advance(1)
    assert not rig.engine.touched.any()


def test_an_absent_body_keeps_its_state_and_touches_nothing(engine):
    ghost = ball(0.05, (0, 0, 0.07), velocity=(1, 0, 0), angular_velocity=(0, 0, 2), present=0)
    setup = Setup([floor(), box((0.1,) * 3, (0, 0, 0.05), velocity=(0, 3, 0)), ghost])
    rig = Rig(engine, setup)
    rig.loads[0, 2] = 5
    before = rig.engine.state[0, 2].copy()
    assert np.array_equal(rig.advance(60)[0, 2], before)
    assert list(np.flatnonzero(rig.engine.touched[0])) == [pair_index(0, 1)]
    rig.loads[:] = 0
    rig.change(0, setup.with_body(2, present=1))
    assert rig.advance(2)[0, 2, 7:] == approx([1, 0, -2 * GRAVITY * STEP, 0, 0, 2])
    assert rig.advance(60)[0, 2, 2] == approx(0.05, abs=3e-4)
    assert not rig.engine.failure.any()


@pytest.mark.parametrize("fixed", [False, True])
@pytest.mark.parametrize("loss", ["removed", "moved", "shrunk"])
def test_a_body_at_rest_falls_when_its_support_goes(engine, fixed, loss):
    setup = Setup([floor(), box((0.3, 0.3, 0.4), (0, 0, 0.2), fixed=fixed), box((0.1,) * 3, (0.09, 0, 0.45))])
    rig = Rig(engine, setup)
    rig.advance(240)
    if loss == "moved":
        rig.change(0, state=((1, 0), -1))
    else:
        rig.change(0, setup.with_body(1, **({"present": 0} if loss == "removed" else {"size": (0.05, 0.3, 0.4)})))
    assert rig.advance(24)[0, 2, 9] == approx(-GRAVITY * 0.1, rel=0.01)
    assert not rig.engine.failure.any()


def test_a_body_at_rest_feels_new_gravity_friction_and_loads(engine):
    setup = Setup([floor(), CRATE], gravity=(3, 0, -10))
    rig = Rig(engine, setup, setup, setup)
    rig.advance(240)
    rig.change(0, Setup(setup.bodies, gravity=(8, 0, -10)))
    rig.change(1, setup.with_body(0, friction=0.02))
    rig.loads[2, 1, 0] = 3
    assert rig.advance(120)[:, 1, 7] == approx([1.5, 1, 0.5], rel=0.03)


def test_a_fixed_body_stays_until_it_is_moved_and_turned(engine):
    wall = box((1, 0.1, 1), (5, 5, 0), fixed=True, restitution=1)
    rig = Rig(engine, Setup([wall, ball(0.05, (0, 0, 0), velocity=(1, 0, 0), restitution=1)], gravity=WEIGHTLESS))
    rig.loads[0, 0] = 9
    assert rig.advance(8)[0, 0] == approx([5, 5, 0, 1, *[0] * 9])
    pose = (0.3, 0, 0, *turn((0, 0, 1), math.pi / 2))
    rig.change(0, state=((0, slice(0, 7)), pose))
    state = rig.advance(120)[0]
    assert state[0, :7] == approx(pose)
    assert state[1, 7] == approx(-1, abs=0.03)


def test_setting_part_of_the_state_keeps_the_rest(engine):
    spinning = ball(0.1, (1, 2, 3), velocity=(1, 0, 0), angular_velocity=(0, 0, 2))
    rig = Rig(engine, Setup([spinning], gravity=WEIGHTLESS))
    expected = rig.advance(8)[0, 0]
    expected[3:7] = turn((1, 0, 0), 1.0)
    rig.change(0, state=((0, slice(3, 7)), expected[3:7]))
    assert rig.engine.state[0, 0] == approx(expected, abs=1e-12)
    after = rig.advance(60)[0, 0]
    assert after[7:] == approx(expected[7:])
    up = np.array([0.0, 0, 1])
    assert rotate(after[3:7], up) == approx(rotate(np.array(turn(up, 0.5)), rotate(expected[3:7], up)), abs=1e-4)


def test_a_fast_spin_is_not_capped(engine):
    rig = Rig(engine, Setup([ball(0.02, (0, 0, 0), angular_velocity=(0, 0, 150))], gravity=WEIGHTLESS))
    state = rig.advance(2)[0, 0]
    assert state[12] == approx(150)
    assert state[3:7] == approx(turn((0, 0, 1), 300 * STEP), abs=1e-6)


def test_a_body_that_is_held_at_every_step_carries_another(engine):
    rig = Rig(engine, Setup([box((0.4, 0.4, 0.1), (0, 0, 1), mass=100), box((0.1,) * 3, (0, 0, 1.1))]))
    held = rig.engine.state[0, 0].copy()
    rig.loads[0, 0, 2] = 101 * GRAVITY
    path = rig.trace(120, before=lambda rig: rig.change(0, state=(0, held)))
    assert not rig.engine.failure.any()
    assert path[-1, 0, 1, :3] == approx([0, 0, 1.1], abs=2e-3)
