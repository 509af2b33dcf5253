import json
from dataclasses import asdict
from pathlib import Path

import click

from butfor.commands import options


@click.command()
@options.dataset
@click.option("--group", type=int, default=0, show_default=True, help="The group's place in the dataset.")
@click.option("--arm", help="An arm's text or index.  [default: each in turn]")
@options.as_json
def chains(folder: Path, group: int, arm: str | None, as_json: bool) -> None:
    """Trace an intervention to each body that it affected.

    \b
    Example:
      butfor chains data/billiards --group 3 --arm 0
    """
    from butfor.datasets.reader import load
    from butfor.evaluation.chains import chains

    dataset = load(folder)
    texts = dataset.manifest.arms
    chosen: list[int | str] = [*texts] if arm is None else [int(arm) if arm.isdecimal() else arm]
    traced = [chains(dataset, group, each) for each in chosen]
    found = {texts[each] if isinstance(each, int) else each: one for each, one in zip(chosen, traced, strict=True)}
    if as_json:
        click.echo(json.dumps(found, indent=1, default=asdict))
        return
    for text, bodies in found.items():
        click.echo(f"{text}: {len(bodies) or 'no'} {'body' if len(bodies) == 1 else 'bodies'} affected")
        for body, chain in bodies.items():
            click.echo("\n    ".join([f"  {body}", *map(str, chain)]))
