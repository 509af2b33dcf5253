"""Causal chains: how an intervention reached each body that it moved, in one episode."""

import heapq
import itertools
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

from butfor.arrays import Flags, Floats
from butfor.datasets.reader import DatasetSource, opened
from butfor.datasets.view import StoredGroups, StoredRollouts
from butfor.errors import InputError, RunError, suggest
from butfor.model.graph.causal_graph import Graph
from butfor.model.properties import Role
from butfor.model.twins import MOVED_BY, MOVED_BY_SHARE
from butfor.model.world import JOINT_STATE

LinkKind = Literal["intervention", "equation", "physics", "contact"]

# Of several chains, the cheapest is given. Each cost is so far above the last that it is paid only for want of better.
_LINK_COST = 1
_ENDED_CONTACT_COST = 10**2
_UNCHANGED_NODE_COST = 10**4
_ZERO_FORCE_COST = 10**6

_JOINT_MOVED_BY = np.array([MOVED_BY["orientation"], MOVED_BY["angular_velocity"]])
"""The thresholds of a joint's angle and velocity."""

_SERIES_ROUNDING = 1e-10
"""A series that follows the motion differs by up to this near zero, through rounding alone."""


@dataclass(frozen=True)
class Link:
    """One step of a chain.

    Attributes:
        source: The node that passes the change on. In the first link it is the intervention's text.
        target: The node that the change reaches.
        kind: How it passes: by the intervention itself, an equation, the laws of motion, or a contact.
        frame: The frame by which it has passed.
        changed: False for a target that passes it on with no more than rounding to show for it, as a floor does with
            its friction, or a rolling ball with its mass.
        twins: For a contact, the rollouts in which it takes place: "observational", "counterfactual" or both.
    """

    source: str
    target: str
    kind: LinkKind
    frame: int
    changed: bool = True
    twins: tuple[str, ...] = ()

    def __str__(self) -> str:
        how = f"contact, {self.twins[0]} only" if len(self.twins) == 1 else self.kind
        target = self.target if self.changed else f"{self.target} (unchanged)"
        return f"frame {self.frame:>3}  {self.source} -> {target}  [{how}]"


Chain = tuple[Link, ...]


def chains(dataset: DatasetSource, group: int, arm: int | str) -> dict[str, Chain]:
    """Trace an arm's intervention to each body that it moved in one group.

    Args:
        dataset: A dataset that stores contacts, or its folder.
        group: The group's place in the dataset.
        arm: The arm's text or index.

    Returns:
        For each such body, the earliest first, the links that lead to it. The last link's frame is the body's
        `moved_from`.
    """
    dataset = opened(dataset)
    arms = dataset.manifest.arms
    if not 0 <= group < len(dataset):
        raise InputError(f"no group {group} in {dataset.folder}; choose from 0 to {len(dataset) - 1}")
    if arm not in (*arms, *range(len(arms))):
        raise InputError(f"no arm {arm!r} among the {len(arms)}, which count from 0; {suggest(str(arm), arms)}")
    if not dataset.experiment.contacts:
        raise InputError(f"{dataset.folder} stores no contacts, which chains need; generate it without --no-contacts")
    number = arms.index(arm) if isinstance(arm, str) else arm
    return trace(dataset.graph, StoredGroups.of_dataset(dataset, group, group + 1), number)


def trace(graph: Graph, group: StoredGroups, arm: int) -> dict[str, Chain]:
    """What `chains` returns, for a single `group` and the graph that goes with it."""
    twins = _TwinRollouts(group, arm)
    search = _ChainSearch(graph, twins)
    moved = sorted((frame, body) for body, frame in twins.moved_from.items() if frame is not None)
    return {body: search.cheapest_chain(body, frame) for frame, body in moved}


