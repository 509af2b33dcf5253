from typing import Any

from butfor import Body, Box, Camera, Force, Normal, Plane, Uniform, each_frame, final, hidden, scene

ARMS = ("effort=Uniform(8,14)", "gauge=Uniform(8,14)", "crate.friction=0.15@0.3", "hand=(0,8,0)@0.5:0.8")


@scene(duration=3.0, fps=30, substeps=8, arms=ARMS)
def push(s: Any, confounding: float = 1.0) -> None:
    """A hand pushes a crate, and pushes harder when the crate is heavy.

    The load is a hidden confounder: harder pushes are seen to go less far, yet do(effort) shows that they go further.
    The gauge reads the effort and moves nothing.
    """
    s.load = hidden(Uniform(0.5, 2.0))
    s.effort = 6 + 4 * confounding * s.load + Normal(0, 0.5)
    s.gauge = s.effort + Normal(0, 0.1)

    s.floor = Body(Plane(), friction=0.3)
    s.crate = Body(Box(0.2, 0.2, 0.1), mass=s.load, friction=0.3, position=(0, 0, 0.05))

    s.hand = Force(s.crate, (s.effort, 0, 0), stop=0.3)
    s.bumps = each_frame(Normal(0, 0.1))
    s.drag = Force(s.crate, -(0.2 + s.bumps) * s.crate.velocity)

    s.distance = final(s.crate.position.x)
    s.camera = Camera(position=(1.0, -3.2, 1.7), look_at=(1.4, 0, 0), field_of_view=55)
