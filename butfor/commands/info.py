from pathlib import Path

import click

from butfor.commands import options
from butfor.commands.printing import show_json


@click.command()
@options.dataset
@options.as_json
def info(folder: Path, as_json: bool) -> None:
    """Describe a dataset, finished or not.

    \b
    Example:
      butfor info data/push
    """
    from butfor.datasets.storage.manifest import read_manifest
    from butfor.datasets.storage.shards import survey
    from butfor.datasets.summary import summarise
    from butfor.model.visibility import withheld

    manifest = read_manifest(folder)
    found = survey(folder, manifest, range(manifest.shards))
    summary = summarise(folder, manifest, found.finished)
    damaged = sorted(found.damaged | found.foreign)
    if as_json:
        show_json({**summary.as_json(), "missing_shards": found.missing, "damaged_shards": damaged})
        return
    click.echo(summary)
    rows = {
        "finished shards": _ranges(found.finished) if summary.missing else [],
        "missing shards": _ranges(found.missing),
        "damaged shards (see butfor verify)": _ranges(damaged),
        "options": [f"{name}={value}" for name, value in manifest.recipe.set.items()],
        "bodies": manifest.bodies,
        "variables": [name for name in manifest.variables if "." not in name and name not in manifest.outcomes],
        "series": manifest.series,
        "outcomes": manifest.outcomes,
        "hidden": withheld(manifest.read_experiment(folder)),
        "versions": [f"{name} {version}" for name, version in manifest.versions.items()],
    }
    for label, items in rows.items():
        if items:
            click.echo(f"{label}: {', '.join(items)}")


def _ranges(numbers: list[int]) -> list[str]:
    """Ascending numbers with each run of consecutive ones joined, as in ["0-3", "7"]."""
    runs: list[list[int]] = []
    for number in numbers:
        if runs and number == runs[-1][-1] + 1:
            runs[-1].append(number)
        else:
            runs.append([number])
    return [f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs]
