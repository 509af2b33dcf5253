"""Print the MuJoCo engine's CPU time per world and step, beside `mujoco.batch` under the same contact law."""

import contextlib
import math
import sys
import time
from collections.abc import Callable, Iterator

import mujoco
import numpy as np
from mujoco.batch import Batch

from benchmarks.accuracy.rig import Rig, Setup, ball, box, floor, heap, parameters
from benchmarks.baselines.contact_law import install_law
from butfor.sim.engines.mujoco.model import build_model

FRAMES, SUBSTEPS, DRAG = 90, 8, 0.2


def crate(seed: int) -> Setup:
    speed = np.random.default_rng(seed).uniform(2, 4)
    return Setup([floor(friction=0.3), box((0.2, 0.2, 0.1), (0, 0, 0.05), velocity=(speed, 0, 0), friction=0.3)])


def billiards(seed: int, speed: float = 3) -> Setup:
    angle = np.random.default_rng(seed).uniform(-0.08, 0.08)
    rails = [box((0.05, 0.7, 0.1), (x, 0, 0.05), fixed=True, restitution=0.8) for x in (-0.6, 0.6)]
    rails += [box((1.25, 0.05, 0.1), (0, y, 0.05), fixed=True, restitution=0.8) for y in (-0.35, 0.35)]
    spots = [(-0.4, 0), (0.2, 0), (0.25, 0.03), (0.25, -0.03), (0.3, 0.06), (0.3, 0)]
    balls = [ball(0.028, (x, y, 0.028), mass=0.17, friction=0.2, restitution=0.95) for x, y in spots]
    return Setup([floor(), *rails, *balls]).with_body(5, velocity=(speed * math.cos(angle), speed * math.sin(angle), 0))


def tower(seed: int) -> Setup:
    """Four blocks, each set off from the last by up to 3 cm."""
    places = np.random.default_rng(seed).uniform(-0.03, 0.03, (4, 2)).cumsum(axis=0)
    return Setup([floor(), *(box((0.1,) * 3, (*place, 0.05 + 0.1 * level)) for level, place in enumerate(places))])


def pyramid(seed: int) -> Setup:
    """A ball strikes a wall of 28 blocks, which is one large island."""
    places = [(0.11 * (k + level / 2), 0, 0.05 + 0.1 * level) for level in range(7) for k in range(7 - level)]
    shot = ball(0.05, (0.3 + seed / 100, -1, 0.3), velocity=(0, 4, 1))
    return Setup([floor(), *(box((0.1,) * 3, place) for place in places), shot])


def scattered(count: int) -> Callable[[int], Setup]:
    """Balls that roll a metre apart and never stop."""
    return lambda seed: Setup(
        [floor(), *(ball(0.05, (k // 10, k % 10, 0.05), velocity=(0.1 + seed / 1000, 0, 0)) for k in range(count))]
    )


def drive(advance: Callable[[int], object], push: Callable[[int], object] | None, worlds: int) -> float:
    """CPU microseconds per world and step. With `push`, forces are set again before every step."""
    began = time.process_time()
    for frame in range(FRAMES):
        for _ in range(SUBSTEPS if push else 1):
            if push:
                push(frame)
            advance(1 if push else SUBSTEPS)
    return (time.process_time() - began) * 1e6 / (worlds * FRAMES * SUBSTEPS)


def pusher(forces: np.ndarray, velocities: np.ndarray, drag: float, noise: float) -> Callable[[int], object] | None:
    shoves = np.random.default_rng(0).normal(0, noise, (FRAMES, *forces.shape))
    return (lambda frame: np.add(-drag * velocities, shoves[frame], out=forces)) if drag or noise else None


def engine_time(setups: list[Setup], drag: float, noise: float, contacts: bool) -> float:
    rig = Rig("mujoco", *setups, contacts=contacts)
    engine, worlds = rig.engine, np.arange(len(setups))
    push = pusher(rig.loads[:, -1, :3], engine.state[:, -1, 7:10], drag, noise)
    return drive(lambda steps: engine.advance(worlds, steps, rig.loads, rig.joint_loads), push, len(setups))


@contextlib.contextmanager
def plain_batch(setups: list[Setup]) -> Iterator[Batch]:
    """The setups in `mujoco.batch`, under the law. They differ only in state; spin is in each body's frame."""
    rig = Rig("mujoco", *setups)
    values = {name: value[0] for name, value in parameters(setups[:1]).items()}
    batch = Batch(build_model(rig.world, values, rig.engine.state[0]), len(setups), nthread=1)
    state = rig.engine.state[:, [not body.fixed for body in rig.world.bodies]]
    batch.qpos, batch.qvel = state[..., :7].reshape(len(setups), -1), state[..., 7:].reshape(len(setups), -1)
    install_law()
    try:
        yield batch
    finally:
        mujoco.set_mjcb_control(None)


def batch_time(setups: list[Setup], drag: float, noise: float) -> float:
    with plain_batch(setups) as batch:
        push = pusher(batch.xfrc_applied[:, -1, :3], batch.qvel[:, -6:-3], drag, noise)
        return drive(lambda steps: batch.step(nstep=steps), push, len(setups))


CASES = {
    "crate": (crate, 256, DRAG, 0),
    "shaken crate": (crate, 256, DRAG, 0.01),
    "billiards": (billiards, 64, 0, 0),
    "tower": (tower, 32, 0, 0),
    "shaken tower": (tower, 32, 0, 0.01),
    "heap": (heap, 8, 0, 0),
    "pyramid": (pyramid, 1, 0, 0),
    "10 balls": (scattered(10), 20, 0, 0),
    "100 balls": (scattered(100), 2, 0, 0),
}


def main(names: list[str]) -> None:
    print("| scene | engine, µs | with contacts | mujoco.batch | ratio |\n|---|---|---|---|---|")
    for name in names:
        make, count, *forces = CASES[name]
        setups = [make(seed) for seed in range(count)]
        bare, recorded = (min(engine_time(setups, *forces, contacts) for _ in range(3)) for contacts in (False, True))
        plain = batch_time(setups, *forces)
        print(f"| {name} | {bare:.2f} | {recorded:.2f} | {plain:.2f} | {plain / bare:.1f} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:] or list(CASES))
