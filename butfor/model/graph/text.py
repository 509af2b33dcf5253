"""A graph as text, Mermaid, DOT or JSON. Names are identifiers with dots, so they need no escaping."""

import json
from collections import defaultdict
from collections.abc import Callable
from dataclasses import asdict

from butfor.model.graph.causal_graph import Edge, Graph


def as_text(graph: Graph) -> str:
    """One line for each node: its equation, or for a body what moves it."""
    sources: dict[tuple[str, str], list[str]] = defaultdict(list)
    for edge in graph.edges:
        sources[edge.target, edge.kind].append(edge.source)
    lines = []
    for node in graph.nodes:
        notes = ["hidden"] * node.hidden + [node.kind] * (node.kind not in ("variable", "property"))
        line = f"{node.name} = {node.equation}" if node.equation else node.name
        if moved_by := sources[node.name, "physics"]:
            line += f" <- {', '.join(moved_by)}"
        if touched_by := sources[node.name, "contact"]:
            line += f"{';' if moved_by else ' <-'} on contact: {', '.join(touched_by)}"
        lines.append(f"{line}  [{', '.join(notes)}]" if notes else line)
    return "\n".join(lines)


def as_mermaid(graph: Graph) -> str:
    """Bodies are boxes, hidden variables have dashed outlines, and contact edges are dotted."""
    ids = {node.name: f"n{index}" for index, node in enumerate(graph.nodes)}
    lines = ["flowchart LR", "    classDef hidden stroke-dasharray: 4 3"]
    for node in graph.nodes:
        shape = f'["{node.name}"]' if node.kind in ("body", "joint") else f'(["{node.name}"])'
        lines.append(f"    {ids[node.name]}{shape}{':::hidden' if node.hidden else ''}")
    for edge in graph.edges:
        arrow = "-.->" if edge.kind == "contact" else "-->"
        lines.append(f"    {ids[edge.source]} {arrow}{'|lag 1|' if _shows_lag(edge) else ''} {ids[edge.target]}")
    return "\n".join(lines)


def as_dot(graph: Graph) -> str:
    lines = ["digraph {", "    rankdir=LR"]
    for node in graph.nodes:
        shape = "box" if node.kind in ("body", "joint") else "ellipse"
        lines.append(f'    "{node.name}" [shape={shape}{", style=dashed" if node.hidden else ""}]')
    for edge in graph.edges:
        style = " [style=dotted]" if edge.kind == "contact" else ' [label="lag 1"]' if _shows_lag(edge) else ""
        lines.append(f'    "{edge.source}" -> "{edge.target}"{style}')
    return "\n".join([*lines, "}"])


def as_json(graph: Graph) -> str:
    return json.dumps(asdict(graph), indent=1)


def _shows_lag(edge: Edge) -> bool:
    """Motion always takes time, so only an equation's lag is worth a label."""
    return edge.kind == "equation" and edge.lag > 0


FORMATS: dict[str, Callable[[Graph], str]] = {"text": as_text, "mermaid": as_mermaid, "dot": as_dot, "json": as_json}
