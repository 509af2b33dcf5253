"""Step one island. Nothing outside it enters the arithmetic, so locality is exact."""

import functools
import math
from typing import NamedTuple

from numba import types

from butfor.compiled.kernels import Callback, callback, inlined, routine
from butfor.compiled.structs import call
from butfor.sim.engines.mujoco.conservation import predict_totals, restore_energy, restore_momentum
from butfor.sim.engines.mujoco.constraints import add_contact_rows, add_joint_rows
from butfor.sim.engines.mujoco.dynamics import prepare_tree
from butfor.sim.engines.mujoco.equilibrium import is_in_equilibrium
from butfor.sim.engines.mujoco.integration import integrate_pose, integrate_velocity, load_warm_start
from butfor.sim.engines.mujoco.jacobian import clear_rows, island_dofs
from butfor.sim.engines.mujoco.kinematics import heads_linkage
from butfor.sim.engines.mujoco.law import impact_delay, is_impact
from butfor.sim.engines.mujoco.rest import STEPS_TO_HOLD, STEPS_TO_SLEEP, has_stopped, keep_sleeping_pairs
from butfor.sim.engines.mujoco.solving import limit_energy, solve
from butfor.sim.engines.mujoco.splitting import end_whole_step, match_whole_step, may_need_parts, revise_parts
from butfor.sim.engines.mujoco.tables import NO_CONTACT, NO_JOINT
from butfor.sim.engines.mujoco.workspace import Workspace, workspace_at
from butfor.sim.engines.pairs import NO_BODY
from butfor.sim.engines.protocol import UNLOCKED
from butfor.sim.engines.reporting import DIVERGED, fail, has_failed, record

SIGNATURE = types.int32(types.intp, types.intp)
"""Of `step_island_at`."""

TOP_ACCELERATION = 1e30
"""An island whose DOFs' accelerations add up to more has diverged, and is kept from MuJoCo's solver."""


class Island(NamedTuple):
    """An island whose bodies are in `work.members`."""

    leader: int
    member_count: int
    lightest_mass: float
    heaviest_mass: float
    may_split: bool


@inlined
def step_island(work: Workspace, leader: int) -> None:
    """Advance the island of this leader by one step, or by the next part of one. It changes `work.step`."""
    call(work.island_function, (work, leader))


@functools.cache
def island_function() -> Callback:
    """The workspace's `island_function`. It is compiled by itself, so that Numba builds it once and not per caller."""
    return callback(SIGNATURE)(step_island_at)


def step_island_at(address: int, leader: int) -> int:
    work: Workspace = workspace_at(address)[0]
    problem = work.problem[0]
    head = work.bodies[leader]
    # How fast the island is shows only once it is prepared, and preparing it takes the length of the step.
    while True:
        work.step = work.whole_step / head.parts
        island = _prepare_trees(work, leader)
        if not (island.may_split and revise_parts(work, leader, island.member_count)):
            break
    if head.parts > 1:
        root = leader
        while root != NO_BODY:
            match_whole_step(work, leader, root)
            root = work.bodies[root].next_root
    if has_failed(work) or _has_diverged(work):
        fail(work, DIVERGED)
        return 0
    contact_count = _add_constraints(work, island)
    impact = _has_impact(work, contact_count)

    # A tree that is welded to the world has contacts and no DOFs.
    constrained = problem.nefc > 0 and island_dofs(work) > 0
    delay = 0.0
    if constrained:
        solve(work, contact_count, island.lightest_mass)
        if impact:
            delay = impact_delay(problem, work.targets, contact_count, work.row_accelerations, work.step)
            limit_energy(work)
    else:
        _leave_unconstrained(work)
    _record_contacts(work, leader, contact_count)

    head.parts_done = (head.parts_done + 1) & (head.parts - 1)  # modulo a power of two
    ends_step = head.parts_done == 0

    still_steps = STEPS_TO_SLEEP
    balanced = True
    for rank in range(island.member_count):
        index = work.members[rank]
        body = work.bodies[index]
        if heads_linkage(body):
            predict_totals(work, index, delay)
        nearly_still = integrate_velocity(work, index, problem.qacc, impact, delay)
        # Nothing slows a body that touches nothing, so it is not at rest until it has stopped altogether.
        resting = nearly_still and (constrained or has_stopped(body))
        still_steps = min(still_steps, body.still_steps + ends_step) if resting else 0
        balanced &= body.balanced
    needs_proof = constrained and still_steps >= STEPS_TO_HOLD and not balanced
    if needs_proof and not is_in_equilibrium(work, island.member_count, contact_count):
        still_steps = 0

    may_sleep = ends_step and still_steps == STEPS_TO_SLEEP
    sleeps = may_sleep and keep_sleeping_pairs(work, leader, contact_count, island.member_count)
    held = still_steps >= STEPS_TO_HOLD
    for rank in range(island.member_count):
        index = work.members[rank]
        body = work.bodies[index]
        body.still_steps = still_steps
        body.balanced = held
        body.awake = not sleeps
        integrate_pose(work, index, 0.0 if held else work.step, contact_count > 0)
        if ends_step and (head.parts > 1 or body.changing_steps > 0):
            end_whole_step(body, work.whole_step, head.parts > 1)
    if work.joint_count > 0 and not held:
        for rank in range(island.member_count):
            index = work.members[rank]
            # A locked body is set back after the step, which would undo a part of the correction.
            if heads_linkage(work.bodies[index]) and work.bodies[index].locked_axes == UNLOCKED:
                for stage in range(2):
                    if work.bodies[index].joint == NO_JOINT:
                        restore_momentum(work, index)
                    if stage == 0:
                        restore_energy(work, index)
    return 0


