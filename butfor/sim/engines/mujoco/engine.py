"""The engine's Python side: it owns the worlds' arrays, and hands each call to compiled code."""

from typing import Any, ClassVar

import mujoco
import numpy as np

from butfor.arrays import Floats, Indices
from butfor.compiled.structs import laid_out
from butfor.model.world import JOINT_STATE, STATE_WIDTH, World
from butfor.sim.engines.libraries import Library
from butfor.sim.engines.mujoco import editing, stepping, tables
from butfor.sim.engines.mujoco.workspace import Workspace
from butfor.sim.engines.protocol import Parameters

LIBRARY = Library("MuJoCo", "mujoco-core", known_to_work="4.2.0")


class MujocoEngine:
    """See `butfor.sim.engines.protocol.Engine`."""

    capacity: ClassVar[int] = 4096
    releases_gil: ClassVar[bool] = True
    version: ClassVar[str] = mujoco.__version__
    library: ClassVar[Library | None] = LIBRARY

    def __init__(self, world: World, count: int, contacts: bool) -> None:
        self._space = Workspace(world)
        work, pairs = self._space.work, world.pair_count
        self.state = np.zeros((count, len(world.bodies), STATE_WIDTH))
        self.joint_state = np.zeros((count, len(world.joints), len(JOINT_STATE)))
        self.touched = np.zeros((count, pairs), np.bool_)
        self.impulse = np.zeros((count, pairs))
        self.failure = np.zeros(count, np.uint8)
        self._bodies = np.zeros((count, len(world.bodies)), tables.BODY.dtype)
        self._joints = np.zeros((count, len(world.joints)), tables.JOINT.dtype)
        arrays: dict[str, Any] = {
            "state": self.state,
            "joint_state": self.joint_state,
            "failure": self.failure,
            "all_bodies": self._bodies,
            "all_joints": self._joints,
            "all_supports": np.zeros((count, work["support_room"]), tables.SUPPORT.dtype),
            "support_counts": np.zeros(count, np.int64),
            **({"touched": self.touched, "impulse": self.impulse} if contacts else {}),
        }
        self._space.point(work, recording=contacts, **arrays)
        # NumPy copies records field by field, which is many times slower than copying their bytes.
        self._rows = [array.reshape(count, -1).view(np.uint8) for array in arrays.values() if array.size]

    @staticmethod
    def sample_mathematics(numbers: list[float]) -> Floats:
        """Stepping needs only a sine and a cosine for each turn."""
        quaternions = np.empty((len(numbers), 4))
        axis = np.array([1.0, 0.0, 0.0])
        for quaternion, number in zip(quaternions, numbers, strict=True):
            mujoco.mju_axisAngle2Quat(quaternion, axis, 6 * number)
        return quaternions

    def start(self, worlds: Indices, parameters: Parameters, state: Floats, joint_state: Floats) -> None:
        for rows in self._rows:
            rows[worlds] = 0
        self._edit(worlds, parameters, state, joint_state, fresh=True)

    def fork(self, sources: Indices, worlds: Indices) -> None:
        for rows in self._rows:
            rows[worlds] = rows[sources]

    def change(self, worlds: Indices, parameters: Parameters, state: Floats, joint_state: Floats) -> None:
        self._edit(worlds, parameters, state, joint_state, fresh=False)

    def advance(self, worlds: Indices, steps: int, loads: Floats, joint_loads: Floats) -> None:
        self._space.work["steps"] = steps
        shapes = (*self._bodies.shape, 6), self._joints.shape
        self._run(stepping.advance, worlds, laid_out(loads, shapes[0]), laid_out(joint_loads, shapes[1]))

    def close(self) -> None:
        vars(self).clear()

    def _edit(self, worlds: Indices, parameters: Parameters, state: Floats, joint_state: Floats, fresh: bool) -> None:
        for name, given in parameters.items():
            table = self._bodies if name in tables.BODY.dtype.names else self._joints
            value = given[:, None] if name == "gravity" else given
            if not fresh:
                differs = table[name][worlds] != value
                table["changed"][worlds] |= differs.any(axis=2) if differs.ndim == 3 else differs
            table[name][worlds] = value
        state = laid_out(state, (len(worlds), *self.state.shape[1:]))
        joint_state = laid_out(joint_state, (len(worlds), *self.joint_state.shape[1:]))
        self._run(editing.edit, worlds, state, joint_state, fresh)

    def _run(self, task: Any, worlds: Indices, bodies: Floats, joints: Floats, *arguments: Any) -> None:
        work, worlds = self._space.work, np.ascontiguousarray(worlds, np.int64)
        if len(worlds) and not 0 <= worlds[0] <= worlds[-1] < len(self.failure):
            raise IndexError(f"worlds {worlds[0]} to {worlds[-1]} are not all among the engine's {len(self.failure)}")
        work["call_worlds"], work["call_count"] = worlds.ctypes.data, len(worlds)
        work["call_bodies"], work["call_joints"] = bodies.ctypes.data, joints.ctypes.data
        task(self._space.address, *arguments)
