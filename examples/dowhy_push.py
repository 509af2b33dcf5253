"""DoWhy estimates what a harder push does, from observational rollouts alone, and the twins check its answer.

Run it with `python examples/dowhy_push.py`, after `pip install --group examples`.
"""

import tempfile

import networkx as nx
import pandas as pd
from dowhy import CausalModel

import butfor
from butfor.model.projection import project

SHIFT = 0.1
"""Newtons added to the effort. It is small, so that a linear model's slope answers the same question."""


def estimate(dataset: butfor.Dataset, names: list[str]) -> tuple[float, float, float]:
    """The effect and its 95% interval, for an analyst who knows of these variables and no others."""
    table = pd.DataFrame({name: dataset[f"observational/variables/{name}"] for name in names})
    edges = project(butfor.graph_of(dataset.scene), names).edges
    graph = nx.DiGraph((edge.source, edge.target) for edge in edges)
    model = CausalModel(table, "effort", "distance", graph=graph)
    found = model.estimate_effect(
        model.identify_effect(), "backdoor.linear_regression", control_value=0, treatment_value=SHIFT
    )
    low, high = found.get_confidence_intervals()[0]
    return found.value, low, high


def compare(groups: int = 2000) -> dict[str, tuple[float, float, float]]:
    with tempfile.TemporaryDirectory() as folder:
        butfor.generate("push", folder, groups=groups, do=f"effort+={SHIFT}", repeats=0, progress=False)
        dataset = butfor.load(folder)
        truth = butfor.effects(dataset)[0, "distance"].average
        return {
            "truth": (truth.value, truth.low, truth.high),
            "load revealed": estimate(dataset, ["load", "effort", "gauge", "distance"]),
            "load hidden": estimate(dataset, ["effort", "gauge", "distance"]),
        }


if __name__ == "__main__":
    for name, (value, low, high) in compare().items():
        print(f"{name:<14} {1000 * value:+6.1f} mm  [{1000 * low:+.1f}, {1000 * high:+.1f}]")
