"""Hinges, sliders and welds: placement, limits, motors, loads and breaking."""

import math
from dataclasses import replace

import numpy as np
import pytest
from pytest import approx

from benchmarks.accuracy.rig import GRAVITY, STEP, WEIGHTLESS, Joint, Rig, Setup, ball, box, floor, rotate, turn
from butfor.model.world import Part
from tests.sim.engines.test_bodies import compound

MOMENT = 0.5**2 + 0.4 * 0.05**2


def arm(gravity=WEIGHTLESS, **values) -> Setup:
    """A ball of 1 kg, half a metre along x from a hinge about z."""
    return Setup([ball(0.05, (1.5, 0, 1))], [Joint("hinge", -1, 0, (1, 0, 1), (0, 0, 1), **values)], gravity)


def lift(gravity=(0, 0, -GRAVITY), **values) -> Setup:
    """A box of 2 kg on a vertical slider."""
    body = box((0.1,) * 3, (0, 0, 1), mass=2, orientation=turn((1, 1, 0), 1))
    return Setup([body], [Joint("slider", -1, 0, (0, 0, 1), (0, 0, 1), **values)], gravity)


def on_circle(angle: float, rate: float) -> list[float]:
    x, y = 0.5 * math.cos(angle), 0.5 * math.sin(angle)
    return [1 + x, y, 1, *turn((0, 0, 1), angle), -y * rate, x * rate, 0, 0, 0, rate]


def test_joint_state_places_the_child_at_the_start_and_when_set(engine):
    rig = Rig(engine, arm(angle=0.7, velocity=2).with_body(0, velocity=(9, 9, 9)))
    assert rig.engine.state[0, 0] == approx(on_circle(0.7, 2), abs=1e-9)
    assert rig.advance(24)[0, 0] == approx(on_circle(0.9, 2), abs=1e-6)
    rig.change(0, joint_state=((0, 0), -0.4))
    assert rig.engine.state[0, 0] == approx(on_circle(-0.4, 2), abs=1e-6)
    rig.change(0, joint_state=((0, 1), -1))
    assert rig.advance(24)[0, 0] == approx(on_circle(-0.5, -1), abs=1e-6)
    assert rig.engine.joint_state[0, 0] == approx([-0.5, -1])


def test_a_hinge_counts_whole_turns(engine):
    rig = Rig(engine, arm(velocity=10))
    rig.advance(240)
    assert rig.engine.joint_state[0, 0] == approx([10, 10])


def test_a_held_child_ignores_writes_to_its_own_state(engine):
    rig = Rig(engine, arm(velocity=1), arm(velocity=1))
    rig.change(1, state=((0, slice(0, 3)), (4, 4, 4)))
    rig.advance(8)
    assert rig.snapshot(0) == rig.snapshot(1)


def test_a_slider_falls_along_its_axis_only(engine):
    rig = Rig(engine, lift(gravity=(3, 0, -GRAVITY), angle=0.2))
    state = rig.advance(120)[0, 0]
    drop = GRAVITY * 0.5 * (0.5 + STEP) / 2
    assert rig.engine.joint_state[0, 0] == approx([0.2 - drop, -GRAVITY / 2])
    assert state[:7] == approx([0, 0, 1.2 - drop, *turn((1, 1, 0), 1)], abs=1e-6)


def test_joint_loads_and_body_loads_drive_a_joint(engine):
    rig = Rig(engine, arm(), arm(), arm())
    rig.joint_loads[0, 0], rig.loads[1, 0, 5], rig.loads[2, 0, 1] = 0.1, 0.1, 0.2
    rig.advance(24)
    assert rig.engine.joint_state[:, 0, 1] == approx([0.1 / MOMENT * 0.1] * 3, rel=1e-3)


@pytest.mark.parametrize(("limits", "stop"), [({"lower": -0.3}, -0.3), ({"lower": -1, "upper": 0.2}, 0.2)], ids=str)
@pytest.mark.parametrize("make", [arm, lift])
def test_a_limit_stops_a_joint(engine, make, limits, stop):
    rig = Rig(engine, make(WEIGHTLESS, **limits))
    rig.joint_loads[:] = math.copysign(2, stop)
    rig.advance(300)
    assert rig.engine.joint_state[0, 0] == approx([stop, 0], abs=3e-3)


