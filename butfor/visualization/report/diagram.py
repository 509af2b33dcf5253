"""The causal graph as a picture, laid out by Graphviz."""

from butfor.errors import import_extra
from butfor.model.graph.causal_graph import Graph

MOST_EDGES = 400
"""Beyond this, the picture is unreadable and slow to lay out."""

_FILLS = {"body": "#dbe7f6", "joint": "#dbe7f6", "force": "#fdeccd", "outcome": "#d9efdf"}


def diagram(graph: Graph, targets: set[str]) -> bytes | None:
    """An SVG without contact edges, which would join all bodies. A constant property shows only if it is a target."""
    shown = graph.without_constant_properties(targets)
    edges = [edge for edge in shown.edges if edge.kind != "contact"]
    if len(edges) > MOST_EDGES:
        return None
    picture = import_extra("pygraphviz", "report").AGraph(strict=False, directed=True)
    picture.graph_attr.update(rankdir="LR", nodesep=0.14, ranksep=0.4, bgcolor="transparent")
    picture.node_attr.update(shape="box", fontname="Helvetica", fontsize=11, height=0.28, width=0.4, margin="0.1,0.03")
    picture.edge_attr.update(color="#69707c", arrowsize=0.6, fontname="Helvetica", fontsize=9, fontcolor="#69707c")
    joined = targets | {name for edge in edges for name in (edge.source, edge.target)}
    for node in shown.nodes:
        if node.name in joined or node.kind != "body":
            picture.add_node(
                node.name,
                style="filled" + ",rounded" * (node.kind not in ("body", "joint")) + ",dashed" * node.hidden,
                fillcolor=_FILLS.get(node.kind, "white"),
                color="#e2007a" if node.name in targets else "#69707c",
                penwidth=1.8 if node.name in targets else 0.8,
            )
    for edge in edges:
        lagged = edge.kind == "equation" and edge.lag
        picture.add_edge(edge.source, edge.target, **({"label": "lag 1"} if lagged else {}))
    svg: bytes = picture.draw(format="svg", prog="dot")
    return svg
