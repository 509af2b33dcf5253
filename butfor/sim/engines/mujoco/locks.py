"""The rows that keep a locked axis of a free body, or a locked joint, from accelerating."""

from butfor.compiled.kernels import inlined, routine
from butfor.compiled.vectors import cross, length, subtract
from butfor.sim.engines.mujoco.jacobian import add_row, entries_of, inverse_mass
from butfor.sim.engines.mujoco.native import MOTOR_ROW
from butfor.sim.engines.mujoco.tables import FREE_DOFS, NO_CONTACT, NO_DOF, NO_JOINT
from butfor.sim.engines.mujoco.workspace import Workspace, body_jacobian
from butfor.sim.engines.protocol import UNLOCKED

MOST_LOCKS_PER_BODY = FREE_DOFS
JOINT_AXIS = FREE_DOFS
"""A body's axes are three of translation, three of rotation, and then that of the joint that holds it."""

LOCK_SOFTNESS = 1e-10
"""A lock's compliance, as a share of its inverse effective mass."""

LOCK_STRENGTH = 1e20

LEAST_BEARING = 0.1
"""A contact bears along an axis if its normal has at least this component there."""


@routine
def add_lock_rows(work: Workspace, index: int) -> None:
    """Add a body's locks, as rows of dry friction that never slips."""
    body = work.bodies[index]
    if body.joint == NO_JOINT:
        if body.locked_axes != UNLOCKED:
            for axis in range(FREE_DOFS):
                if body.locked_axes[axis] != 0 and not _is_borne_by_fixed(work, index, axis):
                    _add_lock(work, index, axis)
    elif body.joint_dof != NO_DOF and work.joints[body.joint].locked != 0:
        _add_lock(work, index, JOINT_AXIS)


@inlined
def _is_borne_by_fixed(work: Workspace, index: int, axis: int) -> bool:
    """Whether a fixed body pushes on this one along an axis. A lock beside it would leave its force, and so its
    friction, undecided."""
    body = work.bodies[index]
    place = work.bodies[body.island].first_contact
    while place != NO_CONTACT:
        contact = work.contacts[place]
        place = contact.next_in_island
        if contact.first != index and contact.second != index:
            continue
        if work.bodies[contact.first].fixed or work.bodies[contact.second].fixed:
            lever = subtract(contact.point, body.position)
            bearing = contact.normal[axis] if axis < 3 else cross(lever, contact.normal)[axis - 3] / length(lever)
            if abs(bearing) > LEAST_BEARING:
                return True
    return False


@routine
def _add_lock(work: Workspace, index: int, axis: int) -> None:
    problem = work.problem[0]
    row = add_row(work, MOTOR_ROW, 0, index, index)
    block = work.first_blocks[row]
    entries = entries_of(work, block)
    jacobian = body_jacobian(work, index)
    for dof in range(block.dof_count):
        if axis == JOINT_AXIS:
            entries[dof] = jacobian[dof].joint
        elif axis < 3:
            entries[dof] = jacobian[dof].linear[axis]
        else:
            entries[dof] = jacobian[dof].angular[axis - 3]
    problem.efc_aref[row] = 0.0
    problem.efc_frictionloss[row] = LOCK_STRENGTH
    problem.efc_R[row] = LOCK_SOFTNESS * inverse_mass(work, row, row)
    problem.efc_D[row] = 1 / problem.efc_R[row]
