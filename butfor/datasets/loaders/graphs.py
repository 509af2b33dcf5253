"""Transitions as graphs: bodies are the nodes, contacts, joints and springs the edges, and gravity is global."""

from collections import OrderedDict
from collections.abc import Iterable
from typing import Any, Unpack

import numpy as np
from numpy.typing import NDArray

from butfor.arrays import Flags, Indices
from butfor.datasets.loaders.frames import Transitions
from butfor.datasets.loaders.rollouts import Rollouts, Tree
from butfor.datasets.loaders.samples import Options
from butfor.datasets.loaders.wiring import CONTACT, EDGE_SHAPES, JOINT, NODE_SHAPES, Terms, edges_of, node_terms
from butfor.datasets.reader import DatasetSource, opened
from butfor.errors import InputError, listed, suggest
from butfor.model.visibility import is_secret
from butfor.model.world import STATE


class Graphs(Transitions):
    """`nodes`, `edges` and `globals` at one frame, and the `next` state. `fields` are those of the nodes.

    Every sample lists all the edges that the scene can have, each once, and `active` says which it has.
    """

    def __init__(
        self,
        dataset: DatasetSource,
        fields: str | Iterable[str] | None = None,
        *,
        stride: int = 1,
        step: int = 1,
        kind: str | Iterable[str] | None = None,
        **options: Unpack[Options],
    ) -> None:
        dataset = opened(dataset)
        scene, terms = dataset.scene, node_terms(dataset.experiment)
        shown = {name for name, each in scene.variables.items() if options.get("hidden") or not is_secret(each, scene)}
        if fields is None:
            fields = [*STATE, *(key for key in terms if all(name in shown for _, name in terms[key]))]
        names = listed(fields)
        for name in names:
            if name not in (*STATE, *terms):
                raise InputError(f"nodes have no field {name!r}; {suggest(str(name), (*STATE, *terms))}")
        self._state = [name for name in STATE if name in names] or ["position"]
        self._terms = {key: terms[key] for key in terms if key in names}
        self._edges = edges = edges_of(dataset.experiment, shown)
        self._contact_edge = np.full((len(scene.bodies),) * 2, -1)
        self._contact_edge[tuple(edges.bodies[edges.kinds == CONTACT].T)] = np.flatnonzero(edges.kinds == CONTACT)
        self._contacts: OrderedDict[int, NDArray[np.int32]] = OrderedDict()
        variables = [name for each in (*self._terms.values(), *edges.terms.values()) for _, name in each]
        self._paths = {
            name: f"{'series' if name in dataset.manifest.series else 'variables'}/{name}"
            for name in (*variables, *{"gravity"} & shown)
        }
        super().__init__(dataset, [*self._state, *self._paths.values()], stride=stride, step=step, kind=kind, **options)
        self.fields = (*self._state, *self._terms)

    def _arrange(self, rollouts: Rollouts, numbers: Indices) -> Tree:
        found, count = super()._arrange(rollouts, numbers), len(numbers)
        fixed, (bodies, kinds) = (
            [each.fixed for each in self.dataset.scene.bodies],
            (self._edges.bodies, self._edges.kinds),
        )
        values = {name: found["current"][path] for name, path in self._paths.items()}
        nodes, following = ({name: found[at][name] for name in (*self._state, "present")} for at in ("current", "next"))
        nodes |= {
            key: _sum(terms, values, (count, len(fixed), *NODE_SHAPES[key])) for key, terms in self._terms.items()
        }
        edges = {
            key: _sum(terms, values, (count, len(kinds), *EDGE_SHAPES[key])) for key, terms in self._edges.terms.items()
        }
        holds = (edges.pop("attached") != 0) & ((kinds == JOINT) | (edges["stiffness"] + edges["damping"] > 0))
        edges["active"] = (holds | self._touching(rollouts, numbers)) & nodes["present"][:, bodies].all(axis=2)
        return {
            "nodes": {**nodes, "fixed": np.tile(fixed, (count, 1))},
            "edges": {"bodies": np.tile(bodies, (count, 1, 1)), "kind": np.tile(kinds, (count, 1)), **edges},
            "globals": {name: values[name] for name in ("gravity",) if name in values},
            "next": following,
        }

    def _touching(self, rollouts: Rollouts, numbers: Indices) -> Flags:
        """[N, edges], true for the contacts during the frame that ends at the current one."""
        assert rollouts.frames is not None
        active = np.zeros((len(numbers), len(self._edges.kinds)), bool)
        if self.dataset.experiment.contacts:
            tables = [self._events(group) for group in rollouts.index[0].tolist()]
            sample = np.repeat(np.arange(len(tables)), [len(table) for table in tables])
            (rollout, first, last, edge), frame = np.concatenate(tables).T, rollouts.frames[sample, 0]
            on = (rollout == numbers[sample]) & (first <= frame) & (frame <= last) & (edge >= 0)
            active[sample[on], edge[on]] = True
        return active

    def _events(self, group: int) -> NDArray[np.int32]:
        """A group's contact events: the rollout, the first and last frames, and the edge."""
        if group not in self._contacts:
            names = ("rollout", "first", "last", "bodies")
            *columns, pairs = (self.dataset.read(f"contacts/{name}", group, group + 1) for name in names)
            self._contacts[group] = np.column_stack([*columns, self._contact_edge[tuple(pairs.T)]]).astype(np.int32)
            if len(self._contacts) > 2 * self.window:
                self._contacts.popitem(last=False)
        return self._contacts[group]


def _sum(terms: Terms, values: Tree, shape: tuple[int, ...]) -> NDArray[Any]:
    """What has no term is zero, and a short `size` is padded with zeros."""
    total = np.zeros((*shape[:2], *(shape[2:] or (1,))), np.float32)
    for place, name in terms:
        value = values[name].reshape(len(total), -1)
        total[:, place, : value.shape[1]] += value
    return total.reshape(shape)
