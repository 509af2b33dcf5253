"""Correct the bounces of trees, one step late.

For a tree, Bullet reflects the speed that includes this step's gravity and loads, and adds the speed that undoes the
overlap. On a lively floor that would keep it hopping for ever. The excess is taken back as a load on the next step.
"""

import math

from butfor.compiled.kernels import routine
from butfor.compiled.structs import Record, Rows
from butfor.compiled.vectors import ZERO, Vector, add, cross, dot, scale, subtract
from butfor.sim.engines.pybullet.contacts import ends, impulse_of, rounded
from butfor.sim.engines.pybullet.tables import RECOVERY, record

SLOWEST_BOUNCE = 3.0
"""In a world with trees, an impact bounces only above this many times the speed that gravity adds in a step."""


@routine
def speed_along(work: Record, states: Rows, index: int, arm: Vector, normal: Vector) -> float:
    return 0.0 if work.bodies[index].fixed else dot(add(states[index].velocity, cross(states[index].spin, arm)), normal)


@routine
def owe(body: Record, force: Vector, arm: Vector) -> None:
    (x, y, z), (roll, pitch, yaw) = force, cross(arm, force)
    body.owed_force = add(body.owed_force, (rounded(x), rounded(y), rounded(z)))
    body.owed_torque = add(body.owed_torque, (rounded(roll), rounded(pitch), rounded(yaw)))


@routine
def correct_bounces(work: Record, points: Rows, count: int) -> None:
    earlier = work.earlier_state
    for index in range(work.body_count):
        work.bodies[index].owed_force, work.bodies[index].owed_torque = ZERO, ZERO
    for rank in range(count):
        point = points[rank]
        first, second = ends(work, point)
        if first < 0 or (work.bodies[first].rigid and work.bodies[second].rigid):
            continue
        a, b, normal = work.bodies[first], work.bodies[second], point.normal
        arm = subtract(point.on_first, (work.state if a.fixed else earlier)[first].position)
        other_arm = subtract(point.on_second, (work.state if b.fixed else earlier)[second].position)
        before = speed_along(work, earlier, first, arm, normal) - speed_along(work, earlier, second, other_arm, normal)
        after = speed_along(work, work.state, first, arm, normal)
        after -= speed_along(work, work.state, second, other_arm, normal)
        restitution = math.sqrt(a.restitution * b.restitution)
        reflected = after + RECOVERY * min(point.gap, 0.0) / work.step
        excess = after + restitution * min(before, 0.0)
        if restitution > 0 and excess > 0 and reflected > restitution * work.slowest_bounce / 2:
            impulse = impulse_of(work, point, first, second) * excess / (after + reflected / restitution)
            owe(a, scale(normal, -impulse / work.step), arm)
            owe(b, scale(normal, impulse / work.step), other_arm)
            record(work, first, second, -rounded(impulse))
