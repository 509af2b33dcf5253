"""One arm of one group as a labelled video: its rollouts side by side, with the intervention marked."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from butfor.datasets.pixel_paths import KINDS
from butfor.datasets.pixels import draw_group
from butfor.datasets.video import Video
from butfor.errors import import_extra
from butfor.model.experiment import Experiment
from butfor.model.failures import Failure
from butfor.model.graph import graph_of
from butfor.model.scene import Scene
from butfor.model.world import Flags

PAPER, INK, FAINT, TRACK, ACCENT = (255, 255, 255), (28, 32, 40), (105, 112, 124), (218, 222, 228), (226, 0, 122)
MARK_SECONDS = 0.6
"""The least time for which a target is outlined."""

_TITLE, _CAPTION, _LINE, _GAP = 30, 20, 20, 6
_MEANINGS = {
    "observational": "what happened",
    "counterfactual": "same noise",
    "future": "fresh noise from then on",
    "all": "all noise fresh",
}


@dataclass(frozen=True)
class _Panel:
    """`active` [T] says when the arm acts, and `note` what it did."""

    rgb: Video
    caption: tuple[str, str]
    active: Flags
    note: str


@dataclass(frozen=True)
class Twins:
    """`read` gives one group's array for a path."""

    experiment: Experiment
    read: Callable[[str], NDArray[Any]]

    def telling_arm(self) -> int | None:
        """The first arm that moves something in this group, or else the first; None if there are no arms."""
        moved = (self.read("counterfactual/affected_from") >= 0).any(axis=-1)
        return int(moved.argmax()) if len(moved) else None

    def video(self, arm: int | None, size: tuple[int, int], camera: str | None = None) -> Video:
        """`size` is the width and height of each rollout. The interventional one is the first repeat."""
        experiment = self.experiment
        places = [(), (arm,), (arm, 0)][: 1 if arm is None else 2 + bool(experiment.repeats)]
        panels = [self._panel(kind, place, size, camera) for kind, place in zip(KINDS, places, strict=False)]
        title = experiment.scene.name if arm is None else f"{experiment.scene.name}:  do({experiment.arms[arm].text})"
        return _compose(panels, title, experiment.scene.fps)

    def _panel(self, kind: str, place: tuple[Any, ...], size: tuple[int, int], camera: str | None) -> _Panel:
        experiment, scene = self.experiment, self.experiment.scene
        arm, repeat = (*place, None, None)[:2]
        images = draw_group(experiment, self.read, kind, arm, repeat, slice(None), ("rgb", "mask"), size, camera)
        active, note = np.zeros(scene.frames, bool), ""
        if place:
            own_times = kind == "interventional" and experiment.resample == "all"

            def label(name: str) -> NDArray[Any]:
                return self.read(f"{kind}/arms/{name}")[place] if own_times else self.read(f"arms/{name}")[arm]

            start, stop, acting = int(label("start")), int(label("stop")), label("active")
            active = (
                acting.any(axis=1)
                if acting.any()
                else (start <= np.arange(scene.frames)) & (stop > np.arange(scene.frames))
            )
            note = f"from {start / scene.fps:.2f} s" if start >= 0 else "never fired"
            for column in np.flatnonzero(acting.any(axis=0)):
                target = experiment.targets[column]
                _outline(images["rgb"], images["mask"], bodies_under(target.name, scene), acting[:, column], scene.fps)
            if (first := np.flatnonzero(label("interventions/target") >= 0)).size == 1 and start >= 0:
                value = label("interventions/value")[first[0]]
                note = _with_value(experiment, arm, int(first[0]), value, start / scene.fps) or note
        if failure := int(self.read(f"{kind}/failure")[place]):
            frame = int(self.read(f"{kind}/failed_from")[place])
            note = f"invalid from {frame / scene.fps:.2f} s: {Failure(failure).name.lower().replace('_', ' ')}"
        meaning = _MEANINGS[experiment.resample if kind == "interventional" else kind]
        return _Panel(images["rgb"], (kind, meaning), active, note)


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


