"""Slow motion that must not be taken for rest, and what jointed bodies conserve. A case's docstring is its label."""

import math
from dataclasses import replace

import numpy as np

from benchmarks.accuracy.rig import (
    ANGULAR_VELOCITY,
    GRAVITY,
    ORIENTATION,
    POSITION,
    STEP,
    VELOCITY,
    WEIGHTLESS,
    Body,
    Joint,
    Reading,
    Rig,
    Setup,
    X,
    ball,
    box,
    floor,
    rotate,
)
from butfor.arrays import Floats

ROLLING_MASS = 7 / 5
"""A rolling ball accelerates as if it had this many times its mass."""


def turning_ball(engine: str) -> list[Reading]:
    """A ball rolls at 2 mm/s against 1 mN for 10 s, and turns back"""
    rolling = ball(0.05, (0, 0, 0.05), velocity=(0.002, 0, 0), angular_velocity=(0, 0.04, 0))
    rig = Rig(engine, Setup([floor(), rolling]))
    rig.loads[0, 1, X] = -0.001
    expected = 0.002 * 10 - 0.001 / ROLLING_MASS * 10**2 / 2
    return [Reading("position, relative", abs(rig.advance(2400)[0, 1, X] / expected - 1), bound=0.01)]


def torsion(engine: str) -> list[Reading]:
    """A torsion pendulum swings through one period of 10 s"""
    stiffness = 0.4 * 0.02**2 * (2 * math.pi / 10) ** 2
    wire = Joint("hinge", -1, 0, axis=(0, 0, 1), stiffness=stiffness, angle=0.1)
    rig = Rig(engine, Setup([ball(0.02, (0, 0, 0))], [wire]))
    rig.advance(2400)
    return [Reading("angle, relative", abs(rig.engine.joint_state[0, 0, 0] / 0.1 - 1), bound=0.01)]


def minute_hand(engine: str) -> list[Reading]:
    """A motor turns a clock's minute hand for 10 s"""
    speed = 2 * math.pi / 3600
    axle = Joint("hinge", -1, 0, axis=(0, 0, 1), speed=speed, damping=1)
    rig = Rig(engine, Setup([box((0.06, 0.005, 0.002), (0, 0, 0), mass=0.01)], [axle]))
    rig.advance(2400)
    return [Reading("angle, relative", abs(rig.engine.joint_state[0, 0, 0] / (10 * speed) - 1), bound=0.01)]


def eel(gravity: tuple[float, float, float] = WEIGHTLESS) -> Setup:
    """Three free links in a row along x, with a servo at each of their hinges."""
    links = [box((0.3, 0.04, 0.04), (0.3 * index, 0, 0), assembly="eel") for index in range(3)]
    hinges = [
        Joint("hinge", index, index + 1, (0.15 + 0.3 * index, 0, 0), (0, 0, 1), stiffness=20, damping=1)
        for index in range(2)
    ]
    return Setup(links, hinges, gravity)


def wag(rig: Rig, setup: Setup, frames: int) -> Floats:
    """The states [frames + 1, B, 13] of an `eel` whose servos follow a wave, at 30 frames a second."""
    states = [rig.engine.state[0].copy()]
    for frame in range(frames):
        hinges = [
            replace(hinge, target=math.sin(6 * frame / 30 + 1.5 * index)) for index, hinge in enumerate(setup.joints)
        ]
        rig.change(0, replace(setup, joints=hinges))
        states.append(rig.advance(8)[0])
    return np.array(states)


def vacuum(engine: str) -> list[Reading]:
    """Three links wag by their own servos in empty space for 8 s"""
    centres = wag(Rig(engine, eel()), eel(), 240)[..., POSITION].mean(axis=1)
    return [Reading("centre of mass, m", np.linalg.norm(centres - centres[0], axis=1).max(), bound=0.01)]


def _moments(body: Body) -> Floats:
    """The principal moments of a ball or a box."""
    if body.kind == "sphere":
        return np.full(3, 0.4 * body.mass * body.size[0] ** 2)
    squares = np.square(body.size)
    return body.mass * (squares.sum() - squares) / 12


def spins(setup: Setup, states: Floats) -> Floats:
    """The angular momentum [T, B, 3] of each ball or box about its own centre, from their states [T, B, 13]."""
    orientations = states[..., ORIENTATION]
    in_body = rotate(orientations * (1, -1, -1, -1), states[..., ANGULAR_VELOCITY])
    return rotate(orientations, in_body * [_moments(body) for body in setup.bodies])


def kinetic_energy(setup: Setup, states: Floats) -> Floats:
    """[T], of balls and boxes with the states [T, B, 13]."""
    masses = np.array([[body.mass] for body in setup.bodies])
    twice = masses * states[..., VELOCITY] ** 2 + spins(setup, states) * states[..., ANGULAR_VELOCITY]
    return twice.sum(axis=(1, 2)) / 2


def chain(seed: int, links: int = 6, length: float = 0.1, last_mass: float = 1.0) -> Setup:
    """Beads on hinges, held out nearly level from the origin."""
    angles = np.random.default_rng(seed).uniform(-0.2, 0.2, links)
    beads = [ball(length / 5, (length * (index + 1), 0, 0), assembly="chain") for index in range(links)]
    hinges = [Joint("hinge", index - 1, index, (length * index, 0, 0), angle=angles[index]) for index in range(links)]
    return Setup(beads, hinges).with_body(links - 1, mass=last_mass)


def chain_energy(setup: Setup, states: Floats) -> Floats:
    """The energy [T] of a `chain`, over that of hanging still."""
    heights = states[..., POSITION][..., 2] + [bead.position[0] for bead in setup.bodies]
    return kinetic_energy(setup, states) + GRAVITY * heights @ [bead.mass for bead in setup.bodies]


def whipping_chain(engine: str) -> list[Reading]:
    """A chain of six beads falls from level and whips for 5 s"""
    gains = np.full(4, np.nan)
    losses = np.full(4, np.nan)
    for seed in range(4):
        rig = Rig(engine, chain(seed))
        energy = chain_energy(chain(seed), rig.trace(round(5 / STEP / 8), every=8)[:, 0])
        if not rig.engine.failure.any():
            gains[seed] = energy.max() / energy[0] - 1
            losses[seed] = 1 - energy.min() / energy[0]
    return [
        Reading.worst_of("energy gained, relative", gains, bound=0.02),
        Reading.worst_of("energy lost, relative", losses, bound=0.05),
    ]
