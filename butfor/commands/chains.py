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
    """Trace an intervention to each body that it moved.

    \b
    Example:
      butfor chains data/billiards --group 3 --arm 0
    """
    from butfor.datasets.reader import load
    from butfor.evaluation.chains import chains

    dataset = load(folder)
    if arm is None:
        by_arm = {text: chains(dataset, group, text) for text in dataset.manifest.arms}
    elif arm.isdecimal():
        # This refuses an index that the dataset lacks, so it comes before the text is looked up.
        by_body = chains(dataset, group, int(arm))
        by_arm = {dataset.manifest.arms[int(arm)]: by_body}
    else:
        by_arm = {arm: chains(dataset, group, arm)}
    if as_json:
        click.echo(json.dumps(by_arm, indent=1, default=asdict))
        return
    for text, by_body in by_arm.items():
        noun = "body" if len(by_body) == 1 else "bodies"
        click.echo(f"{text}: {len(by_body) or 'no'} {noun} moved")
        for body, chain in by_body.items():
            click.echo(f"  {body}")
            for link in chain:
                click.echo(f"    {link}")
