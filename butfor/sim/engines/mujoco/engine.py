"""The engine's Python side: it owns the worlds' arrays, and hands each call to compiled code."""

from typing import ClassVar

import mujoco
import numpy as np

from butfor.arrays import Floats, Indices
from butfor.compiled.structs import laid_out
from butfor.model.world import JOINT_STATE, STATE_WIDTH, World
from butfor.sim.engines.libraries import Library
from butfor.sim.engines.mujoco import editing, stepping
from butfor.sim.engines.mujoco.allocation import WorkspaceMemory
from butfor.sim.engines.mujoco.first_run import compile_side_by_side
from butfor.sim.engines.mujoco.native import MUJOCO
from butfor.sim.engines.mujoco.parameters import BodyParameters
from butfor.sim.engines.mujoco.tables import MountedJoint, RigidBody, SleepingPair
from butfor.sim.engines.protocol import LOAD_WIDTH, Parameters
from butfor.sim.engines.records import table_of

BODY_PARAMETERS = frozenset(BodyParameters.__annotations__)


class MujocoEngine:
    """See `butfor.sim.engines.protocol.Engine`."""

    capacity: ClassVar[int] = 4096
    releases_gil: ClassVar[bool] = True
    version: ClassVar[str] = mujoco.__version__
    library: ClassVar[Library | None] = MUJOCO

    def __init__(self, world: World, count: int, contacts: bool) -> None:
        body_count = len(world.bodies)
        joint_count = len(world.joints)
        self.state = np.zeros((count, body_count, STATE_WIDTH))
        self.joint_state = np.zeros((count, joint_count, len(JOINT_STATE)))
        self.touched = np.zeros((count, world.pair_count), np.bool_)
        self.impulse = np.zeros((count, world.pair_count))
        self.overlap = np.zeros((count, body_count))
        self.motor_work = np.zeros((count, joint_count))
        self.failure = np.zeros(count, np.uint8)
        self._bodies = table_of(RigidBody, count, body_count)
        self._joints = table_of(MountedJoint, count, joint_count)

        compile_side_by_side()
        self._memory = WorkspaceMemory(world)
        sleeping_pair_room = body_count * int(self._memory.work["sleeping_pairs_per_body"])
        world_arrays: dict[str, np.ndarray] = {
            "all_bodies": self._bodies,
            "all_joints": self._joints,
            "all_sleeping_pairs": table_of(SleepingPair, count, sleeping_pair_room),
            "sleeping_pair_counts": np.zeros(count, np.int64),
            "all_state": self.state,
            "all_joint_state": self.joint_state,
            "all_overlap": self.overlap,
            "all_motor_work": self.motor_work,
            "all_failure": self.failure,
        }
        if contacts:
            world_arrays |= {"all_touched": self.touched, "all_impulse": self.impulse}
        self._memory.assign(recording=contacts, **world_arrays)
        # NumPy copies records field by field, which is many times slower than copying their bytes.
        self._world_bytes = [array.reshape(count, -1).view(np.uint8) for array in world_arrays.values() if array.size]

    @staticmethod
    def sample_mathematics(numbers: list[float]) -> Floats:
        """MuJoCo's sine and cosine, over most of a turn. Stepping needs no other function of the C library."""
        quaternions = np.empty((len(numbers), 4))
        axis = np.array([1.0, 0.0, 0.0])
        for quaternion, number in zip(quaternions, numbers, strict=True):
            mujoco.mju_axisAngle2Quat(quaternion, axis, 6 * number)
        return quaternions

    def start(self, worlds: Indices, parameters: Parameters, state: Floats, joint_state: Floats) -> None:
        for rows in self._world_bytes:
            rows[worlds] = 0
        self._edit(worlds, parameters, state, joint_state, fresh=True)

    def fork(self, sources: Indices, worlds: Indices) -> None:
        for rows in self._world_bytes:
            rows[worlds] = rows[sources]

    def change(self, worlds: Indices, parameters: Parameters, state: Floats, joint_state: Floats) -> None:
        self._edit(worlds, parameters, state, joint_state, fresh=False)

    def advance(self, worlds: Indices, steps: int, loads: Floats, joint_loads: Floats) -> None:
        worlds = self._name_worlds(worlds)
        loads = laid_out(loads, (*self._bodies.shape, LOAD_WIDTH))
        joint_loads = laid_out(joint_loads, self._joints.shape)
        work = self._memory.work
        work["call_loads"] = loads.ctypes.data
        work["call_joint_loads"] = joint_loads.ctypes.data
        stepping.advance(self._memory.address, int(steps))

    def close(self) -> None:
        vars(self).clear()

    def _edit(self, worlds: Indices, parameters: Parameters, state: Floats, joint_state: Floats, fresh: bool) -> None:
        for name, values in parameters.items():
            self._write_parameter(worlds, name, values, mark_changes=not fresh)
        worlds = self._name_worlds(worlds)
        state = laid_out(state, (len(worlds), *self.state.shape[1:]))
        joint_state = laid_out(joint_state, (len(worlds), *self.joint_state.shape[1:]))
        work = self._memory.work
        work["call_state"] = state.ctypes.data
        work["call_joint_state"] = joint_state.ctypes.data
        editing.edit(self._memory.address, fresh)

    def _write_parameter(self, worlds: Indices, name: str, values: Floats, *, mark_changes: bool) -> None:
        """Store a parameter in the field of its name, of each body or each joint."""
        table = self._bodies if name in BODY_PARAMETERS else self._joints
        if name == "gravity":
            values = values[:, np.newaxis]  # the same for every body
        if mark_changes:
            differs = table[name][worlds] != values
            is_vector = differs.ndim == 3
            table["changed"][worlds] |= differs.any(axis=2) if is_vector else differs
        table[name][worlds] = values

    def _name_worlds(self, worlds: Indices) -> Indices:
        """Point the workspace to a call's worlds. The caller must keep the returned array until the call is over."""
        worlds = np.ascontiguousarray(worlds, np.int64)
        if len(worlds) and not 0 <= worlds[0] <= worlds[-1] < len(self.failure):
            raise IndexError(f"worlds {worlds[0]} to {worlds[-1]} are not all among the engine's {len(self.failure)}")
        work = self._memory.work
        work["call_worlds"] = worlds.ctypes.data
        work["call_count"] = len(worlds)
        return worlds