def _with_value(experiment: Experiment, arm: int, place: int, value: NDArray[Any], seconds: float) -> str:
    """What one hard intervention first set."""
    intervention = experiment.arms[arm].interventions[place]
    if not (intervention.target and intervention.hard):
        return ""
    numbers = ", ".join(f"{number:.3g}" for number in value[: max(intervention.target.width, 1)])
    return f"{intervention.target.text} = {f'({numbers})' if intervention.target.width else numbers} at {seconds:.2f} s"


def _outline(rgb: Video, mask: NDArray[Any], bodies: list[int], active: Flags, fps: float) -> None:
    """A body that is gone is outlined where it last stood."""
    marked = np.convolve(active, np.ones(max(round(MARK_SECONDS * fps), 1)))[: len(active)] > 0
    inside = np.isin(mask, np.add(bodies, 1))
    for frame in np.flatnonzero(marked):
        if inside[frame].any():
            top, bottom, left, right = (
                np.flatnonzero(inside[frame].any(axis=axis))[end] for axis in (1, 0) for end in (0, -1)
            )
            box = slice(max(top - 5, 0), bottom + 6), slice(max(left - 5, 0), right + 6)
            distance = ndimage.gaussian_filter(ndimage.distance_transform_edt(~inside[frame][box]), 0.7)
            weight = np.clip(1.5 - np.abs(distance - 2.5), 0, 1)[..., None]
            rgb[frame][box] = rgb[frame][box] * (1 - weight) + weight * ACCENT + 0.5


def _compose(panels: list[_Panel], title: str, fps: float) -> Video:
    image, drawing, fonts = (import_extra(f"PIL.{name}", "video") for name in ("Image", "ImageDraw", "ImageFont"))
    count, height, width = panels[0].rgb.shape[:3]
    top, large, small = _TITLE + _CAPTION, fonts.load_default(16), fonts.load_default(13)
    page = image.new("RGB", (_GAP + len(panels) * (width + _GAP), top + height + 2 * _GAP + _LINE), PAPER)
    pen, lefts = drawing.Draw(page), range(_GAP, page.width - _GAP, width + _GAP)

    def write(left: float, baseline: int, room: float, text: str, font: Any, color: tuple[int, int, int]) -> float:
        shown = " ".join(text[:300].split())
        while shown and font.getlength(shown) > room:
            shown = f"{shown[:-4]}..." if len(shown) > 4 else ""
        pen.text((left, baseline), shown, color, font, anchor="ls")
        return float(font.getlength(shown))

    write(_GAP, _TITLE - 8, page.width - 70, title, large, INK)
    track = slice(top + height + 4, top + height + 10)
    moments = np.arange(width) * count // width
    for left, panel in zip(lefts, panels, strict=True):
        used = write(left, top - 6, width, panel.caption[0], small, INK) + 8
        write(left + used, top - 6, width - used, panel.caption[1], small, FAINT)
        write(left, page.height - 6, width, panel.note, small, ACCENT)
    video = np.repeat(np.asarray(page)[None], count, axis=0)
    for left, panel in zip(lefts, panels, strict=True):
        video[:, top : top + height, left : left + width] = panel.rgb
        on = ndimage.maximum_filter1d(panel.active[moments], 3)
        video[:, track, left : left + width] = np.where(on[:, None], ACCENT, TRACK)
    for frame, picture in enumerate(video):
        for left in lefts:
            head = left + min(frame * width // count, max(width - 3, 0))
            picture[track.start - 2 : track.stop + 2, head : head + 3] = INK
        clock = image.new("RGB", (min(56, page.width), _TITLE), PAPER)
        drawing.Draw(clock).text((clock.width - _GAP, _TITLE - 8), f"{frame / fps:.2f} s", FAINT, small, anchor="rs")
        picture[:_TITLE, -clock.width :] = clock
    return video
