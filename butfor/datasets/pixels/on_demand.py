"""Draws a dataset's frames on demand, with the same bytes that storing them would give."""

from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from butfor.datasets.pixels.paths import CALIBRATION
from butfor.datasets.pixels.renderer_inputs import Arrays, Looks, calibration, draw_rows
from butfor.errors import InputError, listed, suggest
from butfor.model.experiment import KINDS, Experiment, require_kind
from butfor.model.recipe import CHANNELS, read_resolution
from butfor.render import Renderer

Resolution = int | str | Sequence[int]
FrameIndex = int | slice | Sequence[int] | NDArray[np.integer[Any]]

renderer_for = lru_cache(maxsize=8)(Renderer)
_looks_for = lru_cache(maxsize=8)(Looks)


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
    """`read` gives one group's array for a path. See `Dataset.draw` for the rest."""
    names = listed(channels)
    for name in names:
        if name not in CHANNELS + CALIBRATION:
            raise InputError(f"no channel {name!r}; {suggest(str(name), CHANNELS + CALIBRATION)}")
    size, chosen = read_resolution(resolution), _rollouts(experiment, kind, arm, repeat)
    try:
        times = np.arange(experiment.scene.frames)[list(frames) if isinstance(frames, Sequence) else frames]
    except (IndexError, TypeError):
        raise InputError(f"no frames {frames!r}; give whole numbers below {experiment.scene.frames}") from None
    rows = _looks_for(experiment, camera).rows(lambda name: read(f"{kind}/{name}")[chosen])
    now, then = (rows[..., times + ahead, :] for ahead in (0, 1))
    found = calibration(now, *size) if set(names) & set(CALIBRATION) else {}
    if drawn := [name for name in names if name in CHANNELS]:
        flat = (each.reshape(-1, rows.shape[-1]) for each in (now, then))
        images = draw_rows(renderer_for(experiment.scene.world, *size), next(flat), next(flat), drawn)
        found |= {name: image.reshape(*now.shape[:-1], *image.shape[1:]) for name, image in images.items()}
    return {name: found[name] for name in names}


def _rollouts(experiment: Experiment, kind: str, arm: int | None, repeat: int | None) -> tuple[int | slice, ...]:
    require_kind(kind)
    axes = [("arm", arm, len(experiment.arms)), ("repeat", repeat, experiment.repeats)]
    for axis, (name, index, count) in enumerate(axes):
        if index is not None and axis >= KINDS.index(kind):
            raise InputError(f"{kind} rollouts have no {name}; leave it out, or ask for kind={KINDS[axis + 1]!r}")
        if index is not None and not (isinstance(index, int | np.integer) and -count <= index < count):
            raise InputError(f"no {name} {index!r}; the dataset has {count}, numbered from 0")
    return tuple(slice(None) if index is None else index for _, index, _ in axes[: KINDS.index(kind)])
