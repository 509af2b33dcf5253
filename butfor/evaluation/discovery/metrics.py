"""Compares a predicted graph with the true one."""

from collections.abc import Hashable, Iterable, Set
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from butfor.evaluation.discovery.equivalence import Arrow, equivalence_class, is_acyclic

CACHED_GRAPHS = 1024
"""Most groups share their graph with many others, so results are kept for this many."""

LaggedArrow = tuple[str, str, int]
"""A source, a target and a lag in frames."""


@dataclass(frozen=True)
class MixedGraph:
    """Arrows and confounded pairs. An undirected edge is an arrow each way, and a pair is in sorted order."""

    arrows: frozenset[LaggedArrow]
    confounded: frozenset[tuple[str, str]]

    @classmethod
    def of(cls, arrows: Iterable[LaggedArrow], confounded: Iterable[tuple[str, str]]) -> "MixedGraph":
        """The graph without a variable's edges to itself, since every moving body has one."""
        return cls(
            frozenset((source, target, lag) for source, target, lag in arrows if source != target),
            frozenset((min(first, second), max(first, second)) for first, second in confounded if first != second),
        )

    def __or__(self, other: "MixedGraph") -> "MixedGraph":
        return MixedGraph(self.arrows | other.arrows, self.confounded | other.confounded)


class Ratio(NamedTuple):
    """One graph's part in a metric. Over many graphs, the metric is the sum of totals over the sum of cases."""

    total: float
    cases: float


@lru_cache(CACHED_GRAPHS)
def compare(predicted: MixedGraph, true: MixedGraph, *, lagged: bool) -> dict[str, Ratio]:
    """Every metric of one predicted graph, by name."""
    return {
        "shd": Ratio(_hamming_distance(predicted.arrows, true.arrows), 1),
        **_precision_and_recall("", predicted.arrows, true.arrows),
        **_precision_and_recall("adjacency_", _skeleton(predicted.arrows), _skeleton(true.arrows)),
        **_precision_and_recall("confounded_", predicted.confounded, true.confounded),
        **_up_to_equivalence(predicted, true, lagged=lagged),
    }


def _up_to_equivalence(predicted: MixedGraph, true: MixedGraph, *, lagged: bool) -> dict[str, Ratio]:
    """The metrics between the two CPDAGs. They have no cases unless the truth is a DAG without lags or confounders."""
    predicted_class: frozenset[LaggedArrow] = frozenset()
    true_class: frozenset[LaggedArrow] = frozenset()
    graphs = 0
    if not lagged and not true.confounded and is_acyclic(_without_lags(true.arrows)):
        predicted_class = _cpdag(predicted.arrows)
        true_class = _cpdag(true.arrows)
        graphs = 1
    reversible = [arrow for arrow in true.arrows if _reversed(arrow) in true_class]
    oriented = sum(arrow in predicted.arrows and _reversed(arrow) not in predicted.arrows for arrow in reversible)
    return {
        "equivalence_shd": Ratio(_hamming_distance(predicted_class, true_class), graphs),
        **_precision_and_recall("equivalence_", predicted_class, true_class),
        "open_edges_oriented": Ratio(oriented, len(reversible)),
    }


def _cpdag(arrows: frozenset[LaggedArrow]) -> frozenset[LaggedArrow]:
    """The graph's equivalence class. A graph with undirected edges or cycles is taken to state a class already."""
    unlagged = _without_lags(arrows)
    if not is_acyclic(unlagged):
        return arrows
    return frozenset((source, target, 0) for source, target in equivalence_class(unlagged))


def _without_lags(arrows: Iterable[LaggedArrow]) -> set[Arrow]:
    return {(source, target) for source, target, _ in arrows}


def _reversed(arrow: LaggedArrow) -> LaggedArrow:
    source, target, lag = arrow
    return target, source, lag


def _skeleton(arrows: Iterable[LaggedArrow]) -> set[LaggedArrow]:
    """The adjacencies, whichever way their edges point. An edge with a lag can only point forward in time."""
    return {
        (source, target, lag) if lag or source < target else (target, source, lag) for source, target, lag in arrows
    }


def _hamming_distance(predicted: frozenset[LaggedArrow], true: frozenset[LaggedArrow]) -> int:
    """The structural Hamming distance: how many adjacencies are missing, extra or differently oriented."""
    return len(_skeleton(predicted ^ true))


def _precision_and_recall(prefix: str, predicted: Set[Hashable], true: Set[Hashable]) -> dict[str, Ratio]:
    """Precision, recall and F1, which is the true positives over the mean of the two sets' sizes."""
    true_positives = len(predicted & true)
    return {
        f"{prefix}precision": Ratio(true_positives, len(predicted)),
        f"{prefix}recall": Ratio(true_positives, len(true)),
        f"{prefix}f1": Ratio(true_positives, (len(predicted) + len(true)) / 2),
    }
