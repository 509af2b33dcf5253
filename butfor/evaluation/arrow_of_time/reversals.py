"""Exports clips forward and reversed, to test whether a model sees the arrow of time."""

import hashlib
import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from pydantic import BaseModel, ConfigDict, ValidationError
from tqdm import tqdm

from butfor.datasets.pixels.video import mp4_bytes
from butfor.datasets.reader import Dataset, DatasetSource, opened
from butfor.datasets.storage.folder import new_folder, require_free
from butfor.errors import InputError, RunError
from butfor.evaluation.arrow_of_time.matching import choose
from butfor.evaluation.arrow_of_time.windows import SHORTEST, Label, Window
from butfor.model.recipe import read_resolution

CLIPS, KEY = "clips", "key.json"


class Clip(BaseModel):
    """`forward` and `reversed` are the names of its two files. A causal clip and its match have the same `pair`."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    forward: str
    reversed: str
    label: Label
    events: tuple[str, ...]
    pair: int | None
    scene: str
    fingerprint: str
    group_id: int
    first_frame: int


class ClipKey(BaseModel):
    """The answers. `offered` counts the groups that had a window with each label, chosen or not."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    frames: int
    fps: float
    offered: dict[Label, int]
    clips: tuple[Clip, ...]

    def __str__(self) -> str:
        chosen = Counter(clip.label for clip in self.clips)
        counts = (f"{chosen[label]:,} {label} (of {count:,} groups with one)" for label, count in self.offered.items())
        return f"{len(self.clips):,} clips of {self.frames} frames, each forward and reversed: {', '.join(counts)}"


def export_reversals(
    datasets: DatasetSource | Sequence[DatasetSource],
    output: str | os.PathLike[str],
    *,
    pairs: int = 100,
    frames: int = 24,
    resolution: int | str | Sequence[int] = 256,
    seed: int = 0,
    progress: bool = True,
) -> ClipKey:
    """Write MP4 files into `output/clips`, for the model, and the answers as `output/key.json`, for `score`.

    There are up to `pairs` causal clips, a non-causal match for each, and up to as many time-symmetric clips.
    """
    given = [datasets] if isinstance(datasets, str | os.PathLike | Dataset) else datasets
    sources = [opened(each) for each in given]
    folder, size = Path(output).expanduser(), read_resolution(resolution)
    _check(sources, folder, pairs, frames, seed)
    choice = choose(sources, frames, pairs, seed)
    labels: tuple[Label, ...] = ("causal", "non-causal", "symmetric")
    offered = {label: choice.offered[label] for label in labels}
    chosen: list[tuple[Window, int | None]] = [(each, i) for i, pair in enumerate(choice.pairs) for each in pair]
    chosen += [(each, None) for each in choice.symmetric]
    if not chosen:
        raise InputError(
            f"no clip of {frames} frames is symmetric or has a match ({offered['causal']:,} groups have a causal one, "
            f"and {offered['non-causal']:,} a non-causal one); try fewer --frames, more groups, or add a dataset of "
            "bodies that collide or slide to rest"
        )
    clips = {window: _clip(window, pair, f"{seed} {frames} {size}") for window, pair in chosen}
    files = {
        name: (each, step) for each, clip in clips.items() for name, step in ((clip.forward, 1), (clip.reversed, -1))
    }
    fps = sources[0].manifest.fps
    key = ClipKey(frames=frames, fps=fps, offered=offered, clips=tuple(clips.values()))
    with new_folder(folder.resolve()) as new:
        (new / CLIPS).mkdir()
        # In the order of their names, so that the files' dates tell nothing either.
        for name in tqdm(sorted(files), unit=" clips", leave=False, disable=None if progress else True):
            window, step = files[name]
            times = slice(window.first, window.first + frames)
            video = window.dataset.draw(window.place, frames=times, resolution=size)["rgb"]
            (new / CLIPS / f"{name}.mp4").write_bytes(mp4_bytes(video[::step], fps, stills=True))
        (new / KEY).write_text(key.model_dump_json(indent=1), encoding="utf-8")
    return key


def read_key(folder: Path) -> ClipKey:
    try:
        return ClipKey.model_validate_json((folder / KEY).read_bytes())
    except OSError as error:
        raise InputError(
            f"cannot read {folder / KEY}: {error.strerror}; losses are scored against the folder that "
            "'butfor reversals' wrote"
        ) from None
    except ValidationError:
        raise RunError(f"{folder / KEY} is damaged, or butfor did not write it") from None


def _check(sources: list[Dataset], folder: Path, pairs: int, frames: int, seed: int) -> None:
    if not sources or pairs < 1 or seed < 0:
        raise InputError("give at least one dataset, one pair or more, and a seed of 0 or more")
    require_free(folder)
    seen: dict[tuple[str, int], Path] = {}
    for dataset in sources:
        manifest = dataset.manifest
        if not manifest.recipe.contacts:
            raise InputError(f"{dataset.folder} stores no contacts, which tell the events; generate it with them")
        if not SHORTEST <= frames <= manifest.frames:
            raise InputError(f"a clip of {dataset.folder} has {SHORTEST} to {manifest.frames} frames, not {frames}")
        if manifest.fps != sources[0].manifest.fps:
            raise InputError(f"{dataset.folder} and {sources[0].folder} differ in frame rate; export them apart")
        if (episodes := (repr(manifest.scene), manifest.recipe.seed)) in seen:
            raise InputError(f"{dataset.folder} has the same episodes as {seen[episodes]}; leave one out")
        seen[episodes] = dataset.folder


def _clip(window: Window, pair: int | None, salt: str) -> Clip:
    manifest, group = window.dataset.manifest, int(window.dataset[window.place]["group_id"])
    texts = (f"{salt} {manifest.fingerprint} {group} {window.first} {step}" for step in (1, -1))
    forward, backward = (f"clip-{hashlib.blake2b(text.encode(), digest_size=8).hexdigest()}" for text in texts)
    return Clip(
        forward=forward,
        reversed=backward,
        label=window.label,
        events=window.events,
        pair=pair,
        scene=manifest.scene["name"],
        fingerprint=manifest.fingerprint,
        group_id=group,
        first_frame=window.first,
    )
