"""Transitions as graphs: bodies are the nodes, contacts, joints and springs the edges, and gravity is global."""

from collections import OrderedDict
from collections.abc import Iterable
from typing import Any, Unpack

import numpy as np
from numpy.typing import NDArray

from butfor.datasets.loaders.fields import is_secret
from butfor.datasets.loaders.frames import Transitions
from butfor.datasets.loaders.rollouts import Rollouts, Tree
from butfor.datasets.loaders.samples import Options, Source
from butfor.datasets.reader import Dataset, load
from butfor.errors import InputError, suggest
from butfor.model.scene import Scene
from butfor.model.world import STATE, Flags, Indices

EDGE_KINDS = ("contact", "joint", "spring")
PROPERTIES = {"mass": (), "size": (3,), "friction": (), "restitution": (), "force": (3,), "torque": (3,)}
SPRING_SETTINGS = {"stiffness": (), "length": (), "damping": (), "anchor": (3,)}


class Graphs(Transitions):
    """`nodes`, `edges` and `globals` at one frame, and the `next` state. `fields` are those of the nodes.

    Every sample lists all the edges that the scene can have, each once, and `active` says which it has.
    """

    def __init__(
        self,
        dataset: Source,
        fields: str | Iterable[str] | None = None,
        *,
        stride: int = 1,
        step: int = 1,
        kind: str | Iterable[str] = "observational",
        **options: Unpack[Options],
    ) -> None:
        dataset = dataset if isinstance(dataset, Dataset) else load(dataset)
        scene, hidden = dataset.scene, options.get("hidden", False)
        self._state, self._terms = _node_fields(dataset, fields, hidden)
        shown = {name for name, variable in scene.variables.items() if hidden or not is_secret(variable, scene)}
        touching = [(a, b) for b, high in enumerate(scene.bodies) for a, low in enumerate(scene.bodies[:b])
                    if not (low.fixed and high.fixed) and not (low.assembly and low.assembly == high.assembly)]  # fmt: skip
        contacts = touching if dataset.experiment.contacts else []
        joints = {
            joint.name: (joint.child, joint.parent if joint.parent >= 0 else joint.child)
            for joint in scene.joints
            if f"{joint.name}.attached" in shown
        }
        springs = {name: ends for name, ends in _springs(scene).items() if name in shown}
        self._ties = [*joints, *springs]
        self._bodies = np.array([*contacts, *joints.values(), *springs.values()], np.int64).reshape(-1, 2)
        self._edge_kinds = np.repeat(np.arange(len(EDGE_KINDS)), [len(contacts), len(joints), len(springs)])
        self._contact_edge = np.full((len(scene.bodies),) * 2, -1)
        self._contact_edge[tuple(self._bodies[: len(contacts)].T)] = np.arange(len(contacts))
        self._contacts: OrderedDict[int, Indices] = OrderedDict()
        self._settings = {
            key: [(len(contacts) + len(joints) + place, f"{name}.{key}") for place, name in enumerate(springs)
                  if f"{name}.{key}" in scene.variables]
            for key in SPRING_SETTINGS
        }  # fmt: skip
        variables = [
            *(name for terms in (*self._terms.values(), *self._settings.values()) for _, name in terms),
            *(f"{name}.attached" for name in self._ties),
            *{"gravity"} & shown,
        ]
        self._paths = {
            name: f"{'series' if name in dataset.manifest.series else 'variables'}/{name}" for name in variables
        }
        names = [*self._state, *self._paths.values()]
        super().__init__(dataset, names, stride=stride, step=step, kind=kind, **options)
        self.fields = (*self._state, *self._terms)

    def _arrange(self, rollouts: Rollouts, numbers: Indices) -> Tree:
        found, bodies = super()._arrange(rollouts, numbers), self.dataset.scene.bodies
        now, count = found["current"], len(numbers)
        values = {name: now[path] for name, path in self._paths.items()}
        nodes = {name: now[name] for name in (*self._state, "present")}
        nodes["fixed"] = np.tile([body.fixed for body in bodies], (count, 1))
        for name, terms in self._terms.items():
            nodes[name] = _sum(terms, values, (count, len(bodies), *PROPERTIES[name]))
        edges = {"bodies": np.tile(self._bodies, (count, 1, 1)), "kind": np.tile(self._edge_kinds, (count, 1))}
        for name, terms in self._settings.items():
            edges[name] = _sum(terms, values, (count, len(self._bodies), *SPRING_SETTINGS[name]))
        active = self._touching(rollouts, numbers)
        for edge, name in enumerate(self._ties, len(self._bodies) - len(self._ties)):
            active[:, edge] = values[f"{name}.attached"] != 0
        active &= (self._edge_kinds != EDGE_KINDS.index("spring")) | (edges["stiffness"] + edges["damping"] > 0)
        edges["active"] = active & now["present"][:, self._bodies].all(axis=2)
        return {
            "nodes": nodes,
            "edges": edges,
            "globals": {name: values[name] for name in ("gravity",) if name in values},
            "next": {name: found["next"][name] for name in (*self._state, "present")},
        }

    def _touching(self, rollouts: Rollouts, numbers: Indices) -> Flags:
        """[N, edges], true for the contacts during the frame that ends at the current one."""
        assert rollouts.frames is not None
        active = np.zeros((len(numbers), len(self._bodies)), bool)
        if self.dataset.experiment.contacts:
            tables = [self._events(group) for group in rollouts.index[0].tolist()]
            sample = np.repeat(np.arange(len(tables)), [len(table) for table in tables])
            (rollout, first, last, edge), frame = np.concatenate(tables).T, rollouts.frames[sample, 0]
            on = (rollout == numbers[sample]) & (first <= frame) & (frame <= last) & (edge >= 0)
            active[sample[on], edge[on]] = True
        return active

    def _events(self, group: int) -> Indices:
        """A group's contact events: the rollout, the first and last frames, and the edge."""
        if group not in self._contacts:
            *columns, pairs = (
                self.dataset.read(f"contacts/{name}", group, group + 1)
                for name in ("rollout", "first", "last", "bodies")
            )
            self._contacts[group] = np.column_stack([*columns, self._contact_edge[tuple(pairs.T)]]).astype(np.int32)
            if len(self._contacts) > 2 * self.window:
                self._contacts.popitem(last=False)
        return self._contacts[group]


