"""The table of formats, and what all exports share."""

import inspect
import os
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

from butfor.datasets.exports.citris import write_citris
from butfor.datasets.exports.files import write_json
from butfor.datasets.exports.mp4 import write_mp4
from butfor.datasets.exports.source import Source
from butfor.datasets.exports.table import write_table
from butfor.datasets.exports.tigramite import write_tigramite
from butfor.datasets.exports.worldmodel import write_worldmodel
from butfor.datasets.reader import DatasetSource, opened
from butfor.datasets.storage.folder import new_folder
from butfor.errors import InputError, listed, suggest
from butfor.model.experiment import KINDS
from butfor.model.recipe import DEFAULT_RESOLUTION, read_resolution

Names = str | Sequence[str]


@dataclass(frozen=True)
class Format:
    """`write` takes the source, the folder and the format's own options. `kinds` are what it holds unasked."""

    write: Callable[..., None]
    kinds: tuple[str, ...] = KINDS
    keeps_invalid: bool = False


FORMATS = {
    "parquet": Format(partial(write_table, "table.parquet"), keeps_invalid=True),
    "csv": Format(partial(write_table, "table.csv"), keeps_invalid=True),
    "tigramite": Format(write_tigramite, ("observational",)),
    "worldmodel": Format(write_worldmodel),
    "citris": Format(write_citris, ("counterfactual",)),
    "mp4": Format(write_mp4),
}


@dataclass(frozen=True)
class Export:
    """`rollouts` counts those written. `invalid` counts by arm those that a table marks and the others leave out."""

    folder: Path
    format: str
    kinds: list[str]
    rollouts: int
    invalid: dict[str, int]

    def as_json(self) -> dict[str, Any]:
        return asdict(self) | {"folder": str(self.folder)}

    def __str__(self) -> str:
        lines = [f"{self.rollouts:,} rollouts ({', '.join(self.kinds)}) as {self.format} in {self.folder}"]
        fate = "marked in the table" if FORMATS[self.format].keeps_invalid else "left out"
        return "\n".join(lines + [f"{count:,} invalid, {fate}: {arm}" for arm, count in self.invalid.items()])


def export(
    dataset: DatasetSource,
    output: str | os.PathLike[str],
    to: str,
    *,
    kinds: Names = (),
    variables: Names = (),
    action: Names = (),
    max_lag: int | None = None,
    resolution: int | str | Sequence[int] | None = None,
    camera: str | None = None,
    hidden: bool = False,
    progress: bool = True,
) -> Export:
    """Write a dataset into the new folder `output`, as parquet, csv, tigramite, worldmodel, citris or mp4.

    The folder appears whole or not at all. Hidden variables are left out unless `hidden` is set.
    """
    if to not in FORMATS:
        raise InputError(f"no format {to!r}; {suggest(str(to), FORMATS)}")
    dataset, chosen = opened(dataset), FORMATS[to]
    given = {"variables": listed(variables) or None, "action": listed(action) or None, "max_lag": max_lag}
    given |= {"resolution": resolution, "camera": camera}  # type: ignore[dict-item]
    options: dict[str, Any] = {name: value for name, value in given.items() if value is not None}
    taken = inspect.signature(chosen.write).parameters
    if extra := [name for name in options if name not in taken]:
        raise InputError(f"{extra[0].replace('_', '-')} cannot be chosen for {to}; leave it out")
    if "resolution" in taken:
        stored = dataset.manifest.recipe.resolution or DEFAULT_RESOLUTION
        options["resolution"] = read_resolution(options.get("resolution", stored))
    source = Source(dataset, listed(kinds) or chosen.kinds, hidden, progress)
    invalid = source.invalid()
    rollouts = len(dataset) * len(source.kind) - (0 if chosen.keeps_invalid else sum(invalid.values()))
    if not rollouts:
        raise InputError(f"every {' and '.join(source.kinds)} rollout of {dataset.folder} is invalid; see butfor info")
    result, manifest = Export(Path(output).expanduser(), to, source.kinds, rollouts, invalid), dataset.manifest
    with new_folder(result.folder.resolve()) as folder:
        chosen.write(source, folder, **options)
        about = {key: value for key, value in result.as_json().items() if key != "folder"}
        about |= {"hidden": hidden, "options": options, "fps": manifest.fps, "arms": manifest.arms}
        about |= {"fingerprint": manifest.fingerprint, "recipe": manifest.recipe.model_dump(mode="json")}
        write_json(folder / "export.json", about)
    return result
