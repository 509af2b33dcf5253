from pathlib import Path
from typing import Any

import click

from butfor.commands import options
from butfor.commands.printing import show


@click.command()
@options.dataset
@click.option("--to", required=True, metavar="FORMAT", help="parquet, csv, tigramite, worldmodel, citris or mp4.")
@click.option("-o", "--output", required=True, metavar="OUT", type=click.Path(path_type=Path), help="A new folder.")
@click.option("--kind", "kinds", multiple=True, metavar="KIND", help="A kind of rollout to hold. Repeatable.")
@click.option("--variable", "variables", multiple=True, metavar="NAME", help="A variable to hold. Repeatable.")
@click.option("--hidden", is_flag=True, help="Include hidden variables.")
@click.option("--max-lag", type=int, help="tigramite: the graph's longest lag.  [default: 1]")
@click.option("--action", multiple=True, metavar="NAME", help="worldmodel: the action.  [default: interventions]")
@click.option("--resolution", metavar="PIXELS", help="As in 64, or 256x192.  [default: the stored one, or 128]")
@click.option("--camera", metavar="NAME", help="[default: the scene's first]")
@options.as_json
def export(folder: Path, as_json: bool, **settings: Any) -> None:
    """Write a dataset in another tool's layout.

    \b
    parquet, csv  a row for each rollout, with the true graph, for DoWhy and causal-learn
    tigramite     time series with the lagged graph
    worldmodel    stable-worldmodel's HDF5 episodes
    citris        image sequences with per-frame targets, for CITRIS and BISCUIT
    mp4           a clip for each rollout, with a table of metadata

    \b
    Example:
      butfor export data/push --to parquet -o push-table
    """
    from butfor.datasets.exports import exporting

    show(exporting.export(folder, **settings), as_json=as_json)