def test_a_motor_is_a_spring_and_a_damper(engine):
    rig = Rig(engine, lift(target=0.3, stiffness=200, damping=40), lift(speed=1, damping=40))
    rig.advance(360)
    assert rig.engine.joint_state[0, 0] == approx([0.3 - 2 * GRAVITY / 200, 0], abs=1e-3)
    assert rig.engine.joint_state[1, 0, 1] == approx(1 - 2 * GRAVITY / 40, abs=1e-3)


def test_a_motor_without_damping_swings_at_its_natural_period(engine):
    rig = Rig(engine, lift(WEIGHTLESS, angle=0.1, stiffness=2 * math.pi**2))
    rig.advance(240)
    assert rig.engine.joint_state[0, 0, 0] == approx(-0.1, rel=0.03)


def test_a_motor_is_no_stronger_than_its_strength(engine):
    rig = Rig(engine, lift(target=5, stiffness=1000, damping=10, strength=10), lift(stiffness=1000, strength=0))
    rig.advance(48)
    assert rig.engine.joint_state[:, 0, 1] == approx([(5 - GRAVITY) * 0.2, -GRAVITY * 0.2], rel=0.03)


@pytest.mark.parametrize("strength", [math.inf, 5])
def test_a_stiff_motor_is_stable_on_a_light_link(engine, strength):
    rig = Rig(engine, arm(target=1, stiffness=5000, damping=100, strength=strength).with_body(0, mass=0.002))
    rig.advance(120)
    assert not rig.engine.failure.any()
    assert rig.engine.joint_state[0, 0] == approx([1, 0], abs=1e-2)


@pytest.mark.parametrize("moment", [0, 24])
def test_a_child_flies_on_when_its_joint_lets_go(engine, moment):
    rig = Rig(engine, arm(angle=0.5, velocity=2, attached=float(moment > 0), stiffness=0))
    if moment:
        rig.advance(moment)
        rig.change(0, arm(attached=0, stiffness=50, upper=0.1))
    released = np.array(on_circle(0.5 + 2 * moment * STEP, 2))
    assert rig.engine.state[0, 0] == approx(released, abs=1e-6)
    rig.joint_loads[:] = 3
    state = rig.advance(120)[0, 0]
    assert state[:3] == approx(released[:3] + released[7:10] / 2, abs=1e-5)
    assert state[7:] == approx(released[7:], abs=1e-5)


def test_a_chain_that_breaks_at_the_top_falls_as_a_chain(engine):
    bodies = [ball(0.05, (0, 0, 1.4)), ball(0.05, (0, 0, 1.7))]
    setup = Setup(bodies, [Joint("hinge", 1, 0, (0, 0, 1.7), angle=0.8), Joint("hinge", -1, 1, (0, 0, 2), angle=0.3)])
    rig = Rig(engine, setup)
    before = rig.advance(30)[0]
    rig.change(0, setup.with_joint(1, attached=0))
    assert rig.engine.state[0] == approx(before, abs=1e-9)
    after = rig.advance(120)[0]
    assert math.dist(after[0, :3], after[1, :3]) == approx(0.3, abs=1e-3)
    assert after[:, 7:10].mean(0) == approx(before[:, 7:10].mean(0) + np.array([0, 0, -GRAVITY / 2]), abs=0.02)


def test_removing_a_parent_frees_its_child(engine):
    setup = Setup([box((0.1,) * 3, (0, 0, 2), fixed=True), ball(0.05, (0, 0, 1))], [Joint("fixed", 0, 1)])
    rig = Rig(engine, setup)
    assert rig.advance(24)[0, 1, 2] == approx(1, abs=1e-4)
    assert not rig.engine.joint_state.any()
    rig.change(0, setup.with_body(0, present=0))
    assert rig.advance(24)[0, 1, 9] == approx(-GRAVITY / 10, rel=1e-3)


@pytest.mark.parametrize("fixed", [False, True])
def test_a_child_follows_a_parent_that_is_moved(engine, fixed):
    bodies = [box((0.1,) * 3, (0, 0, 0), fixed=fixed), ball(0.05, (0.5, 0, 0))]
    rig = Rig(engine, Setup(bodies, [Joint("hinge", 0, 1, (0.2, 0, 0))], WEIGHTLESS))
    rig.change(0, state=((0, slice(0, 7)), (1, 1, 1, *turn((0, 0, 1), math.pi / 2))))
    assert rig.engine.state[0, 1, :3] == approx([1, 1.5, 1], abs=1e-9)
    assert rig.advance(8)[0, 1, :3] == approx([1, 1.5, 1], abs=1e-6)


