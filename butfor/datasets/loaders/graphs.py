"""Transitions as graphs: bodies are the nodes, contacts, joints and springs the edges, and gravity is global."""

import itertools
from collections import OrderedDict
from collections.abc import Collection, Mapping

import numpy as np
from numpy.typing import NDArray

from butfor.arrays import Flags, Indices
from butfor.datasets.fields import explicit_field_name
from butfor.datasets.loaders.frames import Transitions
from butfor.datasets.loaders.options import CACHE_BYTES, ChosenArms, Names, suggests_options
from butfor.datasets.loaders.rollout_index import RolloutIndex
from butfor.datasets.loaders.trees import Tree
from butfor.datasets.loaders.wiring import EDGE_SHAPES, NODE_SHAPES, EdgeKind, Term, graph_edges, node_terms
from butfor.datasets.reader import DatasetSource, opened
from butfor.datasets.splits import Split
from butfor.datasets.view import Array, StoredGroups
from butfor.errors import InputError, listed, suggest
from butfor.model.recipe import Resolution
from butfor.model.world import STATE

GLOBALS = ("gravity",)
NO_EDGE = -1


class Graphs(Transitions):
    """A loader with one sample for each two frames: `nodes`, `edges` and `globals` at the first, and the `next` state.

    Every sample lists all the edges that the scene can have, each once, and `active` says which it has.

    Args:
        dataset: A dataset's folder, or what `butfor.load` returned.
        fields: What the nodes have, from the state, mass, size, friction, restitution, force and torque. By default it
            is all that is hidden for no body.
        stride: The distance between the two frames.
        step: The frames between the starts of two samples of a rollout.
        kind: A kind of rollout, or several. Without one, the rollouts are observational and samples have no labels.
        split: One side of a split, or None for all groups.
        arms: The arms to read, by number or by text, or None for all.
        hidden: Also give what is hidden.
        window: How many groups a shuffle mixes at once. By default it suits the cache.
        cache: The bytes of decoded data to keep, in each process.
        resolution: For pixels, such as 64 or "256x192". By default it is the stored one, or 128.
        camera: For pixels. By default it is the scene's first.
    """

    @suggests_options
    def __init__(
        self,
        dataset: DatasetSource,
        fields: Names | None = None,
        *,
        stride: int = 1,
        step: int = 1,
        kind: Names | None = None,
        split: Split | None = None,
        arms: ChosenArms | None = None,
        hidden: bool = False,
        window: int | None = None,
        cache: int = CACHE_BYTES,
        resolution: Resolution | None = None,
        camera: str | None = None,
    ) -> None:
        dataset = opened(dataset)
        scene = dataset.scene
        shown = {name for name in scene.variables if hidden or name not in dataset.hidden}

        features = node_terms(dataset.experiment)
        names = _node_fields(fields, features, shown)
        # The mask `present` comes with the state, so some of that is always read.
        self._state = [name for name in STATE if name in names] or ["position"]
        self._node_terms = {feature: terms for feature, terms in features.items() if feature in names}
        self._fixed = [body.fixed for body in scene.bodies]
        self._globals = [name for name in GLOBALS if name in shown]

        self._edges = graph_edges(dataset.experiment, shown)
        contact_edges = np.flatnonzero(self._edges.kinds == EdgeKind.CONTACT)
        first_bodies, second_bodies = self._edges.bodies[contact_edges].T
        self._edge_of_pair = np.full((len(scene.bodies), len(scene.bodies)), NO_EDGE)
        self._edge_of_pair[first_bodies, second_bodies] = contact_edges
        self._cached_events: OrderedDict[int, NDArray[np.int32]] = OrderedDict()

        all_terms = itertools.chain(*self._node_terms.values(), *self._edges.terms.values())
        variables = [*(term.variable for term in all_terms), *self._globals]
        self._field_of = {name: explicit_field_name(dataset.layout.locate(name)) for name in variables}
        super().__init__(
            dataset,
            [*self._state, *self._field_of.values()],
            stride=stride,
            step=step,
            kind=kind,
            split=split,
            arms=arms,
            hidden=hidden,
            window=window,
            cache=cache,
            resolution=resolution,
            camera=camera,
        )
        self.fields = (*self._state, *self._node_terms)

    def _contents(self, rollouts: RolloutIndex, numbers: Indices) -> Tree:
        transitions = super()._contents(rollouts, numbers)
        current = transitions["current"]
        count = len(rollouts)
        values = {variable: current[field] for variable, field in self._field_of.items()}

        state = (*self._state, "present")
        nodes = {name: current[name] for name in state}
        for feature, terms in self._node_terms.items():
            nodes[feature] = _sum_terms(terms, values, count, len(self._fixed), NODE_SHAPES[feature])
        nodes["fixed"] = np.tile(self._fixed, (count, 1))
        return {
            "nodes": nodes,
            "edges": self._edge_arrays(values, current["present"], self._touching(rollouts, numbers)),
            "globals": {name: values[name] for name in self._globals},
            "next": {name: transitions["next"][name] for name in state},
        }

    def _edge_arrays(self, values: Mapping[str, Array], present: Flags, touching: Flags) -> Tree:
        count = len(present)
        kinds = self._edges.kinds
        edges = {"bodies": np.tile(self._edges.bodies, (count, 1, 1)), "kind": np.tile(kinds, (count, 1))}
        features = {
            feature: _sum_terms(terms, values, count, len(kinds), EDGE_SHAPES[feature])
            for feature, terms in self._edges.terms.items()
        }
        attached = features.pop("attached") != 0
        exerts_force = (kinds == EdgeKind.JOINT.value) | (features["stiffness"] + features["damping"] > 0)
        both_present = present[:, self._edges.bodies].all(axis=2)
        return {**edges, **features, "active": ((attached & exerts_force) | touching) & both_present}

    def _touching(self, rollouts: RolloutIndex, numbers: Indices) -> Flags:
        """Return [N, edges], true for the contacts during the frame that ends at the current one."""
        assert rollouts.frames is not None
        touching = np.zeros((len(rollouts), len(self._edges.kinds)), bool)
        if not self.dataset.experiment.contacts:
            return touching
        tables = [self._contact_events(group) for group in rollouts.groups.tolist()]
        sample = np.repeat(np.arange(len(tables)), [len(table) for table in tables])
        rollout, first, last, edge = np.concatenate(tables).T
        frame = rollouts.frames[sample, 0]
        current = (rollout == numbers[sample]) & (first <= frame) & (frame <= last) & (edge != NO_EDGE)
        touching[sample[current], edge[current]] = True
        return touching

    def _contact_events(self, group: int) -> NDArray[np.int32]:
        """Return a row for each of a group's events: its rollout, its first and last frames, and its edge."""
        if group not in self._cached_events:
            events = StoredGroups.of_dataset(self.dataset, group, group + 1).contacts()
            edge = self._edge_of_pair[events.bodies[:, 0], events.bodies[:, 1]]
            table = np.column_stack([events.rollout, events.first, events.last, edge])
            self._cached_events[group] = table.astype(np.int32)
            # A batch can straddle two windows.
            if len(self._cached_events) > 2 * self.window:
                self._cached_events.popitem(last=False)
        return self._cached_events[group]


def _node_fields(asked: Names | None, features: Mapping[str, list[Term]], shown: Collection[str]) -> list[str]:
    if asked is None:
        visible = [feature for feature, terms in features.items() if all(term.variable in shown for term in terms)]
        return [*STATE, *visible]
    known = (*STATE, *features)
    names = listed(asked)
    for name in names:
        if name not in known:
            raise InputError(f"nodes have no field {name!r}; {suggest(str(name), known)}")
    return names


def _sum_terms(
    terms: list[Term], values: Mapping[str, Array], samples: int, owners: int, shape: tuple[int, ...]
) -> NDArray[np.float32]:
    """Return a feature, [samples, owners, *shape]. It is zero without a term, and a short `size` is padded."""
    width = shape[0] if shape else 1
    total = np.zeros((samples, owners, width), np.float32)
    for term in terms:
        value = values[term.variable].reshape(samples, -1)
        total[:, term.owner, : value.shape[1]] += value
    return total.reshape(samples, owners, *shape)
