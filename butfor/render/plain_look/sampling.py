"""Draws one tile, with adaptive anti-aliasing. Each pass traces a packet with one ray through each pixel.

1. The *centres* give depth, mask and a first colour. If they show an edge, go to 3.
2. If anything could lie between the centres and the tile's border, a *probe* stretches the packet out to the border.
   It only looks for an edge.
3. Where there is an edge, four more passes are averaged with the centres.
"""

import numpy as np
from numpy.typing import NDArray

from butfor.compiled.kernels import inlined
from butfor.compiled.lane_vectors import Vectors, splat_vector
from butfor.compiled.lanes import TILE, absolute, bits, floor, lane, lane_indices, splat
from butfor.compiled.structs import Record
from butfor.compiled.vectors import ZERO, add, scale
from butfor.render.geometry.culling import NOWHERE, Rectangle, union
from butfor.render.geometry.tracing import Stage, camera_rays, closest_hits, sunlight
from butfor.render.images import Images, TileCorner, store_color, store_geometry
from butfor.render.plain_look.lighting import shade
from butfor.render.plain_look.materials import surfaces_at

_PASSES = np.array(
    [
        (1, 0, 0),
        (TILE / (TILE - 1), 0, 0),
        # With the centre, these form a lattice in which no two samples share a row or a column.
        (1, 0.2, 0.4),
        (1, -0.4, 0.2),
        (1, -0.2, -0.4),
        (1, 0.4, -0.2),
    ],
    dtype=[("stretch", np.float32), ("shift_x", np.float32), ("shift_y", np.float32)],
)
"""Each pass's samples: the pixels' centres, stretched from the tile's centre and then shifted, in pixels."""

_CENTRES = 0
_PROBE = 1
_FIRST_EXTRA = 2

_INNER_LANE = TILE + 1
_EDGE_THRESHOLD = 0.06
"""A tile has an edge if any sample's signature differs by more than this from that of an inner pixel's centre."""


@inlined
def draw_tile(
    stage: Stage, paints: NDArray[np.void], view: Record, tile: Rectangle, images: Images, corner: TileCorner
) -> Rectangle:
    """Draw a tile into `images`, and return the rectangle in the light in which it looked for shadows."""
    searched = NOWHERE
    total = splat_vector(ZERO)
    samples = 0
    inner_signature = splat(0)
    # One loop serves all passes, so that the tracer is inlined only once.
    current = _CENTRES
    while current < len(_PASSES):
        directions = _sample_directions(view, tile, _PASSES[current])
        hits = closest_hits(stage, tile, directions)
        if current == _CENTRES:
            store_geometry(images, corner, hits.depth, hits.body_number)
            if not len(images.rgb):
                return searched

        surfaces = surfaces_at(stage, paints, view, tile, directions, hits)
        sun = sunlight(stage, view, directions, hits)
        searched = union(searched, sun.searched)
        shading = shade(view, directions, hits, surfaces, sun.cosine)
        if current != _PROBE:
            total = add(total, shading.color)
            samples += 1
        if current == _CENTRES:
            inner_signature = splat(lane(shading.signature, _INNER_LANE))

        if current >= _FIRST_EXTRA:
            current += 1
        elif bits(absolute(shading.signature - inner_signature) > _EDGE_THRESHOLD):
            current = _FIRST_EXTRA
        elif current == _CENTRES and (sun.any_tested or hits.solids_tested > 0 or hits.planes_tested > 1):
            current = _PROBE
        else:
            break
    store_color(images, corner, scale(total, 1 / samples))
    return searched


@inlined
def _sample_directions(view: Record, tile: Rectangle, sampling: Record) -> Vectors:
    row = floor(lane_indices() * (1 / TILE))
    column = lane_indices() - row * TILE
    middle = (TILE - 1) / 2
    x = (column - middle) * sampling.stretch + (tile.left + TILE / 2 + sampling.shift_x)
    y = (row - middle) * sampling.stretch + (tile.top + TILE / 2 + sampling.shift_y)
    return camera_rays(view, x, y)