def test_a_floating_pair_keeps_its_momentum_when_its_motor_turns(engine):
    bodies = [ball(0.1, (0, 0, 0), velocity=(1, 0, 0), mass=3), ball(0.1, (0, 0, 0.05))]
    rig = Rig(engine, Setup(bodies, [Joint("hinge", 0, 1, axis=(0, 0, 1), speed=4, damping=0.1)], WEIGHTLESS))
    state = rig.advance(240)[0]
    assert not rig.engine.failure.any()
    assert not rig.engine.touched.any()
    assert state[:, 7] == approx([1, 1], abs=1e-3)
    assert state[:, 12] == approx([-1, 3], abs=1e-2)


def test_a_welded_table_stands_until_it_loses_its_legs(engine):
    corners = [(x, y) for x in (-0.25, 0.25) for y in (-0.15, 0.15)]
    legs = [box((0.04, 0.04, 0.3), (x, y, 0.15), mass=0.3) for x, y in corners]
    top = box((0.6, 0.4, 0.04), (0, 0, 0.32), mass=2)
    setup = Setup([floor(), top, *legs, ball(0.03, (0.1, 0, 0.37))], [Joint("fixed", 1, 2 + leg) for leg in range(4)])
    rig = Rig(engine, setup)
    assert rig.advance(240)[0, [1, 6], 2] == approx([0.32, 0.37], abs=1e-3)
    rig.change(0, setup.with_body(4, present=0).with_body(5, present=0))
    state = rig.advance(240)[0]
    assert not rig.engine.failure.any()
    assert state[1, 2] < 0.25
    assert state[2, :3] - state[1, :3] == approx(rotate(state[1, 3:7], np.array([-0.25, -0.15, -0.17])), abs=1e-3)


def test_a_jointed_body_slides_with_its_own_friction(engine):
    bodies = [floor(friction=0.8), box((0.2, 0.2, 0.1), (0, 0, 0.05), friction=0.2, velocity=(1.4, 1.4, 0))]
    rig = Rig(engine, Setup([*bodies, ball(0.02, (0, 0, 0.1), mass=0.1)], [Joint("fixed", 1, 2)]))
    assert math.hypot(*rig.advance(200)[0, 1, :2]) == approx(2 * 1.4**2 / (2 * 0.4 * GRAVITY), rel=0.03)


def test_jointed_compounds_pass_through_their_own_parts_and_their_parent_but_not_a_sibling(engine):
    pair = compound(Part("sphere", (0.06, 0, 0), (0, -0.02, 0)), Part("sphere", (0.06, 0, 0), (0, 0.02, 0)))
    bodies = [pair, replace(pair, position=(-0.1, 0, 0)), replace(pair, position=(0.1, 0, 0))]
    joints = [Joint("fixed", -1, 0), Joint("slider", 0, 1, axis=(1, 0, 0), velocity=1), Joint("fixed", 0, 2)]
    rig = Rig(engine, Setup(bodies, joints, WEIGHTLESS))
    assert rig.advance(48)[0, 1, 0] == approx(0.1 - 0.12, abs=0.03)
    assert rig.engine.touched[0].tolist() == [False, False, True]
    assert not rig.engine.failure.any()


def test_two_bodies_collide_once_their_joint_is_broken(engine):
    bodies = [box((0.5, 0.5, 0.1), (0, 0, 0), fixed=True), ball(0.05, (0, 0, 0.2))]
    setup = Setup(bodies, [Joint("slider", 0, 1, axis=(0, 0, 1))])
    rig = Rig(engine, setup, setup)
    rig.change(1, setup.with_joint(0, attached=0))
    heights = rig.advance(96)[:, 1, 2]
    assert not rig.engine.failure.any()
    assert heights[0] < -0.5
    assert heights[1] == approx(0.1, abs=1e-3)


@pytest.mark.parametrize("angle", [1, 3])
def test_a_chain_gains_no_energy_as_it_swings(engine, angle):
    bodies = [ball(0.05, (0, 0, -0.3)), ball(0.05, (0, 0, -0.6))]
    setup = Setup(bodies, [Joint("hinge", -1, 0, angle=angle), Joint("hinge", 0, 1, anchor=(0, 0, -0.3))])
    states = Rig(engine, setup).trace(150, every=8)[:, 0]
    kinetic = (states[..., 7:10] ** 2).sum(-1) + 0.4 * 0.05**2 * (states[..., 10:] ** 2).sum(-1)
    energy = (kinetic / 2 + GRAVITY * (states[..., 2] + (0.3, 0.6))).sum(1)
    assert energy[1:].reshape(5, 30).mean(1) == approx(energy[0], rel=0.03)
