"""Pass an impact along bodies that touch, as if there were slight gaps between them.

Solved together, they would be struck as one. So the impact is solved in *rounds*. In each, only the pairs of bodies
that approach each other collide, and their impulses are then final. A last solve of all contacts, in which nothing
bounces, adds the step's other forces.

A *support* is a contact that may bear weight and was not struck. Supports, motors and limits take part in every round,
and their forces are found anew each time. So a struck box does not bounce off its floor, nor a stack off itself.
"""

from butfor.compiled.kernels import inlined, routine
from butfor.compiled.vectors import ZERO, add
from butfor.sim.engines.mujoco.jacobian import apply_row_force, island_dofs
from butfor.sim.engines.mujoco.law import BOUNCE_SPEED, CONTACT_ROWS, ContactTarget, target_speed
from butfor.sim.engines.mujoco.workspace import Workspace

MOST_ROUNDS = 200
"""What still approaches after these does not bounce."""

UNHINDERED = -1e9
"""A target speed, in m/s, at which a contact has no force."""


@inlined
def needs_rounds(work: Workspace, contact_count: int) -> bool:
    """Whether something bounces in an island, and could pass that on to a contact that is neither struck nor a support.

    It leaves each target's `speed` and `colliding` as they are before the step.
    """
    problem = work.problem[0]
    bouncy = False
    struck = False
    for rank in range(contact_count):
        target = work.targets[rank]
        target.speed = problem.efc_vel[target.row]
        bouncy |= target.restitution > 0
        struck |= target.speed < -BOUNCE_SPEED
    if not (bouncy and struck):
        return False
    _find_collisions(work, contact_count)
    waiting = False
    for rank in range(contact_count):
        waiting |= not (work.targets[rank].colliding or work.targets[rank].support)
    return waiting


@routine
def begin_rounds(work: Workspace, contact_count: int) -> None:
    """Set the targets of the first round. Until `end_rounds`, `qacc_smooth` holds what earlier rounds have given."""
    problem = work.problem[0]
    for dof in range(island_dofs(work)):
        work.contact_scratch[0].smooth_acceleration[dof] = problem.qacc_smooth[dof]
        problem.qacc_smooth[dof] = 0.0
    for rank in range(contact_count):
        target = work.targets[rank]
        target.earlier_force = ZERO
        if target.colliding:
            target.support = False
        if not target.support:
            target.normal_speed = _speed_in_round(target)


@routine
def next_round(work: Workspace, contact_count: int, rounds: int) -> bool:
    """Keep the impulses of the last of `rounds` rounds, and set the next solve's targets. Says if that is a round."""
    problem = work.problem[0]
    for rank in range(contact_count):
        target = work.targets[rank]
        target.speed = 0.0
        if not target.support:
            target.speed = problem.efc_vel[target.row] + work.step * work.row_accelerations[target.row]
            force = problem.efc_force + target.row
            target.earlier_force = add(target.earlier_force, (force[0], force[1], force[2]))
            for axis in range(CONTACT_ROWS):
                apply_row_force(work, target.row + axis, force[axis], problem.qacc_smooth)

    goes_on = _find_collisions(work, contact_count) and rounds < MOST_ROUNDS
    for rank in range(contact_count):
        target = work.targets[rank]
        if not target.support:
            target.normal_speed = (
                _speed_in_round(target) if goes_on else _final_speed(target, work.step, work.whole_step)
            )
    if not goes_on:
        for dof in range(island_dofs(work)):
            problem.qacc_smooth[dof] += work.contact_scratch[0].smooth_acceleration[dof]
    return goes_on


@routine
def end_rounds(work: Workspace, contact_count: int) -> None:
    """After the last solve, make the problem's forces those of the whole step, and restore its `qacc_smooth`."""
    problem = work.problem[0]
    for dof in range(island_dofs(work)):
        problem.qacc_smooth[dof] = work.contact_scratch[0].smooth_acceleration[dof]
    for rank in range(contact_count):
        target = work.targets[rank]
        for axis in range(CONTACT_ROWS):
            problem.efc_force[target.row + axis] += target.earlier_force[axis]


@routine
def _find_collisions(work: Workspace, contact_count: int) -> bool:
    """Mark all contacts of each pair of bodies that approach at some point, and say whether there are any."""
    found = False
    start = 0
    while start < contact_count:
        end = start
        colliding = False
        while end < contact_count and work.targets[end].pair == work.targets[start].pair:
            colliding |= work.targets[end].speed < -BOUNCE_SPEED
            end += 1
        for rank in range(start, end):
            work.targets[rank].colliding = colliding
        found |= colliding
        start = end
    return found


@routine
def _speed_in_round(target: ContactTarget) -> float:
    return -target.restitution * target.speed if target.colliding else UNHINDERED


@routine
def _final_speed(target: ContactTarget, step: float, whole_step: float) -> float:
    """The overlap of a contact that took part in the impact is left to `impact_delay`, which adds no energy."""
    took_part = target.earlier_force[0] > 0
    return 0.0 if took_part else target_speed(target.gap, 0.0, 0.0, step, whole_step)
