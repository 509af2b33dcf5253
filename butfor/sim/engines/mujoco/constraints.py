"""Write one island's motors, limits and contacts as the rows of MuJoCo's constraint problem."""

import math

from butfor.compiled.kernels import routine
from butfor.compiled.structs import Record, Rows
from butfor.compiled.vectors import Vector, cross, dot, length, scale, subtract
from butfor.sim.engines.mujoco.law import BOUNCE_SPEED, SOFTNESS, wanted_speed
from butfor.sim.engines.mujoco.native import CONTACT_ROW, LIMIT_ROW, MOTOR_ROW
from butfor.sim.engines.mujoco.rows import coupling, new_row

LEAST_FRICTION = 1e-5
LIMIT_RECOVERY = 0.2

BURDEN, MOST_HARDENING = 100.0, 1e-4
"""A contact is as hard as if its inverse mass were at most `BURDEN` times that of the island's heaviest body.

Its softness keeps at least the share `MOST_HARDENING`, or the solver would run out of digits.
"""


@routine
def joint_row(work: Record, index: int, kind: int, sign: float, reference: float, softness: float) -> None:
    """Add a row along a body's joint. A limit's softness is a share of the joint's inverse mass."""
    problem, root = work.problem[0], work.bodies[work.bodies[index].root]
    row = problem.nefc
    jacobian, _ = new_row(work, kind, 0, index, index)
    for freedom in range(root.freedoms):
        jacobian[freedom] = sign * work.columns[index * work.tree_width + freedom].rate
    problem.efc_aref[row] = reference
    problem.efc_R[row] = softness * coupling(work, row, row) if kind == LIMIT_ROW else softness
    problem.efc_D[row] = 1 / problem.efc_R[row]


@routine
def add_joints(work: Record, member_count: int) -> None:
    """A motor is a row of dry friction, whose force is linear in the acceleration until it reaches the strength."""
    problem, step = work.problem[0], work.step
    for rank in range(member_count):
        body = work.bodies[work.members[rank]]
        if body.column >= 0:
            joint = work.joints[body.joint]
            # The spring's share acts as inertia, which keeps any stiffness stable and takes no energy.
            resistance = step * (joint.damping + step * joint.stiffness / 3)
            if resistance > 0 and joint.strength > 0:
                force = joint.stiffness * (joint.target - joint.angle) + joint.damping * (joint.speed - joint.rate)
                joint_row(work, work.members[rank], MOTOR_ROW, 1.0, force / resistance, 1 / resistance)
                problem.efc_frictionloss[problem.nefc - 1] = min(joint.strength, 1e20)
    problem.nf = problem.nefc
    for rank in range(member_count):
        body = work.bodies[work.members[rank]]
        if body.column >= 0:
            joint = work.joints[body.joint]
            for sign, room in ((1.0, joint.angle - joint.lower), (-1.0, joint.upper - joint.angle)):
                if room < math.inf:
                    wanted = -room / step * (LIMIT_RECOVERY if room < 0 else 1.0)
                    joint_row(work, work.members[rank], LIMIT_ROW, sign, (wanted - sign * joint.rate) / step, 1e-6)
    problem.nl = problem.nefc - problem.nf


@routine
def add_side(work: Record, index: int, point: Vector, direction: Vector, entries: Rows) -> float:
    """Add a body's part to a contact's row, and return its speed there along the direction."""
    body = work.bodies[index]
    if body.fixed:
        return 0.0
    root, columns = work.bodies[body.root], work.columns + index * work.tree_width
    moment = cross(subtract(point, body.position), direction)
    for freedom in range(root.freedoms):
        entries[freedom] += dot(direction, columns[freedom].linear) + dot(moment, columns[freedom].angular)
    return dot(direction, body.velocity) + dot(moment, body.spin)


@routine
def add_contact(work: Record, touch: Record, rank: int, heaviest: float) -> bool:
    """Add a contact's three rows, in an island with this largest mass. Says whether it is an impact."""
    problem, impact = work.problem[0], work.impacts[rank]
    a, b, row, normal = work.bodies[touch.first], work.bodies[touch.second], problem.nefc, touch.normal
    along = cross(normal, (1.0, 0.0, 0.0) if abs(normal[0]) < 0.5 else (0.0, 1.0, 0.0))
    along = scale(along, 1 / length(along))
    mobility = 0.0
    for direction in (normal, along, cross(normal, along)):
        one, other = new_row(work, CONTACT_ROW, rank, touch.first, touch.second)
        speed = add_side(work, touch.first, touch.point, scale(direction, -1.0), one)
        problem.efc_vel[problem.nefc - 1] = speed + add_side(work, touch.second, touch.point, direction, other)
        mobility += coupling(work, problem.nefc - 1, problem.nefc - 1)
    problem.efc_J_rowsuper[row], problem.efc_J_rowsuper[row + 1] = 2, 1  # how many rows like it follow
    # Bodies that cannot move at this point still need a finite stiffness.
    mobility = mobility / 3 if mobility * heaviest > 1e-12 else 1 / heaviest
    # A light body may have to carry the heaviest, which must not sink into it.
    softness = SOFTNESS * min(mobility, max(BURDEN / heaviest, mobility * MOST_HARDENING))
    for axis in range(3):
        problem.efc_R[row + axis], problem.efc_D[row + axis] = softness, 1 / softness
    friction, contact = max(math.sqrt(a.friction * b.friction), LEAST_FRICTION), problem.contact[rank]
    contact.dim, contact.efc_address, contact.mu = 3, row, friction
    contact.friction = friction, friction, friction, friction, friction
    impact.row, impact.gap, impact.friction = row, touch.gap, friction
    impact.wanted = wanted_speed(touch.gap, problem.efc_vel[row], math.sqrt(a.restitution * b.restitution), work.step)
    return bool(problem.efc_vel[row] < -BOUNCE_SPEED)
