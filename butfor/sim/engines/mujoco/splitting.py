"""Split the step of an island whose motion is too fast for it, into a power of two of equal *parts*.

Each body asks for the parts that it needs, from its own motion, and its island takes the most that any asks for.
Semi-implicit Euler keeps energy only while its step stays the same, so a body asks for more at once, but for fewer only
after it has been calm for a while.
"""

import math

from butfor.compiled.kernels import inlined, routine
from butfor.compiled.vectors import ZERO, add, add_scaled, dot, length
from butfor.sim.engines.mujoco.dynamics import principal_frame, times_inertia
from butfor.sim.engines.mujoco.kinematics import heads_linkage
from butfor.sim.engines.mujoco.rest import is_held
from butfor.sim.engines.mujoco.tables import HINGE, NO_CONTACT, NO_DOF, NO_JOINT, RigidBody
from butfor.sim.engines.mujoco.workspace import Workspace, body_jacobian
from butfor.sim.engines.pairs import NO_BODY
from butfor.sim.engines.primitives import SPHERE
from butfor.sim.engines.reporting import DIVERGED, fail

LINK_TURN = 0.02
"""The most that a link may turn in one part, in rad, if its tree has several DOFs and so centrifugal forces."""

SWERVE = 0.1
"""The most by which centrifugal forces may change such a tree's velocities in one part, as a share of them."""

BODY_TURN = 0.25
"""The most that any other body may turn, except a ball. Its corners would otherwise be found deep in what they hit."""

WOBBLE = 0.02
"""The most by which tumbling may change a lone body's angular velocity, as a share of it, in a part with a contact.

A bounce gains or loses energy in proportion.
"""

TAUT_PHASE = 1.0
"""The most by which the phase of a taut link's vibration may advance, in rad. At 2 it would be unstable."""

SPRING_PHASE = 0.02
"""The most by which the phase of an undamped joint's spring may advance, in rad. Its energy ripples by half as much."""

MOST_PARTS = 1024
"""An island that needs more has diverged."""

MEMORY = 1.0
"""The time in which a body's greatest need fades by a factor e, in seconds."""

SPARE_PARTS = 4
"""A body halves its parts when it has this many times as many as it recently needed."""

SMOOTH_STEPS = 2
"""A load that changed in each of this many steps, and changes again, varies smoothly. Any other change is a jump."""


@inlined
def may_need_parts(body: RigidBody, whole_step: float) -> bool:
    """A quick test, which most lone bodies fail."""
    spin_squared = dot(body.angular_velocity, body.angular_velocity)
    turns_fast = spin_squared * whole_step * whole_step > BODY_TURN * BODY_TURN
    wobbles = dot(body.gyroscopic_change, body.gyroscopic_change) > WOBBLE * WOBBLE * spin_squared
    return body.joint != NO_JOINT or body.wanted_parts > 1 or turns_fast or wobbles


@routine
def revise_parts(work: Workspace, leader: int, member_count: int) -> bool:
    """Give an island, whose Jacobians are filled, the parts that its bodies want. Says whether their number changed."""
    head = work.bodies[leader]
    touching = head.first_contact != NO_CONTACT
    parts = 1
    for rank in range(member_count):
        index = work.members[rank]
        body = work.bodies[index]
        need = _needed_parts(work, index, touching)
        if not need <= MOST_PARTS:
            fail(work, DIVERGED)
            return False
        body.recent_need = max(body.recent_need, need)
        while body.wanted_parts < need:
            body.wanted_parts *= 2
        body.has_touched = body.wanted_parts > 1 and (touching or body.has_touched)
        parts = max(parts, body.wanted_parts)

    if parts == head.parts or (parts < head.parts and head.parts_done > 0):
        return False
    head.parts_done *= parts // head.parts
    head.parts = parts
    return True


@routine
def _needed_parts(work: Workspace, index: int, touching: bool) -> float:
    body = work.bodies[index]
    root = work.bodies[body.root]
    turn = length(body.angular_velocity) * work.whole_step
    need = 0.0
    if heads_linkage(root):
        need = turn / LINK_TURN
        if body.root == index:
            need = max(need, _swerve_rate(work, index) * work.whole_step / SWERVE)
    elif work.shapes[index].shape != SPHERE:
        need = turn / BODY_TURN
        if touching and turn > 0:
            wobble_rate = length(body.gyroscopic_change) / length(body.angular_velocity) / work.step
            need = max(need, wobble_rate * work.whole_step / WOBBLE)

    if body.joint_dof != NO_DOF:
        joint = work.joints[body.joint]
        jacobian = body_jacobian(work, index)
        inverse_inertia = 0.0
        for dof in range(root.dof_count):
            inverse_inertia += jacobian[dof].joint * jacobian[dof].joint
        if work.wiring[body.joint].kind == HINGE:
            # A light link that carries a heavy load vibrates like a string.
            frequency = math.sqrt(_load_below(work, index) * 2 * length(joint.anchor_to_child) * inverse_inertia)
            need = max(need, frequency * work.whole_step / TAUT_PHASE)
        if joint.stiffness > 0 and joint.strength > 0:
            frequency = math.sqrt(joint.stiffness * inverse_inertia)
            # In a part no longer than damping over stiffness, the damper takes out more than the ripple puts in.
            longest_part = SPRING_PHASE / frequency + joint.damping / joint.stiffness
            need = max(need, work.whole_step / longest_part)
    return need