class _TwinRollouts:
    """The observational rollout of a single group and one counterfactual, and when each node first differs."""

    def __init__(self, group: StoredGroups, arm: int) -> None:
        self.group = group
        self.arm = arm
        self.scene = group.layout.scene
        self.factual = group.observational[0]
        self.counterfactual = group.counterfactual[0, arm]
        self.joints = {joint.name: index for index, joint in enumerate(self.scene.joints)}
        frames = group.moved_from[0, arm].tolist()
        self.moved_from: dict[str, int | None] = {
            body.name: frame if frame >= 0 else None for body, frame in zip(self.scene.bodies, frames, strict=True)
        }
        self._first_differences = dict(self.moved_from)

    def values(self, name: str) -> Floats:
        """A variable in both twins as [2, frames, ...], with a single frame if it never changes."""
        if self.has_series(name):
            return self._in_both(lambda rollout: rollout.at_each_frame(name))
        return self._in_both(lambda rollout: rollout.at_start(name))[:, None]

    def has_series(self, name: str) -> bool:
        return self.group.layout.locate(name).timed

    def first_difference(self, node: str) -> int | None:
        """The first frame at which a body, a joint or a variable differs by more than rounding, if it ever does."""
        if node not in self._first_differences:
            differs = self._differs(node)
            frames = np.flatnonzero(differs.reshape(len(differs), -1).any(axis=1))
            self._first_differences[node] = int(frames[0]) if len(frames) else None
        return self._first_differences[node]

    def _differs(self, node: str) -> Flags:
        """[frames, ...] for a joint or a variable. A value that is fixed before the motion has none of its rounding."""
        if node in self.joints:
            factual, counterfactual = self._joint_state(node)
            tolerance = _JOINT_MOVED_BY + MOVED_BY_SHARE * np.abs(factual)
        else:
            factual, counterfactual = self.values(node).astype(float)
            tolerance = (_SERIES_ROUNDING + MOVED_BY_SHARE * np.abs(factual)) if self.has_series(node) else np.zeros(1)
        close = np.isclose(factual, counterfactual, rtol=0, atol=np.nan_to_num(tolerance, posinf=0), equal_nan=True)
        return np.asarray(~close)

    def _joint_state(self, joint: str) -> Floats:
        """[2, T, fields]. It is read from the whole arrays, since a weld has no named state, yet shows as it breaks."""

        def state(rollout: StoredRollouts) -> Floats:
            return np.column_stack([rollout.array(f"joint_{field}")[:, self.joints[joint]] for field in JOINT_STATE])

        return self._in_both(state)

    def _in_both(self, read: Callable[[StoredRollouts], Floats]) -> Floats:
        return np.array([read(self.factual), read(self.counterfactual)])


@dataclass(frozen=True)
class _TimedEdge:
    """An edge that is open from frame `first` to `last`. A change needs `lag` frames to come through it.

    A contact's `twin` is the kind of rollout in which it takes place.
    """

    source: str
    target: str
    kind: LinkKind
    first: int
    last: int
    lag: int = 0
    twin: str = ""


class _PartialChain(NamedTuple):
    """Links that lead from `node`, which must change by frame `deadline`. It is complete once `node` is None.

    `order` breaks ties between equal costs, in favour of the chain that was found first.
    """

    cost: int
    order: int
    node: str | None
    deadline: int
    links: Chain


class _StepBack(NamedTuple):
    """The extra cost of going on from an edge's source, and the frame by which that source must change."""

    cost: int
    deadline: int


