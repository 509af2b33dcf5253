"""Collisions: restitution, momentum, energy and tunnelling. A case's docstring is its label in the table.

A *phase*, from 0 to 1, is where in a step two bodies meet.
"""

import math
from itertools import product
from typing import NamedTuple

import numpy as np

from benchmarks.accuracy.rig import (
    GRAVITY,
    STEP,
    VX,
    VZ,
    WEIGHTLESS,
    Body,
    Joint,
    Reading,
    Setup,
    X,
    Z,
    attempt,
    ball,
    box,
    box_energy,
    floor,
    heap,
    simulate,
)
from butfor.arrays import Floats

RESTITUTIONS = (0.1, 0.5, 0.95)
SPEEDS = (0.5, 2.0, 5.0)
PHASES = (0.02, 0.3, 0.6, 0.98)
RADIUS = 0.05


class HeadOnErrors(NamedTuple):
    restitution: float
    momentum: float


class Bounce(NamedTuple):
    """A ball that meets the floor at these speeds."""

    restitution: float
    friction: float
    speed_along: float
    speed_down: float
    phase: float


def _head_on_errors(engine: str, joints: list[Joint]) -> HeadOnErrors:
    """The worst errors when a ball of 1 kg hits another, which may be on a joint."""
    cases = list(product(RESTITUTIONS, SPEEDS, (0.1, 1, 10), PHASES))
    setups = []
    for restitution, speed, mass, phase in cases:
        start = (-2 * RADIUS - speed * STEP * (2 + phase), 0, 0)
        striker = ball(RADIUS, start, velocity=(speed, 0, 0), restitution=restitution**0.5)
        target = ball(RADIUS, (0, 0, 0), mass=mass, restitution=restitution**1.5)
        setups.append(Setup([striker, target], joints, WEIGHTLESS))
    striker_after, target_after = simulate(engine, setups, 1, every=8)[-1, :, :, VX].T
    restitutions, speeds, masses, _ = np.array(cases).T
    return HeadOnErrors(
        restitution=abs((target_after - striker_after) / speeds - restitutions).max(),
        momentum=abs((striker_after + masses * target_after) / speeds - 1).max(),
    )


def head_on(engine: str) -> list[Reading]:
    """Head-on impact; restitution 0.1 to 0.95, 0.5 to 5 m/s, mass ratio 0.1 to 10, four phases of the step"""
    errors = _head_on_errors(engine, joints=[])
    return [
        Reading("ratio of speeds", errors.restitution, bound=0.03),
        Reading("momentum, relative", errors.momentum, bound=1e-5),
    ]


def jointed_impact(engine: str) -> list[Reading]:
    """The same, against a ball on a slider or a hinge"""
    joints = Joint("slider", -1, 1, axis=(1, 0, 0)), Joint("hinge", -1, 1, anchor=(0, 0, 2))
    worst = max(_head_on_errors(engine, [joint]).restitution for joint in joints)
    return [Reading("ratio of speeds", worst, bound=0.03)]


def _states_around(engine: str, bounces: list[Bounce]) -> tuple[Floats, Floats]:
    """Each ball's state [n, 13] just before and just after it meets the floor."""
    setups = []
    for bounce in bounces:
        time = STEP * (2 + bounce.phase)
        height = RADIUS + bounce.speed_down * time - GRAVITY * time**2 / 2
        velocity = (bounce.speed_along, 0, GRAVITY * time - bounce.speed_down)
        surface = {"restitution": bounce.restitution, "friction": bounce.friction}
        setups.append(Setup([floor(**surface), ball(RADIUS, (0, 0, height), velocity=velocity, **surface)]))
    states = simulate(engine, setups, 8)[:, :, 1]
    each = np.arange(len(bounces))
    return states[states[..., VZ].argmin(0), each], states[states[..., VZ].argmax(0), each]


def drop(engine: str) -> list[Reading]:
    """A ball drops on the floor; the same ranges"""
    bounces = [
        Bounce(restitution, friction=0.5, speed_along=0, speed_down=speed, phase=phase)
        for restitution, speed, phase in product(RESTITUTIONS, SPEEDS, PHASES)
    ]
    before, after = _states_around(engine, bounces)
    restitutions = [bounce.restitution for bounce in bounces]
    return [Reading("ratio of speeds", abs(-after[:, VZ] / before[:, VZ] - restitutions).max(), bound=0.03)]


