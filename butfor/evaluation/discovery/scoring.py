"""Scores a predicted causal graph against the edges that acted, projected onto the variables that the model saw."""

from collections.abc import Hashable, Iterable, Iterator, Sequence, Set
from functools import lru_cache

import numpy as np

from butfor.datasets.exports.source import Source
from butfor.datasets.reader import Dataset
from butfor.errors import InputError
from butfor.evaluation.discovery.edge_lists import EdgeList, Link, Links
from butfor.evaluation.discovery.equivalence import equivalence_class, is_acyclic
from butfor.evaluation.scores.bootstrap import Bootstrap, ratio_terms, unscored
from butfor.evaluation.scores.predictions import Batch, ScoredGroups
from butfor.evaluation.scores.results import MODEL, Scores
from butfor.evaluation.scores.tables import Table
from butfor.model.graph.causal_graph import graph_of
from butfor.model.projection import node_of, project

Fractions = dict[str, tuple[float, float]]
Acting = tuple[tuple[bool, ...], frozenset[tuple[str, str]]]
"""Which equation edges act, and which pairs of bodies touch."""


def score_graph(
    groups: ScoredGroups, table: Table, variables: Sequence[str] | None, max_lag: int, contacts: bool
) -> Scores:
    dataset, each_group, lagged = groups.dataset, "group_id" in table.columns, "lag" in table.columns
    graph = graph_of(dataset.scene)
    chosen = _exported(dataset, each_group or lagged) if variables is None else variables
    names = list(dict.fromkeys(node_of(name, graph) for name in chosen))
    if len(names) < 2:
        raise InputError(f"a graph needs two variables or more, not {names}; name them with --variables")
    possible = project(graph, names) != project(graph, names, touched=())
    if contacts and possible and not dataset.manifest.recipe.contacts:
        raise InputError("contacts can join these variables, and the dataset stores none; add --no-contacts")
    predicted = EdgeList(table, graph, names, max_lag)

    @lru_cache(1024)
    def truth(acting: Acting) -> Links:
        found = project(graph, names, acting[0], touched=acting[1], max_lag=max_lag, within_episode=each_group)
        edges = (edge for edge in found.edges if edge.lag <= max_lag or not lagged)
        return Links.of(((edge.source, edge.target, edge.lag * lagged) for edge in edges), found.confounded)

    bootstrap, notes, touching = Bootstrap(), list(groups.notes), contacts and possible
    if each_group:
        groups.require_all(predicted.ids)
        for batch in groups.batches():
            cases = zip(batch.ids.tolist(), _acting(batch, touching), strict=True)
            _add(bootstrap, [compare(predicted.links(group), truth(acting), lagged) for group, acting in cases])
    else:
        union = _union(acting for batch in groups.batches() for acting in _acting(batch, touching))
        _add(bootstrap, [compare(predicted.links(), truth(union), lagged)])
    scores = bootstrap.means()
    metrics = [metric for metric, _ in bootstrap.sums if metric in ("precision", "recall", "f1")]
    notes += unscored(metrics, scores)
    compared = sum(each.count for each in scores if each.metric == "equivalence_shd")
    if compared < (graphs := len(groups.ids) if each_group else 1):
        which = f" for {graphs - compared:,} groups" * each_group
        notes.append(f"no score up to Markov equivalence{which}: it needs a truth without lags, cycles or confounders")
    settings = {"groups": len(groups.ids), "variables": names, "contacts": contacts}
    settings |= {"truth": "each group's graph" if each_group else "the edges that act in any group"}
    return Scores("discovery", settings | ({"max_lag": max_lag} if lagged else {}), tuple(scores), tuple(notes))


@lru_cache(1024)
def compare(predicted: Links, true: Links, lagged: bool) -> Fractions:
    """Each metric as a total and its number of cases."""
    guess, truth = predicted.arrows, true.arrows
    found = {"shd": (_distance(guess, truth), 1.0), **_retrieval("", guess, truth)}
    found |= _retrieval("adjacency_", _slots(guess), _slots(truth))
    found |= _retrieval("confounded_", predicted.confounded, true.confounded)
    comparable = not (lagged or true.confounded) and is_acyclic({link[:2] for link in truth})
    guessed, known = (_class_of(each) if comparable else frozenset() for each in (guess, truth))
    found |= {"equivalence_shd": (_distance(guessed, known), comparable), **_retrieval("equivalence_", guessed, known)}
    left_open = [(a, b, lag) for a, b, lag in truth if (b, a, lag) in known]
    oriented = sum((a, b, lag) in guess and (b, a, lag) not in guess for a, b, lag in left_open)
    return found | {"open_edges_oriented": (oriented, len(left_open))}


def _class_of(links: frozenset[Link]) -> frozenset[Link]:
    """A graph with undirected edges or cycles is taken to state a class already."""
    arrows = {link[:2] for link in links}
    return frozenset((*arrow, 0) for arrow in equivalence_class(arrows)) if is_acyclic(arrows) else links


def _slots(links: Iterable[Link]) -> set[Link]:
    """Where there is an edge, whichever way it points. One with a lag can only point forward in time."""
    return {(a, b, lag) if lag else (min(a, b), max(a, b), 0) for a, b, lag in links}


def _distance(guess: frozenset[Link], truth: frozenset[Link]) -> float:
    return len(_slots(guess ^ truth))


def _retrieval(prefix: str, guess: Set[Hashable], truth: Set[Hashable]) -> Fractions:
    right = len(guess & truth)
    fractions = {"precision": len(guess), "recall": len(truth), "f1": (len(guess) + len(truth)) / 2}
    return {prefix + name: (right, cases) for name, cases in fractions.items()}


def _add(bootstrap: Bootstrap, graphs: list[Fractions]) -> None:
    columns = {metric: np.array([each[metric] for each in graphs], float).T for metric in graphs[0]}
    bootstrap.add({(metric, MODEL): ratio_terms(*column) for metric, column in columns.items()})


def _exported(dataset: Dataset, timed: bool) -> list[str]:
    """What the export of time series holds by default, or else the table."""
    source = Source(dataset, ["observational"], hidden=False, progress=False)
    return source.changing if timed else [name for name in source.variables if name in dataset.manifest.variables]


def _acting(batch: Batch, contacts: bool) -> Iterator[Acting]:
    touched: list[set[tuple[str, str]]] = [set() for _ in batch.ids]
    names = batch.dataset.manifest.bodies
    for row, first, second in np.column_stack(batch.contacts("bodies")).tolist() if contacts else ():
        touched[row].add((names[first], names[second]))
    for active, pairs in zip(batch.truth("observational/active_edges").tolist(), touched, strict=True):
        yield tuple(active), frozenset(pairs)


def _union(cases: Iterator[Acting]) -> Acting:
    active, touched = next(cases)
    for other, pairs in cases:
        active = active if other == active else tuple(map(max, active, other))
        touched |= pairs
    return active, touched
