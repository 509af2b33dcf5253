import json
import time
from typing import Any

import click

from butfor.commands import options


@click.command()
@options.recipe
@options.workers
@options.as_json
def generate(as_json: bool, **settings: Any) -> None:
    """Write a dataset, or finish one that was interrupted.

    SCENE is a built-in name, path/to/file.py:function, or a YAML recipe, which flags override. Without --do, the
    scene's default arms are used.

    \b
    Example:
      butfor generate push -n 1000 -o data/push --do 'effort=12' --do 'crate.mass=4@1.0'
    """
    from butfor.jobs import generation

    began, failure = time.perf_counter(), None
    try:
        summary = generation.generate(**settings)
    except generation.InvalidRollouts as error:
        summary, failure = error.summary, error
    click.echo(json.dumps(summary.as_json(), indent=1) if as_json else summary)
    if failure:
        raise failure
    click.echo(f"done in {time.perf_counter() - began:.1f} s", err=True)
