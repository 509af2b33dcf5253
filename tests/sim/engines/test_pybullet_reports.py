"""What the PyBullet engine reports for the audit: each body's overlap, and each motor's work."""

import numpy as np
import pytest
from pytest import approx

from benchmarks.accuracy.rig import STEP, VX, WEIGHTLESS, Joint, Rig, Setup, Z, ball, box, floor


def test_overlap_is_the_depth_of_the_latest_step_and_zero_for_a_body_that_touches_nothing():
    sunk = ball(0.05, (0, 0, 0.0495), velocity=(0.1, 0, 0))
    bodies = [floor(), sunk, ball(0.05, (1, 0, 0.5)), box((0.1,) * 3, (2, 0, 0.4))]
    rig = Rig("pybullet", Setup(bodies), spare=1, contacts=False)
    assert rig.engine.overlap[0] == approx([5e-4, 5e-4, 0, 0], abs=1e-9)
    for _ in range(72):
        depths = np.maximum(0.05 - rig.engine.state[0, 1:, Z], 0)
        rig.advance(1)
        assert rig.engine.overlap[0] == approx([depths.max(), *depths], abs=1e-5)

    rig.fork(0, 1)
    assert rig.engine.overlap[1].tobytes() == rig.engine.overlap[0].tobytes()
    rig.start([0], [Setup(bodies).with_body(1, position=(0, 0, 1))])
    assert not rig.engine.overlap[0].any()


@pytest.mark.parametrize(
    "motor",
    [{"stiffness": 30, "target": 0.2}, {"damping": 1e6, "speed": 2}, {"damping": 50, "speed": -3, "strength": 1}],
)
def test_motor_work_is_the_kinetic_energy_that_a_motor_gives_a_free_slider(motor):
    rail = Joint("slider", -1, 0, axis=(1, 0, 0), velocity=0.5, **motor)
    setup = Setup([ball(0.05, (0, 0, 0), mass=2)], [rail], gravity=WEIGHTLESS)
    rig = Rig("pybullet", setup, spare=1, contacts=False)
    speed = rig.advance(round(0.3 / STEP))[0, 0, VX]
    assert rig.engine.motor_work[0, 0] == approx(speed**2 - 0.5**2, rel=1e-6)

    rig.fork(0, 1)
    assert rig.engine.motor_work[1, 0] == rig.engine.motor_work[0, 0]
    rig.start([0], [setup])
    assert rig.engine.motor_work[0, 0] == 0
