"""Small worlds with moving bodies, for the renderer's tests and benchmark."""

import numpy as np
from scipy.spatial import ConvexHull
from scipy.spatial.transform import Rotation

from butfor.model.world import Part, Solid, Triangles, World
from butfor.render import Frames

FLOOR = Solid("floor", "plane", fixed=True)
COLORS = [
    (0.85, 0.25, 0.2),
    (0.2, 0.45, 0.85),
    (0.95, 0.75, 0.2),
    (0.25, 0.65, 0.4),
    (0.6, 0.35, 0.75),
    (0.95, 0.5, 0.2),
]
SIZES = {
    "sphere": (0.12, 0, 0),
    "box": (0.24, 0.18, 0.14),
    "cylinder": (0.09, 0.2, 0),
    "capsule": (0.07, 0.18, 0),
    "compound": (0, 0, 0),
}


def torus(radius, thickness, around, across, centre=(0, 0, 0)):
    """A ring of 2 * around * across triangles."""
    i, j = np.mgrid[:around, :across]
    u, v = 2 * np.pi * i / around, 2 * np.pi * j / across
    reach = radius + thickness * np.cos(v)
    vertices = np.stack([reach * np.cos(u), reach * np.sin(u), thickness * np.sin(v)], axis=-1).reshape(-1, 3)
    a, b, c, d = (
        ((i + di) % around * across + (j + dj) % across).ravel() for di, dj in ((0, 0), (1, 0), (1, 1), (0, 1))
    )
    return Triangles(vertices + centre, np.concatenate([np.stack([a, b, c], axis=1), np.stack([a, c, d], axis=1)]))


def hull(points):
    """The convex hull of points, with its faces wound outwards."""
    found = ConvexHull(points)
    a, b, c = points[found.simplices].transpose(1, 0, 2)
    outwards = (np.cross(b - a, c - a) * found.equations[:, :3]).sum(axis=1) > 0
    return Triangles(points, np.where(outwards[:, None], found.simplices, found.simplices[:, ::-1]))


def faceted(kind, count=400):
    """A primitive of the size in SIZES as a mesh: the hull of its furthest points in `count` even directions."""
    z, turn = (2 * np.arange(count) + 1) / count - 1, np.arange(count) * np.pi * (3 - 5**0.5)
    around = np.stack([np.cos(turn), np.sin(turn), 0 * z], axis=1)
    directions = around * np.sqrt(1 - z * z)[:, None] + np.outer(z, (0, 0, 1))
    if kind == "box":
        return hull(np.sign(directions + 1e-9) * SIZES[kind] / 2)
    radius, height, _ = SIZES[kind]
    return hull((around if kind == "cylinder" else directions) * radius + np.outer(np.sign(z), (0, 0, height / 2)))


def ring(name="ring", around=40, across=16):
    return Solid(name, "compound", parts=(Part("mesh", mesh=torus(0.11, 0.04, around, across)),))


def tool():
    """Every kind of part, each moved and turned, and one that is not drawn."""
    tilt = (0.8, 0.6, 0.0, 0.0)
    parts = (
        Part("box", (0.1, 0.06, 0.05), (0.1, 0, 0), tilt),
        Part("sphere", (0.05, 0, 0), (-0.12, 0, 0)),
        Part("cylinder", (0.025, 0.2, 0), (0, 0, 0), (0.5**0.5, 0, 0.5**0.5, 0)),
        Part("capsule", (0.025, 0.1, 0), (0.1, 0.02, 0.05), (0.8, 0, 0.6, 0)),
        Part("mesh", position=(0, 0.02, 0), orientation=tilt, mesh=torus(0.06, 0.02, 24, 10, (-0.03, 0.01, 0.04))),
        Part("sphere", (0.3, 0, 0), visible=False),
    )
    return Solid("tool", "compound", parts=parts)


def primitives(*kinds):
    return [Solid(f"{kind}{index}", kind) for index, kind in enumerate(kinds)]


def every_shape():
    return [*primitives("sphere", "box", "cylinder", "capsule"), ring(), tool()]


def carousel(bodies, count, orbit=0.0):
    """A floor, and bodies that circle, bounce and tumble in every frame. The camera circles at `orbit` rad/s."""
    time = np.arange(count)[:, None] / 30
    index = np.arange(len(bodies))
    angle = 2 * np.pi * index / len(bodies) + 0.9 * time
    reach = 0.5 + 0.12 * np.sin(2 * time + 2 * index)
    position = np.stack([reach * np.cos(angle), reach * np.sin(angle), 0.17 + 0.2 * np.sin(3 * time + index) ** 2], -1)
    spins = np.random.default_rng(0).normal(0, 1.5, (len(bodies), 3))
    turns = Rotation.from_rotvec(((time[..., None] + 1) * spins).reshape(-1, 3)).as_quat(scalar_first=True)
    bearing = -1.2 + orbit * time[:, 0]
    frames = Frames(
        position=np.insert(position, 0, 0, axis=1).astype(np.float32),
        orientation=np.insert(turns.reshape(count, -1, 4), 0, (1, 0, 0, 0), axis=1).astype(np.float32),
        size=[(0, 0, 0), *(SIZES[body.kind] for body in bodies)],
        color=[(0.8, 0.8, 0.78), *(COLORS[i % len(COLORS)] for i in index)],
        camera_position=np.stack([2 * np.cos(bearing), 2 * np.sin(bearing), np.full(count, 0.9)], axis=-1),
        look_at=(0, 0, 0.25),
        field_of_view=45,
        light_direction=(0.4, 0.35, -1),
        light_color=(1, 1, 1),
        ambient=0.4,
    )
    return World((FLOOR, *bodies)), frames
