"""Take back the energy that Bullet sometimes adds to free bodies."""

import math

from butfor.compiled.kernels import routine
from butfor.compiled.structs import Record
from butfor.compiled.vectors import (
    Quaternion,
    Vector,
    add,
    add_scaled,
    compose,
    dot,
    inverse,
    multiply,
    rotate,
    scale,
    subtract,
)
from butfor.sim.engines.pybullet.poses import write
from butfor.sim.engines.pybullet.tables import moving


@routine
def through(body: Record, orientation: Quaternion, moments: Vector, vector: Vector) -> Vector:
    """A world-frame vector, multiplied by a tensor that has these moments on the body's principal axes."""
    frame = compose(orientation, body.axes)
    return rotate(frame, multiply(moments, rotate(inverse(frame), vector)))


@routine
def unhindered(work: Record, index: int) -> tuple[Vector, Vector]:
    """The velocity and spin that a free body would have after this step, but for its contacts."""
    body, earlier = work.bodies[index], work.earlier_state[index]
    x, y, z = body.inertia
    pull = add_scaled(work.gravity, add(body.force, body.owed_force), 1 / body.mass)
    twist = through(body, earlier.orientation, (1 / x, 1 / y, 1 / z), add(body.torque, body.owed_torque))
    return add_scaled(earlier.velocity, pull, work.step), add_scaled(earlier.spin, twist, work.step)


@routine
def free(body: Record) -> bool:
    return bool(body.joint < 0 and body.next_member < 0)


@routine
def limit_energy(work: Record) -> None:
    """Weaken an island's impulses to the `share` that adds no energy, which Newton's rule with friction may exceed.

    Islands with joints are left alone, since their motors do work.
    """
    for index in range(work.body_count):
        body, state = work.bodies[index], work.state[index]
        body.loss, body.gain, body.share = 0.0, 0.0, 1.0
        island = work.bodies[body.island]
        if moving(body) and not free(body):
            island.loss = -math.inf
        elif moving(body) and body.touching:
            # The impulses, scaled by s, add energy in proportion to s * (s * gain - 2 * loss).
            velocity, spin = unhindered(work, index)
            push, twist = subtract(state.velocity, velocity), subtract(state.spin, spin)
            moment = through(body, work.earlier_state[index].orientation, body.inertia, twist)
            island.loss -= body.mass * dot(push, velocity) + dot(moment, spin)
            island.gain += body.mass * dot(push, push) + dot(moment, twist)
    for index in range(work.body_count):
        body, state = work.bodies[index], work.state[index]
        island = work.bodies[body.island]
        if 0 < 2 * island.loss < island.gain:
            (velocity, spin), island.share = unhindered(work, index), 2 * island.loss / island.gain
            excess = scale(subtract(state.velocity, velocity), 1 - island.share)
            state.position = add_scaled(state.position, excess, -work.step)
            state.velocity = subtract(state.velocity, excess)
            state.spin = add_scaled(spin, subtract(state.spin, spin), island.share)
            write(work, index, body.uid)
