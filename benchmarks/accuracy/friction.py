"""Lasting contact: sliding, sticking, rolling and stacking."""

import math
from itertools import product

import numpy as np

from benchmarks.accuracy.rig import GRAVITY, STEP, Reading, Setup, ball, box, floor, simulate, turn

CRATE = (0.2, 0.2, 0.1)


def slide(engine: str) -> list[Reading]:
    """A box slides to rest from 2 m/s; friction 0.1 to 0.8, at 0° and 45°"""
    speed, cases = 2.0, list(product((0.1, 0.3, 0.5, 0.8), (0, math.pi / 4)))
    setups = [
        Setup(
            [
                floor(friction=mu * 2),
                box(CRATE, (0, 0, 0.05), velocity=(speed * math.cos(a), speed * math.sin(a), 0), friction=mu / 2),
            ]
        )
        for mu, a in cases
    ]
    path = simulate(engine, setups, 270, every=2)[:, :, 1]
    exact = np.array([speed**2 / (2 * mu * GRAVITY) for mu, _ in cases])
    error = abs(np.hypot(path[-1, :, 0], path[-1, :, 1]) - exact) - speed * STEP / 2
    return [
        Reading("distance, relative, beyond v·dt/2", max(0, (error / exact).max()), 0.02),
        Reading("hop, mm", 1e3 * (path[..., 2].max() - 0.05), 1),
    ]


def incline(engine: str) -> list[Reading]:
    """A box on an incline for 3 s, 2° below and above the friction angle; friction 0.2 to 0.8"""
    cases = [(mu, math.atan(mu) + math.radians(excess)) for excess in (-2, 2) for mu in (0.2, 0.5, 0.8)]
    setups = [
        Setup(
            [
                floor(friction=mu, orientation=turn((0, 1, 0), a)),
                box(CRATE, (0.05 * math.sin(a), 0, 0.05 * math.cos(a)), friction=mu, orientation=turn((0, 1, 0), a)),
            ]
        )
        for mu, a in cases
    ]
    path = simulate(engine, setups, 1, every=720)[:, :, 1, :3]
    moved = np.linalg.norm(path[1] - path[0], axis=1)
    exact = np.array([GRAVITY * (math.sin(a) - mu * math.cos(a)) * 3**2 / 2 for mu, a in cases[3:]])
    return [
        Reading("creep below it, mm", 1e3 * moved[:3].max(), 3),
        Reading("distance above it, relative", abs(moved[3:] / exact - 1).max(), 0.1),
    ]


def roll(engine: str) -> list[Reading]:
    """A sliding ball starts to roll"""
    cases = list(product((0.2, 0.6), (1.0, 3.0)))
    setups = [Setup([floor(friction=mu), ball(0.05, (0, 0, 0.05), velocity=(v, 0, 0), friction=mu)]) for mu, v in cases]
    speeds = simulate(engine, setups, 1, every=240)[:, :, 1, 7]
    return [Reading("5/7 of its speed, relative", abs(speeds[1] / speeds[0] * 7 / 5 - 1).max(), 0.02)]


def tower(engine: str) -> list[Reading]:
    """100 towers of four blocks, 2 to 10 mm from the tipping point"""
    random, side = np.random.default_rng(0), 0.1
    setups, stands = [], []
    while len(setups) < 100:
        centres = np.cumsum(random.uniform(-0.04, 0.04, (4, 2)), axis=0)
        margin = min(side / 2 - abs(centres[k + 1 :].mean(0) - centres[k]).max() for k in range(3))
        # The support is the overlap of two faces, so the upper block's own edge can be the pivot too.
        margin = min(margin, *(side / 2 - abs(centres[k:].mean(0) - centres[k]).max() for k in range(3)))
        if 0.002 < abs(margin) < 0.01 and (margin > 0) == len(setups) % 2:
            blocks = [box((side,) * 3, (*centre, side * (k + 0.5))) for k, centre in enumerate(centres)]
            setups.append(Setup([floor(), *blocks]))
            stands.append(margin > 0)
    top = simulate(engine, setups, 1, every=360)[:, :, 4, :3]
    stood = np.linalg.norm(top[1] - top[0], axis=1) < 0.02
    return [Reading("share that defies statics", np.mean(stood != stands), 0.01)]