@routine
def _prepare_trees(work: Workspace, leader: int) -> Island:
    """Number an island's DOFs tree by tree, and give the solver their unconstrained acceleration and a first guess."""
    problem = work.problem[0]
    member_count = 0
    dof_count = 0
    lightest_mass = math.inf
    heaviest_mass = 0.0
    may_split = work.bodies[leader].parts > 1
    root = leader
    while root != NO_BODY:
        work.bodies[root].first_dof = dof_count
        prepare_tree(work, root, problem.qacc_smooth + dof_count)
        index = root
        while index != NO_BODY:
            body = work.bodies[index]
            load_warm_start(body, problem.qacc_warmstart + dof_count)
            lightest_mass = min(lightest_mass, body.mass)
            heaviest_mass = max(heaviest_mass, body.mass)
            may_split |= may_need_parts(body, work.whole_step)
            work.members[member_count] = index
            member_count += 1
            index = body.next_in_tree
        dof_count += work.bodies[root].dof_count
        root = work.bodies[root].next_root
    work.solver_model[0].nv = dof_count
    work.solver_model[0].nC = dof_count  # the mass matrix is diagonal
    return Island(leader, member_count, lightest_mass, heaviest_mass, may_split)


@routine
def _has_diverged(work: Workspace) -> bool:
    total = 0.0
    for dof in range(island_dofs(work)):
        total += abs(work.problem[0].qacc_smooth[dof])
    return not total < TOP_ACCELERATION


@routine
def _add_constraints(work: Workspace, island: Island) -> int:
    """Write the island's rows, and count its contacts."""
    clear_rows(work)
    # A body on its own carries nothing, so it needs no lock.
    if work.joint_count > 0 or island.member_count > 1:
        add_joint_rows(work, island.member_count)
    contact_count = 0
    index = work.bodies[island.leader].first_contact
    while index != NO_CONTACT:
        add_contact_rows(work, work.contacts[index], contact_count, island.heaviest_mass)
        contact_count += 1
        index = work.contacts[index].next_in_island
    return contact_count


@routine
def _has_impact(work: Workspace, contact_count: int) -> bool:
    found = False
    for rank in range(contact_count):
        found |= is_impact(work.problem[0], work.targets[rank])
    return found


@inlined
def _leave_unconstrained(work: Workspace) -> None:
    """Write the solution in which no constraint has any force."""
    problem = work.problem[0]
    for dof in range(island_dofs(work)):
        problem.qacc[dof] = problem.qacc_smooth[dof]
    for row in range(problem.nefc):
        problem.efc_force[row] = 0.0


@inlined
def _record_contacts(work: Workspace, leader: int, contact_count: int) -> None:
    index = work.bodies[leader].first_contact
    for rank in range(contact_count):
        contact = work.contacts[index]
        normal_force = work.problem[0].efc_force[work.targets[rank].row]
        record(work, contact.first, contact.second, normal_force * work.step)
        index = contact.next_in_island