class _ChainSearch:
    """Dijkstra's search back in time from a body to an intervention, over pairs of a node and a deadline."""

    def __init__(self, graph: Graph, twins: _TwinRollouts) -> None:
        self._twins = twins
        self._edges_into: dict[str, list[_TimedEdge]] = defaultdict(list)
        for edge in (*_intervention_edges(twins), *_graph_edges(graph, twins), *_contact_edges(twins)):
            self._edges_into[edge.target].append(edge)

    def cheapest_chain(self, body: str, frame: int) -> Chain:
        """The cheapest chain that reaches a body by this frame."""
        order = itertools.count()
        frontier = [_PartialChain(0, next(order), body, frame, ())]
        visited = set()
        while frontier:
            cost, _, node, deadline, links = heapq.heappop(frontier)
            if node is None:
                return _in_time_order(links)
            if (node, deadline) in visited:
                continue
            visited.add((node, deadline))
            for edge in self._edges_into[node]:
                if edge.first > deadline:
                    continue
                moment = min(deadline, edge.last)
                longer = (self._link(edge, moment, deadline), *links)
                if edge.kind == "intervention":
                    heapq.heappush(frontier, _PartialChain(cost, next(order), None, 0, longer))
                    continue
                step = self._step_back(edge, moment)
                if step is None:
                    continue
                total = cost + _LINK_COST + step.cost
                if moment < deadline:
                    total += _ENDED_CONTACT_COST
                heapq.heappush(frontier, _PartialChain(total, next(order), edge.source, step.deadline, longer))
        raise RunError(f"{body} moves from frame {frame}, yet no chain reaches it by then; run butfor verify")

    def _step_back(self, edge: _TimedEdge, moment: int) -> _StepBack | None:
        """How to go on from the source of an edge that acts at `moment`, or None if no change can come from it."""
        twins = self._twins
        source = edge.source
        variable = twins.scene.variables.get(source)
        is_force = variable is not None and variable.role == Role.LOAD
        differs_from = twins.first_difference(source)
        if differs_from is not None and differs_from + edge.lag <= moment:
            # A force at a frame is its mean up to the next, so its cause may show a frame later than it does.
            cause_shows_by = differs_from + 1 if is_force else differs_from
            return _StepBack(0, min(moment, cause_shows_by))
        if variable and differs_from is None and not twins.has_series(source):
            return None
        if is_force and not twins.values(source)[:, : moment + 1].any():
            return _StepBack(_ZERO_FORCE_COST, moment)
        # A joint carries forces between its bodies whether or not its own angle changes.
        return _StepBack(0 if source in twins.joints else _UNCHANGED_NODE_COST, moment)

    def _link(self, edge: _TimedEdge, moment: int, deadline: int) -> Link:
        touching = self._twins_touching(edge, moment) if edge.kind == "contact" else ()
        differs_from = self._twins.first_difference(edge.target)
        if differs_from is not None and differs_from <= deadline:
            return Link(edge.source, edge.target, edge.kind, differs_from, changed=True, twins=touching)
        return Link(edge.source, edge.target, edge.kind, edge.first, changed=False, twins=touching)

    def _twins_touching(self, contact: _TimedEdge, moment: int) -> tuple[str, ...]:
        """The rollouts in which a contact's two bodies touch at this frame."""
        same_pair = (each for each in self._edges_into[contact.target] if each.twin and each.source == contact.source)
        return tuple(dict.fromkeys(each.twin for each in same_pair if each.first <= moment <= each.last))


def _in_time_order(links: Chain) -> Chain:
    """The links with no frame earlier than the one before it."""
    frames = itertools.accumulate((link.frame for link in links), max)
    return tuple(replace(link, frame=frame) for link, frame in zip(links, frames, strict=True))


def _intervention_edges(twins: _TwinRollouts) -> Iterator[_TimedEdge]:
    arm = twins.group.layout.experiment.arms[twins.arm]
    starts = twins.counterfactual.labels.interventions.start.tolist()
    for intervention, start in zip(arm.interventions, starts, strict=False):
        if intervention.target and start >= 0:
            target = twins.scene.node(intervention.target.name)
            yield _TimedEdge(intervention.text, target, "intervention", start, twins.scene.frames)


def _graph_edges(graph: Graph, twins: _TwinRollouts) -> Iterator[_TimedEdge]:
    """The edges of equations and of physics. They are always open, except that a joint acts only until it lets go."""
    scene = twins.scene
    holds_until = {}
    for joint in twins.joints:
        attached_in_either = (twins.values(f"{joint}.attached") == 1).any(axis=0)
        frames = np.flatnonzero(np.broadcast_to(attached_in_either, scene.frames))
        holds_until[joint] = int(frames.max(initial=-1)) + 1
    for edge in graph.edges:
        if edge.kind == "contact" or edge.source == edge.target:
            continue
        last = scene.frames
        lag = edge.lag
        if edge.kind == "physics" and edge.source not in scene.variables:
            last = holds_until.get(edge.source, scene.frames)
            lag = 0  # Joints and their bodies move together, within a frame.
        yield _TimedEdge(edge.source, edge.target, edge.kind, 0, last, lag)


def _contact_edges(twins: _TwinRollouts) -> Iterator[_TimedEdge]:
    """An edge into each movable body of each contact, in either twin."""
    numbering = twins.group.layout.experiment.numbering
    for twin, number in (("observational", numbering.number()), ("counterfactual", numbering.number(twins.arm))):
        events = twins.group.contacts(number)
        for pair, first, last in zip(events.bodies.tolist(), events.first.tolist(), events.last.tolist(), strict=True):
            for source, target in itertools.permutations(twins.scene.bodies[index] for index in pair):
                if not target.fixed:
                    yield _TimedEdge(source.name, target.name, "contact", first, last, twin=twin)
