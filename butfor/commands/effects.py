from pathlib import Path

import click

from butfor.commands import options
from butfor.commands.printing import show


@click.command()
@options.dataset
@click.option(
    "--outcome", "outcomes", multiple=True, metavar="NAME", help="A variable to measure.  [default: outcomes]"
)
@click.option("--reveal", multiple=True, metavar="NAME", help="A hidden variable to treat as observed. Repeatable.")
@options.as_json
def effects(folder: Path, outcomes: tuple[str, ...], reveal: tuple[str, ...], as_json: bool) -> None:
    """Print each arm's true effects, beside what observation alone would suggest.

    \b
    Example:
      butfor effects data/push --reveal load
    """
    from butfor.evaluation.effects import estimation

    result = estimation.effects(folder, outcomes=outcomes, reveal=reveal)
    show(result, as_json=as_json)
