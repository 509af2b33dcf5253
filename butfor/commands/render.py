from typing import Any

import click

from butfor.commands import options


@click.command()
@options.dataset
@options.channels(default=["rgb"], show_default=True, help="Any of rgb,depth,mask,flow.")
@options.resolution
@options.workers
@click.option("--overwrite", is_flag=True, help="Replace the pixels that the dataset has. Its state is kept.")
def render(**settings: Any) -> None:
    """Add pixels to a dataset, or finish adding them.

    The dataset stays readable meanwhile, and the pixels appear in it all at once, at the end.

    \b
    Example:
      butfor render data/push --render rgb,depth,mask --resolution 256x192
    """
    from butfor.jobs.add_pixels import add_pixels

    click.echo(add_pixels(**settings))
