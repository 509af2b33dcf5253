"""Start one world, and change it. Bullet hears only of what differs, since any write to it leaves a trace."""

from dataclasses import dataclass

import numpy as np

from butfor.arrays import Flags, Floats
from butfor.model.failures import Failure
from butfor.model.world import STATE
from butfor.sim.engines.pairs import NO_BODY
from butfor.sim.engines.protocol import Parameters
from butfor.sim.engines.pybullet.body_properties import BODY_PROPERTIES
from butfor.sim.engines.pybullet.bullet_world import BulletWorld
from butfor.sim.engines.pybullet.multibodies import find_joint_frames
from butfor.sim.engines.pybullet.overlaps import check_moved_bodies
from butfor.sim.engines.pybullet.sleep import wake_edited
from butfor.sim.engines.pybullet.world_records import CORRECTION_LOADS, JOINT, NO_ROTOR

POSITION = STATE["position"]
ORIENTATION = STATE["orientation"]

LARGEST_STATE = 1e10
"""A state that holds a larger number has diverged."""

UNIT_TOLERANCE = 1e-12
"""A quaternion this near to length 1 is not normalised, so that one which the engine reported keeps its bits."""

TELEPORT_TURN = 0.01
"""A body has been teleported if a component of its quaternion is changed by more than this."""


@dataclass(frozen=True)
class WorldChange:
    """One world's share of a call to `start` or `change`, made when its history had `history_length` rows."""

    history_length: int
    parameters: Parameters
    state: Floats
    joint_state: Floats


def start_world(world: BulletWorld, start: WorldChange) -> Failure:
    """Fill a world that has been cleared. Returns the failure that keeps it from being built, if any."""
    indices = range(len(world.bodies))
    every_body = np.ones(len(world.bodies), bool)
    every_joint = np.ones(len(world.joints), bool)
    world.parameters = dict(start.parameters)
    world.joint_state[:] = 0
    failure = _copy_in(world, start, written_bodies=every_body, written_joints=world.joints["rotor"] != NO_ROTOR)
    if failure:
        return failure

    world.update_gravity()
    find_joint_frames(world.address)
    for index in indices:
        world.update_properties(index, at_start=True)

    holding = _holding_joints(world)
    if not holding.all():
        # A joint that is off from the start still places its child before it lets go.
        world.rebuild(indices, holding=every_joint, present=every_body)
    world.rebuild(indices, holding=holding, present=world.parameters["present"] != 0)

    world.bodies["moved"] = True
    check_moved_bodies(world.address, at_start=True)
    return Failure.NONE


def change_world(world: BulletWorld, change: WorldChange) -> Failure:
    """Apply a change whose parameters all differ from the world's. Returns the failure that prevents it, if any."""
    joints = world.joints
    with_new_properties = _bodies_with_new_properties(world, change.parameters)
    world.parameters = world.parameters | dict(change.parameters)
    holding = _holding_joints(world)
    if (holding & ~joints["holding"]).any():
        return Failure.REJOINED

    # Work out what the change touches. A held child follows its joint, so its own state is ignored.
    written_bodies = (change.state != world.state).any(axis=1)
    written_bodies[joints["child"][holding]] = False
    written_joints = (change.joint_state != world.joint_state).any(axis=1) & holding & (joints["rotor"] != NO_ROTOR)
    released = joints["child"][joints["holding"] & ~holding]
    stale = with_new_properties.copy()
    stale[released] = True
    new_gravity = "gravity" in change.parameters
    new_limits = "lower" in change.parameters or "upper" in change.parameters

    _keep_previous(world)
    _wake(world, stale | written_bodies | new_gravity)
    failure = _copy_in(world, change, written_bodies=written_bodies, written_joints=written_joints)
    if failure:
        return failure

    if new_gravity:
        world.update_gravity()
    for index in np.flatnonzero(with_new_properties).tolist():
        world.update_properties(index, at_start=False)
    if stale.any() or new_limits:
        world.rebuild(np.flatnonzero(stale), holding=holding, present=world.parameters["present"] != 0)
    if with_new_properties.any() or written_bodies.any() or written_joints.any():
        _place_written(world, written_bodies, written_joints)
        _follow_up_moves(world)
    return Failure.NONE


