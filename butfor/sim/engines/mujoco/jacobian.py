"""An island's constraint Jacobian J, whose rows turn the velocities of its DOFs into those of its constraints.

A row involves at most two trees, and has a block of entries for each. A wide island stores nothing else; a narrow one
stores the zeros between them too, which MuJoCo solves faster.
"""

from butfor.compiled.kernels import inlined, routine
from butfor.sim.engines.mujoco.native import DENSE, SPARSE, MjData
from butfor.sim.engines.mujoco.tables import RowBlock
from butfor.sim.engines.mujoco.workspace import Workspace
from butfor.sim.engines.records import CArray


@routine
def island_dofs(work: Workspace) -> int:
    """How many DOFs the island that is being stepped has."""
    return work.solver_model[0].nv


@routine
def clear_rows(work: Workspace) -> None:
    problem = work.problem[0]
    problem.nefc = 0
    problem.nf = 0
    problem.nl = 0
    problem.nJ = 0
    work.solver_options[0].jacobian = SPARSE if island_dofs(work) > work.widest_dense else DENSE


@inlined
def add_row(work: Workspace, kind: int, contact_rank: int, first: int, second: int) -> int:
    """Add a row of zeros for two bodies, which may be fixed or in one tree, and return its index.

    A fixed body's block is empty. Two bodies of one tree share the first block, and the second is an empty one with the
    same start.
    """
    problem = work.problem[0]
    row = problem.nefc
    start = problem.nJ
    first_root = work.bodies[work.bodies[first].root]
    second_root = work.bodies[work.bodies[second].root]
    same_tree = first_root.root == second_root.root

    first_block = work.first_blocks[row]
    first_block.first_dof = first_root.first_dof
    first_block.dof_count = 0 if first_root.fixed else first_root.dof_count
    second_block = work.second_blocks[row]
    second_block.first_dof = second_root.first_dof
    second_block.dof_count = 0 if second_root.fixed or same_tree else second_root.dof_count

    if work.solver_options[0].jacobian == DENSE:
        size = island_dofs(work)
        first_block.start = start + first_block.first_dof
        second_block.start = start + second_block.first_dof
    else:
        size = first_block.dof_count + second_block.dof_count
        # A sparse row lists its DOFs in ascending order.
        first_block.start = start
        second_block.start = start
        if second_block.first_dof < first_block.first_dof:
            first_block.start += second_block.dof_count
        elif not same_tree:
            second_block.start += first_block.dof_count
        _list_dofs(problem, first_block)
        _list_dofs(problem, second_block)
        problem.efc_J_rowadr[row] = start
        problem.efc_J_rownnz[row] = size
        problem.efc_J_rowsuper[row] = 0

    problem.efc_type[row] = kind
    problem.efc_id[row] = contact_rank
    problem.efc_frictionloss[row] = 0.0
    problem.efc_vel[row] = 0.0
    for entry in range(start, start + size):
        problem.efc_J[entry] = 0.0
    problem.nefc = row + 1
    problem.nJ = start + size
    return row


@routine
def _list_dofs(problem: MjData, block: RowBlock) -> None:
    for dof in range(block.dof_count):
        problem.efc_J_colind[block.start + dof] = block.first_dof + dof


@routine
def entries_of(work: Workspace, block: RowBlock) -> CArray[float]:
    return work.problem[0].efc_J + block.start


@routine
def _inner_product(a: CArray[float], b: CArray[float], count: int) -> float:
    total = 0.0
    for index in range(count):
        total += a[index] * b[index]
    return total


@inlined
def inverse_mass(work: Workspace, row: int, other: int) -> float:
    """The acceleration of one row under a unit force on another that involves the same bodies.

    It is an entry of J M⁻¹ Jᵀ, where M is the identity. For a row with itself, it is the inverse effective mass.
    """
    first = work.first_blocks[row]
    second = work.second_blocks[row]
    in_first = _inner_product(entries_of(work, first), entries_of(work, work.first_blocks[other]), first.dof_count)
    in_second = _inner_product(entries_of(work, second), entries_of(work, work.second_blocks[other]), second.dof_count)
    return in_first + in_second


@inlined
def find_row_accelerations(work: Workspace, acceleration: CArray[float]) -> None:
    """Fill `work.row_accelerations` with J times an acceleration of the island's DOFs."""
    for row in range(work.problem[0].nefc):
        first = work.first_blocks[row]
        second = work.second_blocks[row]
        in_first = _inner_product(entries_of(work, first), acceleration + first.first_dof, first.dof_count)
        in_second = _inner_product(entries_of(work, second), acceleration + second.first_dof, second.dof_count)
        work.row_accelerations[row] = in_first + in_second


@routine
def apply_row_force(work: Workspace, row: int, force: float, acceleration: CArray[float]) -> None:
    """Add what a force on one row gives to an acceleration of the island's DOFs."""
    for block in (work.first_blocks[row], work.second_blocks[row]):
        entries = entries_of(work, block)
        for dof in range(block.dof_count):
            acceleration[block.first_dof + dof] += force * entries[dof]


@routine
def scale_row(work: Workspace, row: int, factor: float) -> None:
    """Multiply a row, and so its velocity and the effect of its force, by a factor."""
    work.problem[0].efc_vel[row] *= factor
    for block in (work.first_blocks[row], work.second_blocks[row]):
        entries = entries_of(work, block)
        for dof in range(block.dof_count):
            entries[dof] *= factor
