"""Scores a predicted causal graph. This is all that `score` knows of the benchmark.

The truth is the edges that acted, in the latent projection onto the variables that the model saw.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from butfor.datasets.exports.source import Source
from butfor.datasets.reader import Dataset
from butfor.datasets.view import StoredGroups
from butfor.errors import InputError
from butfor.evaluation.discovery.edge_lists import EdgeList
from butfor.evaluation.discovery.metrics import CACHED_GRAPHS, MixedGraph, Ratio, compare
from butfor.evaluation.scores.bootstrap import Bootstrap, Terms, ratio_terms
from butfor.evaluation.scores.groups import ScoredGroups
from butfor.evaluation.scores.notes import unscored_notes
from butfor.evaluation.scores.results import MODEL, Score, Scores, Setting
from butfor.evaluation.scores.tables import CsvTable
from butfor.model.projection import node_of, project

TASK = "discovery"


class _ActingEdges(NamedTuple):
    """Which of the stored graph's equation edges act, and which pairs of bodies touch."""

    equations: tuple[bool, ...]
    touching: frozenset[tuple[str, str]]


def score_graph(
    groups: ScoredGroups,
    table: CsvTable | Mapping[str, ArrayLike],
    variables: Sequence[str] | None,
    *,
    max_lag: int,
    contacts: bool,
) -> Scores:
    """Score a table of edges: one graph for the whole dataset, or with a `group_id` column one for each group."""
    if not isinstance(table, CsvTable):
        raise InputError("a graph is predicted as a CSV file with the columns 'source' and 'target'")
    table.require_columns(TASK, "source", "target")
    dataset = groups.dataset
    per_group = "group_id" in table.columns
    lagged = "lag" in table.columns
    graph = dataset.graph
    if variables is None:
        variables = _exported_variables(dataset, time_series=per_group or lagged)
    names = list(dict.fromkeys(node_of(name, graph) for name in variables))
    if len(names) < 2:
        raise InputError(f"a graph needs two variables or more, not {names}; name them with --variables")
    contacts_matter = contacts and project(graph, names) != project(graph, names, touched=())
    if contacts_matter and not dataset.manifest.recipe.contacts:
        raise InputError("contacts can join these variables, and the dataset stores none; add --no-contacts")
    predicted = EdgeList(table, graph, names, max_lag)

    @lru_cache(CACHED_GRAPHS)
    def true_graph(acting: _ActingEdges) -> MixedGraph:
        projection = project(
            graph, names, acting.equations, touched=acting.touching, max_lag=max_lag, within_episode=per_group
        )
        if lagged:
            arrows = [(edge.source, edge.target, edge.lag) for edge in projection.edges if edge.lag <= max_lag]
        else:
            arrows = [(edge.source, edge.target, 0) for edge in projection.edges]
        return MixedGraph.of(arrows, projection.confounded)

    bootstrap = Bootstrap()
    if per_group:
        groups.require_predicted(predicted.ids)
        for batch in groups.batches():
            cases = zip(batch.groups.ids.tolist(), _acting_edges(batch.groups, contacts=contacts_matter), strict=True)
            results = [compare(predicted.graph(group), true_graph(acting), lagged=lagged) for group, acting in cases]
            bootstrap.add(_terms(results))
    else:
        in_any_group = MixedGraph.of((), ())
        for batch in groups.batches():
            for acting in set(_acting_edges(batch.groups, contacts=contacts_matter)):
                in_any_group |= true_graph(acting)
        bootstrap.add(_terms([compare(predicted.graph(), in_any_group, lagged=lagged)]))

    scores = bootstrap.means()
    notes = groups.notes + unscored_notes(("precision", "recall", "f1"), scores)
    notes += _equivalence_notes(scores, len(groups.ids), per_group=per_group)
    settings: dict[str, Setting] = {
        "groups": len(groups.ids),
        "variables": names,
        "contacts": contacts,
        "truth": "each group's graph" if per_group else "the edges that act in any group",
    }
    if lagged:
        settings["max_lag"] = max_lag
    return Scores(TASK, settings, tuple(scores), tuple(notes))


def _exported_variables(dataset: Dataset, *, time_series: bool) -> list[str]:
    """What the export of time series holds by default, or else the export of a table."""
    source = Source(dataset, ["observational"], hidden=False, progress=False)
    if time_series:
        return source.changing
    return [name for name in source.variables if name in dataset.manifest.variables]


def _acting_edges(groups: StoredGroups, *, contacts: bool) -> Iterator[_ActingEdges]:
    """What acts in each group's observational rollout."""
    touching: list[set[tuple[str, str]]] = [set() for _ in range(len(groups))]
    if contacts:
        bodies = groups.layout.scene.bodies
        events = groups.contacts(groups.layout.experiment.numbering.number())
        for row, (first, second) in zip(events.row.tolist(), events.bodies.tolist(), strict=True):
            touching[row].add((bodies[first].name, bodies[second].name))
    for equations, pairs in zip(groups.observational.array("active_edges").tolist(), touching, strict=True):
        yield _ActingEdges(tuple(equations), frozenset(pairs))


def _terms(results: list[dict[str, Ratio]]) -> Terms:
    """The bootstrap's terms from the metrics of some graphs."""
    terms = {}
    for metric in results[0]:
        totals, cases = np.array([result[metric] for result in results], float).T
        terms[metric, MODEL] = ratio_terms(totals, cases)
    return terms


def _equivalence_notes(scores: list[Score], groups: int, *, per_group: bool) -> list[str]:
    """A note if any true graph has no Markov equivalence class to compare with."""
    graphs = groups if per_group else 1
    left_out = graphs - sum(each.count for each in scores if each.metric == "equivalence_shd")
    if not left_out:
        return []
    which = f" for {left_out:,} groups" if per_group else ""
    return [f"no score up to Markov equivalence{which}: it needs a truth without lags, cycles or confounders"]
