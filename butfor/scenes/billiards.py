from typing import Any

import numpy as np

from butfor import (
    Body,
    Box,
    Camera,
    Force,
    InputError,
    Normal,
    Plane,
    Sphere,
    Uniform,
    each_frame,
    ever,
    final,
    hidden,
    scene,
    touching,
)

LENGTH = 1.6
WIDTH = 0.9
RADIUS = 0.06
ARMS = ("aim+=0.1", "ball1.mass=0.8", "ball1.present=False", "ball0.force=(0,1.5,0)@0.5:0.7")


def spot(ball: int) -> tuple[float, float]:
    """Return where a ball stands: the cue ball alone, and the rest in rows of three, too far apart to overlap."""
    if ball == 0:
        return -0.55, 0
    row, place = divmod(ball - 1, 3)
    return 0.2 * row, (0, 0.22, -0.22)[place]


@scene(duration=3.0, fps=30, substeps=8, arms=ARMS)
def billiards(s: Any, balls: int = 6) -> None:
    """A cue ball is shot into balls of hidden mass on a table with cushions.

    A ball's mass shows only in how it rebounds and slows. A change to one ball reaches another only through a chain
    of impacts, so `affected_from` differs from ball to ball.
    """
    if not 2 <= balls <= 12:
        raise InputError(f"balls must be between 2 and 12, not {balls}")
    s.speed = Uniform(1.5, 3.0)
    s.aim = Normal(0, 0.08)

    s.cloth = Body(Plane(), friction=0.2, color=(0.25, 0.5, 0.38))
    for name, x, y in (("east", 1, 0), ("west", -1, 0), ("north", 0, 1), ("south", 0, -1)):
        shape = Box(0.1, WIDTH, 0.16) if x else Box(LENGTH + 0.2, 0.1, 0.16)
        place = (x * (LENGTH / 2 + 0.05), y * (WIDTH / 2 + 0.05), 0.08)
        s[name] = Body(shape, position=place, friction=0.02, restitution=0.8, color=(0.45, 0.3, 0.2), fixed=True)

    for i in range(balls):
        along, across = spot(i)
        s[f"ball{i}"] = Body(
            Sphere(RADIUS),
            mass=hidden(Uniform(0.1, 0.4)),
            friction=0.2,
            restitution=0.9,
            position=(along + Uniform(-0.035, 0.035), across + Uniform(-0.045, 0.045), RADIUS),
            velocity=(s.speed * np.cos(s.aim), s.speed * np.sin(s.aim), 0) if i == 0 else (0, 0, 0),
        )
        s[f"nap{i}"] = each_frame(Normal(0, 0.03))
        s[f"drag{i}"] = Force(s[f"ball{i}"], -(0.08 + s[f"nap{i}"]) * s[f"ball{i}"].velocity)

    last = s[f"ball{balls - 1}"]
    s.last_is_hit = ever(sum(touching(s[f"ball{i}"], last) for i in range(balls - 1)) > 0)
    s.cue_stop = final(s.ball0.position.x)
    s.camera = Camera(position=(0, -1.35, 2.0), look_at=(0, -0.05, 0), field_of_view=48)
