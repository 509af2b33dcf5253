from typing import Any

import numpy as np

import butfor as bf

LINK = 0.45  # The length of the upper arm and of the forearm.
LEVEL = 0.24  # The height at which they move.
STEEL = (0.85, 0.85, 0.9)
ARMS = ("block0.mass*=10", "side0*=1.3", "block0.friction=0.05", "gravity*=4@0.5", "shoulder.target+=0.3@0.8")


@bf.scene(duration=2.0, fps=30, substeps=8, arms=ARMS)
def arm(s: Any, blocks: int = 2, strength: float = 5.0) -> None:
    """A robot arm with two joints pushes a row of blocks away from its base.

    Servos follow targets that move the finger along a line. Each gives at most `strength` newton metres, so the arm
    lags or stalls when the blocks' hidden masses and frictions, or gravity, resist too much.
    """
    if not (1 <= blocks <= 3 and 0 < strength <= 50):
        raise bf.InputError(f"blocks must be from 1 to 3 and strength above 0, up to 50, not {blocks} and {strength}")
    s.heading = bf.Normal(0, 0.03)
    s.reach = 0.25 + 0.55 * np.clip(s.time / 1.6, 0, 1)
    # The two links are the equal sides of a triangle whose base is the reach. `bend` is its angle at the shoulder.
    bend = np.arccos(s.reach / (2 * LINK))
    first_bend = np.arccos(0.25 / (2 * LINK))

    s.floor = bf.Body(bf.Plane())
    s.base = bf.Body(bf.Cylinder(0.07, 0.2), position=(0, 0, 0.1), color=(0.25, 0.25, 0.3), fixed=True)
    s.upper_arm = bf.Body(bf.Box(LINK + 0.06, 0.06, 0.06), position=(LINK / 2, 0, LEVEL), color=STEEL, assembly="arm")
    s.forearm = bf.Body(bf.Box(LINK, 0.05, 0.05), position=(1.5 * LINK, 0, LEVEL), color=STEEL, assembly="arm")
    s.finger = bf.Body(bf.Capsule(0.025, 0.2), mass=0.2, position=(2 * LINK, 0, 0.135), color=STEEL, assembly="arm")
    servo: dict[str, Any] = {"axis": (0, 0, 1), "stiffness": 40, "damping": 3, "strength": strength}
    s.shoulder = bf.Hinge(
        s.upper_arm, anchor=(0, 0, LEVEL), angle=s.heading + first_bend, target=s.heading + bend, **servo
    )
    s.elbow = bf.Hinge(
        s.forearm, s.upper_arm, anchor=(LINK, 0, LEVEL), angle=-2 * first_bend, target=-2 * bend, **servo
    )
    s.wrist = bf.Weld(s.finger, s.forearm)
    s.tremor = bf.Force(s.finger, bf.each_frame(bf.Normal(0, 2, shape=3)) * s.finger.velocity)

    for i in range(blocks):
        s[f"side{i}"] = bf.Uniform(0.09, 0.12)
        side = s[f"side{i}"]
        mass = bf.hidden(bf.LogUniform(0.2, 1))
        friction = bf.hidden(bf.Uniform(0.2, 0.8))
        place = (0.4 + 0.17 * i, bf.Uniform(-0.015, 0.015), side / 2)
        s[f"block{i}"] = bf.Body(bf.Box(side, side, side), mass=mass, friction=friction, position=place)

    last = s[f"block{blocks - 1}"]
    s.pushed = bf.final(last.position.x - last.initial_position.x)
    s.camera = bf.Camera(position=(0.9, -1.3, 1.1), look_at=(0.5, 0.1, 0.05))
