from typing import Any

import numpy as np

import butfor as bf

POST = 0.5
ARMS = ("early.present=False", "late.present=False", "early.present=False;late.present=False")


@bf.scene(duration=2.0, fps=30, substeps=8, arms=ARMS)
def preemption(s: Any, aim_error: float = 0.01) -> None:
    """Two stones are thrown at one bottle, and taking either away alone does not save it.

    The `early` stone knocks the bottle off its post, and the `late` one flies through the empty place. The early stone
    is the cause, yet the bottle would have fallen without it: the but-for test fails. Only taking both away saves it.
    `aim_error` is each throw's standard deviation at the bottle, in metres.
    """
    if not 0 <= aim_error <= 0.2:
        raise bf.InputError(f"aim_error must be from 0 to 0.2 metres, not {aim_error}")
    s.floor = bf.Body(bf.Plane())
    s.post = bf.Body(bf.Box(0.1, 0.1, POST), position=(0, 0, POST / 2), fixed=True)
    s.bottle = bf.Body(bf.Cylinder(0.05, 0.3), mass=0.3, position=(0, 0, POST + 0.15), color=(0.15, 0.55, 0.3))
    # `touching` is 0 or 1, so this drag acts only on the floor, where it stops the rolling.
    s.bottle_drag = bf.Force(s.bottle, -1.0 * bf.touching(s.bottle, s.floor) * s.bottle.velocity)
    on_post = s.bottle.position.z > POST

    for name, side, quickest in (("early", -1, 0.25), ("late", 1, 0.55)):
        s[f"{name}_flight"] = bf.Uniform(quickest, quickest + 0.1)
        flight = s[f"{name}_flight"]
        start = np.array([-0.9, 0.45 * side, POST + 0.2])
        # In its flight time a stone goes 91% of the way to the bottle's axis, and is back at its first height.
        aim = bf.Normal(-0.91 * start * (1, 1, 0), aim_error)
        s[name] = bf.Body(bf.Sphere(0.06), mass=0.5, position=start, velocity=aim / flight - s.gravity * flight / 2)
        drag = 3 * bf.touching(s[name], s.floor) + bf.each_frame(bf.Normal(0, 0.02))
        s[f"{name}_drag"] = bf.Force(s[name], -drag * s[name].velocity)
        s[f"{name}_hit"] = bf.ever(bf.touching(s[name], s.bottle) & on_post)

    s.fell = bf.ever(~on_post)
    s.fall_time = bf.first_time(~on_post)
    s.camera = bf.Camera(position=(-0.5, -2.8, 1.8), look_at=(0, 0, 0.45), field_of_view=50)
