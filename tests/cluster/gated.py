"""A scene that a test can hold still in the middle of a shard."""

import numpy as np
from gate import wait_at_gate

from butfor import Body, Force, Plane, Sphere, Uniform, call, final, scene


@scene(duration=0.3)
def gated(s, folder: str = ""):
    def policy(aim):
        wait_at_gate(folder, aim)
        return np.square(aim)

    s.aim = Uniform(1, 2)
    s.floor = Body(Plane())
    s.ball = Body(Sphere(0.1), position=(0, 0, 0.2))
    s.thrust = Force(s.ball, (call(policy, s.aim), 0, 0))
    s.reach = final(s.ball.position.x)
