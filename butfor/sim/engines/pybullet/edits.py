"""The compiled parts of starting and changing a world."""

from butfor.compiled.kernels import kernel
from butfor.compiled.vectors import UNTURNED, ZERO, compose, inverse, rotate, subtract
from butfor.model.failures import Failure
from butfor.sim.engines.protocol import OVERLAP_TOLERANCE
from butfor.sim.engines.pybullet.contacts import ends, last_contacts
from butfor.sim.engines.pybullet.gaps import gap_in, may_collide
from butfor.sim.engines.pybullet.poses import read, write
from butfor.sim.engines.pybullet.rest import wake, wake_touched
from butfor.sim.engines.pybullet.tables import CONTACT_MARGIN, fail, record, work_at

OVERLAP = int(Failure.OVERLAP)


@kernel
def mount(address: int) -> None:
    """Fix each joint in the frames of its bodies, which are in their poses at angle zero."""
    work = work_at(address)[0]
    for index in range(work.joint_count):
        joint, position, back = work.joints[index], ZERO, UNTURNED
        if joint.parent >= 0:
            position, back = work.state[joint.parent].position, inverse(work.state[joint.parent].orientation)
        child = work.state[joint.child]
        joint.pivot, joint.twist = rotate(back, subtract(joint.anchor, position)), compose(back, child.orientation)
        joint.arm = rotate(inverse(child.orientation), subtract(child.position, joint.anchor))
        joint.direction = rotate(inverse(child.orientation), joint.axis)


@kernel
def disturb(address: int) -> None:
    """Wake the bodies that are about to be edited, and those that rest on them."""
    work = work_at(address)[0]
    points, count = last_contacts(work)
    for rank in range(count):
        first, second = ends(work, points[rank])
        for index, other in ((first, second), (second, first)):
            if first >= 0 and work.bodies[other].edited:
                wake(work, index)
    for index in range(work.body_count):
        if work.bodies[index].edited:
            wake(work, index)


@kernel
def place(address: int, leader: int, uid: int) -> None:
    """Pose a unit in Bullet, and learn where that puts the bodies that hang on its joints."""
    work = work_at(address)[0]
    write(work, leader, uid)
    if not work.bodies[leader].rigid:
        read(work, leader, False)


@kernel
def inspect(address: int, fresh: bool) -> None:
    """Look for overlaps that an edit has made, and report the contacts that a world starts with."""
    work = work_at(address)[0]
    bodies, earlier = work.bodies, work.earlier_bodies
    for second in range(work.body_count):
        for first in range(second):
            if (bodies[first].moved or bodies[second].moved) and may_collide(work, first, second):
                depth = -gap_in(work, bodies, work.state, first, second)
                if fresh and depth >= -CONTACT_MARGIN:
                    record(work, first, second, 0.0)
                if depth > OVERLAP_TOLERANCE and not fresh and earlier[first].solid and earlier[second].solid:
                    depth += min(gap_in(work, earlier, work.earlier_state, first, second), 0.0)
                if depth > OVERLAP_TOLERANCE:
                    fail(work, OVERLAP)
        if bodies[second].moved and bodies[second].fixed:
            wake_touched(work, second)
