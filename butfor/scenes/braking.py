from collections.abc import Callable
from typing import Any

import numpy as np

import butfor as bf

ARMS = (
    "lamp=Bernoulli(0.5)@each_frame(1)",
    "action=0@first_time(action):start+Uniform(0,0.3)",
    "grip*=Uniform(0.6,1)",
    "cart.velocity*=1.5@Uniform(0,0.6)",
)


@bf.scene(duration=3.0, fps=30, substeps=8, arms=ARMS)
def braking(s: Any, policy: Callable[..., Any] | None = None) -> None:
    """A driver brakes a cart before an obstacle, and a lamp shows the previous action.

    The expert's `action`, 1 to brake and 0 to coast, depends on `gap` and `speed` alone. The lamp causes nothing, yet
    it matches the action in all frames but about one, so an imitator that sees it learns to wait for it, and crashes.
    The first arm randomises the lamp. `policy(gap, speed, lamp)`, a batched function, drives in the expert's place.
    """
    if policy is not None and not callable(policy):
        raise bf.InputError(f"policy must be a Python function of (gap, speed, lamp), not {policy!r}")
    s.grip = bf.hidden(bf.Uniform(2.5, 2.8))
    s.distance = bf.Uniform(1.6, 3.0)

    s.floor = bf.Body(bf.Plane())
    s.cart = bf.Body(
        bf.Box(0.4, 0.25, 0.16), friction=0, position=(-0.2, 0, 0.08), velocity=(bf.Uniform(1.5, 2.5), 0, 0)
    )
    s.obstacle = bf.Body(bf.Box(0.2, 0.8, 0.4), position=(s.distance + 0.1, 0, 0.2), fixed=True)

    s.gap = bf.each_frame(s.obstacle.position.x - s.cart.position.x - 0.3)
    s.speed = bf.each_frame(s.cart.velocity.x)
    s.lamp = bf.previous("action", initial=0)
    # The expert trusts the brake a little too much, so once it is needed it stays needed.
    expert = s.gap < 0.3 + s.speed**2 / (2 * 3.0)
    s.action = expert if policy is None else bf.call(policy, s.gap, s.speed, s.lamp)

    # The brake fades below 5 cm/s, so it holds the cart and never drives it backwards.
    slowing = s.grip * np.clip(s.action, 0, 1) * np.clip(s.cart.velocity.x / 0.05, -1, 1)
    s.brake = bf.Force(s.cart, bf.hidden((-slowing, 0, 0)))
    s.bumps = bf.each_frame(bf.Normal(0, 0.03))
    s.drag = bf.Force(s.cart, -(0.03 + s.bumps) * s.cart.velocity)
    s.bulb = bf.Body(bf.Sphere(0.18), position=(1.4, 0.8, 0.8), color=(0.2 + 0.8 * s.lamp, 0.15, 0.15), fixed=True)

    s.crashed = bf.ever(bf.touching(s.cart, s.obstacle))
    s.clearance = bf.lowest(s.gap)
    s.camera = bf.Camera(position=(1.4, -4.0, 1.8), look_at=(1.4, 0, 0.2), field_of_view=50)
