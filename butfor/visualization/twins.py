"""One arm of one group as a video: its rollouts side by side, with the intervention marked."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from butfor.arrays import Flags, ceil_div
from butfor.datasets.pixels.on_demand import draw_group
from butfor.datasets.pixels.video import Video
from butfor.datasets.view import StoredGroups, StoredRollouts
from butfor.datasets.view.rollouts import Array
from butfor.model.experiment import Experiment
from butfor.model.failures import Failure
from butfor.visualization.marks import bodies_under, draw_outline
from butfor.visualization.panels import Panel, side_by_side

MARK_SECONDS = 0.6
"""The least time for which a target is outlined."""

VIDEO_BYTES = 2**28
"""A longer or larger video leaves out frames evenly, and still plays in real time."""

_BYTES_PER_PIXEL = 3
_REPEAT_MEANINGS = {"future": "fresh noise after", "all": "all noise fresh"}


class _ShownRollout(NamedTuple):
    """One of the rollouts in a video, and the words that explain its kind."""

    kind: str
    meaning: str
    stored: StoredRollouts
    arm: int | None = None
    repeat: int | None = None


@dataclass(frozen=True)
class Twins:
    """A single `group`, to be shown."""

    group: StoredGroups

    @property
    def experiment(self) -> Experiment:
        return self.group.layout.experiment

    def read(self, path: str) -> Array:
        """The group's array at a path, without the axis of groups."""
        return np.asarray(self.group.read(path)[0])

    def default_arm(self) -> int | None:
        """The first arm that moves something in this group, or else the first; None if there are no arms."""
        moves_something = (self.group.moved_from[0] >= 0).any(axis=-1)
        return int(moves_something.argmax()) if moves_something.size else None

    def video(self, arm: int | None, size: tuple[int, int], camera: str | None = None) -> tuple[Video, float]:
        """The frames and their rate. `size` is each rollout's width and height in pixels."""
        scene = self.experiment.scene
        shown = self._rollouts(arm)
        width, height = size
        step = ceil_div(_BYTES_PER_PIXEL * len(shown) * scene.frames * width * height, VIDEO_BYTES)
        frames = slice(None, None, step)
        panels = []
        factual_mask = None
        for rollout in shown:
            pictures = draw_group(
                self.experiment,
                self.read,
                rollout.kind,
                rollout.arm,
                rollout.repeat,
                frames,
                ("rgb", "mask"),
                size,
                camera,
            )
            if factual_mask is None:
                factual_mask = pictures["mask"]
            else:
                self._outline_targets(rollout, pictures["rgb"], pictures["mask"], factual_mask, frames)
            active = self._active_frames(rollout)
            panels.append(Panel(pictures["rgb"], rollout.kind, rollout.meaning, active, self._note(rollout)))
        title = scene.name if arm is None else f"{scene.name}: do({self.experiment.arms[arm].text})"
        fps = scene.fps / step
        return side_by_side(panels, title, fps), fps

    def _rollouts(self, arm: int | None) -> list[_ShownRollout]:
        """The observational rollout, the arm's counterfactual and its first repeat, as far as they exist."""
        shown = [_ShownRollout("observational", "what happened", self.group.observational[0])]
        if arm is None:
            return shown
        shown.append(_ShownRollout("counterfactual", "same noise", self.group.counterfactual[0, arm], arm))
        if self.experiment.repeats:
            meaning = _REPEAT_MEANINGS[self.experiment.resample]
            shown.append(_ShownRollout("interventional", meaning, self.group.interventional[0, arm, 0], arm, repeat=0))
        return shown

    def _outline_targets(
        self,
        rollout: _ShownRollout,
        rgb: Video,
        mask: NDArray[np.integer],
        factual_mask: NDArray[np.integer],
        frames: slice,
    ) -> None:
        """Outline the bodies under each target while it is set. A removed body is outlined where its twin is."""
        scene = self.experiment.scene
        has_factual_twin = rollout.repeat is None or not self.group.layout.repeats_are_episodes
        lingering = np.ones(max(round(MARK_SECONDS * scene.fps), 1))
        for target, is_set in zip(self.experiment.targets, rollout.stored.labels.active.T, strict=True):
            if not is_set.any():
                continue
            bodies = np.array(bodies_under(target.name, scene), np.int64)
            mask_values = bodies + 1
            inside = np.isin(mask, mask_values)
            if has_factual_twin:
                removed = np.isnan(rollout.stored.array("position")[frames, bodies, 0]).all(axis=1)
                inside[removed] = np.isin(factual_mask[removed], mask_values)
            marked = np.convolve(is_set, lingering)[: scene.frames] > 0
            for frame in np.flatnonzero(marked[frames] & inside.any(axis=(1, 2))):
                draw_outline(rgb[frame], inside[frame])

    def _active_frames(self, rollout: _ShownRollout) -> Flags:
        """[T]: the frames in which the arm acts. A control sets nothing, and has only its start."""
        labels = rollout.stored.labels
        active = np.zeros(self.experiment.scene.frames, bool)
        if labels.start >= 0:
            active |= labels.active.any(axis=1)
            active[labels.start] = True
        return active

    def _note(self, rollout: _ShownRollout) -> str:
        """Why a rollout is invalid, or else when its arm began, with the value if it sets just one."""
        stored = rollout.stored
        fps = self.experiment.scene.fps
        if stored.failure:
            reason = Failure(int(stored.failure)).name.lower().replace("_", " ")
            return f"invalid from {stored.failed_from / fps:.2f} s: {reason}"
        if rollout.arm is None:
            return ""
        if stored.labels.start < 0:
            return "never fired"
        return self._value_note(stored, rollout.arm) or f"starts at {stored.labels.start / fps:.2f} s"

    def _value_note(self, rollout: StoredRollouts, arm: int) -> str | None:
        """What was set and when, if exactly one intervention fired, and set its target to a value that is stored."""
        labels = rollout.labels.interventions
        fired = np.flatnonzero(labels.target >= 0)
        if len(fired) != 1:
            return None
        (slot,) = fired
        intervention = self.experiment.arms[arm].interventions[slot]
        target = intervention.target
        if not target or not intervention.hard or labels.value_is_lost[slot]:
            return None
        value = ", ".join(f"{number:.3g}" for number in labels.value[slot, : max(target.width, 1)])
        if target.width:
            value = f"({value})"
        return f"{target.text} = {value} at {labels.start[slot] / self.experiment.scene.fps:.2f} s"
