"""Write one island's locks, motors, limits and contacts as the rows of MuJoCo's constraint problem, in that order.

A row has a reference acceleration `aref` and a compliance R. With `a` its acceleration in the solution, its force is
(aref - a) / R, within the bounds of its kind: a motor's strength, a limit's one direction, or a contact's cone.
"""

import math

from butfor.compiled.kernels import inlined, routine
from butfor.compiled.vectors import X_AXIS, Y_AXIS, Vector, cross, dot, length, scale, subtract
from butfor.sim.engines.motors import LIMIT_RECOVERY, force_limit, motor_force, motor_inertia
from butfor.sim.engines.mujoco.jacobian import add_row, entries_of, inverse_mass, scale_row
from butfor.sim.engines.mujoco.law import CONTACT_ROWS, SOFTNESS, target_speed
from butfor.sim.engines.mujoco.locks import add_lock_rows
from butfor.sim.engines.mujoco.native import CONTACT_ROW, LIMIT_ROW, MOTOR_ROW, MjData
from butfor.sim.engines.mujoco.tables import NO_DOF, PointContact, RowBlock
from butfor.sim.engines.mujoco.workspace import Workspace, body_jacobian
from butfor.sim.engines.pairs import CONTACT_MARGIN
from butfor.sim.engines.primitives import SPHERE

LEAST_FRICTION = 1e-5
"""MuJoCo's elliptic cone divides by the coefficient. For a smaller one, the tangents' rows are scaled down instead."""

STEEPEST_SUPPORT = 0.5
"""A contact may bear weight if the cosine of its normal with the vertical is above this."""

LIMIT_SOFTNESS = 1e-6
"""A joint limit's compliance, as a share of its inverse effective mass."""

MOST_MASS_RATIO = 100.0
"""A contact is as stiff as if the island's heaviest body had at most this many times the contact's effective mass."""

LEAST_SOFTNESS_SHARE = 1e-4
"""Yet it keeps this share of its own compliance, or the solver would run out of digits."""

IMMOVABLE = 1e-12
"""A contact's bodies cannot move at its point if its inverse mass is below this share of the heaviest body's."""


@routine
def add_joint_rows(work: Workspace, member_count: int) -> None:
    """Add the locks and the motors of `work.members`, and then their joints' limits."""
    problem = work.problem[0]
    for rank in range(member_count):
        add_lock_rows(work, work.members[rank])
        if work.bodies[work.members[rank]].joint_dof != NO_DOF:
            _add_motor(work, work.members[rank])
    problem.nf = problem.nefc

    for rank in range(member_count):
        index = work.members[rank]
        if work.bodies[index].joint_dof != NO_DOF:
            joint = work.joints[work.bodies[index].joint]
            _add_limit(work, index, 1.0, joint.angle - joint.lower)
            _add_limit(work, index, -1.0, joint.upper - joint.angle)
    problem.nl = problem.nefc - problem.nf


@routine
def _add_motor(work: Workspace, index: int) -> None:
    """A motor is a row of dry friction, whose force is linear in the acceleration until it reaches the strength."""
    problem = work.problem[0]
    joint = work.joints[work.bodies[index].joint]
    inertia = motor_inertia(joint, work.step)
    if inertia > 0 and joint.strength > 0:
        row = _add_joint_row(work, index, MOTOR_ROW, 1.0)
        problem.efc_aref[row] = motor_force(joint, joint.angle, joint.velocity) / inertia
        problem.efc_frictionloss[row] = force_limit(joint)
        _set_compliance(problem, row, 1 / inertia)


@routine
def _add_limit(work: Workspace, index: int, direction: float, distance: float) -> None:
    """Let a joint reach a limit in this step and go no further, or move it some of the way back from beyond.

    `direction` is the sign of a velocity away from the limit. `distance` is negative beyond it, and infinite for none.
    """
    if not distance < math.inf:
        return
    problem = work.problem[0]
    joint = work.joints[work.bodies[index].joint]
    least_speed = -distance / work.step
    if distance < 0:
        least_speed *= LIMIT_RECOVERY * (work.step / work.whole_step)
    row = _add_joint_row(work, index, LIMIT_ROW, direction)
    problem.efc_aref[row] = (least_speed - direction * joint.velocity) / work.step
    _set_compliance(problem, row, LIMIT_SOFTNESS * inverse_mass(work, row, row))


@routine
def _add_joint_row(work: Workspace, index: int, kind: int, direction: float) -> int:
    """Add a row along the joint that holds a body, and return its index."""
    row = add_row(work, kind, 0, index, index)
    block = work.first_blocks[row]
    entries = entries_of(work, block)
    jacobian = body_jacobian(work, index)
    for dof in range(block.dof_count):
        entries[dof] = direction * jacobian[dof].joint
    return row


