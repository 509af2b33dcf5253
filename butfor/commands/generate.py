from functools import partial
from typing import Any

import click

from butfor.commands import options
from butfor.commands.printing import show, show_dataset


@click.command()
@options.recipe
@options.workers
@options.part
@click.option("--dask", metavar="ADDRESS", help="Build the shards on the Dask cluster with this scheduler.")
@click.option(
    "--dry-run", is_flag=True, help="Write nothing; estimate the whole dataset's time, memory and bytes here."
)
@options.as_json
def generate(as_json: bool, dry_run: bool, part: str | None, dask: str | None, overwrite: bool, **recipe: Any) -> None:
    """Write a dataset, or finish one that was interrupted.

    SCENE is a built-in name, path/to/file.py:function, or a YAML recipe, which flags override. Without --do, the
    scene's default arms are used.

    \b
    Example:
      butfor generate push -n 1000 -o data/push --do 'effort=12' --do 'crate.mass=4@1.0'
    """
    import butfor

    if dry_run:
        show(butfor.estimate(**recipe), as_json=as_json)
    else:
        show_dataset(partial(butfor.generate, part=part, dask=dask, overwrite=overwrite, **recipe), as_json=as_json)
