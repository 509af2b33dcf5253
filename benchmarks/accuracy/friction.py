"""Lasting contact: sliding, sticking, rolling and stacking. A case's docstring is its label in the table."""

import math
from itertools import product

import numpy as np

from benchmarks.accuracy.rig import (
    GRAVITY,
    POSITION,
    STEP,
    VX,
    Reading,
    Setup,
    X,
    Y,
    Z,
    ball,
    box,
    floor,
    simulate,
    turn,
    valid_states,
)
from butfor.arrays import Floats

CRATE = (0.2, 0.2, 0.1)
RESTING_HEIGHT = 0.05
BLOCK_SIDE = 0.1


def slide(engine: str) -> list[Reading]:
    """A box slides to rest from 2 m/s; friction 0.1 to 0.8, at 0° and 45°"""
    speed = 2.0
    setups = []
    distances = []
    for friction, heading in product((0.1, 0.3, 0.5, 0.8), (0, math.pi / 4)):
        velocity = (speed * math.cos(heading), speed * math.sin(heading), 0)
        crate = box(CRATE, (0, 0, RESTING_HEIGHT), velocity=velocity, friction=friction / 2)
        setups.append(Setup([floor(friction=friction * 2), crate]))
        distances.append(speed**2 / (2 * friction * GRAVITY))
    path = simulate(engine, setups, 270, every=2)[:, :, 1]
    error = abs(np.hypot(path[-1, :, X], path[-1, :, Y]) - distances) - speed * STEP / 2
    return [
        Reading("distance, relative, beyond v·dt/2", max(0, (error / distances).max()), bound=0.02),
        Reading("hop, mm", 1e3 * (path[..., Z].max() - RESTING_HEIGHT), bound=1),
    ]


def incline(engine: str) -> list[Reading]:
    """A box on an incline for 3 s, 2° below and above the friction angle; friction 0.2 to 0.8"""
    seconds = 3
    frictions = np.array([0.2, 0.5, 0.8])
    below = np.arctan(frictions) - math.radians(2)
    above = np.arctan(frictions) + math.radians(2)
    creep = _distances_down_inclines(engine, frictions, below, seconds)
    distances = _distances_down_inclines(engine, frictions, above, seconds)
    exact = GRAVITY * (np.sin(above) - frictions * np.cos(above)) * seconds**2 / 2
    return [
        Reading("creep below it, mm", 1e3 * creep.max(), bound=3),
        Reading("distance above it, relative", abs(distances / exact - 1).max(), bound=0.1),
    ]


def _distances_down_inclines(engine: str, frictions: Floats, slopes: Floats, seconds: float) -> Floats:
    setups = []
    for friction, slope in zip(frictions, slopes, strict=True):
        surface = {"friction": friction, "orientation": turn((0, 1, 0), slope)}
        position = (RESTING_HEIGHT * math.sin(slope), 0, RESTING_HEIGHT * math.cos(slope))
        setups.append(Setup([floor(**surface), box(CRATE, position, **surface)]))
    start, end = simulate(engine, setups, 1, every=round(seconds / STEP))[:, :, 1, POSITION]
    return np.linalg.norm(end - start, axis=1)


def slight_friction(engine: str) -> list[Reading]:
    """A box glides at 1 cm/s for 10 s; friction 0 to 0.00005"""
    seconds = 10
    speed = 0.01
    frictions = np.array([0, 1e-7, 1e-6, 1e-5, 5e-5])
    setups = [
        Setup([floor(friction=friction), box(CRATE, (0, 0, RESTING_HEIGHT), velocity=(speed, 0, 0), friction=friction)])
        for friction in frictions
    ]
    distances = valid_states(engine, setups, 1, every=round(seconds / STEP))[-1, :, 1, X]
    exact = speed * seconds - frictions * GRAVITY * seconds**2 / 2
    return [Reading.worst_of("distance, relative", abs(distances / exact - 1), bound=0.001)]


def heavy_load(engine: str) -> list[Reading]:
    """A block of 1 kg carries one of 10 kg to 10 t"""
    blocks = [box((BLOCK_SIDE,) * 3, (0, 0, BLOCK_SIDE * (level + 0.5))) for level in range(2)]
    setups = [Setup([floor(), *blocks]).with_body(2, mass=mass) for mass in (10, 100, 1e3, 1e4)]
    before, after = valid_states(engine, setups, 1, every=480)[:, :, 2, Z]
    return [Reading.worst_of("sag, mm", 1e3 * abs(after - before), bound=1)]


def roll(engine: str) -> list[Reading]:
    """A sliding ball starts to roll"""
    setups = [
        Setup([floor(friction=friction), ball(0.05, (0, 0, 0.05), velocity=(speed, 0, 0), friction=friction)])
        for friction, speed in product((0.2, 0.6), (1.0, 3.0))
    ]
    sliding, rolling = simulate(engine, setups, 1, every=240)[:, :, 1, VX]
    return [Reading("5/7 of its speed, relative", abs(rolling / sliding * 7 / 5 - 1).max(), bound=0.02)]


def tower(engine: str) -> list[Reading]:
    """100 towers of four blocks, 2 to 10 mm from the tipping point"""
    random = np.random.default_rng(0)
    setups = []
    should_stand = []
    while len(setups) < 100:
        centres = np.cumsum(random.uniform(-0.04, 0.04, (4, 2)), axis=0)
        margin = _stability_margin(centres)
        stands = margin > 0
        wanted = len(setups) % 2 == 1  # so that half of them stand
        if 0.002 < abs(margin) < 0.01 and stands == wanted:
            blocks = [
                box((BLOCK_SIDE,) * 3, (*centre, BLOCK_SIDE * (level + 0.5))) for level, centre in enumerate(centres)
            ]
            setups.append(Setup([floor(), *blocks]))
            should_stand.append(stands)
    top_before, top_after = simulate(engine, setups, 1, every=360)[:, :, -1, POSITION]
    stood = np.linalg.norm(top_after - top_before, axis=1) < 0.02
    return [Reading("share that defies statics", np.mean(stood != should_stand), bound=0.01)]


def _stability_margin(centres: Floats) -> float:
    """How far a tower is from tipping, in metres, given its blocks' centres [4, 2] from the bottom up."""
    overhangs = []
    for level in range(len(centres) - 1):
        overhangs.append(abs(centres[level + 1 :].mean(0) - centres[level]).max())
        # The support is the overlap of two faces, so the upper block's own edge can be the pivot too.
        overhangs.append(abs(centres[level:].mean(0) - centres[level]).max())
    return BLOCK_SIDE / 2 - max(overhangs)