@routine
def add_contact_rows(work: Workspace, contact: PointContact, rank: int, heaviest_mass: float) -> None:
    """Add the rows of an island's contact number `rank`, and fill `work.targets[rank]`."""
    problem = work.problem[0]
    row = problem.nefc
    normal = contact.normal
    tangent = _perpendicular(normal)
    for direction in (normal, tangent, cross(normal, tangent)):
        _add_direction(work, contact, rank, direction)
    problem.efc_J_rowsuper[row] = 2
    problem.efc_J_rowsuper[row + 1] = 1

    compliance = _contact_compliance(work, row, heaviest_mass)
    for axis in range(CONTACT_ROWS):
        _set_compliance(problem, row + axis, compliance)

    a = work.bodies[contact.first]
    b = work.bodies[contact.second]
    friction = math.sqrt(a.friction * b.friction)
    restitution = math.sqrt(a.restitution * b.restitution)
    if friction < LEAST_FRICTION:
        for axis in range(1, CONTACT_ROWS):
            scale_row(work, row + axis, friction / LEAST_FRICTION)
        friction = LEAST_FRICTION
    if contact.inert:
        for axis in range(CONTACT_ROWS):
            scale_row(work, row + axis, 0.0)

    cone = problem.contact[rank]
    cone.dim = CONTACT_ROWS
    cone.efc_address = row
    cone.mu = friction
    cone.friction = friction, friction, friction, friction, friction

    target = work.targets[rank]
    target.row = row
    target.gap = CONTACT_MARGIN if contact.inert else contact.gap
    target.friction = friction
    target.restitution = restitution
    target.normal_speed = target_speed(target.gap, problem.efc_vel[row], restitution, work.step, work.whole_step)
    target.pair = contact.first * work.body_count + contact.second
    target.support = contact.inert or _may_bear_weight(work, contact)


@inlined
def _may_bear_weight(work: Workspace, contact: PointContact) -> bool:
    """Whether a contact is level enough to be a support. Two movable balls pass on an impact in any direction."""
    a = work.bodies[contact.first]
    b = work.bodies[contact.second]
    both_balls = work.shapes[contact.first].shape == SPHERE and work.shapes[contact.second].shape == SPHERE
    if both_balls and not (a.fixed or b.fixed):
        return False
    return dot(contact.normal, a.gravity) ** 2 > STEEPEST_SUPPORT**2 * dot(a.gravity, a.gravity)


@routine
def _perpendicular(normal: Vector) -> Vector:
    """A unit vector at right angles to a unit vector."""
    tangent = cross(normal, X_AXIS if abs(normal[0]) < 0.5 else Y_AXIS)
    return scale(tangent, 1 / length(tangent))


@inlined
def _add_direction(work: Workspace, contact: PointContact, rank: int, direction: Vector) -> None:
    """Add a row for the second body's velocity relative to the first's, at the contact and along a direction."""
    row = add_row(work, CONTACT_ROW, rank, contact.first, contact.second)
    first_speed = _add_body(work, contact.first, contact.point, scale(direction, -1.0), work.first_blocks[row])
    second_speed = _add_body(work, contact.second, contact.point, direction, work.second_blocks[row])
    work.problem[0].efc_vel[row] = first_speed + second_speed


@inlined
def _add_body(work: Workspace, index: int, point: Vector, direction: Vector, block: RowBlock) -> float:
    """Add a body's terms to a row, and return the speed of a point of it along the direction."""
    body = work.bodies[index]
    if body.fixed:
        return 0.0
    entries = entries_of(work, block)
    jacobian = body_jacobian(work, index)
    moment = cross(subtract(point, body.position), direction)
    for dof in range(work.bodies[body.root].dof_count):
        entries[dof] += dot(direction, jacobian[dof].linear) + dot(moment, jacobian[dof].angular)
    return dot(direction, body.velocity) + dot(moment, body.angular_velocity)


@inlined
def _contact_compliance(work: Workspace, row: int, heaviest_mass: float) -> float:
    """`SOFTNESS` times the contact's mean inverse effective mass, or less if it may carry a far heavier body."""
    total = 0.0
    for axis in range(CONTACT_ROWS):
        total += inverse_mass(work, row + axis, row + axis)
    # Bodies that cannot move at this point still need a finite stiffness.
    own = total / CONTACT_ROWS if total * heaviest_mass > IMMOVABLE else 1 / heaviest_mass
    under_load = max(MOST_MASS_RATIO / heaviest_mass, own * LEAST_SOFTNESS_SHARE)
    return SOFTNESS * min(own, under_load)


@routine
def _set_compliance(problem: MjData, row: int, compliance: float) -> None:
    problem.efc_R[row] = compliance
    problem.efc_D[row] = 1 / compliance
