"""The motion of a tree: one free body, or the bodies that live joints connect, in joint coordinates.

A tree's freedoms are scaled so that its mass matrix is the identity, and the solver needs to know nothing else of it.
"""

import math

from butfor.compiled.kernels import routine
from butfor.compiled.structs import Record, Rows
from butfor.compiled.vectors import (
    UNTURNED,
    ZERO,
    Quaternion,
    Vector,
    add,
    add_scaled,
    compose,
    cross,
    dot,
    inverse,
    matrix,
    multiply,
    rotate,
    scale,
    subtract,
    turned,
)
from butfor.sim.engines.mujoco.tables import HINGE, SLIDER, WELD

AXES = ((1.0, 0.0, 0.0), (0.0, 1.0, 0.0), (0.0, 0.0, 1.0))


@routine
def parent_motion(work: Record, joint: int) -> tuple[Vector, Quaternion, Vector, Vector]:
    """The position, orientation, velocity and spin of a joint's parent."""
    if work.links[joint].parent < 0:
        return ZERO, UNTURNED, ZERO, ZERO
    body = work.bodies[work.links[joint].parent]
    return body.position, body.orientation, ZERO if body.fixed else body.velocity, ZERO if body.fixed else body.spin


@routine
def follow(work: Record, index: int) -> None:
    """Give a joint's child the state that its parent and the joint imply."""
    joint, link = work.joints[index], work.links[index]
    child = work.bodies[link.child]
    position, orientation, velocity, spin = parent_motion(work, index)
    axis, anchor = rotate(orientation, joint.direction), add(position, rotate(orientation, joint.pivot))
    turning, sliding = scale(axis, 1.0 * (link.kind == HINGE)), scale(axis, 1.0 * (link.kind == SLIDER))
    child.orientation = turned(compose(orientation, joint.twist), scale(turning, joint.angle))
    arm = rotate(child.orientation, joint.arm)
    child.position = add_scaled(add(anchor, arm), sliding, joint.angle)
    child.spin = add_scaled(spin, turning, joint.rate)
    carried = add(velocity, cross(spin, subtract(child.position, position)))
    child.velocity = add_scaled(carried, add(sliding, cross(turning, arm)), joint.rate)


@routine
def wire(work: Record) -> None:
    """Group the bodies into trees by their live joints."""
    for index in range(work.body_count):
        body = work.bodies[index]
        body.joint, body.root, body.next_member, body.freedoms, body.column = -1, index, -1, 6, -1
    for rank in range(work.joint_count):
        index = work.link_order[rank]
        link = work.links[index]
        if not work.joints[index].live:
            continue
        child = work.bodies[link.child]
        child.joint, child.freedoms = index, 0
        if link.parent >= 0 and not work.bodies[link.parent].fixed:
            parent = work.bodies[link.parent]
            child.root, child.next_member, parent.next_member = parent.root, parent.next_member, link.child
        if link.kind != WELD:
            child.column = work.bodies[child.root].freedoms
            work.bodies[child.root].freedoms += 1


@routine
def gyroscopic_change(inertia: Vector, spin: Vector, step: float) -> Vector:
    """What a step adds to a free body's spin in its principal frame: the midpoint rule, which keeps the energy."""
    x, y, z = inertia
    rates = step * (y - z) / x, step * (z - x) / y, step * (x - y) / z
    after = spin
    for _ in range(3):
        x, y, z = scale(add(spin, after), 0.5)
        after = add(spin, multiply(rates, (y * z, z * x, x * y)))
    energy = dot(multiply(inertia, after), after)
    return subtract(scale(after, math.sqrt(dot(multiply(inertia, spin), spin) / energy)), spin) if energy > 0 else ZERO


@routine
def prepare_body(work: Record, index: int, unforced: Rows) -> None:
    """Fill a lone free body's columns, and its acceleration without contacts."""
    body, columns = work.bodies[index], work.columns + index * work.tree_width
    frame, change = UNTURNED, ZERO
    if body.inertia[0] != body.inertia[1] or body.inertia[0] != body.inertia[2]:
        frame = compose(body.orientation, work.kinds[index].axes)
        change = gyroscopic_change(body.inertia, rotate(inverse(frame), body.spin), work.step)
    axes, lightness = matrix(frame), 1 / math.sqrt(body.mass)
    force = add_scaled(body.force, body.gravity, body.mass)
    for axis in range(3):
        sliding, turning = columns[axis], columns[axis + 3]
        heft = math.sqrt(body.inertia[axis])
        sliding.linear, sliding.angular = scale(AXES[axis], lightness), ZERO
        turning.linear, turning.angular = ZERO, scale((axes[axis], axes[axis + 3], axes[axis + 6]), 1 / heft)
        unforced[axis] = force[axis] * lightness
        unforced[axis + 3] = dot(turning.angular, body.torque) + change[axis] * heft / work.step


