"""What the MuJoCo engine reports for the audit: each body's overlap and each motor's work."""

import math

import pytest
from pytest import approx

from benchmarks.accuracy.rig import GRAVITY, WEIGHTLESS, Joint, Rig, Setup, ball, floor


@pytest.mark.parametrize("contacts", [False, True])
def test_overlap_is_the_depth_of_a_bodys_deepest_contact(contacts):
    bodies = [floor(), ball(0.05, (0, 0, 0.0492), velocity=(0, 0, 1)), ball(0.05, (1, 0, 1))]
    rig = Rig("mujoco", Setup(bodies, gravity=WEIGHTLESS), spare=1, contacts=contacts)
    assert rig.engine.overlap[0] == approx([0, 8e-4, 0])
    rig.advance(1)
    rig.fork(0, 1)
    assert rig.engine.overlap[1] == approx([0, 8e-4, 0])
    rig.advance(1)
    assert not rig.engine.overlap.any()


@pytest.mark.parametrize("strength", [math.inf, 25])
def test_a_motors_work_is_the_energy_that_its_load_has_gained(strength):
    motor = Joint("slider", -1, 0, axis=(0, 0, 1), target=0.3, stiffness=2000, damping=200, strength=strength)
    setup = Setup([ball(0.05, (0, 0, 0), mass=2)], [motor])
    rig = Rig("mujoco", setup)
    rig.advance(720)
    height = 0.3 - 2 * GRAVITY / 2000
    assert rig.engine.motor_work[0, 0] == approx(2 * GRAVITY * height, rel=1e-3)
    rig.start([0], [setup])
    assert rig.engine.motor_work[0, 0] == 0
