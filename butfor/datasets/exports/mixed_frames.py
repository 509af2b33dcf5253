"""Frames that no rollout holds, in which each causal variable has its value from a different stored frame.

Such a frame is a stored one under an intervention of that instant. What is drawn follows the variables through its
equations. Forces, masses and velocities have had no time to act, so the bodies stay where they were.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache

import numpy as np

from butfor.arrays import Floats, Indices, Singles, slices
from butfor.datasets.exports.batch import RGB_CHANNELS, Images
from butfor.datasets.exports.source import Source
from butfor.datasets.pixels.on_demand import draw_group
from butfor.datasets.pixels.renderer_inputs import RendererInputs
from butfor.datasets.splits import Split
from butfor.datasets.view import Array
from butfor.model.expressions.programs import Node
from butfor.model.graph.causal_graph import reach
from butfor.model.properties import Role
from butfor.sim.interventions.timing import evaluate

Values = Mapping[str, Singles]
"""Variables and pieces of state in N frames, as [N, components], with `position` and `orientation` for all bodies."""

_POSE = ("position", "orientation")
_NEVER_FAILED = -1

_PIECE_BYTES = 2**17
"""About how many bytes of images are drawn at once."""


class FrameMixer:
    """Draws frames in which the variables and pieces of state `names` have other values than the stored ones."""

    def __init__(self, source: Source, names: Sequence[str], resolution: tuple[int, int], camera: str | None) -> None:
        self._source = source
        self._names = names
        self._resolution = resolution
        self._camera = camera
        scene = source.scene
        self._parents = {
            name: [node.name for node in variable.equation if node.reads_present_value]
            for name, variable in scene.variables.items()
            if name not in names
        }
        children: dict[str, list[str]] = {}
        for name, parents in self._parents.items():
            for parent in parents:
                children.setdefault(parent, []).append(name)
        self._changed = reach(names, children)

        paths = RendererInputs(source.experiment, camera).names
        self._drawn = {path: path.partition("/")[2] for path in paths if "/" in path}
        followers = {name: parents for name, parents in self._parents.items() if name in self._changed}
        self._read = reach(self._drawn.values(), followers)
        self._recomputed = self._read & followers.keys()

    def obstacle(self) -> str | None:
        """Return why the picture does not follow from the variables within a frame, or None if it does."""
        scene = self._source.scene
        for name in sorted(self._changed):
            if self._places_a_body(name):
                return f"{name} decides where a body is, which only a simulation can show"
        for name in sorted(self._recomputed):
            if not all(map(_is_recomputable, scene.variables[name].equation)):
                return (
                    f"{name} shows in the picture, and has noise, memory or a function of its own; intervene on it too"
                )
        return None

    def stored_values(self, side: Split, rows: Indices) -> Values:
        """Return what `draw` needs of these frames, which rise and count through a side's rollouts end to end."""
        frames = self._source.scene.frames
        parts: dict[str, list[Array]] = {name: [] for name in (*_POSE, *self._names, *self._read, "time")}
        first_row = 0
        for batch in self._source.batches(side):
            within = rows[(rows >= first_row) & (rows < first_row + len(batch) * frames)] - first_row
            first_row += len(batch) * frames
            rollout, frame = np.divmod(within, frames)
            for name, found in parts.items():
                if name in _POSE:
                    found.append(batch.rollouts.array(name)[rollout, frame])
                elif name == "time":
                    found.append(frame[:, None] / self._source.scene.fps)
                else:
                    found.append(batch.rollouts.at_each_frame(name, as_vector=True)[rollout, frame])
        return {name: np.concatenate(found).astype(np.float32) for name, found in parts.items()}

    def draw(self, values: Values) -> Iterator[Images]:
        """Yield the RGB frames of these values, in small pieces [frames, height, width, 3]."""
        width, height = self._resolution
        length = max(_PIECE_BYTES // (RGB_CHANNELS * width * height), 1)
        for part in slices(len(values["position"]), length):
            arrays = self._as_rollouts({name: each[part] for name, each in values.items()})
            read = {f"observational/{path}": array for path, array in arrays.items()}.__getitem__
            experiment = self._source.experiment
            yield draw_group(experiment, read, "observational", None, None, 0, "rgb", self._resolution, self._camera)[
                "rgb"
            ]

    def _as_rollouts(self, values: Values) -> dict[str, Array]:
        """Return the renderer's arrays by path, with each frame as a rollout that has no other."""
        scene = self._source.scene
        count = len(values["position"])

        @cache
        def batch_of(name: str) -> Floats:
            if name in self._recomputed:
                return evaluate(scene.variables[name].equation, read_node)
            components = values[name].T.astype(float)
            return components if name != "time" and self._source.layout.locate(name).width else components[0]

        def read_node(node: Node) -> Floats:
            return batch_of("time" if node.op == "time" else node.name)

        position = values["position"].copy()
        for name in self._names:
            if name in scene.state and scene.state[name].field == "position":
                position[:, scene.state[name].index] = values[name]
        arrays: dict[str, Array] = {
            "position": position[:, None],
            "orientation": values["orientation"][:, None],
            "failed_from": np.full(count, _NEVER_FAILED),
        }
        for path, name in self._drawn.items():
            components = np.atleast_2d(batch_of(name))
            arrays[path] = np.broadcast_to(components, (len(components), count)).T
        return arrays

    def _places_a_body(self, name: str) -> bool:
        """Return whether it is a presence, a starting pose, or a pose other than a free body's position."""
        scene = self._source.scene
        if name in scene.state:
            return scene.state[name].field in ("orientation", "angle")
        variable = scene.variables[name]
        return variable.kind == "body.present" or (variable.role == Role.INITIAL and not name.endswith("velocity"))


def _is_recomputable(node: Node) -> bool:
    """Return whether a node's value follows from the stored values of one frame."""
    return node.is_pure or node.is_constant or node.reads_present_value or node.op in ("item", "time")
