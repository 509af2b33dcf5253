"""Keep the normal force on a cylinder or capsule from turning it about its own axis.

Bullet finds one point of a line contact in each step, and keeps the others from earlier steps. On a rolling body those
lie behind the axis, so its weight drives it on, ever faster. The torque is taken back on the next step.
"""

from butfor.compiled.kernels import routine
from butfor.compiled.vectors import Z_AXIS, Vector, compose, cross, dot, rotate, scale, subtract
from butfor.sim.engines.pybullet.contacts import bodies_of, normal_impulse
from butfor.sim.engines.pybullet.corrections import correct_torque, lever_arm
from butfor.sim.engines.pybullet.world_records import BulletContactPoint, BulletWorldRecord


@routine
def correct_rolling(world: BulletWorldRecord, point: BulletContactPoint) -> None:
    """Add to the correction loads of a contact's bodies, where it lies on a cylinder or capsule."""
    first, second = bodies_of(world, point)
    force = scale(point.normal, normal_impulse(world, point) / world.step)
    _cancel_axial_torque(world, first, point.first_link, point.on_first, force)
    _cancel_axial_torque(world, second, point.second_link, point.on_second, scale(force, -1.0))


@routine
def _cancel_axial_torque(world: BulletWorldRecord, index: int, link: int, point: Vector, force: Vector) -> None:
    body = world.bodies[index]
    if body.fixed:
        return
    part = world.parts[body.first_part + link - body.link]
    if not part.has_axis:
        return
    orientation = world.previous_state[index].orientation
    axis = rotate(compose(orientation, part.orientation), Z_AXIS)
    from_part = subtract(lever_arm(world, index, point), rotate(orientation, part.position))
    correct_torque(body, scale(axis, -dot(axis, cross(from_part, force))))
