from pathlib import Path
from typing import Any

import click


@click.command()
@click.argument("folders", metavar="DIR...", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option("-o", "--output", required=True, metavar="DIR", type=click.Path(path_type=Path), help="A new folder.")
@click.option("-n", "--pairs", default=100, show_default=True, help="The most clips of each label.")
@click.option("--frames", default=24, show_default=True, help="The length of a clip.")
@click.option("--resolution", default="256", show_default=True, metavar="PIXELS", help="A side, or WIDTHxHEIGHT.")
@click.option("--seed", default=0, show_default=True)
def reversals(folders: tuple[Path, ...], output: Path, **settings: Any) -> None:
    """Export clips forward and reversed, to test the arrow of time.

    Give a model the folder `clips`, keep `key.json` from it, and pass its loss on each clip to `butfor score`.

    \b
    Example:
      butfor reversals data/push -o arrow
      butfor score arrow losses.csv
    """
    from butfor.evaluation.arrow_of_time.reversals import export_reversals

    click.echo(export_reversals(folders, output, **settings))
