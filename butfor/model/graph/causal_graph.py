"""The causal graph that a scene's equations and bodies imply."""

import itertools
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Literal

from butfor.model.expressions.operators import OPERATORS
from butfor.model.expressions.programs import Node, Rate
from butfor.model.expressions.text import program_text
from butfor.model.properties import Role
from butfor.model.scene import Scene, Variable

NodeKind = Literal["variable", "property", "force", "outcome", "body", "joint"]


@dataclass(frozen=True)
class GraphNode:
    """A variable, or the whole moving state of a body or a joint. `equation` is for people to read.

    `noise` says how often its own equation draws, if it does.
    """

    name: str
    kind: NodeKind
    hidden: bool = False
    constant: bool = False
    equation: str = ""
    noise: Literal["", "episode", "frame"] = ""


@dataclass(frozen=True)
class Edge:
    """`source` at one frame can change `target` `lag` frames later. The edges of lag 0 form no cycle.

    An "equation" edge is a name that the target's equation mentions. A "physics" edge always acts, through the laws of
    motion. A "contact" edge acts only in the episodes in which the two bodies touch.
    """

    source: str
    target: str
    lag: int = 0
    kind: Literal["equation", "physics", "contact"] = "equation"


@dataclass(frozen=True)
class Graph:
    nodes: tuple[GraphNode, ...]
    edges: tuple[Edge, ...]

    def parents(self, name: str) -> list[str]:
        return list(dict.fromkeys(edge.source for edge in self.edges if edge.target == name))

    def without_constant_properties(self, targets: Collection[str] = ()) -> "Graph":
        """The graph as people draw it. A constant property stays only if it is among the `targets`."""
        kept = {node.name: node for node in self.nodes if not node.constant or node.name in targets}
        edges = (edge for edge in self.edges if edge.source in kept and edge.target in kept)
        return Graph(
            tuple(kept.values()), tuple(edge for edge in edges if edge.source != edge.target or edge.kind == "equation")
        )


def graph_of(scene: Scene) -> Graph:
    constants: set[str] = set()
    for variable in scene.equations:
        if _is_constant_property(variable, constants):
            constants.add(variable.name)
    nodes = [_node(variable, variable.name in constants, scene) for variable in scene.equations]
    nodes += [GraphNode(body.name, "body") for body in scene.bodies]
    nodes += [GraphNode(joint.name, "joint") for joint in scene.joints]
    equations = (edge for each in scene.equations for node in each.equation for edge in edges_into(each, node, scene))
    return Graph(tuple(nodes), tuple(dict.fromkeys([*equations, *_physics(scene), *_contacts(scene)])))


def edges_into(variable: Variable, node: Node, scene: Scene) -> list[Edge]:
    """The edges that one operation of an equation accounts for."""
    if node.op == "touching":
        return [Edge(body, variable.name) for body in node.name.split()]
    if node.op in ("variable", "state", "previous"):
        return [Edge(scene.node(node.name), variable.name, lag=int(node.op == "previous"))]
    return []


def children_among(variables: Iterable[Variable]) -> dict[str, list[str]]:
    """For each name, those of these variables whose equations read its present value."""
    children: dict[str, list[str]] = {}
    for variable in variables:
        for node in variable.equation:
            if node.op == "variable":
                children.setdefault(node.name, []).append(variable.name)
    return children


def reach(names: Iterable[str], steps: dict[str, list[str]]) -> set[str]:
    """These names, and all that following `steps` leads to."""
    found = set(names)
    frontier = list(found)
    while frontier:
        new = set(steps.get(frontier.pop(), ())) - found
        found |= new
        frontier += new
    return found


def _is_constant_property(variable: Variable, constants: set[str]) -> bool:
    """Whether nothing but such properties decides it, as with the poses of a robot's links."""
    setting = bool(variable.kind) and (variable.role != Role.LOAD or "." in variable.name)
    return setting and all(
        node.op in OPERATORS or node.op in ("constant", "item") or (node.op == "variable" and node.name in constants)
        for node in variable.equation
    )


def _node(variable: Variable, constant: bool, scene: Scene) -> GraphNode:
    kind: NodeKind = "force" if variable.role == Role.LOAD else "property" if variable.kind else "variable"
    if scene.rates[variable.name] == Rate.OUTCOME:
        kind = "outcome"
    ops, text = {node.op for node in variable.equation}, program_text(variable.equation)
    noise: Literal["", "episode", "frame"] = "frame" if "frame_noise" in ops else "episode" if "noise" in ops else ""
    return GraphNode(variable.name, kind, variable.hidden, constant, text, noise)


def _physics(scene: Scene) -> Iterable[Edge]:
    for variable in scene.equations:
        if variable.role in (Role.PARAMETER, Role.INITIAL) and variable.name != "gravity":
            at_once = variable.role == Role.INITIAL or variable.kind in ("body.present", "joint.attached")
            yield Edge(variable.name, variable.name.rpartition(".")[0], int(not at_once), "physics")
    for load in scene.loads:
        owner = (scene.joints if load.kind == "joint" else scene.bodies)[load.index]
        if load.kind == "joint" or not scene.bodies[load.index].fixed:
            yield from (Edge(source, owner.name, 1, "physics") for source in (load.variable, load.point) if source)
        yield from (Edge(switch, load.variable, 0, "physics") for switch in scene.switches[load.variable])
    for body in scene.bodies:
        if not body.fixed:
            yield from (Edge(source, body.name, 1, "physics") for source in ("gravity", body.name))
    for joint in scene.joints:
        for body in (scene.bodies[index] for index in (joint.parent, joint.child) if index >= 0):
            yield Edge(body.name, joint.name, 1, "physics")
            if not body.fixed:
                yield Edge(joint.name, body.name, 1, "physics")


def _contacts(scene: Scene) -> Iterable[Edge]:
    for source, target in itertools.permutations(scene.bodies, 2):
        if not target.fixed and not (source.assembly and source.assembly == target.assembly):
            yield Edge(source.name, target.name, 1, "contact")
