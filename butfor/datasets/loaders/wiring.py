"""The nodes and edges that a scene can have, and the variables that describe them."""

import itertools
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from butfor.arrays import Indices
from butfor.model.experiment import Experiment
from butfor.model.scene import Scene

CONTACT, JOINT, SPRING = range(3)
NODE_SHAPES = {"mass": (), "size": (3,), "friction": (), "restitution": (), "force": (3,), "torque": (3,)}
EDGE_SHAPES = {"attached": (), "stiffness": (), "length": (), "damping": (), "anchor": (3,)}

Terms = list[tuple[int, str]]
"""Variables, each with the node or the edge to which it is added."""


@dataclass(frozen=True)
class Edges:
    """`bodies` is [E, 2], with the same body twice if it is tied to the world. Contacts come first."""

    bodies: Indices
    kinds: Indices
    terms: dict[str, Terms]


def node_terms(experiment: Experiment) -> dict[str, Terms]:
    """A spring's force is an edge's, and no node's."""
    scene, springs = experiment.scene, _springs(experiment.scene)
    terms = {
        key: [
            (i, f"{body.name}.{key}") for i, body in enumerate(scene.bodies) if f"{body.name}.{key}" in scene.variables
        ]
        for key in NODE_SHAPES
    }
    loads = [load for load in scene.loads if load.variable in experiment.acting and load.variable not in springs]
    return terms | {
        key: [(load.index, load.variable) for load in loads if load.kind == key] for key in ("force", "torque")
    }


def edges_of(experiment: Experiment, shown: Collection[str]) -> Edges:
    """A joint or spring is left out unless the variables that would tell of it are `shown`."""
    scene = experiment.scene
    found = [
        (CONTACT, "", (i, j))
        for (i, a), (j, b) in itertools.combinations(enumerate(scene.bodies), 2)
        if experiment.contacts and not (a.fixed and b.fixed) and not (a.assembly and a.assembly == b.assembly)
    ]
    found += [
        (JOINT, joint.name, (joint.child, joint.parent if joint.parent >= 0 else joint.child))
        for joint in scene.joints
        if f"{joint.name}.attached" in shown
    ]
    found += [(SPRING, name, ends) for name, ends in _springs(scene).items() if name in shown]
    terms = {
        key: [
            (edge, f"{name}.{key}")
            for edge, (kind, name, _) in enumerate(found)
            if (kind == SPRING or key == "attached") and f"{name}.{key}" in scene.variables
        ]
        for key in EDGE_SHAPES
    }
    bodies = np.array([ends for *_, ends in found], np.int64).reshape(-1, 2)
    return Edges(bodies, np.array([kind for kind, *_ in found], np.int64), terms)


def _springs(scene: Scene) -> dict[str, tuple[int, int]]:
    ends: dict[str, list[int]] = {}
    for load in scene.loads:
        setting = scene.variables.get(f"{load.variable}.stiffness")
        if setting and setting.kind == "spring.stiffness":
            ends.setdefault(load.variable, []).append(load.index)
    return {name: (bodies[0], bodies[-1]) for name, bodies in ends.items()}
