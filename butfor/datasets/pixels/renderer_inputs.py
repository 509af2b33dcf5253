"""What the renderer needs of each frame, gathered from stored arrays as one row of float32 numbers.

Stored pixels and those drawn on demand both come from these rows, and equal rows give equal pixels.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from butfor.errors import InputError, suggest
from butfor.model.experiment import Experiment
from butfor.model.expressions.programs import constant_value
from butfor.render import Frames, Renderer, extrinsics, intrinsics

Rows = NDArray[np.float32]
Arrays = dict[str, NDArray[Any]]

_BODY = {"position": slice(0, 3), "orientation": slice(3, 7), "size": slice(7, 10), "color": slice(10, 13)}
_BODY_WIDTH = 13
_VIEW = {
    "camera_position": ("{}.position", slice(0, 3)),
    "look_at": ("{}.look_at", slice(3, 6)),
    "field_of_view": ("{}.field_of_view", slice(6, 7)),
    "light_direction": ("light.direction", slice(7, 10)),
    "light_color": ("light.color", slice(10, 13)),
    "ambient": ("light.ambient", slice(13, 14)),
}
_VIEW_WIDTH = 14


class Looks:
    """One camera's view of an experiment's rollouts; by default the scene's first camera."""

    def __init__(self, experiment: Experiment, camera: str | None = None) -> None:
        scene = experiment.scene
        self.camera = scene.cameras[0] if camera is None else camera
        if self.camera not in scene.cameras:
            raise InputError(f"no camera {camera!r} in scene {scene.name!r}; {suggest(str(camera), scene.cameras)}")
        starts = {name.format(self.camera): columns.start for name, columns in _VIEW.values()}
        for index, body in enumerate(scene.bodies):
            for name in ("size", "color"):
                starts[f"{body.name}.{name}"] = _VIEW_WIDTH + index * _BODY_WIDTH + _BODY[name].start
        self._constants = np.zeros(_VIEW_WIDTH + len(scene.bodies) * _BODY_WIDTH, np.float32)
        self._stored: dict[str, slice] = {}
        targets = {target.name for target in experiment.targets}
        for name in starts.keys() & scene.variables.keys():
            variable = scene.variables[name]
            columns = slice(starts[name], starts[name] + max(variable.width, 1))
            if name not in targets and (value := constant_value(variable.equation)):
                self._constants[columns] = value
            else:
                self._stored[f"{'series' if name in experiment.series else 'variables'}/{name}"] = columns

    @property
    def names(self) -> tuple[str, ...]:
        """The arrays of a rollout that `rows` reads."""
        return ("position", "orientation", "failed_from", *self._stored)

    def rows(self, read: Callable[[str], NDArray[Any]]) -> Rows:
        """[..., T + 1, width] for rollouts with any leading axes. Rows are NaN from a failure on, and after the end."""
        *leading, frames, count, _ = (position := read("position")).shape
        rows = np.empty((*leading, frames + 1, len(self._constants)), np.float32)
        rows[...] = self._constants
        bodies = rows[..., :frames, _VIEW_WIDTH:].reshape(*leading, frames, count, _BODY_WIDTH)
        bodies[..., _BODY["position"]], bodies[..., _BODY["orientation"]] = position, read("orientation")
        for name, columns in self._stored.items():
            shape = (*leading, frames if name.startswith("series/") else 1, columns.stop - columns.start)
            rows[..., :frames, columns] = np.reshape(read(name), shape)
        failed_from = np.asarray(read("failed_from"))[..., None]
        rows[np.arange(frames + 1) >= np.where(failed_from < 0, frames, failed_from)] = np.nan
        if (rows[..., _VIEW["camera_position"][1]] == rows[..., _VIEW["look_at"][1]]).all(axis=-1).any():
            raise InputError(f"{self.camera}.look_at equals {self.camera}.position in a rollout; keep the two apart")
        return rows


def draw_rows(renderer: Renderer, rows: Rows, following: Rows, channels: Sequence[str]) -> Arrays:
    """The channels of frames [F, width] as they are stored, so with depth in millimetres."""
    names = ["depth_mm" if channel == "depth" else channel for channel in channels]
    images = renderer.draw(frames_of(rows), names, frames_of(following) if "flow" in names else None)
    return dict(zip(channels, images.values(), strict=True))


def calibration(rows: Rows, width: int, height: int) -> Arrays:
    """The camera's `intrinsics` [..., 3, 3] and `extrinsics` [..., 4, 4], in float32."""
    view = _view(rows.reshape(-1, rows.shape[-1])[:, :_VIEW_WIDTH].astype(np.float64))
    found = {
        "intrinsics": intrinsics(view["field_of_view"], width, height),
        "extrinsics": extrinsics(view["camera_position"], view["look_at"]),
    }
    return {name: each.astype(np.float32).reshape(*rows.shape[:-1], *each.shape[1:]) for name, each in found.items()}


def _view(rows: NDArray[Any]) -> Arrays:
    return {name: rows[:, part if part.stop - part.start > 1 else part.start] for name, (_, part) in _VIEW.items()}


def frames_of(rows: Rows) -> Frames:
    bodies = rows[:, _VIEW_WIDTH:].reshape(len(rows), (rows.shape[1] - _VIEW_WIDTH) // _BODY_WIDTH, _BODY_WIDTH)
    return Frames(**{name: bodies[..., columns] for name, columns in _BODY.items()}, **_view(rows))
