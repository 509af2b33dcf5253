"""How often each built-in scene fails, and how often each of its default arms changes each outcome.

python -m benchmarks.library [SCENE]... [--groups N] [--engine NAME]
"""

import click
import numpy as np

from butfor import scene_names
from butfor.arrays import slices
from butfor.jobs.planning.request import make_request
from butfor.model.experiment import Experiment
from butfor.sim.groups import simulate_groups
from butfor.sim.simulator import Simulator

Columns = dict[str, np.ndarray]


def outcomes(experiment: Experiment, groups: np.ndarray) -> Columns:
    """Each outcome, and `valid`, as [groups, 1 + arms] with the observational rollout first."""
    paths = {"valid": "valid"} | {name: f"variables/{name}" for name in experiment.scene.outcomes}
    simulator = Simulator(experiment)
    arrays = simulate_groups(simulator, groups)
    simulator.close()
    return {
        name: np.column_stack([arrays[f"observational/{path}"], arrays[f"counterfactual/{path}"]])
        for name, path in paths.items()
    }


def report(experiment: Experiment, parts: list[Columns]) -> None:
    """An outcome has changed if it moved by over a tenth of its observational standard deviation."""
    columns = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    valid = columns.pop("valid").all(axis=1)
    print(f"{experiment.scene.name}: {(~valid).sum()} of {len(valid)} groups invalid")
    print("  arms:", " | ".join(experiment.scene.default_arms))
    for name, column in columns.items():
        seen, twins = column[valid, :1], column[valid, 1:]
        finite = seen[np.isfinite(seen)]
        changed = ~np.isclose(twins, seen, rtol=0, atol=0.1 * finite.std(), equal_nan=True)
        print(f"  {name}: mean {finite.mean():.3g}, changed in", " | ".join(f"{x:.0%}" for x in changed.mean(axis=0)))


@click.command(help=__doc__)
@click.argument("scenes", nargs=-1)
@click.option("--groups", default=2000)
@click.option("--engine", default="mujoco")
def main(scenes: tuple[str, ...], groups: int, engine: str) -> None:
    for name in scenes or scene_names():
        experiment = make_request(name, {"engine": engine, "repeats": 0}).experiment
        report(experiment, [outcomes(experiment, np.arange(groups)[part]) for part in slices(groups, 200)])


if __name__ == "__main__":
    main()
