"""The three benchmark scenes and their arms, written out in NumPy as a user of a bare engine would write them."""

from dataclasses import dataclass

import numpy as np

FPS, SUBSTEPS, FRAMES, ARMS = 30, 8, 91, 4
ROLLOUTS = 1 + 2 * ARMS
PUSH_FRAMES, HAND_FRAMES = 6, 9


@dataclass(frozen=True)
class Piece:
    kind: str
    size: tuple[float, float, float] = (0, 0, 0)
    friction: float = 0.5
    restitution: float = 0.0
    place: tuple[float, float, float] = (0, 0, 0)


@dataclass(frozen=True)
class Task:
    """Two arms push a body for 0.2 s and two add to its velocity. `movers` names the body of each."""

    fixed: tuple[Piece, ...]
    free: tuple[Piece, ...]
    drag: tuple[float, float]
    movers: tuple[tuple[str, int], ...]
    force: float
    kick: float

    def arms(self, at_zero: bool) -> list[str]:
        when = "0" if at_zero else "Uniform(0.6,1.8)"
        a, b, c, d = (name for name, _ in self.movers)
        return [
            f"{a}.force=({self.force},0,0)@{when}:start+0.2",
            f"{b}.force=(0,{self.force},0)@{when}:start+0.2",
            f"{c}.velocity+=({self.kick},0,0)@{when}",
            f"{d}.velocity+=(0,{self.kick},0)@{when}",
        ]


CUSHIONS = tuple(
    Piece("box", (0.1, 0.9, 0.16) if x else (1.8, 0.1, 0.16), 0.02, 0.8, (0.85 * x, 0.5 * y, 0.08))
    for x, y in ((1, 0), (-1, 0), (0, 1), (0, -1))
)
TASKS = {
    "push": Task(
        (Piece("plane", friction=0.3),), (Piece("box", (0.2, 0.2, 0.1), 0.3),), (0.2, 0.1), (("crate", 0),) * 4, 12, 1.5
    ),
    "billiards": Task(
        (Piece("plane", friction=0.2), *CUSHIONS),
        (Piece("sphere", (0.06, 0, 0), 0.2, 0.9),) * 6,
        (0.08, 0.03),
        tuple((f"ball{i}", i) for i in range(4)),
        1.5,
        1.0,
    ),
    "tower": Task(
        (Piece("plane"),),
        (Piece("box", (0.2,) * 3),) * 4,
        (0.2, 0.1),
        tuple((f"block{i}", i) for i in (3, 2, 3, 1)),
        12,
        1.0,
    ),
}


@dataclass
class Draws:
    """For N rollouts of n free bodies. `drag` is [T, N, n], `force` [T, N, n, 3], and `kick` [N, n, 3] at `start`."""

    mass: np.ndarray
    position: np.ndarray
    velocity: np.ndarray
    drag: np.ndarray
    force: np.ndarray
    kick: np.ndarray
    start: np.ndarray


def draw(name: str, groups: int, seed: int, at_zero: bool) -> Draws:
    task, random = TASKS[name], np.random.default_rng(seed)
    count = len(task.free)
    mass, (position, velocity) = np.ones((groups, count)), np.zeros((2, groups, count, 3))
    force = np.zeros((FRAMES, groups, ROLLOUTS, count, 3))
    if name == "push":
        mass, position[..., 2] = random.uniform(0.5, 2, mass.shape), 0.05
        force[:HAND_FRAMES, :, :, 0, 0] = 6 + 4 * mass + random.normal(0, 0.5, mass.shape)
    elif name == "billiards":
        mass, speed, aim = (
            random.uniform(0.1, 0.4, mass.shape),
            random.uniform(1.5, 3, groups),
            random.normal(0, 0.08, groups),
        )
        cells = [(-0.55, 0, 0.06), *((0.2 * (i // 3), (0, 0.22, -0.22)[i % 3], 0.06) for i in range(5))]
        position = cells + random.uniform(-1, 1, position.shape) * (0.035, 0.045, 0)
        velocity[:, 0, 0], velocity[:, 0, 1] = speed * np.cos(aim), speed * np.sin(aim)
    else:
        position[:, 1:, 0] = (random.uniform(-1, 1, (groups, 3)) * 0.2 / 3**0.44).cumsum(axis=1)
        position[..., 1], position[..., 2] = random.uniform(-0.01, 0.01, mass.shape), 0.2 * np.arange(0.5, 4)

    start = np.full((groups, ROLLOUTS), FRAMES)
    start[:, 1:] = np.tile(
        0 if at_zero else np.rint(random.uniform(0.6, 1.8, (groups, ARMS)) * FPS), 2 * ARMS if at_zero else 2
    )
    since = np.arange(FRAMES)[:, None, None] - start
    own, fresh = random.normal(*task.drag, (2, FRAMES, groups, 1, count if name == "billiards" else 1))
    drag = np.where(((since >= 0) & (np.arange(ROLLOUTS) > ARMS))[..., None], fresh, own) * np.ones(count)
    kick = np.zeros((groups, ROLLOUTS, count, 3))
    for rollout in range(1, ROLLOUTS):
        arm = (rollout - 1) % ARMS
        body = task.movers[arm][1]
        if arm < 2:
            force[:, :, rollout, body, arm] += task.force * ((since >= 0) & (since < PUSH_FRAMES))[..., rollout]
        else:
            kick[:, rollout, body, arm - 2] = task.kick
    return Draws(
        *(np.repeat(each, ROLLOUTS, axis=0) for each in (mass, position, velocity)),
        drag.reshape(FRAMES, -1, count),
        force.reshape(FRAMES, -1, count, 3),
        kick.reshape(-1, count, 3),
        start.ravel(),
    )
