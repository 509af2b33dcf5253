"""An MP4 for each rollout, with a table that describes them, as Hugging Face's `videofolder` reads."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from butfor.datasets.exports.source import Block, Source
from butfor.datasets.exports.table import Rows, write_rows
from butfor.datasets.pixels.video import mp4_bytes
from butfor.model.experiment import KINDS


def write_mp4(
    source: Source, folder: Path, resolution: tuple[int, int], camera: str | None = None, variables: Sequence[str] = ()
) -> None:
    rows = Rows(source, variables)

    def tables() -> Iterator[Any]:
        for block in source.blocks(rows=64):
            names = _names(block)
            for name, film in zip(names, block.films(resolution, camera), strict=True):
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                # A coder that looks ahead would make twins differ before their arm starts, and so give it away.
                (folder / name).write_bytes(mp4_bytes(np.concatenate(list(film)), source.scene.fps, causal=True))
            yield rows.of(block).add_column(0, "file_name", [names])

    write_rows(folder / "metadata.csv", tables())


def _names(block: Block) -> list[str]:
    """A folder holds a thousand groups at most."""
    names = []
    for group, kind, arm, repeat in zip(block.group_id, block.kind, block.arm, block.repeat, strict=True):
        rollout = "-".join([KINDS[kind], *(str(number) for number in (arm, repeat) if number >= 0)])
        names.append(f"clips/{group // 1000:03d}/{group:06d}-{rollout}.mp4")
    return names
