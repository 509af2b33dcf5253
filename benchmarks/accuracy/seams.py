"""Surfaces of several pieces, and steps between them. A case's docstring is its label in the table."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import numpy as np
from scipy.spatial.transform import Rotation
from trimesh.creation import box as box_mesh

from benchmarks.accuracy.rig import (
    POSITION,
    VX,
    Body,
    Reading,
    Setup,
    Vector,
    ball,
    box,
    floor,
    turn,
    valid_states,
)
from butfor.arrays import Floats
from butfor.model.world import Part, Triangles

THICKNESS = 0.1
TILE = 0.3
TILE_COUNT = 8
FRICTION = 0.1

CUT = 1e-6
"""The width of the cuts between a mesh's pieces, and the difference in their heights, in metres."""


def _mesh_piece(size: Vector, centre: Vector) -> Part:
    mesh = box_mesh(size)
    return Part("mesh", mesh=Triangles(np.add(mesh.vertices, centre), np.array(mesh.faces)))


def _sled() -> Body:
    """A block of 15 by 10 by 5 cm, in three pieces."""
    pieces = tuple(_mesh_piece((0.05 - CUT, 0.1, 0.05), (0.05 * k, 0, CUT * k)) for k in (-1, 0, 1))
    inertia = ((0.001, 0.0, 0.0), (0.0, 0.0021, 0.0), (0.0, 0.0, 0.0027))
    return Body("compound", position=(0, 0, 0.025), parts=pieces, inertia=inertia)


ACROSS = turn((1, 0, 0), math.pi / 2)
ALONG = turn((0, 1, 0), math.pi / 2)

RIDERS = {
    "box": box((0.1, 0.1, 0.1), (0, 0, 0.05), orientation=turn((0, 0, 1), 0.5)),
    "ball": ball(0.05, (0, 0, 0.05)),
    "puck": Body("cylinder", (0.05, 0.03, 0), (0, 0, 0.015)),
    "can": Body("cylinder", (0.05, 0.1, 0), (0, 0, 0.05), ACROSS),
    "capsule": Body("capsule", (0.03, 0.2, 0), (0, 0, 0.03), ALONG),
    "sled": _sled(),
}
"""Bodies that lie on the plane z = 0."""

# Two rows, so that the riders also run along a seam.
_TILE_CENTRES = [(TILE * k, y, -THICKNESS / 2) for k in range(TILE_COUNT) for y in (-0.48, 0.52)]

SLAB = [box((6, 2, THICKNESS), (0, 0, -THICKNESS / 2), fixed=True)]
FLOORS = {
    "tiles": [box((TILE, 1, THICKNESS), centre, fixed=True) for centre in _TILE_CENTRES],
    "mesh": [
        Body(
            "compound",
            fixed=True,
            parts=tuple(
                _mesh_piece((TILE - CUT, 1, THICKNESS + CUT * (k % 3)), centre)
                for k, centre in enumerate(_TILE_CENTRES)
            ),
        )
    ],
    "planks": [
        floor(position=(0, 0, -THICKNESS)),
        *(box((TILE, 1, THICKNESS), (TILE * k, 0, -THICKNESS / 2), mass=20) for k in range(TILE_COUNT)),
    ],
}
"""Surfaces that are the same as `SLAB` where the riders go."""


def _tilted(body: Body, slope: float) -> Body:
    """A body after the world has turned about the y axis."""
    tilt = Rotation.from_rotvec((0, slope, 0))
    orientation = tilt * Rotation.from_quat(body.orientation, scalar_first=True)
    return replace(
        body,
        position=tilt.apply(body.position),
        velocity=tilt.apply(body.velocity),
        orientation=orientation.as_quat(scalar_first=True),
    )


def _distances(engine: str, surface: Sequence[Body], rider: Body) -> Floats:
    """How far a rider goes in 0.75 s, after each of several launches."""
    setups = []
    launches = product((0.8, 2.0), ((0, 0, 0), (0.6, 0.03, 0), (0, 0.03, 0.05)))
    for speed, (restitution, drop, slope) in launches:
        start = np.add(rider.position, (0.03, 0, drop))
        launched = replace(rider, position=start, velocity=(speed, 0.03 * speed, 0))
        bodies = [
            replace(body, friction=10 if body.kind == "plane" else FRICTION, restitution=restitution)
            for body in (*surface, launched)
        ]
        setups.append(Setup([_tilted(body, slope) for body in bodies]))
    start, end = valid_states(engine, setups, 1, every=180)[:, :, -1, POSITION]
    return np.linalg.norm(end - start, axis=1)


def seams(engine: str) -> list[Reading]:
    """Six shapes slide, roll or bounce over flush seams at 0.8 and 2 m/s, level or tilted"""
    on_slab = np.array([_distances(engine, SLAB, rider) for rider in RIDERS.values()])
    readings = []
    for name, surface in FLOORS.items():
        distances = np.array([_distances(engine, surface, rider) for rider in RIDERS.values()])
        errors = abs(distances / on_slab - 1)
        readings.append(Reading.worst_of(f"distance over {name}, relative to one slab", errors, bound=0.02))
    return readings


def kerb(engine: str) -> list[Reading]:
    """A frictionless cube meets a step of 1 or 3 mm at 0.3 to 5 m/s"""
    side = 0.1
    cases = list(product((0.001, 0.003), (0.3, 1, 2, 5), (0.002, 0.005, 0.008)))
    setups = []
    for height, speed, distance in cases:
        lower = box((1, 1, THICKNESS), (-0.5, 0, -THICKNESS / 2), fixed=True)
        upper = box((1, 1, THICKNESS), (0.5, 0, height - THICKNESS / 2), fixed=True)
        cube = box((side,) * 3, (-side / 2 - distance, 0, side / 2), velocity=(speed, 0, 0), friction=0)
        setups.append(Setup([lower, upper, cube]))
    speeds_after = valid_states(engine, setups, 8)[:, :, -1, VX]
    speeds = np.array(cases)[:, 1]
    # The speed at the first step that shows the impact.
    struck = (speeds_after < 0.99 * speeds).argmax(axis=0)
    kept = speeds_after[struck, np.arange(len(cases))] / speeds
    # It pivots on its lower front edge, about which its angular momentum is kept: m v a / 2 = (2/3) m a² ω.
    exact = 3 / 8
    return [Reading.worst_of("share of its speed that it keeps", abs(kept - exact), bound=0.15)]
