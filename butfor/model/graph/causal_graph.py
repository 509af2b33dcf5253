"""The causal graph that a scene's equations and bodies imply."""

import itertools
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Literal

from butfor.model.expressions.programs import Node, Rate
from butfor.model.expressions.text import program_text
from butfor.model.properties import Role
from butfor.model.scene import Scene, Variable
from butfor.model.world import can_collide

NodeKind = Literal["variable", "property", "force", "outcome", "body", "joint"]
EdgeKind = Literal["equation", "physics", "contact"]
NoiseRate = Literal["", "episode", "frame"]

_SWITCHES = ("body.present", "joint.attached")


@dataclass(frozen=True)
class GraphNode:
    """A variable, or the whole moving state of a body or a joint.

    Attributes:
        constant: Whether it is a property that is the same in every episode.
        equation: Its right-hand side, for people to read.
        noise: How often its own equation draws, or empty if it does not.
    """

    name: str
    kind: NodeKind
    hidden: bool = False
    constant: bool = False
    equation: str = ""
    noise: NoiseRate = ""


@dataclass(frozen=True)
class Edge:
    """Says that `source` at one frame can change `target` `lag` frames later. The edges of lag 0 form no cycle.

    An "equation" edge is a name that the target's equation mentions. A "physics" edge always acts, through the laws of
    motion. A "contact" edge acts only in the episodes in which the two bodies touch.
    """

    source: str
    target: str
    lag: int = 0
    kind: EdgeKind = "equation"


@dataclass(frozen=True)
class Graph:
    """A scene's causal graph. Its equation edges come first."""

    nodes: tuple[GraphNode, ...]
    edges: tuple[Edge, ...]

    def parents(self, name: str) -> list[str]:
        """Return the sources of the edges into the node `name`, each once."""
        return list(dict.fromkeys(edge.source for edge in self.edges if edge.target == name))

    def without_constant_properties(self, targets: Collection[str] = ()) -> "Graph":
        """Return the graph as people draw it: without constant properties, and without each body's edge to itself.

        Args:
            targets: Constant properties to keep, such as those that arms set.
        """
        nodes = tuple(node for node in self.nodes if not node.constant or node.name in targets)
        names = {node.name for node in nodes}
        edges = []
        for edge in self.edges:
            is_own_motion = edge.source == edge.target and edge.kind != "equation"
            if edge.source in names and edge.target in names and not is_own_motion:
                edges.append(edge)
        return Graph(nodes, tuple(edges))


def graph_of(scene: Scene) -> Graph:
    """Return the causal graph of a scene.

    Args:
        scene: A finished scene, such as `find_scene("push")()` or a dataset's `scene`.

    Returns:
        A node for each variable, body and joint, and every edge that can act in some episode. Nodes are `hidden` if
        they are withheld when nothing intervenes.
    """
    # Both modules build on this one.
    from butfor.model.experiment import Experiment
    from butfor.model.visibility import with_withheld_marked

    constants: set[str] = set()
    for variable in scene.equations:
        if _is_constant_property(variable, constants):
            constants.add(variable.name)
    nodes = [_variable_node(variable, scene, constant=variable.name in constants) for variable in scene.equations]
    nodes += [GraphNode(body.name, "body") for body in scene.bodies]
    nodes += [GraphNode(joint.name, "joint") for joint in scene.joints]
    edges = itertools.chain(
        equation_edges(scene), _property_edges(scene), _load_edges(scene), _motion_edges(scene), _contact_edges(scene)
    )
    return with_withheld_marked(Graph(tuple(nodes), tuple(dict.fromkeys(edges))), Experiment(scene))


def equation_edges(scene: Scene) -> tuple[Edge, ...]:
    """Return the edges for the names that equations mention, each once, in the order of the equations."""
    edges = []
    for variable in scene.equations:
        for node in variable.equation:
            edges += edges_into(variable, node, scene)
    return tuple(dict.fromkeys(edges))


