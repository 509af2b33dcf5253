"""Motion without contact, and properties that change during a run. A case's docstring is its label in the table."""

import math
from dataclasses import replace

import numpy as np

from benchmarks.accuracy.rig import (
    GRAVITY,
    POSE,
    POSITION,
    STEP,
    VELOCITY,
    WEIGHTLESS,
    Joint,
    Reading,
    Rig,
    Setup,
    X,
    ball,
    box,
    box_energy,
    floor,
    simulate,
)
from butfor.arrays import Floats
from butfor.model.world import STATE

FLOOR, CRATE, BALL, TUMBLER, BAR = range(5)
"""The bodies of `changed_property`."""


def projectile(engine: str) -> list[Reading]:
    """Free fall and projectiles for 2 s, up to 150 m/s"""
    launches = np.array([(0, 0, 0), (3, -1, 4), (150, 0, 20)], float)
    setups = [Setup([ball(0.05, (0, 0, 0), velocity=launch)]) for launch in launches]
    path = simulate(engine, setups, 60, every=8)[:, :, 0]
    time = np.arange(len(path))[:, None, None] * 8 * STEP
    gravity = np.array([0, 0, -GRAVITY])
    excess = abs(path[..., POSITION] - launches * time - gravity * time**2 / 2) - abs(gravity) * time * STEP / 2
    return [
        Reading("velocity, m/s", abs(path[..., VELOCITY] - launches - gravity * time).max(), bound=1e-5),
        Reading("position beyond g·t·dt/2, m", excess.max(), bound=1e-9),
    ]


def _oscillation(offset: Floats, period: float) -> list[Reading]:
    """Compare ten periods of a swing that starts at rest with its closed form."""
    falls = np.flatnonzero((offset[:-1] > 0) & (offset[1:] <= 0))
    crossings = (falls + offset[falls] / (offset[falls] - offset[falls + 1])) * STEP
    return [
        Reading("period, relative", abs(np.diff(crossings).mean() / period - 1), bound=0.01),
        Reading("amplitude after ten periods, relative", abs(offset[falls[9] :].max() / offset[0] - 1), bound=0.02),
    ]


def _arithmetic_geometric_mean(a: float, b: float) -> float:
    for _ in range(6):
        a, b = (a + b) / 2, math.sqrt(a * b)
    return a


def pendulum(engine: str) -> list[Reading]:
    """A pendulum of 0.25 m swings by 0.5 rad"""
    length = 0.25
    radius = 0.05
    angle = 0.5
    small_swing_period = 2 * math.pi * math.sqrt((length**2 + 0.4 * radius**2) / (GRAVITY * length))
    period = small_swing_period / _arithmetic_geometric_mean(1.0, math.cos(angle / 2))
    setup = Setup([ball(radius, (0, 0, -length))], [Joint("hinge", -1, 0, angle=-angle)])
    return _oscillation(simulate(engine, [setup], round(10.2 * period / STEP))[:, 0, 0, X], period)


def spring(engine: str) -> list[Reading]:
    """A mass of 0.5 kg on a spring of 50 N/m"""

    def pull(rig: Rig) -> None:
        rig.loads[..., :3] = -50 * rig.engine.state[..., POSITION]

    period = 2 * math.pi * math.sqrt(0.5 / 50)
    rig = Rig(engine, Setup([ball(0.05, (0.2, 0, 0), mass=0.5)], gravity=WEIGHTLESS))
    return _oscillation(rig.trace(round(10.2 * period / STEP), before=pull)[:, 0, 0, X], period)


def changed_property(engine: str) -> list[Reading]:
    """Each of 19 properties changes mid-run, against a world built with that value"""
    motor = {"stiffness": 2.0, "damping": 0.1, "target": 0.5, "strength": 5.0, "angle": 0.3}
    setup = Setup(
        [
            floor(restitution=0.5),
            box((0.2, 0.2, 0.1), (0, 0, 0.05), velocity=(3, 0, 0)),
            ball(0.05, (0, 2, 0.6), velocity=(1, 0, 0), restitution=0.5),
            box((0.1, 0.2, 0.3), (0, 4, 9)),
            box((0.05, 0.05, 0.3), (0, 6, 8.7)),
        ],
        [Joint("hinge", -1, 4, anchor=(0, 6, 9), **motor)],
    )
    changes = [
        replace(setup, gravity=(1, 0, -3)),
        setup.with_body(FLOOR, friction=0.2),
        setup.with_body(FLOOR, restitution=0.9),
        setup.with_body(FLOOR, present=0),
        setup.with_body(CRATE, mass=3),
        setup.with_body(CRATE, friction=0.2),
        setup.with_body(BALL, restitution=0.9),
        setup.with_body(BALL, size=(0.1, 0, 0)),
        setup.with_body(TUMBLER, mass=2),
        setup.with_body(TUMBLER, size=(0.3, 0.2, 0.1)),
        setup.with_body(BAR, mass=3),
        setup.with_body(BAR, size=(0.4, 0.05, 0.5)),
        setup.with_joint(0, lower=0.25),
        setup.with_joint(0, upper=0.3, target=2.0),  # a limit matters only if it is reached
        setup.with_joint(0, target=-1),
        setup.with_joint(0, stiffness=9),
        setup.with_joint(0, speed=8),
        setup.with_joint(0, damping=2),
        setup.with_joint(0, strength=0.1),
    ]
    worst = max(_error_of_change(engine, setup, changed) for changed in changes)
    return [Reading("difference in pose, as a share of the change's effect", worst, bound=0.01)]


def _error_of_change(engine: str, setup: Setup, changed: Setup) -> float:
    """How far a world that is changed mid-run strays from one that is started there, as a share of the effect."""
    rig = Rig(engine, setup, spare=2)
    rig.loads[:, CRATE] = 2.0, 0, 0, 0, 0, 0
    rig.loads[:, TUMBLER] = 0, 0, 0, 0.02, 0, 0
    now = rig.advance(16)[0]
    angle, velocity = rig.engine.joint_state[0, 0]
    built = changed.with_joint(0, angle=angle, velocity=velocity)
    for body in (CRATE, BALL, TUMBLER):
        built = built.with_body(body, **{name: now[body, columns] for name, columns in STATE.items()})
    rig.fork(0, 1)
    rig.change(1, changed)
    rig.start([2], [built])
    unchanged, switched, fresh = rig.trace(20, every=8)[..., POSE].transpose(1, 0, 2, 3)
    if rig.engine.failure.any():
        return math.inf
    return abs(switched - fresh).max() / abs(unchanged - fresh).max()


def tumbling_losses(engine: str) -> dict[int, float]:
    """The share of its energy that a free 10 x 20 x 30 cm box loses in 3 s, by its angular speed in rad/s."""
    rates = (2, 7, 24)
    setups = [
        Setup([box((0.1, 0.2, 0.3), (0, 0, 0), angular_velocity=np.full(3, rate / 3**0.5))], gravity=WEIGHTLESS)
        for rate in rates
    ]
    states = simulate(engine, setups, 1, every=720)
    energies = [box_energy(setup, states[:, index]) for index, setup in enumerate(setups)]
    return {rate: 1 - end / start for rate, (start, end) in zip(rates, energies, strict=True)}