def oblique(engine: str) -> list[Reading]:
    """Oblique bounce at 3 m/s; 15° to 75°, friction 0.1 and 0.5"""
    angles = [math.radians(degrees) for degrees in (15, 45, 60, 75)]
    bounces = [
        Bounce(restitution, friction, 3 * math.sin(angle), 3 * math.cos(angle), phase)
        for restitution, friction, angle, phase in product((0.3, 0.9), (0.1, 0.5), angles, PHASES)
    ]
    before, after = _states_around(engine, bounces)
    restitutions = np.array([bounce.restitution for bounce in bounces])
    frictions = np.array([bounce.friction for bounce in bounces])
    if_it_rolls = 5 / 7 * before[:, VX]
    if_it_slides = before[:, VX] + frictions * (1 + restitutions) * before[:, VZ]
    exact = np.maximum(if_it_rolls, if_it_slides)
    return [
        Reading("normal restitution", abs(-after[:, VZ] / before[:, VZ] - restitutions).max(), bound=0.05),
        Reading("tangential speed, relative", abs(after[:, VX] / exact - 1).max(), bound=0.1),
    ]


def struck(engine: str) -> list[Reading]:
    """A resting box or ball is struck at 4 m/s"""
    cases = list(product((0.5, 0.9), PHASES))
    speed = 4
    mass = 0.4  # the striker's; the target has 1 kg
    friction = 0.3

    def path_of(target: Body, half_length: float, striker_friction: float) -> Floats:
        setups = []
        for restitution, phase in cases:
            start = (-half_length - RADIUS - speed * STEP * (4 + phase), 0, RADIUS)
            striker = ball(
                RADIUS, start, velocity=(speed, 0, 0), mass=mass, friction=striker_friction, restitution=restitution
            )
            setup = Setup([floor(friction=friction, restitution=restitution), target, striker])
            setups.append(setup.with_body(1, restitution=restitution))
        return simulate(engine, setups, 120, every=2)[:, :, 1]

    crate = path_of(box((0.2, 0.2, 0.1), (0, 0, RADIUS), friction=friction), half_length=0.1, striker_friction=0)
    sphere = path_of(ball(RADIUS, (0, 0, RADIUS), friction=friction), half_length=RADIUS, striker_friction=friction)
    launch_speeds = np.array([speed * (1 + restitution) * mass / (1 + mass) for restitution, _ in cases])
    exact = launch_speeds**2 / (2 * friction * GRAVITY)
    return [
        Reading("box's hop, mm", 1e3 * (crate[..., Z].max() - RADIUS), bound=1),
        Reading("box's distance, relative", abs(crate[-1, :, X] / exact - 1).max(), bound=0.05),
        Reading("ball's hop, mm", 1e3 * (sphere[..., Z].max() - RADIUS), bound=1),
    ]


def heap_energy(engine: str) -> list[Reading]:
    """Eight heaps of six tumbling boxes at restitution 0.9"""
    setups = [heap(seed, restitution=0.9) for seed in range(8)]
    states = simulate(engine, setups, 180, every=4)
    energies = np.array([box_energy(setup, states[:, index]) for index, setup in enumerate(setups)])
    return [Reading("energy above the start, relative", (energies / energies[:, :1]).max() - 1, bound=0)]


def thin_wall(engine: str) -> list[Reading]:
    """A 2 cm ball at 5 and 20 m/s against a 1 cm wall, 20 phases each"""
    wall = box((0.01, 1, 1), (0, 0, 0), fixed=True, restitution=0.5)
    setups = []
    for speed, phase in product((5, 20), np.arange(20) / 20):
        shot = ball(0.01, (-0.015 - speed * STEP * (2 + phase), 0, 0), velocity=(speed, 0, 0))
        setups.append(Setup([wall, shot], gravity=WEIGHTLESS))
    states, failures = attempt(engine, setups, 2, every=24)
    passed = states[-1, :, 1, X] > 0
    return [Reading("valid rollouts in which it passes", np.sum(passed & (failures == 0)), bound=0)]
