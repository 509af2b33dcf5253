from functools import partial
from pathlib import Path
from typing import Any

import click

from butfor.commands import options
from butfor.commands.printing import show_dataset


@click.command()
@options.dataset
@options.arms
@click.option("-o", "--output", required=True, metavar="NEW", type=click.Path(path_type=Path), help="The new folder.")
@click.option("--groups", metavar="LIST", help="Which groups of DIR, as in 3,10-19.  [default: all]")
@click.option("--repeats", type=int, help="Interventional rollouts of each arm.  [default: as in DIR]")
@options.scene_file
@options.shard_size
@options.workers
@options.part
@options.overwrite
@options.as_json
def whatif(as_json: bool, **settings: Any) -> None:
    """Ask a new counterfactual question about stored episodes.

    NEW gets the episodes of DIR under the new arms, from the stored scene and noise. Nothing is written unless every
    chosen episode first comes out exactly as stored.

    \b
    Example:
      butfor whatif data/push --do 'crate.mass*=2@0.5' --groups 0-99 -o data/heavier
    """
    import butfor

    show_dataset(partial(butfor.whatif, **settings), as_json=as_json)
