import itertools
import math
from typing import Any

import numpy as np

import butfor as bf

ARMS = (
    "spring0_1.attached=1-factual(spring0_1.attached)",
    "ball0.velocity=Normal(0,0.6,shape=3)@1",
    "ball1.mass*=4@0.5",
    "gravity*=2@1",
)


@bf.scene(duration=3.0, fps=30, substeps=8, arms=ARMS)
def springs(s: Any, balls: int = 5, degree: float = 2.0, gravity: float = 0.5) -> None:
    """Balls fall in weak gravity, joined by a hidden random graph of springs.

    Each episode draws whether each pair is joined, as `spring0_1.attached`, so that a ball has `degree` springs on
    average however many balls there are. A kick to one ball reaches another only along springs or by a collision.
    """
    if not 2 <= balls <= 40:
        raise bf.InputError(f"balls must be from 2 to 40, not {balls}")
    if not (degree >= 0 and 0 <= gravity <= 10):
        raise bf.InputError(f"degree must be 0 or more and gravity from 0 to 10, not {degree} and {gravity}")
    s.gravity = (0, 0, -gravity)
    s.floor = bf.Body(bf.Plane(), friction=0, restitution=0.8)

    # Each ball starts inside its own cell of a cubic grid. The 1e-9 keeps a rounded cube root from adding a layer.
    side = math.ceil(balls ** (1 / 3) - 1e-9)
    cells = itertools.product(0.6 * (np.arange(side) - (side - 1) / 2), repeat=3)
    for i, (z, y, x) in zip(range(balls), cells, strict=False):
        start = bf.Uniform(-0.2, 0.2, shape=3) + np.array([x, y, z + 0.3 * side + 0.6])
        ball = bf.Body(
            bf.Sphere(0.08), friction=0, restitution=0.8, position=start, velocity=bf.Normal(0, 0.25, shape=3)
        )
        s[f"ball{i}"] = ball
        s[f"drag{i}"] = bf.Force(s[f"ball{i}"], -(0.1 + bf.each_frame(bf.Normal(0, 0.1))) * s[f"ball{i}"].velocity)

    for i, j in itertools.combinations(range(balls), 2):
        joined = bf.hidden(bf.Bernoulli(min(1, degree / (balls - 1))))
        s[f"spring{i}_{j}"] = bf.Spring(s[f"ball{i}"], s[f"ball{j}"], stiffness=3, length=0.6, attached=joined)

    s.separation = bf.final(np.linalg.norm(s.ball0.position - s.ball1.position))
    s.height = bf.final(sum(s[f"ball{i}"].position.z for i in range(balls)) / balls)
    s.camera = bf.Camera(position=(0.6 * side, -1.5 - 1.1 * side, 0.9 * side), look_at=(0, 0, 0.35 * side))
