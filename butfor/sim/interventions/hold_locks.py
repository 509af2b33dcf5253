"""Has an engine keep held axes from accelerating, so that a held body or joint carries any load and takes any blow.

A lock changes the arithmetic of a step. So it engages only once its hold has had to correct something, and a hold at
the value that the state has anyway changes nothing.
"""

import numpy as np

from butfor.arrays import Flags, Floats
from butfor.model.scene import Scene
from butfor.sim.engines.protocol import LOAD_WIDTH, Parameters
from butfor.sim.interventions.held_axes import held_axes
from butfor.sim.interventions.schedule import Assignment
from butfor.sim.worlds import Worlds


class HoldLocks:
    """Keeps the parameters `locked_axes` and `locked` of the engine protocol. It is used as `HoldForces` is."""

    def __init__(self, scene: Scene, worlds: Worlds) -> None:
        self._scene = scene
        self._worlds = worlds
        self._held_axes: dict[int, Flags] = {}
        self._held_joints = np.zeros((worlds.count, len(scene.joints)), bool)
        self._locked_axes = np.zeros((worlds.count, len(scene.bodies), LOAD_WIDTH), bool)
        self._locked_joints = np.zeros_like(self._held_joints)
        self._changed = np.zeros(worlds.count, bool)
        """The rollouts whose locks the engine has yet to be told of."""
        self._in_use = False
        self._corrected_bodies = np.zeros((worlds.count, len(scene.bodies)), bool)
        self._corrected_joints = np.zeros_like(self._held_joints)

    def note_edits(self) -> None:
        """Note which bodies and joints the worlds' edited state changes."""
        edited = self._worlds.edited
        assert edited
        stepped = self._worlds.snapshot()
        self._corrected_bodies = (edited.bodies != stepped.bodies).any(axis=2)
        self._corrected_joints = (edited.joints != stepped.joints).any(axis=2)

    def begin_frame(self, holds: list[Assignment]) -> None:
        """Release the locks of what is held no longer, and lock what this frame's edits have corrected."""
        if not (holds or self._in_use):
            return
        self._in_use = bool(holds)
        self._held_axes = held_axes(holds, self._scene, self._worlds.count)
        self._held_joints[:] = False
        for hold in holds:
            field = self._scene.state[hold.scheduled.target.name]
            if field.of_joint:
                self._held_joints[hold.rows, field.index] = True

        for body in np.flatnonzero(self._locked_axes.any(axis=(0, 2))).tolist():
            self._set(self._locked_axes[:, body], self._locked_axes[:, body] & self._held_axes.get(body, False))
        self._set(self._locked_joints, self._locked_joints & self._held_joints)
        self._lock_corrected()

    def before_step(self, loads: Floats) -> Floats:
        """Tell the engine of the locks that have changed. The bodies' `loads` are returned as they are."""
        if self._changed.any():
            locks = {"locked_axes": self._locked_axes.astype(float), "locked": self._locked_joints.astype(float)}
            self._worlds.change(locks, self._changed)
            self._changed[:] = False
        return loads

    def update(self, parameters: Parameters) -> None:
        """Lock what the holds have just had to correct."""
        self.note_edits()
        self._lock_corrected()

    def _lock_corrected(self) -> None:
        for body, held in self._held_axes.items():
            corrected = held & self._corrected_bodies[:, body, None]
            self._set(self._locked_axes[:, body], self._locked_axes[:, body] | corrected)
        self._set(self._locked_joints, self._locked_joints | (self._held_joints & self._corrected_joints))

    def _set(self, locks: Flags, wanted: Flags) -> None:
        self._changed |= (locks != wanted).any(axis=1)
        locks[:] = wanted
