"""Tell an island in static equilibrium from one that only moves slowly.

No threshold on speed can: a tower sags into its soft contacts faster than a clock's hand turns. So the island's motion
is divided. What the loaded contacts and limits resist is their own give. What they leave *free*, such as rolling,
turning on a hinge or sliding on ice, is real however slow it is, and an island at rest has none.

The free part of a motion u is its projection on the null space of the rows J that resist: e (e I + Jᵀ J)⁻¹ u, for a
tiny e. The DOFs are whitened and the rows are scaled to length 1, so neither masses nor sizes enter.
"""

from butfor.compiled.kernels import routine
from butfor.compiled.vectors import dot, length, subtract
from butfor.sim.engines.mujoco.cholesky import factorise, substitute
from butfor.sim.engines.mujoco.dynamics import body_motion, principal_frame, times_inertia
from butfor.sim.engines.mujoco.jacobian import entries_of, inverse_mass, island_dofs
from butfor.sim.engines.mujoco.law import CONTACT_ROWS, RECOVERY, slip_after
from butfor.sim.engines.mujoco.tables import NO_DOF
from butfor.sim.engines.mujoco.workspace import Workspace, body_jacobian
from butfor.sim.engines.pairs import CONTACT_MARGIN
from butfor.sim.engines.records import CArray

REGULARISATION = 1e-12
"""The e of the projection."""

BALANCE_TOLERANCE = 1e-9
"""The share of a body's weight and load that the solver may leave unbalanced."""

DRIFT_TIME = 0.25
"""A free speed counts as none if that imbalance would build it up in this many seconds."""

CREEP_MARGIN = 4.0
"""A contact sticks if it slips at under this many times the speed that the island's soft friction gives way at."""

DEEPEST_REST = 2 * CONTACT_MARGIN
"""Nothing rests that is deeper than this in something else, in metres."""


@routine
def is_in_equilibrium(work: Workspace, member_count: int, contact_count: int) -> bool:
    """Whether the island that has just been solved, and is nearly still, would stay still if it were rigid."""
    for rank in range(member_count):
        index = work.members[rank]
        if work.overlap[index] > DEEPEST_REST or _has_running_motor(work, index):
            return False

    dof_count = island_dofs(work)
    velocity = work.free_motion
    acceleration = work.free_motion + dof_count
    _find_dof_velocities(work, member_count, velocity)
    for dof in range(dof_count):
        velocity[dof] *= REGULARISATION
        acceleration[dof] = work.problem[0].qacc[dof] * REGULARISATION
    _fill_resistance(work, contact_count)
    factorise(work.resistance, dof_count)
    for motion in (velocity, acceleration):
        substitute(work.resistance, dof_count, motion)

    imbalance = BALANCE_TOLERANCE + _sag_angle(work, member_count, velocity)
    for rank in range(member_count):
        index = work.members[rank]
        body = work.bodies[index]
        tolerance = imbalance * (length(body.gravity) + length(body.force) / body.mass)
        drift = _at_farthest_point(work, index, velocity) / DRIFT_TIME
        if not (drift <= tolerance and _at_farthest_point(work, index, acceleration) <= tolerance):
            return False
    return True


@routine
def _has_running_motor(work: Workspace, index: int) -> bool:
    body = work.bodies[index]
    if body.joint_dof == NO_DOF:
        return False
    joint = work.joints[body.joint]
    return joint.speed != 0 and joint.damping > 0 and joint.strength > 0


@routine
def _find_dof_velocities(work: Workspace, member_count: int, velocity: CArray[float]) -> None:
    """Fill the velocity of each of the island's DOFs. With unit masses, it equals their momentum Σ Jᵀ m v."""
    for dof in range(island_dofs(work)):
        velocity[dof] = 0.0
    for rank in range(member_count):
        index = work.members[rank]
        body = work.bodies[index]
        root = work.bodies[body.root]
        jacobian = body_jacobian(work, index)
        spin = times_inertia(body, principal_frame(work, index), body.angular_velocity)
        for dof in range(root.dof_count):
            column = jacobian[dof]
            velocity[root.first_dof + dof] += body.mass * dot(column.linear, body.velocity) + dot(column.angular, spin)


@routine
def _fill_resistance(work: Workspace, contact_count: int) -> None:
    """Fill `work.resistance` with e I + Jᵀ J, for the limits and contacts under load, and the friction that holds.

    A motor is no such row: its spring and its damper really do give way.
    """
    problem = work.problem[0]
    dof_count = island_dofs(work)
    for dof in range(dof_count):
        for earlier in range(dof):
            work.resistance[dof * dof_count + earlier] = 0.0
        work.resistance[dof * dof_count + dof] = REGULARISATION

    for row in range(problem.nf, problem.nf + problem.nl):
        if problem.efc_force[row] > 0:
            _add_resisting_row(work, row)

    give = 0.0  # the speed at which the most yielding contact gives way to its load
    for rank in range(contact_count):
        row = work.targets[rank].row
        give = max(give, problem.efc_R[row] * problem.efc_force[row] * work.step)
    for rank in range(contact_count):
        target = work.targets[rank]
        if problem.efc_force[target.row] > 0:
            sticks = slip_after(problem, target.row, work.row_accelerations, work.step) < (
                CREEP_MARGIN * target.friction * give
            )
            for axis in range(CONTACT_ROWS if sticks else 1):
                _add_resisting_row(work, target.row + axis)


@routine
def _add_resisting_row(work: Workspace, row: int) -> None:
    """Add the outer product of a row, scaled to length 1, to the lower triangle of `work.resistance`."""
    length_squared = inverse_mass(work, row, row)
    if length_squared == 0:
        return
    blocks = work.first_blocks + row, work.second_blocks + row
    for down in blocks:
        for offset in range(down[0].dof_count):
            dof = down[0].first_dof + offset
            factor = entries_of(work, down[0])[offset] / length_squared
            for across in blocks:
                entries = entries_of(work, across[0])
                line = work.resistance + (dof * island_dofs(work) + across[0].first_dof)
                for other in range(min(across[0].dof_count, dof + 1 - across[0].first_dof)):
                    line[other] += factor * entries[other]


@routine
def _sag_angle(work: Workspace, member_count: int, free_velocity: CArray[float]) -> float:
    """How far the give of its contacts tilts a body of the island, in rad. A ball on such a slope should not roll."""
    fastest = 0.0
    for rank in range(member_count):
        index = work.members[rank]
        free = body_motion(work, index, free_velocity)
        fastest = max(fastest, length(subtract(work.bodies[index].angular_velocity, free.angular)))
    return fastest * work.whole_step / RECOVERY


@routine
def _at_farthest_point(work: Workspace, index: int, motion: CArray[float]) -> float:
    """The most that a velocity or an acceleration of the island's DOFs comes to at any point of a body."""
    of_body = body_motion(work, index, motion)
    return length(of_body.linear) + length(work.bodies[index].half_size) * length(of_body.angular)
