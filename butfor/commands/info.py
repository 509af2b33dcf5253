import itertools
import json
from pathlib import Path

import click

from butfor.commands import options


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

    manifest = read_manifest(folder)
    found = survey(folder, manifest, range(manifest.shards))
    summary, damaged = summarise(folder, manifest, found.finished), sorted(found.damaged | found.foreign)
    if as_json:
        click.echo(
            json.dumps({**summary.as_json(), "missing_shards": found.missing, "damaged_shards": damaged}, indent=1)
        )
        return
    click.echo(summary)
    rows = {
        "finished shards": _ranges(found.finished if summary.missing else []),
        "missing shards": _ranges(found.missing),
        "damaged shards (see butfor verify)": _ranges(damaged),
        "options": [f"{name}={value}" for name, value in manifest.recipe.set.items()],
        "bodies": manifest.bodies,
        "variables": [name for name in manifest.variables if "." not in name and name not in manifest.outcomes],
        "series": manifest.series,
        "outcomes": manifest.outcomes,
        "hidden": manifest.hidden,
        "versions": [f"{name} {version}" for name, version in manifest.versions.items()],
    }
    for label, items in rows.items():
        if items:
            click.echo(f"{label}: {', '.join(items)}")


def _ranges(numbers: list[int]) -> list[str]:
    runs = [[number for _, number in run] for _, run in itertools.groupby(enumerate(numbers), lambda p: p[1] - p[0])]
    return [f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs]
