"""`export_reversals`: writes clips forward and reversed, to test whether a model sees the arrow of time."""

import hashlib
import os
from collections.abc import Sequence
from pathlib import Path
from typing import get_args

from tqdm import tqdm

from butfor.datasets.pixels.video import mp4_bytes
from butfor.datasets.reader import Dataset, DatasetSource, opened
from butfor.datasets.storage.folder import new_folder, require_free
from butfor.datasets.view import StoredGroups
from butfor.errors import InputError
from butfor.evaluation.arrow_of_time.answer_key import KEY_FILE, ClipKey, ClipLabel, ExportedClip
from butfor.evaluation.arrow_of_time.matching import match_clips
from butfor.evaluation.arrow_of_time.windows import SHORTEST, Window
from butfor.model.recipe import read_resolution

CLIPS_FOLDER = "clips"

# The steps with which frames are played.
_FORWARD = 1
_BACKWARD = -1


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

    Args:
        datasets: One or more datasets or their folders. They must store contacts, and share a frame rate.
        output: A new or empty folder.
        pairs: The most causal clips. Each has a non-causal match, and there are up to as many time-symmetric clips.
        frames: The length of a clip.
        resolution: A side in pixels, "WIDTHxHEIGHT", or (width, height).
        seed: Decides which stretches are chosen, and the files' names.
        progress: Whether to show a progress bar.

    Returns:
        The contents of `key.json`.
    """
    given = [datasets] if isinstance(datasets, str | os.PathLike | Dataset) else datasets
    sources = [opened(each) for each in given]
    folder = Path(output).expanduser()
    size = read_resolution(resolution)
    if not sources or pairs < 1 or seed < 0:
        raise InputError("give at least one dataset, one pair or more, and a seed of 0 or more")
    require_free(folder)
    _require_usable(sources, frames)

    matcher = match_clips(sources, length=frames, wanted=pairs, seed=seed)
    offered = {label: matcher.offered[label] for label in get_args(ClipLabel)}
    if not matcher.pairs and not matcher.symmetric:
        raise InputError(
            f"no clip of {frames} frames is symmetric or has a match ({offered['causal']:,} groups have a causal one, "
            f"and {offered['non-causal']:,} a non-causal one); try fewer --frames, more groups, or add a dataset of "
            "bodies that collide or slide to rest"
        )
    salt = f"{seed} {frames} {size}"
    clips: dict[Window, ExportedClip] = {}
    for number, pair in enumerate(matcher.pairs):
        clips |= {window: _describe(window, salt, pair=number) for window in pair}
    clips |= {window: _describe(window, salt, pair=None) for window in matcher.symmetric}
    key = ClipKey(frames=frames, fps=sources[0].manifest.fps, offered=offered, clips=tuple(clips.values()))

    with new_folder(folder.resolve()) as new:
        _write_clips(new / CLIPS_FOLDER, clips, key, size, progress=progress)
        (new / KEY_FILE).write_text(key.model_dump_json(indent=1), encoding="utf-8")
    return key


def _require_usable(sources: list[Dataset], frames: int) -> None:
    folder_with: dict[tuple[str, int], Path] = {}
    for dataset in sources:
        manifest = dataset.manifest
        if not manifest.recipe.contacts:
            raise InputError(f"{dataset.folder} stores no contacts, which tell the events; generate it with them")
        if not SHORTEST <= frames <= manifest.frames:
            raise InputError(f"a clip of {dataset.folder} has {SHORTEST} to {manifest.frames} frames, not {frames}")
        if manifest.fps != sources[0].manifest.fps:
            raise InputError(f"{dataset.folder} and {sources[0].folder} differ in frame rate; export them apart")
        episodes = (repr(manifest.scene), manifest.recipe.seed)
        if episodes in folder_with:
            raise InputError(f"{dataset.folder} has the same episodes as {folder_with[episodes]}; leave one out")
        folder_with[episodes] = dataset.folder


def _describe(window: Window, salt: str, *, pair: int | None) -> ExportedClip:
    """A window's entry in the key. Its files' names are hashes, so they tell the model nothing."""
    manifest = window.dataset.manifest
    (group_id,) = StoredGroups.of_dataset(window.dataset, window.place, window.place + 1).ids.tolist()

    def file_name(step: int) -> str:
        identity = f"{salt} {manifest.fingerprint} {group_id} {window.first} {step}"
        return f"clip-{hashlib.blake2b(identity.encode(), digest_size=8).hexdigest()}"

    return ExportedClip(
        forward=file_name(_FORWARD),
        reversed=file_name(_BACKWARD),
        label=window.label,
        events=window.events,
        pair=pair,
        scene=manifest.scene["name"],
        fingerprint=manifest.fingerprint,
        group_id=group_id,
        first_frame=window.first,
    )


def _write_clips(
    folder: Path, clips: dict[Window, ExportedClip], key: ClipKey, size: tuple[int, int], *, progress: bool
) -> None:
    """Write every file in the order of the names, so that the files' dates tell nothing either."""
    files = {clip.forward: (window, _FORWARD) for window, clip in clips.items()}
    files |= {clip.reversed: (window, _BACKWARD) for window, clip in clips.items()}
    folder.mkdir()
    # With None, tqdm shows its bar only on a terminal.
    for name in tqdm(sorted(files), unit=" clips", leave=False, disable=None if progress else True):
        window, step = files[name]
        frames = slice(window.first, window.first + key.frames)
        video = window.dataset.draw(window.place, frames=frames, resolution=size)["rgb"]
        (folder / f"{name}.mp4").write_bytes(mp4_bytes(video[::step], key.fps, stills=True))
