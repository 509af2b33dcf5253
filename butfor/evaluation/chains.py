"""How an intervention reached each body that it affected, in one episode."""

import heapq
import itertools
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from butfor.datasets.reader import DatasetSource, opened
from butfor.errors import InputError, RunError, suggest
from butfor.model.experiment import Experiment
from butfor.model.graph.causal_graph import graph_of
from butfor.model.properties import Role
from butfor.model.world import JOINT_STATE

Kind = Literal["intervention", "equation", "physics", "contact"]

_STALE, _UNSEEN, _SLACK = 10**2, 10**4, 10**6
"""Beside 1 a link, a chain pays for a contact that is over, a node that shows no change, and a force that is zero."""


@dataclass(frozen=True)
class Link:
    """The change passes from `source` to `target` by `frame`. The first link's source is the intervention's text.

    `changed` is False for a target that passes it on with no stored number of its own changing, as a floor passes on
    its friction. `twins` names the rollouts in which a contact takes place.
    """

    source: str
    target: str
    kind: Kind
    frame: int
    changed: bool = True
    twins: tuple[str, ...] = ()

    def __str__(self) -> str:
        how = f"contact, {self.twins[0]} only" if len(self.twins) == 1 else self.kind
        return f"frame {self.frame:>3}  {self.source} -> {self.target}{' (unchanged)' * (not self.changed)}  [{how}]"


Chain = tuple[Link, ...]


def chains(dataset: DatasetSource, group: int, arm: int | str) -> dict[str, Chain]:
    """For each body that an arm affected in `dataset[group]`, the links that lead to it, the earliest body first.

    The last link's frame is the body's `affected_from`. An arm is its text or its index.
    """
    dataset = opened(dataset)
    arms = dataset.manifest.arms
    if not 0 <= group < len(dataset):
        raise InputError(f"no group {group} in {dataset.folder}; choose from 0 to {len(dataset) - 1}")
    if arm not in (*arms, *range(len(arms))):
        raise InputError(f"no arm {arm!r} among the {len(arms)}, which count from 0; {suggest(str(arm), arms)}")
    if not dataset.experiment.contacts:
        raise InputError(f"{dataset.folder} stores no contacts, which chains need; generate it without --no-contacts")
    return trace(dataset.experiment, dataset[group], arms.index(arm) if isinstance(arm, str) else arm)


def trace(experiment: Experiment, group: Mapping[str, Any], arm: int) -> dict[str, Chain]:
    """`group` has one group's arrays by path."""
    twins, frames = _Twins(experiment, group, arm), group["counterfactual/affected_from"][arm].tolist()
    affected = [(frame, body.name) for body, frame in zip(experiment.scene.bodies, frames, strict=True) if frame >= 0]
    return {body: twins.chain(body, frame) for frame, body in sorted(affected)}


@dataclass(frozen=True)
class _Route:
    """A way into a node, open from frame `first` to `last`. A change needs `lag` frames to come through."""

    source: str
    kind: Kind
    first: int
    last: int
    lag: int = 0
    twin: str = ""


