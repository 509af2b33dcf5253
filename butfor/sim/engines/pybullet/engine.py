"""The engine's Python side: it owns the worlds' arrays, and the record of calls from which a fork is replayed."""

from importlib.metadata import version
from typing import ClassVar

import numpy as np

from butfor.arrays import Floats, Indices
from butfor.compiled.structs import laid_out
from butfor.model.world import JOINT_STATE, STATE_WIDTH, World
from butfor.sim.engines.protocol import Parameters
from butfor.sim.engines.pybullet import editing, stepping, tables
from butfor.sim.engines.pybullet.building import Stage
from butfor.sim.engines.pybullet.editing import Edit
from butfor.sim.engines.pybullet.layout import Layout


class PybulletEngine:
    """See `butfor.sim.engines.protocol.Engine`."""

    capacity: ClassVar[int] = 18
    releases_gil: ClassVar[bool] = False
    version: ClassVar[str] = version("pybullet")

    def __init__(self, world: World, count: int, contacts: bool) -> None:
        self._layout = layout = Layout(world)
        self._stages: dict[int, Stage] = {}
        self._edits: list[tuple[Edit, ...]] = [()] * count
        bodies, joints = len(world.bodies), len(world.joints)
        self.state, self.joint_state = (
            np.zeros((count, bodies, STATE_WIDTH)),
            np.zeros((count, joints, len(JOINT_STATE))),
        )
        self.touched, self.impulse = (np.zeros((count, world.pair_count), kind) for kind in (np.bool_, np.float64))
        self.failure = np.zeros(count, np.uint8)
        self._history = np.zeros((count, 128, 1 + 6 * bodies + joints))
        self._work = work = np.zeros(count, tables.WORK.dtype)
        self._address: int = work.ctypes.data
        work["body_count"], work["joint_count"], work["rotor_count"] = bodies, joints, layout.rotor_count
        work["step"], work["recording"], work["pieces"] = world.step, contacts, layout.pieces.ctypes.data
        work["history_width"] = self._history.shape[2]
        for name in ("state", "joint_state", "touched", "impulse", "failure"):
            self._point(name, getattr(self, name))
        self._point("history", self._history)

    def start(self, worlds: Indices, parameters: Parameters, state: Floats, joint_state: Floats) -> None:
        for rank, world in enumerate(worlds.tolist()):
            own = {name: np.array(values[rank], float) for name, values in parameters.items()}
            self._edits[world] = (Edit(0, own, np.array(state[rank], float), np.array(joint_state[rank], float)),)
            self._replay(world, 0)

    def fork(self, sources: Indices, worlds: Indices) -> None:
        edits, lengths = list(self._edits), self._work["history_length"][sources]
        touched, impulse, rows = self.touched[sources], self.impulse[sources], lengths.max(initial=0)
        self._history[worlds, :rows] = self._history[sources, :rows]
        for source, world, length in zip(sources.tolist(), worlds.tolist(), lengths.tolist(), strict=True):
            self._edits[world] = edits[source]
            self._replay(world, length)
        self.touched[worlds], self.impulse[worlds] = touched, impulse

    def change(self, worlds: Indices, parameters: Parameters, state: Floats, joint_state: Floats) -> None:
        moved = (state != self.state[worlds]).any((1, 2)) | (joint_state != self.joint_state[worlds]).any((1, 2))
        for rank, world in enumerate(worlds.tolist()):
            stage = self._stages[world]
            own = {name: values[rank] for name, values in parameters.items()}
            new = {
                name: np.array(value, float) for name, value in own.items() if (value != stage.parameters[name]).any()
            }
            if (new or moved[rank]) and not self.failure[world]:
                self._work["history_sealed"][world] = row = int(self._work["history_length"][world])
                edit = Edit(row, new, np.array(state[rank], float), np.array(joint_state[rank], float))
                self._edits[world] += (edit,)
                self.failure[world] = editing.change(stage, edit) or self.failure[world]

    def advance(self, worlds: Indices, steps: int, loads: Floats, joint_loads: Floats) -> None:
        if not self._stages.keys() >= set(worlds.tolist()):
            raise IndexError(f"worlds {worlds} have not all been started")
        loads, joint_loads = (
            laid_out(loads, (*self.state.shape[:2], 6)),
            laid_out(joint_loads, self.joint_state.shape[:2]),
        )
        longest = stepping.advance(self._address, np.ascontiguousarray(worlds, np.int64), steps, loads, joint_loads)
        if longest == self._history.shape[1]:
            self._history = np.concatenate([self._history, np.zeros_like(self._history)], axis=1)
            self._point("history", self._history)

    def close(self) -> None:
        self._stages.clear()

    def _point(self, name: str, rows: Floats) -> None:
        self._work[name] = rows.ctypes.data + rows.strides[0] * np.arange(len(rows))

    def _replay(self, world: int, length: int) -> None:
        """Build a world from nothing, and repeat its edits and the first `length` rows of its history."""
        work, (first, *later) = self._work[world : world + 1], self._edits[world]
        if world not in self._stages:
            self._stages[world] = Stage(self._layout, work, self.state[world], self.joint_state[world])
        stage, row = self._stages[world], 0
        stage.clear(reset=bool(self.failure[world]))
        self.touched[world], self.impulse[world], self.failure[world] = False, 0, 0
        self.failure[world] = editing.start(stage, first) or self.failure[world]
        for edit in later:
            stepping.replay(stage.address, row, edit.row)
            self.failure[world], row = editing.change(stage, edit) or self.failure[world], edit.row
        if row < length:
            stepping.replay(stage.address, row, length)
        work["history_length"], work["history_sealed"] = length, row
