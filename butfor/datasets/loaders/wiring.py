"""The nodes and edges that a scene can have, and the variables that give their features."""

import itertools
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from butfor.arrays import Indices
from butfor.model.experiment import Experiment
from butfor.model.scene import Scene
from butfor.model.world import NO_PARENT, can_collide

NODE_SHAPES = {"mass": (), "size": (3,), "friction": (), "restitution": (), "force": (3,), "torque": (3,)}
EDGE_SHAPES = {"attached": (), "stiffness": (), "length": (), "damping": (), "anchor": (3,)}
"""Each feature's shape for one node or edge."""

LOAD_FEATURES = ("force", "torque")


class EdgeKind(IntEnum):
    """The codes in a sample's `edges["kind"]`."""

    CONTACT = 0
    JOINT = 1
    SPRING = 2


class Term(NamedTuple):
    """A variable that is added to a feature of the node or the edge with the index `owner`."""

    owner: int
    variable: str


class _Tie(NamedTuple):
    """One edge. `name` is that of its joint or spring."""

    kind: EdgeKind
    bodies: tuple[int, int]
    name: str = ""


@dataclass(frozen=True)
class GraphEdges:
    """All the E edges that a scene can have: contacts, then joints, then springs.

    Attributes:
        bodies: [E, 2], with the same body twice for a tie to the world.
        kinds: [E], each an `EdgeKind`.
        terms: The variables that make up each feature.
    """

    bodies: Indices
    kinds: Indices
    terms: dict[str, list[Term]]


def node_terms(experiment: Experiment) -> dict[str, list[Term]]:
    """Return the variables that make up each feature of the nodes. A spring's force is an edge's, and no node's."""
    scene = experiment.scene
    springs = _spring_ends(scene)
    applied = [load for load in scene.loads if load.variable in experiment.acting and load.variable not in springs]
    features = {}
    for feature in NODE_SHAPES:
        if feature in LOAD_FEATURES:
            features[feature] = [Term(load.index, load.variable) for load in applied if load.kind == feature]
        else:
            properties = [Term(index, f"{body.name}.{feature}") for index, body in enumerate(scene.bodies)]
            features[feature] = [term for term in properties if term.variable in scene.variables]
    return features


def graph_edges(experiment: Experiment, shown: Collection[str]) -> GraphEdges:
    """Return a scene's edges, without any joint or spring that the variables in `shown` do not tell of."""
    ties = list(_ties(experiment, shown))
    terms: dict[str, list[Term]] = {feature: [] for feature in EDGE_SHAPES}
    for index, tie in enumerate(ties):
        # A joint's stiffness and damping are its motor's, which are no features of the edge.
        features = EDGE_SHAPES if tie.kind == EdgeKind.SPRING else ("attached",)
        for feature in features:
            variable = f"{tie.name}.{feature}"
            if variable in experiment.scene.variables:
                terms[feature].append(Term(index, variable))
    bodies = np.array([tie.bodies for tie in ties], np.int64).reshape(-1, 2)
    kinds = np.array([tie.kind for tie in ties], np.int64)
    return GraphEdges(bodies, kinds, terms)


def _ties(experiment: Experiment, shown: Collection[str]) -> Iterator[_Tie]:
    scene = experiment.scene
    if experiment.contacts:
        for first, second in itertools.combinations(range(len(scene.bodies)), 2):
            if can_collide(scene.bodies[first], scene.bodies[second]):
                yield _Tie(EdgeKind.CONTACT, (first, second))
    for joint in scene.joints:
        if f"{joint.name}.attached" in shown:
            other_end = joint.child if joint.parent == NO_PARENT else joint.parent
            yield _Tie(EdgeKind.JOINT, (joint.child, other_end), joint.name)
    for name, ends in _spring_ends(scene).items():
        if name in shown:
            yield _Tie(EdgeKind.SPRING, ends, name)


def _spring_ends(scene: Scene) -> dict[str, tuple[int, int]]:
    """Return each spring's two bodies by its name, or the same body twice if it is tied to the world."""
    pulled: dict[str, list[int]] = {}
    for load in scene.loads:
        stiffness = scene.variables.get(f"{load.variable}.stiffness")
        if stiffness and stiffness.kind == "spring.stiffness":
            pulled.setdefault(load.variable, []).append(load.index)
    return {name: (bodies[0], bodies[-1]) for name, bodies in pulled.items()}
