"""Print how `butfor generate` starts, how it scales, and its rate on every scene and engine, as whole processes."""

import statistics
import sys
import tempfile
import time
from pathlib import Path

import butfor
from benchmarks.baselines.tasks import TASKS
from benchmarks.timing import BUTFOR, Cost, measure
from butfor.sim.engines import engine_type

OTHERS = Path(__file__).with_name("other_scenes.py")


def generate(scene: str, groups: int, *flags: str) -> Cost:
    with tempfile.TemporaryDirectory() as folder:
        return measure(BUTFOR, "generate", scene, "-n", groups, "-o", folder, *flags)


def start() -> None:
    generate("push", 10)
    print(f"butfor --help: {statistics.median(measure(BUTFOR, '--help').seconds for _ in range(5)):.2f} s")
    print(f"ten groups of push: {statistics.median(generate('push', 10).seconds for _ in range(5)):.2f} s")


def growth() -> None:
    """Each time is less that of one short group, so that starting up does not hide the growth."""
    arms = [f"--do={arm}" for arm in TASKS["billiards"].arms(at_zero=False)]
    kicks = [[f"--do=ball0.velocity.x+=sweep{tuple(range(1, count + 1))}/40@1"] for count in (4, 40)]
    bodies = [(f"{OTHERS}:scattered", 256, f"--set=bodies={count}") for count in (10, 100)]
    cases = {
        "groups of push, 2,000 to 20,000": [("push", 2_000), ("push", 20_000)],
        "frames of billiards, 91 to 901": [("billiards", 256, *arms), ("billiards", 256, *arms, "--set=duration=30")],
        "arms of billiards, 4 to 40": [("billiards", 256, *flags) for flags in kicks],
        "scattered bodies, 10 to 100": bodies,
    }
    idle = min(generate("push", 1, "--set=duration=1").seconds for _ in range(3))
    print("| ten times the | seconds | ratio | peak MB |\n|---|---|---|---|")
    for name, runs in cases.items():
        small, large = (generate(*run) for run in runs)
        ratio = (large.seconds - idle) / (small.seconds - idle)
        times, memory = f"{small.seconds:.1f}, {large.seconds:.1f}", f"{small.memory:.0f}, {large.memory:.0f}"
        print(f"| {name} | {times} | {ratio:.1f} | {memory} |", flush=True)


def share() -> None:
    """The share of a warm run's CPU time, on one thread, that is spent in the engine's `advance`."""
    engine, inside = engine_type("mujoco"), [0.0]
    advance = engine.advance

    def timed(*arguments: object) -> None:
        began = time.thread_time()
        advance(*arguments)
        inside[0] += time.thread_time() - began

    engine.advance = timed
    for scene, task in TASKS.items():
        for groups in (2, 256):
            inside[0], began = 0.0, time.process_time()
            with tempfile.TemporaryDirectory() as folder:
                settings = {"do": task.arms(at_zero=False), "contacts": False, "workers": 1, "progress": False}
                butfor.generate(scene, folder, groups=groups, **settings)
        print(f"{scene}: {inside[0] / (time.process_time() - began):.0%} in the engine", flush=True)


def scenes() -> None:
    """With default arms and contacts. The rate is that of the groups which a large run adds to a small one."""
    print("| scene | MuJoCo: 8 groups, s | groups/s | PyBullet: 8 groups, s | groups/s |\n|---|---|---|---|---|")
    for scene in (*butfor.scene_names(), *(f"{OTHERS}:{name}" for name in ("ramp", "chain", "orbits"))):
        cells = []
        for engine, many in (("mujoco", 264), ("pybullet", 40)):
            small, large = (generate(scene, groups, f"--engine={engine}").seconds for groups in (8, many))
            cells += [f"{small:.1f}", f"{(many - 8) / max(large - small, 0.01):.0f}"]
        print("", scene.rpartition(":")[2], *cells, "", sep=" | ", flush=True)


if __name__ == "__main__":
    for part in sys.argv[1:] or ("start", "growth", "share", "scenes"):
        {"start": start, "growth": growth, "share": share, "scenes": scenes}[part]()
