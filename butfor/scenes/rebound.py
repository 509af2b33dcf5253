from typing import Any

import butfor as bf

BEFORE_IMPACT = "@first_time(touching(ball,wall))-0.1"
ARMS = (f"ball.velocity*=1.5{BEFORE_IMPACT}", f"ball.velocity*=0.6{BEFORE_IMPACT}", "bounce=Uniform(0.3,0.9)")


@bf.scene(duration=3.0, fps=30, substeps=8, arms=ARMS)
def rebound(s: Any, distance: float = 1.0) -> None:
    """A ball bounces off a wall. Had it had another speed just before the impact, would it have come back?

    `speed` and `bounce` are independent, and both help the ball back to its start, `distance` metres from the wall.
    So `returned` is a collider: among the balls that return (`--where returned`), the faster ones bounce less.
    """
    if not 0.5 <= distance <= 1.5:
        raise bf.InputError(f"distance must be from 0.5 to 1.5 metres, not {distance}")
    s.speed = bf.Uniform(2.0, 4.0)
    s.bounce = bf.Uniform(0.3, 0.9)

    # A contact's restitution is the geometric mean of its bodies', so the ball keeps `bounce` of its speed.
    s.floor = bf.Body(bf.Plane())
    s.wall = bf.Body(bf.Box(0.2, 1.2, 0.6), restitution=s.bounce**2, position=(distance + 0.22, 0, 0.3), fixed=True)
    s.ball = bf.Body(bf.Sphere(0.12), friction=0, restitution=1, position=(0, 0, 0.12), velocity=(s.speed, 0, 0))

    s.bumps = bf.each_frame(bf.Normal(0, 0.2))
    s.drag = bf.Force(s.ball, -(1 + s.bumps) * s.ball.velocity)

    s.retreat = bf.final(distance - s.ball.position.x)
    s.returned = s.retreat > distance
    s.camera = bf.Camera(position=(distance - 3.6, -2.6, 1.8), look_at=(distance - 1.4, 0, 0.1), field_of_view=50)
