from typing import Any

import click

from butfor.commands import options
from butfor.commands.printing import show


@click.command()
@options.dataset
@click.option("--repair", is_flag=True, help="Rebuild the shards that are missing or damaged.")
@click.option("--sample", type=int, default=64, show_default=True, help="How many groups to simulate again.")
@options.scene_file
@options.workers
@options.as_json
def verify(as_json: bool, **settings: Any) -> None:
    """Check a dataset, and name every shard that is missing or damaged.

    Every group is checked for its checksums, its twins' shared past and the values that its arms set. A sample is
    simulated again, and must come out as stored. Exits 1 unless every check passes.

    \b
    Example:
      butfor verify data/push --repair
    """
    from butfor.jobs.verify import verification

    try:
        show(verification.verify(**settings), as_json=as_json)
    except verification.Unverified as error:
        show(error.verdict, as_json=as_json)
        raise
