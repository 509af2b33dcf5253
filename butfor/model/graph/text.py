"""A graph as text, Mermaid, DOT or JSON. Names are identifiers with dots, so they need no escaping."""

import json
from collections import defaultdict
from collections.abc import Callable
from dataclasses import asdict

from butfor.model.graph.causal_graph import Edge, Graph, GraphNode


def as_text(graph: Graph) -> str:
    """Return one line for each node: its equation, or for a body what moves it."""
    sources: dict[tuple[str, str], list[str]] = defaultdict(list)
    for edge in graph.edges:
        sources[edge.target, edge.kind].append(edge.source)
    lines = [
        _text_line(node, moved_by=sources[node.name, "physics"], touched_by=sources[node.name, "contact"])
        for node in graph.nodes
    ]
    return "\n".join(lines)


def as_mermaid(graph: Graph) -> str:
    """Return a Mermaid flowchart. Bodies are boxes, hidden variables are dashed, and contact edges are dotted."""
    ids = {node.name: f"n{index}" for index, node in enumerate(graph.nodes)}
    lines = ["flowchart LR", "    classDef hidden stroke-dasharray: 4 3"]
    for node in graph.nodes:
        shape = f'["{node.name}"]' if _is_box(node) else f'(["{node.name}"])'
        style = ":::hidden" if node.hidden else ""
        lines.append(f"    {ids[node.name]}{shape}{style}")
    for edge in graph.edges:
        arrow = "-.->" if edge.kind == "contact" else "-->"
        label = "|lag 1|" if _shows_lag(edge) else ""
        lines.append(f"    {ids[edge.source]} {arrow}{label} {ids[edge.target]}")
    return "\n".join(lines)


def as_dot(graph: Graph) -> str:
    """Return a Graphviz digraph in the same style as `as_mermaid`."""
    lines = ["digraph {", "    rankdir=LR"]
    for node in graph.nodes:
        shape = "box" if _is_box(node) else "ellipse"
        style = ", style=dashed" if node.hidden else ""
        lines.append(f'    "{node.name}" [shape={shape}{style}]')
    for edge in graph.edges:
        line = f'    "{edge.source}" -> "{edge.target}"'
        if edge.kind == "contact":
            line += " [style=dotted]"
        elif _shows_lag(edge):
            line += ' [label="lag 1"]'
        lines.append(line)
    lines.append("}")
    return "\n".join(lines)


def as_json(graph: Graph) -> str:
    return json.dumps(asdict(graph), indent=1)


FORMATS: dict[str, Callable[[Graph], str]] = {"text": as_text, "mermaid": as_mermaid, "dot": as_dot, "json": as_json}


def _text_line(node: GraphNode, *, moved_by: list[str], touched_by: list[str]) -> str:
    line = f"{node.name} = {node.equation}" if node.equation else node.name

    causes = []
    if moved_by:
        causes.append(", ".join(moved_by))
    if touched_by:
        causes.append(f"on contact: {', '.join(touched_by)}")
    if causes:
        line += f" <- {'; '.join(causes)}"

    notes = []
    if node.hidden:
        notes.append("hidden")
    if node.kind not in ("variable", "property"):
        notes.append(node.kind)
    if notes:
        line += f"  [{', '.join(notes)}]"
    return line


def _is_box(node: GraphNode) -> bool:
    return node.kind in ("body", "joint")


def _shows_lag(edge: Edge) -> bool:
    # Motion always takes time, so only an equation's lag is worth a label.
    return edge.kind == "equation" and edge.lag > 0
