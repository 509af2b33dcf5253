"""The rows of an island's Jacobian. A row involves at most two trees, and a wide island stores nothing else."""

from butfor.compiled.kernels import routine
from butfor.compiled.structs import Record, Rows
from butfor.sim.engines.mujoco.native import DENSE, SPARSE


@routine
def clear_rows(work: Record) -> None:
    problem = work.problem[0]
    problem.nefc, problem.nf, problem.nl, problem.nJ = 0, 0, 0, 0
    work.options[0].jacobian = SPARSE if work.solver[0].nv > work.widest_dense else DENSE


@routine
def new_row(work: Record, kind: int, identity: int, first: int, second: int) -> tuple[Rows, Rows]:
    """Add a row of zeros for two bodies, which may be fixed or the same. Returns the entries of each one's tree."""
    problem = work.problem[0]
    row, start, span = problem.nefc, problem.nJ, work.spans[problem.nefc]
    a, b = work.bodies[work.bodies[first].root], work.bodies[work.bodies[second].root]
    span.offsets = a.offset, b.offset
    span.counts = one, other = 0 if a.fixed else a.freedoms, 0 if b.fixed or a.root == b.root else b.freedoms
    if work.options[0].jacobian == DENSE:
        span.places, size = (start + a.offset, start + b.offset), work.solver[0].nv
    else:
        size = one + other
        span.places = start + other * (b.offset < a.offset), start + one * (a.root != b.root and a.offset <= b.offset)
        problem.efc_J_rowadr[row], problem.efc_J_rownnz[row], problem.efc_J_rowsuper[row] = start, size, 0
        for side in range(2):
            for freedom in range(span.counts[side]):
                problem.efc_J_colind[span.places[side] + freedom] = span.offsets[side] + freedom
    problem.nefc, problem.nJ = row + 1, start + size
    problem.efc_type[row], problem.efc_id[row] = kind, identity
    problem.efc_frictionloss[row], problem.efc_vel[row] = 0.0, 0.0
    for entry in range(start, start + size):
        problem.efc_J[entry] = 0.0
    return problem.efc_J + span.places[0], problem.efc_J + span.places[1]


@routine
def inner(a: Rows, b: Rows, count: int) -> float:
    total = 0.0
    for index in range(count):
        total += a[index] * b[index]
    return total


@routine
def coupling(work: Record, row: int, other: int) -> float:
    """The acceleration of one row under a unit force on another that involves the same bodies."""
    jacobian, a, b = work.problem[0].efc_J, work.spans[row], work.spans[other]
    first = inner(jacobian + a.places[0], jacobian + b.places[0], a.counts[0])
    return first + inner(jacobian + a.places[1], jacobian + b.places[1], a.counts[1])


@routine
def respond(work: Record, acceleration: Rows) -> None:
    """Fill `work.response` with each row's acceleration."""
    jacobian = work.problem[0].efc_J
    for row in range(work.problem[0].nefc):
        span = work.spans[row]
        first = inner(jacobian + span.places[0], acceleration + span.offsets[0], span.counts[0])
        work.response[row] = first + inner(jacobian + span.places[1], acceleration + span.offsets[1], span.counts[1])
