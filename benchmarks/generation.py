"""Print groups a second for `butfor generate` and for three hand-written scripts, as whole processes on all cores.

Each contender gets enough groups to run for `--seconds`. Rounds are interleaved, and medians are reported. The last
column checks the physics: the largest gap, in standard errors, between the contender's and butfor's mean distance from
start to end, over the observational rollout and the four counterfactuals.
"""

import shutil
import statistics
import sys
import tempfile
from pathlib import Path

import click
import h5py
import numpy as np

from benchmarks.baselines.tasks import TASKS
from benchmarks.timing import BUTFOR, measure

CONTENDERS = {
    "butfor": ("butfor", "--no-contacts"),
    "(c) mujoco.batch": ("batch",),
    "(b) MuJoCo loop": ("mujoco",),
    "(a) PyBullet loop": ("pybullet",),
    "butfor, contacts": ("butfor",),
    "butfor, one core": ("butfor", "--no-contacts", "--workers=1"),
    "butfor, PyBullet": ("butfor", "--no-contacts", "--engine=pybullet"),
    "butfor, arms at 0": ("butfor", "--no-contacts", "zero"),
    "(c) arms at 0": ("batch", "zero"),
    "(c) stock": ("batch", "stock"),
    "(b) stock": ("mujoco", "stock"),
    "(a) stock": ("pybullet", "stock"),
}


def seconds_for(contender: str, scene: str, groups: int, folder: Path) -> float:
    shutil.rmtree(folder, ignore_errors=True)
    script, *flags = CONTENDERS[contender]
    if script != "butfor":
        return measure(sys.executable, "-m", "benchmarks.baselines", script, scene, groups, folder, *flags).seconds
    arms = [f"--do={arm}" for arm in TASKS[scene].arms("zero" in flags)]
    flags = [flag for flag in flags if flag != "zero"]
    command = (BUTFOR, "generate", scene, "-n", groups, "-o", folder, *arms, *flags)
    return measure(*(("taskset", "-c", 0) if "--workers=1" in flags else ()), *command).seconds


def travel(folder: Path) -> tuple[np.ndarray, np.ndarray]:
    """The mean, and its variance, of the summed distance that bodies end from their start, for five rollouts."""
    parts = []
    for path in sorted(folder.glob("*.h5")):
        with h5py.File(path) as file:
            paths = np.concatenate([file["observational/position"][:][:, None], file["counterfactual/position"]], 1)
        parts.append(np.linalg.norm(paths[:, :, -1] - paths[:, :, 0], axis=-1).sum(axis=-1))
    distances = np.concatenate(parts)
    return np.nanmean(distances, axis=0), np.nanvar(distances, axis=0) / len(distances)


def groups_for(contender: str, scene: str, seconds: float, folder: Path) -> int:
    """A few more than fill that time, judged from a short run."""
    idle, groups = seconds_for(contender, scene, 2, folder), 48
    while (busy := seconds_for(contender, scene, groups, folder) - idle) < 1.5:
        groups *= 4
    return int(1.15 * groups * seconds / busy)


def compare(scene: str, contenders: list[str], seconds: float, rounds: int, folder: Path) -> dict[str, float]:
    groups = {name: groups_for(name, scene, seconds, folder) for name in contenders}
    rates, outcomes = {name: [] for name in contenders}, {}
    for _ in range(rounds):
        for name in contenders:
            taken = seconds_for(name, scene, groups[name], folder)
            while taken < seconds:
                groups[name] = int(1.15 * groups[name] * seconds / taken)
                taken = seconds_for(name, scene, groups[name], folder)
            rates[name].append(groups[name] / taken)
            outcomes[name] = outcomes.get(name) or travel(folder)
    medians = {name: statistics.median(each) for name, each in rates.items()}
    for name in contenders:
        ours = "butfor, arms at 0" if "at 0" in name and "butfor, arms at 0" in medians else "butfor"
        (mean, variance), (our_mean, our_variance) = outcomes[name], outcomes[ours]
        gap = np.max(abs(mean - our_mean) / np.sqrt(variance + our_variance))
        row = (scene, name, groups[name], f"{medians[name]:.1f}", f"{medians[ours] / medians[name]:.2f}", f"{gap:.1f}")
        print("", *row, "", sep=" | ", flush=True)
    return medians


@click.command()
@click.option("--seconds", default=20.0)
@click.option("--rounds", default=3)
@click.option("--scene", "scenes", multiple=True, default=list(TASKS), type=click.Choice(list(TASKS)))
@click.option("--only", multiple=True, default=list(CONTENDERS), type=click.Choice(list(CONTENDERS)))
def main(seconds: float, rounds: int, scenes: tuple[str, ...], only: tuple[str, ...]) -> None:
    contenders = list(dict.fromkeys(["butfor", *only]))
    print("| scene | contender | groups | groups/s | butfor's lead | gap |\n|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        results = [compare(scene, contenders, seconds, rounds, Path(scratch) / "data") for scene in scenes]
    for name in contenders:
        print(f"{name}: geometric mean {statistics.geometric_mean(each[name] for each in results):.1f} groups/s")


if __name__ == "__main__":
    main()
