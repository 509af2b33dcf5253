"""Draws a dataset's frames on demand, with the same bytes that storing them would give."""

from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from butfor.arrays import Arrays
from butfor.datasets.pixels.paths import CALIBRATION
from butfor.datasets.pixels.renderer_inputs import RendererInputs, calibration, draw_rows
from butfor.errors import InputError, listed, suggest
from butfor.model.experiment import Experiment, require_kind
from butfor.model.recipe import CHANNELS, Resolution, read_resolution
from butfor.render import Renderer

FrameIndex = int | slice | Sequence[int] | NDArray[np.integer[Any]]

renderer_for = lru_cache(maxsize=8)(Renderer)
_inputs_for = lru_cache(maxsize=8)(RendererInputs)


def draw_group(
    experiment: Experiment,
    read: Callable[[str], NDArray[Any]],
    kind: str,
    arm: int | None,
    repeat: int | None,
    frames: FrameIndex,
    channels: str | Iterable[str],
    resolution: Resolution,
    camera: str | None,
) -> Arrays:
    """Return channels of one group's rollouts, by name.

    `read` gives the group's array for a path. The other arguments are those of `Dataset.draw`.
    """
    names = listed(channels)
    for name in names:
        if name not in CHANNELS + CALIBRATION:
            raise InputError(f"no channel {name!r}; {suggest(str(name), CHANNELS + CALIBRATION)}")
    width, height = read_resolution(resolution)
    rollouts = _rollout_index(experiment, kind, arm, repeat)
    times = _frame_numbers(frames, experiment.scene.frames)

    all_rows = _inputs_for(experiment, camera).rows(lambda name: read(f"{kind}/{name}")[rollouts])
    rows = np.take(all_rows, times, axis=-2)
    *leading, row_width = rows.shape
    found = {}
    if any(name in CALIBRATION for name in names):
        found = calibration(rows, width, height)
    drawn = [name for name in names if name in CHANNELS]
    if drawn:
        following = np.take(all_rows, times + 1, axis=-2)
        renderer = renderer_for(experiment.scene.world, width, height)
        images = draw_rows(renderer, rows.reshape(-1, row_width), following.reshape(-1, row_width), drawn)
        for name, image in images.items():
            found[name] = image.reshape(*leading, *image.shape[1:])
    return {name: found[name] for name in names}


def _frame_numbers(frames: FrameIndex, count: int) -> NDArray[np.intp]:
    # NumPy would take a tuple as one index for each axis.
    index = list(frames) if isinstance(frames, Sequence) else frames
    try:
        return np.asarray(np.arange(count)[index])
    except (IndexError, TypeError):
        raise InputError(f"no frames {frames!r}; give whole numbers below {count}") from None


def _rollout_index(experiment: Experiment, kind: str, arm: int | None, repeat: int | None) -> tuple[int | slice, ...]:
    """Return the index into one group's array of this kind. An arm or a repeat that is None keeps its axis."""
    require_kind(kind)
    index: list[int | slice] = []
    if kind != "observational":
        index.append(_axis_index("arm", arm, len(experiment.arms)))
    elif arm is not None:
        raise InputError(f"{kind} rollouts have no arm; leave it out, or ask for kind='counterfactual'")
    if kind == "interventional":
        index.append(_axis_index("repeat", repeat, experiment.repeats))
    elif repeat is not None:
        raise InputError(f"{kind} rollouts have no repeat; leave it out, or ask for kind='interventional'")
    return tuple(index)


def _axis_index(name: str, index: int | None, count: int) -> int | slice:
    if index is None:
        return slice(None)
    if not (isinstance(index, int | np.integer) and -count <= index < count):
        raise InputError(f"no {name} {index!r}; the dataset has {count}, numbered from 0")
    return index