class _Twins:
    def __init__(self, experiment: Experiment, group: Mapping[str, Any], arm: int) -> None:
        self._experiment, self._scene, self._group, self._arm = experiment, experiment.scene, group, arm
        self._changes: dict[str, int | None] = {
            body.name: int(frame) if frame >= 0 else None
            for body, frame in zip(self._scene.bodies, group["counterfactual/affected_from"][arm], strict=True)
        }
        self._joints = {joint.name: index for index, joint in enumerate(self._scene.joints)}
        self._routes: dict[str, list[_Route]] = defaultdict(list)
        for target, route in (*self._interventions(), *self._equations(), *self._contacts()):
            self._routes[target].append(route)

    def chain(self, body: str, frame: int) -> Chain:
        """Search back in time for the cheapest chain, over pairs of a node and the frame by which it must change."""
        order = itertools.count()
        frontier: list[tuple[int, int, str | None, int, Chain]] = [(0, next(order), body, frame, ())]
        visited = set()
        while frontier:
            cost, _, node, deadline, links = heapq.heappop(frontier)
            if node is None:
                return self._timed(links)
            if (node, deadline) in visited:
                continue
            visited.add((node, deadline))
            for route in (each for each in self._routes[node] if each.first <= deadline):
                moment = min(deadline, route.last)
                chain = (self._link(route, node, moment, deadline), *links)
                if route.kind == "intervention":
                    heapq.heappush(frontier, (cost, next(order), None, 0, chain))
                elif step := self._step_back(route, moment):
                    price = 1 + step[0] + _STALE * (moment < deadline)
                    heapq.heappush(frontier, (cost + price, next(order), route.source, step[1], chain))
        raise RunError(f"{body} differs from frame {frame}, yet no chain reaches it by then; run butfor verify")

    def _step_back(self, route: _Route, moment: int) -> tuple[int, int] | None:
        """The price of going on from a route's source, and its deadline."""
        name, change = route.source, self._first_change(route.source)
        variable = self._scene.variables.get(name)
        if change is not None and change + route.lag <= moment:
            # A force at a frame is its mean up to the next, so its cause may show a frame later than it does.
            return 0, min(moment, change + bool(variable and variable.role == Role.LOAD))
        if variable and name not in self._experiment.series and change is None:
            return None
        if variable and variable.role == Role.LOAD and not self._values(name)[:, : moment + 1].any():
            return _SLACK, moment
        return 0 if name in self._joints else _UNSEEN, moment

    def _link(self, route: _Route, target: str, moment: int, deadline: int) -> Link:
        change = self._first_change(target)
        rivals = (each for each in self._routes[target] if each.twin and each.source == route.source)
        twins = tuple(dict.fromkeys(each.twin for each in rivals if route.twin and each.first <= moment <= each.last))
        if change is not None and change <= deadline:
            return Link(route.source, target, route.kind, change, True, twins)
        return Link(route.source, target, route.kind, route.first, False, twins)

    @staticmethod
    def _timed(links: Chain) -> Chain:
        frames = itertools.accumulate((link.frame for link in links), max)
        return tuple(replace(link, frame=frame) for link, frame in zip(links, frames, strict=True))

    def _first_change(self, name: str) -> int | None:
        if name not in self._changes:
            if name in self._joints:
                fields = [self._both(f"joint_{field}")[..., self._joints[name]] for field in JOINT_STATE]
                pair = np.stack(fields, axis=-1)
            else:
                pair = self._values(name)
            differs = (pair[0] != pair[1]) & ~np.isnan(pair).all(axis=0)
            frames = np.flatnonzero(differs.reshape(len(differs), -1).any(axis=1))
            self._changes[name] = int(frames[0]) if len(frames) else None
        return self._changes[name]

    def _both(self, path: str) -> Any:
        return np.array([self._group[f"observational/{path}"], self._group[f"counterfactual/{path}"][self._arm]])

    def _values(self, name: str) -> Any:
        """[2, frames, ...], with a single frame for what never changes. Only a load that is zero is not stored."""
        if name in self._experiment.series:
            return self._both(f"series/{name}")
        return self._both(f"variables/{name}")[:, None] if name in self._experiment.variables else np.zeros((2, 1))

    def _interventions(self) -> Iterator[tuple[str, _Route]]:
        starts = self._group["arms/interventions/start"][self._arm].tolist()
        for each, start in zip(self._experiment.arms[self._arm].interventions, starts, strict=False):
            if each.target and start >= 0:
                yield self._scene.node(each.target.name), _Route(each.text, "intervention", start, self._scene.frames)

    def _equations(self) -> Iterator[tuple[str, _Route]]:
        held = {}
        for name in self._joints:
            attached = np.broadcast_to((self._values(f"{name}.attached") == 1).any(axis=0), self._scene.frames)
            held[name] = int(np.flatnonzero(attached).max(initial=-1)) + 1
        for edge in graph_of(self._scene).edges:
            if edge.kind != "contact" and edge.source != edge.target:
                # Joints and their bodies move together, within a frame.
                lag = edge.lag * (edge.kind == "equation" or edge.source in self._scene.variables)
                last = held.get(edge.source, self._scene.frames) if edge.kind == "physics" else self._scene.frames
                yield edge.target, _Route(edge.source, edge.kind, 0, last, lag)

    def _contacts(self) -> Iterator[tuple[str, _Route]]:
        twins = {0: "observational", 1 + self._arm: "counterfactual"}
        columns = (self._group[f"contacts/{name}"].tolist() for name in ("rollout", "bodies", "first", "last"))
        for rollout, pair, first, last in zip(*columns, strict=True):
            for source, target in itertools.permutations(self._scene.bodies[index] for index in pair):
                if rollout in twins and not target.fixed:
                    yield target.name, _Route(source.name, "contact", first, last, twin=twins[rollout])
