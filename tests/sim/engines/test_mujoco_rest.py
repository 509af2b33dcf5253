"""On the MuJoCo engine, rest is static equilibrium: slow motion goes on, and what is balanced sleeps soon."""

import math

import numpy as np
import pytest
from pytest import approx

from benchmarks.accuracy.conservation import ROLLING_MASS
from benchmarks.accuracy.rig import GRAVITY, STEP, Body, Joint, Rig, Setup, X, ball, box, floor, turn

CUBE = (0.1, 0.1, 0.1)
TIME = 4.0
STEPS = round(TIME / STEP)


def awake(rig: Rig) -> np.ndarray:
    return rig.engine._bodies["awake"][0]


@pytest.mark.parametrize("radius", [0.001, 0.05, 5])
@pytest.mark.parametrize("acceleration", [1e-3, 1e-5, 1e-7])
@pytest.mark.parametrize("cause", ["force", "slope"])
def test_a_ball_rolls_under_the_weakest_cause(radius, acceleration, cause):
    mass = 4000 * radius**3
    gravity = (acceleration if cause == "slope" else 0, 0, -GRAVITY)
    rig = Rig("mujoco", Setup([floor(), ball(radius, (0, 0, radius), mass=mass)], gravity=gravity))
    rig.loads[0, 1, X] = mass * acceleration if cause == "force" else 0
    assert rig.advance(STEPS)[0, 1, X] == approx(acceleration / ROLLING_MASS * TIME**2 / 2, rel=0.01)


def test_a_weak_force_moves_a_ball_that_already_sleeps():
    rig = Rig("mujoco", Setup([floor(), ball(0.05, (0, 0, 0.05))]))
    rig.advance(24)
    assert not awake(rig).any()
    rig.loads[0, 1, X] = 1e-6
    assert rig.advance(STEPS)[0, 1, X] == approx(1e-6 / ROLLING_MASS * TIME**2 / 2, rel=0.01)


@pytest.mark.parametrize("speed", [5e-5, 1e-7])
def test_slow_rolling_spinning_and_coasting_go_on(speed):
    bodies = [
        floor(),
        ball(0.05, (0, 0, 0.05), velocity=(speed, 0, 0), angular_velocity=(0, speed / 0.05, 0)),
        ball(0.05, (0, 1, 0.05), angular_velocity=(0, 0, speed)),
        box(CUBE, (0, 2, 1)),
    ]
    rail = Joint("slider", -1, 3, axis=(1, 0, 0), velocity=speed, lower=-1, upper=1)
    state = Rig("mujoco", Setup(bodies, [rail])).advance(STEPS)[0]
    assert state[[1, 3], X] == approx(speed * TIME, rel=0.01)
    assert state[2, 12] == approx(speed, rel=0.01)


def test_a_plank_creeps_along_on_rollers():
    """No body of it could move if the others were fixed."""
    speed = 2e-5
    motion = {"velocity": (speed, 0, 0), "angular_velocity": (0, speed / 0.05, 0)}
    rollers = [Body("capsule", (0.05, 0.3, 0), (x, 0, 0.05), turn((1, 0, 0), math.pi / 2), **motion) for x in (-1, 1)]
    plank = box((3, 0.2, 0.02), (0, 0, 0.11), velocity=(2 * speed, 0, 0))
    assert Rig("mujoco", Setup([floor(), plank, *rollers])).advance(STEPS)[0, 1, X] == approx(
        2 * speed * TIME, rel=0.05
    )


@pytest.mark.parametrize("radius", [0.002, 2])
@pytest.mark.parametrize("period", [8, 1000])
def test_a_slow_torsion_pendulum_follows_its_cosine(radius, period):
    mass = 4000 * radius**3
    frequency = 2 * math.pi / period
    wire = Joint("hinge", -1, 0, axis=(0, 0, 1), stiffness=0.4 * mass * radius**2 * frequency**2, angle=1)
    rig = Rig("mujoco", Setup([ball(radius, (0, 0, 0), mass=mass)], [wire]))
    rig.advance(STEPS)
    assert 1 - rig.engine.joint_state[0, 0, 0] == approx(1 - math.cos(frequency * TIME), rel=0.01)


@pytest.mark.parametrize("speed", [1e-4, 1e-7])
def test_a_motor_runs_however_slowly(speed):
    rig = Rig("mujoco", Setup([box(CUBE, (0, 0, 0))], [Joint("hinge", -1, 0, speed=speed, damping=10)]))
    rig.advance(STEPS)
    assert rig.engine.joint_state[0, 0, 0] == approx(speed * TIME, rel=0.01)


def test_a_load_sinks_slowly_against_a_strong_damper():
    rig = Rig("mujoco", Setup([box(CUBE, (0, 0, 0))], [Joint("slider", -1, 0, axis=(0, 0, 1), damping=1e6)]))
    rig.advance(STEPS)
    assert rig.engine.joint_state[0, 0, 0] == approx(-GRAVITY / 1e6 * TIME, rel=0.01)


def test_a_body_that_is_jammed_inside_others_stays_awake():
    walls = [box((0.1, 1, 1), (x, 0, 0), fixed=True) for x in (-0.0995, 0.0995)]
    rig = Rig("mujoco", Setup([floor(), *walls, box(CUBE, (0, 0, 0.05))]))
    rig.advance(120)
    assert awake(rig)[3]
    assert rig.engine.overlap[0, 3] == approx(5e-4, rel=0.01)


BALANCED = {
    "a ball": Setup([floor(), ball(0.05, (0, 0, 0.05))]),
    "a box on a slope": Setup([floor(), box(CUBE, (0, 0, 0.05))], gravity=(3, 1, -9)),
    "a tower": Setup([floor(), *(box(CUBE, (0.003 * level, 0, 0.05 + 0.1 * level)) for level in range(3))]),
    "a ball on a box": Setup([floor(), box((0.5, 0.5, 0.1), (0, 0, 0.05), mass=50), ball(0.05, (0.1, 0, 0.15))]),
    "a can on its side": Setup([floor(), Body("cylinder", (0.05, 0.1, 0), (0, 0, 0.05), turn((1, 0, 0), math.pi / 2))]),
    "a lid on its stop": Setup([box(CUBE, (0.1, 0, 0))], [Joint("hinge", -1, 0, upper=0)]),
    "a servo that bears its load": Setup(
        [box(CUBE, (0, 0, 0))], [Joint("slider", -1, 0, axis=(0, 0, 1), target=GRAVITY / 100, stiffness=100, damping=9)]
    ),
}


@pytest.mark.parametrize("name", BALANCED)
def test_what_is_balanced_sleeps_within_a_few_frames(name):
    rig = Rig("mujoco", BALANCED[name])
    rig.advance(32)
    assert not awake(rig).any()
