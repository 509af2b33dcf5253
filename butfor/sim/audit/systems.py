"""Judges the energy of each system: a set of bodies that contacts, joints and springs have connected.

A fixed body connects nothing, and neither do two bodies at rest. A system may lose any energy in a frame in which it
has friction, an inelastic contact, a damped joint or a joint near a limit. The shares below are of the most energy
that it has had in play: its kinetic energy, or the work done on its bodies.
"""

from butfor.compiled.kernels import routine
from butfor.compiled.vectors import add_scaled, dot, length
from butfor.model.failures import Failure
from butfor.sim.audit.tables import Ledger, convict
from butfor.sim.engines.pairs import CONTACT_MARGIN, NO_BODY
from butfor.sim.engines.protocol import UNLOCKED

MOST_GAIN = 0.02
MOST_LOSS = 0.05

SLOWEST_SPEED = 1e-3
"""Motion slower than this, in m/s, is within the tolerance of the engines' solvers."""

FASTEST_RECOVERY = 0.05
"""The largest share of an overlap that an engine undoes in a step. That does work against the contact's force."""

ENERGY_GAINED = int(Failure.ENERGY_GAINED)
ENERGY_LOST = int(Failure.ENERGY_LOST)


@routine
def connect(ledger: Ledger, first: int, second: int) -> None:
    """Make one system of two bodies' systems, if both are movable and one has moved. `second` may be `NO_BODY`."""
    if second == NO_BODY or ledger.body_facts[first].fixed or ledger.body_facts[second].fixed:
        return
    a = ledger.bodies[first]
    b = ledger.bodies[second]
    kept = min(a.system, b.system)
    dropped = max(a.system, b.system)
    if kept == dropped or not (a.moved or b.moved):
        return
    system = ledger.systems[kept]
    joining = ledger.systems[dropped]
    system.drift += joining.drift
    system.most_kinetic += joining.most_kinetic
    system.most_work += joining.most_work
    system.resolution += joining.resolution
    system.most_lag_work += joining.most_lag_work
    for index in range(ledger.body_count):
        if ledger.bodies[index].system == dropped:
            ledger.bodies[index].system = kept


@routine
def note_contact(ledger: Ledger, index: int, other: int, impulse: float) -> None:
    """Note on the sums at a movable body's own index what its contact with another has done in this frame."""
    body = ledger.bodies[index]
    touched = ledger.bodies[other]
    sums = ledger.sums[index]
    sums.dissipates |= body.restitution * touched.restitution < 1 or body.friction * touched.friction > 0
    sums.excused |= body.edited or touched.edited
    depth = max(body.depth, ledger.overlap[index])
    if not ledger.body_facts[other].fixed:
        depth = min(depth, max(touched.depth, ledger.overlap[other]))
    sums.recovery_work += impulse * FASTEST_RECOVERY * depth / ledger.step


@routine
def note_joint(ledger: Ledger, index: int) -> None:
    """Note on the sums at its child's index what a joint has done in this frame."""
    joint = ledger.joints[index]
    state = ledger.joint_state[index]
    sums = ledger.sums[ledger.joint_facts[index].child]
    lowest = min(joint.start_angle, state.angle)
    highest = max(joint.start_angle, state.angle)
    clearance = min(lowest - joint.lower, joint.upper - highest)
    travel = max(abs(joint.start_velocity), abs(state.velocity)) * ledger.step * ledger.substeps
    sums.dissipates |= joint.damping > 0 or clearance <= travel + CONTACT_MARGIN
    sums.excused |= clearance < -CONTACT_MARGIN or joint.locked != 0
    sums.most_work += joint.energy_in_play

    # An engine may take a jointed body's step in parts. Its velocity then lags by less than the accounts assume.
    child = ledger.joint_facts[index].child
    body = ledger.bodies[child]
    power = dot(add_scaled(body.force, body.gravity, body.mass), ledger.state[child].velocity)
    sums.lag_work += (power + joint.load * state.velocity) * ledger.step / 2


@routine
def add_to_system(ledger: Ledger, index: int, speed: float) -> None:
    """Add a movable body, whose surface has moved at `speed`, to its system's sums. Bodies must come in order."""
    body = ledger.bodies[index]
    sums = ledger.sums[body.system]
    if body.system != index:
        own = ledger.sums[index]
        sums.dissipates |= own.dissipates
        sums.excused |= own.excused
        sums.recovery_work += own.recovery_work
        sums.most_work += own.most_work
        sums.lag_work += own.lag_work
    if body.system == index or body.kinetic > ledger.bodies[sums.suspect].kinetic:
        sums.suspect = index
    sums.excused |= body.locked_axes != UNLOCKED
    sums.gain += body.gain
    sums.most_work += abs(body.work)
    if not body.moved:
        return
    sums.moved = True
    sums.start_kinetic += body.start_kinetic
    sums.kinetic += body.kinetic
    sums.speed = max(sums.speed, speed)
    force = length(add_scaled(body.force, body.gravity, body.mass))
    distance = CONTACT_MARGIN + force / body.mass * ledger.step * ledger.step
    sums.resolution += force * distance + body.mass * SLOWEST_SPEED * SLOWEST_SPEED


@routine
def judge_system(ledger: Ledger, index: int) -> None:
    """Carry a system's sums for this frame into its drift, and fail the world if that is too large."""
    system = ledger.systems[index]
    sums = ledger.sums[index]
    system.most_kinetic = max(system.most_kinetic, sums.start_kinetic, sums.kinetic)
    system.most_work = max(system.most_work, sums.most_work)
    system.resolution = max(system.resolution, sums.resolution)

    gain = sums.gain
    if gain > 0:
        gain = 0.0 if sums.excused else max(gain - sums.recovery_work, 0.0)
    if sums.dissipates or sums.excused:
        # What was lost by right cannot pay for a later gain.
        system.drift = max(system.drift + gain, 0.0)
    else:
        system.drift += gain

    energy = max(system.most_kinetic, system.most_work)
    system.most_lag_work = max(system.most_lag_work, abs(sums.lag_work))
    resolution = system.resolution + system.most_lag_work
    if system.drift > MOST_GAIN * energy + resolution:
        convict(ledger, ENERGY_GAINED, sums.suspect)
    elif -system.drift > MOST_LOSS * energy + resolution:
        convict(ledger, ENERGY_LOST, sums.suspect)
