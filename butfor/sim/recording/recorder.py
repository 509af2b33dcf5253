"""Runs rollouts to the end, and keeps what a dataset stores of each."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from butfor.arrays import Floats, Indices
from butfor.compiled.kernels import kernel
from butfor.model.world import JOINT_STATE, STATE
from butfor.sim.recording.contacts import Contacts
from butfor.sim.rollouts import Rollouts

Arrays = dict[str, NDArray[Any]]
Singles = NDArray[np.float32]


@np.errstate(all="ignore")
def play(
    rollouts: Rollouts, tick: Callable[[], None], take: Callable[[int], None] | None = None, frames: int = 0
) -> None:
    """Run every frame, or the first few. `take` sees each one as it stands, and `tick` may raise to stop early."""
    for frame in range(frames or rollouts.scene.frames):
        if frame:
            rollouts.advance()
        rollouts.settle()
        if take:
            take(frame)
        tick()
    rollouts.equations.finish()


class Recording:
    """`take` each frame, and then get the `arrays`, which have the rollouts as their first axis."""

    def __init__(self, rollouts: Rollouts) -> None:
        self.rollouts, self.experiment = rollouts, rollouts.equations.experiment
        scene, rows = rollouts.scene, len(rollouts.worlds.rows)
        self.contacts = Contacts(rows, scene.world.pair_count) if self.experiment.contacts else None
        self._state = {
            name: np.empty((rows, scene.frames, len(scene.bodies), part.stop - part.start), np.float32)
            for name, part in STATE.items()
        }
        self._joints = np.zeros((len(JOINT_STATE), rows, scene.frames, len(scene.joints)), np.float32)
        self._series = {
            name: np.empty((scene.frames, *([w] if (w := scene.variables[name].width) else []), rows), np.float32)
            for name in self.experiment.series
        }
        self._first: dict[str, Floats] = {}
        self._failed_from = np.full(rows, -1, np.int32)

    def take(self, frame: int) -> None:
        equations, worlds = self.rollouts.equations, self.rollouts.worlds
        if frame == 0:
            self._first = dict(equations.values)
        self._failed_from[(worlds.failure != 0) & (self._failed_from < 0)] = frame
        present = self.rollouts.inputs.parameters["present"]
        _copy_state(worlds.engine.state, worlds.owner, present, frame, *self._state.values())
        for name, field in equations.scene.state.items() if equations.scene.joints else ():
            if field.of_joint:
                off, value = equations.off(name), worlds.read(field)
                self._joints[JOINT_STATE[field.field], :, frame, field.index] = (
                    value if off is None else np.where(off, np.nan, value)
                )
        for name, series in self._series.items():
            series[frame] = equations.values[name]
        for name, mean in self.rollouts.means.items():
            self._series[name][frame - 1] = mean
        if self.contacts:
            self.contacts.take(worlds, frame)

    def arrays(self) -> Arrays:
        scene, failure, values = self.rollouts.scene, self.rollouts.worlds.failure, self.rollouts.equations.values
        timed: Arrays = dict(self._state)
        if scene.joints:
            timed |= {f"joint_{name}": self._joints[column] for name, column in JOINT_STATE.items()}
        timed |= {f"series/{name}": np.moveaxis(series, -1, 0) for name, series in self._series.items()}
        if len(failed := np.flatnonzero(failure)):
            rows, frames = np.nonzero(np.arange(scene.frames) >= self._failed_from[failed, None])
            for array in timed.values():
                array[failed[rows], frames] = np.nan
        arrays = {**timed, "valid": failure == 0, "failure": failure, "failed_from": self._failed_from}
        for name in self.experiment.variables:
            value = self._first[name] if name in self._first else np.where(failure == 0, values[name], np.nan)
            arrays[f"variables/{name}"] = np.broadcast_to(value.T, (len(failure), *value.shape[:-1]))
        return arrays


@kernel
def _copy_state(
    state: Floats,
    owner: Indices,
    present: Floats,
    frame: int,
    position: Singles,
    orientation: Singles,
    velocity: Singles,
    angular_velocity: Singles,
) -> None:
    for row in range(len(owner)):
        world = owner[row]
        for body in range(state.shape[1]):
            # Adding zero turns -0.0 into 0.0, so that equal states are equal bytes.
            blank = 0.0 if present[row, body] else np.nan
            for axis in range(3):
                position[row, frame, body, axis] = state[world, body, axis] + blank
                velocity[row, frame, body, axis] = state[world, body, 7 + axis] + blank
                angular_velocity[row, frame, body, axis] = state[world, body, 10 + axis] + blank
            for axis in range(4):
                orientation[row, frame, body, axis] = state[world, body, 3 + axis] + blank