@routine
def inherit(work: Record, index: int, width: int) -> None:
    """Fill a member's columns and drift from its parent's, with a freedom for each joint's own coordinate.

    Stored velocities lag the pose by half a step. Centrifugal and Coriolis terms taken from them would pump energy in,
    so each is first advanced by half of what it last gained.
    """
    body, drift, columns = work.bodies[index], work.drifts[index], work.columns + index * work.tree_width
    drift.linear, drift.angular, drift.spin = ZERO, ZERO, ZERO
    for freedom in range(width):
        columns[freedom].linear, columns[freedom].angular, columns[freedom].rate = ZERO, ZERO, 0.0
    if body.joint < 0:
        for axis in range(3):
            columns[axis].linear, columns[axis + 3].angular = AXES[axis], AXES[axis]
        drift.spin = add_scaled(body.spin, body.spin_gain, 0.5)
        return
    joint, link = work.joints[body.joint], work.links[body.joint]
    position, orientation, _, _ = parent_motion(work, body.joint)
    lever = subtract(body.position, position)
    if body.root != index:
        for freedom in range(width):
            above = work.columns[link.parent * work.tree_width + freedom]
            columns[freedom].linear = add(above.linear, cross(above.angular, lever))
            columns[freedom].angular = above.angular
        above_drift = work.drifts[link.parent]
        drift.linear, drift.angular = add(above_drift.linear, cross(above_drift.angular, lever)), above_drift.angular
        drift.spin = above_drift.spin
    spin = drift.spin
    drift.linear = add(drift.linear, cross(spin, cross(spin, lever)))
    if body.column >= 0:
        own, direction = columns[body.column], rotate(orientation, joint.direction)
        own.rate, own.linear = 1.0, direction
        if link.kind == HINGE:
            own.linear, own.angular = cross(direction, rotate(body.orientation, joint.arm)), direction
        rate = joint.rate + joint.rate_gain / 2
        drift.spin = add_scaled(spin, own.angular, rate)
        drift.linear = add_scaled(drift.linear, cross(add(spin, drift.spin), own.linear), rate)
        drift.angular = add_scaled(drift.angular, cross(spin, own.angular), rate)


@routine
def times_inertia(body: Record, frame: Quaternion, spin: Vector) -> Vector:
    return rotate(frame, multiply(body.inertia, rotate(inverse(frame), spin)))


@routine
def reorient(work: Record, index: int, rotation: Vector) -> None:
    """Turn a free body outside the flow of time. Its spin keeps its direction and its energy."""
    body, axes = work.bodies[index], work.kinds[index].axes
    before = dot(body.spin, times_inertia(body, compose(body.orientation, axes), body.spin))
    body.orientation = turned(body.orientation, rotation)
    after = dot(body.spin, times_inertia(body, compose(body.orientation, axes), body.spin))
    if after > 0:
        body.spin = scale(body.spin, math.sqrt(before / after))


@routine
def prepare_tree(work: Record, root: int, unforced: Rows) -> None:
    """Fill the columns of a tree's members, and its acceleration without contacts, motors or limits."""
    width, inertia = work.bodies[root].freedoms, work.inertia
    for entry in range(width * width):
        inertia[entry] = 0.0
    for freedom in range(width):
        unforced[freedom] = 0.0
    index = root
    while index >= 0:
        inherit(work, index, width)
        body, drift, columns = work.bodies[index], work.drifts[index], work.columns + index * work.tree_width
        frame = compose(body.orientation, work.kinds[index].axes)
        force = add_scaled(body.force, subtract(body.gravity, drift.linear), body.mass)
        wobble = add(
            times_inertia(body, frame, drift.angular), cross(drift.spin, times_inertia(body, frame, drift.spin))
        )
        for row in range(width):
            linear, angular = columns[row].linear, columns[row].angular
            unforced[row] += dot(linear, force) + dot(angular, subtract(body.torque, wobble))
            linear, angular = scale(linear, body.mass), times_inertia(body, frame, angular)
            for other in range(row + 1):
                inertia[row * width + other] += dot(linear, columns[other].linear) + dot(
                    angular, columns[other].angular
                )
        if body.column >= 0:
            unforced[body.column] += work.joints[body.joint].load
        index = body.next_member
    for row in range(width):
        scale_freedom(work, root, row, unforced)


@routine
def scale_freedom(work: Record, root: int, row: int, unforced: Rows) -> None:
    """Find one row of the mass matrix's Cholesky factor, in place, and divide the forces and columns by it."""
    width = work.bodies[root].freedoms
    factor = work.inertia + row * width
    for other in range(row + 1):
        above = work.inertia + other * width
        for inner in range(other):
            factor[other] -= factor[inner] * above[inner]
        factor[other] = math.sqrt(factor[row]) if other == row else factor[other] / above[other]
    for other in range(row):
        unforced[row] -= factor[other] * unforced[other]
    unforced[row] /= factor[row]
    index = root
    while index >= 0:
        columns = work.columns + index * work.tree_width
        own = columns[row]
        linear, angular, rate = own.linear, own.angular, own.rate
        for other in range(row):
            linear = add_scaled(linear, columns[other].linear, -factor[other])
            angular = add_scaled(angular, columns[other].angular, -factor[other])
            rate -= columns[other].rate * factor[other]
        own.linear, own.angular = scale(linear, 1 / factor[row]), scale(angular, 1 / factor[row])
        own.rate = rate / factor[row]
        index = work.bodies[index].next_member
