from typing import Any

import butfor as bf

HEIGHT = 0.5
CORNERS = ((1, -1), (1, 1), (-1, -1), (-1, 1))
ARMS = ("leg0.present=True", "leg0.present=False@0.2", "leg1.present=False@0.2", "box0.mass*=0.2")


@bf.scene(duration=2.5, fps=30, substeps=8, arms=ARMS)
def collapse(s: Any, boxes: int = 3) -> None:
    """A table loses a leg, and what stands on it falls.

    In most episodes `leg0` is rotten, and gives way at a random time. Three legs still carry the top unless its load
    lies beyond their diagonal, so a fall needs both the lost leg and the hidden weight of `box0`, which stands over it.
    """
    if not 1 <= boxes <= 4:
        raise bf.InputError(f"boxes must be from 1 to 4, not {boxes}")
    s.rotten = bf.hidden(bf.Bernoulli(0.7))
    s.snap_time = bf.hidden(bf.Uniform(0.3, 0.8))

    s.floor = bf.Body(bf.Plane())
    for i, (x, y) in enumerate(CORNERS):
        standing = ~(s.rotten & (s.time >= s.snap_time)) if i == 0 else True
        place = (0.35 * x, 0.35 * y, HEIGHT / 2)
        s[f"leg{i}"] = bf.Body(bf.Box(0.06, 0.06, HEIGHT), position=place, present=standing, fixed=True)
    s.top = bf.Body(bf.Box(0.9, 0.9, 0.06), mass=2, position=(0, 0, HEIGHT + 0.03), color=(0.6, 0.42, 0.25))

    for i, (x, y) in enumerate(CORNERS[:boxes]):
        mass = bf.hidden(bf.LogUniform(0.3, 3) if i == 0 else bf.Uniform(0.2, 1))
        place = (x * bf.Uniform(0.12, 0.35), y * bf.Uniform(0.12, 0.35), HEIGHT + 0.14)
        s[f"box{i}"] = bf.Body(bf.Box(0.16, 0.16, 0.16), mass=mass, friction=0.3, position=place)
        s[f"drag{i}"] = bf.Force(s[f"box{i}"], bf.each_frame(bf.Normal(0, 0.05)) * s[f"box{i}"].velocity)

    # The middle of a top that leans on two legs can be as high as ever, so its tilt counts too.
    tilted = bf.rotate(s.top.orientation, (0, 0, 1)).z < 0.95
    s.collapsed = bf.ever(tilted | (s.top.position.z < HEIGHT))
    s.fallen = bf.final(sum(s[f"box{i}"].position.z < HEIGHT / 2 for i in range(boxes)))
    s.camera = bf.Camera(position=(0.6, -2.6, 1.3), look_at=(0.2, -0.2, 0.25))
