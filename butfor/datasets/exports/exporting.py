"""The table of formats, and what all exports share."""

import inspect
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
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
from butfor.datasets.reader import Dataset, DatasetSource, opened
from butfor.datasets.storage.folder import new_folder
from butfor.errors import InputError, listed, suggest
from butfor.model.experiment import KINDS
from butfor.model.recipe import read_resolution


@dataclass(frozen=True)
class Format:
    """One layout that can be exported.

    Attributes:
        write: Takes the source, the folder, and as keywords the options that suit the format. It may return notes.
        kinds: The kinds of rollout that it holds unless others are named.
        keeps_invalid: Whether it holds invalid rollouts too, marked as such.
    """

    write: Callable[..., list[str] | None]
    kinds: tuple[str, ...] = KINDS
    keeps_invalid: bool = False


FORMATS = {
    "parquet": Format(partial(write_table, "table.parquet"), keeps_invalid=True),
    "csv": Format(partial(write_table, "table.csv"), keeps_invalid=True),
    "tigramite": Format(write_tigramite, kinds=("observational",)),
    "worldmodel": Format(write_worldmodel),
    "citris": Format(write_citris, kinds=("counterfactual",)),
    "mp4": Format(write_mp4),
}


@dataclass(frozen=True)
class Export:
    """What an export wrote.

    Attributes:
        folder: Where.
        format: In which format.
        kinds: The kinds of rollout that it holds.
        rollouts: How many it holds.
        invalid: By arm, how many are invalid. A table marks them, and the other formats leave them out.
        notes: What the format could not hold.
    """

    folder: Path
    format: str
    kinds: list[str]
    rollouts: int
    invalid: dict[str, int]
    notes: tuple[str, ...] = ()

    def as_json(self) -> dict[str, Any]:
        return asdict(self) | {"folder": str(self.folder)}

    def __str__(self) -> str:
        fate = "marked in the table" if FORMATS[self.format].keeps_invalid else "left out"
        lines = [f"{self.rollouts:,} rollouts ({', '.join(self.kinds)}) as {self.format} in {self.folder}"]
        lines.extend(f"{count:,} invalid, {fate}: {arm}" for arm, count in self.invalid.items())
        lines.extend(f"note: {note}" for note in self.notes)
        return "\n".join(lines)


def export(
    dataset: DatasetSource,
    output: str | os.PathLike[str],
    to: str,
    *,
    kinds: str | Sequence[str] = (),
    variables: str | Sequence[str] = (),
    action: str | Sequence[str] = (),
    max_lag: int | None = None,
    resolution: int | str | Sequence[int] | None = None,
    camera: str | None = None,
    hidden: bool = False,
    progress: bool = True,
) -> Export:
    """Write a dataset in another tool's layout.

    Args:
        dataset: A dataset's folder, or what `butfor.load` returned.
        output: A new folder, which appears whole or not at all.
        to: "parquet", "csv", "tigramite", "worldmodel", "citris" or "mp4".
        kinds: The kinds of rollout to hold. The default depends on the format.
        variables: For a table, tigramite and mp4, the variables to hold.
        action: For worldmodel, the variables that make up the action. By default it is the interventions.
        max_lag: For tigramite, the graph's longest lag in frames. By default it is 1.
        resolution: For pixels, such as 64 or "256x192". By default it is the stored one, or 128.
        camera: For pixels. By default it is the scene's first.
        hidden: Include hidden variables, and the values that arms set them to.
        progress: Show a progress bar.

    Returns:
        The folder, and the counts of the rollouts that were written and of those that are invalid.
    """
    if to not in FORMATS:
        raise InputError(f"no format {to!r}; {suggest(str(to), FORMATS)}")
    chosen = FORMATS[to]
    dataset = opened(dataset)
    given = {
        "variables": listed(variables) or None,
        "action": listed(action) or None,
        "max_lag": max_lag,
        "resolution": resolution,
        "camera": camera,
    }
    options = _format_options(to, given, dataset)

    source = Source(dataset, listed(kinds) or chosen.kinds, hidden=hidden, progress=progress)
    invalid = source.count_invalid()
    rollouts = len(dataset) * source.per_group
    if not chosen.keeps_invalid:
        rollouts -= sum(invalid.values())
    if not rollouts:
        raise InputError(f"every {' and '.join(source.kinds)} rollout of {dataset.folder} is invalid; see butfor info")

    result = Export(Path(output).expanduser(), to, source.kinds, rollouts, invalid)
    with new_folder(result.folder.resolve()) as folder:
        notes = chosen.write(source, folder, **options)
        result = replace(result, notes=tuple(notes or ()))
        write_json(folder / "export.json", _record(result, source, options))
    return result


def _format_options(to: str, given: Mapping[str, Any], dataset: Dataset) -> dict[str, Any]:
    """Return the keywords for a format's writer, and refuse any that it does not take."""
    options = {name: value for name, value in given.items() if value is not None}
    taken = inspect.signature(FORMATS[to].write).parameters
    for name in options:
        if name not in taken:
            raise InputError(f"{name.replace('_', '-')} cannot be chosen for {to}; leave it out")
    if "resolution" in taken:
        options["resolution"] = read_resolution(options.get("resolution", dataset.default_resolution))
    return options


def _record(result: Export, source: Source, options: Mapping[str, object]) -> dict[str, object]:
    """Return the contents of `export.json`."""
    manifest = source.dataset.manifest
    return {
        "format": result.format,
        "kinds": result.kinds,
        "rollouts": result.rollouts,
        "invalid": result.invalid,
        "notes": result.notes,
        "hidden": source.hidden,
        "options": options,
        "fps": manifest.fps,
        "arms": source.arms,
        "fingerprint": manifest.fingerprint,
        "recipe": source.recipe,
    }
