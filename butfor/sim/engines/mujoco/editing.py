"""Start worlds and change them."""

from butfor.compiled.kernels import kernel, routine
from butfor.compiled.structs import Record
from butfor.compiled.vectors import ZERO, compose, inverse, length, rotate, subtract, unit
from butfor.model.failures import Failure
from butfor.model.world import STATE_WIDTH
from butfor.sim.engines.mujoco.rest import HELD, wake, wake_supported
from butfor.sim.engines.mujoco.shapes import bound, depth, may_collide, near, refit
from butfor.sim.engines.mujoco.stepping import publish
from butfor.sim.engines.mujoco.tables import WELD, fail, record, select, work_at
from butfor.sim.engines.mujoco.trees import follow, parent_motion, wire
from butfor.sim.engines.protocol import OVERLAP_TOLERANCE

DIVERGED, OVERLAP, REJOINED = int(Failure.DIVERGED), int(Failure.OVERLAP), int(Failure.REJOINED)


@routine
def disturb(work: Record, index: int) -> None:
    """Wake a body that is about to change, with whatever rests on it or hangs from it."""
    wake(work, index)
    if work.bodies[index].fixed:
        work.bodies[index].restless = True
        wake_supported(work, index)


@routine
def release(work: Record, index: int) -> None:
    """End the rest of a body's tree, which starts again from the velocities that it shows."""
    disturb(work, index)
    member = work.bodies[index].root
    while member >= 0:
        body = work.bodies[member]
        if body.calm >= HELD:
            body.velocity, body.spin = ZERO, ZERO
            if body.joint >= 0:
                work.joints[body.joint].rate = 0.0
        body.calm, member = 0, body.next_member


@routine
def take_state(work: Record, rank: int, index: int, fresh: bool) -> None:
    body, given = work.bodies[index], work.call_bodies + (rank * work.body_count + index) * STATE_WIDTH
    shown, differs = work.state + (work.world * work.body_count + index) * STATE_WIDTH, fresh
    for column in range(STATE_WIDTH):
        differs |= given[column] != shown[column]
    if not differs:
        return
    release(work, index)
    position, orientation = (given[0], given[1], given[2]), (given[3], given[4], given[5], given[6])
    body.moved |= position != body.position or orientation != body.orientation
    if orientation != body.orientation or fresh:
        w, x, y, z = orientation
        body.orientation = orientation if abs(w * w + x * x + y * y + z * z - 1) < 1e-12 else unit(orientation)
    body.position, body.velocity, body.spin = (
        position,
        (given[7], given[8], given[9]),
        (given[10], given[11], given[12]),
    )


@routine
def take_properties(work: Record, index: int) -> None:
    body = work.bodies[index]
    disturb(work, index)
    half_size, solid = body.half_size, body.present != 0
    refit(work, index)
    if solid != body.solid:
        release(work, index)
    body.moved |= body.half_size != half_size or solid != body.solid
    body.solid, body.awake = solid, solid and not body.fixed


@routine
def mount(work: Record, index: int) -> None:
    """Fix a joint in the frames of its bodies, which are in their poses at angle zero."""
    joint, child = work.joints[index], work.bodies[work.links[index].child]
    position, orientation, _, _ = parent_motion(work, index)
    back = inverse(orientation)
    joint.pivot, joint.direction = rotate(back, subtract(joint.anchor, position)), rotate(back, joint.axis)
    joint.arm = rotate(inverse(child.orientation), subtract(child.position, joint.anchor))
    joint.twist, joint.live = compose(back, child.orientation), True


@routine
def holds(work: Record, index: int) -> bool:
    link = work.links[index]
    present = work.bodies[link.child].present != 0 and (link.parent < 0 or work.bodies[link.parent].present != 0)
    return bool(present and work.joints[index].attached != 0)


@routine
def take_joint(work: Record, rank: int, index: int, fresh: bool) -> None:
    """Set a live joint's state, and carry its child along with that and with its parent."""
    joint, link = work.joints[index], work.links[index]
    child, given = work.bodies[link.child], work.call_joints + (rank * work.joint_count + index) * 2
    shown = work.joint_state + (work.world * work.joint_count + index) * 2
    differs = link.kind != WELD and (fresh or given[0] != shown[0] or given[1] != shown[1])
    if joint.changed:
        wake(work, link.child)
    carried = False
    if link.parent >= 0:
        parent, before = work.bodies[link.parent], work.spare_bodies[link.parent]
        carried = parent.position != before.position or parent.orientation != before.orientation
        carried |= not parent.fixed and (parent.velocity != before.velocity or parent.spin != before.spin)
    if fresh or differs or carried:
        release(work, link.child)
        if differs:
            joint.angle, joint.rate = given[0], given[1]
        position, orientation = child.position, child.orientation
        follow(work, index)
        child.moved |= child.position != position or child.orientation != orientation


@routine
def inspect(work: Record, fresh: bool) -> None:
    """Look for overlaps that the call has made, and report the contacts that a world starts with."""
    for second in range(work.body_count):
        for first in range(second):
            a, b = work.bodies[first], work.bodies[second]
            if not ((a.moved or b.moved) and near(a, b) and may_collide(work, first, second)):
                continue
            inside = depth(work, first, second, a, b)
            if fresh and work.touch_count:
                record(work, first, second, 0.0)
            a, b = work.spare_bodies[first], work.spare_bodies[second]
            if inside > OVERLAP_TOLERANCE and a.solid and b.solid:
                inside -= depth(work, first, second, a, b)
            if inside > OVERLAP_TOLERANCE:
                fail(work, OVERLAP)


@routine
def edit_world(work: Record, rank: int, fresh: bool) -> None:
    rewire = fresh
    if fresh:
        wire(work)
    for index in range(work.body_count):
        body = work.bodies[index]
        body.moved, body.fixed = False, work.kinds[index].fixed
        work.spare_bodies[index] = body
        if body.joint < 0 or not holds(work, body.joint):
            take_state(work, rank, index, fresh)
    for index in range(work.joint_count):
        joint = work.joints[index]
        if fresh:
            mount(work, index)
        elif holds(work, index) != joint.live:
            if not joint.live:
                fail(work, REJOINED)
            release(work, work.links[index].child)
            joint.live, rewire = False, True
    for index in range(work.body_count):
        if fresh or work.bodies[index].changed:
            take_properties(work, index)
    for place in range(work.joint_count):
        index = work.link_order[place]
        joint = work.joints[index]
        if joint.live:
            take_joint(work, rank, index, fresh)
        joint.changed, joint.live = False, joint.live and holds(work, index)
    if rewire:
        wire(work)
    moved, size = False, 0.0
    for index in range(work.body_count):
        body = work.bodies[index]
        body.changed = False
        if body.moved:
            bound(work, index)
            moved, size = True, size + length(body.position) + abs(body.orientation[0]) + length(body.half_size)
    if not size < 1e12:
        fail(work, DIVERGED)
    elif moved:
        inspect(work, fresh)
    publish(work)


@kernel
def edit(address: int, fresh: bool) -> None:
    """Take up new parameters and the call's state. `fresh` worlds hold nothing but their parameters."""
    work = work_at(address)[0]
    for rank in range(work.call_count):
        select(work, work.call_worlds[rank])
        edit_world(work, rank, fresh)
