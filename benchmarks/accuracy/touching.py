"""Impacts that pass along bodies that touch. A case's docstring is its label in the table."""

import math
from itertools import product

import numpy as np

from benchmarks.accuracy.rig import (
    GRAVITY,
    STEP,
    VELOCITY,
    VX,
    WEIGHTLESS,
    Joint,
    Reading,
    Setup,
    Z,
    ball,
    floor,
    valid_states,
)
from butfor.arrays import Floats

RADIUS = 0.03
ROW = 5
GAPS = (0.0, 5e-5)


def after_collisions_in_turn(speeds: Floats, restitution: float) -> Floats:
    """The speeds of equal balls in a row, once neighbours have collided two at a time until none approach."""
    speeds = speeds.copy()
    while (closing := speeds[:-1] - speeds[1:]).max() > 1e-6:
        ball_index = closing.argmax()
        passed_on = (1 + restitution) / 2 * closing[ball_index]
        speeds[ball_index] -= passed_on
        speeds[ball_index + 1] += passed_on
    return speeds


def cradle(engine: str) -> list[Reading]:
    """One or two of five balls strike the rest, which touch; restitution 0.5 to 1"""
    setups = []
    exact = []
    for strikers, restitution, gap in product((1, 2), (0.5, 0.9, 1), GAPS):
        strikes = np.arange(ROW) < strikers
        places = (2 * RADIUS + gap) * np.arange(ROW) - 0.01 * strikes
        balls = [
            ball(RADIUS, (place, 0, 0), velocity=(speed, 0, 0), restitution=restitution)
            for place, speed in zip(places, 1.0 * strikes, strict=True)
        ]
        setups.append(Setup(balls, gravity=WEIGHTLESS))
        exact.append(after_collisions_in_turn(1.0 * strikes, restitution))
    speeds = valid_states(engine, setups, 1, every=120)[-1, :, :, VX]
    return [Reading.worst_of("speeds, relative to the strikers'", abs(speeds - exact).max(axis=1), bound=0.02)]


def hanging_cradle(engine: str) -> list[Reading]:
    """The same on hinges, without friction, at restitution 1"""
    length = 0.3
    angle = 0.5
    cases = list(product((1, 2), GAPS))
    setups = []
    for strikers, gap in cases:
        places = (2 * RADIUS + gap) * np.arange(ROW)
        balls = [ball(RADIUS, (place, 0, 0), restitution=1, friction=0) for place in places]
        hinges = [
            Joint("hinge", -1, index, anchor=(place, 0, length), angle=angle if index < strikers else 0)
            for index, place in enumerate(places)
        ]
        setups.append(Setup(balls, hinges))
    quarter_period = round(math.pi / 2 * math.sqrt(length / GRAVITY) / STEP)
    heights = valid_states(engine, setups, 3 * quarter_period)[..., Z]
    rises = heights[quarter_period + 5 :].max(axis=0) / (length * (1 - math.cos(angle)))
    exact = [np.arange(ROW) >= ROW - strikers for strikers, _ in cases]
    return [Reading.worst_of("heights, relative to the strikers'", abs(rises - exact).max(axis=1), bound=0.02)]


def rack(engine: str) -> list[Reading]:
    """A ball breaks a rack of 15 on a frictionless table at 2 and 8 m/s, at restitution 1"""
    spots = [(row, place) for row in range(5) for place in range(-row, row + 1, 2)]
    mirrored = [spots.index((row, -place)) for row, place in spots]
    cases = list(product((2, 8), GAPS))
    surface = {"restitution": 1, "friction": 0}
    setups = []
    for speed, gap in cases:
        pitch = RADIUS + gap / 2
        balls = [ball(RADIUS, (math.sqrt(3) * pitch * row, pitch * place, RADIUS), **surface) for row, place in spots]
        cue = ball(RADIUS, (-2 * RADIUS - 2.4 * speed * STEP, 0, RADIUS), velocity=(speed, 0, 0), **surface)
        setups.append(Setup([*balls, cue, floor(**surface)]))
    speeds = np.array(cases)[:, 0]
    velocities = valid_states(engine, setups, 1, every=24)[-1, :, :-1, VELOCITY] / speeds[:, np.newaxis, np.newaxis]
    asymmetry = abs(velocities[:, mirrored] * (1, -1, 1) - velocities[:, :-1]).max(axis=(1, 2))
    return [
        Reading.worst_of("energy, relative", abs((velocities**2).sum(axis=(1, 2)) - 1), bound=0.02),
        Reading.worst_of("momentum, relative", abs(velocities.sum(axis=1) - (1, 0, 0))[:, :2].max(axis=1), bound=1e-5),
        Reading.worst_of("asymmetry, relative", asymmetry, bound=0.01),
    ]
