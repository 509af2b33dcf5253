from typing import Any

import numpy as np

import butfor as bf

ARMS = ("shove=0", "hand=(0,4,0)@0.2:0.4", "block.mass*=3", "block.friction*=3@0.1")


@bf.scene(duration=2.0, fps=30, substeps=8, arms=ARMS)
def collision(s: Any, strength: float = 3.0) -> None:
    """A block slides towards a cup, and a hand shoves it from the side. Does it hit the cup?

    The block's hidden mass decides how far the shove turns it, and its hidden friction whether it gets that far. The
    cup's mass and friction matter only after a hit. `strength` is the largest shove, in newtons.
    """
    if not 0 <= strength <= 20:
        raise bf.InputError(f"strength must be from 0 to 20 newtons, not {strength}")
    s.speed = bf.Uniform(2.0, 2.4)
    s.shove = bf.Uniform(-strength, strength)

    s.floor = bf.Body(bf.Plane(), friction=0.2)
    s.block = bf.Body(
        bf.Box(0.16, 0.16, 0.08),
        mass=bf.hidden(bf.LogUniform(0.5, 2.0)),
        friction=bf.hidden(bf.Uniform(0.08, 0.25)),
        restitution=0.4,
        position=(0, 0, 0.04),
        velocity=(s.speed, 0, 0),
    )
    s.cup = bf.Body(
        bf.Cylinder(0.06, 0.14),
        mass=bf.hidden(bf.LogUniform(0.2, 0.8)),
        friction=bf.hidden(bf.Uniform(0.3, 0.9)),
        restitution=0.4,
        position=(1.0, bf.Uniform(-0.15, 0.15), 0.07),
    )

    s.hand = bf.Force(s.block, (0, s.shove, 0), start=0.1, stop=0.3)
    s.bumps = bf.each_frame(bf.Normal(0, 0.15))
    s.drag = bf.Force(s.block, -(0.05 + s.bumps) * s.block.velocity)

    s.hit = bf.ever(bf.touching(s.block, s.cup))
    s.cup_moved = bf.final(np.linalg.norm(s.cup.position - s.cup.initial_position))
    s.camera = bf.Camera(position=(-0.6, -1.3, 1.4), look_at=(0.7, 0, 0))
