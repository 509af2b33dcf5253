"""Collisions: restitution, momentum, energy and tunnelling."""

import math
from itertools import product

import numpy as np

from benchmarks.accuracy.rig import (
    GRAVITY,
    STEP,
    WEIGHTLESS,
    Joint,
    Reading,
    Setup,
    attempt,
    ball,
    box,
    box_energy,
    floor,
    heap,
    simulate,
)

RESTITUTIONS = (0.1, 0.5, 0.95)
SPEEDS = (0.5, 2.0, 5.0)
PHASES = (0.02, 0.3, 0.6, 0.98)
RADIUS = 0.05


def _pairs(engine: str, joints: list[Joint]) -> tuple[float, float]:
    """The worst errors in restitution and momentum when one ball hits another, which may be on a joint."""
    cases = list(product(RESTITUTIONS, SPEEDS, (0.1, 1, 10), PHASES))
    setups = [
        Setup(
            [
                ball(RADIUS, (-2 * RADIUS - v * STEP * (2 + phase), 0, 0), velocity=(v, 0, 0), restitution=e**0.5),
                ball(RADIUS, (0, 0, 0), mass=mass, restitution=e**1.5),
            ],
            joints,
            WEIGHTLESS,
        )
        for e, v, mass, phase in cases
    ]
    after = simulate(engine, setups, 1, every=8)[1, :, :, 7]
    e, v, mass, _ = np.array(cases).T
    return abs((after[:, 1] - after[:, 0]) / v - e).max(), abs((after[:, 0] + mass * after[:, 1]) / v - 1).max()


def head_on(engine: str) -> list[Reading]:
    """Head-on impact; restitution 0.1 to 0.95, 0.5 to 5 m/s, mass ratio 0.1 to 10, four phases of the step"""
    ratio, momentum = _pairs(engine, [])
    return [Reading("ratio of speeds", ratio, 0.03), Reading("momentum, relative", momentum, 1e-5)]


def jointed_impact(engine: str) -> list[Reading]:
    """The same, against a ball on a slider or a hinge"""
    joints = Joint("slider", -1, 1, axis=(1, 0, 0)), Joint("hinge", -1, 1, anchor=(0, 0, 2))
    return [Reading("ratio of speeds", max(_pairs(engine, [joint])[0] for joint in joints), 0.03)]


def _bounce(engine: str, cases: list[tuple[float, ...]]) -> tuple[np.ndarray, np.ndarray]:
    """A ball's velocity just before and just after it meets the floor, for (e, friction, vx, vz, phase)."""
    setups = []
    for e, mu, along, down, phase in cases:
        time = STEP * (2 + phase)
        height, velocity = RADIUS + down * time - GRAVITY * time**2 / 2, (along, 0, GRAVITY * time - down)
        surface = {"restitution": e, "friction": mu}
        setups.append(Setup([floor(**surface), ball(RADIUS, (0, 0, height), velocity=velocity, **surface)]))
    velocity = simulate(engine, setups, 8)[:, :, 1, 7:10]
    each = np.arange(len(cases))
    return velocity[velocity[..., 2].argmin(0), each], velocity[velocity[..., 2].argmax(0), each]


def drop(engine: str) -> list[Reading]:
    """A ball drops on the floor; the same ranges"""
    cases = list(product(RESTITUTIONS, [0.5], [0], SPEEDS, PHASES))
    before, after = _bounce(engine, cases)
    return [Reading("ratio of speeds", abs(-after[:, 2] / before[:, 2] - np.array(cases)[:, 0]).max(), 0.03)]


def oblique(engine: str) -> list[Reading]:
    """Oblique bounce at 3 m/s; 15° to 75°, friction 0.1 and 0.5"""
    angles = [math.radians(degrees) for degrees in (15, 45, 60, 75)]
    cases = [
        (e, mu, 3 * math.sin(a), 3 * math.cos(a), phase)
        for e, mu, a, phase in product((0.3, 0.9), (0.1, 0.5), angles, PHASES)
    ]
    before, after = _bounce(engine, cases)
    e, mu = np.array(cases).T[:2]
    exact = np.maximum(5 / 7 * before[:, 0], before[:, 0] + mu * (1 + e) * before[:, 2])
    return [
        Reading("normal restitution", abs(-after[:, 2] / before[:, 2] - e).max(), 0.05),
        Reading("tangential speed, relative", abs(after[:, 0] / exact - 1).max(), 0.1),
    ]


def struck(engine: str) -> list[Reading]:
    """A resting box or ball is struck at 4 m/s"""
    cases, mass, mu = list(product((0.5, 0.9), PHASES)), 0.4, 0.3

    def strike(target, reach, friction):
        setups = []
        for e, phase in cases:
            start = (-reach - RADIUS - 4 * STEP * (4 + phase), 0, RADIUS)
            striker = ball(RADIUS, start, velocity=(4, 0, 0), mass=mass, friction=friction, restitution=e)
            setups.append(Setup([floor(friction=mu, restitution=e), target, striker]).with_body(1, restitution=e))
        return simulate(engine, setups, 120, every=2)[:, :, 1]

    crate = strike(box((0.2, 0.2, 0.1), (0, 0, RADIUS), friction=mu), 0.1, 0)
    sphere = strike(ball(RADIUS, (0, 0, RADIUS), friction=mu), RADIUS, mu)
    exact = np.array([(4 * (1 + e) * mass / (1 + mass)) ** 2 / (2 * mu * GRAVITY) for e, _ in cases])
    return [
        Reading("box's hop, mm", 1e3 * (crate[..., 2].max() - RADIUS), 1),
        Reading("box's distance, relative", abs(crate[-1, :, 0] / exact - 1).max(), 0.05),
        Reading("ball's hop, mm", 1e3 * (sphere[..., 2].max() - RADIUS), 1),
    ]


def heap_energy(engine: str) -> list[Reading]:
    """Eight heaps of six tumbling boxes at restitution 0.9"""
    setups = [heap(seed, restitution=0.9) for seed in range(8)]
    states = simulate(engine, setups, 180, every=4)
    energies = np.array([box_energy(setup, states[:, index]) for index, setup in enumerate(setups)])
    return [Reading("energy above the start, relative", (energies / energies[:, :1]).max() - 1, 0)]


def thin_wall(engine: str) -> list[Reading]:
    """A 2 cm ball at 5 and 20 m/s against a 1 cm wall, 20 phases each"""
    wall = box((0.01, 1, 1), (0, 0, 0), fixed=True, restitution=0.5)
    setups = [
        Setup([wall, ball(0.01, (-0.015 - v * STEP * (2 + phase), 0, 0), velocity=(v, 0, 0))], gravity=WEIGHTLESS)
        for v, phase in product((5, 20), np.arange(20) / 20)
    ]
    states, failures = attempt(engine, setups, 2, every=24)
    return [Reading("valid rollouts in which it passes", np.sum((states[-1, :, 1, 0] > 0) & (failures == 0)), 0)]
