"""The shapes that a world's bodies are drawn as, and where each of them is in one frame."""

from typing import Any, NamedTuple

import numpy as np

from butfor.arrays import Floats
from butfor.compiled.lane_vectors import Vector, along, apply, dot, read, read_wide, rotation, widen, write
from butfor.compiled.lanes import WIDTH, Lanes, floor, highest, inlined, lowest, numbered, sqrt
from butfor.errors import InputError
from butfor.model.world import Part, World
from butfor.render.cameras import ACROSS, ALONG, PIXEL
from butfor.render.frames import Numbers
from butfor.render.meshes import LEAF_ROWS, NODE_ROWS, Forest
from butfor.render.smoothing import bulge, corner_normals

KINDS = {"sphere": 1, "capsule": 2, "cylinder": 3, "box": 4, "mesh": 5, "plane": 6}
SPHERE, CAPSULE, CYLINDER, BOX, MESH, PLANE = KINDS.values()

# The columns that a shape's description and its placement share. A placement of zeros is an absent shape.
KIND, BODY, ROOT, MARKED, BULGE = 0, 1, 2, 3, 4
# A description, in its body's frame. MIDDLE is the centre of a mesh's bounding box, in the part's frame.
IS_PART, SIZE, OFFSET, TURN, MIDDLE = 5, 6, 9, 12, 16
# A placement: the shape's three axes in the camera's frame, the camera in the shape's frame, half lengths (without a
# capsule's caps), and colours in linear light.
AXES, EYE, HALF, COLOR, MARK, PLACEMENT_WIDTH = 5, 14, 17, 20, 23, 26
# Bounds [groups of sixteen shapes, 8, 16] hold two rectangles: in pixels, and as the light sees the shape.
ON_SCREEN, IN_LIGHT = 0, 4


class Catalogue(NamedTuple):
    """One description a shape, planes last, and the trees of the meshes."""

    descriptions: Floats
    nodes: Numbers
    leaves: Numbers


def catalogue(world: World) -> Catalogue:
    forest = Forest()
    rows: list[tuple[float, ...]] = []
    for index, body in enumerate(world.bodies):
        if body.kind == "compound":
            rows += [_describe(part, index, body.name, forest) for part in body.parts if part.visible]
        else:
            marked = KINDS[body.kind] <= CYLINDER and not body.fixed
            rows.append((KINDS[body.kind], index, 0, marked, 0, False, 0, 0, 0, 0, 0, 0, 1, 0, 0, 0, 0, 0, 0))
    rows.sort(key=lambda row: row[KIND] == PLANE)
    return Catalogue(
        np.array(rows, np.float64).reshape(-1, MIDDLE + 3),
        np.array(forest.nodes, np.float32).reshape(-1, NODE_ROWS, WIDTH),
        np.array(forest.leaves, np.float32).reshape(-1, LEAF_ROWS, WIDTH),
    )


def _describe(part: Part, body: int, name: str, forest: Forest) -> tuple[float, ...]:
    root, height, size, middle = 0, 0.0, np.array(part.size), np.zeros(3)
    if part.kind == "mesh":
        corners = np.empty(0) if part.mesh is None else part.mesh.vertices[part.mesh.faces].astype(np.float64)
        if not corners.size or not np.isfinite(corners).all():
            raise InputError(f"a mesh of body '{name}' is empty or not finite; give it triangles with finite corners")
        low, high = corners.min(axis=(0, 1)), corners.max(axis=(0, 1))
        middle, margin = (low + high) / 2, 1e-4 * (high - low).max()
        normals = corner_normals(corners)
        root = forest.add(np.concatenate([corners - middle, normals], axis=1), margin)
        height, size = bulge(corners, normals), high - low + 4 * margin
    return KINDS[part.kind], body, root, False, height, True, *size, *part.position, *part.orientation, *middle


