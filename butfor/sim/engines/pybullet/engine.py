"""The engine's Python side: it owns the worlds' arrays, and the record of calls from which a fork is replayed.

Bullet's `saveState` and `restoreState` do not give an exact copy of a world in contact, so a fork is built anew and
taken through all that its source went through: https://github.com/bulletphysics/bullet3/issues/2982
"""

import math
from importlib.metadata import version
from typing import ClassVar

import numpy as np

from butfor.arrays import Floats, Indices
from butfor.compiled.structs import laid_out
from butfor.model.failures import Failure
from butfor.model.world import JOINT_STATE, STATE_WIDTH, World
from butfor.sim.engines.libraries import Library
from butfor.sim.engines.protocol import LOAD_WIDTH, Parameters
from butfor.sim.engines.pybullet import history, stepping
from butfor.sim.engines.pybullet.bullet_world import BulletWorld
from butfor.sim.engines.pybullet.c_interface import PYBULLET
from butfor.sim.engines.pybullet.changes import WorldChange, change_world, start_world
from butfor.sim.engines.pybullet.struct_checks import require_known_structs
from butfor.sim.engines.pybullet.topology import BulletTopology
from butfor.sim.engines.pybullet.world_records import WORLD

INITIAL_HISTORY_ROWS = 128


class PybulletEngine:
    """See `butfor.sim.engines.protocol.Engine`."""

    capacity: ClassVar[int] = 18
    releases_gil: ClassVar[bool] = False
    version: ClassVar[str] = version("pybullet")
    library: ClassVar[Library | None] = PYBULLET

    def __init__(self, world: World, count: int, contacts: bool) -> None:
        require_known_structs()
        body_count = len(world.bodies)
        joint_count = len(world.joints)
        self._topology = BulletTopology(world)
        self._worlds: dict[int, BulletWorld] = {}
        self._changes: list[tuple[WorldChange, ...]] = [()] * count
        """For each world, its start and then its changes."""

        self.state = np.zeros((count, body_count, STATE_WIDTH))
        self.joint_state = np.zeros((count, joint_count, len(JOINT_STATE)))
        self.touched = np.zeros((count, world.pair_count), np.bool_)
        self.impulse = np.zeros((count, world.pair_count))
        self.overlap = np.zeros((count, body_count))
        self.motor_work = np.zeros((count, joint_count))
        self.failure = np.zeros(count, np.uint8)
        history_width = history.row_width(body_count, joint_count)
        self._history = np.zeros((count, INITIAL_HISTORY_ROWS, history_width))

        self._records = np.zeros(count, WORLD.dtype)
        self._address: int = self._records.ctypes.data
        self._records["step"] = world.step
        self._records["recording"] = contacts
        self._records["body_count"] = body_count
        self._records["joint_count"] = joint_count
        self._records["rotor_count"] = self._topology.rotor_count
        self._records["parts"] = self._topology.parts.ctypes.data
        self._records["history_width"] = history_width
        self._point_at_rows("history", self._history)
        self._point_at_rows("state", self.state)
        self._point_at_rows("joint_state", self.joint_state)
        self._point_at_rows("touched", self.touched)
        self._point_at_rows("impulse", self.impulse)
        self._point_at_rows("overlap", self.overlap)
        self._point_at_rows("motor_work", self.motor_work)
        self._point_at_rows("failure", self.failure)

    @staticmethod
    def sample_mathematics(numbers: list[float]) -> Floats:
        functions = (math.sin, math.cos, math.asin, math.acos, math.atan, math.exp)
        return np.array([list(map(function, numbers)) for function in functions])

    def start(self, worlds: Indices, parameters: Parameters, state: Floats, joint_state: Floats) -> None:
        for rank, index in enumerate(worlds.tolist()):
            start = WorldChange(
                history_length=0,
                parameters={name: np.array(values[rank], float) for name, values in parameters.items()},
                state=np.array(state[rank], float),
                joint_state=np.array(joint_state[rank], float),
            )
            self._changes[index] = (start,)
            self._replay(index, history_length=0)

    def fork(self, sources: Indices, worlds: Indices) -> None:
        # A source may itself be one of the worlds, so all that is needed of the sources is copied first.
        changes = [self._changes[source] for source in sources.tolist()]
        lengths = self._records["history_length"][sources]
        touched = self.touched[sources]
        impulse = self.impulse[sources]
        longest = lengths.max(initial=0)
        self._history[worlds, :longest] = self._history[sources, :longest]

        for index, own_changes, length in zip(worlds.tolist(), changes, lengths.tolist(), strict=True):
            self._changes[index] = own_changes
            self._replay(index, history_length=length)

        # A replay adds up contacts from time zero, but the caller may have cleared the sources' since then.
        self.touched[worlds] = touched
        self.impulse[worlds] = impulse

    def change(self, worlds: Indices, parameters: Parameters, state: Floats, joint_state: Floats) -> None:
        state_differs = (state != self.state[worlds]).any(axis=(1, 2))
        state_differs |= (joint_state != self.joint_state[worlds]).any(axis=(1, 2))
        for rank, index in enumerate(worlds.tolist()):
            world = self._worlds[index]
            new_parameters = {
                name: np.array(values[rank], float)
                for name, values in parameters.items()
                if (values[rank] != world.parameters[name]).any()
            }
            if self.failure[index] or not (new_parameters or state_differs[rank]):
                continue
            change = WorldChange(
                history_length=int(self._records["history_length"][index]),
                parameters=new_parameters,
                state=np.array(state[rank], float),
                joint_state=np.array(joint_state[rank], float),
            )
            self._changes[index] += (change,)
            self._records["history_sealed"][index] = change.history_length
            self._note_failure(index, change_world(world, change))

    def advance(self, worlds: Indices, steps: int, loads: Floats, joint_loads: Floats) -> None:
        if not self._worlds.keys() >= set(worlds.tolist()):
            raise IndexError(f"worlds {worlds} have not all been started")
        count, body_count, _ = self.state.shape
        _, joint_count, _ = self.joint_state.shape
        loads = laid_out(loads, (count, body_count, LOAD_WIDTH))
        joint_loads = laid_out(joint_loads, (count, joint_count))
        longest = stepping.advance(self._address, np.ascontiguousarray(worlds, np.int64), steps, loads, joint_loads)

        # Compiled code cannot allocate, so each history must always have a free row.
        _, rows, _ = self._history.shape
        if longest == rows:
            self._history = np.concatenate([self._history, np.zeros_like(self._history)], axis=1)
            self._point_at_rows("history", self._history)

    def close(self) -> None:
        self._worlds.clear()

    def _point_at_rows(self, field: str, array: np.ndarray) -> None:
        """Make a field of each world's record point to that world's row of an array."""
        self._records[field] = array.ctypes.data + array.strides[0] * np.arange(len(array))

    def _note_failure(self, index: int, failure: Failure) -> None:
        if failure:
            self.failure[index] = failure

    def _cleared_world(self, index: int) -> BulletWorld:
        if index not in self._worlds:
            record = self._records[index : index + 1]
            self._worlds[index] = BulletWorld(self._topology, record, self.state[index], self.joint_state[index])
        world = self._worlds[index]
        # A world that failed may be half built, or hold numbers that are not finite.
        world.clear(force_reset=bool(self.failure[index]))
        self.touched[index] = False
        self.impulse[index] = 0
        self.overlap[index] = 0
        self.motor_work[index] = 0
        self.failure[index] = Failure.NONE
        return world

    def _replay(self, index: int, *, history_length: int) -> None:
        """Build a world from nothing, and take it through its changes and that many rows of its history."""
        world = self._cleared_world(index)
        start, *changes = self._changes[index]
        self._note_failure(index, start_world(world, start))
        row = 0
        for change in changes:
            stepping.replay(world.address, row, change.history_length)
            row = change.history_length
            self._note_failure(index, change_world(world, change))
        if row < history_length:
            stepping.replay(world.address, row, history_length)
        world.record["history_length"] = history_length
        world.record["history_sealed"] = row