def _bodies_with_new_properties(world: BulletWorld, new: Parameters) -> Flags:
    count = len(world.bodies)
    changed = np.zeros(count, bool)
    for name in new.keys() & BODY_PROPERTIES.keys():
        differs = new[name] != world.parameters[name]
        changed |= differs.reshape(count, -1).any(axis=1)
    return changed


def _at_parents(world: BulletWorld, flags: Flags, *, for_the_world: bool) -> Flags:
    """The flag [B] of each joint's parent, as [J]."""
    parents = world.joints["parent"]
    return np.where(parents == NO_BODY, for_the_world, flags[parents])


def _holding_joints(world: BulletWorld) -> Flags:
    """Which joints are attached and have both their bodies present, according to the world's parameters."""
    if len(world.joints) == 0:
        return np.zeros(0, bool)
    present: Flags = world.parameters["present"] != 0
    attached: Flags = world.parameters["attached"] != 0
    holding: Flags = attached & present[world.joints["child"]] & _at_parents(world, present, for_the_world=True)
    return holding


def _keep_previous(world: BulletWorld) -> None:
    world.previous_state[:] = world.state
    # NumPy copies bytes much faster than it copies records.
    world.previous_bodies.view(np.uint8)[:] = world.bodies.view(np.uint8)


def _wake(world: BulletWorld, edited: Flags) -> None:
    if edited.any():
        world.bodies["edited"] = edited
        wake_edited(world.address)


def _copy_in(world: BulletWorld, change: WorldChange, *, written_bodies: Flags, written_joints: Flags) -> Failure:
    """Copy the joints' parameters and the written states into the records, and check that Bullet can be given them."""
    for name in change.parameters.keys() & JOINT.dtype.names:
        world.joints[name] = change.parameters[name]

    state = change.state[written_bodies]
    with np.errstate(all="ignore"):
        norms = np.sqrt(np.square(state[:, ORIENTATION]).sum(axis=1, keepdims=True))
        state[:, ORIENTATION] /= np.where(abs(norms - 1) < UNIT_TOLERANCE, 1, norms)
    world.state[written_bodies] = state
    world.joint_state[written_joints] = change.joint_state[written_joints]
    for load in CORRECTION_LOADS:
        world.bodies[load][written_bodies] = 0

    if not ((abs(state) < LARGEST_STATE).all() and (abs(world.joint_state) < LARGEST_STATE).all()):
        return Failure.DIVERGED
    if not all(_is_usable(world, name, values) for name, values in change.parameters.items()):
        return Failure.BAD_VALUE
    return Failure.NONE


def _is_usable(world: BulletWorld, name: str, values: Floats) -> bool:
    if name not in BODY_PROPERTIES:
        return not np.isnan(values).any()
    # Bullet would take a body without mass for a static one.
    if name == "mass" and (values[~world.bodies["fixed"]] == 0).any():
        return False
    return bool(((values >= 0) & (values < np.inf)).all())


def _place_written(world: BulletWorld, written_bodies: Flags, written_joints: Flags) -> None:
    """Give Bullet the state of each Bullet body that was written to, or that hangs from a body that was."""
    joints = world.joints
    root_of = world.bodies["root"]
    carried = joints["holding"] & _at_parents(world, written_bodies, for_the_world=False)
    children = joints["child"][written_joints | carried]
    roots = {*root_of[written_bodies].tolist(), *root_of[children].tolist()}
    for root in sorted(roots - {NO_BODY}):
        world.place(root)


def _follow_up_moves(world: BulletWorld) -> None:
    """Rebuild the bodies that were teleported, and look for overlaps around any that moved, grew or appeared."""
    bodies = world.bodies
    previous = world.previous_bodies
    shift = abs(world.state[:, POSITION] - world.previous_state[:, POSITION]).max(axis=1)
    turn = abs(world.state[:, ORIENTATION] - world.previous_state[:, ORIENTATION]).max(axis=1)

    # Bullet's cached contacts and world-frame inertia would lag behind the new pose.
    teleported = (shift > bodies["half_thickness"] / 2) | (turn > TELEPORT_TURN)
    if teleported.any():
        holding = world.joints["holding"].copy()
        world.rebuild(np.flatnonzero(teleported), holding=holding, present=bodies["solid"].copy())

    resized = (bodies["half_size"] != previous["half_size"]).any(axis=1)
    came_or_went = bodies["solid"] != previous["solid"]
    bodies["moved"] = (shift != 0) | (turn != 0) | resized | came_or_went
    check_moved_bodies(world.address, at_start=False)
