"""The causal graph as a picture, laid out by Graphviz."""

from butfor.errors import import_extra
from butfor.model.graph.causal_graph import Graph, GraphNode

MOST_EDGES = 400
"""Beyond this, the picture is unreadable and slow to lay out."""

_LINE_COLOR = "#69707c"
_TARGET_COLOR = "#e2007a"
_FILLS = {"body": "#dbe7f6", "joint": "#dbe7f6", "force": "#fdeccd", "outcome": "#d9efdf"}


def diagram(graph: Graph, targets: set[str]) -> bytes | None:
    """The graph as an SVG with the targets marked, or None if it is too large.

    Contact edges are left out, since they would join all bodies. A constant property shows only if it is a target.
    """
    shown = graph.without_constant_properties(targets)
    edges = [edge for edge in shown.edges if edge.kind != "contact"]
    if len(edges) > MOST_EDGES:
        return None
    picture = import_extra("pygraphviz", "report").AGraph(strict=False, directed=True)
    picture.graph_attr.update(rankdir="LR", nodesep=0.14, ranksep=0.4, bgcolor="transparent")
    picture.node_attr.update(shape="box", fontname="Helvetica", fontsize=11, height=0.28, width=0.4, margin="0.1,0.03")
    picture.edge_attr.update(color=_LINE_COLOR, arrowsize=0.6, fontname="Helvetica", fontsize=9, fontcolor=_LINE_COLOR)
    involved = targets | {edge.source for edge in edges} | {edge.target for edge in edges}
    for node in shown.nodes:
        if node.name in involved or node.kind != "body":
            picture.add_node(node.name, **_node_attributes(node, is_target=node.name in targets))
    for edge in edges:
        attributes = {"label": "lag 1"} if edge.kind == "equation" and edge.lag else {}
        picture.add_edge(edge.source, edge.target, **attributes)
    svg: bytes = picture.draw(format="svg", prog="dot")
    return svg


def _node_attributes(node: GraphNode, *, is_target: bool) -> dict[str, str | float]:
    styles = ["filled"]
    if node.kind not in ("body", "joint"):
        styles.append("rounded")
    if node.hidden:
        styles.append("dashed")
    return {
        "style": ",".join(styles),
        "fillcolor": _FILLS.get(node.kind, "white"),
        "color": _TARGET_COLOR if is_target else _LINE_COLOR,
        "penwidth": 1.8 if is_target else 0.8,
    }
