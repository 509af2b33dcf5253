"""The contacts of two geoms at the moment in the last step at which they met.

A collision function gives the shortest way out of an overlap, which need not be the way in. A box that has run 8 mm
into a kerb of 1 mm would be lifted onto it. So a deep manifold is compared with the one at first touch.
"""

import math

from butfor.compiled.kernels import inlined, routine
from butfor.compiled.vectors import ZERO, Vector, add, add_scaled, cross, dot, length, scale, subtract, turned
from butfor.sim.engines.mujoco.contact_scratch import Manifold
from butfor.sim.engines.mujoco.geoms import collide_geoms, place_geom
from butfor.sim.engines.mujoco.manifolds import depth_of, resize_manifold
from butfor.sim.engines.mujoco.native import PLANE_GEOM, SPHERE_GEOM
from butfor.sim.engines.mujoco.tables import RigidBody
from butfor.sim.engines.mujoco.workspace import Workspace
from butfor.sim.engines.pairs import CONTACT_MARGIN

SHALLOW = 2.5e-4
"""The normal of an overlap below this depth, in metres, is trusted."""

SAME_WAY = math.cos(0.05)
"""The way out is the way in if their cosine is above this."""

MOST_ADVANCES = 5


@inlined
def restore_first_touch(work: Workspace, index: int) -> None:
    """Replace a manifold by the one at first touch, if their normals differ. A plane's and two balls' hardly can."""
    manifold = work.contact_scratch[0].manifolds[index]
    first = work.geoms[manifold.first_geom].type
    second = work.geoms[manifold.second_geom].type
    if PLANE_GEOM in (first, second) or first == second == SPHERE_GEOM or depth_of(work, manifold) <= SHALLOW:
        return
    count = _find_first_touch(work, manifold)
    if count > 0:
        resize_manifold(work, index, count)
        for rank in range(manifold.end - manifold.start):
            found = work.geom_contacts[rank]
            contact = work.contacts[manifold.start + rank]
            contact.gap = found.dist
            contact.point = found.pos
            contact.normal = found.normal


@routine
def _find_first_touch(work: Workspace, manifold: Manifold) -> int:
    """Fill `work.geom_contacts` with a manifold's contacts at first touch, carried on to the present, and count them.

    There are none if the geoms did not meet in the last step, or met with the normal that they have now.
    """
    present = work.contacts[manifold.start]
    a = work.bodies[present.first]
    b = work.bodies[present.second]
    speed = length(subtract(_velocity(b), _velocity(a)))
    if speed * work.step < SHALLOW:
        return 0

    # Newton's method on the distance, from the start of the step.
    time = work.step
    count = 0
    for _ in range(MOST_ADVANCES):
        _place_earlier(work, present.first, manifold.first_geom, time)
        _place_earlier(work, present.second, manifold.second_geom, time)
        found = collide_geoms(work, manifold.first_geom, manifold.second_geom, speed * time + CONTACT_MARGIN)
        if found == 0:
            break
        nearest = work.geom_contacts[0]
        for index in range(1, found):
            if work.geom_contacts[index].dist < nearest.dist:
                nearest = work.geom_contacts[index]
        closing = _closing_speed(a, b, nearest.pos, nearest.normal, time)
        if nearest.dist < -SHALLOW or closing * time <= max(nearest.dist, 0.0):
            break
        if nearest.dist < CONTACT_MARGIN:
            count = found if dot(nearest.normal, present.normal) < SAME_WAY else 0
            break
        time -= (nearest.dist - CONTACT_MARGIN / 2) / closing
    _place_earlier(work, present.first, manifold.first_geom, 0.0)
    _place_earlier(work, present.second, manifold.second_geom, 0.0)

    # The points keep their place on the faster body.
    carrier = _velocity(a) if length(_velocity(a)) > length(_velocity(b)) else _velocity(b)
    kept = 0
    for index in range(count):
        contact = work.geom_contacts[index]
        contact.dist -= time * _closing_speed(a, b, contact.pos, contact.normal, time)
        contact.pos = add_scaled(contact.pos, carrier, time)
        if contact.dist < CONTACT_MARGIN:
            work.geom_contacts[kept] = contact
            kept += 1
    return kept


@routine
def _velocity(body: RigidBody) -> Vector:
    return body.velocity if body.awake else ZERO


@routine
def _place_earlier(work: Workspace, index: int, geom: int, time: float) -> None:
    body = work.bodies[index]
    position = add_scaled(body.position, _velocity(body), -time)
    orientation = body.orientation
    if body.awake and time > 0:
        orientation = turned(orientation, scale(body.angular_velocity, -time))
    place_geom(work, work.shapes[index].shape, geom, position, orientation)


@routine
def _closing_speed(a: RigidBody, b: RigidBody, point: Vector, normal: Vector, time: float) -> float:
    """How fast two bodies approached each other along a normal, at a point, `time` ago."""
    return dot(subtract(_point_velocity(a, point, time), _point_velocity(b, point, time)), normal)


@routine
def _point_velocity(body: RigidBody, point: Vector, time: float) -> Vector:
    if not body.awake:
        return ZERO
    lever = subtract(point, add_scaled(body.position, body.velocity, -time))
    return add(body.velocity, cross(body.angular_velocity, lever))