Terms = list[tuple[int, str]]
"""Variables, each with the node or the edge to which it is added."""


def _node_fields(
    dataset: Dataset, fields: str | Iterable[str] | None, hidden: bool
) -> tuple[list[str], dict[str, Terms]]:
    """Unasked, a property is left out if it is hidden for any body. A spring's force is an edge's, and no node's."""
    scene, springs = dataset.scene, _springs(dataset.scene)
    terms: dict[str, Terms] = {name: [] for name in PROPERTIES}
    for load in scene.loads:
        if load.kind != "joint" and load.variable in dataset.experiment.acting and load.variable not in springs:
            terms[load.kind].append((load.index, load.variable))
    for name in terms.keys() - {"force", "torque"}:
        named = ((index, f"{body.name}.{name}") for index, body in enumerate(scene.bodies))
        terms[name] = [term for term in named if term[1] in scene.variables]
    if fields is None:
        secret = {key for key in terms if any(is_secret(scene.variables[name], scene) for _, name in terms[key])}
        fields = [*STATE, *(name for name in terms if hidden or name not in secret)]
    names = [fields] if isinstance(fields, str) else list(fields)
    for name in names:
        if name not in (*STATE, *terms):
            raise InputError(f"nodes have no field {name!r}; {suggest(str(name), (*STATE, *terms))}")
    state = [name for name in STATE if name in names] or ["position"]
    return state, {name: terms[name] for name in terms if name in names}


def _springs(scene: Scene) -> dict[str, tuple[int, int]]:
    """Each spring's two bodies, which are the same one if it hangs from a point."""
    ends: dict[str, list[int]] = {}
    for load in scene.loads:
        setting = scene.variables.get(f"{load.variable}.stiffness")
        if setting and setting.kind == "spring.stiffness":
            ends.setdefault(load.variable, []).append(load.index)
    return {name: (bodies[0], bodies[-1]) for name, bodies in ends.items()}


def _sum(terms: Terms, values: Tree, shape: tuple[int, ...]) -> NDArray[Any]:
    """What has no term is zero, and a short `size` is padded with zeros."""
    total = np.zeros((*shape[:2], *(shape[2:] or (1,))), np.float32)
    for place, name in terms:
        value = values[name].reshape(len(total), -1)
        total[:, place, : value.shape[1]] += value
    return total.reshape(shape)
