"""Find an island's constraint forces: by MuJoCo's Newton solver, or in closed form for a single contact."""

import math

from butfor.compiled.kernels import inlined, routine
from butfor.compiled.structs import call
from butfor.compiled.vectors import ZERO, Vector, cross, dot, scale
from butfor.sim.engines.energy import impulse_share
from butfor.sim.engines.mujoco.jacobian import find_row_accelerations, inverse_mass, island_dofs
from butfor.sim.engines.mujoco.law import CONTACT_ROWS, revise_references, set_reference, slip_after
from butfor.sim.engines.mujoco.rounds import begin_rounds, end_rounds, needs_rounds, next_round
from butfor.sim.engines.mujoco.workspace import Workspace

SOLVER_TOLERANCE = 1e-8
"""MuJoCo's, for each kilogram of the island's lightest body."""

ISOTROPY_TOLERANCE = 1e-9
"""The relative error within which a contact's inverse mass matrix counts as a ball's."""

CANCEL_LOSSLESS = True
"""See `impulse_share`."""


@routine
def solve(work: Workspace, contact_count: int, lightest_mass: float) -> None:
    """Fill the problem's `qacc` and `efc_force`, and leave the solution's `work.row_accelerations`."""
    work.problem[0].ncon = contact_count
    work.solver_options[0].tolerance = SOLVER_TOLERANCE * lightest_mass
    has_rounds = contact_count > 1 and needs_rounds(work, contact_count)
    if has_rounds:
        begin_rounds(work, contact_count)
    is_round = has_rounds
    rounds = 0
    while True:
        _solve_targets(work, contact_count)
        if not is_round:
            break
        rounds += 1
        is_round = next_round(work, contact_count, rounds)
    if has_rounds:
        end_rounds(work, contact_count)


@inlined
def _solve_targets(work: Workspace, contact_count: int) -> None:
    """Each pass solves for guessed slips, and starts from the last pass. The first starts from the last solve."""
    problem = work.problem[0]
    find_row_accelerations(work, problem.qacc_warmstart)
    for rank in range(contact_count):
        target = work.targets[rank]
        target.guessed_slip = slip_after(problem, target.row, work.row_accelerations, work.step)
        set_reference(problem, target, work.step)

    try_closed_form = work.closed_form and contact_count == 1 and problem.nefc == CONTACT_ROWS
    passes = 0
    again = True
    while again:
        solved = try_closed_form and _solve_single_contact(work)
        if not solved:
            call(work.solve_function, (work.solver_model, work.problem))
        passes += 1
        find_row_accelerations(work, problem.qacc)
        for dof in range(island_dofs(work)):
            problem.qacc_warmstart[dof] = problem.qacc[dof]
        again = revise_references(problem, work.targets, contact_count, work.row_accelerations, work.step, passes)


@routine
def _solve_single_contact(work: Workspace) -> bool:
    """Solve the same problem as MuJoCo for one contact that opens, sticks, or slides as a ball does. Says if it did.

    The force f in the friction cone minimises fᵀ A f / 2 - fᵀ d. A is J Jᵀ + R, and d is the deficit: the reference
    acceleration less the unconstrained one. Their first component is the normal's.
    """
    problem = work.problem[0]
    friction = work.targets[0].friction
    find_row_accelerations(work, problem.qacc_smooth)
    reference = problem.efc_aref
    unconstrained = work.row_accelerations
    deficit = reference[0] - unconstrained[0], reference[1] - unconstrained[1], reference[2] - unconstrained[2]
    tangential_deficit = _tangential_length(deficit)
    pressing = deficit[0] + friction * tangential_deficit
    if not pressing > 0:
        _apply_single_force(work, ZERO)
        return True

    compliance = problem.efc_R[0]
    a00 = inverse_mass(work, 0, 0) + compliance
    a11 = inverse_mass(work, 1, 1) + compliance
    a22 = inverse_mass(work, 2, 2) + compliance
    a01 = inverse_mass(work, 0, 1)
    a02 = inverse_mass(work, 0, 2)
    a12 = inverse_mass(work, 1, 2)
    force = _solve_linear((a00, a01, a02), (a01, a11, a12), (a02, a12, a22), deficit)
    sticks = friction * force[0] >= _tangential_length(force)
    if not sticks:
        # The force is on the cone's surface. It points along the deficit only if A is diagonal, with equal tangents.
        isotropic = abs(a01) + abs(a02) + abs(a12) + abs(a11 - a22) < ISOTROPY_TOLERANCE * a00
        if not isotropic:
            return False
        normal_force = pressing / (a00 + friction * friction * a11)
        friction_force = friction * normal_force
        force = (
            normal_force,
            friction_force * deficit[1] / tangential_deficit,
            friction_force * deficit[2] / tangential_deficit,
        )
    _apply_single_force(work, force)
    return True


@routine
def _tangential_length(vector: Vector) -> float:
    return math.sqrt(vector[1] * vector[1] + vector[2] * vector[2])


@routine
def _solve_linear(a: Vector, b: Vector, c: Vector, right_side: Vector) -> Vector:
    """Solve the system whose matrix has the columns a, b and c, by Cramer's rule."""
    numerators = dot(cross(b, c), right_side), dot(cross(c, a), right_side), dot(cross(a, b), right_side)
    return scale(numerators, 1 / dot(a, cross(b, c)))


@inlined
def _apply_single_force(work: Workspace, force: Vector) -> None:
    """Store the force of an island's only contact, and the acceleration that it gives: qacc_smooth + Jᵀ f."""
    problem = work.problem[0]
    for axis in range(CONTACT_ROWS):
        problem.efc_force[axis] = force[axis]
    # With one contact, each row spans the whole island, whether it is stored dense or sparse.
    dof_count = island_dofs(work)
    for dof in range(dof_count):
        column = problem.efc_J[dof], problem.efc_J[dof_count + dof], problem.efc_J[2 * dof_count + dof]
        problem.qacc[dof] = problem.qacc_smooth[dof] + dot(column, force)


@routine
def limit_energy(work: Workspace) -> None:
    """Weaken an island's impulses if they would add energy. An island with a motor or a limit is left alone."""
    problem = work.problem[0]
    if problem.nf + problem.nl > 0:
        return
    # These are `impulse_share`'s loss and gain, each over the square of the step.
    find_row_accelerations(work, problem.qacc_smooth)
    loss = 0.0
    for row in range(problem.nefc):
        loss -= problem.efc_force[row] * (problem.efc_vel[row] / work.step + work.row_accelerations[row])
    gain = 0.0
    for dof in range(island_dofs(work)):
        from_contacts = problem.qacc[dof] - problem.qacc_smooth[dof]
        gain += from_contacts * from_contacts

    share = impulse_share(loss, gain, CANCEL_LOSSLESS)
    if share < 1:
        for row in range(problem.nefc):
            problem.efc_force[row] *= share
        for dof in range(island_dofs(work)):
            problem.qacc[dof] -= (1 - share) * (problem.qacc[dof] - problem.qacc_smooth[dof])
