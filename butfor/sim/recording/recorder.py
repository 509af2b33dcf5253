"""Runs rollouts to the end, and keeps what a dataset stores of each."""

from collections.abc import Callable

import numpy as np

from butfor.arrays import Arrays, Floats, Indices, Singles
from butfor.compiled.kernels import kernel
from butfor.model.world import JOINT_STATE, STATE
from butfor.sim.recording.contacts import EVENT, ContactLog, ContactRecords
from butfor.sim.rollouts import Rollouts

NEVER = -1
"""What is stored in the place of the frame, or the target, of something that does not happen."""

_POSITION = STATE["position"].start
_ORIENTATION = STATE["orientation"].start
_VELOCITY = STATE["velocity"].start
_ANGULAR_VELOCITY = STATE["angular_velocity"].start


@np.errstate(all="ignore")
def play(
    rollouts: Rollouts,
    tick: Callable[[], None],
    take: Callable[[int], None] | None = None,
    frames: int | None = None,
) -> None:
    """Run rollouts from frame 0, and evaluate their outcomes.

    Args:
        rollouts: Rollouts that have just begun.
        tick: Called after each frame. It may raise, to abandon the work.
        take: Called with each frame's number, while the rollouts stand at that frame.
        frames: How many frames to run; by default all of the scene's.
    """
    for frame in range(rollouts.scene.frames if frames is None else frames):
        if frame > 0:
            rollouts.advance()
        rollouts.settle()
        if take:
            take(frame)
        tick()
    rollouts.equations.finish_outcomes()


class Recording:
    """What is stored of N rollouts. `take` each frame, and then get the `arrays` and the `contact_events`."""

    def __init__(self, rollouts: Rollouts) -> None:
        self._rollouts = rollouts
        experiment = rollouts.experiment
        scene = rollouts.scene
        rows = rollouts.worlds.count

        self._bodies: Arrays = {}
        for name, columns in STATE.items():
            width = columns.stop - columns.start
            self._bodies[name] = np.empty((rows, scene.frames, len(scene.bodies), width), np.float32)

        # A weld has no state, and keeps these zeros.
        self._joints = {name: np.zeros((rows, scene.frames, len(scene.joints)), np.float32) for name in JOINT_STATE}
        self._joint_fields = {name: field for name, field in scene.state.items() if field.of_joint}

        self._series: Arrays = {}
        """A batch for each frame, so with the rollouts last."""
        for name in experiment.series:
            width = scene.variables[name].width
            shape = (scene.frames, width, rows) if width else (scene.frames, rows)
            self._series[name] = np.empty(shape, np.float32)

        self._at_first_frame: dict[str, Floats] = {}
        self._failed_from = np.full(rows, NEVER, np.int32)
        self._contacts = ContactLog(rows, scene.world.pair_count) if experiment.contacts else None

    def take(self, frame: int) -> None:
        """Keep the frame at which the rollouts stand."""
        worlds = self._rollouts.worlds
        if frame == 0:
            self._at_first_frame = dict(self._rollouts.equations.values)
        newly_failed = ~worlds.valid & (self._failed_from == NEVER)
        self._failed_from[newly_failed] = frame
        self._take_bodies(frame)
        self._take_joints(frame)
        self._take_series(frame)
        if self._contacts:
            self._contacts.take(worlds, frame)

    def arrays(self) -> Arrays:
        """Return the stored arrays by their names within a kind of rollout, each with the N rollouts first."""
        worlds = self._rollouts.worlds
        arrays = self._timed_arrays()
        self._blank_after_failure(arrays)
        arrays |= {
            "valid": worlds.valid,
            "failure": worlds.failure,
            "failed_from": self._failed_from,
            "failed_body": worlds.failed_body,
        }
        for name in self._rollouts.experiment.variables:
            if name in self._at_first_frame:
                value = self._at_first_frame[name]
            else:
                outcome = self._rollouts.equations.values[name]
                value = np.where(worlds.valid, outcome, np.nan)
            arrays[f"variables/{name}"] = np.broadcast_to(value.T, (worlds.count, *value.shape[:-1]))
        return arrays

    def contact_events(self) -> ContactRecords:
        return self._contacts.events if self._contacts else np.empty(0, EVENT)

    def _take_bodies(self, frame: int) -> None:
        worlds = self._rollouts.worlds
        present = self._rollouts.inputs.parameters["present"]
        _copy_bodies(worlds.engine.state, worlds.world_of, present, frame, *self._bodies.values())

    def _take_joints(self, frame: int) -> None:
        for name, field in self._joint_fields.items():
            value = self._rollouts.worlds.read(field)
            self._joints[field.field][:, frame, field.index] = self._rollouts.equations.nan_where_off(name, value)

    def _take_series(self, frame: int) -> None:
        values = self._rollouts.equations.values
        for name, series in self._series.items():
            series[frame] = values[name]
        # A load is stored as its mean over the steps that follow its frame, which is known only at the next.
        for name, mean in self._rollouts.mean_loads.items():
            self._series[name][frame - 1] = mean

    def _timed_arrays(self) -> Arrays:
        """Return the arrays that are [N, T, ...]."""
        arrays = dict(self._bodies)
        if self._rollouts.scene.joints:
            arrays |= {f"joint_{name}": array for name, array in self._joints.items()}
        arrays |= {f"series/{name}": np.moveaxis(series, -1, 0) for name, series in self._series.items()}
        return arrays

    def _blank_after_failure(self, timed: Arrays) -> None:
        failed = np.flatnonzero(~self._rollouts.worlds.valid)
        if not len(failed):
            return
        is_blank = np.arange(self._rollouts.scene.frames) >= self._failed_from[failed, None]
        places, frames = np.nonzero(is_blank)
        for array in timed.values():
            array[failed[places], frames] = np.nan


@kernel
def _copy_bodies(
    state: Floats,
    world_of: Indices,
    present: Floats,
    frame: int,
    position: Singles,
    orientation: Singles,
    velocity: Singles,
    angular_velocity: Singles,
) -> None:
    """Copy the worlds' `state` into one frame of the four stored arrays, with NaN for an absent body."""
    for row in range(len(world_of)):
        world = world_of[row]
        for body in range(state.shape[1]):
            # Adding zero turns -0.0 into 0.0, so that equal states are equal bytes.
            blank = 0.0 if present[row, body] else np.nan
            for axis in range(3):
                position[row, frame, body, axis] = state[world, body, _POSITION + axis] + blank
                velocity[row, frame, body, axis] = state[world, body, _VELOCITY + axis] + blank
                angular_velocity[row, frame, body, axis] = state[world, body, _ANGULAR_VELOCITY + axis] + blank
            for axis in range(4):
                orientation[row, frame, body, axis] = state[world, body, _ORIENTATION + axis] + blank