@routine
def _load_below(work: Workspace, index: int) -> float:
    """The weights and loads of the bodies that follow one in its tree, in N. They include all that hang from it."""
    total = 0.0
    index = work.bodies[index].next_in_tree
    while index != NO_BODY:
        body = work.bodies[index]
        total += length(add_scaled(body.force, body.gravity, body.mass))
        index = body.next_in_tree
    return total


@routine
def _swerve_rate(work: Workspace, root: int) -> float:
    """A tree's bias accelerations over its velocities, in 1/s. Both are root mean squares, weighted by mass.

    It far exceeds any link's angular speed when a light chain snaps taut on a heavy load. A floating tree's are taken
    relative to its centre of mass.
    """
    mass = 0.0
    momentum = ZERO
    bias_force = ZERO
    index = root
    while index != NO_BODY:
        body = work.bodies[index]
        mass += body.mass
        momentum = add_scaled(momentum, body.velocity, body.mass)
        bias_force = add_scaled(bias_force, work.biases[index].linear, body.mass)
        index = body.next_in_tree

    to_mean = -1 / mass if work.bodies[root].joint == NO_JOINT else 0.0
    twice_energy = 0.0
    bias_squared = 0.0
    index = root
    while index != NO_BODY:
        body = work.bodies[index]
        bias = work.biases[index]
        velocity = add_scaled(body.velocity, momentum, to_mean)
        acceleration = add_scaled(bias.linear, bias_force, to_mean)
        spin = times_inertia(body, principal_frame(work, index), bias.angular_velocity)
        twice_energy += body.mass * dot(velocity, velocity) + dot(spin, bias.angular_velocity)
        bias_squared += body.mass * dot(acceleration, acceleration)
        index = body.next_in_tree
    return math.sqrt(bias_squared / twice_energy) if twice_energy > 0 else 0.0


@routine
def match_whole_step(work: Workspace, leader: int, root: int) -> None:
    """Make a tree, in one part of a step, answer to its loads as it would in a whole step.

    A whole step applies a force at once and then moves, while its parts spread the force out, which delays it by up to
    half a step. Two things would show that:

    - A tree in free flight would fall behind a lone body, by more the faster it spins. Its centre is moved to keep up,
      until it touches something: a bounce in parts would not give back the energy that this takes.
    - A load that depends on the pose, as a spring's does, would pump energy in. Its change is applied earlier.
    """
    head = work.bodies[leader]
    tree = work.bodies[root]
    flies = tree.joint == NO_JOINT and head.first_contact == NO_CONTACT and not tree.has_touched
    mass = 0.0
    force = ZERO
    force_change = ZERO
    index = root
    while index != NO_BODY:
        body = work.bodies[index]
        mass += body.mass
        if flies:
            force = add(force, add_scaled(body.force, body.gravity, body.mass))
            if body.changing_steps >= SMOOTH_STEPS:
                force_change = add(force_change, body.force_change)
        index = body.next_in_tree

    acceleration = work.problem[0].qacc_smooth + tree.first_dof
    lead = (head.parts - 1) / 2 if head.parts_done == 0 else 0.0  # in parts
    index = root
    while index != NO_BODY:
        body = work.bodies[index]
        if not is_held(body):
            body.position = add_scaled(body.position, force, head.parts_done * work.step * work.step / mass)
        smooth = 1.0 if body.changing_steps >= SMOOTH_STEPS else 0.0
        # What would move a flying tree's centre is left out, since that has been moved already.
        own_change = add_scaled(add_scaled(ZERO, body.force_change, smooth), force_change, -body.mass / mass)
        jacobian = body_jacobian(work, index)
        for dof in range(tree.dof_count):
            column = jacobian[dof]
            from_torques = dot(column.angular, body.torque_change)
            if body.joint_dof != NO_DOF:
                from_torques += column.joint * body.joint_load_change
            acceleration[dof] += lead * (dot(column.linear, own_change) + smooth * from_torques)
        index = body.next_in_tree


@inlined
def end_whole_step(body: RigidBody, whole_step: float, was_split: bool) -> None:
    """Note whether a body's loads changed in a split step that has ended, and let its need for parts fade."""
    changed = body.force_change != ZERO or body.torque_change != ZERO or body.joint_load_change != 0
    body.changing_steps = body.changing_steps + 1 if changed and was_split else 0
    body.force_change = ZERO
    body.torque_change = ZERO
    body.joint_load_change = 0.0
    if body.wanted_parts > 1 and not is_held(body):
        body.recent_need /= 1 + whole_step / MEMORY
        if SPARE_PARTS * body.recent_need < body.wanted_parts:
            body.wanted_parts //= 2
