"""Causal discovery on `random_graph`: PC and GES from causal-learn, and a compact SELF.

PC and GES can find a graph only up to Markov equivalence. SELF, the structural equational likelihood framework, scores
a graph by the likelihood of its regressions' residuals, whose shape can tell cause from effect.

    pip install causal-learn
    python examples/discovery.py
"""

import argparse
import csv
import itertools
import tempfile
from collections import defaultdict
from functools import cache
from pathlib import Path

import networkx as nx
import numpy as np
from causallearn.search.ConstraintBased.PC import pc
from causallearn.search.ScoreBased.GES import ges
from scipy.ndimage import gaussian_filter1d
from sklearn.preprocessing import SplineTransformer

import butfor

NAMES = [f"x{i}" for i in range(6)]
MODELS = (("linear", "normal"), ("linear", "uniform"), ("nonlinear", "normal"))
METRICS = ("shd", "f1", "equivalence_shd")


def log_likelihood(residuals):
    """Under their own Gaussian kernel density, with Silverman's bandwidth, on a fine grid."""
    width = 1.06 * residuals.std() * len(residuals) ** -0.2
    counts, edges = np.histogram(residuals, 1024, (residuals.min() - 4 * width, residuals.max() + 4 * width))
    step = edges[1] - edges[0]
    density = gaussian_filter1d(counts / (len(residuals) * step), width / step, mode="constant")
    return counts[counts > 0] @ np.log(density[counts > 0])


def find_with_self(data):
    """Hill-climb from the empty graph by adding, deleting and reversing edges."""
    count, size = data.shape
    splines = [SplineTransformer(n_knots=6, include_bias=False).fit_transform(data[:, [i]]) for i in range(size)]

    @cache
    def fit(child, parents):
        """The better of a linear and an additive spline regression, with the BIC penalty."""
        scores = []
        for features in ([data[:, i] for i in parents], [splines[i] for i in parents]):
            design = np.column_stack([np.ones(count), *features])
            residuals = data[:, child] - design @ np.linalg.lstsq(design, data[:, child])[0]
            scores.append(log_likelihood(residuals) - design.shape[1] * np.log(count) / 2)
        return max(scores)

    def total(edges):
        return sum(fit(child, tuple(sorted(a for a, b in edges if b == child))) for child in range(size))

    def neighbours(edges):
        for a, b in itertools.permutations(range(size), 2):
            changed = edges - {(a, b)} if (a, b) in edges else edges - {(b, a)} | {(a, b)}
            if nx.is_directed_acyclic_graph(nx.DiGraph(list(changed))):
                yield changed

    edges = frozenset()
    while total(best := max(neighbours(edges), key=total)) > total(edges):
        edges = best
    return edges


def arrows_of(graph):
    """causal-learn marks an arrowhead at a, on the edge between a and b, with graph[a, b] = 1."""
    return [(a, b) for a, b in np.argwhere(graph) if graph[a, b] != 1 or graph[b, a] == 1]


METHODS = {
    "PC": lambda data: arrows_of(pc(data, show_progress=False).G.graph),
    "GES": lambda data: arrows_of(ges(data)["G"].graph),
    "SELF": find_with_self,
}


def compare(folder, equations, noise, graphs, groups):
    """Each method's scores on each of several graphs."""
    found = defaultdict(list)
    for seed in range(graphs):
        options = {"equations": equations, "noise": noise, "graph_seed": seed, "duration": 0.1}
        place = folder / f"{equations}-{noise}-{seed}"
        butfor.generate("random_graph", place, groups=groups, seed=seed, do=(), set=options, workers=1, progress=False)
        dataset = butfor.load(place)
        data = np.column_stack([dataset[f"observational/variables/{name}"] for name in NAMES])
        for method, find in METHODS.items():
            # An undirected edge is an arrow each way.
            with (folder / "edges.csv").open("w", newline="") as file:
                csv.writer(file).writerows([("source", "target"), *((NAMES[a], NAMES[b]) for a, b in find(data))])
            found[method].append(butfor.score(dataset, folder / "edges.csv", variables=NAMES))
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--graphs", type=int, default=10)
    parser.add_argument("--groups", type=int, default=2000)
    given = parser.parse_args()
    print("| equations | noise | method | SHD | F1 | SHD up to equivalence | open edges oriented |")
    print("|---|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for equations, noise in MODELS:
            for method, results in compare(Path(folder), equations, noise, given.graphs, given.groups).items():
                means = " | ".join(f"{np.mean([each[metric] for each in results]):.2f}" for metric in METRICS)
                left_open = [row for each in results for row in each.scores if row.metric == "open_edges_oriented"]
                right, count = sum(row.value * row.count for row in left_open), sum(row.count for row in left_open)
                print(f"| {equations} | {noise} | {method} | {means} | {right:.0f} of {count} |", flush=True)


if __name__ == "__main__":
    main()
