"""On the MuJoCo engine, fast and jointed bodies keep their momentum and energy, by splitting steps if they must."""

import math
from dataclasses import replace

import numpy as np
import pytest
from pytest import approx

from benchmarks.accuracy.conservation import chain, chain_energy, eel, kinetic_energy, spins, wag
from benchmarks.accuracy.rig import (
    GRAVITY,
    POSITION,
    STEP,
    VELOCITY,
    WEIGHTLESS,
    Joint,
    Rig,
    Setup,
    ball,
    box,
    floor,
    simulate,
)
from butfor.model.failures import Failure

CHAINS = {
    "double pendulum": {"links": 2},
    "short links": {"links": 3, "length": 0.03},
    "long links": {"links": 4, "length": 1},
    "light tip": {"last_mass": 0.01},
    "heavy bob": {"links": 4, "last_mass": 50},
}


@pytest.mark.parametrize("name", CHAINS)
def test_a_lossless_chain_keeps_its_energy(name):
    setup = chain(7, **CHAINS[name])
    energy = chain_energy(setup, simulate("mujoco", [setup], 150, every=8)[:, 0])
    assert energy == approx(energy[0], rel=0.02)


def test_a_chain_that_whips_beyond_any_split_is_invalid():
    rig = Rig("mujoco", chain(0).with_joint(5, velocity=1e5))
    rig.advance(1)
    assert rig.engine.failure[0] == Failure.DIVERGED


@pytest.mark.parametrize("frequency", [10, 300, 3000])
def test_an_undamped_joint_spring_keeps_its_frequency_and_energy(frequency):
    spring = Joint("slider", -1, 0, axis=(1, 0, 0), stiffness=0.002 * frequency**2, angle=0.01)
    states = simulate("mujoco", [Setup([ball(0.01, (0, 0, 0), mass=0.002)], [spring])], 24)[:, 0, 0]
    assert states[:, 0] == approx(0.01 * np.cos(frequency * STEP * np.arange(25)), abs=2e-4)
    assert states[:, 0] ** 2 + (states[:, 7] / frequency) ** 2 == approx(0.01**2, rel=0.02)


def test_a_wagging_body_falls_and_answers_a_force_like_a_lone_one():
    setup = eel(gravity=(0, 0, -GRAVITY))
    rig = Rig("mujoco", setup)
    rig.loads[0, 2, :3] = 0.6, 0.3, 0
    states = wag(rig, setup, 60)
    acceleration = np.array([0.2, 0.1, -GRAVITY])
    assert states[-1, :, VELOCITY].mean(axis=0) == approx(2 * acceleration, abs=1e-9)
    assert states[-1, :, POSITION].mean(axis=0) - (0.3, 0, 0) == approx(acceleration * (2 + STEP), abs=1e-9)


@pytest.mark.parametrize("seed", range(5))
def test_a_tumbling_linkage_keeps_its_angular_momentum_and_energy(seed):
    random = np.random.default_rng(seed)
    masses = 10 ** random.uniform(-1, 1, 4)
    links = [
        box(random.uniform(0.03, 0.2, 3), (0.2 * index, 0, 0), mass=masses[index], assembly="a") for index in range(4)
    ]
    axes = random.normal(size=(3, 3))
    axes /= np.linalg.norm(axes, axis=1, keepdims=True)
    hinges = [
        Joint("hinge", index, index + 1, (0.2 * index + 0.1, 0, 0), axes[index], velocity=random.normal(0, 8))
        for index in range(3)
    ]
    setup = Setup(links, hinges, WEIGHTLESS).with_body(0, angular_velocity=random.normal(0, 5, 3))
    states = simulate("mujoco", [setup], 60, every=8)[:, 0]
    orbits = masses[:, None] * np.cross(states[..., POSITION], states[..., VELOCITY])
    total = (orbits + spins(setup, states)).sum(axis=1)
    assert abs(total - total[0]).max() < 1e-8 * abs(total[0]).max()
    assert kinetic_energy(setup, states) == approx(kinetic_energy(setup, states)[0], rel=0.02)


@pytest.mark.parametrize("rate", [7, 24, 400])
def test_a_tumbling_box_keeps_its_angular_momentum_and_falls_like_any_other(rate):
    setup = Setup([box((0.1, 0.2, 0.3), (0, 0, 0), angular_velocity=np.full(3, rate / math.sqrt(3)))])
    states = simulate("mujoco", [setup], 90, every=8)[:, 0]
    momentum = spins(setup, states)[:, 0]
    assert np.linalg.norm(momentum - momentum[0], axis=1).max() < 0.005 * np.linalg.norm(momentum[0])
    assert states[-1, 0, 2] == approx(-GRAVITY * 3 * (3 + STEP) / 2, abs=1e-9)


@pytest.mark.parametrize("anchored", [False, True])
def test_a_spring_that_is_set_at_each_step_pumps_no_energy_into_a_split_island(anchored):
    """A fast rotor makes the island split. Spread over the parts, the spring's force would double its swing."""
    bodies = [ball(0.05, (0.1, 0, 0)), box((0.05, 0.1, 0.2), (0.1, 0, 0))]
    joints = [Joint("hinge", 0, 1, (0.1, 0, 0), (1, 0, 0), velocity=50)]
    rig = Rig("mujoco", Setup(bodies, joints + [Joint("slider", -1, 0, axis=(1, 0, 0))] * anchored, WEIGHTLESS))

    def pull(rig: Rig) -> None:
        rig.loads[0, 0, 0] = -400 * rig.engine.state[0, 0, 0]

    swing = rig.trace(960, before=pull)[-240:, 0, 0, 0]
    assert rig.engine._bodies["parts"][0, 0] > 1
    assert abs(swing).max() == approx(0.1, rel=0.01)


def test_an_island_that_splits_its_steps_leaves_the_others_alone_and_can_be_forked():
    beads = chain(0, links=3)
    bystanders = [floor(position=(0, 0, -0.25)), box((0.1, 0.2, 0.1), (3, 0, 0), angular_velocity=(3, 4, 5))]
    setup = replace(beads, bodies=[*beads.bodies, *bystanders])
    rig = Rig("mujoco", setup, setup.with_joint(2, velocity=200), spare=1)
    rig.advance(100)
    rig.fork(1, 2)
    state = rig.advance(200)
    assert rig.engine._bodies["parts"][0, 0] != rig.engine._bodies["parts"][1, 0]
    assert state[0, 4].tobytes() == state[1, 4].tobytes()
    assert rig.snapshot(1) == rig.snapshot(2)


def test_a_split_step_reports_the_impulse_of_the_whole():
    bodies = [floor(), box((0.2, 0.2, 0.1), (0, 0, 0.05), mass=5), ball(0.02, (0, 0, 0.2))]
    rig = Rig("mujoco", Setup(bodies, [Joint("hinge", 1, 2, (0, 0, 0.2), (0, 0, 1), velocity=100)]))
    rig.advance(240)
    assert rig.engine.impulse[0, 0] == approx(6 * GRAVITY, rel=1e-3)
