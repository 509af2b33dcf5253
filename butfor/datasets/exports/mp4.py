"""An MP4 for each rollout, with a table that describes them, as Hugging Face's `videofolder` reads."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from butfor.datasets.exports.batch import RolloutBatch
from butfor.datasets.exports.source import Source
from butfor.datasets.exports.table import ArrowTable, TableBuilder, write_tables
from butfor.datasets.pixels.video import mp4_bytes
from butfor.model.experiment import KINDS
from butfor.model.numbering import NOT_APPLICABLE

CLIPS_IN_A_BATCH = 64
GROUPS_IN_A_FOLDER = 1000


def write_mp4(
    source: Source, folder: Path, resolution: tuple[int, int], camera: str | None = None, variables: Sequence[str] = ()
) -> None:
    """Write `clips/` and `metadata.csv`."""
    builder = TableBuilder(source, variables)

    def write_clips_and_describe_them() -> Iterator[ArrowTable]:
        for batch in source.batches(rollouts=CLIPS_IN_A_BATCH):
            names = _file_names(batch)
            for name, video in zip(names, batch.videos(resolution, camera), strict=True):
                path = folder / name
                path.parent.mkdir(parents=True, exist_ok=True)
                # A coder that looks ahead would make twins differ before their arm starts, and so give it away.
                path.write_bytes(mp4_bytes(np.concatenate(list(video)), source.scene.fps, causal=True))
            yield builder.table(batch).add_column(0, "file_name", [names])

    write_tables(folder / "metadata.csv", write_clips_and_describe_them())


def _file_names(batch: RolloutBatch) -> list[str]:
    """Return each rollout's path in the export, such as `clips/000/000012-interventional-3-0.mp4`."""
    names = []
    for group, kind, arm, repeat in zip(batch.group_id, batch.kind, batch.arm, batch.repeat, strict=True):
        indices = [str(index) for index in (arm, repeat) if index != NOT_APPLICABLE]
        rollout = "-".join([KINDS[kind], *indices])
        names.append(f"clips/{group // GROUPS_IN_A_FOLDER:03d}/{group:06d}-{rollout}.mp4")
    return names
