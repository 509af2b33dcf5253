"""Motion without contact, and properties that change during a run."""

import math
from dataclasses import replace

import numpy as np

from benchmarks.accuracy.rig import (
    GRAVITY,
    STEP,
    WEIGHTLESS,
    Joint,
    Reading,
    Rig,
    Setup,
    ball,
    box,
    box_energy,
    floor,
    simulate,
)
from butfor.arrays import Floats


def projectile(engine: str) -> list[Reading]:
    """Free fall and projectiles for 2 s, up to 150 m/s"""
    launches = np.array([(0, 0, 0), (3, -1, 4), (150, 0, 20)], float)
    path = simulate(engine, [Setup([ball(0.05, (0, 0, 0), velocity=v)]) for v in launches], 60, every=8)[:, :, 0]
    time, gravity = np.arange(61)[:, None, None] * 8 * STEP, np.array([0, 0, -GRAVITY])
    excess = abs(path[..., :3] - launches * time - gravity * time**2 / 2) - abs(gravity) * time * STEP / 2
    return [
        Reading("velocity, m/s", abs(path[..., 7:10] - launches - gravity * time).max(), 1e-5),
        Reading("position beyond g·t·dt/2, m", excess.max(), 1e-9),
    ]


def _oscillation(offset: Floats, period: float) -> list[Reading]:
    """Compare ten periods of a swing that starts at rest with its closed form."""
    falls = np.flatnonzero((offset[:-1] > 0) & (offset[1:] <= 0))
    crossings = (falls + offset[falls] / (offset[falls] - offset[falls + 1])) * STEP
    return [
        Reading("period, relative", abs(np.diff(crossings).mean() / period - 1), 0.01),
        Reading("amplitude after ten periods, relative", abs(offset[falls[9] :].max() / offset[0] - 1), 0.02),
    ]


def pendulum(engine: str) -> list[Reading]:
    """A pendulum of 0.25 m swings by 0.5 rad"""
    length, radius, angle = 0.25, 0.05, 0.5
    mean, geometric = 1.0, math.cos(angle / 2)
    for _ in range(6):
        mean, geometric = (mean + geometric) / 2, math.sqrt(mean * geometric)
    period = 2 * math.pi * math.sqrt((length**2 + 0.4 * radius**2) / (GRAVITY * length)) / mean
    setup = Setup([ball(radius, (0, 0, -length))], [Joint("hinge", -1, 0, angle=-angle)])
    return _oscillation(simulate(engine, [setup], round(10.2 * period / STEP))[:, 0, 0, 0], period)


def spring(engine: str) -> list[Reading]:
    """A mass of 0.5 kg on a spring of 50 N/m"""

    def pull(rig: Rig) -> None:
        rig.loads[..., :3] = -50 * rig.engine.state[..., :3]

    period = 2 * math.pi * math.sqrt(0.5 / 50)
    rig = Rig(engine, Setup([ball(0.05, (0.2, 0, 0), mass=0.5)], gravity=WEIGHTLESS))
    return _oscillation(rig.trace(round(10.2 * period / STEP), before=pull)[:, 0, 0, 0], period)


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
    bodies = [
        (0, "friction", 0.2),
        (0, "restitution", 0.9),
        (0, "present", 0),
        (1, "mass", 3),
        (1, "friction", 0.2),
        (2, "restitution", 0.9),
        (2, "size", (0.1, 0, 0)),
        (3, "mass", 2),
        (3, "size", (0.3, 0.2, 0.1)),
        (4, "mass", 3),
        (4, "size", (0.4, 0.05, 0.5)),
    ]
    joint = {"lower": 0.25, "upper": 0.3, "target": -1, "stiffness": 9, "speed": 8, "damping": 2, "strength": 0.1}
    changes = [
        replace(setup, gravity=(1, 0, -3)),
        *(setup.with_body(index, **{name: value}) for index, name, value in bodies),
        *(setup.with_joint(0, **{name: value}) for name, value in joint.items()),
    ]
    changes[13] = changes[13].with_joint(0, target=2.0)  # a limit matters only if it is reached
    worst = 0.0
    for changed in changes:
        rig = Rig(engine, setup, spare=2)
        rig.loads[:, 1, 0], rig.loads[:, 3, 3] = 2.0, 0.02
        now = rig.advance(16)[0]
        angle, velocity = rig.engine.joint_state[0, 0]
        built = changed.with_joint(0, angle=angle, velocity=velocity)
        for index in (1, 2, 3):
            position, orientation, linear, angular = np.split(now[index], (3, 7, 10))
            built = built.with_body(
                index, position=position, orientation=orientation, velocity=linear, angular_velocity=angular
            )
        rig.fork(0, 1)
        rig.change(1, changed)
        rig.start([2], [built])
        unchanged, switched, fresh = rig.trace(20, every=8)[..., :7].transpose(1, 0, 2, 3)
        error = abs(switched - fresh).max() / abs(unchanged - fresh).max()
        worst = max(worst, math.inf if rig.engine.failure.any() else error)
    return [Reading("difference in pose, as a share of the change's effect", worst, 0.01)]


def tumbling_losses(engine: str) -> dict[int, float]:
    """The share of its energy that a free 10 x 20 x 30 cm box loses in 3 s, by its rate of spin in rad/s."""
    rates = (2, 7, 24)
    setups = [
        Setup([box((0.1, 0.2, 0.3), (0, 0, 0), angular_velocity=np.full(3, rate / 3**0.5))], gravity=WEIGHTLESS)
        for rate in rates
    ]
    states = simulate(engine, setups, 1, every=720)
    energies = [box_energy(setup, states[:, index]) for index, setup in enumerate(setups)]
    return {rate: 1 - end / start for rate, (start, end) in zip(rates, energies, strict=True)}
