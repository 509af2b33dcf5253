"""`key.json`: which exported file is which clip, played which way."""

from collections import Counter
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, ValidationError

from butfor.errors import InputError, RunError

KEY_FILE = "key.json"

ClipLabel = Literal["causal", "non-causal", "symmetric"]


class ExportedClip(BaseModel):
    """One stretch of an observational rollout, exported both ways.

    Attributes:
        forward: The name of the file that plays it forward.
        reversed: The name of the file that plays it backward.
        label: Whether it shows an event, only friction, or neither.
        events: The kinds of event in its middle half.
        pair: The number that a causal clip shares with its non-causal match; None for a symmetric clip.
        scene: The name of its dataset's scene.
        fingerprint: The fingerprint of its dataset.
        group_id: Its group.
        first_frame: The frame of the rollout at which it begins.
    """

    model_config = ConfigDict(extra="forbid", frozen=True)

    forward: str
    reversed: str
    label: ClipLabel
    events: tuple[str, ...]
    pair: int | None
    scene: str
    fingerprint: str
    group_id: int
    first_frame: int


class ClipKey(BaseModel):
    """The answers to an exported test.

    Attributes:
        frames: The length of every clip.
        fps: Their frames a second.
        offered: For each label, how many of the groups that were searched had a stretch with it, chosen or not.
        clips: The clips that were exported.
    """

    model_config = ConfigDict(extra="forbid", frozen=True)

    frames: int
    fps: float
    offered: dict[ClipLabel, int]
    clips: tuple[ExportedClip, ...]

    def __str__(self) -> str:
        chosen = Counter(clip.label for clip in self.clips)
        counts = (f"{chosen[label]:,} {label} (of {count:,} groups with one)" for label, count in self.offered.items())
        return f"{len(self.clips):,} clips of {self.frames} frames, each forward and reversed: {', '.join(counts)}"


def read_key(folder: Path) -> ClipKey:
    path = folder / KEY_FILE
    try:
        return ClipKey.model_validate_json(path.read_bytes())
    except OSError as error:
        raise InputError(
            f"cannot read {path}: {error.strerror}; losses are scored against the folder that 'butfor reversals' wrote"
        ) from None
    except ValidationError:
        raise RunError(f"{path} is damaged, or butfor did not write it") from None
