"""Advance worlds: find the contacts of what is awake, group it into islands, step each, and look for tunnelling."""

from butfor.compiled.kernels import inlined, kernel, routine
from butfor.compiled.vectors import subtract
from butfor.sim.engines.mujoco.island_step import step_island
from butfor.sim.engines.mujoco.islands import build_islands, find_contacts, is_active, link_contacts
from butfor.sim.engines.mujoco.publishing import publish, publish_overlap
from butfor.sim.engines.mujoco.refining import refine_contacts
from butfor.sim.engines.mujoco.rest import record_sleeping_pairs, wake
from butfor.sim.engines.mujoco.tunnelling import has_tunnelled
from butfor.sim.engines.mujoco.workspace import Workspace, select_world, workspace_at
from butfor.sim.engines.reporting import DROPPED_CONTACTS, TUNNELLED, fail, has_failed


@kernel
def advance(address: int, steps: int) -> None:
    """Step the worlds of the current call, under its loads. `address` is the workspace's."""
    work: Workspace = workspace_at(address)[0]
    for rank in range(work.call_count):
        select_world(work, work.call_worlds[rank])
        if has_failed(work):
            continue
        _take_loads(work)
        was_active = _any_active(work)
        active = was_active
        for _ in range(steps):
            if active:
                _step(work)
                active = _any_active(work)
            else:
                record_sleeping_pairs(work)
            if has_failed(work):
                break
        if was_active:
            publish(work)


@routine
def _step(work: Workspace) -> None:
    """Step each island. Those that split the step are then resumed, with new contacts for each part, until it ends."""
    work.resuming = False
    while True:
        find_contacts(work)
        if work.contact_count > work.contact_room:
            fail(work, DROPPED_CONTACTS)
            return
        refine_contacts(work)
        if not work.resuming:
            record_sleeping_pairs(work)
            build_islands(work)
        link_contacts(work)
        _measure_overlaps(work)

        unfinished = False
        for index in range(work.body_count):
            body = work.bodies[index]
            if body.awake and body.island == index and (body.parts_done > 0 or not work.resuming):
                step_island(work, index)
                unfinished |= body.parts_done > 0
        work.step = work.whole_step
        if has_failed(work):
            return
        if not unfinished:
            break
        work.resuming = True
    if has_tunnelled(work):
        fail(work, TUNNELLED)


@inlined
def _measure_overlaps(work: Workspace) -> None:
    """Give each awake body the depth of its deepest contact in this step. A sleeper keeps the one that it had."""
    for index in range(work.body_count):
        if work.bodies[index].awake and not work.resuming:
            work.overlap[index] = 0.0
    for index in range(work.contact_count):
        contact = work.contacts[index]
        publish_overlap(work, contact.first, contact.second, -contact.gap)


@routine
def _take_loads(work: Workspace) -> None:
    """Take up the call's loads, and wake what they are new to."""
    joint_loads = work.call_joint_loads + work.world * work.joint_count
    for index in range(work.joint_count):
        joint = work.joints[index]
        if joint.live and joint.load != joint_loads[index]:
            work.bodies[work.wiring[index].child].joint_load_change = joint_loads[index] - joint.load
            joint.load = joint_loads[index]
            wake(work, work.wiring[index].child)

    loads = work.call_loads + work.world * work.body_count
    for index in range(work.body_count):
        body = work.bodies[index]
        load = loads[index]
        if not body.fixed and (load.force != body.force or load.torque != body.torque):
            body.force_change = subtract(load.force, body.force)
            body.torque_change = subtract(load.torque, body.torque)
            body.force = load.force
            body.torque = load.torque
            wake(work, index)


@inlined
def _any_active(work: Workspace) -> bool:
    found = False
    for index in range(work.body_count):
        found |= is_active(work.bodies[index])
    return found
