from pathlib import Path
from typing import Any

import click

from butfor.commands import options
from butfor.commands.printing import show

PAST_ANY_ID = 2**63


def _id_range(_context: click.Context, _option: click.Parameter, text: str | None) -> range | None:
    if text is None:
        return None
    start, colon, stop = text.partition(":")
    start = start or "0"
    stop = stop or str(PAST_ANY_ID)
    if not (colon and start.isdecimal() and stop.isdecimal()):
        raise click.BadParameter(f"write START:STOP, as in 800:1000, not {text!r}")
    return range(int(start), int(stop))


def _names(_context: click.Context, _option: click.Parameter, text: str | None) -> list[str] | None:
    return None if text is None else text.replace(",", " ").split()


@click.command()
@options.dataset
@click.argument("predictions", type=click.Path(path_type=Path))
@click.option("--task", help="counterfactual, interventional, discovery, latents or arrow-of-time.")
@click.option("--groups", callback=_id_range, metavar="START:STOP", help="Score only the groups with these ids.")
@click.option("--test", type=float, metavar="SHARE", help="Score only the test side of split(1 - SHARE, SHARE).")
@click.option("--threshold", type=float, metavar="METRES", help="A body is affected beyond this.  [default: 0.01]")
@click.option("--min-pixels", type=int, help="An affected body must also differ in this many pixels.  [default: 0]")
@click.option("--min-effect", type=float, help="Outcomes that differ by less have no order.  [default: 0.001]")
@click.option("--saw-hidden", is_flag=True, help="The model was given the hidden variables.")
@click.option("--variables", callback=_names, metavar="A,B,...", help="The graph's variables, or the true factors.")
@click.option("--max-lag", type=int, help="The longest lag, in frames, in a graph with lags.  [default: 1]")
@click.option("--contacts/--no-contacts", default=True, help="Whether a contact is an edge.  [default: contacts]")
@click.option("--decimal-comma", is_flag=True, help="The table writes a half as 0,5.")
@options.as_json
def score(folder: Path, predictions: Path, test: float | None, as_json: bool, **settings: Any) -> None:
    """Score a model's predictions against a dataset.

    PREDICTIONS is an HDF5 or npz file whose arrays are named as the dataset's are, or a CSV table of outcomes, edges,
    latents or losses. For losses, DIR is the folder that `butfor reversals` wrote. docs/scores.md has the formats.

    \b
    Example:
      butfor score data/push predictions.h5 --groups 800:1000 --json
    """
    from butfor.datasets.splits import split
    from butfor.evaluation.scores import scoring

    if test is not None:
        if settings["groups"] is not None or not 0 < test < 1:
            raise click.UsageError("give either --groups, or --test with a share between 0 and 1")
        _, test_side = split(1 - test, test)
        settings["groups"] = test_side
    given = {name: value for name, value in settings.items() if value is not None}
    show(scoring.score(folder, predictions, **given), as_json=as_json)
