from typing import Any

import butfor as bf

THICKNESS = 0.03
WIDTH = 0.1
HEIGHT = 0.2


def arms(pieces: int) -> list[str]:
    middle = f"domino{pieces // 2}"
    return [f"{middle}.present=False", f"{middle}.initial_position.y+=Uniform(0,0.2)", "finger*=Uniform(0,1)"]


@bf.scene(duration=1.5, fps=30, substeps=8, arms=arms)
def dominoes(s: Any, pieces: int = 10) -> None:
    """A finger tips the first of a row of dominoes, and each fells the next.

    The chain is long, and every link is a contact. Taking a piece out stops it unless the row is so tight that the gap
    is bridged. The pieces before the gap fall as they did. Above 10 pieces, add 0.15 s of `duration` for each.
    """
    if not 3 <= pieces <= 50:
        raise bf.InputError(f"pieces must be from 3 to 50, not {pieces}")
    s.spacing = bf.Uniform(0.09, 0.15)

    s.floor = bf.Body(bf.Plane(), friction=2.0)
    for i in range(pieces):
        place = ((i - (pieces - 1) / 2) * s.spacing + bf.Uniform(-0.01, 0.01), bf.Uniform(-0.01, 0.01), HEIGHT / 2)
        s[f"domino{i}"] = bf.Body(bf.Box(THICKNESS, WIDTH, HEIGHT), mass=0.2, friction=0.2, position=place)
        s[f"drag{i}"] = bf.Force(s[f"domino{i}"], bf.each_frame(bf.Normal(0, 0.05)) * s[f"domino{i}"].velocity)
    s.finger = bf.Force(s.domino0, (bf.Uniform(0.4, 0.6), 0, 0), stop=0.2, point=(0, 0, 0.4 * HEIGHT))

    last_is_down = s[f"domino{pieces - 1}"].position.z < HEIGHT / 4
    s.last_fell = bf.ever(last_is_down)
    s.arrival = bf.first_time(last_is_down)
    s.camera = bf.Camera(position=(-0.03 * pieces, -0.4 - 0.17 * pieces, 0.2 + 0.08 * pieces), look_at=(0.05, 0, 0.1))
