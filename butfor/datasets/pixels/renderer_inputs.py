"""What the renderer needs of each frame, gathered from stored arrays as one row of float32 numbers.

Stored pixels and those drawn on demand both come from these rows, and equal rows give equal pixels.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from butfor.arrays import Arrays
from butfor.datasets.view.layout import Location, StorageLayout
from butfor.errors import InputError, suggest
from butfor.model.experiment import Experiment
from butfor.model.expressions.programs import constant_value
from butfor.model.properties import PROPERTIES, body_properties
from butfor.model.scene import Scene
from butfor.render import Frames, Renderer, extrinsics, intrinsics

InputRows = NDArray[np.float32]
"""Frames [..., width], each laid out as `_row_dtype` says."""


# The fields of a row are named after those of `Frames`.
_BODY = np.dtype([("position", "f4", 3), ("orientation", "f4", 4), ("size", "f4", 3), ("color", "f4", 3)])
_VIEW = np.dtype(
    [
        ("camera_position", "f4", 3),
        ("look_at", "f4", 3),
        ("field_of_view", "f4"),
        ("light_direction", "f4", 3),
        ("light_color", "f4", 3),
        ("ambient", "f4"),
    ]
)
_CAMERA_FIELDS = {"position": "camera_position", "look_at": "look_at", "field_of_view": "field_of_view"}
_LIGHT_FIELDS = {"direction": "light_direction", "color": "light_color", "ambient": "ambient"}


class DrawnProperty(NamedTuple):
    """A variable that the renderer reads: its name, its key in `PROPERTIES`, and the columns of its field in a row."""

    name: str
    kind: str
    columns: list[int]


class RendererInputs:
    """Gathers what one camera needs to draw an experiment's rollouts. The default camera is the scene's first."""

    def __init__(self, experiment: Experiment, camera: str | None = None) -> None:
        scene = experiment.scene
        self.camera = scene.cameras[0] if camera is None else camera
        if self.camera not in scene.cameras:
            raise InputError(f"no camera {camera!r} in scene {scene.name!r}; {suggest(str(camera), scene.cameras)}")
        layout = StorageLayout.of_experiment(experiment)
        targets = {target.name for target in experiment.targets}
        self._constants = np.zeros(_row_width(len(scene.bodies)), np.float32)
        self._stored: list[tuple[Location, slice]] = []
        for drawn in _drawn_properties(scene, self.camera):
            variable = scene.variables.get(drawn.name)
            if variable is None:
                self._constants[drawn.columns] = PROPERTIES[drawn.kind].default
                continue
            # A size fills only as many of its three columns as its shape needs.
            columns = slice(drawn.columns[0], drawn.columns[0] + max(variable.width, 1))
            constant = constant_value(variable.equation)
            # Constants come from the scene, since a dataset that is older than a property has no array for it.
            if constant and drawn.name not in targets:
                self._constants[columns] = constant
            else:
                self._stored.append((layout.locate(drawn.name), columns))

    @property
    def names(self) -> tuple[str, ...]:
        """The arrays of a rollout that `rows` reads."""
        return ("position", "orientation", "failed_from", *(location.path for location, _ in self._stored))

    def rows(self, read: Callable[[str], NDArray[Any]]) -> InputRows:
        """Return the rows [..., T + 1, width] of rollouts with any leading axes, whose arrays `read` gives by name.

        Rows are NaN from a failure on, and in the extra frame after the end.
        """
        position = read("position")
        *leading, frames, _, _ = position.shape
        rows = np.empty((*leading, frames + 1, len(self._constants)), np.float32)
        rows[...] = self._constants
        records = _as_records(rows)
        bodies = records["bodies"][..., :frames, :]
        bodies["position"] = position
        bodies["orientation"] = read("orientation")
        for location, columns in self._stored:
            stored_frames = frames if location.timed else 1
            shape = (*leading, stored_frames, columns.stop - columns.start)
            rows[..., :frames, columns] = np.reshape(read(location.path), shape)

        failed_from = np.asarray(read("failed_from"))[..., None]
        valid_frames = np.where(failed_from < 0, frames, failed_from)
        rows[np.arange(frames + 1) >= valid_frames] = np.nan
        view = records["view"]
        if (view["camera_position"] == view["look_at"]).all(axis=-1).any():
            raise InputError(f"{self.camera}.look_at equals {self.camera}.position in a rollout; keep the two apart")
        return rows


def draw_rows(renderer: Renderer, rows: InputRows, following: InputRows, channels: Sequence[str]) -> Arrays:
    """Return the channels of frames [F, width] as they are stored, so with depth in millimetres.

    Only flow reads `following`, the row after each of `rows`.
    """
    names = ["depth_mm" if channel == "depth" else channel for channel in channels]
    images = renderer.draw(frames_of(rows), names, frames_of(following) if "flow" in names else None)
    return dict(zip(channels, images.values(), strict=True))


def calibration(rows: InputRows, width: int, height: int) -> Arrays:
    """Return the camera's `intrinsics` [..., 3, 3] and `extrinsics` [..., 4, 4], in float32."""
    leading = rows.shape[:-1]
    view = _as_records(rows)["view"]
    field_of_view = view["field_of_view"].reshape(-1)
    position = view["camera_position"].reshape(-1, 3)
    look_at = view["look_at"].reshape(-1, 3).astype(np.float64)
    return {
        "intrinsics": intrinsics(field_of_view, width, height).astype(np.float32).reshape(*leading, 3, 3),
        "extrinsics": extrinsics(position, look_at).astype(np.float32).reshape(*leading, 4, 4),
    }


def frames_of(rows: InputRows) -> Frames:
    """Return rows [F, width] as the renderer takes them."""
    records = _as_records(rows)
    bodies = {name: records["bodies"][name] for name in _BODY.names or ()}
    view = {name: records["view"][name] for name in _VIEW.names or ()}
    return Frames(**bodies, **view)


@lru_cache(maxsize=8)
def _row_dtype(bodies: int) -> np.dtype[np.void]:
    return np.dtype([("view", _VIEW), ("bodies", _BODY, (bodies,))])


def _row_width(bodies: int) -> int:
    return _row_dtype(bodies).itemsize // np.dtype(np.float32).itemsize


def _as_records(rows: InputRows) -> NDArray[np.void]:
    """Return a view of rows [..., width] as records [...] with named fields."""
    bodies = (rows.shape[-1] * rows.itemsize - _VIEW.itemsize) // _BODY.itemsize
    return rows.view(_row_dtype(bodies))[..., 0]


def _drawn_properties(scene: Scene, camera: str) -> Iterator[DrawnProperty]:
    # In a row that holds its own column numbers, each field tells where it is.
    numbered = _as_records(np.arange(_row_width(len(scene.bodies)), dtype=np.float32))

    def columns(field: NDArray[Any]) -> list[int]:
        return [int(column) for column in np.ravel(field)]

    for name, field in _CAMERA_FIELDS.items():
        yield DrawnProperty(f"{camera}.{name}", f"camera.{name}", columns(numbered["view"][field]))
    for name, field in _LIGHT_FIELDS.items():
        yield DrawnProperty(f"light.{name}", f"light.{name}", columns(numbered["view"][field]))
    for body, fields in zip(scene.bodies, numbered["bodies"], strict=True):
        held = body_properties(body)
        for name in ("size", "color"):
            if name in held:
                yield DrawnProperty(f"{body.name}.{name}", f"body.{name}", columns(fields[name]))
