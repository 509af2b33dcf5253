"""One arm of one group as a video: its rollouts side by side, with the intervention marked."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from butfor.arrays import Flags
from butfor.datasets.pixels.on_demand import draw_group
from butfor.datasets.pixels.video import Video
from butfor.model.experiment import KINDS, Experiment
from butfor.model.failures import Failure
from butfor.model.graph.causal_graph import graph_of
from butfor.model.scene import Scene
from butfor.visualization.panels import ACCENT, Panel, side_by_side

MARK_SECONDS = 0.6
"""The least time for which a target is outlined."""

VIDEO_BYTES = 2**28
"""A longer or larger video leaves out frames evenly, and still plays in real time."""

_MEANINGS = {
    "observational": "what happened",
    "counterfactual": "same noise",
    "future": "fresh noise after",
    "all": "all noise fresh",
}

Place = tuple[int, ...]
"""A rollout of the group: () is the observational one, (arm,) a counterfactual, and (arm, repeat) interventional."""


@dataclass(frozen=True)
class Twins:
    """`read` gives one group's array for a path."""

    experiment: Experiment
    read: Callable[[str], NDArray[Any]]

    def telling_arm(self) -> int | None:
        """The first arm that moves something in this group, or else the first; None if there are no arms."""
        moved = (self.read("counterfactual/affected_from") >= 0).any(axis=-1)
        return int(moved.argmax()) if moved.size else None

    def video(self, arm: int | None, size: tuple[int, int], camera: str | None = None) -> tuple[Video, float]:
        """The frames and their rate. `size` is that of each rollout, and the interventional one is the first repeat."""
        experiment, scene = self.experiment, self.experiment.scene
        places: list[Place] = [()] if arm is None else [(), (arm,), (arm, 0)][: 2 + bool(experiment.repeats)]
        step = -(-3 * len(places) * scene.frames * size[0] * size[1] // VIDEO_BYTES)
        panels, observed = [], None
        for kind, place in zip(KINDS, places, strict=False):
            chosen = (*place, None, None)[:2]
            rgb, mask = draw_group(
                experiment,
                self.read,
                kind,
                chosen[0],
                chosen[1],
                slice(None, None, step),
                ("rgb", "mask"),
                size,
                camera,
            ).values()
            observed = mask if observed is None else observed
            for bodies, marked in self._marks(place):
                inside = np.isin(mask, bodies + 1)
                if not self._is_redrawn(place):
                    gone = np.isnan(self.read(f"{kind}/position")[place][::step, bodies, 0]).all(axis=1)
                    inside[gone] = np.isin(observed[gone], bodies + 1)
                for frame in np.flatnonzero(marked[::step] & inside.any(axis=(1, 2))):
                    _outline(rgb[frame], inside[frame])
            meaning = _MEANINGS[experiment.resample if kind == "interventional" else kind]
            panels.append(Panel(rgb, kind, meaning, self._active(place), self._note(place)))
        title = scene.name if arm is None else f"{scene.name}: do({experiment.arms[arm].text})"
        return side_by_side(panels, title, scene.fps / step), scene.fps / step

    def _is_redrawn(self, place: Place) -> bool:
        return len(place) == 2 and self.experiment.resample == "all"

    def _label(self, place: Place, name: str) -> Any:
        """One of the arrays under `arms/`. A redrawn episode has its own."""
        if self._is_redrawn(place):
            return self.read(f"interventional/arms/{name}")[place]
        return self.read(f"arms/{name}")[place[0]]

    def _active(self, place: Place) -> Flags:
        """The frames in which the arm acts. A control sets nothing, and has only its start."""
        active = np.zeros(self.experiment.scene.frames, bool)
        if place and (start := self._label(place, "start")) >= 0:
            active |= self._label(place, "active").any(axis=1)
            active[start] = True
        return active

    def _marks(self, place: Place) -> list[tuple[NDArray[np.int64], Flags]]:
        """For each target that is set, its bodies and the frames in which to outline them."""
        scene, acting = self.experiment.scene, self._label(place, "active").T if place else ()
        lingering = np.ones(max(round(MARK_SECONDS * scene.fps), 1))
        return [
            (np.array(bodies_under(target.name, scene), np.int64), np.convolve(frames, lingering)[: scene.frames] > 0)
            for target, frames in zip(self.experiment.targets, acting, strict=False)
            if frames.any()
        ]

    def _note(self, place: Place) -> str:
        """Why a rollout is invalid, or else when the arm began, with the value if it sets just one."""
        kind, fps = KINDS[len(place)], self.experiment.scene.fps
        if failure := int(self.read(f"{kind}/failure")[place]):
            seconds = self.read(f"{kind}/failed_from")[place] / fps
            return f"invalid from {seconds:.2f} s: {Failure(failure).name.lower().replace('_', ' ')}"
        if not place:
            return ""
        if (start := self._label(place, "start")) < 0:
            return "never fired"
        if len(fired := np.flatnonzero(self._label(place, "interventions/target") >= 0)) == 1:
            intervention = self.experiment.arms[place[0]].interventions[fired[0]]
            if (target := intervention.target) and intervention.hard:
                value = self._label(place, "interventions/value")[fired[0], : max(target.width, 1)]
                numbers, seconds = (
                    ", ".join(f"{each:.3g}" for each in value),
                    self._label(place, "interventions/start")[fired[0]] / fps,
                )
                return f"{target.text} = {f'({numbers})' if target.width else numbers} at {seconds:.2f} s"
        return f"starts at {start / fps:.2f} s"


def file_name(scene: Scene, suffix: str) -> Path:
    """A stored scene's name is anyone's text, so it must not choose a folder."""
    return Path((scene.name[:100] if scene.name.isidentifier() else "butfor") + suffix)


def bodies_under(target: str, scene: Scene) -> list[int]:
    """The bodies that a variable belongs to, or else reaches first. A plane has no outline, so it is left out."""
    children = defaultdict(set)
    for edge in graph_of(scene).edges:
        children[edge.source].add(edge.target)
    frontier = seen = {scene.state[target].owner if target in scene.state else target}
    while frontier:
        owners = {name if name in scene.body_index else name.rpartition(".")[0] for name in frontier}
        if found := [index for index, body in enumerate(scene.bodies) if body.name in owners]:
            return [index for index in found if scene.bodies[index].kind != "plane"]
        frontier = {child for name in frontier for child in children[name]} - seen
        seen = seen | frontier
    return []


def _outline(rgb: Video, inside: Flags) -> None:
    """Draw a soft line around what is `inside`, in one frame."""
    rows, columns = np.nonzero(inside)
    box = slice(max(rows.min() - 5, 0), rows.max() + 6), slice(max(columns.min() - 5, 0), columns.max() + 6)
    distance = ndimage.gaussian_filter(ndimage.distance_transform_edt(~inside[box]), 0.7)
    weight = np.clip(1.5 - np.abs(distance - 2.5), 0, 1)[..., None]
    rgb[box] = rgb[box] * (1 - weight) + weight * ACCENT + 0.5
