"""The outline that marks what an intervention acts on."""

from collections import defaultdict

import numpy as np
from scipy import ndimage

from butfor.arrays import Flags
from butfor.datasets.pixels.video import Video
from butfor.model.graph.causal_graph import graph_of
from butfor.model.scene import Scene
from butfor.visualization.panels import ACCENT

# Sizes in pixels.
_LINE_OFFSET = 2.5
_LINE_HALF_WIDTH = 1.5
_SMOOTHING = 0.7
_MARGIN = 5


def bodies_under(target: str, scene: Scene) -> list[int]:
    """The indices of the bodies that a variable belongs to, or else of its nearest descendants among the bodies.

    A plane has no outline, so it is left out.
    """
    children = defaultdict(set)
    for edge in graph_of(scene).edges:
        children[edge.source].add(edge.target)
    frontier = {scene.node(target)}
    visited = set(frontier)
    while frontier:
        owners = {name if name in scene.body_index else name.rpartition(".")[0] for name in frontier}
        reached = [index for index, body in enumerate(scene.bodies) if body.name in owners]
        if reached:
            return [index for index in reached if scene.bodies[index].kind != "plane"]
        frontier = {child for name in frontier for child in children[name]} - visited
        visited |= frontier
    return []


def draw_outline(picture: Video, inside: Flags) -> None:
    """Draw a soft line in one picture [H, W, 3], around the pixels that are `inside` [H, W]."""
    rows, columns = np.nonzero(inside)
    box = (
        slice(max(rows.min() - _MARGIN, 0), rows.max() + _MARGIN + 1),
        slice(max(columns.min() - _MARGIN, 0), columns.max() + _MARGIN + 1),
    )
    distance = ndimage.gaussian_filter(ndimage.distance_transform_edt(~inside[box]), _SMOOTHING)
    opacity = np.clip(_LINE_HALF_WIDTH - np.abs(distance - _LINE_OFFSET), 0, 1)[..., None]
    # The half makes the conversion to bytes round to the nearest.
    picture[box] = picture[box] * (1 - opacity) + opacity * ACCENT + 0.5
