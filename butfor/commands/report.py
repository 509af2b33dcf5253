from pathlib import Path

import click

from butfor.commands import options


@click.command()
@options.dataset
@click.option("-o", "--output", type=click.Path(path_type=Path), help="The page to write.  [default: SCENE.html]")
def report(folder: Path, output: Path | None) -> None:
    """Write one self-contained HTML page about a dataset.

    It shows the causal graph, videos of twins and their divergence, what is seen against what is done, distributions,
    and the counts of invalid rollouts.

    \b
    Example:
      butfor report data/push -o push.html
    """
    from butfor.visualization.report import page

    click.echo(page.report(folder, output))