@inlined
def place(description: Any, bodies: Any, frame: int, camera: Any, placement: Any) -> None:
    """Fill in a shape's placement from its body's state and the camera's extrinsics."""
    position, orientation, sizes, colors = bodies
    body, kind = int(description[BODY]), description[KIND]
    turn, own_turn = rotation(orientation[frame, body]), rotation(description[TURN:])
    offset = along(read(description, OFFSET), apply(own_turn, read(description, MIDDLE)), 1.0)
    to_camera = read(camera[0], 0), read(camera[1], 0), read(camera[2], 0)
    centre = apply(to_camera, along(read(position[frame, body], 0), apply(turn, offset), 1.0))
    centre = along(centre, (camera[0, 3], camera[1, 3], camera[2, 3]), 1.0)
    size = read(description, SIZE) if description[IS_PART] else read(sizes[frame, body], 0)
    if kind == PLANE:
        half = 0.0, 0.0, 0.0
    elif kind <= CYLINDER:
        half = size[0], size[0], 0.0 if kind == SPHERE else size[1] / 2
    else:
        half = size[0] / 2, size[1] / 2, size[2] / 2
    if not np.isfinite(dot(centre, centre) + dot(half, half)):
        for column in range(PLACEMENT_WIDTH):
            placement[column] = 0
        return
    for column in range(AXES):
        placement[column] = description[column]
    write(placement, HALF, half)
    pale = colors[frame, body, 0] > 0.6 and colors[frame, body, 1] > 0.6 and colors[frame, body, 2] > 0.6
    for i in range(3):
        axis = apply(to_camera, apply(turn, (own_turn[0][i], own_turn[1][i], own_turn[2][i])))
        write(placement, AXES + 3 * i, axis)
        placement[EYE + i] = -dot(axis, centre)
        color = min(colors[frame, body, i], 1.0) if colors[frame, body, i] > 0 else 0.0
        placement[COLOR + i] = color * color
        placement[MARK + i] = 0.25 * color * color if pale else 0.62 + 0.38 * color * color


@inlined
def axes_of(placement: Any) -> tuple[Vector, Vector, Vector]:
    return read_wide(placement, AXES), read_wide(placement, AXES + 3), read_wide(placement, AXES + 6)


@inlined
def _put(bounds: Any, start: int, rectangle: tuple[float, float, float, float]) -> None:
    bounds[start], bounds[start + 1], bounds[start + 2], bounds[start + 3] = rectangle


@inlined
def bound(placement: Any, view: Any, bounds: Any) -> None:
    """Write the rectangles (left, right, top, bottom) that hold a shape. Pixels count from the image's centre."""
    kind = placement[KIND]
    _put(bounds, ON_SCREEN, (np.inf, -np.inf, np.inf, -np.inf))
    _put(bounds, IN_LIGHT, (np.inf, -np.inf, np.inf, -np.inf))
    if kind == PLANE and placement[EYE + 2] > 0:
        _put(bounds, ON_SCREEN, (-np.inf, np.inf, -np.inf, np.inf))
    if kind == PLANE or kind == 0:
        return
    # A sphere or a capsule is a point or a line, grown by a radius. Anything else lies within its box's corners.
    radius = placement[HALF] if kind <= CAPSULE else np.float32(0)
    axes, corner, number = axes_of(placement), widen((0.0, 0.0, 0.0)), numbered()
    for i in range(3):
        rest = floor(number * 0.5)
        reach = placement[HALF + i] - radius if i < 2 else placement[HALF + i]
        corner = along(corner, axes[i], ((number - rest * 2) * 2 - 1) * reach - placement[EYE + i])
        number = rest
    u, v = dot(corner, read_wide(view, ACROSS)), dot(corner, read_wide(view, ALONG))
    _put(bounds, IN_LIGHT, (lowest(u) - radius, highest(u) + radius, lowest(v) - radius, highest(v) + radius))
    if lowest(corner[2]) > radius:
        for i in range(2):
            low, high = _tangents(corner[i], corner[2], radius)
            bounds[ON_SCREEN + 2 * i], bounds[ON_SCREEN + 2 * i + 1] = low / view[PIXEL], high / view[PIXEL]
    elif highest(corner[2]) > -radius:
        _put(bounds, ON_SCREEN, (-np.inf, np.inf, -np.inf, np.inf))


@inlined
def _tangents(side: Lanes, depth: Lanes, radius: Any) -> tuple[Any, Any]:
    """The least and greatest slope of a line from the camera that touches one of these circles."""
    clearance = depth * depth - radius * radius
    reach = radius * sqrt(side * side + clearance)
    return lowest((side * depth - reach) / clearance), highest((side * depth + reach) / clearance)
