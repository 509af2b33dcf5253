"""Start one world and change it. Bullet hears only of what differs, since any write to it leaves a trace."""

from dataclasses import dataclass

import numpy as np

from butfor.arrays import Flags, Floats
from butfor.model.failures import Failure
from butfor.sim.engines.protocol import Parameters
from butfor.sim.engines.pybullet import edits
from butfor.sim.engines.pybullet.building import Stage

BODY_PARAMETERS = ("mass", "friction", "restitution", "size", "present")

LARGEST = 1e10
"""A state that holds a larger number has diverged."""

JUMP_TURN = 0.01
"""A body whose quaternion is changed by more than this is built anew, since its contacts and inertia would lag."""


@dataclass(frozen=True)
class Edit:
    """One world's share of a call, made when its history had `row` rows. A world's first edit is its start."""

    row: int
    parameters: Parameters
    state: Floats
    joint_state: Floats


def _holding(stage: Stage) -> Flags:
    present, joints = np.append(stage.parameters["present"], 1) != 0, stage.joints
    holding: Flags = (stage.parameters["attached"] != 0) & present[joints["child"]] & present[joints["parent"]]
    return holding


def _take(stage: Stage, edit: Edit, written: Flags, turned: Flags) -> Failure:
    """Copy an edit's numbers into the tables, and refuse those that Bullet cannot be given."""
    for name in edit.parameters.keys() & (stage.joints.dtype.names or ()):
        stage.joints[name] = edit.parameters[name]
    state = edit.state[written]
    with np.errstate(all="ignore"):
        norms = np.sqrt(np.square(state[:, 3:7]).sum(1, keepdims=True))
        state[:, 3:7] /= np.where(abs(norms - 1) < 1e-12, 1, norms)
    stage.state[written], stage.joint_state[turned] = state, edit.joint_state[turned]
    stage.bodies["owed_force"][written], stage.bodies["owed_torque"][written] = 0, 0
    if not ((abs(state) < LARGEST).all() and (abs(stage.joint_state) < LARGEST).all()):
        return Failure.DIVERGED
    for name, values in edit.parameters.items():
        sound = (values >= 0) & (values < np.inf) if name in BODY_PARAMETERS else ~np.isnan(values)
        if not sound.all() or (name == "mass" and not values[~stage.bodies["fixed"]].all()):
            return Failure.BAD_VALUE
    return Failure.NONE


def start(stage: Stage, edit: Edit) -> Failure:
    """Fill a stage that has been cleared."""
    stage.parameters = dict(edit.parameters)
    bodies, joints = stage.bodies, stage.joints
    everything, every_joint = np.ones(len(bodies), bool), np.ones(len(joints), bool)
    stage.joint_state[:] = 0
    if failure := _take(stage, edit, everything, joints["rotor"] >= 0):
        return failure
    stage.set_gravity()
    edits.mount(stage.address)
    for index in range(len(bodies)):
        stage.fit(index, fresh=True)
    holding = _holding(stage)
    if not holding.all():
        stage.rebuild(range(len(bodies)), every_joint, everything)
    stage.rebuild(range(len(bodies)), holding, stage.parameters["present"] != 0)
    bodies["moved"] = True
    edits.inspect(stage.address, True)
    return Failure.NONE


def change(stage: Stage, edit: Edit) -> Failure:
    """Apply an edit whose parameters all differ from the world's."""
    bodies, joints, earlier = stage.bodies, stage.joints, stage.parameters
    stage.parameters = earlier | dict(edit.parameters)
    changed = np.zeros(len(bodies), bool)
    for name in edit.parameters.keys() & BODY_PARAMETERS:
        changed |= (edit.parameters[name] != earlier[name]).reshape(len(bodies), -1).any(1)
    holding = _holding(stage) if len(joints) else joints["live"]
    if (holding & ~joints["live"]).any():
        return Failure.REJOINED
    written = (edit.state != stage.state).any(1)
    written[joints["child"][holding]] = False
    turned = (edit.joint_state != stage.joint_state).any(1) & holding & (joints["rotor"] >= 0)
    stage.earlier_state[:], stage.earlier_bodies.view(np.uint8)[:] = stage.state, bodies.view(np.uint8)
    stale = changed.copy()
    stale[joints["child"][joints["live"] & ~holding]] = True
    bodies["edited"] = edited = stale | written | ("gravity" in edit.parameters)
    if edited.any():
        edits.disturb(stage.address)
    if failure := _take(stage, edit, written, turned):
        return failure
    if "gravity" in edit.parameters:
        stage.set_gravity()
    for index in np.flatnonzero(changed).tolist():
        stage.fit(index, fresh=False)
    if stale.any() or edit.parameters.keys() & {"lower", "upper"}:
        stage.rebuild(np.flatnonzero(stale), holding, stage.parameters["present"] != 0)
    if changed.any() or written.any() or turned.any():
        _move(stage, written, turned)
    return Failure.NONE


def _move(stage: Stage, written: Flags, turned: Flags) -> None:
    """Pose the units whose state was written, and look at what that and any new sizes have done."""
    bodies, joints, earlier = stage.bodies, stage.joints, stage.earlier_bodies
    carried = turned | (joints["live"] & np.append(written, False)[joints["parent"]])
    for leader in sorted({*bodies["leader"][written], *bodies["leader"][joints["child"][carried]]} - {-1}):
        stage.place(int(leader))
    shift = abs(stage.state[:, :7] - stage.earlier_state[:, :7])
    jumped = (shift[:, :3].max(1) > bodies["core"] / 2) | (shift[:, 3:].max(1) > JUMP_TURN)
    if jumped.any():
        stage.rebuild(np.flatnonzero(jumped), joints["live"].copy(), bodies["solid"].copy())
    resized = (bodies["half_size"] != earlier["half_size"]).any(1)
    bodies["moved"] = shift.any(1) | resized | (bodies["solid"] != earlier["solid"])
    edits.inspect(stage.address, False)