def edges_into(variable: Variable, node: Node, scene: Scene) -> list[Edge]:
    """Return the edges that one operation of an equation accounts for."""
    if node.op == "touching":
        return [Edge(body, variable.name) for body in node.touching_bodies]
    if node.reads_value:
        return [Edge(scene.node(node.name), variable.name, lag=0 if node.reads_present_value else 1)]
    return []


def children_among(variables: Iterable[Variable]) -> dict[str, list[str]]:
    """Return, for each name, those of these variables whose equations read its present value."""
    children: dict[str, list[str]] = {}
    for variable in variables:
        for node in variable.equation:
            if node.op == "variable":
                children.setdefault(node.name, []).append(variable.name)
    return children


def reach(names: Iterable[str], steps: Mapping[str, list[str]]) -> set[str]:
    """Return these names, and all those that following `steps` from them leads to."""
    found = set(names)
    frontier = list(found)
    while frontier:
        new = set(steps.get(frontier.pop(), ())) - found
        found |= new
        frontier += new
    return found


def _is_constant_property(variable: Variable, constants: set[str]) -> bool:
    """Return whether a property follows from numbers and `constants` alone, as the poses of a robot's links do."""
    if not variable.kind or variable.is_declared_load:
        return False
    for node in variable.equation:
        reads_constant = node.op == "variable" and node.name in constants
        if not (node.is_constant or node.is_pure or node.op == "item" or reads_constant):
            return False
    return True


def _variable_node(variable: Variable, scene: Scene, *, constant: bool) -> GraphNode:
    kind: NodeKind = "variable"
    if scene.rates[variable.name] == Rate.OUTCOME:
        kind = "outcome"
    elif variable.role == Role.LOAD:
        kind = "force"
    elif variable.kind:
        kind = "property"

    noise: NoiseRate = ""
    if any(node.draws_each_frame for node in variable.equation):
        noise = "frame"
    elif any(node.draws for node in variable.equation):
        noise = "episode"
    return GraphNode(variable.name, kind, variable.hidden, constant, program_text(variable.equation), noise)


def _property_edges(scene: Scene) -> Iterator[Edge]:
    """Yield an edge from each property that an engine reads to the body or joint that has it."""
    for variable in scene.equations:
        owner, _, _ = variable.name.rpartition(".")
        if owner and variable.role in (Role.PARAMETER, Role.INITIAL):
            acts_at_once = variable.role == Role.INITIAL or variable.kind in _SWITCHES
            yield Edge(variable.name, owner, lag=0 if acts_at_once else 1, kind="physics")


def _load_edges(scene: Scene) -> Iterator[Edge]:
    """Yield the edges from each load to what it moves, and to each load from what switches it off."""
    for load in scene.loads:
        owner = scene.joints[load.index] if load.kind == "joint" else scene.bodies[load.index]
        if load.kind == "joint" or not scene.bodies[load.index].fixed:
            yield Edge(load.variable, owner.name, lag=1, kind="physics")
            if load.point:
                yield Edge(load.point, owner.name, lag=1, kind="physics")
        for switch in scene.switches[load.variable]:
            yield Edge(switch, load.variable, lag=0, kind="physics")


def _motion_edges(scene: Scene) -> Iterator[Edge]:
    """Yield the edges to each movable body from the world's properties and its own past, and those along joints."""
    of_world = [variable.name for variable in scene.equations if variable.kind.startswith("world.")]
    for body in scene.bodies:
        if not body.fixed:
            for source in (*of_world, body.name):
                yield Edge(source, body.name, lag=1, kind="physics")
    for joint in scene.joints:
        for end in joint.ends:
            body = scene.bodies[end]
            yield Edge(body.name, joint.name, lag=1, kind="physics")
            if not body.fixed:
                yield Edge(joint.name, body.name, lag=1, kind="physics")


def _contact_edges(scene: Scene) -> Iterator[Edge]:
    for source, target in itertools.permutations(scene.bodies, 2):
        if not target.fixed and can_collide(source, target):
            yield Edge(source.name, target.name, lag=1, kind="contact")
