"""Find an island's constraint forces: by MuJoCo's Newton solver, or in closed form for a single contact."""

import math

from butfor.compiled.kernels import routine
from butfor.compiled.structs import Record, call
from butfor.compiled.vectors import ZERO, cross, dot, scale
from butfor.sim.engines.mujoco.law import aim, revise, slip_after
from butfor.sim.engines.mujoco.rows import coupling, respond

SOLVER_TOLERANCE = 1e-8


@routine
def solve_single(work: Record) -> bool:
    """Solve the same problem as MuJoCo for one contact that opens, sticks, or slides as a ball does. Says if it did."""
    problem, friction = work.problem[0], work.impacts[0].friction
    respond(work, problem.qacc_smooth)
    wanted, free, softness = problem.efc_aref, work.response, problem.efc_R[0]
    lack = wanted[0] - free[0], wanted[1] - free[1], wanted[2] - free[2]
    slip, force = math.sqrt(lack[1] * lack[1] + lack[2] * lack[2]), ZERO
    if lack[0] + friction * slip > 0:
        xy, xz, yz = coupling(work, 0, 1), coupling(work, 0, 2), coupling(work, 1, 2)
        x, y = (coupling(work, 0, 0) + softness, xy, xz), (xy, coupling(work, 1, 1) + softness, yz)
        z = xz, yz, coupling(work, 2, 2) + softness
        force = dot(cross(y, z), lack), dot(cross(z, x), lack), dot(cross(x, y), lack)
        force = scale(force, 1 / dot(x, cross(y, z)))
        if not friction * force[0] >= math.sqrt(force[1] * force[1] + force[2] * force[2]):
            if not abs(xy) + abs(xz) + abs(yz) + abs(y[1] - z[2]) < 1e-9 * x[0]:
                return False
            normal = (lack[0] + friction * slip) / (x[0] + friction * friction * y[1])
            force = normal, friction * normal * lack[1] / slip, friction * normal * lack[2] / slip
    problem.efc_force[0], problem.efc_force[1], problem.efc_force[2] = force
    # With one contact, each row spans the whole island.
    x_row, y_row, z_row = problem.efc_J, problem.efc_J + problem.nJ // 3, problem.efc_J + 2 * problem.nJ // 3
    for freedom in range(work.solver[0].nv):
        push = dot((x_row[freedom], y_row[freedom], z_row[freedom]), force)
        problem.qacc[freedom] = problem.qacc_smooth[freedom] + push
    return True


@routine
def solve(work: Record, contact_count: int, lightest: float) -> None:
    """Fill the problem's `qacc` and `efc_force`, and leave the rows' accelerations in `work.response`."""
    problem = work.problem[0]
    problem.ncon = contact_count
    work.options[0].tolerance = SOLVER_TOLERANCE * lightest
    respond(work, problem.qacc_warmstart)
    for rank in range(contact_count):
        impact = work.impacts[rank]
        impact.guess = slip_after(problem, impact.row, work.response, work.step)
        aim(problem, impact, work.step)
    passes, again, single = 0, True, work.closed_form and contact_count == 1 and problem.nefc == 3
    while again:
        if not (single and solve_single(work)):
            call(work.solve, (work.solver, work.problem))
        passes += 1
        respond(work, problem.qacc)
        for freedom in range(work.solver[0].nv):
            problem.qacc_warmstart[freedom] = problem.qacc[freedom]
        again = revise(problem, work.impacts, contact_count, work.response, work.step, passes)


@routine
def limit_energy(work: Record) -> None:
    """Weaken an island's impulses if they would add energy, which Newton's rule with friction sometimes does."""
    problem, width = work.problem[0], work.solver[0].nv
    if problem.nf + problem.nl:
        return
    # The impulses, scaled by s, add energy in proportion to s * (s * gain - 2 * loss).
    respond(work, problem.qacc_smooth)
    loss, gain = 0.0, 0.0
    for row in range(problem.nefc):
        loss -= problem.efc_force[row] * (problem.efc_vel[row] / work.step + work.response[row])
    for freedom in range(width):
        push = problem.qacc[freedom] - problem.qacc_smooth[freedom]
        gain += push * push
    if 2 * loss < gain and gain > 0:
        share = max(2 * loss / gain, 0.0)
        for row in range(problem.nefc):
            problem.efc_force[row] *= share
        for freedom in range(width):
            problem.qacc[freedom] -= (1 - share) * (problem.qacc[freedom] - problem.qacc_smooth[freedom])
