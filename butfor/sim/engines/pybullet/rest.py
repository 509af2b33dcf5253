"""Rest. An island of rigid bodies that has settled is made static, and a world of such takes no steps.

Bullet's own sleep would let a near miss wake a body. Here only a contact that is reported does.
"""

from butfor.compiled.kernels import routine
from butfor.compiled.structs import Record
from butfor.compiled.vectors import ZERO, length, subtract
from butfor.sim.engines.pybullet.gaps import gap_in, may_collide
from butfor.sim.engines.pybullet.native import external, submit
from butfor.sim.engines.pybullet.poses import write
from butfor.sim.engines.pybullet.tables import CONTACT_MARGIN, moving, record

STILL_SPEED = 1e-4
"""No point of a settled body moves faster than this, in m/s. One that touches nothing does not move at all."""

STILL_GAIN = 1e-5
"""Nor has it gained speed faster than this, in m/s², over `STILL_STEPS`."""

STILL_STEPS = 12

NEVER_SLEEP, SLEEP = 2, 8

dynamics_command = external("b3InitChangeDynamicsInfo", "p p")
set_mass = external("b3ChangeDynamicsInfoSetMass", "i piid")
set_inertia = external("b3ChangeDynamicsInfoSetLocalInertiaDiagonal", "i piip")
set_activation = external("b3ChangeDynamicsInfoSetActivationState", "i pii")


@routine
def set_asleep(work: Record, index: int, asleep: bool) -> None:
    body, command = work.bodies[index], dynamics_command(work.client)
    body.asleep, body.settled, body.calm = asleep, False, 0
    work.numbers[0], work.numbers[1], work.numbers[2] = body.inertia
    set_mass(command, body.uid, -1, 0.0 if asleep else body.mass)
    set_inertia(command, body.uid, -1, int(work.numbers))
    set_activation(command, body.uid, SLEEP if asleep else NEVER_SLEEP)
    submit(work.client, command)


@routine
def wake(work: Record, index: int) -> None:
    """Have a body settle anew, and wake its island if that sleeps."""
    body = work.bodies[index]
    body.settled, body.calm = False, 0
    if body.asleep:
        for other in range(work.body_count):
            if work.bodies[other].asleep and work.bodies[other].island == body.island:
                set_asleep(work, other, False)


@routine
def take_load(work: Record, index: int, load: Record) -> None:
    """A new load wakes a body, unless the body is in contact and the change is as slight as a drag on jitter."""
    body = work.bodies[index]
    body.force, body.torque = load.force, load.torque
    x, y, z = body.inertia
    push, twist = length(subtract(load.force, body.felt_force)), length(subtract(load.torque, body.felt_torque))
    if not push / body.mass + twist * body.reach / min(x, y, z) <= (STILL_GAIN if body.touching else 0.0):
        body.felt_force, body.felt_torque = load.force, load.torque
        wake(work, index)


@routine
def wake_touched(work: Record, index: int) -> None:
    """Wake the sleepers that a body touches, before a step in which they would be an immovable wall."""
    for other in range(work.body_count):
        near = work.bodies[other].asleep and may_collide(work, index, other)
        if near and gap_in(work, work.bodies, work.state, index, other) <= CONTACT_MARGIN:
            record(work, index, other, 0.0)
            wake(work, other)


@routine
def settle(work: Record) -> None:
    """Put to sleep each island whose bodies have all settled."""
    for index in range(work.body_count):
        body, state = work.bodies[index], work.state[index]
        body.restless = False
        if moving(body):
            speed = length(state.velocity) + length(state.spin) * body.reach
            if body.rigid and (speed == 0 or (speed < STILL_SPEED and body.touching)):
                if body.calm % STILL_STEPS == 0:
                    body.settled |= body.calm > 0 and speed <= body.earlier_speed + STILL_GAIN * STILL_STEPS * work.step
                    body.earlier_speed = speed
                body.calm += 1
            else:
                body.settled, body.calm = False, 0
            work.bodies[body.island].restless |= not body.settled
    for index in range(work.body_count):
        body, state = work.bodies[index], work.state[index]
        if body.settled and not work.bodies[body.island].restless:
            state.velocity, state.spin, body.share = ZERO, ZERO, 1.0
            write(work, index, body.uid)
            set_asleep(work, index, True)
