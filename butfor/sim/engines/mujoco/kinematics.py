"""Trees of jointed bodies: which bodies form them, and the state that a joint's coordinate gives its child."""

from typing import NamedTuple

from butfor.compiled.kernels import routine
from butfor.compiled.vectors import (
    IDENTITY,
    ZERO,
    Quaternion,
    Vector,
    add,
    add_scaled,
    compose,
    cross,
    inverse,
    rotate,
    scale,
    subtract,
    turned,
)
from butfor.sim.engines.mujoco.tables import FREE_DOFS, HINGE, NO_DOF, NO_JOINT, SLIDER, WELD, RigidBody
from butfor.sim.engines.mujoco.workspace import Workspace
from butfor.sim.engines.pairs import NO_BODY


class ParentFrame(NamedTuple):
    position: Vector
    orientation: Quaternion
    velocity: Vector
    angular_velocity: Vector


@routine
def parent_frame(work: Workspace, joint_index: int) -> ParentFrame:
    """The motion of a joint's parent. The world and a fixed body are at rest, whatever the body's state says."""
    parent_index = work.wiring[joint_index].parent
    if parent_index == NO_BODY:
        return ParentFrame(ZERO, IDENTITY, ZERO, ZERO)
    parent = work.bodies[parent_index]
    if parent.fixed:
        return ParentFrame(parent.position, parent.orientation, ZERO, ZERO)
    return ParentFrame(parent.position, parent.orientation, parent.velocity, parent.angular_velocity)


@routine
def heads_linkage(body: RigidBody) -> bool:
    """Whether a body is the root of a tree with several bodies and several DOFs, which centrifugal forces couple."""
    return body.dof_count > 1 and body.next_in_tree != NO_BODY


@routine
def mount_joint(work: Workspace, joint_index: int) -> None:
    """Fix a joint in the frames of its bodies, which are in their poses at angle zero."""
    joint = work.joints[joint_index]
    child = work.bodies[work.wiring[joint_index].child]
    parent = parent_frame(work, joint_index)
    to_parent = inverse(parent.orientation)
    joint.anchor_in_parent = rotate(to_parent, subtract(joint.anchor, parent.position))
    joint.axis_in_parent = rotate(to_parent, joint.axis)
    joint.orientation_in_parent = compose(to_parent, child.orientation)
    joint.anchor_to_child = rotate(inverse(child.orientation), subtract(child.position, joint.anchor))
    joint.live = True


@routine
def place_child(work: Workspace, joint_index: int) -> None:
    """Give a joint's child the pose and velocities that its parent and the joint imply (forward kinematics)."""
    joint = work.joints[joint_index]
    wiring = work.wiring[joint_index]
    child = work.bodies[wiring.child]
    parent = parent_frame(work, joint_index)

    anchor = add(parent.position, rotate(parent.orientation, joint.anchor_in_parent))
    axis = rotate(parent.orientation, joint.axis_in_parent)
    # The joint's motion subspace: the rotation and the translation for each unit of its coordinate.
    rotation_axis = scale(axis, 1.0 if wiring.kind == HINGE else 0.0)
    translation_axis = scale(axis, 1.0 if wiring.kind == SLIDER else 0.0)

    orientation_at_zero = compose(parent.orientation, joint.orientation_in_parent)
    child.orientation = turned(orientation_at_zero, scale(rotation_axis, joint.angle))
    lever = rotate(child.orientation, joint.anchor_to_child)
    child.position = add_scaled(add(anchor, lever), translation_axis, joint.angle)

    child.angular_velocity = add_scaled(parent.angular_velocity, rotation_axis, joint.velocity)
    from_parent = add(parent.velocity, cross(parent.angular_velocity, subtract(child.position, parent.position)))
    child.velocity = add_scaled(from_parent, add(translation_axis, cross(rotation_axis, lever)), joint.velocity)


@routine
def build_trees(work: Workspace) -> None:
    """Group the bodies into trees by their live joints, and number each tree's DOFs.

    A free root has the first six. A child of the world or of a fixed body is the root of a tree of its own.
    """
    for index in range(work.body_count):
        body = work.bodies[index]
        body.joint = NO_JOINT
        body.parent = NO_BODY
        body.root = index
        body.next_in_tree = NO_BODY
        body.joint_dof = NO_DOF
        body.dof_count = FREE_DOFS
    for rank in range(work.joint_count):
        joint_index = work.joint_order[rank]
        if work.joints[joint_index].live:
            _attach_child(work, joint_index)


@routine
def _attach_child(work: Workspace, joint_index: int) -> None:
    wiring = work.wiring[joint_index]
    child = work.bodies[wiring.child]
    child.joint = joint_index
    child.parent = wiring.parent
    child.dof_count = 0
    if wiring.parent != NO_BODY and not work.bodies[wiring.parent].fixed:
        parent = work.bodies[wiring.parent]
        child.root = parent.root
        child.next_in_tree = parent.next_in_tree
        parent.next_in_tree = wiring.child
    if wiring.kind != WELD:
        root = work.bodies[child.root]
        child.joint_dof = root.dof_count
        root.dof_count += 1
