from typing import Any

import numpy as np

import butfor as bf

PARENTS = {
    "light_angle": {},
    "floor_hue": {"light_angle": 0.5},
    "ball_size": {"light_angle": -0.5},
    "ball_hue": {"floor_hue": 0.4, "ball_size": 0.4},
    "box_hue": {"ball_hue": -0.5},
    "box_height": {"ball_size": 0.5},
}
"""Each factor's parents, with their weights."""


def arms(chance: float, **_: Any) -> list[str]:
    return [";".join(f"{name}=Normal(0,1)@each_frame({chance})" for name in PARENTS)]


def squashed(factor: Any) -> Any:
    """Map the whole line onto (-1, 1), one to one."""
    return np.tanh(factor / 2)


def hue(factor: Any, grey: float, vivid: float) -> tuple[Any, ...]:
    """Return a colour on five sixths of the colour circle, so that the factor's two extremes differ."""
    return tuple(grey + vivid * np.cos(np.pi * (5 / 6 * squashed(factor) - 2 / 3 * channel)) for channel in range(3))


@bf.scene(duration=2.0, fps=30, substeps=1, arms=arms)
def factors(s: Any, chance: float = 0.1, instantaneous: bool = False) -> None:
    """Six visual factors drift and drive each other, and each decides one aspect of the picture.

    A factor follows its own and its parents' values of a frame ago, or with `instantaneous` its parents' present ones.
    The one arm redraws each factor independently in a share `chance` of the frames, from the standard normal with
    which it also starts. So a cut from one group to the next is an intervention on all six.
    """
    for name, parents in PARENTS.items():
        drive = 0
        for parent, weight in parents.items():
            drive = drive + weight * (s[parent] if instantaneous else bf.previous(parent))
        # At frame 0 a factor is a standard normal: `begun` is 0 there, and 1 from then on.
        begun = s.time > 0
        mean = begun * (0.6 * bf.previous(name) + drive)
        s[name] = bf.each_frame(bf.Normal(mean, np.where(begun, 0.5, 1)))

    s.floor = bf.Body(bf.Plane(), color=hue(s.floor_hue, 0.6, 0.2))
    radius = 0.22 + 0.14 * squashed(s.ball_size)
    height = 0.5 + 0.4 * squashed(s.box_height)
    s.ball = bf.Body(bf.Sphere(radius), position=(-0.35, 0, 0.45), color=hue(s.ball_hue, 0.52, 0.45), fixed=True)
    s.box = bf.Body(bf.Box(0.36, 0.36, height), position=(0.4, 0, 0.47), color=hue(s.box_hue, 0.52, 0.45), fixed=True)
    turn = 1.3 * squashed(s.light_angle)
    s.light = bf.Light(direction=(np.sin(turn), np.cos(turn), -1.4))
    s.camera = bf.Camera(position=(0, -2.0, 1.5), look_at=(0, 0.1, 0.35), field_of_view=38)

    s.largest = bf.highest(s.ball_size)
