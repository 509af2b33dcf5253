from typing import Any

from butfor import Body, Box, Camera, Force, InputError, Normal, Plane, Uniform, each_frame, final, scene

SIDE = 0.2


def arms(blocks: int) -> tuple[str, ...]:
    top = f"block{blocks - 1}"
    return (f"{top}.present=False", f"{top}.mass=4", f"lean{blocks - 1}=0", f"{top}.force=(8,0,0)@1:1.2")


@scene(duration=3.0, fps=30, substeps=8, arms=arms)
def tower(s: Any, blocks: int = 4) -> None:
    """Blocks are stacked carelessly, and about half of the towers fall.

    Each block leans off the one below. A tower stands if, at every level, the centre of mass of what is above lies
    over the block beneath, so removing the top block can save a tower or topple it. The air is gusty.
    """
    if not 2 <= blocks <= 10:
        raise InputError(f"blocks must be between 2 and 10, not {blocks}")
    # Leans add up, and this exponent keeps the share that falls near a half at any height.
    reach = SIDE / (blocks - 1) ** 0.44

    s.floor = Body(Plane())
    s.gust = each_frame(Normal(0, 0.1))
    x = 0
    for i in range(blocks):
        if i > 0:
            s[f"lean{i}"] = Uniform(-reach, reach)
            x = x + s[f"lean{i}"]
        s[f"block{i}"] = Body(Box(SIDE, SIDE, SIDE), position=(x, Uniform(-0.01, 0.01), SIDE * (i + 0.5)))
        s[f"air{i}"] = Force(s[f"block{i}"], -(0.2 + s.gust) * s[f"block{i}"].velocity)

    sunk = [s[f"block{i}"].initial_position.z - s[f"block{i}"].position.z for i in range(blocks)]
    s.fallen = final(sum(s[f"block{i}"].present & (sunk[i] > SIDE / 4) for i in range(blocks)))
    s.falls = s.fallen > 0
    height = SIDE * blocks
    s.camera = Camera(position=(0.3 * height, -0.9 - 1.9 * height, 0.3 + 0.8 * height), look_at=(0, 0, 0.35 * height))
